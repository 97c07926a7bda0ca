"""The probe beside a neighbour under MPS, with NVIDIA's real control daemon and libcuda. It needs root, but no node.

Only the neighbour's server is a stand-in, since the real one needs a GPU.
"""

import os
import subprocess
from types import SimpleNamespace

import pytest

from tests.node.debian import unpacked
from tests.support import nvidia
from tests.support.needs import unavailable
from tests.support.processes import Daemon
from tests.support.tools import Unavailable
from tests.support.waiting import wait_for
from webhook.probe import termination
from webhook.probe.inline import bundle

NEIGHBOUR, STRANGER, ROOT = 1000, 65532, 0
ASKED_TO_STOP = "server: asked to stop"
BY_VARIABLE = {"CUDA_MPS_PIPE_DIRECTORY": "/tmp/pipe"}
# NVIDIA's programs create device files when root runs them, so they get a /dev of their own. And a /tmp, where the
# daemon's socket is by default, and where every uid can reach these files.
START_DAEMON = """
cd "$1"
mkdir -m 1777 dev dev/shm pipe; mkdir kit driver mps
touch dev/null dev/urandom; mount --bind /dev/null dev/null; mount --bind /dev/urandom dev/urandom
mount --bind "$2" kit; mount --bind "$3" driver; mount --bind "$4" mps
mount --rbind dev /dev; mount --rbind . /tmp
shift 4
exec env -i PATH=/tmp/kit CUDA_MPS_LOG_DIRECTORY=/tmp/pipe "$@" /tmp/mps/usr/bin/nvidia-cuda-mps-control -f
"""


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    if os.geteuid() != 0:
        unavailable("running the MPS daemon for several users needs root")
    try:
        driver, mps = nvidia.real_driver(), unpacked("nvidia-cuda-mps", component="non-free")
    except Unavailable as error:
        unavailable(error)
    kit, found = tmp_path_factory.mktemp("kit"), bundle.find()
    kit.chmod(0o755)
    bundle.copy(found, kit)
    bundle.build_launcher(found, kit)
    subprocess.run(["cc", "-Wall", nvidia.SOURCES / "mps_server.c", "-o", kit / "nvidia-cuda-mps-server"], check=True)
    return SimpleNamespace(folders=(kit, driver, mps), loader=f"/tmp/kit{found.loader}")


@pytest.fixture
def mps(parts, tmp_path, request):
    """The daemon, with a server running for the neighbour. A parameter replaces the variables that lead to it."""
    variables = [f"{name}={value}" for name, value in getattr(request, "param", BY_VARIABLE).items()]
    tmp_path.chmod(0o1777)
    private = ["unshare", "--mount", "--net", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
    daemon = Daemon([*private, "sh", "-ec", START_DAEMON, "sh", tmp_path, *parts.folders, *variables], tmp_path / "log")

    def run(uid, *command, stdin=""):
        pid = daemon.process.pid
        enter = ["nsenter", f"--target={pid}", "--mount", "--net", "--ipc", f"--pid=/proc/{pid}/ns/pid_for_children"]
        enter += [f"--setuid={uid}", f"--setgid={uid}", "env", "-i", "LD_LIBRARY_PATH=/tmp/driver", *variables]
        return subprocess.run([*enter, *command], input=stdin, capture_output=True, text=True, timeout=60)

    def control(line):
        return run(ROOT, "/tmp/mps/usr/bin/nvidia-cuda-mps-control", stdin=f"{line}\n").stdout.strip()

    def log():
        """Complete up to now: the daemon logs in order, so a later command's line comes after the rest."""
        asked = daemon.log.read_text().count("Cmd:get_server_list")
        control("get_server_list")
        wait_for(lambda: daemon.log.read_text().count("Cmd:get_server_list") > asked, 30, "the daemon's log")
        return daemon.log.read_text()

    try:
        daemon.wait_until(lambda: list(tmp_path.glob("*/control")))
        control(f"start_server -uid {NEIGHBOUR}")
        daemon.wait_until(lambda: ": Ready" in daemon.log.read_text())
        yield SimpleNamespace(run=run, control=control, log=log)
    finally:
        daemon.kill()  # and with it everything in its namespaces


def inline(mps, uid, *command):
    done = mps.run(uid, "/tmp/kit/launch", "--timeout", "3", "--", *command)
    return done.returncode, termination.parse(done.stderr)


def test_the_stand_in_server_knows_a_request_to_stop(mps):
    assert ASKED_TO_STOP not in mps.log()
    mps.control(f"shutdown_server {mps.control('get_server_list')}")
    wait_for(lambda: ASKED_TO_STOP in mps.log(), 30, "the request")


@pytest.mark.parametrize("mps", [BY_VARIABLE, {}], ids=["variable", "default-socket"], indirect=True)
def test_the_init_probe_leaves_the_neighbours_server_alone(mps, parts):
    python = [parts.loader, "--library-path", f"/tmp/kit/{bundle.LIBRARIES}:/tmp/driver", "/tmp/kit/usr/bin/python"]
    done = mps.run(STRANGER, *python, "-m", "webhook.probe", "--timeout", "3")
    report, log = termination.parse(done.stdout), mps.log()
    assert ASKED_TO_STOP not in log
    assert "NEW CLIENT" not in log
    assert (done.returncode, report.verdict, report.code) == (0, "inconclusive", "mps-unavailable")


@pytest.mark.parametrize(("uid", "asked"), [(NEIGHBOUR, "asked to take a client"), (STRANGER, ASKED_TO_STOP)])
def test_inline_meets_the_daemon_as_its_workload_would_and_a_wait_is_not_the_nodes_fault(mps, uid, asked):
    exit_code, report = inline(mps, uid, "/bin/true")
    assert asked in mps.log()
    assert (exit_code, report.verdict, report.code, report.owner) == (0, "inconclusive", "mps-unavailable", "unknown")
    assert "still in cuInit" in report.message


def test_inline_stays_away_as_root_since_any_command_may_switch_user(mps):
    exit_code, report = inline(mps, ROOT, "/bin/true")
    log = mps.log()
    assert ASKED_TO_STOP not in log
    assert "NEW CLIENT" not in log
    assert (exit_code, report.code) == (0, "mps-unavailable")
