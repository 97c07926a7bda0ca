"""Read a kubeconfig, correcting the `kubernetes` package where it differs from kubectl.

This module imports that package, which is slow, so import it only when needed.
"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml
from kubernetes.config.dateutil import parse_rfc3339
from kubernetes.config.exec_provider import ExecProvider
from kubernetes.config.kube_config import ConfigNode, FileOrData, KubeConfigLoader, KubeConfigMerger


def load(configuration: Any, paths: str, context: str | None) -> tuple[str | None, list[tuple[str, str]]]:
    """Fill in the library's `configuration`, and return what it has no field for: the namespace and HTTP headers."""
    merged = _Merger(paths)
    if merged.config is None:
        raise FileNotFoundError("there is no such file")
    # kubectl follows the first file that names a current context; the library would follow the last.
    current = (file.get("current-context") for file in merged.config_files.values())
    context = context or next(filter(None, current), None)
    if context is None:
        raise LookupError("it has no current context")
    # As kubectl does, save a renewed OIDC token: the old refresh token may be good only once.
    loader = _Loader(merged.config, active_context=context, config_persister=merged.save_changes)
    impersonation = _impersonation(loader.user)
    configuration.host = ""  # or a cluster with no server would mean the library's http://localhost
    loader.load_and_set(configuration)
    if not configuration.host:
        raise LookupError(f'the cluster of context "{context}" has no server')
    return loader.current_context["context"].get("namespace"), impersonation


def _impersonation(user: dict[str, Any]) -> list[tuple[str, str]]:
    """Headers for the user's `as*` keys. The library ignores them, and would act with the real user's rights."""
    headers = [("Impersonate-Uid", user["as-uid"])] if user.get("as-uid") else []
    headers += [("Impersonate-Group", group) for group in _listed(user.get("as-groups"), "as-groups")]
    for key, values in (user.get("as-user-extra") or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in _listed(values, "as-user-extra")]
    if user.get("as"):
        headers.append(("Impersonate-User", user["as"]))
    elif headers:
        raise ValueError("as-uid, as-groups and as-user-extra need a user in `as`")
    for _, value in headers:
        if not (isinstance(value, str) and value.isprintable()):
            raise ValueError(f"cannot impersonate {value!r}: it is not one line of text")
    return headers


def _listed(values: object, key: str) -> list[Any]:
    if not isinstance(values, list | None):
        raise TypeError(f"{key} takes a list, not {values!r}")
    return values or []


_LISTS = ("clusters", "contexts", "users")


class _Merger(KubeConfigMerger):  # type: ignore[misc]
    def load_config(self, path: str) -> None:
        """From bytes, so that YAML's own rule finds the encoding. Windows PowerShell saves UTF-16."""
        if (config := yaml.safe_load(Path(path).read_bytes())) is None:
            raise ValueError(f"{path} is empty")
        self.config_merged: Any = self.config_merged or ConfigNode(path, {**config, **{it: [] for it in _LISTS}}, path)
        for item in _LISTS:
            self._merge(item, config.get(item) or [], path)
        self.config_files[path] = config


class _Loader(KubeConfigLoader):  # type: ignore[misc]
    expiry: datetime

    @property
    def user(self) -> dict[str, Any]:
        return dict(self._user.value) if self._user else {}

    def _load_from_exec_plugin(self) -> bool:
        """The library only logs a plugin's failure, and goes on as the anonymous user or with an expired token."""
        plugin = self.user.get("exec")
        # As in kubectl, a plugin is not run for a user who has other credentials.
        if not plugin or any(map(self.user.get, ("client-certificate", "client-certificate-data", "username"))):
            return False
        try:
            self._use(self._run_plugin())
        except Exception as error:
            # The library renews five minutes early. If that fails, keep the current token until it expires.
            if "expiry" not in vars(self) or self.expiry <= datetime.now(UTC):
                cause = str(error).removeprefix("exec: ")
                hint = plugin.get("installHint") if isinstance(error, FileNotFoundError) else None
                cause += f"; {hint}" if hint else ""
                raise RuntimeError(f'its credential plugin "{plugin.get("command")}" failed: {cause}') from error
        return True

    def _run_plugin(self) -> dict[str, Any]:
        provider = ExecProvider(self._user["exec"], self._get_base_path(self._cluster.path), self._cluster)
        try:
            return provider.run() or {}
        except AttributeError as error:  # on a terminal, the library fails reading a stderr that it did not capture
            raise RuntimeError("see its own message above") from error

    def _use(self, status: dict[str, Any]) -> None:
        if status.get("token"):
            self.token = f"Bearer {status['token']}"
        elif status.get("clientCertificateData") and status.get("clientKeyData"):
            self.cert_file, self.key_file = (
                FileOrData(status, None, data_key_name=key, base64_file_content=False).as_file()
                for key in ("clientCertificateData", "clientKeyData")
            )
        else:
            raise ValueError("it gave neither a token nor a certificate with its key")
        if status.get("expirationTimestamp"):
            self.expiry = parse_rfc3339(status["expirationTimestamp"])
        else:
            self.__dict__.pop("expiry", None)
