import os
import subprocess
import sys
from pathlib import Path

import pytest

import webhook
from tests.support import nvidia
from tests.support.needs import unavailable
from tests.support.tools import Unavailable


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    """A directory that holds the stand-in libcuda.so.1."""
    if sys.platform != "linux":
        unavailable("the probe runs on Linux only")
    try:
        return nvidia.build_driver(tmp_path_factory.mktemp("driver"))
    except Unavailable as error:
        unavailable(error)


@pytest.fixture
def devices(tmp_path):
    """What the probe takes for /dev, so that this machine's own GPUs play no part."""
    (tmp_path / "dev").mkdir()
    return tmp_path / "dev"


@pytest.fixture
def start_probe(driver, devices):
    """Start `python -m webhook.probe` with no site-packages. `setup` is code to run in it first."""
    started = []

    def start(*arguments, setup="", stdout=subprocess.PIPE, **env):
        script = (
            "import runpy; from webhook.probe import cuda, gather, kernel, main\n"
            f"gather.DEVICE_DIRECTORY = {str(devices)!r}\n{setup}\n"
            "runpy.run_module('webhook.probe', run_name='__main__')"
        )
        process = subprocess.Popen(
            [sys.executable, "-S", "-c", script, *arguments],
            cwd=Path(webhook.__file__).parent.parent,
            env={"PATH": os.defpath, "LD_LIBRARY_PATH": str(driver), **{k: str(v) for k, v in env.items()}},
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.terminate()
