"""Run a CUDA kernel before the workload starts, so that a broken GPU fails the pod at once, with a cause.

The probe is the first init container and copies one GPU container's whole `resources` block. The kubelet
hands its devices on to that container, and quota, LimitRange, QoS class and scheduling stay as they were.
The same container delivers the files for the inline probe and the watch, with or without probing itself.
"""

from collections.abc import Iterator
from typing import get_args

from webhook.policy import delivery, probe_container
from webhook.policy.config import Capability
from webhook.policy.context import Context
from webhook.policy.demand import Container
from webhook.policy.editor import Editor
from webhook.policy.findings import Finding, code
from webhook.policy.pod import Json
from webhook.policy.rules.driver_capabilities import ESSENTIAL, stated_capabilities
from webhook.policy.rules.placement import no_room_to_run, placement_of
from webhook.policy.rules.runtime_class import has_other_runtime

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
DELIVERS = code(
    "probe-delivery",
    "info",
    "the probe's files are not in the pod's images",
    'inject the init container "{probe}", which copies them in and asks for no GPU',
)
WARNS_ONLY = code(
    "probe-warns-only",
    "info",
    'container "{container}" {reason}, which the probe cannot share, so a failed probe only warns',
)
OFF = code("probe-off", "info", "the probe's placement is none, so nothing checks the GPU")
UNREQUESTED = code(
    "probe-unrequested-gpu",
    "info",
    "no probe: the pod requests no GPU that an init container could share",
)


def inject_probe(pod: Editor, context: Context) -> Iterator[Finding]:
    target = max(context.demand.gpu_containers, key=lambda container: container.size)  # the first, on a tie
    if placement_of(context) != "init":
        if context.placement == "none":
            yield OFF.at(target.pointer)
    elif not target.is_allocated:
        yield UNREQUESTED.at(target.pointer)
    elif obstacle := no_room_to_run(pod.spec, target):
        yield obstacle
    else:
        reason = _own_way_to_the_driver(pod.spec, target, context)
        capabilities = _capabilities(pod.container(target.name))
        name = probe_container.inject_probing(pod, context.policy.probe, target, capabilities, warn=bool(reason))
        yield INJECTED.at(target.pointer, container=target.name, probe=name)
        if reason:
            yield WARNS_ONLY.at(target.pointer, container=target.name, reason=reason)
        return
    if delivery.destination(pod):
        gpu_containers = context.demand.gpu_containers
        recipient = next(each for each in gpu_containers if delivery.launcher_in(pod.container(each.name)))
        name = probe_container.inject_delivering(pod, context.policy.probe, recipient)
        yield DELIVERS.at(recipient.pointer, probe=name)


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
