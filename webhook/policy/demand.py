"""What a pod asks for, worked out once for all the rules."""

import re
from dataclasses import dataclass, field
from typing import Literal

from webhook.policy.config import Config, Policy, any_glob
from webhook.policy.facts import Facts
from webhook.policy.pod import CONTAINER_LISTS, Json, annotations_of, names_devices
from webhook.policy.quantity import parse_quantity
from webhook.policy.shape import InvalidPodError, pointer_to

# Sharing layers run their own allocators. The chart's match condition lists these too.
LAYER_RESOURCES = ("nvidia.com/gpumem*", "nvidia.com/gpucores", "volcano.sh/vgpu-*", "aliyun.com/gpu-mem")
LAYER_ANNOTATIONS = ("gpu-fraction", "gpu-memory")  # KAI's
_KAI_CONTAINER = "gpu-fraction-container-name"
_HAMI_SCHEDULER = "hami-scheduler"  # HAMi also takes plain nvidia.com/gpu pods, and marks them with this

_LAYER_RESOURCE = any_glob(LAYER_RESOURCES)
_MAYBE_GPU = re.compile(r"nvidia\.com/(?!rdma)")  # the device plugin lets an operator rename its resources
_SLICE = any_glob(("*/mig-*", "*.shared", "nvshare.com/*"))


@dataclass(slots=True)
class Container:
    """One container as its author wrote it, and how it asks for GPUs, if it does."""

    name: str
    role: Literal["app", "init", "sidecar"]
    pointer: str
    spec: Json
    gpus: dict[str, int] = field(default_factory=dict)  # the GPU resources above zero
    gpu_resources: tuple[str, ...] = ()  # the names of all that it states, a layer's and zeros too
    declines: bool = False  # it states a GPU resource of zero
    unlisted: str = ""  # an NVIDIA resource that the config does not list, and may be a renamed GPU
    gpu_claims: int = 0
    unknown_claims: tuple[str, ...] = ()  # they may turn out to be GPUs
    by_layer: bool = False
    by_variable: bool = False  # NVIDIA_VISIBLE_DEVICES alone, and the config allows that

    @property
    def is_allocated(self) -> bool:
        """Whether some allocator, rather than its own variable, gives it a GPU."""
        return bool(self.gpus or self.gpu_claims or self.by_layer)

    @property
    def wants_gpu(self) -> bool:
        return self.by_variable or self.is_allocated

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


def is_layer_resource(name: str) -> bool:
    return _LAYER_RESOURCE.match(name) is not None


def demand_of(pod: Json, namespace: str, config: Config, facts: Facts, *, allow_variable: bool) -> Demand:
    spec = pod["spec"]
    claims = _gpu_claims(spec, namespace, config, facts)
    kai_container = _kai_container(pod, config.policy_for(namespace))
    containers = []
    for list_name in CONTAINER_LISTS:
        for index, raw in enumerate(spec.get(list_name) or ()):
            container = Container(raw["name"], _role(list_name, raw), f"/spec/{list_name}/{index}", raw)
            if resources := raw.get("resources"):
                _read_resources(container, resources, config)
                _read_claims(container, resources, claims)
            if container.name == kai_container or (container.gpus and spec.get("schedulerName") == _HAMI_SCHEDULER):
                container.by_layer = True
            container.by_variable = allow_variable and not container.is_allocated and names_devices(raw)
            containers.append(container)
    return Demand(containers, [container for container in containers if container.wants_gpu])


def _role(list_name: str, container: Json) -> Literal["app", "init", "sidecar"]:
    if list_name == "containers":
        return "app"
    return "sidecar" if container.get("restartPolicy") == "Always" else "init"


def _read_resources(container: Container, resources: Json, config: Config) -> None:
    limits, requests = resources.get("limits") or {}, resources.get("requests") or {}
    for name in limits | requests:
        if "/" not in name:
            continue
        of_layer = is_layer_resource(name)
        if not (of_layer or config.is_gpu_resource(name)):
            if _MAYBE_GPU.match(name) and parse_quantity(limits.get(name) or 0):
                container.unlisted = name
            continue
        count = _count(container, name, limits, requests)
        container.gpu_resources += (name,)
        if count == 0:
            container.declines = True
        elif of_layer:
            container.by_layer = True
        else:
            container.gpus[name] = count


def _count(container: Container, name: str, limits: Json, requests: Json) -> int:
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


def _read_claims(container: Container, resources: Json, claims: dict[str, bool | None]) -> None:
    for claim in resources.get("claims") or ():
        is_gpu = claims.get(claim["name"])
        if is_gpu is None:
            container.unknown_claims += (claim["name"],)
        elif is_gpu:
            container.gpu_claims += 1


def _gpu_claims(spec: Json, namespace: str, config: Config, facts: Facts) -> dict[str, bool | None]:
    """For each of the pod's DRA claims, whether it is for a GPU; None where we have not seen it."""
    claims: dict[str, bool | None] = {}
    for claim in spec.get("resourceClaims") or ():
        if name := claim.get("resourceClaimName"):
            classes = facts.claims.get((namespace, name))
        else:
            classes = facts.claim_templates.get((namespace, claim.get("resourceClaimTemplateName") or ""))
        claims[claim["name"]] = None if classes is None else not classes.isdisjoint(config.device_classes)
    return claims


def _kai_container(pod: Json, policy: Policy) -> str | None:
    annotations = annotations_of(pod)
    if annotations.keys().isdisjoint(LAYER_ANNOTATIONS):
        return None
    is_strict = policy.deny or policy.unrequested_gpus == "hide"
    if is_strict and pod["spec"].get("schedulerName") in (None, "", "default-scheduler"):
        return None  # KAI never sees this pod, so the annotation alone would be a way past `deny` and `hide`
    return annotations.get(_KAI_CONTAINER) or str(pod["spec"]["containers"][0]["name"])
