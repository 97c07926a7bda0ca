"""Judgements that are awkward to stage with a driver."""

import errno
import signal

import pytest

from webhook.probe.diagnosis import diagnose
from webhook.probe.evidence import Device, Evidence, Failure

LOADED = Evidence(library="libcuda.so.1", finished=True)


def test_a_certain_fault_on_one_gpu_outranks_a_doubt_about_another():
    devices = (Device(0, failure=Failure("cuMemAlloc_v2", 2)), Device(1, wrong_values=1))
    assert diagnose(LOADED._replace(devices=devices)).code == "wrong-result"


def test_a_doubt_about_one_gpu_is_not_a_pass():
    devices = (Device(0), Device(1, failure=Failure("cuMemAlloc_v2", 2)))
    assert diagnose(LOADED._replace(devices=devices)).verdict == "inconclusive"


@pytest.mark.parametrize(("error", "verdict"), [(errno.EACCES, "inconclusive"), (errno.EPERM, "failed")])
def test_only_a_denial_that_depends_on_the_user_excuses_a_failure(error, verdict):
    evidence = LOADED._replace(failure=Failure("cuInit", 100), file_errors=(("/dev/nvidiactl", error),))
    assert diagnose(evidence).verdict == verdict


@pytest.mark.parametrize("ending", [{"timed_out_after": 1.0}, {"exit_code": -signal.SIGSEGV}, {}])
def test_stopping_outside_the_driver_is_not_blamed_on_the_node(ending):
    assert diagnose(Evidence(devices=(Device(0),), **ending)).code == "probe-interrupted"


def test_a_missing_dependency_is_not_a_missing_driver():
    error = "libdl.so.2: cannot open shared object file: No such file or directory"
    evidence = Evidence(finished=True, load_errors=(("libcuda.so.1", error),))
    assert diagnose(evidence).code == "driver-unloadable"
