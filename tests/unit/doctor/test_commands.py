"""Every command in a fix of `doctor POD` runs as printed, and a job that has succeeded is no error."""

import re
import shlex

import pytest

from tests.support.pods import gpu_pod
from tests.unit.doctor.fake_cluster import patched, stored
from tests.unit.doctor.test_every_code import CASES, PASSED, exited, probed, workload
from webhook.doctor.pod.workload import about, family_of, pods_of_succeeded_jobs, status_findings, summarise
from webhook.faults.catalog.start_errors import START_CAUSES
from webhook.probe.causes import CAUSES
from webhook.report.codes import all_checks

COMMAND = re.compile(r"kubectl [^`;,]+|(?<=`)gpu-admission [^`]+")
POD_CASES = {code: run for code, (run, *_) in CASES.items() if run.__qualname__.startswith("workload.")}
EARLY, LATE = "2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"


def assert_runs_as_printed(fix):
    for command in COMMAND.findall(fix):
        words = shlex.split(command)
        assert not [word for word in words if re.fullmatch(r"[A-Z]{3,}|<.*>|\{.*\}", word)], "a placeholder is left"
        if words[0] == "kubectl" and {"logs", "exec", "describe"} & set(words) and "node" not in words:
            names = re.sub(r"^kubectl (-n \S+ )?(logs|exec|describe \S+)| (-[cn] \S+|-\S+)", "", command).split()
            assert names, f"{command} names no pod"
            assert "-n" in words, f"{command} names no namespace"


@pytest.mark.parametrize("code", POD_CASES)
def test_the_commands_of_each_finding(code):
    for finding in POD_CASES[code]():
        assert_runs_as_printed(finding.fix)


def test_the_commands_of_every_table():
    template = all_checks()["pod-ended"].found(reason="")
    for fix in *(cause.fix for cause in START_CAUSES.values()), *(cause.fix for cause in CAUSES.values()):
        (finding,) = summarise([about(probed(), template.with_fix(fix))])
        assert_runs_as_printed(finding.fix)


def test_a_group_of_pods_gets_a_command_for_one_of_them():
    findings = workload(*(probed(PASSED, exited(3), name=name) for name in "bac"))()
    (failed,) = (finding for finding in findings if finding.code == "pod-container-failed")
    assert failed.message.startswith("3 pods")
    assert "`kubectl logs a -n ml -c app`" in failed.fix


def test_the_sandbox_is_not_blamed_for_a_killed_container_without_its_event():
    statuses = [{"name": "app", "state": exited(137), "restartCount": 4}]
    (finding,) = workload(stored(patched(gpu_pod(), placement="init"), containerStatuses=statuses))()
    assert finding.fix == "see `kubectl logs pod -n ml -c app`"


def member(kind, owner=None, **status):
    metadata = {"name": kind, "uid": kind, "ownerReferences": [{"uid": owner}] if owner else []}
    return {"apiVersion": "batch/v1", "kind": kind, "metadata": metadata, "status": status}


def condition(kind, at=EARLY):
    return [{"type": kind, "status": "True", "lastTransitionTime": at}]


@pytest.mark.parametrize(
    ("owners", "severity"),
    [
        ([member("Job")], "error"),
        ([member("Job", conditions=condition("Failed"))], "error"),
        ([member("Job", conditions=condition("Complete"))], "warning"),
        ([member("Job", completionTime=LATE)], "warning"),
        ([member("MPIJob", completionTime=LATE, conditions=condition("Failed"))], "error"),
        ([member("JobSet", conditions=condition("Completed")), member("Job", "JobSet")], "warning"),
        (
            [member("CronJob", lastSuccessfulTime=LATE), member("Job", "CronJob", conditions=condition("Failed"))],
            "warning",
        ),
        (
            [
                member("CronJob", lastSuccessfulTime=EARLY),
                member("Job", "CronJob", conditions=condition("Failed", LATE)),
            ],
            "error",
        ),
    ],
)
def test_a_failed_pod_is_only_a_warning_once_its_job_has_succeeded(owners, severity):
    failed = probed(PASSED, exited(3), phase="Failed")
    failed["metadata"]["ownerReferences"] = [{"uid": owners[-1]["kind"]}]
    from_the_log = about(failed, all_checks()["pod-ended"].found(reason="anything"))
    family = family_of(owners[0], [*owners[1:], failed])
    findings = summarise([from_the_log, *status_findings(family, [])], pods_of_succeeded_jobs(family))
    assert {finding.severity for finding in findings} == {"ok", severity}
