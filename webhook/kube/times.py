"""Kubernetes timestamps. The API server stores any 64-bit count of seconds, which is more than a datetime holds."""

import re
from datetime import UTC, datetime

# The limits leave room to add or subtract a duration.
EARLIEST, LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)

_YEAR = re.compile(r"-?[0-9]+(?=-)")  # Go writes years such as 0000, -0001 and 10000


def parse_time(timestamp: str | None) -> datetime:
    """The nearest time within the limits. Null, which is how Go's zero time is written, gives the earliest."""
    if not timestamp:
        return EARLIEST
    if (year := _YEAR.match(timestamp)) and not EARLIEST.year <= int(year[0]) < LATEST.year:
        return EARLIEST if int(year[0]) < EARLIEST.year else LATEST
    return datetime.fromisoformat(timestamp)
