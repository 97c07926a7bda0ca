"""Checks on past GPU pods: those admitted without the webhook's patch, and nodes where probes keep failing."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from webhook.doctor.node.devices import device_findings
from webhook.doctor.node.gather import Known, examine_nodes
from webhook.doctor.node.kubelet import refusal_findings, unhealthy_findings
from webhook.doctor.node.trials import advice, loss_findings, trial_findings
from webhook.doctor.reader import Nodes, Source, read_facts
from webhook.doctor.submitted import as_submitted
from webhook.faults.node.reported_failures import NodeState
from webhook.faults.node.state import NodeHealth
from webhook.kube.pod import Json, has_ended, labels_of
from webhook.kube.times import parse_time
from webhook.policy.cluster.opt_in import selects_pod
from webhook.policy.config import Config
from webhook.policy.engine import decide
from webhook.policy.patch.marks import MUTATED_LABEL
from webhook.probe.causes import CAUSES
from webhook.report.codes import check
from webhook.report.finding import Finding
from webhook.text import some

NONE_SLIPPED = check("no-pods-slipped-past", "ok", "GPU pods: none slipped past the webhook")
SLIPPED = check(
    "pods-slipped-past",
    "warning",
    "GPU pods: {pods} slipped past the webhook unpatched, most likely while it was down",
    "`gpu-admission audit -A` shows what they lack; recreate them when it suits",
)
PROBES_FINE = check("no-node-fails-probes", "ok", "probes: no repeated failure on a node, in the pods that still exist")
_FAILED = "probes: pods report that {count} failed on the node {node}, the latest with {code} (unconfirmed)"
FAILING = check("node-fails-probes", "error", _FAILED, "{fix}")
SUSPECT = check("node-failed-probes", "warning", _FAILED + "; {doubt}", "{fix}")


def check_slipped(
    source: Source,
    enforcing: Mapping[str, datetime],
    config: Config,
    nodes: Nodes | None,
    registration: Json,
) -> Iterator[Finding]:
    """Find GPU pods that the webhook should have patched and did not. `enforcing` says since when in each namespace."""
    facts, _ = read_facts(source, nodes)
    slipped = []
    for pod in source.pods(f"!{MUTATED_LABEL}"):
        metadata = pod["metadata"]
        since = enforcing.get(metadata["namespace"]) if selects_pod(registration, labels_of(pod)) else None
        if since and not has_ended(pod) and parse_time(metadata["creationTimestamp"]) >= since:
            decision = decide(as_submitted(pod), metadata["namespace"], config, facts)
            if decision.is_gpu_pod and decision.patch:
                slipped.append(f"{metadata['namespace']}/{metadata['name']}")
    yield SLIPPED.found(pods=some(slipped)) if slipped else NONE_SLIPPED.found()


def check_probes(source: Source, now: datetime, known: Known) -> Iterator[Finding]:
    examined = examine_nodes(source, now, known)
    yield from examined.notes
    is_fine = examined.has_reports
    yield from unhealthy_findings(examined.nodes)
    yield from device_findings(examined.nodes)
    for node in examined.nodes:
        yield from refusal_findings(node)
        if node.reports and node.reports.is_suspect:
            yield _report_finding(node, node.reports, exists=known.nodes is not None)
            is_fine = False
        yield from loss_findings(node, exists=known.nodes is not None)
        yield from trial_findings(node)
        is_fine &= node.state != "faulty" and not node.refusals
    if is_fine:
        yield PROBES_FINE.found()


def _report_finding(health: NodeHealth, state: NodeState, *, exists: bool) -> Finding:
    node, code = health.name, state.cause.code
    fix = health.tailored(advice(state.cause, node)) if exists else advice(state.cause)
    if code not in CAUSES:
        code += f", before its container could start: {state.cause.message}"
    if state.has_passed_since:
        doubt = "others have passed since"
    else:
        doubt = "only Events say so" if state.is_only_in_events else "the fault may be the pods' own"
    details = {"node": node, "count": state.failures, "code": code, "fix": fix, "doubt": doubt}
    return (FAILING if state.is_failing else SUSPECT).found(**details)._replace(node=node if exists else None)
