"""Point out settings of a GPU container that work against its GPU request. Only its author can correct them."""

from collections.abc import Iterator
from itertools import takewhile
from typing import get_args

from webhook.kube.pod import (
    CUDA_VISIBLE_DEVICES,
    DRIVER_CAPABILITIES,
    is_gpu_index,
    is_privileged,
    limits_of,
    literal,
    variable,
)
from webhook.policy.config import Capability
from webhook.policy.context import Context, Rule
from webhook.policy.demand import Container
from webhook.policy.findings import Finding, code
from webhook.policy.patch.editor import Editor
from webhook.policy.rules.driver_capabilities import stated_capabilities
from webhook.text import did_you_mean

_CAPABILITIES = get_args(Capability)
_HAMI_RESOURCES = ("nvidia.com/gpumem", "nvidia.com/gpucores")

PRIVILEGED = code(
    "privileged-gpu-container",
    "warning",
    'container "{container}" is privileged, so it sees every GPU on the node whatever it asks for',
    fix="grant it single capabilities instead",
)
PRIVILEGED_UNDER_HAMI = code(
    "privileged-under-hami",
    "warning",
    'container "{container}" is privileged and asks for {resource}, so HAMi will not schedule the pod: it is denied, '
    "stays Pending, or is refused by the kubelet",
    fix="drop `privileged: true`",
)
UNKNOWN_CAPABILITY = code(
    "capability-unknown",
    "error",
    f'container "{{container}}" has "{{word}}" in {DRIVER_CAPABILITIES}, and the NVIDIA runtime refuses to '
    "start a container with an unknown word",
    fix="correct or remove it: {hint}",
)
HIDES_ALLOCATION = code(
    "cuda-visible-devices-hides",
    "warning",
    f'container "{{container}}" sets {CUDA_VISIBLE_DEVICES}="{{value}}", which leaves CUDA {{visible}} of the '
    "{count} it asked for",
    fix="remove it: a container's GPUs are numbered from 0",
)


def advise_on_containers(pod: Editor, context: Context) -> Iterator[Finding]:
    for container in context.demand.gpu_containers:
        if is_privileged(container.spec):
            yield from _privileged(container)
        yield from _unknown_capability(container)
        yield from _hidden_allocation(pod, container)


def _privileged(container: Container) -> Iterator[Finding]:
    pointer = f"{container.pointer}/securityContext/privileged"
    yield PRIVILEGED.at(pointer, container=container.name)
    if shares := [name for name in limits_of(container.spec) if name.startswith(_HAMI_RESOURCES)]:
        yield PRIVILEGED_UNDER_HAMI.at(pointer, container=container.name, resource=shares[0])


def _unknown_capability(container: Container) -> Iterator[Finding]:
    if unknown := [word for word in stated_capabilities(container.spec) or () if word not in _CAPABILITIES]:
        pointer = container.pointer_to_variable(DRIVER_CAPABILITIES)
        hint = did_you_mean(unknown[0], _CAPABILITIES)
        yield UNKNOWN_CAPABILITY.at(pointer, container=container.name, word=unknown[0], hint=hint)


def _hidden_allocation(pod: Editor, container: Container) -> Iterator[Finding]:
    entry = variable(pod.container(container.name), CUDA_VISIBLE_DEVICES)
    value = None if entry is None else literal(entry)
    if value is None or any(sign in value for sign in ("$(", "GPU-", "MIG-")):
        return  # only the node knows which GPUs these refer to
    count = sum(container.gpus.values())
    # CUDA reads the list up to the first index that names no device.
    indexes = takewhile(lambda word: is_gpu_index(word, count), map(str.strip, value.split(",")))
    visible = len(set(map(int, indexes)))
    if visible < count:
        pointer = container.pointer_to_variable(CUDA_VISIBLE_DEVICES)
        yield HIDES_ALLOCATION.at(pointer, container=container.name, value=value, visible=visible, count=count)


RULE = Rule("advice", advise_on_containers)
