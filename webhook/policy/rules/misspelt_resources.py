"""Point out a misspelling of nvidia.com/gpu. Such a pod is no GPU pod to the other rules, and stays Pending."""

from collections.abc import Iterator

from webhook.kube.pod import limits_of
from webhook.kube.pointers import pointer_to
from webhook.policy.context import Context, Rule
from webhook.policy.findings import Finding, code
from webhook.policy.patch.editor import Editor
from webhook.policy.resource_names import GPU, is_misspelt

MISSPELT = code(
    "gpu-resource-misspelt",
    "warning",
    f'container "{{container}}" asks for "{{resource}}", but NVIDIA\'s device plugin offers {GPU}',
    fix="correct the name, or the pod will not run; if a node does offer it, list it in the config's gpuResources",
    deniable=False,  # a pool that is scaled to zero may offer that very name
)


def find_misspellings(_: Editor, context: Context) -> Iterator[Finding]:
    facts = context.facts
    if facts.connected and not facts.nodes_known:
        return  # a node may offer it
    for container in context.demand.containers:
        for name in limits_of(container.spec):
            if is_misspelt(name, context.config) and name not in facts.node_index.resources:
                pointer = container.pointer + pointer_to("resources", "limits", name)
                yield MISSPELT.at(pointer, container=container.name, resource=name)


RULE = Rule("advice", find_misspellings, gpu_pods_only=False)
