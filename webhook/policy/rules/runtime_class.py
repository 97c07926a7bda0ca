"""Run a GPU pod under the NVIDIA runtime, which is what puts the driver into its containers.

The API server rejects a pod whose class is missing or conflicts with it, whatever the failure policy.
"""

from collections.abc import Iterator

from webhook.kube.containers import ContainerSpec
from webhook.kube.pod import NO_DEVICES, VISIBLE_DEVICES, literal, names_devices, variable
from webhook.kube.pods import PodSpec
from webhook.policy.cluster.gpu_nodes import dra_may_serve, plugin_may_serve, suitable_nodes, usable_nodes
from webhook.policy.cluster.scheduling import chooses_nodes, nodes_with, rules_out
from webhook.policy.context import Context, Part, Rule
from webhook.policy.demand import Container
from webhook.policy.findings import Finding, code
from webhook.policy.patch.editor import Editor

_POINTER = "/spec/runtimeClassName"
_NOT_SET = 'did not set the runtime class "{name}": '

MISSING = code("runtime-class-missing", "info", "the pod names no runtime class", 'set "{name}"')
CHOSEN = code("runtime-class-chosen", "info", 'the pod names the runtime class "{name}" itself; kept it')
NOT_NEEDED = code("runtime-class-not-needed", "info", "the pod's GPUs come from DRA, which needs no runtime class")
UNKNOWN = code(
    "runtime-class-unknown",
    "info",
    _NOT_SET + "it is not known to exist, which is fine where the default runtime is NVIDIA's or uses CDI",
)
OVERHEAD = code(
    "runtime-class-overhead",
    "warning",
    _NOT_SET + "its overhead would change the pod's quota and scheduling",
    fix="set it in the pod if you want it",
)
CONFLICT = code(
    "runtime-class-conflict",
    "warning",
    _NOT_SET + "its node selector could keep the pod off GPU nodes that it can use now",
    fix="set the class in the pod if you want it, or have its selector match all those nodes",
)
NO_HANDLER = code(
    "runtime-class-no-handler",
    "warning",
    _NOT_SET + 'a GPU node that the pod can use has no runtime handler "{handler}", and could not start it',
    fix="add that handler to the node's container runtime, or give the class a selector or the node a pool",
)
WOULD_EXPOSE = code(
    "runtime-class-would-expose",
    "warning",
    _NOT_SET + 'it could hand GPUs to container "{container}", which is allocated none',
    fix=f"give that one {VISIBLE_DEVICES}=void, or set the class in the pod",
)
WOULD_WIDEN = code(
    "runtime-class-would-widen",
    "warning",
    _NOT_SET + f'it would give container "{{container}}" the GPUs in its {VISIBLE_DEVICES} instead of those that it '
    "asked for",
    fix="remove the variable, or set the class in the pod",
)


def set_runtime_class(pod: Editor, context: Context) -> Iterator[Finding]:
    name = context.policy.runtime_class_name
    if not name:
        return
    if chosen := pod.spec.get("runtimeClassName"):
        yield CHOSEN.at(_POINTER, name=chosen)
    elif reason := _reason_to_hold_back(pod, context, name):
        yield reason
    else:
        pod.put("runtimeClassName", name)
        yield MISSING.at(_POINTER, name=name)


def will_set_class(pod: Editor, context: Context) -> bool:
    name = context.policy.runtime_class_name
    if not name or RULE.name in context.skipped or pod.spec.get("runtimeClassName"):
        return False
    return _reason_to_hold_back(pod, context, name) is None


def _reason_to_hold_back(pod: Editor, context: Context, name: str) -> Finding | None:
    if not any(
        container.by_layer or container.by_variable or plugin_may_serve(container, pod.spec, context)
        for container in context.demand.gpu_containers
    ):
        return NOT_NEEDED.at(_POINTER)
    if context.facts.connected:
        known = context.facts.runtime_classes.get(name)
        if known is None:
            return UNKNOWN.at(_POINTER, name=name)
        if known.has_overhead:
            return OVERHEAD.at(_POINTER, name=name)
        if known.node_selector and _takes_nodes_away(pod.spec, dict(known.node_selector), context):
            return CONFLICT.at(_POINTER, name=name)
        if (lacking := context.facts.node_index.lacking_handler(known.handler)) and (
            lacking & usable_nodes(pod.spec, context)
        ):
            return NO_HANDLER.at(_POINTER, name=name, handler=known.handler)
    is_guarded = context.policy.is_guarded
    for container in context.demand.containers:
        edited = pod.container(container.name)
        # On a node with no device plugin, the class is how a container gets the GPU that it asks for.
        may_have_gpus = container.is_allocated or container.by_variable if is_guarded else container.wants_gpu
        if not (may_have_gpus or container.name in context.demand.voidable or _is_voided(edited)):
            return WOULD_EXPOSE.at(container.pointer, name=name, container=container.name)
        if container.is_allocated and _overrides_allocation(container, edited):
            return WOULD_WIDEN.at(container.pointer_to_variable(VISIBLE_DEVICES), name=name, container=container.name)
    return None


def _takes_nodes_away(spec: PodSpec, selector: dict[str, str], context: Context) -> bool:
    if selector.items() <= (spec.get("nodeSelector") or {}).items():
        return False
    with_class = nodes_with(selector, context.facts.node_index)
    if rules_out(spec, selector) or dra_may_serve(spec, context) or usable_nodes(spec, context) & ~with_class:
        return True
    # If none of the class's nodes suits the pod, an autoscaler may add one that does, outside the class.
    # A pod that names no nodes can wait for the class's own pool, unless that is there and does not suit it.
    return not suitable_nodes(spec, context) & with_class and bool(with_class or chooses_nodes(spec))


def _is_voided(container: ContainerSpec) -> bool:
    entry = variable(container, VISIBLE_DEVICES)
    return entry is not None and literal(entry) in NO_DEVICES


def _overrides_allocation(container: Container, edited: ContainerSpec) -> bool:
    entry = variable(edited, VISIBLE_DEVICES) or {}
    is_set_by_layer = container.by_layer and literal(entry) is None  # KAI passes its choice through valueFrom
    return names_devices(edited) and not is_set_by_layer


def has_other_runtime(spec: PodSpec, context: Context) -> bool:
    """Whether the author chose a runtime such as Kata or gVisor, with its own ways of passing a GPU in."""
    name = spec.get("runtimeClassName")
    if not name or name == context.policy.runtime_class_name:
        return False
    known = context.facts.runtime_classes.get(name)
    return not (known.handler if known else name).startswith(("nvidia", "runc", "crun"))


_CLASS = Part("runtimeClassName", (MISSING,), could_be_ours=lambda change: change.was in (None, ""))
RULE = Rule("runtime-class", set_runtime_class, writes=(_CLASS,))
