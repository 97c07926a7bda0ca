"""A node's state, and the Events that it is read from."""

from datetime import timedelta

import pytest

from tests.support.pods import gpu_pod
from tests.unit.doctor.fake_cluster import NOW, stored
from webhook.faults.event_writer import notices_for_pod
from webhook.faults.node.reported_failures import ProbeRun, node_states
from webhook.faults.pod.events import FAILURE_REASON, STRANDING_REASON, probe_annotations, probe_failure_in
from webhook.probe.causes import BUILD_NO_KERNELS, DRIVER_HUNG, GPU_BUSY, GPU_READY, NO_DEVICE, STUB_LIBRARY


def run(cause, pod, hours_ago=1, times=1):
    return ProbeRun("gpu-1", ("ml", pod), cause, NOW - timedelta(hours=hours_ago), times)


@pytest.mark.parametrize(
    ("second", "failures", "is_failing"),
    [
        (run(DRIVER_HUNG, "b"), 2, True),
        (run(DRIVER_HUNG, "a"), 1, False),  # the same pod again, as from its Event
        (run(DRIVER_HUNG, "a", times=3), 3, True),
        (run(DRIVER_HUNG, "b", hours_ago=24), 1, False),
        (run(NO_DEVICE, "b"), 2, False),  # the latest may be the pod's fault
        (run(NO_DEVICE, "b", hours_ago=3), 2, True),
        (run(STUB_LIBRARY, "b"), 1, False),
        (run(BUILD_NO_KERNELS, "b"), 1, False),
        (run(GPU_BUSY, "b"), 1, False),
    ],
)
def test_what_counts_against_a_node(second, failures, is_failing):
    state = node_states([run(DRIVER_HUNG, "a", hours_ago=2), second], NOW)["gpu-1"]
    assert (state.failures, state.is_failing) == (failures, is_failing)


@pytest.mark.parametrize(("hours_ago", "is_failing"), [(1, False), (3, True)])
def test_only_a_later_pass_casts_doubt(hours_ago, is_failing):
    state = node_states([run(DRIVER_HUNG, "a", hours_ago=2, times=2), run(GPU_READY, "b", hours_ago)], NOW)["gpu-1"]
    assert (state.is_suspect, state.is_failing) == (True, is_failing)


def test_an_event_is_read_as_it_was_written():
    (notice,) = notices_for_pod(stored(gpu_pod()), FAILURE_REASON, "driver-hung", "")
    assert notice.annotations == probe_annotations("gpu-1", "driver-hung", "pod")
    event = {"reason": notice.reason, "metadata": {"annotations": notice.annotations}}
    assert probe_failure_in(event) == ("gpu-1", "pod", DRIVER_HUNG)


@pytest.mark.parametrize(("reason", "code"), [(FAILURE_REASON, "made-up"), (STRANDING_REASON, "driver-hung")])
def test_another_reason_or_an_unknown_code_is_no_failure(reason, code):
    assert probe_failure_in({"reason": reason, "metadata": {"annotations": probe_annotations("n", code, "p")}}) is None
