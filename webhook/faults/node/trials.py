"""Our own trial pods, read back, and the marks that the healer leaves on a node.

A trial runs the probe on one GPU. One that passes exits. One that fails keeps its GPU allocated, which is a *hold*,
and the kubelet retries it until it passes. The trials for all of a node's GPUs are a *sweep*.

Only a pod in our own namespace is a trial, since a tenant can copy the label.
"""

from typing import Literal, NamedTuple

from webhook.faults.catalog.start_errors import ALLOCATION_REFUSED, RUNTIME_REFUSED, START_CAUSES
from webhook.faults.pod import start_errors
from webhook.faults.pod.probe_cannot_start import PULL_ERRORS
from webhook.faults.pod.reports import blames_the_node, seconds_of
from webhook.faults.pod.verdicts import ending_of, statuses_of, waiting_of
from webhook.kube.pod import annotations_of, labels_of, limits_of
from webhook.kube.pods import Condition, ContainerStatus, StoredPod, Terminated
from webhook.probe import termination
from webhook.probe.causes import CAUSES

TRIAL_LABEL = "gpu-admission/trial"
TRIALS_ONLY = {"labelSelector": f"{TRIAL_LABEL}=true"}
NODE_ANNOTATION = "gpu-admission/node"
SWEEP_ANNOTATION = "gpu-admission/sweep"  # "RESOURCE SLOT NUMBER ATTEMPT ALLOCATABLE"; only the healer's trials have it

# The cluster autoscaler ignores taints with this prefix when it decides what a new node would look like.
TAINT_KEY = "status-taint.cluster-autoscaler.kubernetes.io/gpu-admission"
CONDITION = "GpuProbeFailing"  # our own, since Karpenter destroys a node for conditions that it knows

REFUSALS_TO_CONFIRM = 2  # sweeps in a row; one refusal can be a race with the device plugin

_CANNOT_START = (*PULL_ERRORS, "CreateContainerConfigError", "CreateContainerError")

_STOPPED = (137, 143)  # the exit codes of SIGKILL and SIGTERM
_LOST_TRACK = ("Unknown", "ContainerStatusUnknown")  # how a run ends when its node reboots

State = Literal[
    "waiting",  # for a GPU
    "running",
    "held",  # it failed, and keeps its GPU
    "useless",  # it keeps a GPU but will say nothing about it, as when its image cannot start
    "passed",
    "unsure",  # it ended with an inconclusive verdict, or one that blames the pod
    "refused",  # the device plugin would not allocate its GPU
    "killed",  # or turned away by the kubelet for any other reason, or cut short by a reboot
]
LIVE: tuple[State, ...] = ("waiting", "running", "held", "useless")


class Trial(NamedTuple):
    name: str
    uid: str
    node: str
    resource: str
    slot: int
    sweep: int  # counts up from 1 for each node and resource; 0 for a trial of `nodes --test`
    attempt: int  # 1, plus the sweeps in a row before it that the kubelet never started
    allocatable: int  # what the node offered when the sweep began
    created: float
    state: State = "waiting"
    since: float = 0  # when it got its node, or when it ended
    code: str = ""  # why it failed
    gpu: str = ""  # the GPU that failed, as the probe names it
    restarts: int = 0
    has_run: bool = False
    waits_for_gpu: bool = False  # the scheduler has found no GPU free for it
    is_leaving: bool = False
    start_error: str = ""  # the exact cause, if `code` says only that the node refused it

    @property
    def fix(self) -> str:
        return fix_for(self.start_error or self.code)

    @property
    def confirms_a_fault(self) -> bool:
        return self.state == "held" or (self.state == "refused" and self.attempt >= REFUSALS_TO_CONFIRM)


def fix_for(code: str) -> str:
    """From our own tables, for the code of a trial or a report."""
    cause = CAUSES.get(code) or START_CAUSES.get(code)
    return cause.fix if cause else ""


def trial_of(pod: StoredPod) -> Trial | None:
    """For a pod in our own namespace: the healer's trial, or one of `nodes --test`. None for any other pod."""
    metadata, status, annotations = pod["metadata"], pod.get("status") or {}, annotations_of(pod)
    if labels_of(pod).get(TRIAL_LABEL) != "true":
        return None
    if SWEEP_ANNOTATION in annotations:
        try:
            resource, *numbers = (annotations[SWEEP_ANNOTATION] or "").split()
            slot, sweep, attempt, allocatable = map(int, numbers)
        except ValueError:
            return None
    else:
        resource = next((name for name in limits_of(pod["spec"]["containers"][0]) if "/" in name), "none")
        slot, sweep, attempt, allocatable = 0, 0, 1, 0
    created, container = seconds_of(metadata["creationTimestamp"]), _container_of(pod)
    place = annotations.get(NODE_ANNOTATION) or "", resource, slot
    state, code, gpu = outcome_of(pod)
    ended = ending_of(container).get("finishedAt") if state not in LIVE else None
    scheduling: Condition = (
        next((it for it in status.get("conditions") or () if it["type"] == "PodScheduled"), None) or {}
    )
    return Trial(
        *(metadata["name"], metadata["uid"], *place, sweep, attempt, allocatable, created),
        state=state,
        since=seconds_of(
            ended or status.get("startTime") or scheduling.get("lastTransitionTime") or metadata["creationTimestamp"]
        ),
        code=code,
        gpu=gpu,
        restarts=container.get("restartCount", 0),
        has_run=bool(container.get("containerID") or container.get("restartCount")),
        waits_for_gpu=state == "waiting" and f"Insufficient {resource}" in (scheduling.get("message") or ""),
        is_leaving="deletionTimestamp" in metadata,
        start_error=error.code if (error := start_errors.start_error_of(pod)) and error.fault_code == code else "",
    )


def healers_trial(pod: StoredPod) -> Trial | None:
    """The healer leaves the trials of `nodes --test` alone."""
    return trial_of(pod) if SWEEP_ANNOTATION in annotations_of(pod) else None


def outcome_of(pod: StoredPod) -> tuple[State, str, str]:
    """A trial pod's state, the code of its failure, and the GPU that the failure names."""
    phase, container = (pod.get("status") or {}).get("phase"), _container_of(pod)
    last_run: Terminated = ending_of(container) or (container.get("lastState") or {}).get("terminated") or {}
    report = termination.parse(last_run.get("message") or "")
    if phase == "Succeeded":
        return (
            ("passed", "", "")
            if report and report.verdict == "passed"
            else ("unsure", report.code if report else "", "")
        )
    if phase == "Failed":
        is_refused = start_errors.kubelet_refusal(pod) == "plugin-error"
        return ("refused", ALLOCATION_REFUSED, "") if is_refused else ("killed", "", "")
    if report and blames_the_node(report):
        return "held", report.code, report.gpu
    errors = (start_errors.error_in(pod, container.get("name", ""), it) for it in (last_run, waiting_of(container)))
    if any(error and error.is_fault for error in errors):
        return "held", RUNTIME_REFUSED, ""
    if last_run.get("reason") in _LOST_TRACK or (
        last_run.get("exitCode") in _STOPPED and last_run.get("reason") == "Error"
    ):
        return "killed", "", ""
    if last_run.get("exitCode") or waiting_of(container).get("reason") in _CANNOT_START:
        return "useless", "", ""
    return ("running" if pod["spec"].get("nodeName") else "waiting"), "", ""


def _container_of(pod: StoredPod) -> ContainerStatus:
    return next(iter(statuses_of(pod)), None) or {}
