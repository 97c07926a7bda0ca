"""Which of the config's node pools a GPU pod is in."""

from collections.abc import Iterable
from functools import cached_property

from webhook.kube.pods import PodSpec, SelectorTerm, Toleration
from webhook.policy.cluster.facts import RuntimeClass
from webhook.policy.cluster.gpu_nodes import addable_tolerations, dra_may_serve, suitable_nodes, usable_nodes
from webhook.policy.cluster.node_index import NodeSet
from webhook.policy.cluster.scheduling import barred_nodes, nodes_with, required_terms
from webhook.policy.config import Pool
from webhook.policy.context import Context


def pool_of(spec: PodSpec, context: Context, our_class: str | None = None, recorded: str | None = None) -> Pool | None:
    """`spec` is as its author wrote it, and `context` has the namespace's policy.

    The API server merges a runtime class's selector and tolerations into the pod, where they look like the author's.
    If an earlier pass set `our_class`, they must not move the pod out of the pool that it `recorded`, or into one.
    """
    pod = without_class = _Candidate(spec, context)
    if known := context.facts.runtime_classes.get(our_class or ""):
        without_class = _Candidate(_without(spec, known), context)
    for pool in context.config.pools:
        if pod.is_in(pool) and (pool.name == recorded or without_class is pod or without_class.is_in(pool)):
            return pool
    return None


def _without(spec: PodSpec, runtime_class: RuntimeClass) -> PodSpec:
    selector, tolerations = spec.get("nodeSelector") or {}, spec.get("tolerations") or ()
    return {
        **spec,
        "nodeSelector": {key: value for key, value in selector.items() if key not in runtime_class.node_selector},
        "tolerations": [toleration for toleration in tolerations if toleration not in runtime_class.tolerations],
    }


class _Candidate:
    """One pod, to be tried against each pool. What the pools have in common is worked out once."""

    def __init__(self, spec: PodSpec, context: Context) -> None:
        self._spec, self._context, self._index = spec, context, context.facts.node_index
        self._selector = spec.get("nodeSelector") or {}
        self._terms = [_labels_required_by(term) for term in required_terms(spec)]

    def is_in(self, pool: Pool) -> bool:
        return all(map(self._states, pool.node_labels.items())) or self._can_land_only_in(pool)

    def _states(self, label: tuple[str, str]) -> bool:
        key, value = label
        if key in self._selector:
            return (self._selector[key] or "") == value
        return bool(self._terms) and all(label in term for term in self._terms)  # terms are alternatives

    def _can_land_only_in(self, pool: Pool) -> bool:
        if not self._destinations:
            return False
        outside = ~nodes_with(pool.node_labels, self._index)
        if self._destinations & outside:
            return False
        # What the pool adds may open other nodes to the pod, where the pool's runtime class would be wrong.
        return not self._suitable & outside & ~barred_nodes(list(self._tolerations_in(pool)), self._index)

    def _tolerations_in(self, pool: Pool) -> Iterable[Toleration]:
        policy = pool.applied_to(self._context.policy)
        yield from self._spec.get("tolerations") or ()
        yield from (toleration.as_json for toleration in addable_tolerations(self._spec, policy, self._context.facts))
        if known := self._context.facts.runtime_classes.get(policy.runtime_class_name):
            yield from known.tolerations

    @cached_property
    def _suitable(self) -> NodeSet:
        return suitable_nodes(self._spec, self._context)

    @cached_property
    def _destinations(self) -> NodeSet:
        """The nodes that the pod could land on. Empty if we cannot tell."""
        spec, context = self._spec, self._context
        needs_a_gpu_node = any(container.gpus or container.by_layer for container in context.demand.gpu_containers)
        if not (self._index.everything and (needs_a_gpu_node or spec.get("nodeName"))):
            return 0  # with only a claim or a variable, it can land on nodes that we do not know of
        if dra_may_serve(spec, context):
            return 0  # likewise
        if usable := usable_nodes(spec, context):
            return usable
        # Taints keep it off them all. It gets a pool's tolerations only if it has passed over other GPU nodes for
        # these, and not because they are all that is left while a cheaper pool is scaled to zero.
        has_chosen = self._suitable != suitable_nodes({"containers": spec["containers"]}, context)
        return self._suitable if has_chosen else 0


def _labels_required_by(term: SelectorTerm) -> set[tuple[str | None, str]]:
    return {
        (expression.get("key"), values.pop())
        for expression in term.get("matchExpressions") or ()
        if expression.get("operator") == "In"
        and len(values := {value or "" for value in expression.get("values") or ()}) == 1
    }
