"""Notice when a running container loses its GPU, to a systemd reload on its node or to a hardware fault.

It is off unless the config or the pod asks for it. After a reload, handles that are already open keep working, so a
restart could end a job that would have finished.
"""

from collections.abc import Iterator

from webhook.policy.context import Context
from webhook.policy.findings import Finding, code
from webhook.policy.patch.editor import Editor
from webhook.policy.rules.probe import delivery
from webhook.policy.rules.probe.init import will_hold_devices
from webhook.policy.rules.probe.placement import no_way_to_deliver

ADDED = code(
    "watch-added",
    "info",
    'nothing would notice if container "{container}" lost its GPU',
    "add a {field} that reopens it",
    done="added a {field} that reopens it",
)
TAKEN = code(
    "watch-probe-taken",
    "warning",
    'no watch: container "{container}" has a {field} of its own',
    fix="have that one open /dev/nvidiactl too",
)


def add_watch(pod: Editor, context: Context) -> Iterator[Finding]:
    if not context.watch:
        return
    holds_devices = will_hold_devices(pod, context)
    for container in context.demand.gpu_containers:
        if container.role == "init":  # Kubernetes allows it no health checks
            continue
        # A restart gets the GPU back. A pod that runs to completion is only marked unready.
        policies = {pod.spec.get("restartPolicy") or "Always", container.spec.get("restartPolicy") or "Always"}
        field = "livenessProbe" if policies == {"Always"} else "readinessProbe"
        if container.spec.get(field) is not None:
            yield TAKEN.at(f"{container.pointer}/{field}", container=container.name, field=field)
        elif obstacle := no_way_to_deliver(pod.spec, container, context, holds_devices=holds_devices):
            yield obstacle
        else:
            delivery.watch(pod, container.name, field)
            yield ADDED.at(container.pointer, container=container.name, field=field)
