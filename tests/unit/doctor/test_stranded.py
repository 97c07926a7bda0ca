"""Which states of our init container strand a pod. tests/node/test_stranded.py has the real kubelet's."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.pods import container, gpu_pod, pod
from tests.unit.doctor.fake_cluster import FakeCluster
from webhook.doctor.cluster.probe_image import check_stranded
from webhook.doctor.context import Cluster
from webhook.doctor.pod.status import diagnose
from webhook.faults.pod.probe_cannot_start import FIXES, stranding_of
from webhook.policy.config import Config
from webhook.policy.engine import decide
from webhook.probe import causes, termination

NO_PYTHON = 'unable to start container process: exec: "python": executable file not found in $PATH: unknown'


def patched(status, placement="init"):
    config = Config.model_validate({"probe": {"placement": placement, "image": "localhost/probe:1"}})
    built = decide(pod(container(gpus=1, command=["train"])), "default", config).pod
    return built | {"status": {"initContainerStatuses": [{"name": "cuda-probe", **status}]}}


def waiting(reason, message=""):
    return {"state": {"waiting": {"reason": reason, "message": message}}}


def ended(exit_code, reason="Error", message=None, when="state"):
    return {when: {"terminated": {"exitCode": exit_code, "reason": reason, "message": message}}}


@pytest.mark.parametrize("placement", ["init", "inline"])
@pytest.mark.parametrize(
    ("status", "code"),
    [
        (waiting("ErrImagePull", "pull access denied"), "image-pull"),
        (waiting("ImagePullBackOff"), "image-pull"),
        (waiting("ErrImageNeverPull"), "image-pull"),
        (waiting("ImagePullBackOff") | ended(1, when="lastState"), "image-pull"),
        (waiting("ErrImagePull", "no match for platform in manifest: not found"), "wrong-architecture"),
        (waiting("ErrImagePull", "no matching manifest for linux/arm64/v8"), "wrong-architecture"),
        (waiting("ErrImagePull", 'no image found in image index for architecture "arm64"'), "wrong-architecture"),
        (ended(128, "StartError", "exec /usr/bin/python: exec format error"), "wrong-architecture"),
        (ended(1), "cannot-start"),
        (waiting("CrashLoopBackOff") | ended(255, when="lastState"), "cannot-start"),
        (ended(128, "StartError", NO_PYTHON), "cannot-start"),
        (waiting("CreateContainerConfigError", "has runAsNonRoot and image will run as root"), "cannot-start"),
        (waiting("PodInitializing"), None),
        ({"state": {"running": {}}} | ended(1, when="lastState"), None),
        (ended(0, "Completed") | ended(1, when="lastState"), None),
        (ended(255, "Unknown"), None),
        (ended(137, "OOMKilled"), None),
        (ended(128, "StartError", "nvidia-container-cli: initialization error"), None),
        (ended(81, message=termination.render(causes.DRIVER_HUNG.seen("exec format error"), "")), None),
        ({}, None),
    ],
)
def test_each_state_of_our_container(status, code, placement):
    found = stranding_of(patched(status, placement))
    assert (found and found.code) == code
    if found:
        assert (found.container, found.image, found.fix) == ("cuda-probe", "localhost/probe:1", FIXES[code])


def test_another_container_of_that_name_is_not_ours():
    theirs = gpu_pod(initContainers=[container("cuda-probe")])
    assert stranding_of(theirs) is None
    assert stranding_of(theirs | {"status": patched(waiting("ErrImagePull"))["status"]}) is None


def test_a_tenants_text_is_bounded_and_printable():
    reason = stranding_of(patched(waiting("ErrImagePull", "\x1b[2J\n" * 10_000))).reason
    assert reason.isprintable()
    assert len(reason) < 1000


@pytest.mark.parametrize(
    ("phase", "days", "code"),
    [("Pending", 9, "pods-stranded"), ("Failed", 0.5, "pods-stranded"), ("Failed", 2, "no-pods-stranded")],
)
def test_a_pod_that_failed_of_it_counts_for_a_day(phase, days, code):
    now, subject = datetime.now(UTC), patched(ended(1))
    subject["metadata"] |= {"namespace": "ml", "creationTimestamp": (now - timedelta(days=days)).isoformat()}
    subject["status"]["phase"] = phase
    assert [each.code for each in check_stranded(Cluster(FakeCluster(pods=[subject]), now))] == [code]


def test_running_out_of_memory_is_named_unless_the_probe_outlived_it():
    def codes(exit_code, cause):
        status = ended(exit_code, "OOMKilled", termination.render(cause, ""))
        return [each.code for each in diagnose(patched(status), [])]

    assert codes(137, causes.GPU_READY) == ["gpu-ready", "pod-probe-killed"]
    assert codes(0, causes.GPU_READY) == ["gpu-ready"]
    assert codes(81, causes.DRIVER_HUNG) == ["driver-hung"]
