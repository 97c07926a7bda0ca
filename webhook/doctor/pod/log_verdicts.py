"""What the start of each GPU container's log says about its inline probe."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from http import HTTPStatus

from webhook.doctor.kubelets import Kubelets, named, why_unread
from webhook.doctor.pod.inline_probe import (
    LOG_UNREAD,
    LOGS_LIMITED,
    Questions,
    command_error_in,
    logs_to_read,
    without_verdict,
)
from webhook.doctor.pod.start_errors import start_finding
from webhook.doctor.pod.status import verdict_finding
from webhook.doctor.pod.subject import Subject, ask_each
from webhook.doctor.pod.workload import about
from webhook.faults.pod.gpus import gpu_containers
from webhook.faults.pod.start_errors import explain
from webhook.faults.pod.verdicts import ending_of, redacted_report, statuses_of
from webhook.kube.client.api import ClusterError
from webhook.kube.client.pod_exec import Outcome
from webhook.kube.pod import containers_of
from webhook.kube.pods import StoredPod
from webhook.policy.rules.probe.delivery import launcher_in
from webhook.probe import termination
from webhook.report.finding import Finding

_CANNOT_RUN = (126, 127)  # the launcher's exit codes, as a shell's, for a command that it cannot run


def check_logs(subject: Subject) -> Iterator[Finding]:
    def ask(target: tuple[StoredPod, str]) -> Iterator[Finding]:
        (pod, container), kubelets = target, subject.reader.kubelets
        questions = Questions(partial(kubelets.log_start, named(*target)), partial(_hook_status, kubelets, *target))
        try:
            finding = log_finding(pod, container, kubelets.log_head(named(*target)), subject.now, questions)
        except ClusterError as error:
            finding = LOG_UNREAD.found(container=container, reason=why_unread(error))
        yield about(pod, finding)

    pods = (pod for pod in subject.pods if gpu_containers(pod, any_device=True))
    return ask_each([(pod, container) for pod in pods for container in logs_to_read(pod)], ask, LOGS_LIMITED)


def log_finding(pod: StoredPod, container: str, log: str, now: datetime, ask: Questions) -> Finding:
    """What the start of a container's log says about the inline probe."""
    spec = next(spec for spec in containers_of(pod["spec"]) if spec["name"] == container)
    status = next(status for status in statuses_of(pod) if status["name"] == container)
    if ending_of(status).get("exitCode") in _CANNOT_RUN and (error := command_error_in(log)):
        return start_finding(pod, explain(pod, "container", error, container))
    if report := termination.parse_log(log):
        return verdict_finding(redacted_report(report, spec))
    return without_verdict(spec, status, log, now, ask)


def _hook_status(kubelets: Kubelets, pod: StoredPod, container: str) -> Outcome:
    if not (launcher := next(launcher_in(spec) for spec in containers_of(pod["spec"]) if spec["name"] == container)):
        return Outcome(None, "it does not mount the probe's files")
    try:
        return kubelets.execute(pod, container, (launcher, "--hook-status"))
    except ClusterError as error:
        return Outcome(None, "you may not exec into the pod" if error.status == HTTPStatus.FORBIDDEN else str(error))
