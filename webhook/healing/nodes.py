"""Reduce a Node to what the healer reads. That takes two steps, since the config's list of GPUs can change."""

import sys
from typing import NamedTuple

from webhook.faults.node.gpu_node import is_share
from webhook.faults.node.trials import CONDITION, TAINT_KEY
from webhook.healing.world import GpuNode
from webhook.kube.objects import Node
from webhook.kube.pod import is_device, labels_of
from webhook.kube.quantity import parse_quantity
from webhook.policy.cluster.facts import barring_taints
from webhook.policy.cluster.node_index import Taint
from webhook.policy.config import Config


class DeviceNode(NamedTuple):
    name: str
    uid: str
    devices: tuple[tuple[str, int, int], ...]  # each extended resource, with its capacity and its allocatable count
    labelled_cards: int  # by GPU feature discovery; 0 without it
    taints: tuple[Taint, ...]
    is_cordoned: bool
    condition: str | None


def device_node(node: Node) -> DeviceNode | None:
    """Returns None for a node with no extended resource and no mark of ours."""
    metadata, status = node["metadata"], node.get("status") or {}
    capacity, allocatable = status.get("capacity") or {}, status.get("allocatable") or {}
    devices = tuple(
        (sys.intern(name), _count(capacity.get(name)), _count(allocatable.get(name)))
        for name in filter(is_device, capacity | allocatable)
    )
    taints = tuple(barring_taints(node))
    condition = next(
        (it.get("reason") or CONDITION for it in status.get("conditions") or () if it["type"] == CONDITION), None
    )
    if not (devices or condition or _has_our_taint(taints)):
        return None
    cards, is_cordoned = _count(labels_of(node).get("nvidia.com/gpu.count")), bool(node["spec"].get("unschedulable"))
    return DeviceNode(metadata["name"], metadata["uid"], devices, cards, taints, is_cordoned, condition)


def gpu_node(node: DeviceNode, config: Config) -> GpuNode | None:
    """Returns None for a node with no GPU resource and no mark of ours."""
    gpus = [device for device in node.devices if config.is_gpu_resource(device[0])]
    is_tainted = _has_our_taint(node.taints)
    if not (gpus or is_tainted or node.condition):
        return None
    whole = sum(capacity for name, capacity, _ in gpus if not is_share(name))
    cards = max(1, node.labelled_cards or whole) if gpus else 0
    allocatable = {name: count for name, _, count in gpus}
    return GpuNode(node.name, node.uid, allocatable, cards, node.taints, node.is_cordoned, is_tainted, node.condition)


def _count(quantity: object) -> int:
    return int(parse_quantity(quantity) or 0)


def _has_our_taint(taints: tuple[Taint, ...]) -> bool:
    return any(taint.key == TAINT_KEY for taint in taints)
