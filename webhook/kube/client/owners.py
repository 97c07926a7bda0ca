"""List a namespace's pods together with the workloads that may own them."""

from collections.abc import Iterator

from webhook.kube.client.api import Api, ClusterError, CredentialsError, Object
from webhook.kube.client.discovery import PODS, resources_in

# Always listed: a controller that has failed to create any pod appears in no pod's ownerReferences.
_POD_CREATORS = (("batch/v1", "Job"), ("apps/v1", "ReplicaSet"), ("apps/v1", "StatefulSet"))


def pods_and_owners(api: Api, namespace: str) -> tuple[list[Object], list[str]]:
    """Returns the pods with every object of a kind that owns any of them, and the resources that it failed to list."""
    objects = list(api.list(PODS.path(namespace)))
    unread: list[str] = []
    tried = {("v1", "Pod")}
    while wanted := {*_POD_CREATORS, *_owner_kinds(objects)} - tried:
        tried |= wanted
        for api_version, kind in sorted(wanted):
            for resource in resources_in(api, api_version):
                if resource.kind == kind and resource.namespaced:
                    try:
                        objects.extend(api.list(resource.path(namespace)))
                    except CredentialsError:
                        raise
                    except ClusterError:
                        unread.append(resource.plural)
    return objects, unread


def _owner_kinds(objects: list[Object]) -> Iterator[tuple[str, str]]:
    for item in objects:
        for owner in item["metadata"].get("ownerReferences") or ():
            yield owner["apiVersion"], owner["kind"]
