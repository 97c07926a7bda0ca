"""A probe image that a real kubelet cannot pull or run is reported, on the pod, its owner and in the metrics."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.node import registry
from tests.node.images import image_of
from tests.node.installs import ENFORCE, every_metric, helm_install, temporary_namespace, wait_until_patching
from tests.node.node import PATIENCE
from tests.support.chart import NAME, NAMESPACE
from tests.support.control_plane import stored
from tests.support.pods import container, gpu_pod, pod
from tests.support.waiting import wait_for
from tests.support.webhook import metric_in
from webhook import __version__

PRIVATE = {"image": f"{registry.ADDRESS}/probe:1", "imagePullSecrets": ["regcred"]}
PROBES = {"no Secret": PRIVATE, "no manifest": PRIVATE, "exec format": {"image": "localhost/cross-built:1"}}
PROBES["breaker"] = {"image": f"{registry.ADDRESS}/mistyped:1"}


def import_foreign_image(node):
    """An archive that is labelled for this node, with a `python` for another architecture."""
    layer = node.directory / "disk" / "cross-built"
    (layer / "bin").mkdir(parents=True)
    header = bytearray(Path("/bin/true").read_bytes()[:4096])
    header[18:20] = b"\xff\xfe"  # the ELF header's machine: one that no emulator claims
    (layer / "bin" / "python").write_bytes(header)
    (layer / "bin" / "python").chmod(0o755)
    node.import_image(image_of(layer, "localhost/cross-built:1"))


def start_registry(node, namespace):
    command = ["python", "-c", Path(registry.__file__).read_text()]
    server = pod(container(image=f"localhost/{NAME}:{__version__}", command=command), hostNetwork=True)
    stored(node.create(server, namespace))
    ask = ["busybox", "wget", "-O-", f"http://{registry.ADDRESS}/v2/"]
    wait_for(lambda: "401" in node.run(*ask, check=False).stderr, PATIENCE, "the registry", interval=0.2)


@pytest.fixture(scope="module")
def namespaces(installed):
    node = installed
    with ExitStack() as stack:
        names = {case: stack.enter_context(temporary_namespace(node, ENFORCE)) for case in PROBES}
        import_foreign_image(node)
        start_registry(node, stack.enter_context(temporary_namespace(node)))
        login = {".dockerconfigjson": json.dumps({"auths": {registry.ADDRESS: {"auth": registry.LOGIN}}})}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "regcred"}, "stringData": login}
        stored(node.create(secret | {"type": "kubernetes.io/dockerconfigjson"}, names["no manifest"]))
        overrides = [{"namespaces": [names[case]], "probe": probe} for case, probe in PROBES.items()]
        stack.callback(wait_until_patching, node)
        stack.callback(helm_install, node)
        helm_install(node, {"config": {"overrides": overrides}, "podAnnotations": {"restart": "now"}})
        wait_for(lambda: len(replicas(node)) == 2, PATIENCE, "the old replicas to go", interval=0.5)
        yield names


def replicas(node):
    return node.pods(NAMESPACE, f"app.kubernetes.io/name={NAME}")


def metric(node, name, /, **labels):
    """Its value in each replica."""
    return [metric_in(every_metric(node, replica), name, **labels) for replica in replicas(node)]


@pytest.mark.parametrize(
    ("case", "code", "words"),
    [
        ("no Secret", "image-pull", "401 Unauthorized"),
        ("no manifest", "wrong-architecture", "no match for platform"),
        ("exec format", "cannot-start", "with no verdict"),
    ],
)
def test_the_cause_is_an_event_and_the_pod_is_counted_until_it_goes(installed, namespaces, case, code, words):
    node, namespace = installed, namespaces[case]
    spec = gpu_pod(restartPolicy="OnFailure", securityContext={"runAsUser": 1000})["spec"]
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": {"template": {"spec": spec}}}
    before = sum(metric(node, "probe_start_failures_total", node=node.name, code=code))
    stored(node.create(job, namespace))

    def reported():
        ours = {"fieldSelector": "reason=GpuProbeCannotStart"}
        events = stored(node.api.get(f"/api/v1/namespaces/{namespace}/events", params=ours))["items"]
        return {each["involvedObject"]["kind"]: each["message"] for each in events if f"[{code}]" in each["message"]}

    wait_for(lambda: reported().keys() == {"Job", "Pod"}, 60, "an Event on the Job and on the pod", interval=0.5)
    for message in reported().values():
        assert words in message
        assert PROBES[case]["image"] in message
    wait_for(lambda: metric(node, "stranded_pods") == [1, 1], interval=0.5)
    assert sum(metric(node, "probe_start_failures_total", node=node.name, code=code)) == before + 1

    node.kubectl("delete", "job", "job", f"--namespace={namespace}")
    wait_for(lambda: metric(node, "stranded_pods") == [0, 0], PATIENCE, interval=0.5)


def test_pods_that_are_created_after_the_breaker_opens_run(installed, namespaces, namespace):
    node, broken = installed, namespaces["breaker"]
    app = container(gpus=1, command=["echo", "started"])
    stranded = stored(node.create(pod(app, name="stranded", restartPolicy="Never"), broken))
    wait_for(lambda: metric(node, "probe_breaker_open", pod_namespace=broken) == [1, 1], 2 * PATIENCE, "the breaker", 1)

    response = node.create(pod(app, name="later", restartPolicy="Never"), broken)
    assert "[probe-breaker-open]" in response.headers["warning"]
    later = node.wait_for_phase(stored(response), "Succeeded", "Failed")
    assert (later["spec"]["runtimeClassName"], node.logs(later)) == ("nvidia", "started\n")
    assert node.get(stranded)["status"]["phase"] == "Pending"
    assert "initContainers" in stored(node.create(pod(app), namespace, dry_run=True))["spec"], "another namespace"
