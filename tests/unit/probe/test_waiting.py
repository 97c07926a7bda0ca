"""How long the probe and the launcher wait, with their real limits. The cases mostly sleep, so they run at once."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.unit.probe.workloads import build_preload
from webhook.probe import termination
from webhook.probe.inline import delivery

TIMEOUT, PATIENCE = 600, 45  # what the probe is given; and far more than the 15 s in which it should give up
HANG = {"STAND_IN_FAULT": "cuDevicePrimaryCtxRetain:hang"}
PRELOAD = {"LD_PRELOAD": "libm.so.6"}


@pytest.fixture(scope="module")
def ended(driver, launcher, probe_source, tmp_path_factory):
    """The exit code and output of a case, by name."""
    folder = tmp_path_factory.mktemp("waiting")
    init = [sys.executable, "-S", "-m", "webhook.probe", "--timeout", str(TIMEOUT)]
    inline = [launcher, "--timeout", str(TIMEOUT), "--", "/bin/true"]

    lowered = shutil.copytree(launcher.parent, folder / "volume") / "launch"
    (folder / "volume" / delivery.FULL_TIMEOUT_VARIABLE).write_text("8")

    def not_ready(name, seconds=0):
        return {"STAND_IN_FAULT": "cuInit:802", "STAND_IN_FAULT_ONCE": folder / name, "STAND_IN_FAULT_SECONDS": seconds}

    cases = {
        "init-preload": (init, HANG | PRELOAD),
        "inline-preload": (inline, HANG | PRELOAD),
        "inline-preload-dropped": (inline, HANG | {"LD_PRELOAD": build_preload(folder / "aborts.so", "abort()")}),
        "inline-preload-after-802": (inline, not_ready("a", 2) | PRELOAD | {"STAND_IN_FAULT_THEN": "cuInit:hang"}),
        "inline-mps": (inline, HANG | {"CUDA_MPS_PIPE_DIRECTORY": folder}),
        "stalled": (inline, {"LD_PRELOAD": build_preload(folder / "stalls.so", "for (;;) pause()")}),
        "init-802": (init, not_ready("b", 12)),
        "inline-802-preload": (inline, not_ready("c", 17) | PRELOAD),  # longer than the launcher waits in silence
        "lowered": ([lowered, "--timeout", "7", "--", "/bin/true"], HANG),
        "not-lowered": ([lowered, "--timeout", "8", "--", "/bin/true"], HANG),
        "802-stays": ([*init, "--timeout", "4"], {"STAND_IN_FAULT": "cuInit:802"}),
        "802-cut-short": ([*init, "--timeout", "8"], not_ready("d", 2) | {"STAND_IN_FAULT_THEN": "cuInit:hang"}),
        "3-stays": (init, {"STAND_IN_FAULT": "cuInit:3"}),
    }

    def run(command, env):
        env = {name: str(value) for name, value in (env | {"LD_LIBRARY_PATH": driver}).items()}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=probe_source, env=env, text=True, **streams) as process:
            try:
                output = process.communicate(timeout=PATIENCE)[0]
            finally:
                process.terminate()  # not SIGKILL, so that it ends its own children
        return process.returncode, output

    with ThreadPoolExecutor(len(cases)) as threads:
        runs = {name: threads.submit(run, *case) for name, case in cases.items()}
    return lambda name: runs[name].result()


def outcome(exit_code, output):
    report = termination.parse(output)
    return exit_code, report.verdict, report.code, report.owner


@pytest.mark.parametrize(
    "case", ["init-preload", "inline-preload", "inline-preload-dropped", "inline-preload-after-802"]
)
def test_a_hang_under_a_preloaded_library_is_inconclusive_long_before_the_timeout(ended, case):
    assert outcome(*ended(case)) == (0, "inconclusive", "preload-suspected", "unknown")
    assert "LD_PRELOAD" in ended(case)[1]


def test_so_is_a_hang_under_mps(ended):
    assert outcome(*ended("inline-mps")) == (0, "inconclusive", "mps-unavailable", "unknown")


def test_the_launcher_gives_up_on_a_preloaded_library_that_stalls_the_probes_start(ended):
    exit_code, output = ended("stalled")
    assert (exit_code, "did not end in time" in output) == (0, True)


@pytest.mark.parametrize("case", ["init-802", "inline-802-preload"])
def test_a_fabric_that_is_slow_to_start_is_waited_for(ended, case):
    assert outcome(*ended(case)) == (0, "passed", "gpu-ready", "none")


@pytest.mark.parametrize("case", ["802-stays", "802-cut-short"])
def test_running_out_of_time_for_the_fabric_is_not_a_hang(ended, case):
    assert outcome(*ended(case)) == (81, "failed", "system-not-ready", "node")


def test_a_driver_that_will_not_initialise_still_fails_long_before_the_timeout(ended):
    assert outcome(*ended("3-stays")) == (81, "failed", "driver-init-failed", "node")


def test_a_hang_is_a_fault_only_after_the_whole_timeout(ended):
    assert outcome(*ended("lowered")) == (0, "inconclusive", "wait-cut-short", "unknown")
    assert outcome(*ended("not-lowered")) == (81, "failed", "driver-hung", "node")


@pytest.mark.parametrize(
    ("case", "subject"),
    [
        ("not-lowered", "the driver's cuDevicePrimaryCtxRetain on GPU 0"),
        ("init-802", "the driver to be ready, after CUDA error 802"),
        ("inline-802-preload", "the driver to be ready, after CUDA error 802"),
    ],
)
def test_a_long_wait_is_announced_once_and_its_end_is_told(ended, case, subject):
    first, verdict = ended(case)[1].splitlines()[:2]
    assert (first, bool(termination.parse(verdict))) == (f"gpu-admission probe: has waited 5 s for {subject}", True)
