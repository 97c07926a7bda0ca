"""The resources of the `cuda-probe` container, where the placement is not `init`.

It starts from a GPU container's own block, which passes any quota and LimitRange and keeps the pod's QoS class. But a
restarting kubelet admits a finished init container again, and kills the pod if that fails: for a device plugin's
resource, even with a count of zero, and under the Static memory manager for memory and huge pages. So we take out or
lower all that we safely can.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Literal

from webhook.kube.containers import Quantities, Resources
from webhook.kube.pod import is_device
from webhook.kube.quantity import parse_quantity
from webhook.policy.cluster.facts import ContainerLimits
from webhook.policy.context import Context
from webhook.policy.demand import Container

AMOUNTS: tuple[Literal["limits", "requests"], ...] = ("limits", "requests")
TO_DELIVER = {"cpu": "500m", "memory": "128Mi"}
TO_PROBE = {"cpu": "500m", "memory": "2Gi"}  # generous, since running out of memory would fail a healthy pod


def slimmed(container: Container, most: Mapping[str, str], context: Context) -> Resources:
    """The container's limits and requests with no device, and lowered to `most` if the LimitRanges are known."""
    known = context.facts.limit_ranges
    resources: Resources = {}
    for kind in AMOUNTS:
        stated = (container.spec.get("resources") or {}).get(kind) or {}
        kept = {name: amount for name, amount in stated.items() if not is_device(name)}
        if known is not None:
            kept = _lowered(kept, most, known.get(context.namespace, ()))
        if kept:
            resources[kind] = kept
    return resources


def _lowered(stated: Quantities, most: Mapping[str, str], ranges: Sequence[ContainerLimits]) -> Quantities:
    """Limit and request get the same cap, so their ratio never grows, and equal ones stay equal."""
    lowered: Quantities = {}
    for name, amount in stated.items():
        if name in most:
            cap = max([most[name], *(limits.least[name] for limits in ranges if name in limits.least)], key=_value)
            lowered[name] = cap if _value(cap) < _value(amount) else amount
        elif not name.startswith("hugepages-") or any(name in limits.resources for limits in ranges):
            lowered[name] = amount
    return lowered


def _value(quantity: object) -> Decimal:
    return parse_quantity(quantity) or Decimal(0)
