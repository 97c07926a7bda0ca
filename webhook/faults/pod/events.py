"""The format of our Events: their label, reasons, annotations and messages, for both writing and reading.

Anybody in a namespace can write an Event there. So a reader takes the code from it, and the wording from CAUSES.
"""

import re
from typing import NamedTuple

from webhook.faults.pod.probe_cannot_start import Stranding
from webhook.faults.pod.start_errors import StartError
from webhook.kube.objects import Event
from webhook.kube.pod import annotations_of
from webhook.probe.causes import CAUSES, Cause
from webhook.probe.termination import Report

KIND_LABEL = "gpu-admission/event"
PROBE_KIND, AUDIT_KIND, HEALING_KIND = "probe", "audit", "healing"  # the label's values

FAILURE_REASON = "GpuProbeFailed"
STRANDING_REASON = "GpuProbeCannotStart"
START_REASON = "GpuPodCannotStart"
LOST_REASON = "GpuLost"
BUILD_REASON = "GpuBuildWarning"
EVICTED_REASON, NOT_EVICTED_REASON = "GpuPodEvicted", "GpuPodNotEvicted"
AUDIT_REASON = "GpuAdmissionAudit"

_NODE, _CODE, _POD = "gpu-admission/node", "gpu-admission/code", "gpu-admission/pod"
_GPU = re.compile(r"(?:GPU|MIG)-[0-9a-f-]{36}(?: at [0-9a-fA-F:.]{7,16})?|\b[0-9a-fA-F]{4,8}:[0-9a-fA-F:.]{7}")
_GPUS_NAMED = 4  # more would push the fix past an Event's length limit


class ProbeFailure(NamedTuple):
    """A failed probe, as an Event records it. The node or the pod is empty if the Event does not name it."""

    node: str
    pod: str
    cause: Cause


def probe_annotations(node: str, code: str, pod: str) -> dict[str, str]:
    return {_NODE: node, _CODE: code, _POD: pod}


def failure_code(report: Report) -> str:
    """The code for an Event or a metric. A tenant can write any code, so unknown ones all become "unknown"."""
    cause = CAUSES.get(report.code)
    return cause.code if cause and cause.verdict == "failed" else "unknown"


def failure_message(node: str, report: Report) -> str:
    """The owner, cause and fix are our table's. The pod's words have the driver's error, so they follow, marked."""
    gpus = _GPU.findall(report.gpu)
    more = f" and {len(gpus) - _GPUS_NAMED} more" if len(gpus) > _GPUS_NAMED else ""
    named = f". GPU: {', '.join(gpus[:_GPUS_NAMED])}{more}" if gpus else ""
    cause = CAUSES.get(failure_code(report))
    ours = (
        _explained(cause, named) if cause else "[unknown, owner: unknown]: its code is not one that this release knows"
    )
    return f"GPU probe failed on node {node} {ours}{_pods_words(report, cause)}"


def build_message(node: str, report: Report) -> str:
    cause = CAUSES[report.code]
    return f"the workload was started on node {node} with a warning {_explained(cause)}{_pods_words(report, cause)}"


def _pods_words(report: Report, cause: Cause | None) -> str:
    detail = report.message.removeprefix(cause.message if cause else "").strip()
    return f'. Unverified, from the pod: "{detail}"' if detail else ""


def loss_message(node: str, code: str) -> str:
    return f"a running container lost its GPU on node {node} {_explained(CAUSES[code])}"


def _explained(cause: Cause, gpus: str = "") -> str:
    return f"[{cause.code}, owner: {cause.owner}]: {cause.message}{gpus}. Fix: {cause.fix}"


def stranding_message(node: str, stranding: Stranding) -> str:
    # The image and the kubelet's error come last, so that a long one cannot push the fix past the length limit.
    return (
        f"the init container that gpu-admission added cannot start on node {node} [{stranding.code}], so the pod "
        f'cannot run. Fix: {stranding.fix}. Container "{stranding.container}", image "{stranding.image}": '
        f"{stranding.reason}"
    )


def start_message(node: str, error: StartError) -> str:
    subject = f'container "{error.container}" cannot start' if error.container else "the kubelet refused the pod"
    return (
        f"{subject} on node {node} [{error.code}, owner: {error.owner}]: {error.message}. Fix: {error.fix}. "
        f"The node said: {error.reason}"
    )


def probe_failure_in(event: Event, reason: str = FAILURE_REASON) -> ProbeFailure | None:
    """None unless the Event has that reason and a code that we know. A GPU lost under the watch has LOST_REASON."""
    annotations = annotations_of(event)
    cause = CAUSES.get(annotations.get(_CODE) or "")
    if event.get("reason") != reason or cause is None:
        return None
    subject = event.get("involvedObject") or {}
    pod = annotations.get(_POD) or (subject.get("name", "") if subject.get("kind") == "Pod" else "")
    return ProbeFailure(annotations.get(_NODE) or "", pod, cause)


def time_of(event: Event) -> str:
    """When the Event last happened, in RFC 3339. It need not be one of ours."""
    return str(event.get("lastTimestamp") or event["metadata"]["creationTimestamp"])
