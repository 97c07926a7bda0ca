"""The Kubernetes API as raw JSON.

The `kubernetes` package's typed calls drop fields that they do not know, are slow to import, and wait
forever by default. So we take only credentials and connections from that package, and make the requests here.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from http import HTTPStatus
from typing import Any, Literal
from urllib.parse import urlencode

import orjson
import urllib3

from webhook import __version__
from webhook.kube.client.json_stream import Page, parse_object, watch_event
from webhook.text import printable

Object = dict[str, Any]
Params = Mapping[str, str | int]

TIMEOUT_SECONDS = 15.0  # to connect, and for each read: the longest the API server queues a request
PAGE_SIZE = 100  # the API server holds a whole page in memory; we hold one object
_MAX_RETRIES = 10  # as in client-go
_MAX_WAIT_SECONDS = 30.0  # for all the retries of one request; client-go would wait as long as it is told
_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
_NOT_KUBERNETES = "the answer is not a Kubernetes object; is this an API server?"


class ClusterError(Exception):
    """One line on what went wrong. `status` is the HTTP status, or None if there was no usable answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(printable(" ".join(message.split()), limit=1000))
        self.status = status

    @property
    def is_transient(self) -> bool:
        status = self.status
        return status is None or status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR


class CredentialsError(ClusterError):
    """We cannot get the user's credentials, or may not impersonate. Unlike a missing right, it fails every request."""


class UnreadableError(ClusterError, ValueError):
    """Asking again will not help. As a ValueError, it makes a list or a watch skip the object that led to it."""


class Watch:
    """The events of an open watch, as (type, object), until the server ends it."""

    def __init__(self, response: urllib3.BaseHTTPResponse, action: str) -> None:
        self._response = response
        self._action = action

    def __iter__(self) -> Iterator[tuple[str, Object]]:
        with _reading(self._action):
            for event, item in map(watch_event, self._response):
                if event == "ERROR":  # once the watch is open, an error such as 410 arrives as an event
                    raise ClusterError(f"{self._action}: {item.get('message')}", item.get("code"))
                yield event, item
                del item  # the next may be long in coming, and this one may be large

    def interrupt(self) -> None:
        """End the watch from another thread, unblocking the one that reads it."""
        with suppress(OSError, RuntimeError, ValueError):  # it has ended already
            self._response.shutdown()


class Listing:
    """One consistent snapshot of a collection, fetched as it is iterated. It skips and counts unreadable objects."""

    def __init__(
        self,
        get: Callable[[Params], AbstractContextManager[urllib3.BaseHTTPResponse]],
        params: Params | None,
        action: str,
    ) -> None:
        self.version = ""  # the resourceVersion to watch from, once all has been read
        self._get, self._params, self._action = get, params, action

    def __iter__(self) -> Iterator[Object]:
        """The server cuts off a page that takes over a minute, as a huge one may. We then ask for it in parts."""
        limit, position = PAGE_SIZE, dict[str, str]()
        given: set[str | None] = set()  # the uids in pages that were cut off
        while True:
            uids = []
            try:
                with self._get({**(self._params or {}), "limit": limit, **position}) as answer, _reading(self._action):
                    page = Page(answer.read)
                    for item in page:
                        uids.append(uid := item["metadata"].get("uid"))
                        if uid not in given:
                            yield item
                        del item  # or two large objects would be in memory at once
            except ClusterError:
                if not uids or limit == 1:
                    raise
                limit = max(1, min(len(uids), limit) // 2)
                given.update(filter(None, uids))
                continue
            self.version = page.fields["metadata"].get("resourceVersion", "")
            if not (token := page.fields["metadata"].get("continue")):
                return
            limit, position = min(limit + 1, PAGE_SIZE), {"continue": token}


class Api:
    """Safe to share between threads. Every failure is a ClusterError. Only an answer with Retry-After is retried."""

    def __init__(
        self,
        server: str,
        pool: urllib3.PoolManager,
        credentials: Callable[[], dict[str, str]],
        namespace: str,
        open_websocket: Callable[[str], Any],
        impersonation: Sequence[tuple[str, str]] = (),
    ) -> None:
        self.server = server
        self.open_websocket = open_websocket  # takes a path with its query; see execute.py
        self.namespace = namespace  # the one that kubectl would use with no -n
        self.timeout = TIMEOUT_SECONDS
        self._pool = pool
        self._credentials = credentials
        self._impersonation = impersonation

    def get(self, path: str, params: Params | None = None) -> Object:
        return self._call("GET", path, params)

    def find(self, path: str) -> Object | None:
        """None if the object does not exist."""
        try:
            return self.get(path)
        except ClusterError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return None

    def row(self, path: str) -> Object:
        """The table row that `kubectl get` prints for an object, without the object or its metadata.

        Even a Secret's metadata can hold its data, in the annotation that `kubectl apply` leaves.
        """
        with self._open("GET", path, {"includeObject": "None"}, accept=_TABLE) as response:
            return _parse(response.read(), f"GET {path}")

    def text(self, path: str, params: Params, limit: int) -> str:
        """The first `limit` bytes of an answer that is not JSON."""
        with self._open("GET", path, params) as response:
            return response.read(limit).decode(errors="replace")

    def list(self, path: str, params: Params | None = None) -> Listing:
        return Listing(lambda query: self._open("GET", path, query), params, f"GET {path}")

    def create(self, path: str, body: Object, params: Params | None = None) -> Object:
        return self._call("POST", path, params, body)

    def delete(self, path: str, options: Object | None = None) -> Object:
        return self._call("DELETE", path, None, options)

    def replace(self, path: str, body: Object, params: Params | None = None) -> Object:
        """Fails with status 409 if the body's `resourceVersion` is no longer the stored one."""
        return self._call("PUT", path, params, body)

    def patch(
        self,
        path: str,
        body: object,
        params: Params | None = None,
        style: Literal["merge", "strategic-merge", "json"] = "merge",
    ) -> Object:
        return self._call("PATCH", path, params, body, f"application/{style}-patch+json")

    @contextmanager
    def watch(self, path: str, since: str, seconds: int, params: Params | None = None) -> Iterator[Watch]:
        """Changes after the resource version `since`, with bookmarks.

        The server is asked to end the watch after `seconds`. Silence for longer than that can only be a
        hung server or a half-open connection, and is an error.
        """
        query: Params = {
            **(params or {}),
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": since,
            "timeoutSeconds": seconds,
        }
        with self._open("GET", path, query, extra_read_seconds=seconds) as response:
            yield Watch(response, f"watching {path}")

    def _call(
        self,
        method: str,
        path: str,
        params: Params | None,
        body: object = None,
        content_type: str = "application/json",
    ) -> Object:
        with self._open(method, path, params, body, content_type) as response:
            return _parse(response.read(), f"{method} {path}")

    @contextmanager
    def _open(
        self,
        method: str,
        path: str,
        params: Params | None,
        body: object = None,
        content_type: str = "application/json",
        extra_read_seconds: float = 0,
        accept: str = "application/json",
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        retries, seconds = _MAX_RETRIES, _MAX_WAIT_SECONDS
        try:
            while True:
                response = self._pool.urlopen(
                    method,
                    f"{self.server}{path}?{urlencode(params)}" if params else f"{self.server}{path}",
                    body=None if body is None else orjson.dumps(body),
                    headers=self._headers(accept, content_type),
                    timeout=urllib3.Timeout(connect=self.timeout, read=self.timeout + extra_read_seconds),
                    retries=False,
                    redirect=False,
                    preload_content=False,
                )
                try:
                    if response.status < HTTPStatus.MULTIPLE_CHOICES:
                        yield response
                        return
                    error, wait = _error(f"{method} {path}", response), _retry_after(response)
                finally:
                    response.close()  # a connection that was read to the end is back in the pool by now
                    response.release_conn()
                if wait is None or not retries or seconds <= 0:
                    raise error
                time.sleep(min(wait, seconds))
                retries, seconds = retries - 1, seconds - wait
        except urllib3.exceptions.HTTPError as failure:
            raise ClusterError(f"cannot reach the API server at {self.server}: {_cause(failure)}") from failure

    def _headers(self, accept: str, content_type: str) -> urllib3.HTTPHeaderDict:
        headers = urllib3.HTTPHeaderDict(self._credentials())
        headers.update({"Accept": accept, "Content-Type": content_type, "User-Agent": f"gpu-admission/{__version__}"})
        for name, value in self._impersonation:
            headers.add(name, value.encode().decode("latin-1"))  # http.client sends Latin-1; the server reads UTF-8
        return headers


def _retry_after(response: urllib3.BaseHTTPResponse) -> float | None:
    """As client-go reads it: whole seconds, on a 429 or any 5xx, whatever the method."""
    header = response.headers.get("Retry-After", "").strip()
    is_busy = response.status == HTTPStatus.TOO_MANY_REQUESTS or response.status >= HTTPStatus.INTERNAL_SERVER_ERROR
    return float(header) if is_busy and header.isdecimal() else None


def _error(action: str, response: urllib3.BaseHTTPResponse) -> ClusterError:
    reason = _error_message(response)
    may_not_impersonate = response.status == HTTPStatus.FORBIDDEN and "cannot impersonate resource" in reason
    kind = CredentialsError if may_not_impersonate else ClusterError
    return kind(f"{action}: {reason}", response.status)


def _parse(data: bytes, action: str) -> Object:
    if not data.startswith(b"{"):
        raise ClusterError(f"{action}: {_NOT_KUBERNETES}")
    if (parsed := parse_object(data)) is None:
        raise UnreadableError(f"{action}: the object is too complex to read", HTTPStatus.UNPROCESSABLE_ENTITY)
    return parsed


@contextmanager
def _reading(action: str) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise ClusterError(f"{action}: the answer was cut short") from None
    except ValueError as error:
        raise ClusterError(f"{action}: {_NOT_KUBERNETES}") from error


def _error_message(response: urllib3.BaseHTTPResponse) -> str:
    if response.status == HTTPStatus.UNAUTHORIZED:  # the server's own message is that one word
        return "the API server rejected the credentials; they may have expired"
    try:
        return str(orjson.loads(response.read())["message"])
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return f"{response.status} {response.reason}"


def _cause(error: BaseException) -> str:
    """The innermost reason, such as "Connection refused", without urllib3's wrappers."""
    while inner := error.__cause__:
        error = inner
    return getattr(error, "strerror", None) or str(error)
