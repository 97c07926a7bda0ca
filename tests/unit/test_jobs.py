"""The background loop, and the jobs that run on it."""

import queue
import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest

from webhook.faults import event_writer
from webhook.faults.event_writer import EventWriter, Notice
from webhook.jobs import JobGroup, LastError, Loop, doubling
from webhook.kube.client.api import ClusterError
from webhook.kube.client.informer import Informer
from webhook.pki.keeper import CertificateKeeper
from webhook.pki.trust import TrustChecker

HOUR = 3600


@contextmanager
def running(job):
    """Runs the job, and fails unless `stop` ends all of its threads."""
    before = set(threading.enumerate())
    job.start()
    threads = set(threading.enumerate()) - before
    try:
        yield
        assert threads
        assert all(thread.is_alive() for thread in threads)
    finally:
        job.stop()
    for thread in threads:
        thread.join(60)
    assert [thread.name for thread in threads if thread.is_alive()] == []


def take(results, count):
    return [results.get(timeout=60) for _ in range(count)]


def play(script):
    """The script's next value, raised if it is an exception."""
    if isinstance(result := script.pop(0), Exception):
        raise result
    return result


def test_failures_follow_the_schedule_and_a_success_starts_it_again(monkeypatch):
    script, errors, waits = [KeyError(), None, ValueError(), None, 7, None, HOUR], [], queue.Queue()
    loop = Loop("test", lambda: play(script), errors.append, [10, 100, 1000])
    monkeypatch.setattr(loop._woken, "wait", lambda seconds: (waits.put(seconds), script or loop._stopped.wait()))
    with running(loop):
        waited = take(waits, 7)
    for seconds, most in zip(waited, [10, 100, 1000, 1000, 7, 10, HOUR], strict=True):
        assert 0.8 * most <= seconds <= most
    assert waited[2] != waited[3]  # jitter
    assert [type(error) for error in errors] == [KeyError, ValueError]


def test_a_bug_in_the_error_handler_does_not_end_the_loop(caplog):
    calls = queue.Queue()
    with running(Loop("test", lambda: calls.put(1) or 1 / 0, lambda error: error.missing, [0.01])):
        assert take(calls, 2) == [1, 1]
    assert "error handler crashed" in caplog.text


def test_waking_cuts_a_wait_short_but_keeps_the_least_gap(monkeypatch):
    happened = queue.Queue()

    def step():
        happened.put("step")
        loop.wake()
        return HOUR

    loop = Loop("test", step, print, [HOUR], min_gap_seconds=7)
    monkeypatch.setattr(loop._stopped, "wait", happened.put)  # the only wait that `wake` cannot end
    with running(loop):
        assert take(happened, 5) == ["step", 7, "step", 7, "step"]


def test_a_job_that_joins_a_running_group_starts_at_once_and_stops_with_it():
    group, calls = JobGroup(), queue.Queue()
    late = Loop("late", lambda: calls.put("late") or HOUR, print, [HOUR])
    with group:
        group.include(late)
        assert take(calls, 1) == ["late"]
    assert late.is_stopped


def test_doubling_ends_at_the_last_delay():
    assert (doubling(1, 10), doubling(1, 0.5)) == ([1, 2, 4, 8, 10], [0.5])


def test_an_error_is_new_once_until_it_changes_or_clears():
    last = LastError()
    assert [last.record(OSError(text)) for text in "aab"] == [True, False, True]
    assert [last.clear(), last.clear(), last.record(OSError("b"))] == [True, False, True]


class BuggyApi:
    namespace = "default"

    def __init__(self):
        self.calls = queue.Queue()

    def get(self, path, params=None):
        self.calls.put(path)
        raise KeyError("a bug")

    list = get


@pytest.mark.parametrize(
    ("make", "paths"),
    [
        (lambda api: Informer(api, ["/api/v1/nodes"], str, str, print), 1),
        (lambda api: CertificateKeeper(api, "ours", timedelta(seconds=0.2), print), 3),
        (lambda api: TrustChecker(api, "ours", lambda: True, print), 1),
    ],
    ids=["informer", "certificates", "trust"],
)
def test_a_job_outlives_a_bug_and_can_be_stopped(make, paths, monkeypatch, caplog):
    monkeypatch.setattr("webhook.pki.trust._POLL_SECONDS", 0.01)
    api, calls = BuggyApi(), []
    with running(make(api)):
        while sum(calls.count(path) > 1 for path in set(calls)) < paths:
            calls += take(api.calls, 1)
    assert "KeyError: 'a bug'" in caplog.text


class ScriptedApi:
    def __init__(self, *script):
        self.script = list(script)

    def create(self, path, body):
        return play(self.script)


AWAY = ClusterError("no answer")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([AWAY, ClusterError("busy", 429), {}], ["created"]),
        ([AWAY, AWAY, AWAY, AWAY, AWAY, {}], ["failed", "created"]),
        ([ClusterError("forbidden", 403), ClusterError("exists", 409)], ["failed", "duplicate"]),
        ([KeyError(), KeyError(), AWAY, AWAY, {}], ["failed", "failed", "created"]),
    ],
    ids=["retried", "given up", "not retried", "bugs"],
)
def test_each_event_gets_its_own_retries(script, expected, monkeypatch):
    monkeypatch.setattr(event_writer, "RETRY_SECONDS", (0.01, 0.01))
    api, outcomes = ScriptedApi(*script), queue.Queue()
    writer = EventWriter(api, outcomes.put)
    with running(writer):
        for number in range(len(expected)):
            writer.submit(Notice("probe", "Reason", "default", {"uid": "pod"}, str(number), "text"))
        assert take(outcomes, len(expected)) == expected
    assert api.script == []


def test_an_owners_event_counts_every_pod_through_a_conflict_and_during_a_write():
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "db"}
    notice, outcomes = Notice("probe", "Reason", "default", owner, "code", "text", pods=1), queue.Queue()

    class RacingApi:
        stored = None

        def find(self, path):
            return self.stored

        def create(self, path, event):
            self.patch(path, event | {"count": 10})  # another replica's pods
            writer.submit(notice)
            raise ClusterError("exists", 409)

        def patch(self, path, event):
            self.stored = event | {"metadata": {"resourceVersion": "1"}}
            if event["count"] == 13:
                writer.submit(notice)

    api = RacingApi()
    writer = EventWriter(api, outcomes.put)
    writer.submit(notice)
    writer.submit(notice)
    with running(writer):
        assert take(outcomes, 2) == ["updated", "updated"]
    assert (api.stored["count"], api.stored["message"]) == (14, "14 pods, most recently text")
