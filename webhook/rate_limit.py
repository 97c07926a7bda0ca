"""Bound the API calls that a caller with no credentials can make us send."""

import threading
import time
from typing import NamedTuple


class Rate(NamedTuple):
    burst: int
    per_second: float


class RateLimit:
    """A token bucket for each key, and one for all of them, so that one key cannot use up the others' share."""

    def __init__(self, each: Rate, total: Rate) -> None:
        self._each, self._total = each, total
        self._lock = threading.Lock()
        # A bucket is kept as the time at which it is full again. A full one needs no entry, which bounds the memory.
        self._full_at: dict[str, float] = {}
        self._total_full_at = 0.0

    def allows(self, key: str) -> bool:
        with self._lock:
            now = time.monotonic()
            own, total = (
                _take(self._each, self._full_at.get(key, now), now),
                _take(self._total, self._total_full_at, now),
            )
            if own is None or total is None:
                return False
            self._full_at = {other: at for other, at in self._full_at.items() if at > now} | {key: own}
            self._total_full_at = total
            return True


def _take(rate: Rate, full_at: float, now: float) -> float | None:
    """When the bucket is full again if one more token is taken. None if it is empty."""
    missing = max(full_at - now, 0) * rate.per_second + 1
    return now + missing / rate.per_second if missing <= rate.burst else None
