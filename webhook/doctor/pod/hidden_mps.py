"""A pod whose own /dev/shm hides that of MPS. The init probe lacks the mount, so its verdict cannot show this."""

from collections.abc import Iterator

from webhook.doctor.pod.subject import Subject
from webhook.doctor.pod.tailored_fixes import ContainerContext
from webhook.doctor.pod.workload import about
from webhook.kube.pod import containers_of, limits_of
from webhook.policy.mps import HIDES_MPS, UNHIDE_MPS, empty_dirs_of, shared_memory_mount
from webhook.policy.resource_names import is_gpu_like
from webhook.report.codes import check
from webhook.report.finding import Finding

HIDDEN = check("pod-hides-mps-memory", "warning", HIDES_MPS, UNHIDE_MPS)


def check_hidden_mps(subject: Subject) -> Iterator[Finding]:
    for pod in subject.pods:
        spec, empty_dirs = pod["spec"], empty_dirs_of(pod["spec"])
        for container in containers_of(spec) if pod["status"].get("phase") != "Succeeded" else ():
            hides = shared_memory_mount(container, empty_dirs) is not None and any(
                map(is_gpu_like, limits_of(container))
            )
            if (
                hides
                and (node := spec.get("nodeName"))
                and ContainerContext(pod, container, subject.node(node)).is_under_mps
            ):
                yield about(pod, HIDDEN.found(container=container["name"], where="its node"))
