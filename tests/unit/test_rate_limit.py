"""The limits on what a caller with no credentials can make us send, on a clock that the test moves."""

from types import SimpleNamespace

from tests.support.waiting import wait_for
from webhook import rate_limit
from webhook.faults import event_writer
from webhook.rate_limit import Rate, RateLimit


def test_each_key_has_a_burst_and_a_rate_and_so_have_all_together(monkeypatch):
    now = 0
    monkeypatch.setattr(rate_limit, "time", SimpleNamespace(monotonic=lambda: now))
    limit = RateLimit(each=Rate(3, 1), total=Rate(10, 4))
    assert sum(limit.allows("a") for _ in range(100)) == 3
    assert sum(limit.allows(str(key)) for key in range(100)) == 7
    now = 2
    assert sum(limit.allows("a") for _ in range(100)) == 2
    assert sum(limit.allows(str(key)) for key in range(100)) == 6


def test_a_notice_is_sent_again_before_its_event_can_have_expired(monkeypatch):
    now, sent = 0, []
    monkeypatch.setattr(event_writer, "time", SimpleNamespace(monotonic=lambda: now))
    writer = event_writer.EventWriter(
        SimpleNamespace(create=lambda _path, event: sent.append(event["message"])), [].append
    )
    writer.start()
    for now in (0, 60, 3000, 3060):
        writer.submit(event_writer.Notice("probe", "Reason", "default", {"uid": "owner"}, "same", f"at {now}"))
        wait_for(lambda now=now: f"at {now - now % 3000}" in sent)
    writer.submit(event_writer.Notice("probe", "Reason", "default", {"uid": "owner"}, "other", "last"))
    wait_for(lambda: "last" in sent)
    writer.stop()
    assert sent == ["at 0", "at 3000", "last"]
