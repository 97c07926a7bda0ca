"""`doctor POD` against what a real kubelet, containerd and controllers say."""

import json

import pytest

from tests.node.images import image_of, root_with_glibc
from tests.node.node import PATIENCE
from tests.support.control_plane import stored
from tests.support.pods import container, pod, runtime_class
from tests.support.waiting import wait_for
from tests.unit.probe.workloads import build_starter


@pytest.fixture
def doctor(installed, namespace):
    def finding(target, code):
        """That finding, once doctor reports it."""

        def look():
            done = installed.cli("doctor", target, "-n", namespace, "-o", "json")
            assert done.stdout, done.stderr
            return next((each for each in json.loads(done.stdout)["findings"] if each["code"] == code), None)

        return wait_for(look, PATIENCE, code, interval=1)

    return finding


def sleeper(image="localhost/busybox:1", **spec):
    return pod(container(gpus=1, image=image, command=["sleep", "inf"]), restartPolicy="Never", **spec)


def test_a_running_pod_reaches_its_gpu_until_the_node_revokes_it(installed, namespace, doctor):
    running = installed.wait_for_phase(stored(installed.create(sleeper(), namespace)), "Running")
    assert doctor("pod", "gpu-reachable")["status"] == doctor("pod", "gpu-ready")["status"] == "ok"
    installed.revoke_device(running, "app")
    assert "PASS_DEVICE_SPECS" in doctor("pod", "gpu-revoked")["fix"]


def test_a_container_with_no_command_is_asked_whether_the_loader_hook_ran(installed, namespace, doctor):
    root = root_with_glibc(installed.directory / "root-asked", "sleep")
    build_starter(root / "bin/starter")
    for name, entrypoint in (
        ("dynamic", ["sleep", "inf"]),
        ("static", ["starter", "child", "/bin/sleep", "sleep", "inf"]),
    ):
        installed.import_image(image_of(root, image := f"localhost/asked-{name}:1", entrypoint=entrypoint))
        wanted = pod(container(gpus=1, image=image), name=name, terminationGracePeriodSeconds=1)
        stored(installed.create(wanted, namespace))
    assert doctor("dynamic", "gpu-ready")["status"] == "ok"
    assert doctor("static", "probe-hook-not-run")["status"] == "warning"


def test_a_command_that_is_not_in_the_image_is_named_without_its_arguments(installed, namespace, doctor):
    stored(installed.create(pod(container(gpus=1, command=["absent --api-key=hunter2"])), namespace))
    message = doctor("pod", "pod-container-cannot-start")["message"]
    assert ("program-not-found" in message, "absent" in message, "hunter2" in message) == (True, True, False)


def test_a_pod_that_a_kubelet_restart_ends_under_init_is_not_the_nodes_fault(installed, namespace, doctor):
    wanted = sleeper(annotations={"gpu-admission/probe": "init"}, terminationGracePeriodSeconds=1)
    running = installed.wait_for_phase(stored(installed.create(wanted, namespace)), "Running")
    installed.restart_kubelet(plugin_delay=2)
    installed.wait_for_phase(running, "Failed")
    finding = doctor("pod", "pod-device-plugin-late")
    assert ("caused by gpu-admission" in finding["message"], "probe.placement: auto" in finding["fix"]) == (True, True)
    assert [row["state"] for row in json.loads(installed.cli("nodes", "-o", "json").stdout)["nodes"]] == ["ok"]


def test_a_crash_is_explained_from_the_end_of_its_log(installed, namespace, doctor):
    script = "seq 5000; echo 'CUDA error: no kernel image is available for execution on the device'; exit 1"
    stored(
        installed.create(pod(container(gpus=1, image="localhost/busybox:1", command=["sh", "-c", script])), namespace)
    )
    finding = doctor("pod", "log-no-kernel-image")
    assert finding["message"].endswith('"CUDA error: no kernel image is available for execution on the device"')


def test_a_missing_handler_is_named(installed, namespace, doctor):
    absent = stored(installed.create(runtime_class("absent")))
    try:
        stored(installed.create(sleeper(runtimeClassName="absent"), namespace))
        assert '"absent"' in doctor("pod", "pod-no-runtime-handler")["message"]
    finally:
        installed.delete(absent)


def test_an_image_that_cannot_be_pulled_is_named(installed, namespace, doctor):
    stored(installed.create(sleeper("localhost/absent:1"), namespace))
    assert "localhost/absent:1" in doctor("pod", "pod-image-pull")["fix"]


def test_a_job_that_a_quota_blocks_says_so(installed, namespace, doctor):
    installed.kubectl("create", "quota", "gpus", "--hard=requests.nvidia.com/gpu=0", "-n", namespace)
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "gpus", "namespace": namespace}}
    wait_for(lambda: installed.get(quota)["status"].get("used"), PATIENCE, "the quota to take effect")
    template = {"spec": sleeper()["spec"]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train"}, "spec": {"template": template}}
    stored(installed.create(job, namespace))
    assert "exceeded quota: gpus" in doctor("job/train", "workload-cannot-create-pods")["message"]


def test_a_container_with_no_tool_and_no_probe_is_skipped_and_says_so(installed, namespace, doctor):
    app = container(gpus=1, command=["/bin/sleep", "inf"], env={"PATH": "/nowhere"})
    bare = pod(app, annotations={"gpu-admission/skip": "probe"})
    installed.wait_for_phase(stored(installed.create(bare, namespace)), "Running")
    assert doctor("pod", "gpu-check-no-tool")["status"] == "skipped"
