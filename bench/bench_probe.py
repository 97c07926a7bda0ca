"""What the probe costs of its own. The stand-in driver's time is counted against it, so both are upper bounds."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from bench.measure import Result, interleaved, peak_mib
from tests.support.builds import torch, write
from tests.support.nvidia import build_driver
from webhook.probe.inline import bundle

ROUNDS = 30


def results():
    with tempfile.TemporaryDirectory() as directory:
        driver, root = build_driver(Path(directory)), Path(directory, "bundle")
        bundle.copy(bundle.find(), root)  # as in the probe's image: compiled, and with no site-packages
        python, env = root / "usr/bin/python", {"LD_LIBRARY_PATH": str(driver)}
        probe = [python, "-P", "-m", "webhook.probe"]

        def run(command):
            subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)

        seconds = interleaved({"probe": lambda: run(probe), "bare": lambda: run([python, "-c", ""])}, ROUNDS)
        whole, bare = (median(seconds[name]) * 1000 for name in ("probe", "bare"))
        basis = f"median of {ROUNDS}; {whole / bare:.1f} x a bare interpreter's {bare:.1f} ms"
        yield Result("probe, start to exit", whole, "ms", 100, basis)
        yield Result("probe, peak memory", peak_mib(probe, env), "MiB", 40, "its largest process")
        yield _build_check(root, env)


def _build_check(root, env):
    """A healthy torch, behind the real launcher. The workload's Python is `true`."""
    bundle.build_launcher(bundle.find(), root)
    image = write(root.parent / "image", torch(), {"usr/local/bin/python3.12": Path(shutil.which("true")).read_bytes()})
    command = [root / "launch", "--", image / "usr/local/bin/python3.12", "train.py"]

    def said(setting, **variables):
        (root / "GPU_ADMISSION_BUILD").write_text(setting)
        return subprocess.run(command, env=env | variables, capture_output=True, text=True, check=True).stderr

    # A pass is silent, so a GPU that the build does not suit shows that the check runs.
    assert (said("auto"), said("none", STAND_IN_CAPABILITY="35")) == ("", "")
    assert "code=build-" in said("auto", STAND_IN_CAPABILITY="35")
    rivals = {"with": lambda: said("auto"), "without": lambda: said("none")}
    seconds = interleaved(rivals, ROUNDS)
    checked, unchecked = (median(seconds[name]) * 1000 for name in rivals)
    basis = f"medians of {ROUNDS}: {checked:.1f} against {unchecked:.1f} ms, or {checked / unchecked:.2f} x"
    return Result("the build check adds", checked - unchecked, "ms", 20, basis)
