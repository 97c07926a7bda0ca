"""Runs outside the node: gives it cgroups and namespaces of its own, and clears up when it ends.

The node ends when its standard input does, so it cannot outlive the process that started it, however that dies.
"""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.waiting import wait_for

CGROUP_ROOT = Path("/sys/fs/cgroup")
UNSHARE = "unshare --net --mount --pid --cgroup --uts --ipc --fork --kill-child --mount-proc --propagation=private"


def hierarchies():
    """(controllers, mount point, this process's cgroup) for each; cgroup v2 lists no controllers."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        yield controllers, CGROUP_ROOT / (controllers.removeprefix("name=") or "unified"), own.lstrip("/")


def main(state):
    name = f"gpu-admission-node-{secrets.token_hex(4)}"
    # Children of the caller's cgroups, so that its limits hold for the node too.
    groups = [mount / own / name for _, mount, own in hierarchies()]

    def join_groups():
        for group in groups:
            (group / "cgroup.procs").write_text(str(os.getpid()))

    with ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, state / "disk")
        for group in groups:
            group.mkdir()
            cleanup.callback(wait_for, lambda group=group: _removed(group), 60, f"{group} to empty")
            for setting in ("cpuset.cpus", "cpuset.mems"):  # a new cpuset has none, and admits no process
                if (group / setting).exists():
                    (group / setting).write_text((group.parent / setting).read_text())
        command = [*UNSHARE.split(), sys.executable, "-m", "tests.node.init", state]
        with subprocess.Popen(command, preexec_fn=join_groups) as unshare:
            (state / "unshare.pid").write_text(str(unshare.pid))
    return unshare.returncode


def _removed(group):
    for directory, _, _ in os.walk(group, topdown=False):
        with suppress(OSError):  # busy while its processes die
            Path(directory).rmdir()
    return not group.exists()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
