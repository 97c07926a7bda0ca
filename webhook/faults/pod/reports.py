"""A tenant's pod as a report that its node's GPU is broken.

A tenant can fake every one of these, so a report proves nothing. It only makes us test the node with pods of our own.
"""

from collections.abc import Iterator
from types import MappingProxyType
from typing import NamedTuple

from webhook.faults.pod.false_starts import FalseStarts, false_starts_of, workload_state
from webhook.faults.pod.gpus import devices_of
from webhook.faults.pod.start_errors import admission_error, container_error, kubelet_refusal
from webhook.faults.pod.verdicts import ending_of, statuses_of, verdicts_of
from webhook.kube.objects import Event
from webhook.kube.pod import annotations_of, controller_of, has_ended, is_pinned, labels_of
from webhook.kube.pods import StoredPod
from webhook.kube.times import parse_time
from webhook.probe import termination
from webhook.probe.causes import BUILD_OBJECTIONS, CAUSES, Cause

# Their pods are interchangeable. A Job would count an eviction as a failure, and a DaemonSet comes straight back.
_REPLACES_PODS = ("ReplicaSet", "StatefulSet", "ReplicationController")
# Words in the label or annotation by which Volcano, KAI, Kueue, coscheduling and LeaderWorkerSet mark a gang.
_GANG_MARKS = ("pod-group", "group-name", "leaderworkerset")
_GANG_FIELDS = ("schedulingGroup", "workloadRef")  # of a pod's spec, since Kubernetes 1.36 and in 1.35
# The healer keeps a GpuPod for as long as the pod exists, and a tenant can make either of these a megabyte long.
_MOST_DEVICES = 32
UID_LIMIT = 64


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
    is_retrying: bool = False  # it is stuck if the run that is under way fails too
    false_starts: FalseStarts = MappingProxyType({})
    version: str = ""  # the resourceVersion at which it is stuck


def gpu_pod(pod: StoredPod, earlier: GpuPod | None = None) -> GpuPod | None:
    """`earlier` is the result for the same pod when it was last seen."""
    metadata, devices = pod["metadata"], devices_of(pod)
    if not (devices and (node := pod["spec"].get("nodeName"))):
        return None
    controller = controller_of(pod)
    found = GpuPod(
        *(metadata["uid"], metadata["namespace"], metadata["name"], node),
        devices=devices[:_MOST_DEVICES],
        controller=controller.get("uid", "")[:UID_LIMIT],
        is_leaving="deletionTimestamp" in metadata,
        false_starts=false_starts_of(pod, earlier.false_starts if earlier else {}),
    )
    if refusal := admission_error(pod):
        was_crowded_out = kubelet_refusal(pod) == "node-full"
        return found._replace(code=refusal.fault_code, at=started_at(pod), was_crowded_out=was_crowded_out)
    if not (fault := next(_faults(pod), None)):
        return found
    code, finished_at, stops_the_pod = fault
    found = found._replace(code=code, at=seconds_of(finished_at) if finished_at else started_at(pod))
    if not stops_the_pod or controller.get("kind") not in _REPLACES_PODS or has_ended(pod) or _must_stay(pod):
        return found
    state = workload_state(pod, found.false_starts)
    if state == "never-ran":
        return found._replace(is_stuck=True, version=metadata.get("resourceVersion", ""))
    return found._replace(is_retrying=state == "retrying")


def _faults(pod: StoredPod) -> Iterator[tuple[str, str | None, bool]]:
    """The code, when it happened, and whether it stopped its container. A failure still counts during the retry."""
    for verdict in verdicts_of(pod):
        if blames_the_node(verdict.report):
            yield verdict.report.code, verdict.finished_at, verdict.is_exit
    for status in statuses_of(pod):
        if (error := container_error(pod, status)) and error.is_fault:
            yield error.fault_code, ending_of(status).get("finishedAt"), True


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


def started_at(pod: StoredPod) -> float:
    """When a kubelet took the pod or, if none has, when it was created."""
    return seconds_of((pod.get("status") or {}).get("startTime") or pod["metadata"]["creationTimestamp"])


def _must_stay(pod: StoredPod) -> bool:
    """Whether its replacement would come back to this node, or its going would restart a whole gang."""
    spec, keys = pod["spec"], (*labels_of(pod), *annotations_of(pod))
    choice = str([spec.get("nodeSelector"), (spec.get("affinity") or {}).get("nodeAffinity")])
    names_its_node = is_pinned(pod) or "kubernetes.io/hostname" in choice or "metadata.name" in choice
    is_in_a_gang = any(it in spec for it in _GANG_FIELDS) or any(mark in key for key in keys for mark in _GANG_MARKS)
    return names_its_node or is_in_a_gang
