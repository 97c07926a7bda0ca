"""What the rules may know about a cluster, reduced from its objects to the little that they read."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


def barring_taints(node: Mapping[str, Any]) -> Iterator[Taint]:
    """Those that keep pods off, which PreferNoSchedule does not."""
    for taint in node.get("spec", {}).get("taints", ()):
        if taint["effect"] in ("NoSchedule", "NoExecute"):
            yield Taint(taint["key"], taint.get("value", ""), taint["effect"])


class NodeShape(NamedTuple):
    """A node as advice sees it. Thousands of nodes share a few shapes, so advice costs the same."""

    resources: frozenset[str]  # every extended resource above zero: which are GPUs is live config
    taints: tuple[Taint, ...]  # those that keep pods off: NoSchedule and NoExecute


class RuntimeClass(NamedTuple):
    handler: str
    has_overhead: bool = False
    node_selector: Mapping[str, str] = {}
    tolerations: tuple[Mapping[str, Any], ...] = ()


DeviceClasses = Mapping[tuple[str, str], frozenset[str]]  # by (namespace, name)


@dataclass(frozen=True)
class Facts:
    """Watches update these from other threads: rules look keys up, and iterate only `node_shapes`."""

    connected: bool = False
    nodes_known: bool = False  # False until nodes have been listed: an empty list then proves nothing
    runtime_classes: Mapping[str, RuntimeClass] = field(default_factory=dict)
    nodes: Mapping[str, NodeShape] = field(default_factory=dict)  # only those with an extended resource
    node_shapes: Collection[NodeShape] = ()  # the distinct values of `nodes`; replaced, never changed
    claims: DeviceClasses = field(default_factory=dict)
    claim_templates: DeviceClasses = field(default_factory=dict)


NO_CLUSTER = Facts()
