"""Read a container's log, as `kubectl logs` does."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus
from typing import TYPE_CHECKING

from webhook.cluster.api import Api, ClusterError
from webhook.cluster.resources import PODS
from webhook.doctor.inline import LOG_BYTES
from webhook.doctor.probe_logs import LogHeads, ProbeLog

if TYPE_CHECKING:
    from webhook.kube.pods import StoredPod

TAIL_BYTES = 256 * 1024
_TAIL_LINES = (2000, 200, 10)
_TIMESTAMP_BYTES = 64
_AT_ONCE = 16
_SECONDS_FOR_ALL = 30


def log_head(api: Api, pod: StoredPod, container: str, limit: int) -> str:
    """The first `limit` bytes that the container's latest run wrote."""
    return api.text(_path(pod), {"container": container, "limitBytes": limit}, limit)


def log_heads(api: Api, logs: Sequence[ProbeLog]) -> LogHeads:
    """A namespace that refuses, or a node that does not answer, is not asked again."""
    texts: dict[ProbeLog, str] = {}
    errors: list[str] = []
    refusing, silent = set[str](), set[str]()
    deadline = time.monotonic() + _SECONDS_FOR_ALL

    def read(log: ProbeLog) -> None:
        if time.monotonic() > deadline:
            errors.append(f"reading stopped after {_SECONDS_FOR_ALL} s")
        elif log.namespace not in refusing and log.node not in silent:
            params = {"container": log.container, "limitBytes": str(LOG_BYTES)}
            try:
                texts[log] = api.text(f"{PODS.path(log.namespace, log.pod)}/log", params, LOG_BYTES)
            except ClusterError as error:
                errors.append(why_unread(error))
                if error.status == HTTPStatus.FORBIDDEN:
                    refusing.add(log.namespace)
                elif error.status is None or error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                    silent.add(log.node)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(read, logs))
    return LogHeads(texts, errors[0] if errors else "")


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
