"""Well-known ways for a GPU pod to fail, staged on the node: what does its owner get to read?"""

import json
from contextlib import contextmanager

import pytest

from tests.node.images import image_of, root_with_glibc
from tests.node.installs import ENFORCE, helm_install, import_product, temporary_namespace, wait_until_patching
from tests.node.node import PATIENCE
from tests.support.chart import NAMESPACE
from tests.support.control_plane import stored
from tests.support.pods import container, gpu_pod, pod, runtime_class
from tests.support.waiting import wait_for
from webhook import __version__
from webhook.probe import termination

NOTHING_INJECTED = {"driver": False, "device_files": False}
BROKEN_GPU = {"env": {"STAND_IN_FAULT": "cuCtxSynchronize:214"}}
ARBITRARY_UID = 1000680000  # from a range such as OpenShift assigns


@pytest.fixture
def run(installed, namespace):
    """Run a pod to its end."""

    def run(app=None, namespace=namespace, **spec):
        wanted = pod(app or container(gpus=1, command=["echo", "started"]), restartPolicy="Never", **spec)
        return installed.wait_for_phase(stored(installed.create(wanted, namespace)), "Succeeded", "Failed")

    return run


def verdict(ended):
    """The exit code and termination message of the workload's container, where the probe runs."""
    state = ended["status"]["containerStatuses"][0]["state"]["terminated"]
    return state["exitCode"], termination.parse(state["message"])


def assert_stopped_before_its_workload(node, ended):
    assert ended["status"]["phase"] == "Failed"
    assert "started" not in node.logs(ended).splitlines()


def findings(node, *command):
    return {each["code"]: each for each in json.loads(node.cli(*command, "-o", "json").stdout)["findings"]}


@pytest.fixture(scope="module")
def echoing_image(node):
    root, name = root_with_glibc(node.directory / "root-echoing", "echo"), "localhost/echoing:1"
    node.import_image(image_of(root, name, entrypoint=["echo", "started"]))
    return name


def wait_until_admitted(node, namespace, condition, what):
    def holds():
        response = node.create(gpu_pod(name="dry-run"), namespace, dry_run=True)
        return response.is_success and condition(response.json()["spec"])

    # Each replica learns on its own, so one good answer is not enough.
    wait_for(lambda: all(holds() for _ in range(10)), PATIENCE, what, interval=0.2)


@contextmanager
def without_runtime_class(node, namespace):
    node.delete(runtime_class())
    try:
        wait_until_admitted(node, namespace, lambda spec: "runtimeClassName" not in spec, "the class to be missed")
        yield
    finally:
        stored(node.create(runtime_class()))
        wait_until_patching(node)


@pytest.mark.parametrize(
    ("fault", "exit_code", "code"),
    [(NOTHING_INJECTED, 82, "driver-not-injected"), (BROKEN_GPU, 81, "hardware-error")],
    ids=["no-driver", "broken-gpu"],
)
def test_by_default_a_pod_fails_before_its_workload_with_an_event_and_doctors_answer(
    node, namespace, run, echoing_image, fault, exit_code, code
):
    secret = {"args": ["--api-key=hunter2"], "env": {"API_KEY": "hunter2"}}
    with node.gpu_fault(**fault):
        wrapped = run(container(gpus=1, command=["echo", "started"], **secret), name="wrapped")
        hooked = run(container(gpus=1, image=echoing_image, **secret), name="hooked")
    for ended in wrapped, hooked:
        name, (exited, report) = ended["metadata"]["name"], verdict(ended)
        assert (ended["status"]["phase"], exited, report.code) == ("Failed", exit_code, code)
        assert [line.split()[2] for line in node.logs(ended).splitlines()] == ["verdict=failed"]
        events = [
            "get",
            "events",
            "-n",
            namespace,
            f"--field-selector=reason=GpuProbeFailed,involvedObject.name={name}",
        ]
        event = wait_for(lambda events=events: node.kubectl(*events).stdout, PATIENCE, "the Event", interval=0.5)
        found = findings(node, "doctor", name, "-n", namespace)
        assert (f"[{code}, " in event, list(found), found[code]["severity"]) == (True, [code], "error")
        assert "hunter2" not in f"{event} {found}"


def test_cuda_that_will_not_initialise_names_persistence_mode_and_uvm(node, run):
    with node.gpu_fault(env={"STAND_IN_FAULT": "cuInit:3", "STAND_IN_PERSISTENCE": "0"}):
        ended = run(nodeName=node.name)
    exit_code, report = verdict(ended)
    assert (exit_code, report.code, report.owner) == (81, "driver-init-failed", "node")
    assert "persistence mode is off" in report.message
    assert "/dev/nvidia-uvm" in report.fix
    assert_stopped_before_its_workload(node, ended)


def test_a_good_run_on_such_a_node_still_mentions_persistence_mode(node, run):
    with node.gpu_fault(env={"STAND_IN_PERSISTENCE": "0"}):
        ended = run(nodeName=node.name)
    warning, output = node.logs(ended).splitlines()
    assert ("persistence mode is off" in warning, output) == (True, "started")


def test_a_variable_that_no_runtime_reads_is_explained_and_no_class_is_forced(node, namespace, run):
    with without_runtime_class(node, namespace):
        ended = run(container(resources={"limits": {"nvshare.com/gpu": "1"}}, command=["true"]))
    exit_code, report = verdict(ended)
    assert "runtimeClassName" not in ended["spec"]
    assert (exit_code, report.code) == (82, "driver-not-injected")
    assert "NVIDIA_VISIBLE_DEVICES is set, but nothing injected the driver" in report.message
    assert "GKE has no NVIDIA runtime" in report.fix
    assert_stopped_before_its_workload(node, ended)


@pytest.mark.parametrize("target", [None, "probe"], ids=["default-image", "probe-image"])
def test_our_images_find_a_compute_only_driver_mounted_as_on_gke_and_give_no_advice(node, namespace, run, target):
    import_product(node, target)
    spec = stored(node.create(gpu_pod(annotations={"gpu-admission/probe": "init"}), namespace, dry_run=True))["spec"]
    probe = spec["initContainers"][0]
    if target:
        probe["image"] = f"localhost/gpu-admission-{target}:{__version__}"
    # In an unlabelled namespace the webhook will not put its own image back.
    with node.gpu_fault(gke=True), temporary_namespace(node) as unlabelled:
        ended = run(namespace=unlabelled, initContainers=[probe], volumes=spec["volumes"])
    report = termination.parse(ended["status"]["initContainerStatuses"][0]["state"]["terminated"]["message"])
    assert (report.verdict, report.fix) == ("passed", "")
    # Any warning would come between these two.
    assert report.message.endswith("no video or graphics libraries); the workload's image was not checked")


def test_a_call_that_waits_under_a_library_that_the_node_preloads_lets_the_pod_start(node, run):
    """As with nvshare, whose device plugin sets LD_PRELOAD on every container that gets a share."""
    with node.gpu_fault(env={"STAND_IN_FAULT": "cuInit:hang", "LD_PRELOAD": "libnvidia-ml.so.1"}):
        ended = run()
    report = termination.parse_log(node.logs(ended))
    assert (ended["status"]["phase"], report.verdict, report.owner) == ("Succeeded", "inconclusive", "unknown")
    assert "still in cuInit after 10 s" in report.message
    assert node.logs(ended).endswith("\nstarted\n")


def test_an_empty_container_under_an_arbitrary_uid_points_at_the_toolkit(node, run):
    with node.gpu_fault(**NOTHING_INJECTED):
        ended = run(securityContext={"runAsUser": ARBITRARY_UID, "runAsGroup": 0})
    exit_code, report = verdict(ended)
    assert "runAsUser" not in ended["spec"]["initContainers"][0]["securityContext"]
    assert (exit_code, report.code) == (82, "driver-not-injected")
    assert "container toolkit" in report.fix
    assert_stopped_before_its_workload(node, ended)


def test_the_operators_own_pods_are_left_alone(node, run, request):
    metadata = {"name": "nvidia-gpu-operator", "labels": ENFORCE}
    operator = stored(node.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
    request.addfinalizer(lambda: node.delete(operator))
    account = f"/api/v1/namespaces/{metadata['name']}/serviceaccounts/default"
    wait_for(lambda: node.api.get(account).is_success, PATIENCE, "the namespace's service account")
    with node.gpu_fault(**NOTHING_INJECTED):
        ended = run(namespace=metadata["name"])
    assert not {"initContainers", "runtimeClassName"} & ended["spec"].keys()
    assert node.logs(ended) == "started\n"


def test_warn_starts_the_workload_and_all_three_commands_report_the_fault(node, namespace, run, request):
    def reconfigure(on_failure):
        helm_install(node, {"config": {"probe": {"onFailure": on_failure}}})
        for replica in node.pods(NAMESPACE):  # any change to a pod makes the kubelet refresh its volumes now
            node.patch(replica, {"metadata": {"annotations": {"refresh": on_failure}}})
        wait_until_admitted(node, namespace, lambda spec: f"--on-failure {on_failure}" in str(spec), "the config")

    request.addfinalizer(lambda: reconfigure("fail"))
    reconfigure("warn")
    app = container(gpus=1, command=["sh", "-c", "echo started; exec sleep inf"])
    with node.gpu_fault(**BROKEN_GPU):
        pods = [stored(node.create(pod(app, name=name, terminationGracePeriodSeconds=1), namespace)) for name in "ab"]
        for each in pods:
            node.wait_for_phase(each, "Running")
            wait_for(lambda each=each: node.logs(each).endswith("started\n"), PATIENCE, "the workload")
    listed = node.cli("nodes", "-o", "json")
    (row,) = json.loads(listed.stdout)["nodes"]
    assert (row["state"], row["code"], "of 2 GPU containers" in listed.stderr) == ("suspect", "hardware-error", True)
    assert {"node-fails-probes", "gpu-logs-read"} <= findings(node, "doctor").keys()
    assert {"probes-failed", "gpu-logs-read"} <= findings(node, "audit", "-A").keys()
