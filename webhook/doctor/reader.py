"""What the cluster-wide checks read, and what they report when the user lacks the right to read it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

from webhook.kube.pod import Json
from webhook.policy.cluster.facts import Claims, Facts, RuntimeClass
from webhook.policy.cluster.node_summary import NodeSummary, summarise_node
from webhook.report.codes import check
from webhook.report.finding import Finding

if TYPE_CHECKING:
    from webhook.doctor.probe_logs import LogHeads, ProbeLog
    from webhook.kube.objects import Event, Namespace, Node
    from webhook.kube.pods import Pod, StoredPod

SKIPPED = check("check-skipped", "skipped", "did not check {what}: {cause}")


Nodes = Mapping[str, NodeSummary]  # by name


class RefusedError(Exception):
    """The API server refused this request. Others may still succeed."""


class Source(Protocol):
    """A cluster. Collections arrive a page at a time, and any call may raise RefusedError."""

    def nodes(self) -> Iterable[Node]: ...
    def resource_slices(self) -> Iterable[Json]: ...
    def daemon_sets(self) -> Iterable[Json]: ...
    def namespaces(self) -> Iterable[Namespace]: ...
    def pods(self, labels: str) -> Iterable[StoredPod]: ...
    def events(self, labels: str) -> Iterable[Event]: ...
    def endpoint_slices(self, namespace: str, service: str) -> Iterable[Json]: ...
    def runtime_classes(self) -> dict[str, RuntimeClass]: ...
    def claims(self) -> Claims: ...
    def claim_templates(self) -> Claims: ...
    def registration(self) -> Json | None: ...
    def dra_resources(self) -> dict[str, str]: ...
    def minor_version(self) -> int: ...
    def device_taint_rules(self) -> Iterable[Json]: ...
    def failed_pods(self) -> Iterable[StoredPod]: ...
    def pods_of(self, daemon_set: Json) -> Iterable[StoredPod]: ...
    def unhealthy_events(self) -> Iterable[Event]: ...
    def warnings_of(self, namespace: str, pod: str) -> Iterable[Event]: ...
    def log_tail(self, namespace: str, pod: str, container: str) -> str: ...
    def log_heads(self, logs: Sequence[ProbeLog]) -> LogHeads: ...
    def cluster_policies(self) -> Iterable[Json]: ...
    def nvidia_drivers(self) -> Iterable[Json]: ...
    def dry_run(self, pod: Pod, namespace: str) -> StoredPod: ...


def or_skipped(what: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except RefusedError as refusal:
        yield SKIPPED.found(what=what, cause=refusal)


def read_nodes(source: Source) -> Nodes:
    return {node["metadata"]["name"]: summarise_node(node) for node in source.nodes()}


def nodes_if_allowed(source: Source) -> Nodes | None:
    """None without the right to list nodes. Few tenants have it, so that is not worth a finding of its own."""
    try:
        return read_nodes(source)
    except RefusedError:
        return None


def read_facts(source: Source, nodes: Nodes | None) -> tuple[Facts, list[Finding]]:
    """What the engine needs to know about the cluster, and a finding for each part that could not be read.

    The caller passes the nodes in, so that one listing serves all its checks.
    """
    facts, skipped = Facts(connected=True), []
    if nodes is not None:
        facts = facts.with_nodes({name: node for name, summary in nodes.items() if (node := summary.for_engine)})
    try:
        facts = replace(facts, runtime_classes=source.runtime_classes())
    except RefusedError as refusal:
        skipped.append(SKIPPED.found(what="which pods would get the runtime class", cause=refusal))
    try:
        facts = replace(facts, claims=source.claims(), claim_templates=source.claim_templates())
        facts = replace(facts, minor_version=source.minor_version())
        with suppress(RefusedError):  # as in the webhook, which then judges the pods in the same way
            facts = replace(facts, dra_resources=source.dra_resources())
    except RefusedError as refusal:
        skipped.append(SKIPPED.found(what="pods that get their GPUs from DRA", cause=refusal))
    return facts, skipped
