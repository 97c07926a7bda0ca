"""What the node does first in its new namespaces, so that a root kubelet can change nothing on the machine.

It ends up with no route out, a read-only /proc/sys and /sys, and only its own cgroups and state folder to write to.
"""

import socket
import subprocess
from pathlib import Path

from tests.node.keeper import CGROUP_ROOT, hierarchies

NODE_NAME = "node1"
NODE_IP = "10.88.0.1"
POD_SUBNET = "10.88.0.0/24"
API_SERVICE_IP = "10.96.0.1"
SERVICE_SUBNET = "10.96.0.0/24"
BRIDGE = "cni0"

# The kubelet exits unless these machine-wide settings have these values, or it can write them.
KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def contain(state):
    socket.sethostname(NODE_NAME)
    _mount("--bind", state, state)  # a mount of its own stays writable when / does not
    for directory in ("run", "var/lib", "var/log"):
        (state / "disk" / directory).mkdir(parents=True)
        _mount("--bind", state / "disk" / directory, f"/{directory}")
    _remount_sys()
    _make_network()
    _freeze_sysctls(state / "disk")
    _mount("-o", "remount,bind,ro", "/")
    _mount("--make-rshared", "/")  # for the kubelet; unshare has already cut the ties to the machine's mounts


def _remount_sys():
    """The machine's cgroup hierarchies again, now rooted at the node's own cgroups."""
    _run("umount", "--recursive", "--lazy", "/sys")
    _mount("-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    _mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", CGROUP_ROOT)
    for controllers, mount_point, _ in hierarchies():
        mount_point.mkdir()
        kind = ("-t", "cgroup", "-o", controllers) if controllers else ("-t", "cgroup2")
        _mount(*kind, "cgroup", mount_point)


def _make_network():
    for command in (
        "link set lo up",
        f"link add {BRIDGE} type bridge",
        f"link set {BRIDGE} address 02:00:00:88:00:01 up",  # fixed, or it would change as pods come and go
        f"address add {NODE_IP}/24 dev {BRIDGE}",
        f"address add {API_SERVICE_IP}/32 dev {BRIDGE}",  # in-cluster clients then need no kube-proxy
    ):
        _run("busybox", "ip", *command.split())
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")  # of this network namespace alone


def _freeze_sysctls(scratch):
    _mount("-o", "bind,ro", "/proc/sys", "/proc/sys")
    for name, value in KUBELET_SYSCTLS.items():
        shown = scratch / name.replace("/", ".")
        shown.write_text(f"{value}\n")
        _mount("-o", "bind,ro", shown, f"/proc/sys/{name}")


def _mount(*arguments):
    _run("mount", *arguments)


def _run(*command):
    subprocess.run(command, check=True)
