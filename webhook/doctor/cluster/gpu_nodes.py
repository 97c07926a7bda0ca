"""Find the nodes that have a GPU or should offer one, from one listing of the nodes."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from webhook.doctor.reader import SKIPPED, Nodes, RefusedError, Source
from webhook.faults.node.devices import Device, devices_in
from webhook.faults.node.state import NodeGpus, gpus_of
from webhook.kube.objects import Node
from webhook.policy.cluster.node_summary import NodeSummary, summarise_node
from webhook.policy.config import Config
from webhook.policy.demand import is_layer_resource
from webhook.report.finding import Finding
from webhook.text import some


class Listing(NamedTuple):
    """Every node, reduced as it arrives."""

    summaries: Nodes
    gpus: Mapping[str, NodeGpus]


class GpuNode(NamedTuple):
    name: str
    resources: frozenset[str]  # its allocatable GPU resources
    by_dra: bool
    summary: NodeSummary
    gpus: NodeGpus

    @property
    def offers(self) -> bool:
        return bool(self.resources or self.by_dra)

    @property
    def shows_a_gpu(self) -> bool:
        return self.offers or self.gpus.should_offer or bool(self.gpus.total or self.gpus.other_name)

    def lacks_handler(self, handler: str) -> bool:
        """A node that reports no handlers at all may still have this one."""
        return bool(self.summary.shape.handlers) and handler not in self.summary.shape.handlers


def list_nodes(nodes: Iterable[Node], config: Config) -> Listing:
    summaries, gpus = {}, {}
    for node in nodes:
        name = node["metadata"]["name"]
        summaries[name], gpus[name] = summarise_node(node), gpus_of(node, config)
    return Listing(summaries, gpus)


def gpu_node(name: str, listing: Listing, dra_nodes: Container[str], config: Config) -> GpuNode:
    summary = listing.summaries[name]
    resources = frozenset(it for it in summary.shape.resources if config.is_gpu_resource(it) or is_layer_resource(it))
    return GpuNode(name, resources, name in dra_nodes, summary, listing.gpus[name])


def dra_devices(source: Source, config: Config) -> dict[str, int]:
    """How many GPUs each node offers through DRA."""
    counts = Counter[str]()
    for spec in (item["spec"] for item in source.resource_slices()):
        if spec["driver"] in config.device_classes:
            counts[spec.get("nodeName", "")] += len(spec.get("devices") or ())
    return counts


def dra_gpus(source: Source, config: Config) -> tuple[dict[str, list[Device]], list[Finding]]:
    """The same GPUs with their taints, and a finding if the DeviceTaintRules could not be read."""
    slices, rules, skipped = [], [], []
    with suppress(RefusedError):  # the checks of the supply report that
        slices = [item for item in source.resource_slices() if item["spec"]["driver"] in config.device_classes]
    try:
        if slices:
            rules = list(source.device_taint_rules())
    except RefusedError as refusal:
        skipped.append(SKIPPED.found(what="for GPUs that a DeviceTaintRule taints", cause=refusal))
    by_node = defaultdict(list)
    for device in devices_in(slices, rules):
        by_node[device.node].append(device)
    return by_node, skipped


def names_of(nodes: Iterable[GpuNode]) -> str:
    return some([node.name for node in nodes])
