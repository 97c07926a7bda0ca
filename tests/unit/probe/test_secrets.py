"""The kubelet expands Secrets into a container's arguments and variables, so no message may repeat them."""

import shutil
import subprocess

import pytest

from tests.support.builds import torch, write
from tests.unit.probe.test_diagnosis import EVIDENCE
from webhook.probe import causes, termination
from webhook.probe.build import check
from webhook.probe.build.in_pod import with_build_check
from webhook.probe.collect import container
from webhook.probe.evidence import Device, Evidence
from webhook.probe.judge.diagnosis import diagnose
from webhook.probe.judge.naming import name_gpus

SECRET = "hunter2"
VARIABLES = dict.fromkeys([*container.VARIABLES, "API_KEY", "NODE_NAME", "HOME", "PYTHONPATH"], SECRET)
TOO_LONG = SECRET * 99  # for a file's name, so that looking it up is an error


@pytest.mark.parametrize("inline", [False, True])
def test_no_verdict_repeats_a_variable(inline):
    for code, evidence in EVIDENCE.items():
        stated = tuple((name, f"{value},{SECRET}") for name, value in evidence.environment)
        for environment in stated, tuple(VARIABLES.items()):
            seen = evidence._replace(environment=environment, capabilities=())
            assert SECRET not in termination.render(diagnose(seen, inline=inline), "", name_gpus(seen)), code


@pytest.mark.parametrize(
    "command",
    [
        ["true", f"--api-key={SECRET}"],
        ["env", f"--unset={SECRET}", "true"],
        ["env", f"KEY={SECRET}", "true", SECRET],
        ["sh", "-c", f"true {SECRET}; true"],
        ["sh", "-c", f"{SECRET} true"],
        ["sh", "-c", TOO_LONG],
        ["python3.12", f"--{SECRET}"],
        ["python3.12", TOO_LONG],
        ["python3.12", "-c", SECRET],
        ["env", f"PYTHONPATH={TOO_LONG}", "python3.12"],
        ["env", f"LD_LIBRARY_PATH={SECRET}", "python3.12", "-m", SECRET],
    ],
    ids=lambda command: " ".join(command)[:40],
)
def test_the_build_check_repeats_no_argument(launcher, driver, tmp_path, command):
    write(tmp_path, torch(), {"message": "", "usr/local/bin/placeholder": ""})
    shutil.copy("/bin/true", tmp_path / "usr/local/bin/python3.12")
    env = {"PATH": f"{tmp_path}/usr/local/bin:/usr/bin:/bin", "LD_LIBRARY_PATH": driver, "API_KEY": SECRET}
    env |= {"STAND_IN_CAPABILITY": "120", "STAND_IN_ECC_ERRORS": "1"}  # the warning makes a pass speak
    start = [launcher, "--termination-log", tmp_path / "message", "--", *command]
    ours = subprocess.run(start, env=env, capture_output=True, text=True, timeout=60).stderr.splitlines()[0]
    assert "CUDA build" in termination.parse(ours).message
    assert SECRET not in ours + (tmp_path / "message").read_text()
    assert command[0] != "true" or "the command runs true, " in ours


@pytest.mark.parametrize("command", [[f"train --api-key {SECRET}"], [f"KEY={SECRET}", "train"], ["train", SECRET]])
def test_a_command_that_cannot_run_is_named_without_its_arguments(launcher, driver, command):
    done = subprocess.run([launcher, "--", *command], env={"LD_LIBRARY_PATH": driver}, capture_output=True, text=True)
    assert (done.returncode, command[0][:3] in done.stderr, SECRET in done.stderr) == (127, True, False)


def test_a_bug_of_ours_is_reported_without_the_errors_text(monkeypatch, probe):
    monkeypatch.setattr(check, "check", lambda *_: int(SECRET))
    evidence = Evidence(devices=(Device(0, capability=90),))
    in_child = with_build_check(causes.GPU_READY, evidence, command=["train"], setting="auto")
    in_parent = probe(setup=f"main.diagnose = lambda *_, **__: int({SECRET!r})")
    for message in in_child.message, in_parent.message:
        assert ("ValueError in <lambda>, line" in message, SECRET in message) == (True, False)
