"""Have the NVIDIA runtime mount the driver libraries that a GPU container needs.

NVIDIA_DRIVER_CAPABILITIES picks them. Without `compute` there is no CUDA, and without `utility` no NVML.
"""

from collections.abc import Iterator

from webhook.kube.containers import ContainerSpec
from webhook.kube.pod import DRIVER_CAPABILITIES, literal, may_import, variable
from webhook.policy.context import Context, Rule, variable_part
from webhook.policy.demand import Container
from webhook.policy.findings import Finding, code
from webhook.policy.patch.editor import Editor
from webhook.policy.rules.runtime_class import has_other_runtime

ESSENTIAL = ("compute", "utility")  # also the runtime's default, for an empty value
_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY")
_X11_SOCKETS = "/.X11-unix"

MISSING = code(
    "capabilities-missing",
    "info",
    f'container "{{container}}" does not set {DRIVER_CAPABILITIES}',
    'set "{value}"',
)
INCOMPLETE = code(
    "capabilities-incomplete",
    "warning",
    f'container "{{container}}" leaves {{missing}} out of {DRIVER_CAPABILITIES}, so CUDA or NVML would not load',
    "add {missing}",
    done="added {missing}",
    fix="add {missing} to the variable",
)
INDIRECT = code(
    "capabilities-indirect",
    "info",
    f'container "{{container}}" may get {DRIVER_CAPABILITIES} from a reference or envFrom; left it alone',
)
DISPLAY = code(
    "capabilities-display",
    "info",
    f'container "{{container}}" uses a display, which our list could take from it; left {DRIVER_CAPABILITIES} alone',
)
OTHER_RUNTIME = code(
    "capabilities-other-runtime",
    "info",
    f'the runtime class "{{name}}" is not NVIDIA\'s and may refuse a capability; left {DRIVER_CAPABILITIES} alone',
)


def set_capabilities(pod: Editor, context: Context) -> Iterator[Finding]:
    if not context.policy.driver_capabilities:
        return
    if has_other_runtime(pod.spec, context):
        yield OTHER_RUNTIME.at("/spec/runtimeClassName", name=pod.spec["runtimeClassName"])
        return
    for container in context.demand.gpu_containers:
        yield from _set_on(pod, container, ",".join(context.policy.driver_capabilities))


def _set_on(pod: Editor, container: Container, configured: str) -> Iterator[Finding]:
    pointer = container.pointer_to_variable(DRIVER_CAPABILITIES)
    words = stated_capabilities(container.spec)
    if _uses_a_display(container.spec):
        yield DISPLAY.at(pointer, container=container.name)
    elif words is None:
        if variable(container.spec, DRIVER_CAPABILITIES) or may_import(container.spec, DRIVER_CAPABILITIES):
            yield INDIRECT.at(pointer, container=container.name)
        else:
            pod.set_variable(container.name, DRIVER_CAPABILITIES, configured)
            yield MISSING.at(pointer, container=container.name, value=configured)
    elif words and "all" not in words and (missing := [word for word in ESSENTIAL if word not in words]):
        pod.set_variable(container.name, DRIVER_CAPABILITIES, ",".join(words + missing))
        yield INCOMPLETE.at(pointer, container=container.name, missing=" and ".join(missing))


def _uses_a_display(container: ContainerSpec) -> bool:
    paths = (mount["mountPath"] for mount in container.get("volumeMounts") or ())
    return any(variable(container, name) for name in _DISPLAY_VARIABLES) or any(_X11_SOCKETS in path for path in paths)


def stated_capabilities(container: ContainerSpec) -> list[str] | None:
    """The words of the container's own value; None if it has none, or only the kubelet will know it."""
    entry = variable(container, DRIVER_CAPABILITIES)
    value = None if entry is None else literal(entry)
    if value is None or "$(" in value:
        return None
    return [word for word in map(str.strip, value.split(",")) if word]


_VARIABLE = variable_part(DRIVER_CAPABILITIES, MISSING, INCOMPLETE, could_be_ours=lambda change: change.now is not None)
RULE = Rule("driver-capabilities", set_capabilities, writes=(_VARIABLE,))
