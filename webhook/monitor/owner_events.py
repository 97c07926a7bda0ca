"""Sum up the pods that failed in one Event on their owner, and one on the Deployment or CronJob above it."""

import logging
import re
import threading
from collections.abc import Callable, Mapping
from functools import lru_cache
from http import HTTPStatus

from webhook.faults.event_writer import MESSAGE_LIMIT, QUEUE_LENGTH, Notice, controller_of, event_for, is_transient
from webhook.jobs import Loop, doubling
from webhook.kube.client.api import Api, ClusterError
from webhook.text import printable

log = logging.getLogger(__name__)

# The kinds that we may read, with their resource and the kind that we expect above them.
_MIDDLE_OWNERS = {("apps/v1", "ReplicaSet"): ("replicasets", "Deployment"), ("batch/v1", "Job"): ("jobs", "CronJob")}
_NAME = re.compile(r"[a-z0-9][-.a-z0-9]*")  # a tenant writes the name, and it goes into a URL
_GAP_SECONDS = 1  # between two updates of an Event


class OwnerEvents:
    """`count` is called with the outcome of each write: created, updated, dropped or failed."""

    def __init__(self, api: Api, count: Callable[[str], None]) -> None:
        self._api, self._count = api, count
        self._lock = threading.Lock()
        self._pending: dict[str, tuple[Notice, int]] = {}  # by the Event's name: the latest notice, and how many pods
        self._top_of = lru_cache(maxsize=1024)(self._look_up_top)
        self._loop = Loop("owner-events", self._write_all, self._on_error, doubling(1, 30), _GAP_SECONDS)

    def start(self) -> None:
        self._loop.start()

    def stop(self) -> None:
        self._loop.stop()

    def add(self, notice: Notice, pods: int = 1) -> None:
        """Never blocks. Only one replica may add a given pod."""
        with self._lock:
            if notice.name not in self._pending and len(self._pending) >= QUEUE_LENGTH:
                self._count("dropped")
                return
            self._pending[notice.name] = notice, pods + self._pending.get(notice.name, (notice, 0))[1]
        self._loop.wake()

    def _write_all(self) -> float | None:
        with self._lock:
            batch, self._pending = list(self._pending.values()), {}
        for index, (notice, pods) in enumerate(batch):
            try:
                top = self._top_of(notice.namespace, **notice.subject)
                self._count(self._write(notice, pods))
            except ClusterError as error:
                if error.status == HTTPStatus.CONFLICT:  # another replica has just added its own pods
                    self.add(notice, pods)
                elif is_transient(error):
                    for unwritten in batch[index:]:
                        self.add(*unwritten)
                    return None
                else:
                    log.warning("cannot write an Event", extra={"reason": notice.reason, "error": str(error)})
                    self._count("failed")
            else:
                if top:
                    self.add(notice._replace(subject=top), pods)
        return 60

    def _write(self, notice: Notice, pods: int) -> str:
        path, event = f"/api/v1/namespaces/{notice.namespace}/events", event_for(notice)
        stored = self._api.find(f"{path}/{notice.name}") or {}
        pods += stored.get("count") or 0
        message = notice.message if pods == 1 else f"{pods} pods, most recently {notice.message}"
        event |= {"count": pods, "message": printable(message, MESSAGE_LIMIT)}
        if not stored:
            self._api.create(path, event)
            return "created"
        event["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"]
        changing = "metadata", "count", "message", "lastTimestamp"
        self._api.patch(f"{path}/{notice.name}", {field: event[field] for field in changing})
        return "updated"

    def _look_up_top(self, namespace: str, **owner: str) -> Mapping[str, str] | None:
        resource, top_kind = _MIDDLE_OWNERS.get((owner["apiVersion"], owner["kind"]), ("", ""))
        if not (resource and _NAME.fullmatch(owner["name"])):
            return None
        try:
            found = self._api.get(f"/apis/{owner['apiVersion']}/namespaces/{namespace}/{resource}/{owner['name']}")
        except ClusterError as error:
            if is_transient(error):
                raise
            return None
        # A pod can name any owner. The top's uid needs no look-up: an Event with a wrong one attaches to nothing.
        top = controller_of(found) if found["metadata"]["uid"] == owner["uid"] else None
        return top if top and top["kind"] == top_kind else None

    def _on_error(self, error: Exception) -> None:
        log.error("writing an Event crashed", exc_info=error)
