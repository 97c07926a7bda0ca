"""Recognise a stranded pod: one that holds a GPU and never runs, because the init container we added cannot start.

A tenant can write a container that looks like ours, so a stranding is a report, not proof.
"""

import re
from copy import deepcopy
from typing import NamedTuple

from webhook.faults.catalog.start_errors import OTHER_ARCHITECTURE
from webhook.faults.pod.start_errors import container_error
from webhook.faults.pod.verdicts import ending_of, reason_of
from webhook.kube.pods import ContainerStatus, StoredPod
from webhook.policy.rules.probe.container import is_probe
from webhook.probe import termination
from webhook.report.finding import DETAIL_LIMIT
from webhook.text import printable

IMAGE_PULL = "image-pull"
WRONG_ARCHITECTURE = "wrong-architecture"
CANNOT_START = "cannot-start"

_BYPASS = "; until then, annotate the pod with gpu-admission/skip: probe"
FIXES = {
    IMAGE_PULL: "have the cluster's admin make probe.image pullable, and create each Secret of "
    "probe.imagePullSecrets in the pod's namespace" + _BYPASS,
    WRONG_ARCHITECTURE: "have the cluster's admin set probe.image to one built for the node's architecture" + _BYPASS,
    CANNOT_START: "read that container's log: `exec format error` means that probe.image is for another architecture; "
    "otherwise have the cluster's admin check that probe.image is an image of gpu-admission" + _BYPASS,
}

# The kubelet's reasons, from pkg/kubelet/images/types.go and the CRI's errors.
PULL_ERRORS = (
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
)
_OTHER_ARCHITECTURE = re.compile(OTHER_ARCHITECTURE, re.IGNORECASE)
_NO_PROGRAM = re.compile(r"executable file.{0,100} not found")  # as runc and crun word it
# When execve fails, runc has already reported the container as started. It writes the cause to the log alone,
# and exits with 1, or with 255 in later releases.
_EXEC_FAILED = (1, 255)


class Stranding(NamedTuple):
    container: str
    image: str
    code: str  # a key of FIXES
    reason: str  # from the kubelet; like the image, it is cut to length and made printable
    fix: str


def stranding_of(pod: StoredPod) -> Stranding | None:
    """Why the pod is stranded, if it is. A pod that failed for that reason, under `restartPolicy: Never`, counts too.

    The code for one pod can change over time, because an older kubelet omits the cause while it backs off.
    """
    ours = {spec["name"]: spec for spec in pod["spec"].get("initContainers") or () if is_probe(spec)}
    for status in (pod.get("status") or {}).get("initContainerStatuses") or ():
        if (container := ours.get(status["name"])) and (cause := _cause(status)):
            if (error := container_error(pod, status)) and error.owner == "node":
                continue  # the program that cannot run is the node's, such as the NVIDIA runtime's hook
            code, reason = cause
            image = printable(container.get("image", ""), DETAIL_LIMIT)
            return Stranding(status["name"], image, code, printable(reason, DETAIL_LIMIT), FIXES[code])
    return None


def with_log(pod: StoredPod, container: str, log: str) -> StoredPod:
    """A copy of the pod, with `log` as the container's termination message if the container wrote none."""
    pod = deepcopy(pod)
    for status in pod["status"]["initContainerStatuses"]:
        if status["name"] == container and (ended := ending_of(status)) and not ended.get("message"):
            ended["message"] = log
    return pod


def _cause(status: ContainerStatus) -> tuple[str, str] | None:
    """The stranding's code and the kubelet's reason, if the container cannot start."""
    waiting, ended = (status.get("state") or {}).get("waiting") or {}, ending_of(status)
    if termination.parse(ended.get("message") or ""):  # the probe ran, so only a later pull can strand the pod
        ended = {}
    for state in waiting, ended:
        if _OTHER_ARCHITECTURE.search(reason := reason_of(state)):
            return WRONG_ARCHITECTURE, reason
        if state.get("reason") in PULL_ERRORS:
            return IMAGE_PULL, reason
        # Other errors at start, such as the NVIDIA runtime's, would stop the workload too.
        if state.get("reason") == "CreateContainerConfigError" or _NO_PROGRAM.search(reason):
            return CANNOT_START, reason
    # After a reboot, containerd reports 255 too, with the reason Unknown.
    if ended.get("reason") == "Error" and ended.get("exitCode") in _EXEC_FAILED:
        return CANNOT_START, f"exit code {ended['exitCode']} with no verdict, {reason_of(ended)}"
    return None
