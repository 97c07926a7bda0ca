"""Judgements that are awkward to stage with a driver."""

import errno
import signal

import pytest

from webhook.probe.diagnosis import diagnose
from webhook.probe.evidence import Device, Evidence, Failure, Nvml

LOADED = Evidence(library="libcuda.so.1", finished=True)


def test_a_certain_fault_on_one_gpu_outranks_a_doubt_about_another():
    devices = (Device(0, failure=Failure("cuMemAlloc_v2", 2)), Device(1, wrong_values=1))
    assert diagnose(LOADED._replace(devices=devices)).code == "wrong-result"


def test_a_doubt_about_one_gpu_is_not_a_pass():
    devices = (Device(0), Device(1, failure=Failure("cuMemAlloc_v2", 2)))
    assert diagnose(LOADED._replace(devices=devices)).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("file", "code", "verdict"),
    [
        (("nvidiactl", errno.EACCES), "device-file-denied", "inconclusive"),
        (("nvidiactl", errno.EPERM), "device-revoked", "failed"),
        (("nvidiactl", errno.ENXIO), "device-without-driver", "failed"),
        (("nvidia3", errno.EPERM), "no-device", "failed"),  # another pod's GPU, in a mounted /dev
        (("dxg", 0), "no-device", "failed"),  # WSL2 never has /dev/nvidiactl
    ],
)
def test_a_device_files_error_names_the_cause(file, code, verdict):
    cause = diagnose(LOADED._replace(failure=Failure("cuInit", 100), device_files=(file,)))
    assert (cause.code, cause.verdict) == (code, verdict)


def test_nvml_alone_cannot_say_that_a_loaded_module_is_missing():
    evidence = LOADED._replace(failure=Failure("cuInit", 100), nvml=Nvml(errors=(9,)), kernel_module=True)
    assert diagnose(evidence).code == "device-files-missing"


@pytest.mark.parametrize("result", [803, 804])
def test_a_mismatch_is_the_pods_when_it_brought_the_library(result):
    evidence = LOADED._replace(failure=Failure("cuInit", result), library_path="/usr/local/cuda/compat/libcuda.so.5")
    assert diagnose(evidence)[1:3] == ("compat-library-unsuitable", "pod")


@pytest.mark.parametrize("ending", [{"timed_out_after": 1.0}, {"exit_code": -signal.SIGSEGV}, {}])
def test_stopping_outside_the_driver_is_not_blamed_on_the_node(ending):
    assert diagnose(Evidence(devices=(Device(0),), **ending)).code == "probe-interrupted"


def test_a_missing_dependency_is_not_a_missing_driver():
    error = "libdl.so.2: cannot open shared object file: No such file or directory"
    evidence = Evidence(finished=True, load_errors=(("libcuda.so.1", error),))
    assert diagnose(evidence).code == "driver-unloadable"
