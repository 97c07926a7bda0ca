"""Inline, a fault of the image's driver library or variables only warns, since the workload may avoid it."""

import signal

import pytest

from tests.support import nvidia
from webhook.probe.evidence import Device, Evidence, Failure
from webhook.probe.judge.diagnosis import diagnose

NODES, IMAGES = "/usr/lib64/libcuda.so.550", "/usr/local/cuda/compat/libcuda.so.470"


def test_a_stub_only_warns_unless_it_is_all_that_there_is(probe, inline, devices, tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(nvidia.stub_library())
    result = probe(setup=inline, LD_LIBRARY_PATH=tmp_path)
    assert (result.exit, result.verdict, result.code) == (0, "inconclusive", "stub-library")
    for path in devices.iterdir():
        path.unlink()
    result = probe(setup=inline, LD_LIBRARY_PATH=tmp_path, NVIDIA_VISIBLE_DEVICES="GPU-0")
    assert (result.exit, result.verdict, result.code) == (82, "failed", "driver-not-injected")


@pytest.mark.parametrize(
    ("fault", "env", "expected"),
    [
        ("cuInit:803", {}, (0, "inconclusive", "driver-mismatch")),
        ("cuInit:804", {}, (0, "inconclusive", "forward-compat-unsupported")),
        ("cuInit:100", {"CUDA_VISIBLE_DEVICES": ""}, (0, "inconclusive", "devices-hidden")),
        ("cuCtxSynchronize:214", {}, (81, "failed", "hardware-error")),
        ("cuInit:999", {}, (81, "failed", "uvm-unavailable")),
        ("cuInit:crash", {}, (81, "failed", "driver-crashed")),
    ],
)
def test_a_command_can_mend_a_library_or_a_variable_but_not_the_node(probe, inline, fault, env, expected):
    result = probe(setup=inline, STAND_IN_FAULT=fault, **env)
    assert (result.exit, result.verdict, result.code) == expected


def no_gpu(selection):
    environment = (("CUDA_VISIBLE_DEVICES", selection),)
    return {"failure": Failure("cuInit", 100), "device_files": (("nvidiactl", 0),), "environment": environment}


CRASH = {"finished": False, "pending_call": "cuInit", "exit_code": -signal.SIGSEGV}
NO_CONTEXT = {"devices": (Device(0, failure=Failure("cuDevicePrimaryCtxRetain", 999)),)}


@pytest.mark.parametrize(
    ("library", "seen", "code", "avoidable"),
    [
        (IMAGES, {"failure": Failure("cuInit", 100), "shadowed_driver": NODES}, "compat-library-unsuitable", True),
        ("/app/libcuda.so", {"failure": Failure("cuInit", 999), "shadowed_driver": NODES}, "driver-shadowed", True),
        (IMAGES, {"failure": Failure("cuInit", 999)}, "uvm-unavailable", False),  # the node's driver failed too
        (IMAGES, {"failure": Failure("cuInit", 999), "no_time_for_shadowed": True}, "uvm-unavailable", True),
        (NODES, {"failure": Failure("cuInit", 803)}, "driver-mismatch", False),
        (IMAGES, CRASH, "driver-crashed", True),
        (NODES, CRASH, "driver-crashed", False),
        (IMAGES, NO_CONTEXT, "uvm-unavailable", True),
        (NODES, NO_CONTEXT, "uvm-unavailable", False),
        (IMAGES, {"devices": (Device(0, wrong_values=1),)}, "wrong-result", False),
        (NODES, no_gpu("GPU-of-another-node"), "no-device", True),
        (NODES, no_gpu("0,1"), "no-device", False),
        (NODES, {"failure": Failure("cuInit", 100)}, "device-files-missing", False),
        (NODES, {"failure": Failure("cuInit", 100), "preload": "LD_PRELOAD"}, "device-files-missing", True),
        (NODES, {"failure": Failure("cuInit", 802)}, "system-not-ready", False),
        (NODES, {"failure": Failure("cuInit", 802), "is_cut_short": True}, "system-not-ready", True),
    ],
)
def test_whose_library_failed_decides_whether_the_workload_could_avoid_it(library, seen, code, avoidable):
    evidence = Evidence(library="libcuda.so.1", library_path=library, mounted_drivers=(NODES,), finished=True)
    evidence = evidence._replace(**seen)
    cause = diagnose(evidence, inline=True)
    assert diagnose(evidence)[:2] == ("failed", code)
    assert cause[:2] == ("inconclusive" if avoidable else "failed", code)
    assert not (avoidable and cause.owner == "node")
