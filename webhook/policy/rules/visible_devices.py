"""Each container sees the GPUs that it was allocated, and no others.

NVIDIA_VISIBLE_DEVICES in a pod's `env` beats `envFrom`, which beats the device plugin, which beats the
image. So a GPU container must not set it. CUDA images bake in `all`, so under the runtime class that we set every
other container must. Where we set no class, a helper that sees the GPU does so without us, and may rely on it.
"""

from collections.abc import Iterator

from webhook.kube.pod import (
    CUDA_VISIBLE_DEVICES,
    NO_DEVICES,
    VISIBLE_DEVICES,
    is_gpu_index,
    is_privileged,
    literal,
    may_import,
    names_devices,
    refers_to,
    variable,
)
from webhook.policy.context import Context, Rule, variable_part
from webhook.policy.demand import Container, node_lacks
from webhook.policy.findings import Code, Finding, code
from webhook.policy.patch.editor import Change, Editor
from webhook.policy.rules.runtime_class import will_set_class

_SETS = f'container "{{container}}" sets {VISIBLE_DEVICES}'

REMOVED = code(
    "visible-devices-override",
    "warning",
    _SETS + "={value}, which would expose {exposed} instead of {asked}",
    "remove it",
    done="removed it",
    fix="remove the variable, which the device plugin supplies",
)
RENUMBERED = code(
    "cuda-visible-devices-removed",
    "warning",
    f'container "{{container}}" sets {CUDA_VISIBLE_DEVICES}={{value}}, which names a GPU outside its allocation',
    "remove it",
    done="removed it",
    fix="remove the variable: a container's GPUs are numbered from 0",
)
VOIDED = code(
    "visible-devices-void",
    "info",
    'container "{container}" is allocated no GPU, but a CUDA image would get them all',
    f"set {VISIBLE_DEVICES}=void",
)
UNREQUESTED = code(
    "unrequested-gpus",
    "warning",
    _SETS + " but is allocated no GPU, so the scheduler does not know that it uses one",
    fix="request a GPU resource",
)
HIDDEN = code(
    "unrequested-gpus-hidden",
    "warning",
    _SETS + " but is allocated no GPU, and here a GPU must be requested as a resource",
    "set it to void",
    fix="request a GPU resource",
)
ALLOWED = code("unrequested-gpus-allowed", "info", _SETS + " and asks for no GPU, which the config allows; kept it")
DISABLED = code(
    "visible-devices-disabled",
    "warning",
    _SETS + '="{value}", which hides the GPU that it asked for; kept it',
    fix="remove it to use that GPU",
)
INDIRECT = code(
    "visible-devices-indirect",
    "warning",
    _SETS + " through valueFrom, which replaces its allocation; kept it",
    fix="remove it, and let the device plugin supply it",
)
REFERENCED = code(
    "visible-devices-referenced",
    "warning",
    f'container "{{container}}" refers to $({{referenced}}); left {VISIBLE_DEVICES} alone, '
    "so it may see GPUs that it did not ask for",
    fix="read the variable inside the container instead",
)
UNDER_ENV_FROM = code(
    "visible-devices-env-from",
    "warning",
    _SETS + "={value}, which replaces its allocation; kept it, as envFrom may hold a wider one",
    fix="remove it from both",
)
LAYER_OWNED = code(
    "visible-devices-sharing-layer",
    "info",
    f'a sharing layer gives container "{{container}}" its GPU; left {VISIBLE_DEVICES} to it',
)
INIT_ONLY = code(
    "visible-devices-init-only",
    "info",
    'only an init container asks for a GPU, which container "{container}" may mean to use after it; left it alone',
)
UNKNOWN_CLAIM = code(
    "claim-unknown",
    "info",
    'container "{container}" uses the resource claim "{claim}", whose device class is not known yet; left it alone',
)
UNLISTED = code(
    "resource-unlisted",
    "info",
    'container "{container}" asks for {unlisted}; left it alone',
    fix="if that is a GPU, add it to gpuResources",
)


def confine_devices(pod: Editor, context: Context, *, has_our_class: bool = False) -> Iterator[Finding]:
    """`has_our_class` is for a running pod. For a new one, the rule for the runtime class is asked what it will do."""
    hide = context.policy.unrequested_gpus == "hide"
    only_init_asks = not has_our_class and all(each.role == "init" for each in context.demand.gpu_containers)
    helpers = context.demand.voidable
    for container in context.demand.containers:
        if container.is_allocated:
            outcome = _leave_to_allocator(container, context)
        elif _may_have_a_renamed_gpu(pod, container, context):
            outcome = UNLISTED if hide or container.declines or context.demand.gpu_containers else None
        elif hide:
            outcome = _hide(container)
        else:
            outcome = _void_if_safe(container, context, only_init_asks)
        if outcome is VOIDED and not (hide or container.declines or container.unbacked):
            helpers[container.name] = container
        elif outcome:
            yield from _carry_out(outcome, pod, container)
    if helpers and (has_our_class or will_set_class(pod, context)):
        for container in helpers.values():
            yield from _carry_out(VOIDED, pod, container)


def _carry_out(outcome: Code, pod: Editor, container: Container) -> Iterator[Finding]:
    yield _finding(outcome, container)
    if outcome in (VOIDED, HIDDEN):
        pod.set_variable(container.name, VISIBLE_DEVICES, "void")
    elif outcome is REMOVED:
        pod.set_variable(container.name, VISIBLE_DEVICES, None)
        if value := _cuda_devices_outside_allocation(container):
            pod.set_variable(container.name, CUDA_VISIBLE_DEVICES, None)
            yield RENUMBERED.at(
                container.pointer_to_variable(CUDA_VISIBLE_DEVICES), container=container.name, value=value
            )


def _may_have_a_renamed_gpu(pod: Editor, container: Container, context: Context) -> bool:
    if not container.unlisted or names_devices(container.spec):
        return False
    return not (context.policy.is_guarded and node_lacks(pod.spec, container.unlisted, context.facts))


def _leave_to_allocator(container: Container, context: Context) -> Code | None:
    entry = variable(container.spec, VISIBLE_DEVICES)
    if container.by_layer and not (context.policy.is_guarded and _overrides_layer(container)):
        return LAYER_OWNED
    if entry is None:
        return None
    if literal(entry) is None:
        return INDIRECT
    if literal(entry) in NO_DEVICES:
        return None if container.has_only_claims else DISABLED  # the variable cannot hide a claim's GPUs
    if refers_to(container.spec, VISIBLE_DEVICES) or (
        _cuda_devices_outside_allocation(container) and refers_to(container.spec, CUDA_VISIBLE_DEVICES)
    ):
        return REFERENCED
    if literal(entry) != "all" and may_import(container.spec, VISIBLE_DEVICES):  # envFrom cannot widen `all`
        return UNDER_ENV_FROM
    return REMOVED


def _cuda_devices_outside_allocation(container: Container) -> str | None:
    """The container's CUDA_VISIBLE_DEVICES, if it was written for the node's GPUs and not for those it is allocated."""
    if container.gpu_claims or is_privileged(container.spec):  # we do not know how many GPUs it sees
        return None
    value = literal(variable(container.spec, CUDA_VISIBLE_DEVICES) or {}) or ""
    count = max(sum(container.gpus.values()), 1)
    for word in map(str.strip, value.split(",")):
        # Nobody can know beforehand which UUID will be allocated.
        if word.startswith(("GPU-", "MIG-")) or (word.isdigit() and not is_gpu_index(word, count)):
            return value
    return None


def _overrides_layer(container: Container) -> bool:
    """Whether the author named devices. Only KAI, which uses no resource, names them itself, from a ConfigMap."""
    source = (variable(container.spec, VISIBLE_DEVICES) or {}).get("valueFrom") or {}
    return names_devices(container.spec) and bool(container.gpu_resources or "configMapKeyRef" not in source)


def _hide(container: Container) -> Code | None:
    asks = names_devices(container.spec)
    if variable(container.spec, VISIBLE_DEVICES) and not asks:
        return None
    return HIDDEN if asks else VOIDED


def _void_if_safe(container: Container, context: Context, only_init_asks: bool) -> Code | None:
    demand, is_guarded = context.demand, context.policy.is_guarded
    if container.unknown_claims and not (is_guarded and names_devices(container.spec)):
        return UNKNOWN_CLAIM
    if names_devices(container.spec):
        return ALLOWED if container.by_variable else UNREQUESTED
    if container.unbacked and not is_guarded:  # its image may be what gives it the GPU that it asks for
        return None
    if variable(container.spec, VISIBLE_DEVICES) or not (demand.gpu_containers or container.declines):
        return None
    if not container.declines and only_init_asks:
        return INIT_ONLY
    return REFERENCED if refers_to(container.spec, VISIBLE_DEVICES) else VOIDED


def _finding(outcome: Code, container: Container) -> Finding:
    value = literal(variable(container.spec, VISIBLE_DEVICES) or {})
    count = sum(container.gpus.values())
    return outcome.at(
        container.pointer_to_variable(VISIBLE_DEVICES),
        container=container.name,
        value=value,
        exposed="every GPU on the node" if value == "all" else "those GPUs",
        asked=f"the {count} it asked for" if count else "those allocated to it",
        unlisted=container.unlisted,
        referenced=VISIBLE_DEVICES if refers_to(container.spec, VISIBLE_DEVICES) else CUDA_VISIBLE_DEVICES,
        claim=", ".join(container.unknown_claims),
    )


def _removes_or_voids(change: Change) -> bool:
    return change.now is None or change.now.get("value") == "void"


_WRITES = tuple(
    part._replace(never_put_back=True)  # and without the first, the second would hide the container's GPU
    for part in (
        variable_part(VISIBLE_DEVICES, REMOVED, VOIDED, HIDDEN, could_be_ours=_removes_or_voids),
        variable_part(CUDA_VISIBLE_DEVICES, RENUMBERED, could_be_ours=lambda change: change.now is None),
    )
)
RULE = Rule("visible-devices", confine_devices, gpu_pods_only=False, writes=_WRITES)
