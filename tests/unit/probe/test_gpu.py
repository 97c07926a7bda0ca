"""The probe on this machine's real GPU: `pytest -m gpu`. It briefly fills the first GPU's memory."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.pods import ROOT
from webhook.probe.surroundings import KERNEL_MODULE

# Not by the probe's own verdict, or a broken probe would skip its test. CI has no GPU, so it skips there too.
HAS_GPU = any(Path(KERNEL_MODULE).glob("gpus/*")) or any(Path("/dev").glob("nvidia[0-9]*")) or Path("/dev/dxg").exists()
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not HAS_GPU, reason="NOT TESTED: this machine has no NVIDIA GPU")]

FILL_MEMORY = """
from contextlib import suppress
from ctypes import CDLL, byref, c_int, c_uint64, c_void_p
from webhook.probe.cuda import CallError, Driver

driver, device, context = Driver(CDLL("libcuda.so.1"), lambda **_: None), c_int(), c_void_p()
driver("cuInit", 0)
driver("cuDeviceGet", byref(device), 0)
driver("cuDevicePrimaryCtxRetain", byref(context), device)
driver("cuCtxSetCurrent", context)
for size in (1 << 30, 1 << 25, 1 << 20):
    with suppress(CallError):
        while True:
            driver("cuMemAlloc_v2", byref(c_uint64()), size)
print("full", flush=True)
open(0).read()
"""


def probe(**env):
    command = [sys.executable, "-m", "webhook.probe", "-o", "json"]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | env, stdout=subprocess.PIPE, timeout=180)
    return done.returncode, json.loads(done.stdout)


def test_a_healthy_gpu_passes():
    exit_code, result = probe()
    assert (exit_code, result["code"]) == (0, "gpu-ready"), result
    assert " MiB, driver " in result["message"]


def test_hiding_the_gpu_is_the_pods_fault():
    exit_code, result = probe(CUDA_VISIBLE_DEVICES="")
    assert (exit_code, result["code"]) == (80, "devices-hidden"), result


def test_a_full_gpu_lets_the_pod_start():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", FILL_MEMORY], cwd=ROOT, **pipes) as neighbour:
        assert neighbour.stdout.readline() == b"full\n"
        exit_code, result = probe()
    assert (exit_code, result["code"]) == (0, "gpu-memory-full"), result
