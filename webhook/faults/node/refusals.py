"""Count, by node, the GPU pods that a kubelet refused for a reason of the node's own.

Only the kubelet writes a pod's `status.reason`, so unlike a termination message it needs no trial to be believed.
A tenant can still provoke a refusal, as by pinning a pod to a full node, so those that blame the pod are left out.
So are those that our own init container caused.
"""

from collections.abc import Container, Iterable
from datetime import datetime
from typing import NamedTuple

from webhook.faults.node.reported_failures import WINDOW
from webhook.faults.pod.gpus import gpu_containers
from webhook.faults.pod.reports import started_at
from webhook.faults.pod.start_errors import StartError, admission_error
from webhook.kube.pods import StoredPod
from webhook.policy.config import Config

_RACE = "kubelet-has-no-free-gpu"
_RACES_FORGIVEN = 2  # the scheduler can be ahead of a kubelet now and then


class Refusals(NamedTuple):
    pods: int
    error: StartError  # the latest of those that say the most
    first: float  # seconds since the epoch
    last: float


def refusals_by_node(
    pods: Iterable[StoredPod], config: Config, now: datetime, opted_in: Container[str] | None
) -> dict[str, Refusals]:
    """One record for each node, since a controller can leave thousands of refused pods behind."""
    by_node: dict[str, Refusals] = {}
    for pod in pods:
        error, node = admission_error(pod), pod["spec"].get("nodeName")
        if not (node and error and (error.is_fault or error.code == _RACE) and gpu_containers(pod, config)):
            continue
        if error.owner == "webhook":
            continue
        at = started_at(pod)
        # An error that we do not know may be the pod's doing, so it counts only where a report would.
        counts = error.owner == "node" or opted_in is None or pod["metadata"]["namespace"] in opted_in
        if counts and now.timestamp() - at < WINDOW.total_seconds():
            seen = by_node.get(node, Refusals(0, error, at, at))
            shown = error if (_weight(error), at) >= (_weight(seen.error), seen.last) else seen.error
            by_node[node] = Refusals(seen.pods + 1, shown, min(at, seen.first), max(at, seen.last))
    return {node: it for node, it in by_node.items() if it.error.is_fault or it.pods > _RACES_FORGIVEN}


def _weight(error: StartError) -> tuple[bool, bool]:
    return error.is_fault, error.owner == "node"
