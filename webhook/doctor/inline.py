"""Results of the probe that are not in a pod's status: inline verdicts in logs, and `watch` failures in Events."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from webhook.doctor.checks import Finding, check
from webhook.doctor.faults import UNCONFIRMED, advice
from webhook.health.verdicts import ending_of, is_inline, statuses_of, verdicts_of
from webhook.kube.times import parse_time
from webhook.policy.pod import containers_of
from webhook.policy.rules.probe.delivery import launcher_in
from webhook.policy.rules.probe.hook import is_hooked
from webhook.probe import termination
from webhook.probe.causes import CAUSES
from webhook.probe.delivery import HOOK

if TYPE_CHECKING:
    from webhook.kube.containers import ContainerSpec
    from webhook.kube.objects import Event
    from webhook.kube.pods import ContainerStatus, StoredPod

LOG_BYTES = termination.KUBELET_LIMIT  # `termination.parse` reads no more than this
_LOADERS_COMPLAINT = f"/{HOOK}' cannot be loaded as audit interface"
_LAUNCHERS_COMPLAINT = "gpu-admission probe: the GPU was not checked"
_AT_THE_START = timedelta(minutes=1)  # a log that begins this soon after its container has not been rotated

NOT_IN_LOG = check(
    "probe-verdict-not-in-log",
    "skipped",
    'the log of container "{container}" does not start with a verdict: the probe is still running or could not '
    "start, or the log has been rotated",
)
NO_VERDICT = check(
    "probe-gave-no-verdict",
    "warning",
    'container "{container}" was not probed: the probe could not start, crashed or did not end in time',
    "see the first lines of `kubectl logs -c {container}`; a library in /etc/ld.so.preload can cause this",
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
    'container "{container}" was not probed{doubt}: its log has no verdict, and the loader hook does not run in a '
    "static, musl or setuid entrypoint",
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
    "read the verdict in {read} of {logs} containers' logs",
    "name a pod to read its own",
)
WATCH_FAILING = check("watch-failing", "error", 'the watch on container "{container}" is failing: {cause}', "{fix}")
WATCH_FAILED = check(
    "watch-failed-earlier", "warning", 'the watch on container "{container}" failed earlier: {cause}', "{fix}"
)


def logs_to_read(pod: StoredPod) -> list[str]:
    """The containers with an inline probe that have started, and whose verdict is not in the pod's status."""
    known = {verdict.container for verdict in verdicts_of(pod) if not verdict.is_stale}
    inline = {container["name"] for container in containers_of(pod["spec"]) if is_inline(container)} - known
    return [
        status["name"]
        for status in statuses_of(pod)
        if status["name"] in inline and (status.get("lastState") or (status.get("state") or {}).keys() - {"waiting"})
    ]


def report_in(log: str) -> termination.Report | None:
    """An older probe logs several lines, ending with `bypass:`. Anything after the probe's output is the workload's."""
    return termination.parse(log.partition("\nbypass: ")[0])


def why_no_verdict(
    container: ContainerSpec, status: ContainerStatus, log: str, log_start: Callable[[], datetime | None]
) -> Finding:
    """For a log that does not begin with a verdict. `log_start` asks when its first line was written."""
    name, running = container["name"], (status.get("state") or {}).get("running")
    if _LAUNCHERS_COMPLAINT in log:
        return NO_VERDICT.found(container=name)
    if not is_hooked(container):
        return NOT_IN_LOG.found(container=name)
    if _LOADERS_COMPLAINT in log:
        return HOOK_NOT_LOADED.found(container=name)
    if not log:
        doubt = ", unless it was stopped during the probe" if running is None else ", unless the probe is still running"
        return HOOK_NOT_RUN.found(container=name, doubt=doubt)
    started, first_line = (running or ending_of(status)).get("startedAt"), log_start()
    if started and first_line and first_line - parse_time(started) <= _AT_THE_START:
        return HOOK_NOT_RUN.found(container=name, doubt="")
    return NOT_IN_LOG.found(container=name)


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
            note, fix = ("", cause.fix) if cause.owner == "pod" else (UNCONFIRMED, advice(cause))
            yield check.found(container=status["name"], cause=cause.message + note, fix=fix)
