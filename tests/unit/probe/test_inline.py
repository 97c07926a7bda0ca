"""What the probe concludes in the workload's own container: at its start, and as the watch."""

import errno
import os
import shutil

import pytest

from webhook.probe import termination
from webhook.probe.evidence import Device, Evidence, Failure
from webhook.probe.inline import watch
from webhook.probe.judge.diagnosis import diagnose

NOT_FOUND = (("libcuda.so.1", "libcuda.so.1: cannot open shared object file: No such file or directory"),)


@pytest.mark.parametrize(
    ("seen", "verdict"),
    [
        ({}, "failed"),
        ({"environment": (("NVIDIA_VISIBLE_DEVICES", "all"),)}, "failed"),
        ({"preload": "/etc/ld.so.preload"}, "inconclusive"),
        ({"device_files": (("nvidiactl", 0),)}, "inconclusive"),
        ({"device_files": (("dxg", 0),), "environment": (("NVIDIA_DRIVER_CAPABILITIES", "utility"),)}, "inconclusive"),
    ],
)
def test_a_library_that_is_not_found_fails_only_if_nothing_could_reach_a_gpu(seen, verdict):
    evidence = Evidence(finished=True, load_errors=NOT_FOUND, **seen)
    assert diagnose(evidence).verdict == "failed"
    assert diagnose(evidence, inline=True) == diagnose(evidence)._replace(verdict=verdict)


@pytest.mark.parametrize(
    ("path", "result", "verdict", "code"),
    [
        ("/usr/local/cuda/compat/libcuda.so.470", 100, "failed", "compat-library-unsuitable"),
        ("/opt/conda/lib/libcuda.so.1", 803, "failed", "driver-shadowed"),
        ("/stubs/libcuda.so", 34, "failed", "stub-library"),
        ("/opt/conda/lib/libcuda.so.1", 805, "inconclusive", "mps-unavailable"),
    ],
)
def test_a_library_that_hides_a_working_driver_is_named(path, result, verdict, code):
    failure, shadowed = Failure("cuInit", result), "/usr/lib64/libcuda.so.550"
    evidence = Evidence(finished=True, library="x", library_path=path, failure=failure, shadowed_driver=shadowed)
    cause = diagnose(evidence)
    assert (cause.verdict, cause.code, path in cause.message) == (verdict, code, verdict == "failed")


def test_a_sick_node_is_not_blamed_on_the_images_own_library(probe, driver, tmp_path):
    shutil.copy(driver / "libcuda.so.1", tmp_path)
    (tmp_path / "mounts").write_text(f"/dev/sda {driver}/libcuda.so.1 ext4 ro 0 0\n")
    options = {"setup": f"surroundings.MOUNTS = {str(tmp_path / 'mounts')!r}", "LD_LIBRARY_PATH": tmp_path}
    assert probe(STAND_IN_FAULT="cuInit:999", **options).code == "uvm-unavailable"
    only_the_first = probe(STAND_IN_FAULT="cuInit:999", STAND_IN_FAULT_ONCE=tmp_path / "once", **options)
    assert (only_the_first.code, only_the_first.exit) == ("driver-shadowed", 80)


def test_a_fault_of_the_gpu_fails_inline_too():
    evidence = Evidence(finished=True, library="libcuda.so.1", devices=(Device(0, wrong_values=1),))
    assert diagnose(evidence, inline=True).verdict == "failed"


def watched(monkeypatch, capsys, error):
    def refuse(*_):
        raise OSError(error, os.strerror(error))

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        return watch.watch(), capsys.readouterr().out


@pytest.mark.parametrize(("error", "code"), [(errno.EPERM, "device-revoked"), (errno.ENXIO, "device-without-driver")])
def test_the_watch_fails_on_a_certain_loss(monkeypatch, capsys, error, code):
    exit_code, output = watched(monkeypatch, capsys, error)
    report = termination.parse(output)
    assert (exit_code, report.code, report.owner) == (81, code, "node")
    assert "the node" in report.fix


@pytest.mark.parametrize("error", [errno.ENOENT, errno.EACCES, errno.EMFILE, errno.EIO])
def test_the_watch_passes_with_one_line_when_it_cannot_tell(monkeypatch, capsys, error):
    exit_code, output = watched(monkeypatch, capsys, error)
    assert (exit_code, output.count("\n"), errno.errorcode[error] in output) == (0, 1, True)


def test_the_watch_is_silent_while_all_is_well(monkeypatch, capsys):
    monkeypatch.setattr(watch, "CONTROL_FILE", os.devnull)
    assert (watch.watch(), *capsys.readouterr()) == (0, "", "")
