"""Resolve a `POD` or `KIND/NAME` argument as kubectl does."""

from webhook.kube.client.api import Api, ClusterError
from webhook.kube.client.discovery import NAME_LIMIT, PODS, Resource, all_resources
from webhook.text import did_you_mean


def resolve(api: Api, target: str) -> tuple[Resource, str]:
    """The resource and the name in `POD` or `KIND/NAME`."""
    kind, name = target.split("/", 1) if "/" in target else ("pod", target)
    if not kind or not name or "/" in name:
        raise ClusterError(f'"{target[:NAME_LIMIT]}" is neither POD nor KIND/NAME')
    if kind.lower() in PODS.names:
        return PODS, name
    known = []
    for resource in all_resources(api):
        if kind.lower() in resource.names:
            if not resource.namespaced:
                raise ClusterError(f"a {resource.kind} is in no namespace; name a pod, a workload or a node")
            return resource, name
        known.append(resource.kind.lower())
    raise ClusterError(f'the cluster has no kind "{kind[:NAME_LIMIT]}"; {did_you_mean(kind, known)}')
