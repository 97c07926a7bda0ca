import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

import webhook
from tests.support import nvidia
from tests.support.needs import unavailable
from tests.support.nvidia.own_dev import copy_probe
from tests.support.tools import Unavailable
from webhook.probe.inline import bundle


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    """A directory that holds the stand-in libcuda.so.1."""
    if sys.platform != "linux":
        unavailable("the probe runs on Linux only")
    try:
        return nvidia.build_driver(tmp_path_factory.mktemp("driver"))
    except Unavailable as error:
        unavailable(error)


@pytest.fixture(scope="session")
def probe_source(tmp_path_factory):
    return copy_probe(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="session")
def found(probe_source):
    """The bundle of a probe that does not look at this machine's /dev."""
    if sys.platform != "linux":
        unavailable("the probe runs on Linux only")
    with patch.object(bundle, "PACKAGE", probe_source / "webhook/probe"):
        (bundle.PACKAGE / "inline/bundle.py").unlink()  # it leaves itself out by its own path, which the copy lacks
        return bundle.find()


@pytest.fixture(scope="session")
def launcher(driver, found, tmp_path_factory):
    root = tmp_path_factory.mktemp("kit")
    bundle.copy(found, root)
    bundle.build_launcher(found, root)
    return root / "launch"


@pytest.fixture
def devices(tmp_path):
    """What the probe takes for /dev, so that this machine's own GPUs play no part."""
    (tmp_path / "dev").mkdir()
    for name in ("nvidiactl", "nvidia-uvm", "nvidia0"):
        (tmp_path / "dev" / name).touch()
    return tmp_path / "dev"


@pytest.fixture
def start_probe(driver, devices):
    """Start `python -m webhook.probe` with no site-packages. `setup` is code to run in it first."""
    started = []

    def start(*arguments, setup="", stdout=subprocess.PIPE, **env):
        script = (
            "import runpy; from webhook.probe import main\n"
            "from webhook.probe.collect import container as surroundings, cuda, gather, kernel, nvml\n"
            f"surroundings.DEVICE_DIRECTORY = {str(devices)!r}\n"
            f"surroundings.KERNEL_MODULE = {str(devices / 'no-module')!r}\n{setup}\n"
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


@pytest.fixture
def no_devices(devices):
    for path in devices.iterdir():
        path.unlink()


@pytest.fixture
def as_nobody(devices):
    """Setup code that gives up root, which opens any file. Whatever the probe needs must be loaded before it."""
    devices.chmod(0o755)
    return (
        "import ctypes, json, os; ctypes.CDLL('libcuda.so.1')\n"
        f"os.chdir({str(devices)!r}); surroundings.DEVICE_DIRECTORY = '.'\n"
        "run = main.main; main.main = lambda argv: (main.make_parser(), os.geteuid() or os.setuid(65534), run(argv))[2]"
    )


@pytest.fixture
def inline():
    """Setup code for a probe that judges as it does in a workload's container."""
    settings = "main.Inline(False, 0, False, lambda: None, lambda cause, _: cause)"
    return f"import functools; main.main = functools.partial(main.main, inline={settings})"


@pytest.fixture
def probe(start_probe):
    def run(*arguments, **options):
        process = start_probe("-o", "json", *arguments, **options)
        output, errors = process.communicate(timeout=60)
        return SimpleNamespace(**json.loads(output), exit=process.returncode, errors=errors)

    return run
