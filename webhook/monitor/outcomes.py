"""What a pod's status says about its probe, in the terms in which we count and report it."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.faults.catalog.start_errors import NOT_ABOUT_GPUS
from webhook.faults.pod import events
from webhook.faults.pod.probe_cannot_start import Stranding
from webhook.faults.pod.reports import seconds_of, started_at
from webhook.faults.pod.start_errors import start_error_of
from webhook.faults.pod.verdicts import Verdict, all_verdicts, is_inline, statuses_of, verdicts_of
from webhook.kube.pod import containers_of, has_ended
from webhook.kube.pods import ContainerStatus, StoredPod, Terminated
from webhook.probe.causes import BUILD_OBJECTIONS

STARTED = "started"  # the verdict for an inline probe that let its workload start, since a pass there is silent
_HAS_RUN = ("Completed", "Error", "OOMKilled")  # the runtime's reasons for a container whose process did start
_LONGEST_BACK_OFF = 330  # seconds: the kubelet's 300, and time to start the container


class Outcome(NamedTuple):
    """A pod is counted once for each `metric` and `labels`."""

    metric: str  # empty if there is only an Event to write
    labels: tuple[str, ...]
    at: float  # when it last happened
    since: float  # the earliest that it can first have happened
    event: tuple[str, str] | None = None  # a reason and a message; the labels are then a node and a code


def outcomes_of(pod: StoredPod, stranding: Stranding | None) -> Iterator[Outcome]:
    node = pod["spec"].get("nodeName") or ""  # not the node in the termination message, which a tenant can write
    for verdict in all_verdicts(pod):
        report, at = verdict.report, _finished(pod, verdict)
        since = started_at(pod) if _status_of(pod, verdict).get("restartCount") else at
        yield Outcome("probes", (pod["metadata"]["namespace"], report.verdict), at, since)
        if report.verdict == "failed":
            event = events.FAILURE_REASON, events.failure_message(node, report)
            yield Outcome("failures", (node, events.failure_code(report)), at, since, event)
        elif report.code in BUILD_OBJECTIONS:
            event = events.BUILD_REASON, events.build_message(node, report)
            yield Outcome("builds", (node, report.code), at, since, event)
    if start := _workload_start(pod):
        yield Outcome("probes", (pod["metadata"]["namespace"], STARTED), *start)
    if stranding:
        event = events.STRANDING_REASON, events.stranding_message(node, stranding)
        yield Outcome("strandings", (node, stranding.code), _stuck_until(pod), started_at(pod), event)
    elif (error := start_error_of(pod)) and error.code not in NOT_ABOUT_GPUS:
        event = events.START_REASON, events.start_message(node, error)
        yield Outcome("", (node, error.code), _stuck_until(pod), started_at(pod), event)


def _workload_start(pod: StoredPod) -> tuple[float, float] | None:
    """When a container with the inline probe last started without a verdict, and the earliest that it can have."""
    silent = {container["name"] for container in containers_of(pod["spec"]) if is_inline(container)}
    silent -= {verdict.container for verdict in all_verdicts(pod)}
    for status in statuses_of(pod):
        state = status.get("state") or {}
        ended = state.get("terminated") or {}
        run = ended if ended.get("reason") in _HAS_RUN else state.get("running") or {}
        if status["name"] in silent and (began := run.get("startedAt")):
            return seconds_of(began), started_at(pod) if status.get("restartCount") else seconds_of(began)
    return None


def stuck_on(pod: StoredPod) -> str:
    """The code with which its probe keeps failing while the pod keeps its GPUs, if it does."""
    if has_ended(pod) or "deletionTimestamp" in pod["metadata"]:
        return ""
    failed = (it for it in verdicts_of(pod) if _stops_the_pod(pod, it) and not it.is_stale)
    return next((events.failure_code(it.report) for it in failed), "")


def lost_spans(pod: StoredPod, after: float) -> Iterator[tuple[float, float]]:
    """The start and end of each stretch that a failed probe has cost the pod since the one that ended at `after`."""
    failed = (it for it in all_verdicts(pod) if _stops_the_pod(pod, it))
    for verdict in sorted(failed, key=lambda it: it.finished_at):
        if (end := _finished(pod, verdict)) <= after:
            continue
        status = _status_of(pod, verdict)
        start = seconds_of(began) if (began := _run_of(pod, verdict).get("startedAt")) else end
        container = next(it for it in containers_of(pod["spec"]) if it["name"] == verdict.container)
        if start - after <= _LONGEST_BACK_OFF:
            start = after
        elif not (status.get("restartCount") or is_inline(container)):  # so nothing of the workload's has run
            start = started_at(pod)
        yield min(start, end), end
        after = end


def _stops_the_pod(pod: StoredPod, verdict: Verdict) -> bool:
    """Under `onFailure: warn`, a probe that fails exits with 0 and the workload runs."""
    return verdict.report.verdict == "failed" and verdict.is_exit and bool(_run_of(pod, verdict).get("exitCode"))


def _run_of(pod: StoredPod, verdict: Verdict) -> Terminated:
    status = _status_of(pod, verdict)
    runs = (state.get("terminated") for state in (status.get("state"), status.get("lastState")) if state)
    return next(run for run in runs if run and (run.get("finishedAt") or "") == verdict.finished_at)


def _status_of(pod: StoredPod, verdict: Verdict) -> ContainerStatus:
    return next(status for status in statuses_of(pod) if status["name"] == verdict.container)


def _finished(pod: StoredPod, verdict: Verdict) -> float:
    return seconds_of(verdict.finished_at) if verdict.finished_at else started_at(pod)


def _stuck_until(pod: StoredPod) -> float:
    return _ended(pod) if has_ended(pod) else float("inf")  # it is still happening


def _ended(pod: StoredPod) -> float:
    """When its last container ended, or when the pod was created if none ever started."""
    ends = (((status.get("state") or {}).get("terminated") or {}).get("finishedAt") for status in statuses_of(pod))
    return seconds_of(max(filter(None, ends), default=pod["metadata"]["creationTimestamp"]))
