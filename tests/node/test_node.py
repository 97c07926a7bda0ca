"""The node behaves as a GPU node does without the webhook, and is contained. The other tests rest on both."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.node.containment import KUBELET_SYSCTLS
from tests.node.installs import temporary_namespace
from tests.node.keeper import hierarchies
from tests.node.node import PATIENCE
from tests.support.control_plane import stored
from tests.support.pods import ROOT, container, pod
from tests.support.waiting import wait_for

LIST = ["sh", "-c", "ls -d /dev/nvidia* /usr/lib/*/libcuda.so.1 /usr/local/nvidia/lib64/libcuda.so.1 2>&-; true"]


@pytest.fixture
def start(node):
    with temporary_namespace(node) as namespace:
        yield lambda *containers: stored(
            node.create(pod(*containers, runtimeClassName="nvidia", restartPolicy="Never"), namespace)
        )


def test_the_runtime_goes_by_the_variable_alone(node, start):
    started = start(
        container("two", gpus=2, command=LIST),
        container("shared", resources={"limits": {"nvshare.com/gpu": "1"}}, command=LIST),
        container("baked-in", image="localhost/cudaish:1", command=LIST),
        container("plain", command=LIST),
    )
    node.wait_for_phase(started, "Succeeded")
    seen = {each["name"]: node.logs(started, each["name"]).split() for each in started["spec"]["containers"]}
    # Besides its GPUs, a container gets nvidiactl, nvidia-uvm and the library.
    assert {name: len(files) for name, files in seen.items()} == {"two": 5, "shared": 4, "baked-in": 7, "plain": 0}


@pytest.mark.parametrize(
    ("fault", "devices", "libraries"),
    [({"driver": False}, 3, []), ({"device_files": False}, 0, ["lib"]), ({"gke": True}, 3, ["local"])],
    ids=["no-driver", "no-device-files", "gke"],
)
def test_a_staged_fault_reaches_the_container(node, start, fault, devices, libraries):
    with node.gpu_fault(**fault):
        ended = node.wait_for_phase(start(container(gpus=1, command=LIST)), "Succeeded")
    files = [Path(line).parts for line in node.logs(ended).split()]
    assert sum(parts[1] == "dev" for parts in files) == devices
    assert [parts[2] for parts in files if parts[1] == "usr"] == libraries


def test_a_pod_outlives_a_kubelet_restart_and_can_then_lose_its_gpu(node, start):
    running = node.wait_for_phase(start(container(gpus=1, command=["sleep", "inf"])), "Running")
    node.restart_kubelet()
    reopen = ("exec", "pod", "-n", running["metadata"]["namespace"], "--", "head", "-c1", "/dev/nvidiactl")
    assert node.kubectl(*reopen).stdout
    node.revoke_device(running, "app")
    assert "Operation not permitted" in node.kubectl(*reopen, check=False).stderr


def test_the_node_has_no_route_out_and_cannot_write_to_the_machine(node):
    assert "default" not in node.run("busybox", "ip", "route").stdout
    for path in (ROOT, "/etc", "/sys", "/proc/sys", *(f"/proc/sys/{name}" for name in KUBELET_SYSCTLS)):
        options = node.run("findmnt", "--noheadings", "--output=VFS-OPTIONS", f"--target={path}").stdout.split()[-1]
        assert options.startswith("ro"), path


def test_a_node_dies_with_the_process_that_started_it(node, tmp_path):
    script = (
        "import sys; from tests.node.node import Node; n = Node(sys.argv[1]).__enter__(); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=ROOT, **pipes) as owner:
        assert owner.stdout.readline()
        unshare = Path("/proc", (tmp_path / "unshare.pid").read_text())
        name = (unshare / "cgroup").read_text().split()[0].rpartition("/")[2]
        cgroups = [mount / own / name for _, mount, own in hierarchies()]
        assert all(cgroup.exists() for cgroup in cgroups)
        owner.kill()
    wait_for(lambda: not any(path.exists() for path in (unshare, *cgroups, tmp_path / "disk")), PATIENCE)
    assert node.kubectl("get", "--raw=/readyz").stdout == "ok"
