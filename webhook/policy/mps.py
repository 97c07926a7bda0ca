"""How to tell that a GPU is shared through MPS, whose clients must see the same /dev/shm as its daemon."""

from functools import reduce
from operator import or_

from webhook.kube.containers import ContainerSpec
from webhook.kube.pods import PodSpec
from webhook.policy.cluster.node_index import NodeIndex, NodeSet

_DISCOVERY_LABELS = (("nvidia.com/gpu.sharing-strategy", "mps"), ("nvidia.com/mps.capable", "true"))
MPS_LABELS = (*_DISCOVERY_LABELS, ("cloud.google.com/gke-gpu-sharing-strategy", "mps"))
HIDES_MPS = (
    'container "{container}" mounts its own volume at /dev/shm, which hides the one that it must share with the MPS '
    "daemon on {where}, so CUDA can fail to start, as with error 205 or 805"
)
UNHIDE_MPS = "remove that mount, since MPS brings its own /dev/shm, or select nodes without MPS"


def mps_nodes(index: NodeIndex) -> NodeSet:
    return reduce(or_, (index.labelled(*label) for label in MPS_LABELS))


def plugin_mps_nodes(index: NodeIndex) -> NodeSet:
    """Those where NVIDIA's own device plugin does the sharing. GKE's has other limits."""
    return reduce(or_, (index.labelled(*label) for label in _DISCOVERY_LABELS))


def selects_mps(spec: PodSpec) -> bool:
    """Whether the pod's selector demands MPS. That shows even with no cluster, or a pool that is scaled to zero."""
    selector = spec.get("nodeSelector") or {}
    return any(selector.get(key) == value for key, value in MPS_LABELS)


def empty_dirs_of(spec: PodSpec) -> set[str]:
    return {volume["name"] for volume in spec.get("volumes") or () if volume.get("emptyDir") is not None}


def shared_memory_mount(container: ContainerSpec, empty_dirs: set[str]) -> int | None:
    """The index of the container's mount of an emptyDir at /dev/shm. A hostPath there may be the daemon's own."""
    for index, mount in enumerate(container.get("volumeMounts") or ()):
        if mount.get("name") in empty_dirs and mount["mountPath"].strip("/") == "dev/shm":
            return index
    return None


def own_shared_memory(container: ContainerSpec, spec: PodSpec) -> int | None:
    """The same, for a caller that looks at one container."""
    return shared_memory_mount(container, empty_dirs_of(spec))
