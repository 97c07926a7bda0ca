"""A tenant's pod as a report that its node's GPU is broken.

A tenant can fake every one of these, so a report proves nothing. It only makes us test the node with pods of our own.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from webhook.health.start_errors import admission_error, container_error, kubelet_refusal
from webhook.health.verdicts import Verdict, ending_of, is_inline, statuses_of, verdicts_of
from webhook.kube.quantity import parse_quantity
from webhook.kube.times import parse_time
from webhook.policy.pod import (
    annotations_of,
    containers_of,
    has_ended,
    is_device,
    is_pinned,
    labels_of,
    limits_of,
)
from webhook.probe import termination
from webhook.probe.causes import BUILD_OBJECTIONS, CAUSES, Cause

if TYPE_CHECKING:
    from webhook.kube.objects import Event, OwnerReference
    from webhook.kube.pods import StoredPod

# Their pods are interchangeable. A Job would count an eviction as a failure, and a DaemonSet comes straight back.
_REPLACES_PODS = ("ReplicaSet", "StatefulSet", "ReplicationController")
# Words in the label or annotation by which Volcano, KAI, Kueue, coscheduling and LeaderWorkerSet mark a gang.
_GANG_MARKS = ("pod-group", "group-name", "leaderworkerset")
_LONGEST_BACK_OFF = 300  # seconds; the kubelet's starts at 10 and doubles
_START_SECONDS = 15  # allowed for each start of a container, on top of the probe's own time


class GpuPod(NamedTuple):
    """A pod on a node that asks for a device, and what it reports."""

    uid: str
    namespace: str
    name: str
    node: str
    devices: tuple[str, ...]  # the extended resources that it asks for; the config says which are GPUs
    controller: str  # a uid, or empty
    code: str = ""  # of the fault that it reports, if any
    at: float = 0  # when, in seconds since the epoch
    is_stuck: bool = False  # it keeps the GPU by retrying, its workload never ran, and its controller would replace it
    is_leaving: bool = False
    was_crowded_out: bool = False  # it was pinned to the node, which had no GPU free


def gpu_pod(pod: StoredPod) -> GpuPod | None:
    metadata, spec = pod["metadata"], pod["spec"]
    limits = (item for container in containers_of(spec) for item in limits_of(container).items())
    devices = tuple(dict.fromkeys(name for name, count in limits if is_device(name) and parse_quantity(count)))
    if not (devices and (node := spec.get("nodeName"))):
        return None
    owners = metadata.get("ownerReferences") or ()
    controller: OwnerReference = next((owner for owner in owners if owner.get("controller")), None) or {}
    names = metadata["uid"], metadata["namespace"], metadata["name"], node
    found = GpuPod(*names, devices, controller.get("uid", ""), is_leaving="deletionTimestamp" in metadata)
    started = seconds_of((pod.get("status") or {}).get("startTime") or metadata["creationTimestamp"])

    if refusal := admission_error(pod):
        return found._replace(code=refusal.fault_code, at=started, was_crowded_out=kubelet_refusal(pod) == "node-full")
    is_replaceable = controller.get("kind") in _REPLACES_PODS and not (has_ended(pod) or _must_stay(pod))
    for verdict in verdicts_of(pod):
        if blames_the_node(verdict.report) and not verdict.is_stale:
            at = seconds_of(verdict.finished_at) if verdict.finished_at else started
            is_stuck = is_replaceable and verdict.is_exit and _workload_never_ran(pod, verdict, started)
            return found._replace(code=verdict.report.code, at=at, is_stuck=is_stuck)
    for status in statuses_of(pod):
        if (error := container_error(pod, status)) and error.is_fault:
            at = seconds_of(finished) if (finished := ending_of(status).get("finishedAt")) else started
            return found._replace(code=error.fault_code, at=at, is_stuck=is_replaceable and _has_never_started(pod))
    return found


def blames_the_node(report: termination.Report) -> bool:
    """By our own table of codes, since the owner in the message is the tenant's to write."""
    cause = CAUSES.get(report.code)
    return report.verdict == "failed" and cause is not None and may_be_the_nodes(cause)


def may_be_the_nodes(cause: Cause) -> bool:
    """Whether it is a failure that may mean a faulty node. A build that does not suit the node is not one."""
    return cause.verdict == "failed" and cause.owner != "pod" and cause.code not in BUILD_OBJECTIONS


def lost_gpu_in(event: Event) -> str | None:
    """The probe's code, if this is the kubelet's Event for a watch that found its GPU gone."""
    report = termination.parse(event.get("message") or "") if event.get("reason") == "Unhealthy" else None
    return report.code if report and blames_the_node(report) else None


def seconds_of(timestamp: str) -> float:
    return parse_time(timestamp).timestamp()


def _must_stay(pod: StoredPod) -> bool:
    """Whether its replacement would come back to this node, or its going would restart a whole gang."""
    spec, keys = pod["spec"], (*labels_of(pod), *annotations_of(pod))
    choice = str([spec.get("nodeSelector"), (spec.get("affinity") or {}).get("nodeAffinity")])
    names_its_node = is_pinned(pod) or "kubernetes.io/hostname" in choice or "metadata.name" in choice
    return names_its_node or "workloadRef" in spec or any(mark in key for key in keys for mark in _GANG_MARKS)


def _has_never_started(pod: StoredPod) -> bool:
    """A pod is Pending again after its node reboots, but its containers then have an earlier run."""
    statuses = pod["status"].get("containerStatuses") or ()
    return pod["status"].get("phase") == "Pending" and not any(status.get("lastState") for status in statuses)


def _workload_never_ran(pod: StoredPod, verdict: Verdict, started: float) -> bool:
    container = next(spec for spec in containers_of(pod["spec"]) if spec["name"] == verdict.container)
    if not is_inline(container):
        return _has_never_started(pod)
    # The kubelet forgets all but the latest run. So the time since the pod started must be
    # explained by nothing but failed probes and the back-off between them.
    status = next(status for status in statuses_of(pod) if status["name"] == verdict.container)
    run, restarts = ending_of(status), status.get("restartCount", 0)
    if not ((began := run.get("startedAt")) and (ended := run.get("finishedAt"))):
        return False
    each_run = seconds_of(ended) - seconds_of(began) + _START_SECONDS
    back_off = sum(min(10 * 2 ** min(number, 5), _LONGEST_BACK_OFF) for number in range(restarts))
    return restarts == 0 or seconds_of(began) - started <= back_off + (restarts + 1) * each_run
