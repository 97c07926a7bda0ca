"""Beside other admission plugins, which add containers or edit ours."""

import re
from contextlib import contextmanager

import pytest

from tests.support.chart import registered
from tests.support.control_plane import ControlPlane, stored
from tests.support.neighbour import AFTER_OURS, BEFORE_OURS, drop_mknod, neighbour
from tests.support.pods import container, env_of, gpu_pod, nvidia_env_of, pod, review
from tests.support.waiting import wait_for

ENFORCE = {"gpu-admission/mode": "enforce"}
either_order = pytest.mark.parametrize("name", [BEFORE_OURS, AFTER_OURS])


def add_sidecars(spec):
    spec["initContainers"] = [container("mesh", restartPolicy="Always"), *spec.get("initContainers", ())]
    spec["containers"].insert(0, container("logger"))


def resize(spec):
    """As a vertical autoscaler does, which leaves init containers alone."""
    spec["containers"][0]["resources"]["requests"]["cpu"] = "2"


@either_order
def test_the_sidecars_get_no_gpu_and_the_probe_is_still_first(cluster, webhook, nvidia_class, name):
    with registered(cluster, webhook, failurePolicy="Fail"), neighbour(cluster, webhook, name, add_sidecars):
        result = stored(cluster.create(gpu_pod(), cluster.namespace(ENFORCE)))
    (probe, mesh), (logger, app) = result["spec"]["initContainers"], result["spec"]["containers"]
    assert (probe["name"], probe["resources"]) == ("cuda-probe", {})
    assert env_of(mesh) == env_of(logger) == {"NVIDIA_VISIBLE_DEVICES": "void"}
    assert list(nvidia_env_of(app)) == ["NVIDIA_DRIVER_CAPABILITIES"]
    assert result["spec"]["runtimeClassName"] == "nvidia"
    assert "patch" not in webhook.ask(review(result))


@contextmanager
def requiring(cluster, namespace, of_each_container):
    """A validating policy, as OpenShift checks its constraints again once every webhook has run."""
    group, metadata = "admissionregistration.k8s.io/v1", {"name": namespace}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
    check = f"(object.spec.containers + object.spec.?initContainers.orValue([])).all(c, {of_each_container})"
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": check}],
        },
        "ValidatingAdmissionPolicyBinding": {
            "policyName": namespace,
            "validationActions": ["Deny"],
            "matchResources": {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}},
        },
    }
    made = [{"apiVersion": group, "kind": kind, "metadata": metadata, "spec": spec} for kind, spec in specs.items()]
    for each in made:
        stored(cluster.create(each))
    wait_for(lambda: cluster.create(pod(container()), namespace, dry_run=True).status_code == 422, what="the policy")
    yield
    for each in made:
        cluster.delete(each)


@either_order
def test_a_capability_that_a_constraint_drops_from_the_probe_stays_dropped(cluster, webhook, name):
    namespace = cluster.namespace(ENFORCE)
    with (
        requiring(cluster, namespace, "'MKNOD' in c.?securityContext.?capabilities.?drop.orValue([])"),
        registered(cluster, webhook, failurePolicy="Fail"),
        neighbour(
            cluster, webhook, name, drop_mknod, reinvocationPolicy="IfNeeded" if name == BEFORE_OURS else "Never"
        ),
    ):
        for placement in ("init", "inline"):
            written = pod(container(gpus=1, command=["train"]), annotations={"gpu-admission/probe": placement})
            (probe,) = stored(cluster.create(written, namespace, dry_run=True))["spec"]["initContainers"]
            assert probe["securityContext"]["capabilities"] == {"drop": ["ALL", "MKNOD"]}


def test_always_pull_images_and_a_later_resize(webhook, kubernetes_programs, tmp_path):
    with (
        ControlPlane(tmp_path, ["--enable-admission-plugins=AlwaysPullImages"]) as cluster,
        registered(cluster, webhook, failurePolicy="Fail"),
        neighbour(cluster, webhook, AFTER_OURS, resize),
    ):
        spec = stored(cluster.create(gpu_pod(), cluster.namespace(ENFORCE)))["spec"]
    (probe,), (app,) = spec["initContainers"], spec["containers"]
    assert (probe["imagePullPolicy"], probe["resources"]["requests"]["cpu"]) == ("Always", "500m")
    assert app["resources"]["requests"]["cpu"] == "2"


def test_what_a_neighbour_adds_to_the_probe_stays_unless_it_steers_gpus(cluster, webhook):
    def edit(spec):
        resize(spec)
        probe = spec["initContainers"][0]
        spec["volumes"].append({"name": "ca", "emptyDir": {}})
        probe["image"] = probe["image"].replace("localhost", "mirror.example")
        probe["env"] += [{"name": name, "value": "0"} for name in ("PROXY", "NVIDIA_VISIBLE_DEVICES", "CUDA_X")]
        probe["envFrom"] = [{"configMapRef": {"name": "any"}}, {"configMapRef": {"name": "safe"}, "prefix": "X_"}]
        probe["volumeMounts"] += [
            {"name": "ca", "mountPath": p} for p in ("/ca", "/var/run/nvidia-container-devices/0")
        ]
        probe["securityContext"] |= {"runAsUser": 1000680000, "privileged": True, "seLinuxOptions": {"level": "s0"}}
        probe |= {"restartPolicy": "Always", "startupProbe": {"exec": {"command": ["true"]}}}

    with registered(cluster, webhook, failurePolicy="Fail"), neighbour(cluster, webhook, AFTER_OURS, edit):
        result = stored(
            cluster.create(gpu_pod(annotations={"gpu-admission/probe": "init"}), cluster.namespace(ENFORCE))
        )
    (probe,) = result["spec"]["initContainers"]
    assert probe["image"].startswith("mirror.example/")
    assert list(env_of(probe)) == ["NODE_NAME", "NVIDIA_DRIVER_CAPABILITIES", "PROXY"]
    assert [each["configMapRef"]["name"] for each in probe["envFrom"]] == ["safe"]
    assert [each["mountPath"] for each in probe["volumeMounts"]][1:] == ["/ca"]
    context = probe["securityContext"]
    assert (context["runAsUser"], context["seLinuxOptions"], "privileged" in context) == (
        1000680000,
        {"level": "s0"},
        False,
    )
    assert "restartPolicy" not in probe
    assert "patch" not in webhook.ask(review(result))


@pytest.mark.parametrize("bound", ["max", "min"])  # each is also a default: of the limit, and of the request
def test_a_limit_range_that_defaults_a_nic_gets_no_delivering_container(cluster, webhook, bound):
    namespace = cluster.namespace(ENFORCE)
    spec = {"limits": [{"type": "Container", bound: {"rdma/hca": "1"}}]}
    stored(
        cluster.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "a"}, "spec": spec}, namespace)
    )
    app = container(gpus=1, command=["train"], resources={"limits": {"rdma/hca": "1"}})
    written = pod(app, annotations={"gpu-admission/probe": "inline"})
    # A pod with no NIC is then given one, or refused for having a request without a limit.
    wait_for(lambda: re.search("rdma/hca|Limit must be set", cluster.create(gpu_pod(), namespace, dry_run=True).text))
    with registered(cluster, webhook, failurePolicy="Fail"):
        response = cluster.create(written, namespace)
    assert "initContainers" not in stored(response)["spec"]
    assert "[probe-gpu-by-default]" in response.headers["warning"]
