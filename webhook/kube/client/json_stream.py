"""Parse the API server's lists and watch events one object at a time, in bounded memory.

A tenant chooses the size of an object: up to 9 MB of JSON, which can grow thirtyfold when parsed. It can also store
JSON that Go accepts and our parser does not, such as 2,000 nested arrays. A streaming parser cannot carry on after such
an error, so we find where each object ends, and parse it alone.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import orjson

from webhook.kube.unreadable import SKIPPED

Object = dict[str, Any]

MOST_TOKENS = 250_000  # in one object, which then takes up to 30 MB; a pod with 10,000 variables has 140,000
_CHUNK_BYTES = 2**20  # most pages arrive whole, so a slow reader does not keep the server waiting

_STRING_BODY = rb'[^"\\]*+(?:\\.?[^"\\]*+)*+'
_STRING = rb'"%s"?' % _STRING_BODY  # it may be cut short by the end of what has arrived
_UP_TO_A_BRACE = re.compile(rb'(?:[^"{}]++|%s)*+([{}])?' % _STRING)
_TOKEN = re.compile(_STRING + rb"|[{\[,]")
_ITEMS = re.compile(rb'"items":\s*\[')
_NEXT_ITEM = re.compile(rb"[{\]]")
_FIRST_KEY = re.compile(rb'\{"\w+":')
_EVENT_TYPE = re.compile(rb'\{"type":\s*"(\w+)"')
_IDENTITY = ("name", "namespace", "uid", "resourceVersion")


class Page:
    """One page of a list. `fields` has all but its items: those before them at once, and the rest after the last.

    Raises ValueError if the answer is no list, and EOFError if it is cut short.
    """

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read, self._buffer = read, bytearray()
        while not (items := _ITEMS.search(self._buffer)) and self._read_more():
            pass
        self._has_items = items is not None  # an empty list may have null there
        self._head = self._take(items.end() if items else len(self._buffer))
        self.fields: Object = orjson.loads(self._head + b"]}" if items else self._head)
        if not isinstance(self.fields, dict) or "items" not in self.fields:
            raise ValueError("it has no items")

    def __iter__(self) -> Iterator[Object]:
        """The items that can be read, with the `apiVersion` and `kind` that a list leaves out."""
        # A custom resource's list names its kind last, but its items have their own.
        kind = {"apiVersion": self.fields.get("apiVersion"), "kind": self.fields.get("kind", "").removesuffix("List")}
        while self._has_items and self._find_item():
            if item := self._take_usual_item() or parse_object(self._take(self._item_length())):
                yield kind | item
                del item  # or two large objects would be in memory at once
        while self._read_more():
            pass
        self.fields = orjson.loads(self._head + self._buffer)

    def _find_item(self) -> bool:
        while not (found := _NEXT_ITEM.search(self._buffer)):
            self._require_more()
        self._take(found.start())
        return self._buffer.startswith(b"{")

    def _take_usual_item(self) -> Object | None:
        """Guess that the next item begins as this one does, which spares the scan. A wrong guess does not parse."""
        key = _FIRST_KEY.match(self._buffer)
        if length := key and self._buffer.find(b"}," + key[0], 0, MOST_TOKENS) + 1:
            with suppress(orjson.JSONDecodeError):
                item: Object = orjson.loads(self._buffer[:length])
                del self._buffer[:length]
                return item
        return None

    def _item_length(self) -> int:
        depth = length = 0
        while True:
            step = _UP_TO_A_BRACE.match(self._buffer, length)
            if not (step and (brace := step[1])):
                self._require_more()
                continue
            depth, length = depth + (1 if brace == b"{" else -1), step.end()
            if not depth:
                return length

    def _take(self, length: int) -> bytearray:
        taken = self._buffer[:length]
        del self._buffer[:length]
        return taken

    def _read_more(self) -> bool:
        """The buffer grows by half, so that a long string is scanned only a few times."""
        data = self._read(max(_CHUNK_BYTES, len(self._buffer) // 2))
        self._buffer += data
        return bool(data)

    def _require_more(self) -> None:
        if not self._read_more():
            raise EOFError


def watch_event(line: bytes) -> tuple[str, Object]:
    """Its type and object. One that cannot be read is given as DELETED, since a list would leave it out too.

    Raises ValueError if the line is no event, and EOFError if it is cut short.
    """
    if not line.endswith(b"\n"):
        raise EOFError
    if not _EVENT_TYPE.match(line):
        raise ValueError("it has no type")
    event = parse_object(line)
    return (event["type"], event["object"]) if event else ("DELETED", _identity(line))


def parse_object(data: bytes | bytearray) -> Object | None:
    """None if it cannot be read, which is then counted."""
    if len(data) > MOST_TOKENS and next(islice(_TOKEN.finditer(data), MOST_TOKENS, None), None):
        SKIPPED.add(_identity(data), "it has too many values")
        return None
    try:
        parsed: Object = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        SKIPPED.add(_identity(data), error.msg)
        return None
    return parsed


def _identity(data: bytes | bytearray) -> Object:
    """The fields that name an object. In a built-in kind they come before anything that a tenant can shape."""
    found = {key: re.search(rb'"%s":\s*"(%s)"' % (key.encode(), _STRING_BODY), data) for key in _IDENTITY}
    return {"metadata": {key: match[1].decode(errors="replace") if match else "" for key, match in found.items()}}
