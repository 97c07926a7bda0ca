"""Keep an in-memory copy of one kind of object up to date: list it, then watch it.

Each object is reduced to a "row", the part of it that the caller needs. During an outage the last known rows stay
readable. When the server can no longer resume the watch (410), we list again into a new dict and swap it in whole.
That drops the objects that were deleted meanwhile, and readers never see a half-filled copy.
An object that cannot be parsed or reduced is counted, and has no row.
"""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from typing import Any, Generic, TypeVar

from webhook.jobs import JobGroup, LastError, Loop, doubling
from webhook.kube.client.api import Api, ClusterError, Object, Params, Watch
from webhook.kube.unreadable import skipping_unreadable

log = logging.getLogger(__name__)

Key = TypeVar("Key")
Row = TypeVar("Row")

WATCH_SECONDS = 60  # bounds how long a dead connection goes unnoticed; resuming costs one request
FIRST_RETRY_SECONDS = 0.1  # also the gap between two watches, so it is short enough to go unnoticed
LAST_RETRY_SECONDS = 10.0  # bounds how stale the rows stay once the API server is back
STEADY_SECONDS = 1.0  # as in client-go, a watch that ends sooner counts as a failure
UNSERVED_RETRY_SECONDS = 60.0  # a missing API appears only when the cluster is upgraded, so checking can be rare


def uid_of(item: Any) -> str:
    return str(item["metadata"]["uid"])


def version_of(item: Any) -> str:
    return str(item["metadata"]["resourceVersion"])


class Informer(JobGroup, Generic[Key, Row]):
    """Follows the collection at `paths[0]`. If `optional`, it uses the first path that exists, or has no rows.

    `reduce` gives an object's row, or None to leave it out. `publish` is called on the informer's thread
    after each list and each change to a row. Other threads may look keys up in what it is given, but
    not iterate over it. If `dispensable`, it also has no rows for as long as the right to list them is lacking.
    """

    def __init__(
        self,
        api: Api,
        paths: Sequence[str],
        key: Callable[[Object], Key],
        reduce: Callable[[Any], Row | None],  # takes raw JSON, as whichever type `paths` holds
        publish: Callable[[Mapping[Key, Row]], None],
        optional: bool = False,
        params: Params | None = None,
        *,
        dispensable: bool = False,
    ) -> None:
        super().__init__()
        self.resource = paths[0].rpartition("/")[2]
        self.synced = False  # listed at least once
        self.healthy = False  # the watch is open now
        self._api = api
        self._paths = paths
        self._key = key
        self._reduce = reduce
        self._publish = publish
        self._optional = optional
        self._params = params
        self._dispensable = dispensable
        self.is_forbidden = False
        self._rows: dict[Key, Row] = {}
        self._path = paths[0]
        self._version: str | None = None  # the resourceVersion to resume from; None means list again
        self._watch: Watch | None = None
        self._last_error = LastError()
        retry_seconds = doubling(FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS)
        self._loop = self.include(Loop(f"watch-{self.resource}", self._list_and_watch, self._on_error, retry_seconds))

    def stop(self) -> None:
        super().stop()
        self.healthy = False
        if watch := self._watch:
            watch.interrupt()

    def _list_and_watch(self) -> float | None:
        self._version = self._version or self._list()
        if not self._version:
            self._mark_healthy()
            return UNSERVED_RETRY_SECONDS
        self._follow(self._version)
        return None  # back off, in case the server ends every watch at once

    def _list(self) -> str | None:
        """Replace the rows. Returns the version to watch from, or None if none of the paths exists."""
        rows: dict[Key, Row] = {}
        version = None
        for path in self._paths:
            try:
                rows, version = self._read(path)
            except ClusterError as error:
                if error.status == HTTPStatus.FORBIDDEN and self._dispensable:
                    if not self.is_forbidden:
                        log.info("no right to list; doing without", extra={"resource": self.resource})
                    self.is_forbidden = True
                    break
                if error.status != HTTPStatus.NOT_FOUND or not self._optional:
                    raise
            else:
                self._path, self.is_forbidden = path, False
                log.info("listed", extra={"resource": self.resource, "path": path, "kept": len(rows)})
                break
        self._rows = rows
        self._publish(rows)
        self.synced = True
        return version

    def _read(self, path: str) -> tuple[dict[Key, Row], str]:
        rows, listing = {}, self._api.list(path, self._params)
        for item in listing:
            if (row := self._row_of(item)) is not None:
                rows[self._key(item)] = row
            del item  # or two large objects would be in memory at once
        return rows, listing.version

    def _row_of(self, item: Object) -> Row | None:
        with skipping_unreadable(item):
            return self._reduce(item)
        return None

    def _follow(self, version: str) -> None:
        with self._api.watch(self._path, version, WATCH_SECONDS, self._params) as self._watch:
            if self._loop.is_stopped:  # `stop` ran before this watch was open, so could not interrupt it
                return
            self._mark_healthy()
            opened = time.monotonic()
            try:
                for event, item in self._watch:
                    if event != "BOOKMARK":
                        self._set(self._key(item), None if event == "DELETED" else self._row_of(item))
                    self._version = version_of(item)
                    del item  # the next may be long in coming, and this one may be large
            finally:
                if time.monotonic() - opened >= STEADY_SECONDS:
                    self._loop.reset_backoff()

    def _set(self, key: Key, row: Row | None) -> None:
        if row == self._rows.get(key):  # most events, such as a node's heartbeat
            return
        if row is None:
            del self._rows[key]
        else:
            self._rows[key] = row
        self._publish(self._rows)

    def _mark_healthy(self) -> None:
        if self._last_error.clear():
            log.info("watch recovered", extra={"resource": self.resource})
        self.healthy = not self._loop.is_stopped

    def _on_error(self, error: Exception) -> None:
        self.healthy = False
        if not isinstance(error, ClusterError):
            self._version = None
            log.error("watch crashed; listing again", extra={"resource": self.resource}, exc_info=error)
            return
        # After a lost connection or a 429 our resourceVersion is still valid, so we resume without a costly list.
        if error.status not in (None, HTTPStatus.TOO_MANY_REQUESTS):
            self._version = None
        fields = {"resource": self.resource, "status": error.status, "error": str(error)}
        if error.status == HTTPStatus.GONE:
            log.info("watch expired; listing again", extra=fields)
        elif not self._loop.is_stopped and self._last_error.record(error):
            log.warning("watch failed; retrying", extra=fields)
