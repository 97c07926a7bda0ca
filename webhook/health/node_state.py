"""What tenants' pods and Events report of each node. None of it is proof; see `node_health` for that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

from webhook.health.events import loss_in, probe_failure_in, time_of
from webhook.health.reports import gpu_pod, lost_gpu_in, may_be_the_nodes
from webhook.health.start_errors import start_error_of
from webhook.health.verdicts import all_verdicts
from webhook.kube.times import parse_time
from webhook.policy.config import Config
from webhook.policy.demand import demand_of
from webhook.policy.facts import NO_CLUSTER
from webhook.policy.pod import containers_of
from webhook.policy.rules.probe.delivery import launcher_in
from webhook.probe.causes import CAUSES, Cause

if TYPE_CHECKING:
    from webhook.kube.objects import Event
    from webhook.kube.pods import StoredPod

WINDOW = timedelta(hours=24)  # long enough for a nightly job, yet it ignores failed pods left from months ago
REPEATED = 2  # the number of failures that makes a node suspect


class ProbeRun(NamedTuple):
    node: str
    pod: tuple[str, str]  # namespace and name
    cause: Cause
    at: datetime
    times: int = 1  # how many runs of that pod's probe ended this way
    is_event: bool = False
    is_loss: bool = False  # the watch failed, in a container that was running


class NodeState(NamedTuple):
    """The recent probes of a node on which at least one failed, or a running pod lost its GPU."""

    failures: int
    cause: Cause  # of the latest failure or, with none, of the latest loss
    has_passed_since: bool  # at least once for every two failures, so that one pass does not outweigh many
    first: datetime
    last: datetime
    is_only_in_events: bool
    losses: tuple[ProbeRun, ...] = ()  # one for each pod, the latest last

    @property
    def is_suspect(self) -> bool:
        return self.failures >= REPEATED

    @property
    def is_failing(self) -> bool:
        """Whether the failures repeat, blame the node, show in a pod, and have not been followed by passes."""
        return self.is_suspect and self.cause.owner == "node" and not (self.has_passed_since or self.is_only_in_events)


def asks_for_a_gpu(pod: StoredPod, config: Config) -> bool:
    """Any DRA claim counts, since few may read what a claim is for."""
    demand = demand_of(pod, pod["metadata"].get("namespace", ""), config, NO_CLUSTER, allow_variable=False)
    return any(container.wants_gpu or container.unknown_claims for container in demand.containers)


def runs_in_pods(pods: Iterable[StoredPod], config: Config) -> Iterator[ProbeRun]:
    """A tenant can write any termination message, so unknown codes and pods with no GPU are left out."""
    for pod in pods:
        metadata, node = pod["metadata"], pod["spec"].get("nodeName")
        if not (node and asks_for_a_gpu(pod, config)):
            continue
        name, verdicts = (metadata["namespace"], metadata["name"]), list(all_verdicts(pod))
        for verdict in verdicts:
            if (cause := CAUSES.get(verdict.report.code)) and cause.verdict == verdict.report.verdict:
                at = parse_time(verdict.finished_at or metadata["creationTimestamp"])
                yield ProbeRun(node, name, cause, at, verdict.runs)
        # The kubelet's own refusals are not reports; `refusals` counts those.
        error = None if verdicts else start_error_of(pod)
        if error and error.is_fault and error.stage == "container" and (found := gpu_pod(pod)):
            at = datetime.fromtimestamp(found.at, UTC)
            yield ProbeRun(node, name, Cause("failed", error.code, "node", error.message, error.fix), at)


def runs_in_events(events: Iterable[Event]) -> Iterator[ProbeRun]:
    for event in events:
        loss = loss_in(event)
        if (report := loss or probe_failure_in(event)) and report.node and report.pod:
            pod, at = (event["metadata"]["namespace"], report.pod), parse_time(time_of(event))
            yield ProbeRun(report.node, pod, report.cause, at, is_event=True, is_loss=bool(loss))


def losses_in_kubelet_events(
    events: Iterable[Event], list_pods: Callable[[], Iterable[StoredPod]], config: Config
) -> Iterator[ProbeRun]:
    """Our own Event is written once and expires. The kubelet's is renewed for as long as the watch fails."""
    lost = {
        (event["metadata"]["namespace"], event["involvedObject"].get("uid")): (CAUSES[code], at)
        for at, code, event in sorted(_with_losses(events), key=lambda found: found[0])
    }
    for pod in list_pods() if lost else ():
        metadata, node = pod["metadata"], pod["spec"].get("nodeName")
        loss = lost.get((metadata["namespace"], metadata["uid"]))
        if loss and node and any(map(launcher_in, containers_of(pod["spec"]))) and asks_for_a_gpu(pod, config):
            yield ProbeRun(node, (metadata["namespace"], metadata["name"]), *loss, is_event=True, is_loss=True)


def _with_losses(events: Iterable[Event]) -> Iterator[tuple[datetime, str, Event]]:
    for event in events:
        if code := lost_gpu_in(event):
            yield parse_time(time_of(event)), code, event


def node_states(runs: Iterable[ProbeRun], now: datetime) -> dict[str, NodeState]:
    """The state of each node with a recent failure. Failures that are the pod's own fault do not count."""
    failed: defaultdict[str, list[ProbeRun]] = defaultdict(list)
    passes: defaultdict[str, list[datetime]] = defaultdict(list)
    for run in runs:
        if now - run.at >= WINDOW:
            continue
        if run.cause.verdict == "passed":
            passes[run.node].append(run.at)
        elif may_be_the_nodes(run.cause):
            failed[run.node].append(run._replace(at=min(run.at, now)))  # an Event can claim any time
    return {node: _state(failures, passes[node]) for node, failures in failed.items()}


def _state(runs: list[ProbeRun], passes: list[datetime]) -> NodeState:
    runs = sorted(runs, key=lambda run: (run.at, run.cause.code))
    failures = [run for run in runs if not run.is_loss]
    # A pod's status and its Events report the same failures, so each pod counts with its highest number only.
    by_pod: dict[tuple[str, str], int] = {}
    for run in failures:
        by_pod[run.pod] = max(run.times, by_pod.get(run.pod, 0))
    losses = sorted({run.pod: run for run in runs if run.is_loss}.values(), key=lambda run: run.at)
    count, latest = sum(by_pod.values()), (failures or runs)[-1]
    has_passed_since = 2 * sum(at > latest.at for at in passes) >= count
    is_only_in_events = all(run.is_event for run in runs)
    return NodeState(count, latest.cause, has_passed_since, runs[0].at, runs[-1].at, is_only_in_events, tuple(losses))
