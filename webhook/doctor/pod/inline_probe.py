"""Results of the probe that are not in a pod's status: inline verdicts in logs, and `watch` failures in Events."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from webhook.doctor.node.trials import suspecting
from webhook.faults.pod.verdicts import ending_of, is_inline, only_warns, statuses_of, verdicts_of
from webhook.kube.client.pod_exec import Outcome
from webhook.kube.containers import ContainerSpec
from webhook.kube.objects import Event
from webhook.kube.pod import containers_of
from webhook.kube.pods import ContainerStatus, StoredPod
from webhook.kube.times import parse_time
from webhook.policy.rules.probe.delivery import launcher_in
from webhook.policy.rules.probe.hook import is_hooked
from webhook.probe import termination
from webhook.probe.causes import CAUSES, GPU_READY
from webhook.probe.inline.delivery import HOOK
from webhook.report.codes import check
from webhook.report.finding import Finding

_LOADERS_COMPLAINT = f"/{HOOK}' cannot be loaded as audit interface"
_LAUNCHERS_COMPLAINT = "gpu-admission probe: the GPU was not checked"
_CANNOT_RUN = "gpu-admission: cannot run the container's command "
_OUR_LINE = "gpu-admission probe: "
_AT_THE_START = timedelta(minutes=1)  # a log that begins this soon after its container has not been rotated
_SILENT_FOR = timedelta(seconds=10)  # a probe logs what it waits for after half of this
_KILLED = (137, 143)  # the exit codes of SIGKILL and SIGTERM
_USAGE = 2  # the exit code of a launcher from before 0.3.0, which has no --hook-status

NOT_IN_LOG = check(
    "probe-verdict-not-in-log", "skipped", 'the log of container "{container}" does not show a verdict: {reason}'
)
HOOK_UNKNOWN = check(
    "probe-hook-unknown",
    "skipped",
    'container "{container}" has logged no warning, but only the container can tell whether the loader hook ran '
    "the probe: {reason}",
    "if that was refused, ask for get and create on pods/exec in this namespace",
)
NO_VERDICT = check(
    "probe-gave-no-verdict",
    "warning",
    'container "{container}" was not probed: the probe could not start, crashed or did not end in time',
    "see the first lines of `kubectl logs{of_pod} -c {container}`; a library in /etc/ld.so.preload can cause this",
)
HOOK_NOT_LOADED = check(
    "probe-hook-not-loaded",
    "warning",
    'container "{container}" was not probed: the loader hook could not be loaded',
    "upgrade probe.image if it is older than the webhook, and check that the node does not mount the kubelet's "
    "folder noexec; or set probe.loaderHook: false",
)
HOOK_NOT_RUN = check(
    "probe-hook-not-run",
    "warning",
    'container "{container}" was not probed{doubt}: the loader hook does not run in a static, musl or setuid '
    "entrypoint",
    "copy its image's entrypoint into `command`",
)
LOG_UNREAD = check(
    "probe-log-unread",
    "skipped",
    'did not read the verdict in the log of container "{container}": {reason}',
    "if that was refused, ask for get on pods/log in this namespace",
)
LOGS_LIMITED = check(
    "probe-logs-limited",
    "skipped",
    "read the verdict in {read} of {all} containers' logs",
    "name a pod to read its own",
)
WATCH_FAILING = check(
    "watch-failing", "error", 'the watch on container "{container}" is failing: {cause}{doubt}', "{fix}"
)
WATCH_FAILED = check(
    "watch-failed-earlier", "warning", 'the watch on container "{container}" failed earlier: {cause}{doubt}', "{fix}"
)


def logs_to_read(pod: StoredPod) -> list[str]:
    """The containers with an inline probe that have started, and whose verdict is not in the pod's status."""
    known = {verdict.container for verdict in verdicts_of(pod) if not verdict.is_stale}
    inline = {container["name"] for container in containers_of(pod["spec"]) if is_inline(container)} - known
    return [status["name"] for status in statuses_of(pod) if status["name"] in inline and _has_a_log(status)]


def _has_a_log(status: ContainerStatus) -> bool:
    ended = ending_of(status)
    return _is_running(status) or (bool(ended) and ended.get("reason") not in ("StartError", "ContainerStatusUnknown"))


def _is_running(status: ContainerStatus) -> bool:
    return "running" in (status.get("state") or {})


def started_at(status: ContainerStatus) -> datetime | None:
    """When the container's latest run began."""
    started = ((status.get("state") or {}).get("running") or ending_of(status)).get("startedAt")
    return parse_time(started) if started else None


def has_outlasted_probe(status: ContainerStatus, now: datetime) -> bool:
    """Whether the container has got so far that, if its probe has logged nothing, the workload has started."""
    started, ended = started_at(status), ending_of(status)
    if ended and ended.get("exitCode") not in _KILLED:
        return True
    until = parse_time(finished) if (finished := ended.get("finishedAt")) else now
    return not started or until - started >= _SILENT_FOR


def is_silent(log: str) -> bool:
    """Whether neither the probe nor its loader hook has written to the log, as after a pass."""
    return _OUR_LINE not in log and _LOADERS_COMPLAINT not in log


def complaint_in(log: str, container: str) -> Finding | None:
    """What the launcher or the loader wrote, if it says that the container runs unprobed."""
    if _LAUNCHERS_COMPLAINT in log:
        return NO_VERDICT.found(container=container)
    return HOOK_NOT_LOADED.found(container=container) if _LOADERS_COMPLAINT in log else None


def command_error_in(log: str) -> str:
    """The launcher starts a wrapped command, so it reports a missing one in the runtime's place."""
    line = next((line for line in log.splitlines() if line.startswith(_CANNOT_RUN)), "")
    return line and f"exec: {line.removeprefix(_CANNOT_RUN)}"


class Questions(NamedTuple):
    """Further requests about a container, which are made only if its log leaves a doubt."""

    log_start: Callable[[], datetime | None]  # when the first line was written that the kubelet still serves
    hook_status: Callable[[], Outcome]  # of `launch --hook-status`; if that could not run, the output says why


def without_verdict(
    container: ContainerSpec, status: ContainerStatus, log: str, now: datetime, ask: Questions
) -> Finding:
    """For a log that does not begin with a verdict. Since 0.3.0, that is what a pass looks like."""
    name, is_running = container["name"], _is_running(status)
    if complaint := complaint_in(log, name):
        return complaint
    if not (is_silent(log) and (log or has_outlasted_probe(status, now))):
        reason = "the probe may still be running" if is_running else "it may have been killed during the probe"
        return NOT_IN_LOG.found(container=name, reason=reason)
    answer = Outcome(None, "it no longer runs")
    if is_running and (is_hooked(container) or not log):
        answer = ask.hook_status()
    if answer.exit_code == _USAGE:
        return _without_old_verdict(container, status, log, ask)
    if is_hooked(container) and (word := answer.output.strip()) != "ran":
        if word == "not-run":
            return HOOK_NOT_RUN.found(container=name, doubt="")
        return HOOK_UNKNOWN.found(container=name, reason=word if answer.exit_code is None else "it does not know")
    if log and only_warns(container) and _may_be_rotated(status, ask):
        return NOT_IN_LOG.found(container=name, reason="the log may have been rotated, and the probe only warns here")
    message = f'the probe let container "{name}" start, and its log opens with no warning'
    return Finding.plain(GPU_READY.code, "ok", message)


def _without_old_verdict(container: ContainerSpec, status: ContainerStatus, log: str, ask: Questions) -> Finding:
    """A probe from before 0.3.0 logs a pass too, so a log that is whole and has no verdict was not probed."""
    name = container["name"]
    if log and _may_be_rotated(status, ask):
        return NOT_IN_LOG.found(container=name, reason="the log may have been rotated")
    if is_hooked(container):
        return HOOK_NOT_RUN.found(container=name, doubt="" if log else ", unless the probe is still running")
    return NOT_IN_LOG.found(container=name, reason="the probe may still be running")


def _may_be_rotated(status: ContainerStatus, ask: Questions) -> bool:
    started, first_line = started_at(status), ask.log_start()
    return not (started and first_line and first_line - started <= _AT_THE_START)


def watch_findings(pod: StoredPod, events: Sequence[Event]) -> Iterator[Finding]:
    """Anybody in the namespace can write an Event, so take only the code from it, and use our own text."""
    watched = {container["name"] for container in containers_of(pod["spec"]) if launcher_in(container)}
    latest = {
        event["involvedObject"].get("fieldPath", "").partition("{")[2].removesuffix("}"): cause
        for event in events
        if event.get("reason") == "Unhealthy"
        and (report := termination.parse(event.get("message") or ""))
        and (cause := CAUSES.get(report.code))
        and cause.verdict == "failed"
    }
    for status in statuses_of(pod):
        if status["name"] in watched and (cause := latest.get(status["name"])):
            has_recovered = status.get("ready") or pod["status"].get("phase") == "Succeeded"
            check = WATCH_FAILED if has_recovered else WATCH_FAILING
            finding = check.found(container=status["name"], cause=cause.message, doubt="", fix=cause.fix)
            yield finding if cause.owner == "pod" else suspecting(finding, cause)
