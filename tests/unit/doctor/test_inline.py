"""Inline, the probe and the workload share a container. Neither's ending is taken for the other's."""

from datetime import UTC, datetime

import pytest

from tests.support.pods import container, pod
from tests.unit.doctor.fake_cluster import FakeCluster
from webhook.doctor.context import Cluster
from webhook.doctor.node.probe_failures import check_probes
from webhook.doctor.pod import inline_probe
from webhook.doctor.pod.gpu_access import reachability
from webhook.doctor.pod.status import diagnose
from webhook.faults.pod.verdicts import verdicts_of
from webhook.kube.client.pod_exec import Outcome
from webhook.policy.config import Config, Probe
from webhook.policy.engine import decide
from webhook.probe import causes, termination

PASS, HUNG, REVOKED = (
    termination.render(cause, "") for cause in (causes.GPU_READY, causes.DRIVER_HUNG, causes.DEVICE_REVOKED)
)
RUNNING, BACKING_OFF = {"running": {}}, {"waiting": {"reason": "CrashLoopBackOff"}}
NOW = "2026-01-01T00:00:00Z"


def ended(exit_code, message=""):
    return {"terminated": {"exitCode": exit_code, "message": message, "finishedAt": NOW}}


def wrapped(state, on_failure="fail", name="pod", command=("train", "--on-failure", "warn"), **status):
    annotations = {"gpu-admission/probe": "inline", "gpu-admission/watch": "true"}
    app = container(gpus=1, command=list(command))  # the workload's flags are not the probe's
    config = Config(probe=Probe(onFailure=on_failure))
    built = decide(pod(app, name=name, annotations=annotations, nodeName="gpu-1"), "ml", config).pod
    built["metadata"] |= {"namespace": "ml", "creationTimestamp": NOW}
    statuses = {
        "initContainerStatuses": [{"name": "cuda-probe", "state": ended(0)}],
        "containerStatuses": [{"name": "app", "state": state, **status}],
    }
    return built | {"status": {"phase": "Running", **statuses}}


def told(subject, events=()):
    return [f"{finding.severity} {finding.code}" for finding in diagnose(subject, events)]


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        (wrapped(RUNNING), []),
        (wrapped(ended(81, HUNG)), ["error driver-hung"]),
        (wrapped(BACKING_OFF, lastState=ended(81, HUNG)), ["error driver-hung"]),
        (wrapped(RUNNING, lastState=ended(81, HUNG)), ["warning driver-hung"]),
        (wrapped(ended(1), lastState=ended(81, HUNG)), ["warning driver-hung", "error pod-container-failed"]),
        (wrapped(ended(0, HUNG), "warn"), ["error driver-hung"]),
        (wrapped(ended(81, HUNG), command=()), ["error driver-hung"]),
        (wrapped(ended(0, HUNG), command=()), []),
        (wrapped(ended(0, HUNG), "warn", command=()), ["error driver-hung"]),
        (wrapped(ended(81, HUNG), "warn"), ["error driver-hung", "error pod-container-failed"]),
    ],
)
def test_an_inline_verdict_is_told_like_any_other(subject, expected):
    assert told(subject) == expected


@pytest.mark.parametrize("ending", [ended(80), ended(81, "out of disk"), ended(80, PASS + "Traceback"), ended(1, HUNG)])
def test_the_workloads_own_ending_is_no_verdict(ending):
    assert verdicts_of(wrapped(ending)) == []
    assert told(wrapped(ending)) == ["error pod-container-failed"]


def test_inline_failures_count_against_a_node_but_the_workloads_restarts_do_not():
    def finding(*pods):
        source = FakeCluster(pods=pods)
        *_, only = check_probes(Cluster(source, datetime.fromisoformat(NOW).astimezone(UTC)))
        return only.code

    once = wrapped(BACKING_OFF, lastState=ended(81, HUNG), restartCount=50)
    assert finding(once) == "no-node-fails-probes"
    assert finding(once, wrapped(ended(81, HUNG), name="other")) == "node-fails-probes"


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        (wrapped({"waiting": {"reason": "PodInitializing"}}, lastState={}), []),
        (wrapped(ended(81, HUNG)), []),
        (wrapped(RUNNING, lastState=ended(81, HUNG)), ["app"]),
        (wrapped(BACKING_OFF, lastState=ended(1)), ["app"]),
    ],
)
def test_a_log_is_read_only_for_a_verdict_that_the_status_lacks(subject, expected):
    assert inline_probe.logs_to_read(subject) == expected


def test_a_watchs_event_is_an_error_until_the_container_is_ready_again():
    def unhealthy(output):
        subject = {"fieldPath": "spec.containers{app}"}
        return [{"reason": "Unhealthy", "message": f"Liveness probe failed: {output}", "involvedObject": subject}]

    assert told(wrapped(RUNNING, ready=False), unhealthy(REVOKED)) == ["error watch-failing"]
    assert told(wrapped(RUNNING, ready=True), unhealthy(REVOKED)) == ["warning watch-failed-earlier"]
    assert told(wrapped(RUNNING, ready=False), unhealthy("connection refused")) == []


@pytest.mark.parametrize(
    ("programs", "expected"),
    [
        ({"launch": Outcome(0, "")}, "gpu-reachable"),
        ({"launch": Outcome(81, REVOKED)}, "gpu-revoked"),
        ({"launch": Outcome(81, termination.render(causes.DEVICE_WITHOUT_DRIVER, ""))}, "gpu-unreachable"),
        ({"launch": Outcome(0, "cannot tell")}, "gpu-check-not-run"),
        ({"launch": Outcome(0, "cannot tell"), "sh": Outcome(1, "No such file")}, "gpu-device-absent"),
        ({"sh": Outcome(0, "")}, "gpu-reachable"),
    ],
)
def test_the_delivered_checker_goes_first_and_its_doubt_is_no_pass(programs, expected):
    def run(command):
        return programs.get(command[0], Outcome(None, f'exec: "{command[0]}": executable file not found in $PATH'))

    assert reachability("app", run, "launch").code == expected
