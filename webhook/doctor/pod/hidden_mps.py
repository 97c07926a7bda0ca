"""A pod whose own /dev/shm hides that of MPS. The init probe lacks the mount, so its verdict cannot show this."""

from collections.abc import Callable, Iterator, Mapping

from webhook.doctor.pod.subject import Subject
from webhook.doctor.pod.workload import about
from webhook.faults.pod.verdicts import verdicts_of
from webhook.kube.pod import containers_of, limits_of
from webhook.kube.pods import StoredPod
from webhook.policy.mps import HIDES_MPS, MPS_LABELS, UNHIDE_MPS, empty_dirs_of, selects_mps, shared_memory_mount
from webhook.policy.resource_names import is_gpu_like
from webhook.probe.causes import MPS_UNAVAILABLE
from webhook.report.codes import check
from webhook.report.finding import Finding

HIDDEN = check("pod-hides-mps-memory", "warning", HIDES_MPS, UNHIDE_MPS)


def check_hidden_mps(subject: Subject) -> Iterator[Finding]:
    def labels_of_node(name: str) -> Mapping[str, object]:
        return subject.node(name).get("metadata", {}).get("labels") or {}

    return (about(pod, finding) for pod in subject.pods for finding in hidden_mps(pod, labels_of_node))


def hidden_mps(pod: StoredPod, labels_of_node: Callable[[str], Mapping[str, object]]) -> Iterator[Finding]:
    """`labels_of_node` gives nothing if the caller may not read the node. The probe's verdict then has to tell."""
    spec, node = pod["spec"], pod["spec"].get("nodeName")
    empty_dirs = empty_dirs_of(spec)
    hiding = [
        container["name"]
        for container in containers_of(spec)
        if shared_memory_mount(container, empty_dirs) is not None and any(map(is_gpu_like, limits_of(container)))
    ]
    if not (hiding and node) or pod["status"].get("phase") == "Succeeded":
        return
    if (
        selects_mps(spec)
        or any(verdict.report.code == MPS_UNAVAILABLE.code for verdict in verdicts_of(pod))
        or any(labels_of_node(node).get(key) == value for key, value in MPS_LABELS)
    ):
        yield from (HIDDEN.found(container=name, where="its node") for name in hiding)
