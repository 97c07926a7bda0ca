"""Run a CUDA kernel before the workload starts, so that a broken GPU fails the pod at once, with a cause.

The probe is the first init container and copies one GPU container's whole `resources` block. The kubelet
hands its devices on to that container, and quota, LimitRange, QoS class and scheduling stay as they were.
"""

from collections.abc import Iterator
from typing import get_args

from webhook.policy import probe_container
from webhook.policy.config import Capability
from webhook.policy.context import Context
from webhook.policy.demand import Container
from webhook.policy.editor import Editor
from webhook.policy.findings import Finding, code
from webhook.policy.pod import Json, limits_of
from webhook.policy.quantity import parse_quantity
from webhook.policy.rules.driver_capabilities import ESSENTIAL, stated_capabilities
from webhook.policy.rules.runtime_class import has_other_runtime

# Python takes under 40 MiB; the rest is headroom for the driver's host memory for one context and the JIT.
_LEAST_MEMORY_MIB = 256
_DRIVER_PATH_HINTS = ("nvidia", "libcuda", "/lib/wsl")
_LIBRARY_FOLDERS = {
    "",
    "usr",
    "usr/lib",
    "usr/lib64",
    "usr/lib/x86_64-linux-gnu",
    "usr/lib/aarch64-linux-gnu",
}
_CAPABILITIES = frozenset(get_args(Capability))

INJECTED = code(
    "probe-init",
    "info",
    'nothing checks that the GPU of container "{container}" works',
    'inject the init container "{probe}"',
)
WARNS_ONLY = code(
    "probe-warns-only",
    "info",
    'container "{container}" {reason}, which the probe cannot share, so a failed probe only warns',
)
OFF = code("probe-off", "info", "the probe's placement is none, so nothing checks the GPU")
LOW_MEMORY = code(
    "probe-low-memory",
    "info",
    f'no probe: the memory limit of container "{{container}}" is under the {_LEAST_MEMORY_MIB}Mi that it may need',
)
UNREQUESTED = code(
    "probe-unrequested-gpu",
    "info",
    "no probe: the pod requests no GPU that an init container could share",
)
SHARING_LAYER = code(
    "probe-sharing-layer",
    "info",
    "no probe: the pod's sharing layer does not let an init container ask for the GPU",
)


def inject_probe(pod: Editor, context: Context) -> Iterator[Finding]:
    gpu_containers = context.demand.gpu_containers
    target = max(gpu_containers, key=lambda container: container.size)  # the first, on a tie
    if context.placement != "init":
        yield OFF.at(target.pointer)
    elif any(container.by_layer for container in gpu_containers):
        yield SHARING_LAYER.at(target.pointer)
    elif not target.is_allocated:
        yield UNREQUESTED.at(target.pointer)
    elif _lacks_memory(target.spec) or _lacks_memory(pod.spec):
        yield LOW_MEMORY.at(target.pointer, container=target.name)
    else:
        reason = _own_way_to_the_driver(pod.spec, target, context)
        name = probe_container.inject(
            pod,
            context.policy.probe,
            resources=target.spec["resources"],
            capabilities=_capabilities(pod.container(target.name)),
            warn=reason is not None,
        )
        yield INJECTED.at(target.pointer, container=target.name, probe=name)
        if reason:
            yield WARNS_ONLY.at(target.pointer, container=target.name, reason=reason)


def _lacks_memory(holder: Json) -> bool:
    limit = parse_quantity(limits_of(holder).get("memory") or 0)
    return limit is not None and 0 < limit < _LEAST_MEMORY_MIB * 2**20


def _own_way_to_the_driver(spec: Json, container: Container, context: Context) -> str | None:
    """Why the container may find a driver where the probe finds none."""
    if (container.spec.get("securityContext") or {}).get("privileged"):
        return "is privileged"
    mounted = {mount["name"] for mount in container.spec.get("volumeMounts") or ()}
    for volume in spec.get("volumes") or ():
        path = (volume.get("hostPath") or {}).get("path")
        if path and volume["name"] in mounted and _may_hold_the_driver(path):
            return "may mount the host's driver"
    return "runs under another runtime" if has_other_runtime(spec, context) else None


def _may_hold_the_driver(path: str) -> bool:
    return path.strip("/") in _LIBRARY_FOLDERS or any(hint in path for hint in _DRIVER_PATH_HINTS)


def _capabilities(container: Json) -> list[str]:
    """The workload's, so that the probe meets the same libraries, and always those that it needs itself."""
    words = [word for word in stated_capabilities(container) or () if word in _CAPABILITIES]
    return ["all"] if "all" in words else list(dict.fromkeys([*ESSENTIAL, *words]))
