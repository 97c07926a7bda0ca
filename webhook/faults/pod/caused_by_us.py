"""Say when something that the webhook added to a pod led to its start error, and which setting takes it back."""

from typing import NamedTuple

from webhook.faults.catalog.known_error import Addition
from webhook.kube.pod import DRIVER_CAPABILITIES
from webhook.kube.pods import StoredPod
from webhook.policy.patch.editor import Slot
from webhook.policy.patch.marks import recorded_changes, recorded_pool
from webhook.policy.rules.driver_capabilities import ESSENTIAL
from webhook.text import printable


class OurPart(NamedTuple):
    what: str
    undo: str


def our_part(pod: StoredPod, addition: Addition, container: str | None) -> OurPart | None:
    """None unless the pod's record shows that we added it. With no `container`, any container's change counts."""
    added = {slot: change.now for slot, change in recorded_changes(pod) if not change.was}
    pool = recorded_pool(pod)
    where = f'the pool "{printable(pool)}" of gpu-admission\'s config' if pool else "gpu-admission's config"
    if addition == "runtime-class":
        name = added.get(Slot(None, "runtimeClassName"))
        return _runtime_class(name, where) if name else None
    for slot, entry in added.items():
        if slot.key == DRIVER_CAPABILITIES and container in (None, slot.container):
            words = (entry.get("value") or "").split(",")
            if extra := [word for word in words if word and word not in ESSENTIAL]:
                return _capabilities(extra, where)
    return None


def _runtime_class(name: str, where: str) -> OurPart:
    return OurPart(
        f'gpu-admission set the runtime class "{printable(name)}"',
        f'if GPUs work on the node without that class, set runtimeClassName: "" in {where}, '
        "or annotate the pod with gpu-admission/skip: runtime-class",
    )


def _capabilities(extra: list[str], where: str) -> OurPart:
    return OurPart(
        f"gpu-admission added {printable(' and '.join(extra))} to {DRIVER_CAPABILITIES}",
        f"set driverCapabilities: [compute, utility] in {where}, "
        f"or {DRIVER_CAPABILITIES}=compute,utility in the container, and recreate the pod",
    )
