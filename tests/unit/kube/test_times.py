"""Every time that the API server can store is read, and is safe to calculate with."""

from datetime import UTC, datetime, timedelta

import pytest

from webhook.kube.times import EARLIEST, LATEST, parse_time


@pytest.mark.parametrize(
    ("timestamp", "expected"),
    [
        ("2026-03-04T05:06:07Z", datetime(2026, 3, 4, 5, 6, 7, tzinfo=UTC)),
        ("2026-03-04T05:06:07.000008Z", datetime(2026, 3, 4, 5, 6, 7, 8, tzinfo=UTC)),
        (None, EARLIEST),
        ("0000-01-01T00:00:00Z", EARLIEST),
        ("0001-01-01T00:00:01Z", EARLIEST),
        ("-0001-12-31T00:01:00Z", EARLIEST),
        ("9999-12-31T23:59:59Z", LATEST),
        ("10000-01-01T23:58:59Z", LATEST),
        ("292277026596-12-04T15:30:07Z", LATEST),
    ],
)
def test_a_time_outside_the_limits_is_the_nearest_limit(timestamp, expected):
    found = parse_time(timestamp)
    assert found - timedelta(days=365) < datetime.fromtimestamp(found.timestamp(), UTC) == expected
