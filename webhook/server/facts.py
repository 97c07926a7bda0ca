"""Keep the facts up to date in the background, so that admitting a pod makes no API call.

The facts are what the rules know about the cluster: its version, RuntimeClasses, nodes, LimitRanges, DRA claims and
DeviceClasses.
"""

import dataclasses
import logging
import threading
from collections.abc import Callable, Container, Mapping
from typing import Any

from webhook.jobs import JobGroup, Loop, doubling
from webhook.kube.client.api import Api, Object
from webhook.kube.client.discovery import minor_version
from webhook.kube.client.informer import Informer
from webhook.kube.dra import DRA_VERSIONS, classes_by_resource
from webhook.policy.cluster import reduce
from webhook.policy.cluster.facts import ContainerLimits, Facts
from webhook.policy.cluster.node_index import LabelledNode

log = logging.getLogger(__name__)

_VERSION_SECONDS = 60.0  # it cannot be watched, and a control plane is upgraded while we run


class FactsWatcher(JobGroup):
    """Needs `list` and `watch` on runtimeclasses, nodes, resourceclaims and resourceclaimtemplates.

    It can do without those on deviceclasses and limitranges, which an older chart does not grant.
    """

    def __init__(self, api: Api, open_breakers: Container[tuple[str, str]] = ()) -> None:
        super().__init__()
        self.facts = Facts(connected=True, open_breakers=open_breakers)
        self._api = api
        self._updating = threading.Lock()
        self._has_asked_version = False
        self._informers: list[Informer[Any, Any]] = []
        self.include(Loop("watch-version", self._read_version, self._keep_version, doubling(1, _VERSION_SECONDS)))
        self._limit_ranges = self._watch(
            ["/api/v1/limitranges"], reduce.limit_range, self._update_limits, dispensable=True
        )
        self._watch(["/api/v1/nodes"], reduce.labelled_node, self._update_nodes)
        self._watch(["/apis/node.k8s.io/v1/runtimeclasses"], reduce.runtime_class, self._setter("runtime_classes"))
        self._watch(_dra_paths("resourceclaims"), reduce.claim_classes, self._setter("claims"))
        self._watch(_dra_paths("resourceclaimtemplates"), reduce.template_classes, self._setter("claim_templates"))
        self._watch(_dra_paths("deviceclasses"), reduce.device_class, self._update_device_classes, dispensable=True)

    @property
    def synced(self) -> bool:
        """Whether everything has been listed once. It stays true in an outage, since stale facts are still useful."""
        return self._has_asked_version and all(informer.synced for informer in self._informers)

    @property
    def healthy(self) -> dict[str, bool]:
        """For each resource, whether its watch is working now."""
        return {informer.resource: informer.healthy for informer in self._informers}

    def _watch(
        self, paths: list[str], row_of: Callable[[Any], Any], publish: Callable[[Any], None], dispensable: bool = False
    ) -> Informer[Any, Any]:
        optional = len(paths) > 1  # only DRA has several versions, and a cluster may serve none of them
        informer = Informer(self._api, paths, _key_of, row_of, publish, optional, dispensable=dispensable)
        self._informers.append(informer)
        return self.include(informer)

    def _setter(self, field: str) -> Callable[[Any], None]:
        return lambda rows: self._update(**{field: rows})

    def _update_device_classes(self, rows: Mapping[str, Any]) -> None:
        self._update(dra_resources=classes_by_resource(rows.values()))

    def _update_nodes(self, nodes: Mapping[str, LabelledNode]) -> None:
        with self._updating:
            self.facts = self.facts.with_nodes(nodes)

    def _update_limits(self, rows: Mapping[tuple[str, str], ContainerLimits]) -> None:
        by_namespace: dict[str, list[ContainerLimits]] = {}
        for (namespace, _), limits in rows.items():
            by_namespace.setdefault(namespace, []).append(limits)
        self._update(limit_ranges=None if self._limit_ranges.is_forbidden else by_namespace)

    def _read_version(self) -> float:
        self._update(minor_version=minor_version(self._api))
        self._has_asked_version = True
        return _VERSION_SECONDS

    def _keep_version(self, error: Exception) -> None:
        self._has_asked_version = True  # the rules can do without it, so it does not hold up readiness
        log.debug("could not read the cluster's version", extra={"error": str(error)})

    def _update(self, **changes: Any) -> None:
        with self._updating:
            self.facts = dataclasses.replace(self.facts, **changes)


def _dra_paths(resource: str) -> list[str]:
    return [f"/apis/resource.k8s.io/{version}/{resource}" for version in DRA_VERSIONS]


def _key_of(item: Object) -> str | tuple[str, str]:
    namespace, name = item["metadata"].get("namespace"), str(item["metadata"]["name"])
    return (namespace, name) if namespace else name
