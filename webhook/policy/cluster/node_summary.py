"""The one reduction of a Node object. The webhook and `doctor` both read it, so they agree on what a node offers."""

import re
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from webhook.kube.objects import Node as NodeObject
from webhook.kube.pod import is_device, labels_of
from webhook.policy.cluster.facts import barring_taints
from webhook.policy.cluster.node_index import Node, NodeShape

_ABOVE_ZERO = re.compile(r"\+?[0.]*[1-9]")  # matches a positive quantity, whatever its suffix or exponent


class NodeSummary(NamedTuple):
    shape: NodeShape  # the allocatable extended resources, the taints that keep pods off, and the runtime handlers
    labels: tuple[tuple[str, str], ...]
    capacity: frozenset[str]  # the extended resources that the node has, allocatable or not

    @property
    def for_engine(self) -> Node | None:
        """None for a node that offers no extended resource, since the rules need not know of it."""
        return Node(self.shape, self.labels) if self.shape.resources else None


def summarise_node(node: NodeObject) -> NodeSummary:
    status = node.get("status") or {}
    shape = NodeShape(
        resources=_extended_resources(status.get("allocatable") or {}),
        taints=tuple(sorted(barring_taints(node))),
        handlers=frozenset(handler.get("name", "") for handler in status.get("runtimeHandlers") or ()),
    )
    return NodeSummary(
        shape=_interned(shape),
        labels=tuple(map(_interned, labels_of(node).items())),
        capacity=_interned(_extended_resources(status.get("capacity") or {})),
    )


def _extended_resources(quantities: Mapping[str, str]) -> frozenset[str]:
    return frozenset(name for name, amount in quantities.items() if is_device(name) and _ABOVE_ZERO.match(str(amount)))


@lru_cache(maxsize=1024)  # far more than a cluster has node pools; beyond it, equal values just take more memory
def _interned(value: Hashable) -> Any:
    """One copy of all equal values, since thousands of nodes have the same few."""
    return value
