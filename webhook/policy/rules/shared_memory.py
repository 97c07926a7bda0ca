"""Give a multi-GPU pod room in /dev/shm, and keep any pod from hiding the one that MPS mounts there.

NCCL and data loaders pass tensors through it, and a container's default of 64 MiB ends in a bus error.
"""

import re
from collections.abc import Iterator

from webhook.kube.containers import ContainerSpec
from webhook.kube.pod import Json, containers_of, unused_name, variable
from webhook.kube.pods import PodSpec
from webhook.policy.cluster.gpu_nodes import usable_nodes
from webhook.policy.context import Context, Part, Rule, name_only, was_added
from webhook.policy.demand import Container
from webhook.policy.findings import Finding, code
from webhook.policy.mps import HIDES_MPS, UNHIDE_MPS, empty_dirs_of, mps_nodes, selects_mps, shared_memory_mount
from webhook.policy.patch.editor import Change, Editor

_TOO_SMALL = "the pod has {count} GPUs but the default /dev/shm of 64 MiB, which is too small for NCCL"

SMALL = code("shared-memory-small", "warning", _TOO_SMALL, fix="mount an emptyDir with medium: Memory there")
MOUNTED = code(
    "shared-memory-mounted", "info", _TOO_SMALL, "mount a memory volume there", done="mounted a memory volume there"
)
PRESENT = code("shared-memory-present", "info", "the pod has its own /dev/shm, by a mount or hostIPC; left it alone")
UNDER_MPS = code(
    "shared-memory-mps",
    "warning",
    "the pod may land on a node that shares GPUs through MPS, whose device plugin mounts /dev/shm itself; "
    "a volume there would hide that mount, so none was added",
    fix="add one only if the pod selects other nodes",
)
HIDES = code("shared-memory-hides-mps", "warning", HIDES_MPS, fix=UNHIDE_MPS)
WORKERS = code(
    "shared-memory-workers",
    "warning",
    'container "{container}" starts data loader workers ({option}), which pass batches through the default /dev/shm '
    "of 64 MiB, and die of a bus error when it is full",
    fix="mount an emptyDir with medium: Memory there",
)
ONE_GPU = code(
    "shared-memory-one-gpu",
    "info",
    "sharedMemory: mount skips a pod with one GPU, so its /dev/shm is 64 MiB, which data loaders can overflow",
    fix="if it uses them, and not MPS, mount an emptyDir with medium: Memory there",
)

_ITS_NODES = "nodes that it may land on"
# As PyTorch scripts, Transformers, Lightning and Hydra spell it. A plain --workers is as often a web server's.
_WORKERS_OPTION = re.compile(r"(?:num[-_]workers|(?:data[-_]?)?loader[-_]workers)[= ]0{0,9}[1-9][0-9]{0,3}")


def provide_shared_memory(pod: Editor, context: Context) -> Iterator[Finding]:
    running = [container for container in context.demand.gpu_containers if container.role != "init"]
    count = sum(sum(container.gpus.values()) + container.gpu_claims for container in running)
    if pod.spec.get("volumes"):
        yield from _hidden_mps(pod.spec, running, context)
    if count < 2:
        yield from _advice_for_one_gpu(pod.spec, running, context)
        return
    pointer = running[0].pointer
    if _has_its_own(pod.spec):
        yield PRESENT.at(pointer)
    elif _may_meet_mps(pod.spec, context):
        yield UNDER_MPS.at(pointer)
    elif context.policy.shared_memory == "warn":
        yield SMALL.at(pointer, count=count)
    else:
        volume = unused_name("gpu-shared-memory", pod.spec.get("volumes") or ())
        pod.put("volumes", _memory_volume(volume))
        for container in context.demand.containers:  # all of them, since they shared the default /dev/shm too
            pod.put("volumeMounts", {"name": volume, "mountPath": "/dev/shm"}, container=container.name)
        yield MOUNTED.at(pointer, count=count)


def _advice_for_one_gpu(spec: PodSpec, running: list[Container], context: Context) -> Iterator[Finding]:
    """Never a mount: a client of MPS asks for exactly one GPU, and its node may lack the labels that show MPS."""
    findings = [
        WORKERS.at(container.pointer, container=container.name, option=option[0])
        for container in running
        if (option := _WORKERS_OPTION.search(_command_line(container.spec)))
    ]
    if running and not findings and context.policy.shared_memory == "mount":
        findings.append(ONE_GPU.at(running[0].pointer))
    if findings and not _has_its_own(spec) and not _may_meet_mps(spec, context):
        yield from findings


def _command_line(container: ContainerSpec) -> str:
    return " ".join(filter(None, (*(container.get("command") or ()), *(container.get("args") or ()))))


def _hidden_mps(spec: PodSpec, running: list[Container], context: Context) -> Iterator[Finding]:
    empty_dirs = empty_dirs_of(spec)
    findings = [
        HIDES.at(f"{container.pointer}/volumeMounts/{index}", container=container.name, where=_ITS_NODES)
        for container in running
        if container.gpus and (index := shared_memory_mount(container.spec, empty_dirs)) is not None
    ]
    if findings and _is_bound_for_mps(spec, context):
        yield from findings


def _has_its_own(spec: PodSpec) -> bool:
    paths = (mount["mountPath"] for holder in containers_of(spec) for mount in holder.get("volumeMounts") or ())
    return bool(spec.get("hostIPC")) or any(path.strip("/") in ("dev/shm", "dev") for path in paths)


def _is_bound_for_mps(spec: PodSpec, context: Context) -> bool:
    """Whether labels show MPS on a node that the pod can use."""
    under_mps = mps_nodes(context.facts.node_index)
    return selects_mps(spec) or bool(under_mps and under_mps & usable_nodes(spec, context))


def _may_meet_mps(spec: PodSpec, context: Context) -> bool:
    """Also true if the pod sets CUDA_MPS_PIPE_DIRECTORY, or asks for a `.shared` resource and no node is known."""
    containers = context.demand.gpu_containers
    is_shared = any(name.endswith(".shared") for container in containers for name in container.gpus)
    return (
        _is_bound_for_mps(spec, context)
        or any(variable(container.spec, "CUDA_MPS_PIPE_DIRECTORY") for container in containers)
        or (is_shared and not usable_nodes(spec, context))
    )


def _memory_volume(name: str) -> Json:
    return {"name": name, "emptyDir": {"medium": "Memory"}}


def _adds_a_memory_volume(change: Change) -> bool:
    return was_added(change) and change.now == _memory_volume(change.now["name"])


_WRITES = (
    Part("volumes", (MOUNTED,), could_be_ours=_adds_a_memory_volume, abridge=name_only),
    Part("volumeMounts", (MOUNTED,), in_container=True, key="/dev/shm"),
)
RULE = Rule("shared-memory", provide_shared_memory, writes=_WRITES)
