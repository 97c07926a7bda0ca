"""What the rules may know about a cluster, reduced from its objects to the little that they read."""

from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from webhook.kube.objects import Node as NodeObject
from webhook.kube.pods import Toleration
from webhook.policy.cluster.node_index import LabelledNode, NodeIndex, NodeShape, Taint


def barring_taints(node: NodeObject) -> Iterator[Taint]:
    """The node's taints that keep pods off it. PreferNoSchedule does not."""
    for taint in node.get("spec", {}).get("taints", ()):
        if taint["effect"] in ("NoSchedule", "NoExecute"):
            yield Taint(taint["key"], taint.get("value", ""), taint["effect"])


class RuntimeClass(NamedTuple):
    handler: str
    has_overhead: bool = False
    node_selector: Mapping[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


Claim = Mapping[str, frozenset[str]]  # a DRA claim: the device classes that each of its requests may be given
Claims = Mapping[tuple[str, str], Claim]  # by (namespace, name)


class ContainerLimits(NamedTuple):
    """What a LimitRange demands of each container."""

    least: Mapping[str, str]  # the smallest amount that it allows, by resource
    resources: frozenset[str]  # every resource that it bounds or has a default for


@dataclass(frozen=True)
class Facts:
    """Other threads update these mappings, so a rule may look keys up in them but must not iterate over them."""

    connected: bool = False
    nodes_known: bool = False  # False until nodes have been listed: an empty list then proves nothing
    runtime_classes: Mapping[str, RuntimeClass] = field(default_factory=dict)
    nodes: Mapping[str, NodeShape] = field(default_factory=dict)  # only those with an extended resource
    node_shapes: Collection[NodeShape] = ()  # the distinct values of `nodes`; replaced, never changed
    claims: Claims = field(default_factory=dict)
    claim_templates: Claims = field(default_factory=dict)
    node_index: NodeIndex = field(default=NodeIndex(), compare=False)  # of the same nodes, with their labels
    dra_resources: Mapping[str, str] = field(default_factory=dict)  # a DeviceClass's name, by its extendedResourceName
    minor_version: int = 0  # of Kubernetes; 0 if unknown
    limit_ranges: Mapping[str, Sequence[ContainerLimits]] | None = None  # by namespace; None while they are unknown
    open_breakers: Container[tuple[str, str]] = ()  # each namespace and probe image that has just stranded a pod

    def with_nodes(self, nodes: Mapping[str, LabelledNode]) -> Self:
        shapes = {name: node.shape for name, node in nodes.items()}
        distinct, index = tuple(dict.fromkeys(shapes.values())), self.node_index.updated(nodes)
        return replace(self, nodes_known=True, nodes=shapes, node_shapes=distinct, node_index=index)


NO_CLUSTER = Facts()
