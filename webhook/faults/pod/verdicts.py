"""The probe's verdicts, read back from a pod's status.

With the `inline` placement, the probe runs in the workload's container and shares its termination message and exit
code. It writes the message only when it fails, or objects to the workload's build. Under `FallbackToLogsOnError` the
kubelet may fill the message from the log instead, so a pass found there says nothing about why the container ended.
"""

from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from webhook.faults.pod.redaction import redacted
from webhook.kube.containers import ContainerSpec
from webhook.kube.objects import Explained
from webhook.kube.pod import containers_of
from webhook.kube.pods import ContainerState, ContainerStatus, StoredPod, Terminated
from webhook.policy.rules.probe import hook
from webhook.policy.rules.probe.container import is_probe, runs_probe
from webhook.probe import notes, termination
from webhook.probe.causes import BUILD_OBJECTIONS, CAUSES
from webhook.probe.main import EXIT_CODES


class Verdict(NamedTuple):
    container: str
    report: termination.Report  # a tenant can write this; it is cut to length and made printable
    finished_at: str
    runs: int  # how many runs are taken to have ended with this verdict
    is_exit: bool  # the container's exit code is the probe's, not the workload's
    is_stale: bool  # the probe ran inline, and the container has restarted since


def verdicts_of(pod: StoredPod) -> list[Verdict]:
    """The latest verdict of each container that runs the probe. A restarting container keeps its last one."""
    return list({verdict.container: verdict for verdict in all_verdicts(pod)}.values())


def all_verdicts(pod: StoredPod) -> Iterator[Verdict]:
    """The verdicts of each container's last two runs, the earlier first. The kubelet keeps no more than two."""
    probing = {container["name"]: container for container in containers_of(pod["spec"]) if runs_probe(container)}
    for status in statuses_of(pod):
        if container := probing.get(status["name"]):
            yield from _container_verdicts(container, status)


def redacted_report(report: termination.Report, container: ContainerSpec) -> termination.Report:
    """The words that the message takes from our own table are left whole."""
    ours = cause.message if (cause := CAUSES.get(report.code)) and report.message.startswith(cause.message) else ""
    return report._replace(message=ours + redacted(report.message.removeprefix(ours), [container]))


def is_pass_with_warning(report: termination.Report) -> bool:
    return report.verdict == "passed" and bool(report.notes & notes.WARNINGS)


def is_inline(container: ContainerSpec) -> bool:
    return runs_probe(container) and not is_probe(container)


def statuses_of(pod: StoredPod) -> list[ContainerStatus]:
    status = pod.get("status") or {}
    return [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]


def ending_of(status: ContainerStatus) -> Terminated:
    """How a container's latest run ended; empty if it is running, or has not run."""
    state = status.get("state") or {}
    last: ContainerState = (status.get("lastState") or {}) if state.get("waiting") else {}
    return state.get("terminated") or last.get("terminated") or {}


def waiting_of(status: ContainerStatus) -> Explained:
    """Why a container is waiting; empty if it is not."""
    return (status.get("state") or {}).get("waiting") or {}


def reason_of(state: Explained) -> str:
    """The `reason` and `message` of a container's state, a pod's status or an Event, as one text."""
    return ": ".join(filter(None, (state.get("reason"), (state.get("message") or "").strip())))


def _container_verdicts(container: ContainerSpec, status: ContainerStatus) -> Iterator[Verdict]:
    name, restarts = status["name"], status.get("restartCount", 0)
    state, last = status.get("state") or {}, status.get("lastState") or {}
    for run, runs in (last, max(restarts, 1)), (state, restarts + 1):
        ended = run.get("terminated") or {}
        if not (report := termination.parse(ended.get("message") or "")):
            continue
        report = redacted_report(report, container)
        at = ended.get("finishedAt") or ""
        if not is_inline(container):  # an init container restarts only after failing, so its earlier runs count too
            yield Verdict(name, report, at, runs, is_exit=True, is_stale=False)
        elif report.verdict == "failed" or report.code in BUILD_OBJECTIONS:
            is_warning = report.verdict != "failed" or only_warns(container)
            if is_warning or ended.get("exitCode") == EXIT_CODES.get(report.owner):
                is_stale = run is last and "waiting" not in state
                yield Verdict(name, report, at, runs=1, is_exit=not is_warning, is_stale=is_stale)


def only_warns(container: ContainerSpec) -> bool:
    words = hook.options_of(container) or container.get("command") or ()
    return ("--on-failure", "warn") in pairwise(takewhile(lambda word: word != "--", words))
