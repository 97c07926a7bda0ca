"""For `doctor POD`: what the nodes, other pods and our trials add. A tenant is told only what they may read."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from webhook.doctor.installed import installed_config, own_namespace
from webhook.doctor.node import trials as faults
from webhook.doctor.pending.node_filters import Fleet, Machine
from webhook.doctor.pending.run import Pending
from webhook.doctor.pod.codes import UNSCHEDULABLE
from webhook.doctor.pod.hidden_mps import hidden_mps
from webhook.doctor.pod.workload import Sighting
from webhook.doctor.reader import RefusedError
from webhook.doctor.scheduler_view import SchedulerView
from webhook.doctor.survey import Survey
from webhook.faults.node.state import NodeHealth, gpus_of, health_of, trials_by_node
from webhook.faults.node.trials import TAINT_KEY
from webhook.faults.pod.start_errors import kubelet_refusal
from webhook.kube.client.api import Api, ClusterError
from webhook.kube.pods import StoredPod
from webhook.policy.cluster.node_index import NodeIndex
from webhook.policy.cluster.scheduling import selected_nodes
from webhook.policy.config import Config


class _Nodes(NamedTuple):
    health: dict[str, NodeHealth]
    machines: list[Machine]
    config: Config


def with_node_health(api: Api, seen: Iterable[Sighting], pods: Sequence[StoredPod]) -> list[Sighting]:
    """`pods` are all of one namespace."""
    view = SchedulerView(api, pods[0]["metadata"]["namespace"] if pods else "")
    seen = [*seen, *(Sighting.of(pod, finding) for pod in pods for finding in hidden_mps(pod, view.node_labels))]
    reasons = {it.pod: it.finding.message for it in seen if it.finding.code == UNSCHEDULABLE.code}
    waiting = [pod for pod in pods if pod["metadata"]["name"] in reasons or kubelet_refusal(pod) == "node-full"]
    if not (waiting or any(faults.is_unconfirmed(it.finding) or "cordon" in it.finding.fix for it in seen)):
        return seen
    try:
        nodes = _read_nodes(Survey(api))
    except (RefusedError, ClusterError):
        by_taint = faults.BEHIND_TAINT.found(nodes="a node")  # older schedulers name the taint
        obstacles = [Sighting(pod, "", by_taint) for pod, reason in reasons.items() if TAINT_KEY in reason]
        pending = Pending(view, None, Config())
    else:
        health = nodes.health
        seen = [
            it._replace(finding=faults.with_node(it.finding, health[it.node])) if it.node in health else it
            for it in seen
        ]
        obstacles = list(_obstacles(waiting, nodes))
        pending = Pending(view, Fleet(nodes.machines), nodes.config)
    unscheduled = [(pod, reasons[name]) for pod in waiting if (name := pod["metadata"]["name"]) in reasons]
    return list(_with_causes(seen, obstacles, pending, unscheduled)) if unscheduled else [*seen, *obstacles]


def _with_causes(
    seen: list[Sighting], obstacles: list[Sighting], pending: Pending, pods: list[tuple[StoredPod, str]]
) -> Iterator[Sighting]:
    """A pod's cause follows its `pod-unschedulable`, and takes the place of that finding's general advice."""
    causes = {pod["metadata"]["name"]: cause for pod, cause in pending.causes(pods)}
    explained = {it.pod: it.finding for it in obstacles} | causes
    for it in seen:
        if it.finding.code == UNSCHEDULABLE.code and it.pod in explained:
            yield it._replace(finding=it.finding._replace(fix=f"see {explained[it.pod].code}"))
            if it.pod in causes:
                yield it._replace(finding=causes[it.pod])
        else:
            yield it
    yield from obstacles
    yield from (Sighting.of(pod, finding) for pod, finding in pending.autoscaling(pod for pod, _ in pods))


def _read_nodes(survey: Survey) -> _Nodes:
    config, trials = installed_config(survey)[0], trials_by_node(())
    with suppress(RefusedError):
        if namespace := own_namespace(survey):
            trials = trials_by_node(survey.trials(namespace))
    nodes = _Nodes({}, [], config)
    for node in survey.nodes():
        name = node["metadata"]["name"]
        nodes.health[name] = health_of(name, gpus_of(node, config), trials[name], None)
        nodes.machines.append(Machine.of(node))
    return nodes


def _obstacles(pods: Iterable[StoredPod], nodes: _Nodes) -> Iterator[Sighting]:
    faulty = {it.name: it.node for it in nodes.machines if nodes.health[it.name].state == "faulty"}
    index = NodeIndex().updated(faulty)
    for pod in pods:
        selected = selected_nodes(pod["spec"], index)
        allowed = (nodes.health[name] for name in faulty if selected & index.named(name))
        yield from (Sighting.of(pod, finding) for finding in faults.in_the_way(pod, allowed))
