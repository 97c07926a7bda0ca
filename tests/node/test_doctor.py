"""A cluster whose GPUs never reach Kubernetes, as on Docker Desktop, and the same cluster once they do."""

import json

from tests.node.node import PATIENCE
from tests.support.control_plane import stored
from tests.support.pods import container, pod
from tests.support.waiting import wait_for

GPU_POD = pod(container(gpus=1, command=["true"]), restartPolicy="Never")


def doctor(node):
    done = node.cli("doctor", "-o", "json")
    return done.returncode, {each["code"]: each["status"] for each in json.loads(done.stdout)["findings"]}


def test_a_healthy_install_passes_every_check(installed, namespace):
    exit_code, found = doctor(installed)
    assert (exit_code, set(found.values())) == (0, {"ok"}), installed.cli("doctor").stdout
    assert {"gpus-allocatable", "runtime-class-found", "certificate-valid", "webhook-answers"} <= found.keys()


def test_with_no_gpu_on_offer_a_pod_is_warned_and_doctor_names_the_broken_link(installed, namespace):
    node = installed

    def is_warned():
        return "no node offers nvidia.com/gpu" in node.create(GPU_POD, namespace, True).headers.get("warning", "")

    def is_unschedulable(now):
        return any(each.get("reason") == "Unschedulable" for each in now["status"].get("conditions", ()))

    with node.without_device_plugin():
        wait_for(is_warned, PATIENCE, "the admission warning")
        created = stored(node.create(GPU_POD, namespace))
        assert node.wait_for_pod(created, is_unschedulable, "the scheduler")["status"]["phase"] == "Pending"
        exit_code, found = doctor(node)
        errors = [code for code, status in found.items() if status == "error"]
        assert (exit_code, errors[:2]) == (1, ["device-plugin-missing", "no-allocatable-gpus"])
        assert "first broken link: device-plugin-" in node.cli("doctor").stdout
    assert node.wait_for_phase(created, "Succeeded", "Failed")["status"]["phase"] == "Succeeded"
