"""What people do with a pod that we have patched: apply it again, debug a copy, create it from its own YAML."""

import json

import pytest

from tests.support.chart import registered
from tests.support.control_plane import stored
from tests.support.pods import container, env_of, pod

MODE = "gpu-admission/mode"


@pytest.fixture
def namespace(cluster, webhook, nvidia_class):
    with registered(cluster, webhook, failurePolicy="Fail"):
        yield cluster.namespace({MODE: "enforce"})


def manifest(placement, gpus=2):
    """It states every list that we add to, and every value that we change."""
    env = {"A": "a", "NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "video", "B": "b"}
    mounts = [{"name": "data", "mountPath": "/data"}]
    return pod(
        container("train", gpus, env, command=["train"], volumeMounts=mounts),
        container("upload", env={"C": "c"}),
        container("only", 1, {"NVIDIA_VISIBLE_DEVICES": "0"}),
        name=placement,
        annotations={"gpu-admission/probe": placement, "gpu-admission/watch": "true"},
        initContainers=[container("fetch")],
        tolerations=[{"key": "mine", "operator": "Exists"}],
        volumes=[{"name": "data", "emptyDir": {}}],
    )


def apply(cluster, namespace, manifest, *flags, check=True):
    return cluster.kubectl("apply", "-n", namespace, "-f", "-", *flags, stdin=json.dumps(manifest), check=check)


def fetch(cluster, namespace, name):
    return stored(cluster.api.get(f"/api/v1/namespaces/{namespace}/pods/{name}"))


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_a_second_apply_passes_even_once_the_namespace_has_left_enforce(cluster, namespace, flags):
    for placement in ("init", "inline"):
        apply(cluster, namespace, manifest(placement), *flags)
    first = {placement: fetch(cluster, namespace, placement) for placement in ("init", "inline")}
    assert all(each["spec"]["initContainers"][0]["name"] == "cuda-probe" for each in first.values())
    for label in (f"{MODE}=enforce", f"{MODE}-"):
        cluster.kubectl("label", "namespace", namespace, label, "--overwrite")
        for placement, before in first.items():
            apply(cluster, namespace, manifest(placement), *flags)
            assert fetch(cluster, namespace, placement)["spec"] == before["spec"]


def test_a_real_edit_is_never_swallowed(cluster, namespace):
    apply(cluster, namespace, manifest("inline"))
    for index, value in ((0, "changed"), (2, "graphics")):
        edited = manifest("inline")
        edited["spec"]["containers"][0]["env"][index]["value"] = value
        assert "may not change fields" in apply(cluster, namespace, edited, check=False).stderr
    edited = manifest("inline")
    edited["spec"]["containers"][0]["command"] = ["evaluate"]
    assert "may not change fields" in apply(cluster, namespace, edited, check=False).stderr
    edited = manifest("inline")
    edited["spec"]["containers"][0]["image"] = "newer"
    apply(cluster, namespace, edited)
    assert fetch(cluster, namespace, "inline")["spec"]["containers"][0]["image"] == "newer"


@pytest.mark.parametrize("placement", ["init", "inline"])
def test_a_debugging_copy_has_one_probe_and_a_debugger_with_no_gpu(cluster, namespace, placement):
    stored(cluster.create(manifest(placement), namespace))
    variants = [(), ("--keep-init-containers=false",), ("--profile=general",)] if cluster.version > (1, 30) else [()]
    for number, flags in enumerate(variants):
        copy = f"copy-{number}"
        cluster.kubectl("debug", placement, "-n", namespace, f"--copy-to={copy}", "--image=busybox", *flags)
        made = fetch(cluster, namespace, copy)
        spec = made["spec"]
        assert [each["name"] for each in spec["initContainers"] if "probe" in each["name"]] == ["cuda-probe"]
        assert env_of(spec["containers"][-1]) == {"NVIDIA_VISIBLE_DEVICES": "void"}
        is_init = made["metadata"]["annotations"].get("gpu-admission/probe") == "init"  # a profile may drop it
        command = spec["containers"][0]["command"]
        assert (command[-1], command.count("/.gpu-admission/launch")) == ("train", 0 if is_init else 1)


@pytest.mark.parametrize("gpus", [1, 0])
def test_a_pod_made_from_its_own_yaml_with_fewer_gpus_holds_no_more_than_it_asks(cluster, namespace, gpus):
    again = stored(cluster.create(pod(container(gpus=4), annotations={"gpu-admission/probe": "init"}), namespace))
    cluster.delete(again)
    del again["metadata"]["resourceVersion"]
    wanted = {kind: {"nvidia.com/gpu": str(gpus)} for kind in ("limits", "requests")}
    again["spec"]["containers"][0]["resources"] = wanted
    spec = stored(cluster.create(again, namespace))["spec"]
    assert [each["resources"] for each in spec.get("initContainers", [])] == [wanted] * gpus
