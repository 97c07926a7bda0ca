"""When a stranded pod opens its namespace's breaker. tests/node/test_stranding_events.py has a real kubelet's pods."""

from datetime import UTC, datetime

import pytest

from tests.support.pods import gpu_pod
from webhook.faults.pod.probe_cannot_start import stranding_of
from webhook.monitor.breakers import Breakers, trip_of
from webhook.policy.config import Config
from webhook.policy.engine import decide

IMAGE, START = "localhost/probe:1", 1_800_000_000
CONFIG = Config.model_validate({"probe": {"image": IMAGE}})
UNPULLABLE = {"state": {"waiting": {"reason": "ImagePullBackOff"}}}
RUNNING = {"state": {"running": {}}}
DONE = {"state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}


def stamp(seconds):
    return datetime.fromtimestamp(START + seconds, UTC).isoformat()


def pod_with(state, phase="Pending", started=0):
    patched = decide(gpu_pod(), "team", CONFIG).pod
    patched["metadata"] |= {"namespace": "team", "creationTimestamp": stamp(started)}
    statuses = [{"name": "cuda-probe", **state}]
    return patched | {"status": {"phase": phase, "startTime": stamp(started), "initContainerStatuses": statuses}}


def history(*steps, config=CONFIG):
    """For each (seconds, the pod or None once it is deleted), whether the breaker is then open."""
    breakers, trip = Breakers(), None
    for seconds, pod in steps:
        trip = pod and trip_of(pod, stranding_of(pod), trip, START + seconds)
        breakers.update(filter(None, [trip]), config, START + seconds)
        assert ("other", IMAGE) not in breakers
        yield ("team", IMAGE) in breakers


def test_it_opens_after_a_minute_and_closes_ten_after_the_pod_is_gone():
    stuck = pod_with(UNPULLABLE)
    steps = (1, stuck), (59, stuck), (60, stuck), (5000, stuck), (5001, None), (5599, None), (5600, None)
    assert list(history(*steps)) == [False, False, True, True, True, True, False]


def test_a_pull_that_succeeds_within_the_minute_opens_nothing():
    assert not any(history((30, pod_with(UNPULLABLE)), (50, pod_with(DONE)), (90, pod_with(DONE))))


def test_the_moment_between_two_failed_starts_does_not_begin_the_minute_again():
    crashed = pod_with({"state": {"terminated": {"exitCode": 1, "reason": "Error"}}})
    assert list(history((1, crashed), (40, pod_with(RUNNING)), (61, crashed))) == [False, False, True]


def test_a_pod_that_failed_for_good_opens_it_at_once_and_for_only_ten_minutes():
    failed = pod_with({"state": {"terminated": {"exitCode": 1, "reason": "Error", "finishedAt": stamp(2)}}}, "Failed")
    assert list(history((3, failed), (601, failed), (602, failed))) == [True, True, False]


def test_a_node_whose_clock_is_fast_does_not_delay_it():
    stuck = pod_with(UNPULLABLE, started=3600)
    assert list(history((0, stuck), (60, stuck))) == [False, True]


def test_it_follows_the_configured_image_when_another_webhook_points_the_pod_at_a_mirror():
    stuck = pod_with(UNPULLABLE)
    stuck["spec"]["initContainers"][0]["image"] = "localhost/mirror/probe:1"
    assert all(history((60, stuck)))


@pytest.mark.parametrize(
    "settings", [{"probe": {"image": "localhost/mended:1"}}, {"probe": {"image": IMAGE}, "podOverrides": False}]
)
def test_it_stays_shut_for_another_image_and_where_tenants_may_not_turn_the_probe_off(settings):
    assert not any(history((60, pod_with(UNPULLABLE)), config=Config.model_validate(settings)))
