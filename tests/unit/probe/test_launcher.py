"""The real launcher and the real kit, around a workload that reports how it was started."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.nvidia import identity
from tests.support.waiting import wait_for
from tests.unit.probe.workloads import WITNESS_EXIT, build_preload, build_witness
from webhook.probe import termination

# Orphans come to this process as they do to PID 1 (36 is PR_SET_CHILD_SUBREAPER), and its signals are unusual.
ODD_START = """
import ctypes, os, signal, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
signal.signal(signal.SIGCHLD, signal.SIG_IGN if sys.argv.pop(1) == "ignore" else signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGQUIT])
os.dup2(0, 3)
os.execv(sys.argv[1], sys.argv[1:])
"""
HARDWARE_FAULT = {"STAND_IN_FAULT": "cuCtxSynchronize:214"}


@pytest.fixture(scope="module")
def witness(driver, tmp_path_factory):
    return build_witness(tmp_path_factory.mktemp("bin") / "witness")


@pytest.fixture
def run(driver, witness, tmp_path):
    def run(*command, **env):
        env = {"PATH": str(witness.parent), "LD_LIBRARY_PATH": driver, **env}
        return subprocess.run(
            command, env=env, cwd=tmp_path, input="hello\n", capture_output=True, text=True, timeout=60
        )

    return run


@pytest.fixture
def lone_launcher(launcher, tmp_path):
    return shutil.copy(launcher, tmp_path)


@pytest.mark.parametrize(
    "env",
    [
        {},
        {"PYTHONHOME": "/opt/conda", "PYTHONPATH": ".", "PYTHONINSPECT": "1", "PYTHONEXECUTABLE": "/bin/false"},
        {"LC_ALL": "ja_JP.eucJP", "PYTHONIOENCODING": "nonsense", "GLIBC_TUNABLES": "glibc.malloc.check=0:a=b"},
    ],
)
def test_the_workload_cannot_tell_that_it_was_wrapped(run, launcher, env):
    command = ["witness", "", "two words", "--", "--timeout", "--watch"]
    bare, wrapped = run(*command, **env), run(launcher, "--timeout", "30", "--", *command, **env)
    assert "witness input hello" in bare.stdout
    assert (wrapped.returncode, wrapped.stdout, wrapped.stderr) == (WITNESS_EXIT, bare.stdout, "")
    assert run(launcher, "--", *command, **env, **HARDWARE_FAULT).returncode == 81


@pytest.mark.parametrize("noise", [{"STAND_IN_FAULT": "cuInit:chatter"}, {"LD_PRELOAD": "/absent.so"}], ids=str)
def test_what_libraries_print_during_a_pass_stays_out_of_the_log(run, launcher, noise):
    bare, wrapped = run("witness", **noise), run(launcher, "--", "witness", **noise)
    assert (wrapped.stdout, wrapped.stderr) == (bare.stdout, bare.stderr)


@pytest.mark.parametrize(
    ("trouble", "verdict", "code", "gpu"),
    [
        ({"STAND_IN_ECC_ERRORS": "1", "STAND_IN_FAULT": "cuInit:chatter"}, "passed", "gpu-ready", ""),
        ({"STAND_IN_FAULT": "cuMemAlloc_v2:2"}, "inconclusive", "gpu-memory-full", identity(0)),
    ],
)
def test_a_warning_is_one_line_of_log_and_no_termination_message(run, launcher, tmp_path, trouble, verdict, code, gpu):
    done = run(launcher, "--termination-log", tmp_path / "message", "--", "witness", **trouble)
    report = termination.parse_log(done.stderr + done.stdout)
    assert (report.verdict, report.code, report.gpu, bool(report.fix)) == (verdict, code, gpu, True)
    assert (done.returncode, done.stderr.count("\n"), (tmp_path / "message").exists()) == (WITNESS_EXIT, 1, False)


@pytest.mark.parametrize("on_child", ["ignore", "default"])
def test_inherited_signals_and_files_are_kept_and_no_orphan_is_handed_on(run, launcher, witness, tmp_path, on_child):
    preload = build_preload(tmp_path / "forks.so", "if (!fork()) for (;;) pause()")
    start = [sys.executable, "-c", ODD_START, on_child]
    bare = run(*start, "/usr/bin/env", f"LD_PRELOAD={preload}", witness)
    wrapped = run(*start, "/usr/bin/env", f"LD_PRELOAD={preload}", launcher, "--", witness)
    assert "witness has children 0" in bare.stdout
    assert (wrapped.stdout, wrapped.stderr) == (bare.stdout, "")


@pytest.mark.parametrize(
    ("on_failure", "fault", "exit_code", "written"),
    [
        ("fail", HARDWARE_FAULT, 81, "hardware-error"),
        ("warn", HARDWARE_FAULT, WITNESS_EXIT, "hardware-error"),
        ("fail", {}, WITNESS_EXIT, None),
        ("fail", {"STAND_IN_FAULT": "cuInit:46"}, WITNESS_EXIT, None),
        ("fail", {"STAND_IN_FAULT": "cuInit:hang"}, 81, "driver-hung"),
        ("fail", {"STAND_IN_FAULT": "cuInit:crash"}, 81, "driver-crashed"),
        ("fail", {"STAND_IN_FAULT": "cuInit:crash", "LD_PRELOAD": "libm.so.6"}, WITNESS_EXIT, None),
    ],
)
def test_only_a_certain_fault_stops_the_workload_or_takes_its_termination_message(
    run, launcher, tmp_path, on_failure, fault, exit_code, written
):
    log = tmp_path / "log"
    log.touch()
    done = run(
        launcher, "--timeout", "2", "--on-failure", on_failure, "--termination-log", log, "--", "witness", **fault
    )
    assert (done.returncode, bool(done.stdout)) == (exit_code, exit_code == WITNESS_EXIT)
    assert (log.read_text() and termination.parse(log.read_text()).code) == (written or "")


@pytest.mark.parametrize("statement", ["abort()", "_exit(81)", "_exit(0)"])
def test_a_preload_that_ends_the_probe_is_left_out_of_a_second_try(run, launcher, tmp_path, statement):
    preload = build_preload(tmp_path / "preload.so", statement)
    done = run(launcher, "--", "witness", LD_PRELOAD=preload)
    assert (done.stderr, f"witness variable LD_PRELOAD={preload}\n" in done.stdout) == ("", True)
    assert run(launcher, "--", "witness", LD_PRELOAD=preload, **HARDWARE_FAULT).returncode == 81


def test_a_probe_that_hangs_is_given_up(run, launcher, tmp_path):
    preload = build_preload(tmp_path / "preload.so", "for (;;) pause()")
    done = run(launcher, "--timeout", "0.1", "--", "witness", LD_PRELOAD=preload)
    assert (done.returncode, "did not end in time" in done.stderr) == (WITNESS_EXIT, True)


def test_a_probe_that_cannot_start_stops_nothing(run, lone_launcher):
    done, watched = run(lone_launcher, "--", "witness", **HARDWARE_FAULT), run(lone_launcher, "--watch")
    assert (done.returncode, done.stdout, watched.returncode) == (
        WITNESS_EXIT,
        run("witness", **HARDWARE_FAULT).stdout,
        0,
    )
    assert all(each.stderr.count("\n") == 1 and "could not start" in each.stderr for each in (done, watched))


def test_with_no_driver_and_no_device_file_the_workload_does_not_run(run, launcher):
    done, preloaded = (run(launcher, "--", "witness", LD_LIBRARY_PATH="", LD_PRELOAD=it) for it in ("", "libm.so.6"))
    assert (done.returncode, done.stdout, preloaded.returncode) == (82, "", WITNESS_EXIT)


@pytest.mark.parametrize("between", ["nothing", "a-program", "a-shell"])
def test_a_launcher_around_a_launcher_probes_once(run, launcher, tmp_path, between):
    inner, trace = [str(launcher), "--timeout", "30", "--", "witness"], tmp_path / "trace"
    command = {"nothing": inner, "a-program": ["/usr/bin/env", *inner], "a-shell": ["/bin/sh", "-c", " ".join(inner)]}
    done = run(launcher, "--", *command[between], STAND_IN_TRACE=trace)
    assert (done.returncode, trace.read_text().count("cuInit")) == (WITNESS_EXIT, 1)


def test_sigterm_ends_the_launcher_and_the_probe_and_leaves_an_explanation(launcher, driver, witness, tmp_path):
    trace = tmp_path / "trace"
    env = {"LD_LIBRARY_PATH": driver, "STAND_IN_FAULT": "cuInit:hang", "STAND_IN_TRACE": trace}
    with subprocess.Popen(
        [launcher, "--", witness], env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        wait_for(trace.exists, 30, "the driver to be called")
        process.terminate()
        output, log = process.communicate(timeout=30)  # which waits for all who hold its pipes
    assert (process.returncode, output) == (128 + signal.SIGTERM, b"")
    assert termination.parse_log(log.decode().splitlines()[-1])[:2] == ("inconclusive", "wait-cut-short")


def test_sigterm_before_the_probe_has_started_leaves_a_line_too(launcher, witness, tmp_path):
    preload = build_preload(tmp_path / "stalls.so", "kill(getppid(), 15); for (;;) pause()")
    done = subprocess.run([launcher, "--", witness], env={"LD_PRELOAD": preload}, capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (128 + signal.SIGTERM, b"", 1)
    assert b"was stopped by a signal" in done.stderr


def test_path_is_searched_past_directories_and_plain_files(run, lone_launcher, witness, tmp_path):
    (tmp_path / "a/witness").mkdir(parents=True)
    (tmp_path / "witness").touch()
    path = os.pathsep.join(map(str, ["/absent", tmp_path / "a", tmp_path, witness.parent]))
    assert run(lone_launcher, "--", "witness", PATH=path).returncode == WITNESS_EXIT


@pytest.mark.parametrize(
    ("command", "exit_code", "reason"),
    [("sh", 127, "not found in $PATH"), ("./absent", 127, "No such file"), ("./script", 126, "Exec format error")],
)
def test_a_command_that_cannot_run_is_named(run, lone_launcher, tmp_path, command, exit_code, reason):
    Path(tmp_path, "script").write_text("echo only a shell would run this\n")
    Path(tmp_path, "script").chmod(0o755)
    done = run(lone_launcher, "--", command)
    assert (done.returncode, done.stdout) == (exit_code, "")
    assert f'"{command}"' in done.stderr
    assert reason in done.stderr


@pytest.mark.parametrize("arguments", [[], ["--"], ["witness"], ["--timeout", "1"]])
def test_no_command_is_a_usage_error(run, launcher, arguments):
    done = run(launcher, *arguments)
    assert (done.returncode, done.stderr[:6]) == (2, "usage:")
