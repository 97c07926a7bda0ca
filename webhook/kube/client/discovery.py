"""A cluster's version, the kinds of object that it serves, and their URL paths."""

from collections.abc import Iterator
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote

from webhook.kube.client.api import Api, ClusterError
from webhook.text import did_you_mean

NAME_LIMIT = 253  # the longest name that an object can have
REGISTRATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


class Resource(NamedTuple):
    api_version: str
    kind: str
    plural: str
    names: frozenset[str]  # every spelling that kubectl accepts, such as "deploy" and "deployments.apps"
    namespaced: bool = True

    def path(self, namespace: str, name: str | None = None) -> str:
        scope = f"/namespaces/{_segment(namespace)}" if self.namespaced else ""
        collection = f"{_root(self.api_version)}{scope}/{self.plural}"
        return collection if name is None else f"{collection}/{_segment(name)}"


PODS = Resource("v1", "Pod", "pods", frozenset({"pods", "pod", "po"}))
NODES = Resource("v1", "Node", "nodes", frozenset({"nodes", "node", "no"}), namespaced=False)
EVENTS = Resource("v1", "Event", "events", frozenset())


def minor_version(api: Api) -> int:
    """That of the Kubernetes release whose behaviour the API server has. 0 if it does not say."""
    version = api.get("/version")
    minor = str(version.get("emulationMinor") or version.get("minor")).rstrip("+")  # EKS and GKE add the plus
    return int(minor) if minor.isdecimal() else 0


def all_resources(api: Api) -> Iterator[Resource]:
    """From the discovery API, in the server's order of priority, which puts the built-in groups first."""
    groups = api.get("/apis")["groups"]
    for api_version in ("v1", *(version["groupVersion"] for group in groups for version in group["versions"])):
        yield from resources_in(api, api_version)


def resources_in(api: Api, api_version: str) -> Iterator[Resource]:
    try:
        listed = api.get(_root(api_version)).get("resources") or ()
    except ClusterError as error:
        if error.status in (None, HTTPStatus.UNAUTHORIZED):
            raise
        return  # one aggregated API that is down must not hide the others
    group, _, version = api_version.rpartition("/")
    suffixes = ("", f".{group}", f".{version}.{group}")
    for item in listed:
        if "/" not in item["name"]:  # not a subresource
            words = (item["name"], item["kind"].lower(), item.get("singularName"), *(item.get("shortNames") or ()))
            names = frozenset(word + suffix for word in words if word for suffix in suffixes)
            yield Resource(api_version, item["kind"], item["name"], names, item["namespaced"])


def _root(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"


def _segment(name: str) -> str:
    if name in ("", ".", "..") or len(name) > NAME_LIMIT or not name.isprintable() or set(name) & set("/%"):
        raise ClusterError(f'"{name[:NAME_LIMIT]}" is not a valid name')
    return quote(name)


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
