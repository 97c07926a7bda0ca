"""Read a container's log, as `kubectl logs` does."""

from contextlib import suppress
from datetime import datetime
from http import HTTPStatus

from webhook.kube.client.api import Api, ClusterError
from webhook.kube.client.discovery import PODS
from webhook.kube.pods import StoredPod

TAIL_BYTES = 256 * 1024
_TAIL_LINES = (2000, 200, 10)
_TIMESTAMP_BYTES = 64


def log_head(api: Api, pod: StoredPod, container: str, limit: int) -> str:
    """The first `limit` bytes that the container's latest run wrote."""
    return api.text(_path(pod), {"container": container, "limitBytes": limit}, limit)


def why_unread(error: ClusterError) -> str:
    return "you may not read the pod's logs" if error.status == HTTPStatus.FORBIDDEN else str(error)


def log_tail(api: Api, pod: StoredPod, container: str, *, previous: bool) -> str:
    """The last lines of the container's latest run, or of the run before: at most TAIL_BYTES of them.

    The kubelet applies the limit in bytes from the first of those lines. If that cuts off the end, ask for fewer.
    """
    params = {"container": container, "previous": str(previous).lower(), "limitBytes": str(TAIL_BYTES)}
    for lines in _TAIL_LINES:
        tail = api.text(_path(pod), params | {"tailLines": str(lines)}, TAIL_BYTES)
        if len(tail.encode()) < TAIL_BYTES:
            break
    return tail


def log_start(api: Api, pod: StoredPod, container: str) -> datetime | None:
    """When the first line was written that the kubelet still serves. None if there is none."""
    params = {"container": container, "limitBytes": str(_TIMESTAMP_BYTES), "timestamps": "true"}
    with suppress(ValueError):
        return datetime.fromisoformat(api.text(_path(pod), params, _TIMESTAMP_BYTES).partition(" ")[0])
    return None


def _path(pod: StoredPod) -> str:
    return PODS.path(pod["metadata"]["namespace"], pod["metadata"]["name"]) + "/log"
