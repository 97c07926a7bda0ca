"""Have exactly one replica act on each thing that all of them see in a watch, so that counters can be summed.

Every replica sees the same changes in the same order. A Lease records the resourceVersion up to which they have been
counted. A replica counts the changes past that mark only if it succeeds in moving the mark, which one alone can do.
So there is no leader to wait for when a replica dies, and a flood costs one write a second.
"""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from http import HTTPStatus
from typing import NamedTuple

from webhook.jobs import JobGroup, LastError, Loop, doubling
from webhook.kube.client.api import Api, ClusterError
from webhook.kube.times import parse_time
from webhook.names import NAME

log = logging.getLogger(__name__)

_PERIOD_SECONDS = 0.5
_AFTER_LIST_SECONDS = 2  # for a replica whose watch had no gap, and so knows better, to count first
_CLOCK_SKEW_SECONDS = 600


class Entry(NamedTuple):
    """Something to count."""

    key: Hashable
    since: float  # the earliest time at which a watch could have shown it
    record: Callable[[], None]  # called in one replica


class _Sighting(NamedTuple):
    version: int
    since: float
    was_listed: bool
    record: Callable[[], None]


class CountOnce(JobGroup):
    """For the watch on `resource`. `is_watching` must be false while that is being listed."""

    def __init__(self, api: Api, resource: str, is_watching: Callable[[], bool]) -> None:
        super().__init__()
        self.healthy = True
        self._api, self._is_watching = api, is_watching
        self._leases = f"/apis/coordination.k8s.io/v1/namespaces/{api.namespace}/leases"
        self._annotation = f"gpu-admission/counted-{resource}"  # "RESOURCE_VERSION SECONDS_SINCE_THE_EPOCH"
        self._lock = threading.Lock()
        self._pending: dict[Hashable, _Sighting] = {}
        self._not_before, self._has_read = 0.0, False
        self._last_error = LastError()
        self.include(Loop(f"count-{resource}", self._step, self._on_error, doubling(_PERIOD_SECONDS, 10)))

    def add(self, version: str, entries: Sequence[Entry]) -> None:
        """Add all entries of one resourceVersion together. One added after the Lease advances is never counted."""
        with self._lock:
            was_listed = not self._is_watching()
            if was_listed and entries:
                self._not_before = time.monotonic() + _AFTER_LIST_SECONDS
            for key, since, record in entries:
                self._pending.setdefault(key, _Sighting(int(version), min(since, time.time()), was_listed, record))

    def _step(self) -> float:
        with self._lock:  # a list is not in order of version, so part of one must not move the mark
            batch = dict(self._pending) if self._is_watching() and time.monotonic() >= self._not_before else {}
        if not batch and self._has_read and self.healthy:
            return _PERIOD_SECONDS
        try:
            ours = self._claim(list(batch.values()))
            self.healthy = self._has_read = True
            self._last_error.clear()
        except ClusterError as error:
            if error.status == HTTPStatus.CONFLICT:  # another replica was first; see how far it got
                return _PERIOD_SECONDS / 5
            if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                raise
            # Waiting will not mend this, and counting twice is better than hiding a failure.
            self._on_error(error)
            ours = [it for it in batch.values() if not it.was_listed]
        with self._lock:
            for key in batch:
                del self._pending[key]
        for sighting in ours:
            sighting.record()
        return _PERIOD_SECONDS if self.healthy else 10 * _PERIOD_SECONDS

    def _claim(self, batch: Sequence[_Sighting]) -> list[_Sighting]:
        lease = self._api.find(f"{self._leases}/{NAME}") or self._api.create(self._leases, {"metadata": {"name": NAME}})
        annotations = lease["metadata"].setdefault("annotations", {})
        try:
            version, seconds = annotations[self._annotation].split()
            mark = int(version), float(seconds)
        except (KeyError, ValueError):
            mark = 0, parse_time(lease["metadata"]["creationTimestamp"]).timestamp() - 1
        if ours := [it for it in batch if _is_uncounted(it, *mark)]:
            annotations[self._annotation] = f"{max(it.version for it in batch)} {time.time():.3f}"
            self._api.replace(f"{self._leases}/{NAME}", lease)
        return ours

    def _on_error(self, error: Exception) -> None:
        self.healthy = False
        if not isinstance(error, ClusterError):
            log.error("counting crashed", exc_info=error)
        elif self._last_error.record(error):
            log.warning("cannot share the counting with other replicas", extra={"error": str(error)})


def _is_uncounted(sighting: _Sighting, version: int, counted_at: float) -> bool:
    if sighting.since > counted_at + _CLOCK_SKEW_SECONDS:  # versions start again in a cluster restored from a backup
        return True
    # A list gives an object's latest version, not the one that first showed this. So its time must be new too.
    return sighting.version > version and (not sighting.was_listed or sighting.since > counted_at)
