"""What the start of a container's log says about its inline probe, in `doctor`, `nodes` and `audit`."""

from datetime import timedelta

import pytest

from tests.support.pods import container, pod
from tests.unit.doctor.fake_cluster import NOW, REFUSED, FakeCluster, ago, patched, stored
from tests.unit.doctor.test_every_code import FORBIDDEN, audit, cluster, exited, waiting, workload
from webhook.doctor import probe_logs
from webhook.doctor.context import Cluster
from webhook.doctor.node.gather import examine_nodes
from webhook.kube.client.pod_exec import Outcome
from webhook.probe import causes, termination

PASS, BROKEN, BUSY = (
    termination.as_log_line(termination.render(cause, "")) + "\n"
    for cause in (causes.GPU_READY, causes.HARDWARE_ERROR, causes.GPU_BUSY)
)
RAN, NOT_RUN, OLD_LAUNCHER = Outcome(0, "ran\n"), Outcome(0, "not-run\n"), Outcome(2, "usage: launch [PROBE OPTIONS]")
AT_ONCE, LATER = NOW - timedelta(minutes=10), NOW - timedelta(minutes=1)
NO_PROGRAM = 'gpu-admission: cannot run the container\'s command "train": executable file not found in $PATH\n'


def inline(state=None, *, name="pod", command=("train",), on_failure="fail", node="gpu-1", **status):
    authored = pod(container(gpus=1, command=list(command)), name=name, nodeName=node)
    statuses = [{"name": "app", "state": state or {"running": {"startedAt": ago(minutes=10)}}, **status}]
    return stored(patched(authored, onFailure=on_failure), "Running", containerStatuses=statuses)


def failed(minutes_ago, started=None):
    times = {"startedAt": started or ago(minutes=minutes_ago, seconds=1), "finishedAt": ago(minutes=minutes_ago)}
    return exited(81, message=termination.render(causes.HARDWARE_ERROR, ""), **times)


def state_of_node(*pods, log=""):
    source = FakeCluster(pods=pods, log=log)
    (node,) = examine_nodes(Cluster(source, NOW)).nodes
    return node.state


def test_four_broken_gpus_under_warn_show_in_all_three_commands():
    pods = [inline(name=name, on_failure="warn") for name in "abcd"]
    assert state_of_node(*pods, log=BROKEN + "epoch 1\n") == "suspect"
    found = {it.code: it.message for it in cluster(pods=pods, log=BROKEN)()}
    assert "4 failed on the node gpu-1, the latest with hardware-error" in found["node-fails-probes"]
    assert found["gpu-logs-read"].endswith("4 GPU containers")
    found = {it.code: it.message for it in audit(pods[0], log=BROKEN)()}
    assert "hardware-error" in found["probes-failed"]
    assert found["gpu-logs-read"].endswith("1 GPU container")


@pytest.mark.parametrize(
    ("log", "code"),
    [
        ("", "probes-passed"),
        (PASS, "probes-passed"),
        (BUSY, "probes-inconclusive"),
        ("gpu-admission probe: the GPU was not checked: ...", "probe-gave-no-verdict"),
        (REFUSED, "gpu-logs-partly-read"),
    ],
)
def test_audit_reads_each_kind_of_log(log, code):
    assert {it.code for it in audit(inline(), log=log)()} - {"gpu-logs-read", "patched-differently"} == {code}


@pytest.mark.parametrize(
    ("later", "log", "state"),
    [
        (inline(), "", "ok"),
        (inline(), REFUSED, "ok"),
        (inline(on_failure="warn"), "", "ok"),
        (inline(on_failure="warn"), REFUSED, "suspect"),
        (inline({"running": {"startedAt": ago(seconds=2)}}), "", "suspect"),
        (inline(), BUSY, "suspect"),
    ],
)
def test_a_workload_that_started_is_a_pass_unless_its_log_may_say_otherwise(later, log, state):
    assert state_of_node(inline(failed(30), name="earlier"), later, log=log) == state


@pytest.mark.parametrize(("minutes_ago", "code"), [(59, "node-fails-probes"), (1, "no-node-fails-probes")])
def test_a_crash_loop_counts_each_run_only_if_the_workload_had_no_time_to_run(minutes_ago, code):
    looping = inline(waiting("CrashLoopBackOff"), lastState=failed(minutes_ago), restartCount=3)
    assert code in [it.code for it in cluster(pods=[looping])()]


def test_the_limit_goes_to_logs_that_can_hide_a_failure_and_is_shared_between_nodes(monkeypatch):
    monkeypatch.setattr(probe_logs, "MOST_LOGS", 2)
    pods = [inline(name="strict"), *(inline(name=name, on_failure="warn") for name in "abc")]
    pods.append(inline(name="far", on_failure="warn", node="gpu-2"))
    logs = [log for each in pods for log in probe_logs.probe_logs_of(each, NOW)]
    texts, (note,) = probe_logs.read_logs(logs, FakeCluster())
    assert [log.pod for log in texts] == ["a", "far"]
    assert (note.code, "2 of 5 GPU containers" in note.message) == ("gpu-logs-partly-read", True)


HOOKED, KILLED = inline(command=()), exited(137, "OOMKilled", startedAt=ago(seconds=61), finishedAt=ago(seconds=60))


@pytest.mark.parametrize(
    ("subject", "log", "answer", "first_line", "code"),
    [
        (inline(), "", NOT_RUN, None, "gpu-ready"),
        (inline(), "epoch 1", FORBIDDEN, LATER, "gpu-ready"),
        (inline(exited(0, "Completed")), "", FORBIDDEN, None, "gpu-ready"),
        (inline(on_failure="warn"), BROKEN, RAN, None, "hardware-error"),
        (inline(on_failure="warn"), "epoch 1", RAN, AT_ONCE, "gpu-ready"),
        (inline(on_failure="warn"), "epoch 900", RAN, LATER, "probe-verdict-not-in-log"),
        (inline(KILLED), "", RAN, None, "probe-verdict-not-in-log"),
        (inline(exited(127)), NO_PROGRAM, RAN, None, "pod-container-cannot-start"),
        (HOOKED, "", RAN, None, "gpu-ready"),
        (HOOKED, "epoch 1", NOT_RUN, None, "probe-hook-not-run"),
        (HOOKED, "epoch 1", Outcome(0, "unknown\n"), AT_ONCE, "probe-hook-unknown"),
        (HOOKED, "epoch 1", FORBIDDEN, AT_ONCE, "probe-hook-unknown"),
        (inline(exited(0, "Completed"), command=()), "epoch 1", RAN, AT_ONCE, "probe-hook-unknown"),
        # Patched by 0.2.0, whose probe logs a pass.
        (HOOKED, PASS + "epoch 1", OLD_LAUNCHER, AT_ONCE, "gpu-ready"),
        (HOOKED, "epoch 1", OLD_LAUNCHER, AT_ONCE, "probe-hook-not-run"),
        (HOOKED, "epoch 900", OLD_LAUNCHER, LATER, "probe-verdict-not-in-log"),
        (inline(), "", OLD_LAUNCHER, None, "probe-verdict-not-in-log"),
    ],
)
def test_what_doctor_says_of_one_containers_probe(subject, log, answer, first_line, code):
    assert workload(subject, log=log, executed=answer, first_line=first_line)()[0].code == code
