"""`deny` and `podOverrides: false` hold through the chart's registration, and let honest pods through."""

import pytest

from tests.support.chart import one, registered, render
from tests.support.control_plane import stored
from tests.support.pods import container, env_of, gpu_pod, pod

PRIVILEGED = {"securityContext": {"privileged": True}}
ALL = {"NVIDIA_VISIBLE_DEVICES": "all"}
CODES = ["privileged-gpu-container", "unrequested-gpus", "device-list-by-mount", "device-list-by-annotation"]
CONFIG = {"deny": [*CODES, "visible-devices-override"], "podOverrides": False}
LIST_MOUNT = {"volumeMounts": [{"name": "null", "mountPath": "/var/run/nvidia-container-devices/all"}]}


@pytest.fixture(scope="module")
def namespace(cluster, shared_webhook):
    shared_webhook.reconfigure(CONFIG)
    with registered(cluster, shared_webhook, failurePolicy="Fail", config=CONFIG):
        yield cluster.namespace({"gpu-admission/mode": "enforce"})


@pytest.mark.parametrize(
    ("code", "written"),
    [
        ("privileged-gpu-container", pod(container(gpus=1), container("side", **PRIVILEGED))),
        ("privileged-gpu-container", pod(container(gpus=1), initContainers=[container("init", **PRIVILEGED)])),
        ("visible-devices-override", pod(container(gpus="0" * 100 + "1", env=ALL))),
        ("device-list-by-annotation", pod(container(), annotations={"cdi.k8s.io/x": "nvidia.com/gpu=all"})),
        ("device-list-by-mount", pod(container(**LIST_MOUNT), volumes=[{"name": "null", "emptyDir": {}}])),
        ("invalid-pod", pod(container(gpus="500m"))),
    ],
)
def test_it_is_denied(cluster, namespace, code, written):
    response = cluster.create(written, namespace, dry_run=True)
    assert (response.status_code, f"[{code}]" in response.text) == (403, True), response.text


def test_a_claim_that_does_not_exist_yet_is_no_request(cluster, namespace):
    if cluster.version < (1, 32):
        pytest.skip("this Kubernetes has no DRA")
    claims = {"resourceClaims": [{"name": "c", "resourceClaimName": "later"}]}
    uses = {"resources": {"claims": [{"name": "c"}]}}
    assert "[unrequested-gpus]" in cluster.create(pod(container(env=ALL, **uses), **claims), namespace, True).text
    stored(cluster.create(pod(container(**uses), **claims), namespace, dry_run=True))


def test_a_tenants_image_does_not_pass_for_the_probe(cluster, namespace):
    forged = stored(cluster.create(gpu_pod(), namespace, dry_run=True))
    ours = forged["spec"]["initContainers"][0]["image"]
    for image, kept in {ours.replace("localhost", "tenant.example"): False, f"{ours}@sha256:{'0' * 64}": True}.items():
        forged["spec"]["initContainers"][0]["image"] = image
        (probe,) = stored(cluster.create(forged, namespace, dry_run=True))["spec"]["initContainers"]
        assert probe["image"] == (image if kept else ours)


def test_nor_does_a_tenants_code_inside_our_image(cluster, namespace):
    forged = stored(cluster.create(gpu_pod(volumes=[{"name": "theirs", "emptyDir": {}}]), namespace, dry_run=True))
    probe = forged["spec"]["initContainers"][0]
    paths = ("/usr/bin", "/argparse", "/etc/ld.so.preload", "/var/run/secrets/cloud")
    probe["volumeMounts"] += [{"name": "theirs", "mountPath": path} for path in paths]
    ours = list(env_of(probe))
    probe.setdefault("env", []).extend(
        {"name": name, "value": "/var/x"} for name in ("PATH", "PYTHONPATH", "LD_PRELOAD", "PROXY")
    )
    probe["workingDir"] = "/var/x"
    (probe,) = stored(cluster.create(forged, namespace, dry_run=True))["spec"]["initContainers"]
    assert [mount["mountPath"] for mount in probe["volumeMounts"] if mount["name"] == "theirs"] == [paths[-1]]
    assert (list(env_of(probe)), "workingDir" in probe) == ([*ours, "PROXY"], False)


def test_a_debugger_is_held_to_the_same_rules(cluster, namespace):
    running = stored(cluster.create(gpu_pod(name="debugged"), namespace))

    def debug(name, *flags):
        return cluster.kubectl("debug", "debugged", "-n", namespace, "--image=cuda", "-c", name, *flags, check=False)

    assert "[privileged-gpu-container]" in debug("root", "--profile=sysadmin").stderr
    assert "[unrequested-gpus]" in debug("greedy", "--env=NVIDIA_VISIBLE_DEVICES=all").stderr
    assert [debug(name).returncode for name in ("first", "second")] == [0, 0]
    debuggers = stored(cluster.api.get(cluster.path(running)))["spec"]["ephemeralContainers"]
    assert list(map(env_of, debuggers)) == [{"NVIDIA_VISIBLE_DEVICES": "void"}] * 2


def test_without_a_guard_only_a_pod_that_we_patched_waits_for_a_debugger_and_is_never_refused(kubernetes_programs):
    entries = one("MutatingWebhookConfiguration", render({"failurePolicy": "Fail"}))["webhooks"]
    (entry,) = (each for each in entries if "pods/ephemeralcontainers" in str(each["rules"]))
    assert entry["objectSelector"] == {"matchLabels": {"gpu-admission/mutated": "true"}}
    assert entry["failurePolicy"] == "Ignore"
