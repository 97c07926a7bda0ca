"""Write Events in the background, with no duplicates however many replicas run.

An Event's name is a hash of what it reports. Every replica tries to create it, and all but the first get a conflict.
"""

import hashlib
import logging
import queue
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote

from webhook.faults.pod.events import KIND_LABEL, PROBE_KIND, probe_annotations
from webhook.jobs import Loop
from webhook.kube.client.api import Api, ClusterError, Object
from webhook.kube.pods import StoredPod
from webhook.text import printable

log = logging.getLogger(__name__)

QUEUE_LENGTH = 2000  # enough for a large job that fails on every node at once; about 2 MB when full
MESSAGE_LIMIT = 1024  # what events.k8s.io allows in a note
RETRY_SECONDS = (1, 4, 15, 40)  # about a minute in all, which outlasts a restart of the API server
REMEMBER_SECONDS = 600  # well under the hour after which an Event expires, and a repeat needs a new one

_REFERENCE_FIELDS = ("apiVersion", "kind", "name", "uid")


class Notice(NamedTuple):
    """An Event waiting to be written."""

    kind: str  # the value of the label KIND_LABEL
    reason: str
    namespace: str
    subject: Mapping[str, str]
    identity: str  # notices with the same reason, subject and identity become one Event
    message: str
    annotations: Mapping[str, str] = {}
    on_created: Callable[[], None] | None = None  # runs in the one replica that created it
    is_warning: bool = True

    @property
    def name(self) -> str:
        digest = hashlib.sha256(repr((self.reason, self.namespace, self.subject["uid"], self.identity)).encode())
        return f"gpu-admission.{digest.hexdigest()[:24]}"


def controller_of(pod: Any) -> dict[str, str] | None:
    """A reference to the pod's owner, or None. The pod may be malformed, since admission comes before validation."""
    match pod:
        case {"metadata": {"ownerReferences": [dict(), *_] as owners}}:
            owner = next((ref for ref in owners if isinstance(ref, dict) and ref.get("controller")), owners[0])
            if all(isinstance(owner.get(field), str) for field in _REFERENCE_FIELDS):
                return {field: printable(owner[field], 253) for field in _REFERENCE_FIELDS}
    return None


def notices_for_pod(pod: StoredPod, reason: str, code: str, message: str) -> Iterator[Notice]:
    """A notice for the pod, and one for its owner, which outlives it and is shared by all its pods."""
    metadata, node = pod["metadata"], pod["spec"].get("nodeName") or ""
    on_pod = Notice(
        kind=PROBE_KIND,
        reason=reason,
        namespace=metadata["namespace"],
        subject={"apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "uid": metadata["uid"]},
        identity=f"{metadata['uid']} {code}",  # so a crash loop is reported once
        message=message,
        annotations=probe_annotations(node, code, metadata["name"]),
    )
    yield on_pod
    if owner := controller_of(pod):
        yield on_pod._replace(subject=owner, identity=code, message=f"pod {metadata['name']}: {message}")


class EventWriter:
    """`count` is called with the outcome of each notice: created, duplicate, dropped or failed."""

    def __init__(self, api: Api, count: Callable[[str], None]) -> None:
        self._api, self.count = api, count
        self._queue: queue.Queue[Notice | None] = queue.Queue(QUEUE_LENGTH)  # None only wakes the loop
        self._retrying: Notice | None = None  # goes before the queue
        # When each name was submitted, so that a job with many pods does not send the same Event for every one.
        self._recent: OrderedDict[str, float] = OrderedDict()
        self._loop = Loop("events", self._write_next, self._on_error, RETRY_SECONDS)

    def start(self) -> None:
        self._loop.start()

    def stop(self) -> None:
        """Notices that are still queued are not written."""
        self._loop.stop()
        with suppress(queue.Full):  # then the loop is not waiting on the queue
            self._queue.put_nowait(None)

    def submit(self, notice: Notice) -> None:
        """Never blocks. Call it from one thread."""
        name, now = notice.name, time.monotonic()
        if now - self._recent.get(name, -REMEMBER_SECONDS) < REMEMBER_SECONDS:
            return
        self._recent.pop(name, None)  # so that it moves to the end
        self._recent[name] = now
        try:
            self._queue.put_nowait(notice._replace(message=printable(notice.message, MESSAGE_LIMIT)))
        except queue.Full:
            del self._recent[name]
            self.count("dropped")
        if len(self._recent) > 2 * QUEUE_LENGTH:
            self._recent.popitem(last=False)

    def _write_next(self) -> float | None:
        if notice := self._retrying or self._queue.get():
            self._retrying, outcome = None, "failed"
            try:
                outcome = self._create(notice)
            finally:
                self._record(notice, outcome)
        return None if self._retrying else 0

    def _create(self, notice: Notice) -> str:
        """Returns an outcome for `count`, or "retry"."""
        try:
            self._api.create(f"/api/v1/namespaces/{quote(notice.namespace, safe='')}/events", event_for(notice))
        except ClusterError as error:
            if error.status == HTTPStatus.CONFLICT:
                return "duplicate"
            if is_transient(error) and not self._loop.has_used_every_delay:
                return "retry"
            log.warning("cannot write an Event", extra={"reason": notice.reason, "error": str(error)})
            return "failed"
        if notice.on_created:
            notice.on_created()
        return "created"

    def _record(self, notice: Notice, outcome: str) -> None:
        if outcome == "retry":
            self._retrying = notice
            return
        if outcome == "failed":
            self._recent.pop(notice.name, None)  # so that it can be submitted again
        self.count(outcome)

    def _on_error(self, error: Exception) -> None:
        log.error("writing an Event crashed", exc_info=error)
        # The notice that hit the bug is dropped, so the next one starts at once and with all of its retries.
        self._loop.reset_backoff()
        self._loop.wake()


def is_transient(error: ClusterError) -> bool:
    status = error.status
    return status is None or status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def event_for(notice: Notice) -> Object:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    scope = {} if notice.subject.get("kind") == "Node" else {"namespace": notice.namespace}
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": notice.name, "labels": {KIND_LABEL: notice.kind}, "annotations": notice.annotations},
        "involvedObject": {**notice.subject, **scope},
        "type": "Warning" if notice.is_warning else "Normal",
        "reason": notice.reason,
        "message": notice.message,
        "source": {"component": "gpu-admission"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
