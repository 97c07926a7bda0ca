"""Keep a reduced copy of one kind of object current: list it, then watch it, for as long as we run.

Through an outage the last known rows stay readable. A watch that the server can no longer resume (410)
leads to a new list, which is built aside and swapped in whole, so it drops what was deleted meanwhile
and readers never see it half filled.
"""

import logging
import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from typing import Generic, TypeVar

from webhook.cluster.api import Api, ClusterError, Object, Params, Watch

log = logging.getLogger(__name__)

Key = TypeVar("Key")
Row = TypeVar("Row")

WATCH_SECONDS = 60  # bounds how long a dead connection goes unnoticed; resuming costs one request
FIRST_RETRY_SECONDS = 0.1
LAST_RETRY_SECONDS = 10.0  # bounds how stale the rows stay once the API server is back
STEADY_SECONDS = 1.0  # as in client-go, a watch that ends sooner has failed
UNSERVED_RETRY_SECONDS = 60.0  # an API appears only with an upgrade of the cluster


class Mirror(Generic[Key, Row]):
    """Mirrors the first of `paths` that the cluster serves; if `optional`, none served means no rows.

    `reduce` gives an object's row, or None to leave it out. `publish` is called on the mirror's thread
    after each list and each change to a row. Other threads may look keys up in what it is given, but
    not iterate over it.
    """

    def __init__(
        self,
        api: Api,
        paths: Sequence[str],
        key: Callable[[Object], Key],
        reduce: Callable[[Object], Row | None],
        publish: Callable[[Mapping[Key, Row]], None],
        optional: bool = False,
        params: Params | None = None,
    ) -> None:
        self.resource = paths[0].rpartition("/")[2]
        self.synced = False  # listed at least once
        self.healthy = False  # following changes now
        self._api = api
        self._paths = paths
        self._key = key
        self._reduce = reduce
        self._publish = publish
        self._optional = optional
        self._params = params
        self._rows: dict[Key, Row] = {}
        self._path = paths[0]
        self._version: str | None = None  # where to resume; None calls for a list
        self._delay = FIRST_RETRY_SECONDS
        self._complaint: str | None = None
        self._watch: Watch | None = None
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"watch-{self.resource}", daemon=True).start()

    def stop(self) -> None:
        """Returns at once: a request that hangs must not hold up a shutdown."""
        self._stopped.set()
        if watch := self._watch:
            watch.interrupt()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                self._version = self._version or self._list()
                if self._version:
                    self._follow(self._version)
                else:
                    self._mark_healthy()
                    self._stopped.wait(UNSERVED_RETRY_SECONDS)
            except ClusterError as error:
                self._recover(error)
            except Exception:  # a bug must not end the thread and freeze the rows for good
                log.exception("watch crashed; listing again", extra={"resource": self.resource})
                self.healthy, self._version = False, None
            self._stopped.wait(self._delay * random.uniform(0.5, 1))  # replicas must not retry in step
            self._delay = min(self._delay * 2, LAST_RETRY_SECONDS)
        self.healthy = False

    def _list(self) -> str | None:
        """Replace the rows. Returns the version to watch from, or None if nothing is served."""
        rows: dict[Key, Row] = {}
        version = None
        for path in self._paths:
            try:
                rows, version = self._read(path)
            except ClusterError as error:
                if error.status != HTTPStatus.NOT_FOUND or not self._optional:
                    raise
            else:
                self._path = path
                log.info("listed", extra={"resource": self.resource, "path": path, "kept": len(rows)})
                break
        self._rows = rows
        self._publish(rows)
        self.synced = True
        return version

    def _read(self, path: str) -> tuple[dict[Key, Row], str]:
        rows = {}
        for page in self._api.pages(path, self._params):
            for item in page["items"] or ():
                if (row := self._reduce(item)) is not None:
                    rows[self._key(item)] = row
        return rows, page["metadata"]["resourceVersion"]

    def _follow(self, version: str) -> None:
        with self._api.watch(self._path, version, WATCH_SECONDS, self._params) as self._watch:
            if self._stopped.is_set():  # `stop` came too early to interrupt this watch
                return
            self._mark_healthy()
            opened = time.monotonic()
            try:
                for event, item in self._watch:
                    if event != "BOOKMARK":
                        self._set(self._key(item), None if event == "DELETED" else self._reduce(item))
                    self._version = item["metadata"]["resourceVersion"]
            finally:
                if time.monotonic() - opened >= STEADY_SECONDS:
                    self._delay = FIRST_RETRY_SECONDS

    def _set(self, key: Key, row: Row | None) -> None:
        if row == self._rows.get(key):  # most events, such as a node's heartbeat
            return
        if row is None:
            del self._rows[key]
        else:
            self._rows[key] = row
        self._publish(self._rows)

    def _mark_healthy(self) -> None:
        if self._complaint:
            log.info("watch recovered", extra={"resource": self.resource})
        self.healthy, self._complaint = True, None

    def _recover(self, error: ClusterError) -> None:
        self.healthy = False
        # A lost connection or a busy server leaves our place in the history good, and spares it a list.
        if error.status not in (None, HTTPStatus.TOO_MANY_REQUESTS):
            self._version = None
        fields = {"resource": self.resource, "status": error.status, "error": str(error)}
        if error.status == HTTPStatus.GONE:
            log.info("watch expired; listing again", extra=fields)
        elif str(error) != self._complaint and not self._stopped.is_set():
            log.warning("watch failed; retrying", extra=fields)
            self._complaint = str(error)
