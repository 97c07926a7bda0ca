"""Say at creation that a pod will stay Pending, or get no GPU from its node, rather than let its author wait."""

from collections.abc import Iterator

from webhook.kube.dra import CLASS_RESOURCE, COMPLETE_SINCE, class_serving
from webhook.kube.pods import PodSpec, Toleration
from webhook.kube.pointers import pointer_to
from webhook.policy.cluster.facts import Facts
from webhook.policy.cluster.gpu_nodes import dra_may_serve, usable_nodes
from webhook.policy.cluster.node_index import Taint
from webhook.policy.cluster.scheduling import barred_nodes, chooses_nodes, selected_nodes, tolerates
from webhook.policy.context import Context, Rule
from webhook.policy.demand import node_lacks
from webhook.policy.findings import Code, Finding, code
from webhook.policy.mps import plugin_mps_nodes
from webhook.policy.patch.editor import Editor
from webhook.policy.resource_names import other_gpu_names
from webhook.policy.rules.tolerations import with_pool_to_select

# These cannot be listed under `deny`: an autoscaler may add a suitable node once the pod is Pending.
NO_NODE = code(
    "no-node-offers-resource",
    "warning",
    "no node offers {resource}, so the pod stays Pending unless an autoscaler adds one",
    fix="`gpu-admission doctor` finds the broken link",
    deniable=False,
)
_RENAMED = NO_NODE._replace(fix="the nodes offer {others}: ask for that, or run `gpu-admission doctor`")
NOT_SELECTED = code(
    "gpu-nodes-not-selected",
    "warning",
    "no node that offers {resource} matches the pod's selector and affinity, so it stays Pending unless an "
    "autoscaler adds one",
    fix="compare them with `kubectl get nodes --show-labels`",
    deniable=False,
)
TAINTED = code(
    "gpu-nodes-tainted",
    "warning",
    "every node that offers {resource} has a taint that the pod does not tolerate, such as {taint}",
    fix="add a toleration to the pod or to the config",
    deniable=False,
)
_SELECTED_ARE_TAINTED = TAINTED._replace(text=TAINTED.text.replace("every node", "every selected node"))
SEVERAL_SHARES = code(
    "mps-request-above-one",
    "warning",
    'container "{container}" asks for {count} of {resource}, but its nodes share GPUs through MPS, where the device '
    "plugin refuses more than 1",
    fix="ask for 1, or select nodes with whole GPUs",
    deniable=False,
)
WRONG_NODE = code(
    "node-lacks-gpu",
    "warning",
    'the pod is pinned to the node "{node}", which offers no {resource}, so it will be allocated no GPU',
    fix="name a GPU node, or leave the choice to the scheduler",
)
_SKIPS_DRA = code(
    "pinned-pod-skips-dra",
    "warning",
    'the pod is pinned to the node "{node}" and skips the scheduler, which alone can allocate {resource} through DRA',
    fix="replace nodeName with a nodeSelector on kubernetes.io/hostname",
)
_TOO_NEW = code(
    "class-resource-unsupported",
    "warning",
    "nothing allocates {resource} before Kubernetes 1.35, so the pod stays Pending or starts with no GPU",
    fix="ask for nvidia.com/gpu, or use a ResourceClaimTemplate",
)


def advise_on_nodes(pod: Editor, context: Context) -> Iterator[Finding]:
    if not context.facts.nodes_known:
        return
    containers = context.demand.gpu_containers
    yield from _several_shares(pod.spec, context)
    if 0 < context.facts.minor_version < COMPLETE_SINCE:
        yield from (
            _TOO_NEW.at(container.pointer, resource=resource)
            for container in containers
            for resource in container.gpus
            if resource.startswith(CLASS_RESOURCE)
        )
    if node := pod.spec.get("nodeName"):
        for resource in dict.fromkeys(
            name for container in containers for name in (*container.gpus, *container.layer_devices)
        ):
            if node_lacks(pod.spec, resource, context.facts):
                yield _why_unallocated(resource, context).at("/spec/nodeName", node=node, resource=resource)
        return
    pointers = {
        resource: container.pointer
        for container in reversed(containers)
        for resource in container.gpus
        if resource not in container.dra_resources  # a node that serves it through DRA does not list it
    }
    obstacles = _obstacles(pod.spec, context.facts)
    for resource, container_pointer in pointers.items():
        if resource not in obstacles:
            others = other_gpu_names(resource, context.facts.node_index.resources, context.config)
            pointer = container_pointer + pointer_to("resources", "limits", resource)
            yield (_RENAMED if others else NO_NODE).at(pointer, resource=resource, others=others)
        elif all(obstacles[resource]):
            tainted = TAINTED.at("/spec/tolerations", resource=resource, taint=min(map(min, obstacles[resource])))
            yield with_pool_to_select(tainted, pod.spec, context)
        elif chooses_nodes(pod.spec):
            yield from _selection_problems(pod.spec, resource, context.facts)


def _why_unallocated(resource: str, context: Context) -> Code:
    if not class_serving(resource, context.facts.dra_resources):
        return WRONG_NODE
    # A config that denies pinned pods which get no GPU goes on denying them once a DeviceClass appears.
    return _SKIPS_DRA._replace(name=WRONG_NODE.name) if WRONG_NODE.name in context.policy.deny else _SKIPS_DRA


def _selection_problems(spec: PodSpec, resource: str, facts: Facts) -> Iterator[Finding]:
    index, tolerations = facts.node_index, _tolerations(spec, facts)
    selected = index.offering(resource) & selected_nodes(spec, index)
    if not selected:
        yield NOT_SELECTED.at("/spec/nodeSelector" if spec.get("nodeSelector") else "/spec/affinity", resource=resource)
    elif not selected & ~barred_nodes(tolerations, index):
        taints = (taint for taint in index.taints if selected & index.tainted(taint))
        taint = min(taint for taint in taints if not tolerates(tolerations, taint))
        yield _SELECTED_ARE_TAINTED.at("/spec/tolerations", resource=resource, taint=taint)


def _several_shares(spec: PodSpec, context: Context) -> Iterator[Finding]:
    findings = [
        SEVERAL_SHARES.at(
            container.pointer + pointer_to("resources", "limits", resource),
            container=container.name,
            count=count,
            resource=resource,
        )
        for container in context.demand.gpu_containers
        for resource, count in container.gpus.items()
        if count > 1
    ]
    if findings and (under_mps := plugin_mps_nodes(context.facts.node_index)):
        nodes = usable_nodes(spec, context)
        if nodes and not (nodes & ~under_mps or dra_may_serve(spec, context)):
            yield from findings


def _tolerations(spec: PodSpec, facts: Facts) -> list[Toleration]:
    runtime_class = facts.runtime_classes.get(spec.get("runtimeClassName") or "")
    return [*(spec.get("tolerations") or ()), *(runtime_class.tolerations if runtime_class else ())]


def _obstacles(spec: PodSpec, facts: Facts) -> dict[str, list[list[Taint]]]:
    """For each resource, and each kind of node that offers it, the taints that keep the pod off."""
    tolerations = _tolerations(spec, facts)
    obstacles: dict[str, list[list[Taint]]] = {}
    for shape in facts.node_shapes:
        untolerated = [taint for taint in shape.taints if not tolerates(tolerations, taint)]
        for resource in shape.resources:
            obstacles.setdefault(resource, []).append(untolerated)
    return obstacles


RULE = Rule("advice", advise_on_nodes)
