"""Find a cluster and the credentials for it.

`kubernetes` takes most of a second to import, so it is imported inside `connect`.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from webhook.kube.client.api import Api, CredentialsError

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
    """Use the given kubeconfig or context, else the cluster we run in, else kubectl's default. Sends no request."""
    from kubernetes.client import Configuration

    from webhook.kube.client import transport
    from webhook.kube.client.kubeconfig import load

    configuration = Configuration()
    configuration.keep_alive = True  # TCP probes keep an idle watch open through load balancers
    if kubeconfig is None and context is None and in_cluster():
        source = "the pod's service account"
        with _reading(source):
            namespace, impersonation = _load_service_account(configuration), list[tuple[str, str]]()
    else:
        paths = str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")
        source = f"the kubeconfig {paths}"
        with _reading(source):
            namespace, impersonation = load(configuration, paths, context)
    refreshing = threading.Lock()

    def credentials() -> dict[str, str]:
        with refreshing, _reading(source):  # auth_settings renews a token that has expired
            return {auth["key"]: auth["value"] for auth in configuration.auth_settings().values()}

    def open_websocket(path: str) -> Any:
        return transport.open_websocket(configuration, path, [*credentials().items(), *impersonation])

    with _reading(source):
        pool = transport.open_pool(configuration)
    return Api(configuration.host, pool, credentials, namespace or "default", open_websocket, impersonation)


def _load_service_account(configuration: Any) -> str | None:
    from kubernetes.config.incluster_config import InClusterConfigLoader

    loader = InClusterConfigLoader(str(SERVICE_ACCOUNT / "token"), str(SERVICE_ACCOUNT / "ca.crt"))
    loader.load_and_set(configuration)
    return own_namespace()


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a malformed kubeconfig surfaces as almost any type
        raise CredentialsError(f"cannot use {source}: {error}") from error
