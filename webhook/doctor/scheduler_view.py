"""Fetch what explains a Pending pod of one namespace. Each list is read once, when it is first needed."""

from collections.abc import Callable, Mapping
from functools import cached_property
from http import HTTPStatus
from typing import Any, TypeVar, cast

from webhook.doctor.pending.occupancy import Occupancy, occupant_of
from webhook.kube.client.api import Api, ClusterError, CredentialsError, Object, Params
from webhook.kube.client.discovery import EVENTS, NODES, PODS
from webhook.kube.dra import DRA_VERSIONS, TAINT_RULE_VERSIONS
from webhook.kube.objects import Event
from webhook.kube.unreadable import read_each

T = TypeVar("T")

_ON_A_NODE = {"fieldSelector": "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"}


class SchedulerView:
    """A `doctor.pending.Cluster`. It only adds detail to a diagnosis, so a request that fails gives nothing."""

    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace
        self._lists: dict[str, list[Object] | None] = {}
        self._labels: dict[str, Mapping[str, object]] = {}
        self._may_get_nodes = True

    def occupancy(self) -> Occupancy:
        return self._occupancy

    @cached_property
    def _occupancy(self) -> Occupancy:
        if (pods := self._read("/api/v1/pods", _ON_A_NODE, occupant_of)) is not None:
            return Occupancy(pods, is_complete=True)
        return Occupancy(self._read(PODS.path(self._namespace), _ON_A_NODE, occupant_of) or [], is_complete=False)

    def workloads(self, plural: str) -> list[Object]:
        return self._list(f"/apis/apps/v1/namespaces/{self._namespace}/{plural}") or []

    def pod_events(self) -> list[Event]:
        about_pods = {"fieldSelector": "involvedObject.kind=Pod"}
        return cast(list[Event], self._list(EVENTS.path(self._namespace), about_pods) or [])

    def dra(self, plural: str, *, in_namespace: bool = False) -> list[Object] | None:
        scope = f"/namespaces/{self._namespace}" if in_namespace else ""
        versions = TAINT_RULE_VERSIONS if plural == "devicetaintrules" else DRA_VERSIONS
        lists = (self._list(f"/apis/resource.k8s.io/{version}{scope}/{plural}") for version in versions)
        return next((items for items in lists if items is not None), None)

    def node_labels(self, name: str) -> Mapping[str, object]:
        if name not in self._labels and self._may_get_nodes:
            try:
                self._labels[name] = self._api.get(NODES.path("", name))["metadata"].get("labels") or {}
            except ClusterError as error:
                self._labels[name], self._may_get_nodes = {}, error.status == HTTPStatus.NOT_FOUND
        return self._labels.get(name, {})

    def _list(self, path: str, params: Params | None = None) -> list[Object] | None:
        if path not in self._lists:
            self._lists[path] = self._read(path, params, dict)
        return self._lists[path]

    def _read(self, path: str, params: Params | None, reduce: Callable[[Any], T]) -> list[T] | None:
        try:
            return list(read_each(reduce, self._api.list(path, params)))
        except CredentialsError:
            raise
        except ClusterError:
            return None
