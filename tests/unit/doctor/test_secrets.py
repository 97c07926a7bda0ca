"""No finding and no Event repeats a workload's arguments or variables, whichever text brings them to us."""

import pytest

from tests.support.pods import container, pod
from tests.unit.doctor.fake_cluster import ago, patched, stored
from tests.unit.doctor.test_every_code import audit, cluster, exited, workload
from webhook.faults.pod.redaction import redacted
from webhook.kube.client.pod_exec import Outcome
from webhook.monitor.outcomes import outcomes_of
from webhook.probe import causes, termination

SECRET = "hunter2"
FOLLOW = "which we cannot follow to a Python"
# Where the secret is: in the spec, or in a Secret that the kubelet has expanded.
CONTAINERS = {
    "argument": {"command": ["train", f"--api-key={SECRET}"]},
    "args": {"args": ["--api-key", SECRET]},
    "script": {"command": ["sh", "-c", f"train --api-key {SECRET} && echo done"]},
    "one-word": {"command": [f"train --api-key={SECRET}"]},
    "variable": {"command": ["train"], "env": {"KEY": SECRET, "CUDA_VISIBLE_DEVICES": SECRET}},
    "reference": {"command": ["train", "--api-key=$(KEY)"]},
    "one-word-reference": {"command": ["train --api-key=$(KEY)"]},
}
ECHO = f"train --api-key={SECRET}"


def verdict(cause, detail):
    return termination.render(cause.seen(detail), "")


def everything_said(fields, state, log):
    authored = pod(container(gpus=1, **fields))
    statuses = [{"name": "app", "state": state}]
    subject = stored(patched(authored), "Running", containerStatuses=statuses)
    runs = (
        workload(subject, log=log, executed=Outcome(1, f"sh: {log}")),
        cluster(pods=[subject], log=log),
        audit(subject, log=log),
        audit(stored(authored), rejects=lambda _: f"denied: {log}"),
    )
    return [finding for run in runs for finding in run()], [it.event for it in outcomes_of(subject, None)]


@pytest.mark.parametrize("fields", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize(
    ("state", "log"),
    [
        (exited(81, message=verdict(causes.HARDWARE_ERROR, ECHO), finishedAt=ago(minutes=1)), ""),
        (exited(128, "StartError", message=f'exec: "{ECHO}": executable file not found in $PATH'), ""),
        (exited(127), f'gpu-admission: cannot run the container\'s command "{ECHO}": No such file or directory'),
        (exited(1, message=f"+ {ECHO}"), f"{ECHO}: RuntimeError: CUDA error: no kernel image is available"),
        ({"running": {}}, termination.as_log_line(verdict(causes.GPU_BUSY, ECHO))),
    ],
    ids=["verdict", "runtime", "launcher", "crash", "warning"],
)
def test_a_secret_is_hidden_in_all_that_is_quoted(fields, state, log):
    said = str(everything_said(fields, state, log))
    assert SECRET not in said
    assert "***" in said


@pytest.mark.parametrize(
    "detail",
    [
        f"the command runs true --api-key={SECRET}, {FOLLOW}",
        f"the command runs true a, {FOLLOW} {SECRET}, {FOLLOW}",
        f"the command runs true {SECRET * 99}",
        f"we do not know Python's option --{SECRET}",
        f"CUDA_VISIBLE_DEVICES='{SECRET}'",
        f"it is '{SECRET}'",
    ],
)
def test_what_an_older_probe_logged_is_hidden_although_the_pod_does_not_show_it(detail):
    log = termination.as_log_line(verdict(causes.GPU_READY, detail))
    for state in {"running": {}}, exited(1, message=log), exited(81, message=verdict(causes.GPU_LOST, detail)):
        said = str(everything_said({"command": ["true", "$(KEY)"]}, state, log))
        assert SECRET not in said
        assert "***" in said


def test_the_program_and_the_words_of_an_error_stay():
    app = container(command=["trainer", "--steps", "1", "--device=cuda"], env={"RUN": "echo failed without driver"})
    text = f"trainer failed: cuda error 1, no driver; the command runs trainer, {FOLLOW}"
    assert redacted(text, [app]) == text


def test_a_reference_that_is_a_word_of_its_own_is_hidden():
    assert SECRET not in redacted(f"unknown: --api-key {SECRET}", [container(args=["--api-key", "$(KEY)"])])
