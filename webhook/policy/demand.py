"""What a pod asks for, worked out once for all the rules."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from webhook.kube.containers import ContainerSpec, Quantities, Resources
from webhook.kube.dra import CLASS_RESOURCE, COMPLETE_SINCE, class_serving
from webhook.kube.pod import CONTAINER_LISTS, annotations_of, names_devices
from webhook.kube.pods import Pod, PodSpec
from webhook.kube.pointers import pointer_to
from webhook.kube.quantity import parse_quantity
from webhook.policy.cluster.facts import Facts
from webhook.policy.config import Config, Policy, any_glob
from webhook.policy.shape import InvalidPodError

# A sharing layer, such as HAMi or KAI, splits a GPU between pods with an allocator of its own.
# The chart's match condition lists these names too.
LAYER_RESOURCES = ("nvidia.com/gpumem*", "nvidia.com/gpucores", "volcano.sh/vgpu-*", "aliyun.com/gpu-mem")
LAYER_ANNOTATIONS = ("gpu-fraction", "gpu-memory")  # KAI's
_KAI_CONTAINER = "gpu-fraction-container-name"
_KAI_SCHEDULER = re.compile("kai|runai")
_LAYER_DEVICES = ("volcano.sh/vgpu-number", "aliyun.com/gpu-mem")  # the layers' other resources only size a share
_HAMI_SCHEDULER = "hami-scheduler"  # HAMi also takes plain nvidia.com/gpu pods, and marks them with this

# The scheduler reads a count, or a sum of counts, that overflows int64 as zero, and so runs the pod with no GPU.
_LARGEST_COUNT = 2**40

_LAYER_RESOURCE = any_glob(LAYER_RESOURCES)
_MAYBE_GPU = re.compile(r"nvidia\.com/(?!rdma)")  # the device plugin lets an operator rename its resources
_SLICE = any_glob(("*/mig-*", "*.shared", "nvshare.com/*"))


@dataclass(slots=True)
class Container:
    """One container as its author wrote it, and how it asks for GPUs, if it does."""

    name: str
    role: Literal["app", "init", "sidecar", "ephemeral"]
    pointer: str
    spec: ContainerSpec
    gpus: dict[str, int] = field(default_factory=dict)  # the GPU resources above zero
    gpu_resources: tuple[str, ...] = ()  # every GPU resource that it names, even with a count of zero
    declines: bool = False  # it states a GPU resource of zero
    unlisted: str = ""  # an NVIDIA resource that the config does not list, and may be a renamed GPU
    gpu_claims: int = 0  # the requests in its DRA claims that are, or may turn out to be, for a GPU
    unknown_claims: tuple[str, ...] = ()  # they may turn out to be GPUs
    by_layer: bool = False  # a sharing layer gives it its GPU
    by_variable: bool = False  # it asks by NVIDIA_VISIBLE_DEVICES alone, and the config allows that
    layer_devices: tuple[str, ...] = ()  # the sharing layers' resources for which a device plugin hands out a GPU
    sure_claims: int = 0  # how many of `gpu_claims` can be given nothing but a GPU
    unbacked: bool = False  # it asks for a GPU, but we cannot count on anything to allocate one
    dra_resources: tuple[str, ...] = ()  # those of its resources, GPUs or not, that a DeviceClass can serve

    @property
    def asks_for_gpu(self) -> bool:
        """By a resource, a claim or a sharing layer, rather than by its own variable."""
        return bool(self.gpus or self.gpu_claims or self.by_layer)

    @property
    def is_allocated(self) -> bool:
        """Whether some allocator, rather than its own variable, gives it a GPU."""
        return self.asks_for_gpu and not self.unbacked

    @property
    def wants_gpu(self) -> bool:
        return self.by_variable or self.asks_for_gpu

    @property
    def has_only_claims(self) -> bool:
        return bool(self.gpu_claims) and not (self.gpus or self.by_layer)

    @property
    def may_get_no_gpu(self) -> bool:
        """Whether each of its claims would settle for a device that is not an NVIDIA GPU."""
        return self.has_only_claims and not self.sure_claims

    @property
    def size(self) -> tuple[int, int, int]:
        """Orders containers by how much they ask for: whole GPUs, then slices, then claims."""
        slices = sum(count for resource, count in self.gpus.items() if _SLICE.match(resource))
        return sum(self.gpus.values()) - slices, slices, self.gpu_claims

    def pointer_to_variable(self, name: str) -> str:
        indexes = [i for i, entry in enumerate(self.spec.get("env") or ()) if entry["name"] == name]
        return f"{self.pointer}/env/{indexes[-1]}" if indexes else self.pointer


@dataclass(slots=True)
class Demand:
    containers: list[Container]
    gpu_containers: list[Container]  # empty unless this is a GPU pod
    # The containers that are voided if, and only if, we set the runtime class. The rule for devices fills this in.
    voidable: dict[str, Container] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)  # what a rule has worked out once for all the containers


def is_layer_resource(name: str) -> bool:
    return _LAYER_RESOURCE.match(name) is not None


def demand_of(pod: Pod, namespace: str, config: Config, facts: Facts, *, allow_variable: bool) -> Demand:
    spec, policy = pod["spec"], config.policy_for(namespace)
    claims = _pod_claims(spec, namespace, config, facts)
    kai_container = _kai_container(pod, policy)
    containers = []
    for list_name in CONTAINER_LISTS:
        for index, raw in enumerate(spec.get(list_name) or ()):
            container = Container(raw["name"], _role(list_name, raw), f"/spec/{list_name}/{index}", raw)
            if resources := raw.get("resources"):
                _read_resources(container, resources, config, facts)
                _read_claims(container, resources, claims)
            if container.dra_resources and (node := facts.nodes.get(spec.get("nodeName") or "")):
                container.dra_resources = tuple(name for name in container.dra_resources if name not in node.resources)
            if container.name == kai_container or (container.gpus and spec.get("schedulerName") == _HAMI_SCHEDULER):
                container.by_layer = True
            if container.asks_for_gpu and container.name != kai_container:
                container.unbacked |= not _is_backed(container, spec, policy, facts)
            container.by_variable = allow_variable and not container.is_allocated and names_devices(raw)
            containers.append(container)
    return Demand(containers, [container for container in containers if container.wants_gpu])


def node_lacks(spec: PodSpec, resource: str, facts: Facts) -> bool:
    """Whether the pod is pinned to a node that is known not to offer the resource.

    No scheduler checks a pinned pod, and the kubelet ignores a resource that it has never heard of.
    A DeviceClass does not change that, since it is the scheduler that turns the resource into a claim.
    """
    if not (node := spec.get("nodeName")):
        return False
    if not facts.nodes_known:
        return resource.startswith(CLASS_RESOURCE)
    shape = facts.nodes.get(node)
    return shape is None or resource not in shape.resources


def _is_backed(container: Container, spec: PodSpec, policy: Policy, facts: Facts) -> bool:
    if container.sure_claims:
        return True
    devices = (*container.gpus, *container.layer_devices)
    if not devices:  # only the size of a share, or a claim that would settle for another device
        return not policy.is_guarded
    if policy.is_guarded and spec.get("nodeName") and not facts.nodes_known:
        devices = tuple(container.gpus)  # a sharing layer needs its scheduler, which a pinned pod skips
    if facts.minor_version < COMPLETE_SINCE and (facts.minor_version or policy.is_guarded):
        devices = tuple(name for name in devices if not name.startswith(CLASS_RESOURCE))
    return not all(node_lacks(spec, resource, facts) for resource in devices)


def _role(list_name: str, container: ContainerSpec) -> Literal["app", "init", "sidecar"]:
    if list_name == "containers":
        return "app"
    return "sidecar" if container.get("restartPolicy") == "Always" else "init"


def _read_resources(container: Container, resources: Resources, config: Config, facts: Facts) -> None:
    limits, requests = resources.get("limits") or {}, resources.get("requests") or {}
    stated = []
    for name in limits | requests:
        if "/" not in name:
            continue
        if class_serving(name, facts.dra_resources) and parse_quantity(requests.get(name, limits.get(name)) or 0):
            container.dra_resources += (name,)
        of_layer = is_layer_resource(name)
        if not (of_layer or config.is_gpu_resource(name)):
            if _MAYBE_GPU.match(name) and 0 < (parse_quantity(limits.get(name) or 0) or 0) <= _LARGEST_COUNT:
                container.unlisted = name
            continue
        count = _count(container, name, limits, requests)
        stated.append(name)
        container.unbacked |= count > _LARGEST_COUNT
        if count == 0:
            container.declines = True
        elif of_layer:
            container.by_layer = True
            container.layer_devices += (name,) if name in _LAYER_DEVICES else ()
        else:
            container.gpus[name] = count
    container.gpu_resources = tuple(stated)


def _count(container: Container, name: str, limits: Quantities, requests: Quantities) -> int:
    if name.startswith(CLASS_RESOURCE):
        # The API server validates this name like cpu. The scheduler reads the request, and ignores a fraction.
        request = parse_quantity(requests.get(name, limits.get(name)) or 0) or 0
        return int(request) if request > 0 and request == int(request) else 0
    limit = parse_quantity(limits.get(name) or 0)
    if name not in limits:
        cause = "has a request but no limit"
    elif limit is None or limit < 0 or limit != int(limit):
        cause = "must be a whole number, zero or more"
    elif name in requests and parse_quantity(requests[name] or 0) != limit:
        cause = "has a request that differs from its limit"
    else:
        return int(limit)
    pointer = container.pointer + pointer_to("resources", "limits" if name in limits else "requests", name)
    raise InvalidPodError(pointer, f'{name} of container "{container.name}" {cause}')


class _GpuRequests(NamedTuple):
    """The names of a claim's requests that may be given a GPU, and of those that can be given nothing else."""

    possible: frozenset[str]
    sure: frozenset[str]


def _read_claims(container: Container, resources: Resources, claims: dict[str, _GpuRequests]) -> None:
    unknown = []
    for use in resources.get("claims") or ():
        if (requests := claims.get(use["name"])) is None:
            unknown.append(use["name"])
        elif name := use.get("request"):
            container.gpu_claims += name in requests.possible
            container.sure_claims += name in requests.sure
        else:
            container.gpu_claims += len(requests.possible)
            container.sure_claims += len(requests.sure)
    container.unknown_claims = tuple(unknown)


def _pod_claims(spec: PodSpec, namespace: str, config: Config, facts: Facts) -> dict[str, _GpuRequests]:
    """The pod's DRA claims that we have seen, by their names in the pod."""
    claims = {}
    for claim in spec.get("resourceClaims") or ():
        if name := claim.get("resourceClaimName"):
            requests = facts.claims.get((namespace, name))
        else:
            requests = facts.claim_templates.get((namespace, claim.get("resourceClaimTemplateName") or ""))
        if requests is not None:
            possible = frozenset(name for name in requests if not requests[name].isdisjoint(config.device_classes))
            sure = frozenset(name for name in possible if requests[name].issubset(config.device_classes))
            claims[claim["name"]] = _GpuRequests(possible, sure)
    return claims


def _kai_container(pod: Pod, policy: Policy) -> str | None:
    annotations, spec = annotations_of(pod), pod["spec"]
    if annotations.keys().isdisjoint(LAYER_ANNOTATIONS):
        return None
    if policy.is_guarded and (spec.get("nodeName") or not _KAI_SCHEDULER.search(spec.get("schedulerName") or "")):
        return None  # KAI never sees this pod, so the annotation alone would be a way past `deny` and `hide`
    return annotations.get(_KAI_CONTAINER) or str(spec["containers"][0]["name"])
