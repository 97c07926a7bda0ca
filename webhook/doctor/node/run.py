"""Diagnose one node: the GPUs that it offers, its taints, its runtime, and its health."""

from datetime import datetime

from webhook.doctor.cluster.gpu_nodes import list_nodes
from webhook.doctor.cluster.gpu_supply import check_node_supply
from webhook.doctor.node.gather import Known, ListTrials, opted_in
from webhook.doctor.node.probe_failures import check_probes
from webhook.doctor.reader import Source
from webhook.kube.objects import Node
from webhook.policy.config import Config
from webhook.report.finding import Finding


def check_node(source: Source, node: Node, config: Config, now: datetime, list_trials: ListTrials) -> list[Finding]:
    name, listing = node["metadata"]["name"], list_nodes([node], config)
    known = Known(config, listing.gpus, opted_in(source, config), list_trials)
    findings = [*check_node_supply(source, config, listing, now), *check_probes(source, now, known)]
    return [finding._replace(node=name) for finding in findings]
