"""A Node object, reduced to what `doctor`, `audit` and `nodes` read of it."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from webhook.faults.node.machines import Machine, machine_of
from webhook.faults.node.trials import CONDITION, TAINT_KEY
from webhook.faults.pod.reports import seconds_of
from webhook.kube.objects import Node, NodeCondition
from webhook.kube.pod import labels_of
from webhook.kube.quantity import Amounts, amounts, parse_quantity
from webhook.policy.cluster.node_index import LabelledNode, NodeShape
from webhook.policy.cluster.reduce import labelled
from webhook.policy.config import Config
from webhook.policy.demand import is_layer_resource

_SHARES = (".shared", "nvshare.com/")  # resources that count shares of a GPU
_NVIDIAS = re.compile(r"nvidia\.com/(?!.*(rdma|roce|mlnx|sriov|hostdev|ib\d|_vf|_sf))")


class GpuNode(NamedTuple):
    """Any node may be one: `shows_a_gpu` says whether it has a card."""

    name: str
    shape: NodeShape = NodeShape(frozenset(), ())  # what the webhook's rules read of it
    labels: tuple[tuple[str, str], ...] = ()
    sizes: Amounts = Amounts()  # all that is allocatable, CPUs and memory too
    capacity: Amounts = Amounts()
    resources: frozenset[str] = frozenset()  # the GPU resources, and those of sharing layers, that it offers
    by_dra: bool = False  # it offers GPUs through DRA; the Node object does not say
    allocatable: Mapping[str, int] = {}  # by GPU resource
    total: int = 0
    is_tainted: bool = False
    condition: str = ""  # the code in our condition
    condition_since: float = 0
    unhealthy: int = 0  # devices that the kubelet counts in capacity and not in allocatable
    is_cordoned: bool = False
    machine: Machine = Machine()
    other_name: str = ""  # an allocatable resource of NVIDIA's that the config does not count as a GPU

    def why_no_gpus_is_ok(self, now: datetime) -> str:
        """Why it is no fault if the node offers no GPU, or too few."""
        is_renamed = self.other_name and not any(self.allocatable.values())
        return self.machine.why_no_gpus_is_ok(now) or (
            f"it offers {self.other_name}, which is not in gpuResources" if is_renamed else ""
        )

    @property
    def labelled(self) -> LabelledNode:
        return LabelledNode(self.shape, self.labels)

    @property
    def offers(self) -> bool:
        return bool(self.resources or self.by_dra)

    @property
    def shows_a_gpu(self) -> bool:
        return self.offers or self.should_offer or bool(self.total or self.other_name)

    def lacks_handler(self, handler: str) -> bool:
        """A node that reports no handlers at all may still have this one."""
        return bool(self.shape.handlers) and handler not in self.shape.handlers

    @property
    def is_gpu_node(self) -> bool:
        return bool(self.allocatable or self.total or self.is_tainted or self.condition)

    @property
    def should_offer(self) -> bool:
        """The kubelet keeps a resource at 0 once its plugin has gone. In a cloud, the labels are better evidence."""
        return self.machine.has_card or (bool(self.allocatable) and not self.machine.is_in_cloud)


def is_share(resource: str) -> bool:
    return any(word in resource for word in _SHARES)


def gpu_node(node: Node, config: Config) -> GpuNode:
    status = node.get("status") or {}
    allocatable = status.get("allocatable") or {}
    capacity = {
        name: int(parse_quantity(count) or 0)
        for name, count in (allocatable | (status.get("capacity") or {})).items()
        if config.is_gpu_resource(name)
    }
    whole = sum(count for name, count in capacity.items() if not is_share(name))
    ours: NodeCondition = next((it for it in status.get("conditions") or () if it["type"] == CONDITION), None) or {}
    usable = {name: int(parse_quantity(allocatable.get(name)) or 0) for name in capacity}
    # After a change to MIG or time-slicing, the old resource keeps its capacity for a while, with none allocatable.
    current = [name for name in capacity if usable[name]] or capacity
    shape, labels = labelled(node)
    return GpuNode(
        node["metadata"]["name"],
        shape,
        labels,
        amounts(allocatable),
        amounts(status.get("capacity")),
        frozenset(name for name in shape.resources if config.is_gpu_resource(name) or is_layer_resource(name)),
        False,
        usable,
        whole or sum(capacity.values()) or _shared_by_a_layer(node),
        any(taint["key"] == TAINT_KEY for taint in node["spec"].get("taints") or ()),
        ours.get("reason") or (CONDITION if ours else ""),
        seconds_of(at) if (at := ours.get("lastTransitionTime")) else 0,
        sum(max(capacity[name] - usable[name], 0) for name in current),
        bool(node["spec"].get("unschedulable")),
        machine_of(node),
        next((name for name, count in allocatable.items() if name not in capacity and _is_nvidias(name, count)), ""),
    )


def _is_nvidias(resource: str, count: str) -> bool:
    """The device plugin can rename its resources. NVIDIA's network operator uses the same prefix for its cards."""
    return bool(_NVIDIAS.match(resource) and parse_quantity(count))


def _shared_by_a_layer(node: Node) -> int:
    """A sharing layer's resource counts something other than GPUs, so take their number from a label."""
    if not any(map(is_layer_resource, node["status"].get("allocatable") or ())):
        return 0
    return int(parse_quantity(labels_of(node).get("nvidia.com/gpu.count")) or 1)
