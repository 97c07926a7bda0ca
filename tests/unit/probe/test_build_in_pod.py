"""The build check behind the real launcher: when it stops the workload, when it warns, and when it keeps quiet."""

import os
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest

from tests.support.builds import SITE, torch, write
from tests.unit.probe.workloads import WITNESS_EXIT, build_witness
from webhook.probe import causes, termination
from webhook.probe.build import check
from webhook.probe.build.in_pod import with_build_check
from webhook.probe.evidence import Device, Evidence
from webhook.probe.inline import delivery

A_GPU_TOO_NEW = {"STAND_IN_CAPABILITY": "120"}


@pytest.fixture(scope="module")
def witness(driver, tmp_path_factory):
    return build_witness(tmp_path_factory.mktemp("bin") / "witness")


@pytest.fixture
def start(launcher, driver, witness, tmp_path, monkeypatch):
    """Deliver as the init container does, then start a workload whose Python is the witness."""

    def start(program, files, setting="", on_failure="fail", **env):
        monkeypatch.setattr(delivery, "KIT", str(launcher.parent))
        monkeypatch.setenv(delivery.BUILD_VARIABLE, setting)
        umask = os.umask(0o022)
        assert not delivery.deliver(str(tmp_path / "volume"))
        os.umask(umask)
        python = tmp_path / "usr/local/bin/python3.12"
        write(tmp_path, files, {"usr/local/bin/torchrun": f"#!{python}\n", "message": ""})
        shutil.copy(witness, python)
        flags = ["--on-failure", on_failure, "--termination-log", tmp_path / "message"]
        done = subprocess.run(
            [tmp_path / "volume/launch", *flags, "--", program, "train.py"],
            env={"PATH": str(python.parent), "LD_LIBRARY_PATH": driver, "HOME": tmp_path, **env},
            cwd=tmp_path,
            input="",
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert "GPU_ADMISSION" not in done.stdout
        message = termination.parse((tmp_path / "message").read_text())
        return SimpleNamespace(exit=done.returncode, logged=termination.parse(done.stderr), message=message)

    return start


@pytest.mark.parametrize(
    ("setting", "program", "verdict"),
    [
        ("", "torchrun", "failed"),
        ("", "python3.12", "inconclusive"),
        ("fail", "python3.12", "failed"),
        ("warn", "torchrun", "inconclusive"),
    ],
)
def test_the_setting_and_the_command_decide_between_failing_and_warning(start, setting, program, verdict):
    run = start(program, torch(), setting, **A_GPU_TOO_NEW)
    assert run.exit == (82 if verdict == "failed" else WITNESS_EXIT)
    assert run.logged == run.message
    assert (run.message.verdict, run.message.code) == (verdict, "build-no-kernels")


def test_a_driver_too_old_fails_a_torch_program(start):
    run = start("torchrun", torch("99.0"))
    assert (run.exit, run.message.code) == (82, "build-driver-too-old")


@pytest.mark.parametrize(
    ("files", "options"),
    [(torch(None), {}), (torch() | {f"{SITE}/swap.pth": "import swap"}, {}), (torch(), {"on_failure": "warn"})],
)
def test_nothing_less_than_a_certain_fault_stops_the_workload(start, files, options):
    run = start("torchrun", files, "fail", **options, **A_GPU_TOO_NEW)
    assert (run.exit, run.message.code in causes.BUILD_OBJECTIONS) == (WITNESS_EXIT, True)


@pytest.mark.parametrize(
    ("files", "setting"),
    [
        (torch("12.4", "sm_120"), ""),
        (torch() | {f"{SITE}/torch/lib/libtorch_cuda.so": "damaged"}, "fail"),
        (torch(), "none"),
    ],
)
def test_with_no_objection_nothing_is_written(start, files, setting):
    run = start("torchrun", files, setting, **A_GPU_TOO_NEW)
    assert (run.exit, run.logged, run.message) == (WITNESS_EXIT, None, None)


@pytest.mark.parametrize(("program", "is_written"), [("python3.12", False), ("torchrun", True)])
def test_only_a_failure_takes_a_message_that_falls_back_to_the_log(start, monkeypatch, program, is_written):
    monkeypatch.setenv(delivery.KEEP_MESSAGE_VARIABLE, "true")
    run = start(program, torch(), on_failure="warn", **A_GPU_TOO_NEW)
    assert (run.logged.code, bool(run.message)) == ("build-no-kernels", is_written)


def test_a_broken_gpu_is_reported_and_not_the_build(start):
    assert start("torchrun", torch("99.0"), STAND_IN_FAULT="cuCtxSynchronize:214").message.code == "hardware-error"


@pytest.mark.parametrize("trouble", [lambda *_: time.sleep(3600), lambda *_: os._exit(1), lambda *_: 1 / 0])
def test_a_check_that_hangs_or_crashes_leaves_the_pass(monkeypatch, trouble):
    monkeypatch.setattr(check, "check", trouble)
    evidence = Evidence(devices=(Device(0, capability=90),))
    cause = with_build_check(causes.GPU_READY, evidence, command=["torchrun"], setting="fail")
    assert (cause.code, "cannot tell" in cause.message) == ("gpu-ready", True)


def test_a_pass_under_init_says_that_the_image_was_not_checked(probe, tmp_path):
    assert "the workload's image was not checked" in probe("--termination-log", tmp_path / "message").message
