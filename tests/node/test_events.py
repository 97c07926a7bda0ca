"""A failed probe, as the owner of the example Job meets it."""

import pytest

from tests.node.node import PATIENCE
from tests.support.control_plane import stored
from tests.support.pods import example
from tests.support.waiting import wait_for


def failure_of(node, job):
    conditions = node.get(job)["status"].get("conditions", [])
    return next((each["reason"] for each in conditions if each["type"] == "Failed"), None)


@pytest.mark.parametrize(
    ("fault", "placement", "code", "reason"),
    [
        ("cuInit:34", "init", "stub-library", "PodFailurePolicy"),  # inline, a fault of the image only warns
        ("cuInit:crash", None, "driver-crashed", "BackoffLimitExceeded"),
    ],
)
def test_the_cause_is_in_kubectl_get_events_even_once_the_pod_is_gone(
    installed, namespace, fault, placement, code, reason
):
    node, job = installed, example("job")
    job["spec"]["backoffLimit"] = 0
    job["spec"]["template"]["spec"]["containers"][0] |= {"image": "localhost/busybox:1", "command": ["echo", "started"]}
    if placement:
        job["spec"]["template"]["metadata"] = {"annotations": {"gpu-admission/probe": placement}}
    with node.gpu_fault(env={"STAND_IN_FAULT": fault}):
        job = stored(node.create(job, namespace))
        assert wait_for(lambda: failure_of(node, job), PATIENCE, "the Job to fail", interval=0.2) == reason
    (pod,) = node.pods(namespace)
    assert pod["status"]["phase"] == "Failed"
    state = pod["status"]["containerStatuses"][0]["state"]
    assert "waiting" in state or "started" not in node.logs(pod).splitlines()
    node.delete(pod)

    def reported():
        lines = node.kubectl("get", "events", f"--namespace={namespace}").stdout.splitlines()
        ours = [line.split()[3].partition("/")[0] for line in lines if "GpuProbeFailed" in line and code in line]
        return sorted(ours) == ["job", "pod"]

    wait_for(reported, what="one Event on the Job and one on the pod", interval=0.5)
