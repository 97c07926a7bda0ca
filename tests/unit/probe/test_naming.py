"""A failure names its GPU, and is one line in a container's log."""

import pytest

from tests.support.nvidia import identity
from webhook.probe import termination
from webhook.probe.evidence import Device, Evidence, Failure, Identity
from webhook.probe.judge.naming import name_gpus

TWO = {"STAND_IN_GPUS": 2, "STAND_IN_PHYSICAL": "2,5"}


@pytest.mark.parametrize("fault", ["cuCtxSynchronize:214", "cuLaunchKernel:skip", "cuLaunchKernel:crash"])
def test_only_the_failing_gpu_is_named(probe, fault):
    result = probe(STAND_IN_FAULT=fault, STAND_IN_FAULT_PHYSICAL=5, **TWO)
    assert (result.exit, result.gpu) == (81, identity(5))


def test_a_busy_gpu_is_not_named_beside_a_broken_one():
    devices = (Device(0, failure=Failure("cuMemAlloc_v2", 2)), Device(1, wrong_values=1))
    evidence = Evidence(finished=True, devices=devices, cuda_identities=(Identity("GPU-a"), Identity("GPU-b")))
    assert name_gpus(evidence) == "GPU-b"


@pytest.mark.parametrize(
    ("nvml_fault", "variable", "named"),
    [
        ("", "GPU-a", f"{identity(2)}, {identity(5)}"),
        ("nvmlDeviceGetUUID:15", "GPU-a,GPU-b", "GPU-a, GPU-b"),
        ("nvmlDeviceGetPciInfo_v3:crash", "all", ""),
    ],
)
def test_without_cuda_nvml_and_then_the_variable_name_the_gpus(probe, nvml_fault, variable, named):
    result = probe(STAND_IN_FAULT="cuInit:999", STAND_IN_NVML_FAULT=nvml_fault, NVIDIA_VISIBLE_DEVICES=variable, **TWO)
    assert (result.code, result.gpu) == ("uvm-unavailable", named)


@pytest.mark.parametrize("fault", ["cuDeviceGetUuid:999", "cuDeviceGetUuid:crash", "cuDeviceGetPCIBusId:hang"])
def test_a_fault_in_naming_fails_no_working_gpu(probe, fault):
    assert probe(STAND_IN_FAULT=fault).verdict == "passed"


def test_a_bug_in_naming_keeps_the_failure(probe):
    assert probe(setup="main.name_gpus = None", STAND_IN_FAULT="cuCtxSynchronize:214").exit == 81


def test_a_containers_log_gets_one_line_and_a_person_gets_several(start_probe, tmp_path):
    fault = {"STAND_IN_FAULT": "cuCtxSynchronize:214", "NODE_NAME": "gpu-7"}
    (line,) = start_probe("--termination-log", tmp_path / "message", **fault).communicate(timeout=60)[0].splitlines()
    by_hand = start_probe(**fault).communicate(timeout=60)[0]
    assert by_hand == (tmp_path / "message").read_text()
    assert f"\ngpu: {identity(0)}\n" in by_hand
    assert termination.parse(line) == termination.parse(by_hand)
