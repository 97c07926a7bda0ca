"""A config may pin an older probe image, so each released probe must run under what we inject today."""

import subprocess
import sys

import pytest

from tests.released import RELEASES
from tests.support.nvidia.own_dev import redirect_dev
from tests.support.pods import container, env_of, pod
from webhook.policy.config import Config
from webhook.policy.engine import decide

BUILD_KIT = """
import pathlib; from webhook.probe import bundle
kit, found = pathlib.Path("kit").resolve(), bundle.find()
bundle.copy(found, kit); bundle.build_launcher(found, kit)
"""
RUN_PROBE = "import runpy; from webhook.probe import delivery; delivery.KIT = 'kit'; runpy.run_module('webhook.probe')"
HARDWARE_FAULT = {"STAND_IN_FAULT": "cuCtxSynchronize:214"}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.commit)
def released(request, driver, tmp_path_factory):
    """A folder with the release's source from git's history, and the kit that its image would hold."""
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x"], input=request.param.source(), cwd=folder, check=True)
    redirect_dev(folder)
    subprocess.run([sys.executable, "-S", "-c", BUILD_KIT], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("placement", ["init", "inline"])
@pytest.mark.parametrize(
    ("on_failure", "fault", "exit_code", "verdict"),
    [("fail", {}, 0, "passed"), ("fail", HARDWARE_FAULT, 81, "failed"), ("warn", HARDWARE_FAULT, 0, "failed")],
)
def test_it_reaches_its_verdict(released, driver, tmp_path, placement, on_failure, fault, exit_code, verdict):
    app = container(gpus=1, command=["/bin/true"], env={"NVIDIA_DRIVER_CAPABILITIES": "compute,video"})
    config = Config.model_validate({"probe": {"placement": placement, "onFailure": on_failure}})
    spec = decide(pod(app, annotations={"gpu-admission/watch": "true"}), "default", config).pod["spec"]
    (probe,), (app,) = spec["initContainers"], spec["containers"]

    def run(words, holder):
        words = [word.replace("/.gpu-admission", str(tmp_path)) for word in words]
        words = [word.replace("/dev/termination-log", f"{tmp_path}/message") for word in words]
        env = {name: value or "" for name, value in env_of(holder).items()} | {"LD_LIBRARY_PATH": driver} | fault
        return subprocess.run(words, cwd=released, env=env, capture_output=True, text=True, timeout=60)

    assert probe["command"] == ["python", "-m", "webhook.probe"]
    done = run([sys.executable, "-S", "-c", RUN_PROBE, *probe["args"]], probe)
    if placement == "inline":
        assert done.returncode == 0, done.stderr
        done = run(app["command"], app)
    assert (done.returncode, f"verdict={verdict}" in done.stdout + done.stderr) == (exit_code, True), done.stderr
    watched = run(app["livenessProbe"]["exec"]["command"], app)
    assert (watched.returncode, "usage" in watched.stderr) == (0, False)
