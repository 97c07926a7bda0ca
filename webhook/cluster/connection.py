"""Find a cluster and the credentials for it.

`kubernetes` takes most of a second to import, so only `connect` pays for it.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from webhook.cluster.api import Api, ClusterError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def in_cluster() -> bool:
    """Whether this process is in a pod that has a service-account token."""
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST")) and os.access(SERVICE_ACCOUNT / "token", os.F_OK)


def own_namespace() -> str | None:
    """The namespace of the pod that this process is in."""
    try:
        return (SERVICE_ACCOUNT / "namespace").read_text().strip() or None
    except OSError:
        return None


def connect(kubeconfig: Path | None = None, context: str | None = None) -> Api:
    """The cluster of that file or context, else the one we run in, else kubectl's. Sends no request."""
    from kubernetes.client import Configuration
    from kubernetes.client.rest import RESTClientObject

    configuration = Configuration()
    configuration.keep_alive = True  # TCP probes keep an idle watch open through load balancers
    if kubeconfig is None and context is None and in_cluster():
        source = "the pod's service account"
        with _reading(source):
            namespace = _load_service_account(configuration)
    else:
        paths = str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")
        source = f"the kubeconfig {paths}"
        with _reading(source):
            namespace = _load_kubeconfig(configuration, paths, context)
    refreshing = threading.Lock()

    def credentials() -> dict[str, str]:
        with refreshing, _reading(source):  # auth_settings renews a token that has expired
            return {auth["key"]: auth["value"] for auth in configuration.auth_settings().values()}

    def open_websocket(path: str) -> Any:
        from kubernetes.stream.ws_client import create_websocket, get_websocket_url

        return create_websocket(configuration, get_websocket_url(configuration.host + path), credentials())

    with _reading(source):
        pool = RESTClientObject(configuration).pool_manager
    return Api(configuration.host, pool, credentials, namespace or "default", open_websocket)


def _load_service_account(configuration: Any) -> str | None:
    from kubernetes.config.incluster_config import InClusterConfigLoader

    loader = InClusterConfigLoader(str(SERVICE_ACCOUNT / "token"), str(SERVICE_ACCOUNT / "ca.crt"))
    loader.load_and_set(configuration)
    return own_namespace()


def _load_kubeconfig(configuration: Any, paths: str, context: str | None) -> str | None:
    from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

    merged = KubeConfigMerger(paths)
    if merged.config is None:
        raise FileNotFoundError("there is no such file")
    # kubectl follows the first file that names a current context; the library would follow the last.
    current = (file.get("current-context") for file in merged.config_files.values())
    context = context or next(filter(None, current), None)
    if context is None:
        raise LookupError("it has no current context")
    # As kubectl does, save a renewed OIDC token: the old refresh token may be good only once.
    loader = KubeConfigLoader(merged.config, active_context=context, config_persister=merged.save_changes)
    configuration.host = ""  # or a cluster with no server would mean the library's http://localhost
    loader.load_and_set(configuration)
    if not configuration.host:
        raise LookupError(f'the cluster of context "{context}" has no server')
    namespace: str | None = loader.current_context["context"].get("namespace")
    return namespace


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a malformed kubeconfig surfaces as almost any type
        raise ClusterError(f"cannot use {source}: {error}") from error
