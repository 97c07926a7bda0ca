"""Skip and count an object that we cannot read, so that it never fails a list or a watch.

Any tenant can store objects that we list. Like the log, the count belongs to the whole process.
"""

import logging
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

log = logging.getLogger(__name__)

Item = TypeVar("Item", bound=Mapping[str, Any])
Row = TypeVar("Row")

# What unexpected data raises. A failed request is none of these, so it still reaches the caller.
_DATA_ERRORS = (ArithmeticError, AttributeError, LookupError, RuntimeError, StopIteration, TypeError, ValueError)
_REMEMBERED = 4096  # objects, so that one that is listed twice or keeps changing is counted once


class Skipped:
    def __init__(self) -> None:
        self.count = 0
        self.latest = ""  # NAMESPACE/NAME, or NAME
        self._recent: deque[int] = deque(maxlen=_REMEMBERED)
        self._lock = threading.Lock()

    def add(self, item: Mapping[str, Any], why: str) -> None:
        metadata = item.get("metadata") or {}
        name = "/".join(metadata[field] for field in ("namespace", "name") if metadata.get(field))
        identity = hash((name, metadata.get("uid")))
        with self._lock:
            if identity in self._recent:
                return
            self._recent.append(identity)
            self.count, self.latest = self.count + 1, name
        log.info("skipped an object that cannot be read", extra={"object": name, "why": why})


SKIPPED = Skipped()


@contextmanager
def skipping_unreadable(item: Mapping[str, Any]) -> Iterator[None]:
    """Put it around the code that reads one object of many."""
    try:
        yield
    except _DATA_ERRORS as error:
        # The error's own text is left out, since it may quote a secret from the object.
        place = traceback.extract_tb(error.__traceback__)[-1]
        SKIPPED.add(item, f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}")


def read_each(read: Callable[[Item], Row], items: Iterable[Item]) -> Iterator[Row]:
    """As `map`, without the objects that `read` fails on."""
    for item in items:
        rows = []
        with skipping_unreadable(item):
            rows.append(read(item))
        yield from rows
