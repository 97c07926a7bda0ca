"""Let a GPU pod onto tainted GPU nodes.

Clusters taint their GPU nodes to keep other pods off them, and a pod without the toleration stays Pending.
"""

from collections.abc import Iterator

from webhook.kube.pods import PodSpec
from webhook.policy.cluster.gpu_nodes import addable_tolerations, usable_nodes
from webhook.policy.cluster.node_index import Taint
from webhook.policy.cluster.scheduling import nodes_with, tolerates
from webhook.policy.config import Toleration
from webhook.policy.context import Context, Part, Rule
from webhook.policy.findings import Finding, code
from webhook.policy.patch.editor import Editor

MISSING = code(
    "toleration-missing",
    "info",
    "the pod does not tolerate the taint {key}",
    "add the toleration",
    done="added the toleration",
)
PRESENT = code("toleration-present", "info", "the pod already tolerates the taint {key}")
NARROWER = code(
    "toleration-narrower",
    "info",
    "the pod tolerates {key} only in part, which may be how it picks its nodes; added no toleration",
)

_ANY = "*"  # stands for any value or effect: only a toleration that accepts them all matches it


def add_tolerations(pod: Editor, context: Context) -> Iterator[Finding]:
    addable = addable_tolerations(pod.spec, context.policy, context.facts)
    for toleration in context.policy.tolerations:
        if tolerates(pod.spec.get("tolerations") or (), _widest_taint(toleration)):
            yield PRESENT.at("/spec/tolerations", key=toleration.key)
        elif toleration not in addable:
            yield NARROWER.at("/spec/tolerations", key=toleration.key)
        else:
            pod.put("tolerations", toleration.as_json)
            yield MISSING.at("/spec/tolerations", key=toleration.key)


def with_pool_to_select(tainted: Finding, spec: PodSpec, context: Context) -> Finding:
    """A finding that taints keep the pod off every node. If a pool would let it on, selecting that is the fix."""
    for pool in context.config.pools:
        if pool.tolerations and pool.tolerations != context.policy.tolerations:
            in_pool = context._replace(policy=pool.applied_to(context.policy))
            if usable_nodes(spec, in_pool) & nodes_with(pool.node_labels, context.facts.node_index):
                kind = tainted.code._replace(fix='select a pool, such as "{open_pool}" with the nodeSelector {labels}')
                return kind.at(tainted.pointer, **tainted.details, open_pool=pool.name, labels=pool.selector)
    return tainted


def _widest_taint(toleration: Toleration) -> Taint:
    value = _ANY if toleration.operator == "Exists" else toleration.value or ""
    return Taint(toleration.key, value, toleration.effect or _ANY)


RULE = Rule("tolerations", add_tolerations, writes=(Part("tolerations", (MISSING,)),))
