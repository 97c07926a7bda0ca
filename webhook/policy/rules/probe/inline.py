"""Run the probe inside each GPU container, ahead of its command.

That checks the workload's own image and library path. It also needs no init container with a GPU, which sharing
layers mishandle and a kubelet restart can kill. A stated `command` is wrapped. Only the node knows an image's
entrypoint, so a container with no command gets the loader hook instead.
"""

from collections.abc import Iterator

from webhook.kube.pod import is_privileged
from webhook.kube.pods import PodSpec
from webhook.policy.context import Context
from webhook.policy.demand import Container
from webhook.policy.findings import Finding, code
from webhook.policy.patch.editor import Editor
from webhook.policy.rules.probe import delivery, hook
from webhook.policy.rules.probe.placement import WARNS_ONLY, no_way_to_deliver, placement_of, why_cuda_may_not_matter
from webhook.policy.rules.probe.timeout import timeout_for
from webhook.policy.rules.runtime_class import has_other_runtime

WRAPPED = code(
    "probe-inline",
    "info",
    'nothing checks that the GPU of container "{container}" works',
    "wrap its command in the probe",
    done="wrapped its command in the probe",
)
HOOKED = code(
    "probe-loader-hook",
    "info",
    'nothing checks that the GPU of container "{container}" works',
    "set LD_AUDIT, so that the probe runs before its image's entrypoint",
    done="set LD_AUDIT, so that the probe runs before its image's entrypoint",
)
SHARING_LAYER = code(
    "probe-sharing-layer",
    "info",
    "the probe's placement is inline, as the pod's sharing layer does not let an init container ask for the GPU",
)
_SECOND_DEVICE = code(
    "probe-would-take-second-device",
    "info",
    "the probe's placement is inline, as before Kubernetes 1.35 DRA would give an init container a device of its own",
)
NO_COMMAND = code(
    "probe-no-command",
    "info",
    'no probe: container "{container}" states no command to wrap, and {reason}',
    fix="copy its image's entrypoint into `command`",
)
OTHER_RUNTIME = code(
    "probe-other-runtime",
    "info",
    'no probe in container "{container}": the runtime class "{name}" has its own ways of passing a GPU in',
    fix="annotate the pod with gpu-admission/probe: init for a probe that only warns",
)
POST_START = code(
    "probe-post-start-hook",
    "info",
    'no probe: container "{container}" has a postStart hook, which may fail if the workload starts late',
    fix="do that work in the container's command",
)
NO_TIME = code(
    "probe-no-time",
    "info",
    'no probe: a health check can kill container "{container}" within 3 s of its start',
    fix="give it a startupProbe, or raise initialDelaySeconds",
)

_TEKTON_STEP = "/tekton/bin/entrypoint"


def wrap_commands(pod: Editor, context: Context) -> Iterator[Finding]:
    if placement_of(context) != "inline":
        return
    if context.placement == "init":
        has_layer = any(container.by_layer for container in context.demand.gpu_containers)
        yield (SHARING_LAYER if has_layer else _SECOND_DEVICE).at(context.demand.gpu_containers[0].pointer)
    for container in context.demand.gpu_containers:
        if obstacle := _obstacle(pod.spec, container, context):
            yield obstacle
            continue
        reason = why_cuda_may_not_matter(container) or _why_it_must_start(container)
        if delivery.has_moved_launcher(container.spec):  # wrapping again could make that webhook wrap twice
            delivery.mount_in(pod, container.name)
            yield WRAPPED.at(f"{container.pointer}/command", container=container.name)
        elif container.spec.get("command"):
            delivery.wrap(pod, container.name, context.policy.probe, warn=bool(reason))
            yield WRAPPED.at(f"{container.pointer}/command", container=container.name)
        else:
            hook.add(pod, container.name, context.policy.probe, warn=bool(reason))
            yield HOOKED.at(container.pointer, container=container.name)
        if reason:
            yield WARNS_ONLY.at(container.pointer, container=container.name, reason=reason)


def _obstacle(spec: PodSpec, container: Container, context: Context) -> Finding | None:
    """Why the probe must not run ahead of this container's workload."""
    at, name = container.pointer, container.name
    if has_other_runtime(spec, context):
        return OTHER_RUNTIME.at("/spec/runtimeClassName", container=name, name=spec["runtimeClassName"])
    if not container.spec.get("command") and (reason := hook.why_not(spec, container.spec, context)):
        return NO_COMMAND.at(at, container=name, reason=reason)
    if isinstance(lifecycle := container.spec.get("lifecycle"), dict) and lifecycle.get("postStart"):
        return POST_START.at(f"{at}/lifecycle/postStart", container=name)
    if not timeout_for(container.spec, context.policy.probe):
        return NO_TIME.at(at, container=name)
    return no_way_to_deliver(spec, container, context)


def _why_it_must_start(container: Container) -> str | None:
    if is_privileged(container.spec):
        return "is privileged, and sees its neighbours' GPUs too"
    if (container.spec.get("command") or [None])[0] == _TEKTON_STEP:
        return "is a Tekton step, which the later steps would wait for without end"
    return None
