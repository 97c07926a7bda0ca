"""From a clone to a working GPU Job, with helm and with kustomize, and back to a cluster without us."""

from base64 import b64decode
from contextlib import contextmanager

import pytest

from tests.node.installs import booted, every_metric, helm_install, import_product, wait_until_patching
from tests.node.node import PATIENCE
from tests.support.chart import NAME, NAMESPACE, one, render
from tests.support.control_plane import stored
from tests.support.pods import container, gpu_pod, pod, runtime_class
from tests.support.waiting import wait_for
from webhook import __version__

SHOW_GPUS = ["sh", "-c", 'echo "$NVIDIA_VISIBLE_DEVICES"; ls /dev | grep "^nvidia[0-9]"; true']
TRAINING = pod(
    container("train", gpus=1, image="localhost/cudaish:1", env={"NVIDIA_VISIBLE_DEVICES": "all"}, command=SHOW_GPUS),
    container("sibling", image="localhost/cudaish:1", command=SHOW_GPUS),
    restartPolicy="Never",
)["spec"]
GPU_TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
CLUSTER_WIDE = "mutatingwebhookconfigurations,validatingadmissionpolicies,clusterroles,clusterrolebindings"
NAMESPACED = "deployments,services,secrets,configmaps,serviceaccounts,roles,rolebindings,poddisruptionbudgets"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """Not the shared one, which may have the chart installed."""
    with booted(tmp_path_factory.mktemp("node")) as running:
        import_product(running)
        yield running


@contextmanager
def by_helm(node, values=None):
    try:
        helm_install(node, values)
        wait_until_patching(node)
        yield
    finally:
        node.helm("uninstall", NAME, f"--namespace={NAMESPACE}", "--wait", "--ignore-not-found")


@contextmanager
def by_kustomize(node):
    try:
        node.kubectl("apply", "-k", "manifests")
        node.kubectl("rollout", "status", f"deployment/{NAME}", f"--namespace={NAMESPACE}", "--timeout=4m")
        wait_until_patching(node)
        yield
    finally:
        node.kubectl("delete", "-k", "manifests")


@contextmanager
def tainted(node):
    machine = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": node.name}}
    node.patch(machine, {"spec": {"taints": [GPU_TAINT]}})
    try:
        yield
    finally:
        node.patch(machine, {"spec": {"taints": []}})


def run_job(node, namespace, spec):
    """The pod of a Job that has succeeded."""
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": {"template": {"spec": spec}}}
    stored(node.create(job, namespace))
    (created,) = wait_for(lambda: node.pods(namespace), PATIENCE, "the Job's pod")
    return node.wait_for_phase(created, "Succeeded")


def probe_verdict(finished):
    statuses = finished["status"].get("initContainerStatuses", []) + finished["status"]["containerStatuses"]
    (status,) = (each for each in statuses if each["name"] == "cuda-probe")
    return status["state"]["terminated"]["message"]


def is_probed(finished):
    """A pass is silent, so this goes by the workload having run behind the launcher."""
    return finished["spec"]["containers"][0]["command"][0] == "/.gpu-admission/launch"


def ours(node):
    listed = node.kubectl("get", f"{CLUSTER_WIDE},{NAMESPACED}", "--all-namespaces", "--output=name").stdout
    return [name for name in listed.split() if NAME in name]


def helm_test(node):
    """helm's exit code, the canary pod, and its Events."""
    done = node.helm("test", NAME, f"--namespace={NAMESPACE}", check=False)
    canary = node.get(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"{NAME}-canary", "namespace": NAMESPACE}}
    )
    about = {"fieldSelector": f"involvedObject.uid={canary['metadata']['uid']}"}
    events = stored(node.api.get(f"/api/v1/namespaces/{NAMESPACE}/events", params=about))["items"]
    return done.returncode, canary, "\n".join(event["message"] for event in events)


def test_without_the_webhook_both_containers_see_every_gpu(node, namespace):
    finished = run_job(node, namespace, TRAINING | {"runtimeClassName": "nvidia"})
    for name in ("train", "sibling"):
        assert node.logs(finished, name).split() == ["all", "nvidia0", "nvidia1", "nvidia2", "nvidia3"]


@pytest.mark.parametrize("install", [by_helm, by_kustomize])
def test_a_job_is_probed_and_sees_exactly_its_gpu(node, namespace, install):
    with install(node), tainted(node):
        finished = run_job(node, namespace, TRAINING)
    assert finished["metadata"]["labels"]["gpu-admission/mutated"] == "true"
    assert is_probed(finished)
    allocated, *devices = node.logs(finished, "train").split()
    assert devices == [allocated.replace("GPU-", "nvidia")]
    assert node.logs(finished, "sibling").split() == ["void"]
    assert ours(node) == []


def test_the_small_image_serves_as_the_probe(node, namespace):
    import_product(node, "probe")
    image = f"localhost/gpu-admission-probe:{__version__}"
    with by_helm(node, {"config": {"probe": {"image": image}}}):
        finished = run_job(node, namespace, TRAINING)
        exit_code, canary, _ = helm_test(node)
    assert finished["spec"]["initContainers"][0]["image"] == canary["spec"]["containers"][0]["image"] == image
    assert is_probed(finished)
    assert exit_code == 0


def test_the_monitors_token_reads_the_webhook_and_the_healer(node):
    kind = {"kind": "ServiceMonitor", "plural": "servicemonitors"}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
        "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": kind, "versions": [version]},
    }
    stored(node.create(definition))
    values = {"replicas": 1, "serviceMonitor": {"enabled": True}, "config": {"healing": {"hold": True}}}
    credentials = one("ServiceMonitor", render(values))["spec"]["endpoints"][0]["authorization"]["credentials"]
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": credentials["name"], "namespace": NAMESPACE}}
    with by_helm(node, values):
        token = b64decode(wait_for(lambda: node.get(secret).get("data"))[credentials["key"]]).decode()
        for name, series in {NAME: "reviews_total", f"{NAME}-healer": "healer_paused"}.items():
            pods = node.pods(NAMESPACE, f"app.kubernetes.io/name={name}")
            (serving,) = (each for each in pods if "deletionTimestamp" not in each["metadata"])
            assert f"\ngpu_admission_{series}" in every_metric(node, serving, token)
    assert ours(node) == []


def test_helm_test_passes_on_a_sound_node_and_fails_on_a_sick_one(node):
    with by_helm(node), tainted(node):
        exit_code, canary, _ = helm_test(node)
        assert exit_code == 0
        assert "verdict=passed" in probe_verdict(canary)
        with node.gpu_fault(env={"STAND_IN_FAULT": "cuInit:999"}):
            exit_code, canary, _ = helm_test(node)
        assert exit_code != 0
        assert "999" in probe_verdict(canary)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"runtimeClassName": "unhandled"}, 'no runtime for "unhandled" is configured'),
        ({"probe": {"image": "localhost/absent:1"}}, 'Failed to pull image "localhost/absent:1"'),
    ],
    ids=["missing-handler", "missing-image"],
)
def test_helm_test_catches_what_would_keep_every_gpu_pod_from_starting(node, request, config, cause):
    unhandled = stored(node.create(runtime_class("unhandled")))
    request.addfinalizer(lambda: node.delete(unhandled))
    with by_helm(node, {"config": config, "canary": {"timeoutSeconds": 10}}):
        exit_code, _, events = helm_test(node)
    assert exit_code != 0
    assert cause in events


def test_uninstalling_leaves_nothing_that_can_block_a_pod(node, namespace):
    def is_admitted():
        return node.create(gpu_pod(), namespace, dry_run=True).is_success

    with by_helm(node, {"failurePolicy": "Fail", "defaultMode": "enforce"}):
        node.kubectl("scale", f"deployment/{NAME}", f"--namespace={NAMESPACE}", "--replicas=0")
        wait_for(lambda: not is_admitted(), PATIENCE, "the absent webhook to block pods", interval=0.2)
        assert ours(node)
    assert ours(node) == []
    wait_for(is_admitted, what="pods to be admitted")
    assert "initContainers" not in run_job(node, namespace, TRAINING)["spec"]
