"""The nodes on which a GPU pod could land. The rules for the runtime class and for shared memory both ask."""

from collections.abc import Sequence
from functools import reduce
from operator import and_, or_

from webhook.kube.pod import limits_of
from webhook.kube.pods import PodSpec
from webhook.kube.quantity import parse_quantity
from webhook.policy.cluster.facts import Facts
from webhook.policy.cluster.node_index import NodeSet
from webhook.policy.cluster.scheduling import CONDITION_TAINT, barred_nodes, selected_nodes
from webhook.policy.config import Policy, Toleration
from webhook.policy.context import Context
from webhook.policy.demand import Container, is_layer_resource


def suitable_nodes(spec: PodSpec, context: Context) -> NodeSet:
    """The known nodes that the pod selects, and that offer its kind of GPU and its other devices."""
    index = context.facts.node_index
    if asked := {
        name for container in context.demand.gpu_containers for name in (*container.gpus, *container.layer_devices)
    }:
        offering = reduce(and_, map(index.offering, asked))
    else:
        gpus = (name for name in index.resources if context.config.is_gpu_resource(name) or is_layer_resource(name))
        offering = reduce(or_, map(index.offering, gpus), 0)
    # Another device counts only if some node offers it, since a scheduler may be told to ignore a resource.
    for container in context.demand.containers:
        for name, count in limits_of(container.spec).items():
            if name in index.resources and not is_layer_resource(name) and parse_quantity(count):
                offering &= index.offering(name)
    return offering & selected_nodes(spec, index)


def usable_nodes(spec: PodSpec, context: Context) -> NodeSet:
    """The suitable nodes whose taints the pod tolerates, once it has the config's tolerations too."""
    return _tolerated(suitable_nodes(spec, context), spec, context)


def dra_may_serve(spec: PodSpec, context: Context) -> bool:
    """Whether the pod could get all its GPUs from a DeviceClass, on a node that we do not know as a GPU node."""
    containers = context.demand.gpu_containers
    return (
        not spec.get("nodeName")
        and any(container.dra_resources for container in containers)
        and all(name in container.dra_resources for container in containers for name in container.gpus)
    )


def plugin_may_serve(container: Container, spec: PodSpec, context: Context) -> bool:
    """Whether a device plugin may give the container a GPU. Where a node lists the resource, DRA leaves it alone."""
    if any(name not in container.dra_resources for name in container.gpus):
        return True
    index = context.facts.node_index
    offering = reduce(or_, map(index.offering, container.gpus), 0)
    return bool(offering and _tolerated(offering & selected_nodes(spec, index), spec, context))


def addable_tolerations(spec: PodSpec, policy: Policy, facts: Facts) -> Sequence[Toleration]:
    """The config's tolerations, bar those for a key that the author tolerates in a way of their own."""
    if not (stated := spec.get("tolerations")):
        return policy.tolerations
    # The API server adds tolerations too: those of the runtime class, and those for a node that is not ready.
    known = facts.runtime_classes.get(spec.get("runtimeClassName") or policy.runtime_class_name)
    keys = {toleration.get("key") for toleration in stated if not (known and toleration in known.tolerations)}
    return [ours for ours in policy.tolerations if ours.key not in keys or ours.key.startswith(CONDITION_TAINT)]


def _tolerated(nodes: NodeSet, spec: PodSpec, context: Context) -> NodeSet:
    if spec.get("nodeName"):
        return nodes
    ours = (toleration.as_json for toleration in addable_tolerations(spec, context.policy, context.facts))
    return nodes & ~barred_nodes([*(spec.get("tolerations") or ()), *ours], context.facts.node_index)
