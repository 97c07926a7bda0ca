"""What a real kubelet and containerd say when our container cannot start or is killed, and what doctor makes of it.

The pods are patched here, since each needs a config of its own.
"""

import json
import sys
from pathlib import Path

import pytest

from tests.node import registry
from tests.node.images import image_of
from tests.node.installs import temporary_namespace
from tests.node.node import PATIENCE
from tests.support.control_plane import stored
from tests.support.pods import container, pod
from tests.support.waiting import wait_for
from webhook.policy.config import Config
from webhook.policy.engine import decide


@pytest.fixture
def namespace(node):
    with temporary_namespace(node) as name:
        yield name


def patched(name="pod", restart="Always", command=("sleep", "inf"), memory=None, **probe):
    app = container(gpus=1, command=list(command), resources={"limits": {"memory": memory} if memory else {}})
    config = Config.model_validate({"probe": probe})
    return decide(pod(app, name=name, restartPolicy=restart, runtimeClassName="nvidia"), "default", config).pod


def findings(node, namespace, *command):
    done = node.cli(*command, "-n", namespace, "-o", "json")
    assert done.stdout, done.stderr
    return {each["code"]: each for each in json.loads(done.stdout)["findings"]}


def awaited(node, namespace, code, *command):
    return wait_for(lambda: findings(node, namespace, *command).get(code), PATIENCE, code, interval=1)


def test_a_missing_pull_secret_and_then_a_missing_architecture_are_named(node, namespace):
    pid = node.run("sh", "-c", f"{sys.executable} {registry.__file__} >/dev/null 2>&1 & echo $!").stdout.strip()
    try:
        private = {"image": f"{registry.ADDRESS}/probe:1", "imagePullSecrets": ["registry"]}
        stored(node.create(patched(**private), namespace))
        assert "(registry)" in awaited(node, namespace, "pod-pull-secret-missing", "doctor", "pod")["message"]
        assert "imagePullSecrets" in findings(node, namespace, "doctor", "pod")["pod-probe-image-pull"]["fix"]
        assert "(image-pull)" in findings(node, namespace, "doctor")["pods-stranded"]["message"]
        assert findings(node, namespace, "audit")["probes-cannot-start"]["severity"] == "error"

        login = json.dumps({"auths": {registry.ADDRESS: {"auth": registry.LOGIN}}})
        secret = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson"}
        secret |= {"metadata": {"name": "registry"}, "stringData": {".dockerconfigjson": login}}
        stored(node.create(secret, namespace))
        found = awaited(node, namespace, "pod-probe-wrong-architecture", "doctor", "pod")
        assert "no match for platform" in found["message"]
    finally:
        node.run("busybox", "kill", pid)


@pytest.mark.parametrize(("placement", "restart"), [("init", "Always"), ("inline", "Never")])
def test_a_program_for_another_architecture_is_named_from_the_log(node, namespace, placement, restart):
    program = bytearray(Path("/bin/true").read_bytes())
    program[18:20] = b"\xff\xfe"  # the ELF header's machine: one that no emulator claims
    python = node.directory / f"disk/foreign-{placement}/bin/python"
    python.parent.mkdir(parents=True)
    python.write_bytes(program)
    python.chmod(0o755)
    node.import_image(image_of(python.parents[1], "localhost/foreign:1"))
    foreign = patched(restart=restart, image="localhost/foreign:1", placement=placement)
    foreign["spec"]["securityContext"] = {"runAsUser": 1000}
    stored(node.create(foreign, namespace))
    assert "exec format error" in awaited(node, namespace, "pod-probe-wrong-architecture", "doctor", "pod")["message"]
    assert "another architecture" in awaited(node, namespace, "pods-stranded", "doctor")["fix"]


def test_a_probe_that_runs_out_of_memory_is_named_even_under_warn(node, image, namespace):
    starved = patched(restart="Never", command=["true"], onFailure="warn")
    # Admission adds no probe under so low a limit, but the stand-in driver takes far less memory than the real one.
    starved["spec"]["initContainers"][0]["resources"] = {"limits": {"nvidia.com/gpu": "1", "memory": "4Mi"}}
    node.wait_for_phase(stored(node.create(starved, namespace)), "Failed", "Succeeded")
    found = findings(node, namespace, "doctor", "pod")["pod-probe-killed"]
    assert "ran out of memory (OOMKilled, with a limit of 4Mi)" in found["message"]
    assert "gpu-admission/skip: probe" in found["fix"]


def test_inline_a_workload_is_blamed_for_running_out_of_memory_only_after_a_verdict(node, image, namespace):
    greedy = patched(
        "workload", "Never", ["sh", "-c", "echo started; exec tail /dev/zero"], "512Mi", placement="inline"
    )
    # This node has cgroup v1, where the launcher outlives a killed probe. One that is killed itself ends as on v2.
    killed = patched("probe", "Never", memory="512Mi", placement="inline")
    script = "cd /.gpu-admission; printf '#!/bin/sh\\nexec tail /dev/zero' > launch; chmod +x launch"
    delivering = killed["spec"]["initContainers"][0]
    delivering |= {"image": "localhost/busybox:1", "command": ["sh", "-c", script], "securityContext": {}}
    for each in [stored(node.create(each, namespace)) for each in (greedy, killed)]:
        node.wait_for_phase(each, "Failed")
    assert findings(node, namespace, "doctor", "workload").keys() == {"gpu-ready", "pod-container-failed"}
    # A log with no verdict may also have been rotated, so doctor does not say which of the two was killed.
    assert "probe-verdict-not-in-log" in findings(node, namespace, "doctor", "probe")
