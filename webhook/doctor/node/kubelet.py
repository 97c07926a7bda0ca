"""What a node's own kubelet says against it: GPUs that it counts as unhealthy, and GPU pods that it refused."""

from collections.abc import Iterator, Sequence

from webhook.faults.node.refusals import Refusals
from webhook.faults.node.reported_failures import REPEATED
from webhook.faults.node.state import NodeHealth
from webhook.report.as_text import counted
from webhook.report.codes import check
from webhook.report.finding import Finding
from webhook.text import some

UNHEALTHY = check(
    "gpus-unhealthy",
    "warning",
    "GPU health: the device plugin has marked GPUs unhealthy, or has stopped, on {nodes}",
    "on {node}, look for an Xid in `sudo dmesg` and in the device plugin's log. If the hardware failed, drain and "
    "reboot the node; otherwise restart the plugin's pod there, since it never takes a GPU back by itself",
)
_REFUSED = "kubelet: the node {node}{unhealthy} refused {pods}: {cause} ({code}); it said: {reason}"
_REFUSING = check("node-refuses-gpu-pods", "error", _REFUSED, "{fix}")
_REFUSED_SOME = check("node-refused-gpu-pods", "warning", _REFUSED, "{fix}")


def unhealthy_findings(nodes: Sequence[NodeHealth]) -> Iterator[Finding]:
    """One finding for them all. A node that also refuses pods has a finding of its own."""
    if sick := [node for node in nodes if node.unhealthy and not node.refusals]:
        names = some([f"{node.name} ({_share_unhealthy(node)})" for node in sick])
        yield UNHEALTHY.found(nodes=names, node=sick[0].name)._replace(node=sick[0].name if len(sick) == 1 else None)


def refusal_findings(node: NodeHealth) -> Iterator[Finding]:
    if refusals := node.refusals:
        error = refusals.error
        finding = (
            _REFUSING if error.is_fault and (refusals.pods >= REPEATED or node.unhealthy) else _REFUSED_SOME
        ).found(
            node=node.name,
            unhealthy=f", with {_share_unhealthy(node)} GPUs unhealthy," if node.unhealthy else "",
            pods=counted(refusals.pods, "GPU pod"),
            cause=error.message,
            code=error.code,
            reason=error.reason,
            fix=refusal_advice(node, refusals),
        )
        yield finding._replace(node=node.name)


def refusal_advice(node: NodeHealth, refusals: Refusals) -> str:
    error, fix = refusals.error, refusals.error.fix
    if error.owner != "node":
        return f"`gpu-admission nodes --test {node.name}` shows whether the node is at fault; {fix}"
    if node.gpus.is_cordoned or not error.is_fault:
        return fix
    return f"`kubectl cordon {node.name}`, so that no more pods are sent there; {fix}"


def _share_unhealthy(node: NodeHealth) -> str:
    return f"{node.unhealthy} of {node.unhealthy + sum(node.gpus.allocatable.values())}"
