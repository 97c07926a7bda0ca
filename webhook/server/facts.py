"""Keep the facts up to date in the background, so that admitting a pod makes no API call.

The facts are what the rules know about the cluster: its version, RuntimeClasses, nodes, LimitRanges, DRA claims and
DeviceClasses.
"""

import dataclasses
import logging
import threading
from collections.abc import Container, Mapping
from typing import Any

from webhook.jobs import Loop, doubling
from webhook.kube.client.api import Api, Object
from webhook.kube.client.informer import Informer
from webhook.kube.client.version import minor_version
from webhook.kube.dra import DRA_VERSIONS, classes_by_resource
from webhook.policy.cluster import reduce
from webhook.policy.cluster.facts import ContainerLimits, Facts
from webhook.policy.cluster.node_index import Node

log = logging.getLogger(__name__)

_VERSION_SECONDS = 60.0  # it cannot be watched, and a control plane is upgraded while we run


class FactsWatcher:
    """Needs `list` and `watch` on runtimeclasses, nodes, resourceclaims and resourceclaimtemplates.

    It can do without those on deviceclasses and limitranges, which an older chart does not grant.
    """

    def __init__(self, api: Api, open_breakers: Container[tuple[str, str]] = ()) -> None:
        self.facts = Facts(connected=True, open_breakers=open_breakers)
        self._api = api
        self._updating = threading.Lock()
        self._has_asked_version = False
        self._version_loop = Loop(
            "watch-version", self._read_version, self._keep_version, doubling(1, _VERSION_SECONDS)
        )
        self._limit_ranges: Informer[tuple[str, str], ContainerLimits] = Informer(
            api, ["/api/v1/limitranges"], _namespaced_name, reduce.limit_range, self._update_limits, dispensable=True
        )
        self._informers: tuple[Informer[Any, Any], ...] = (
            self._limit_ranges,
            Informer(
                api,
                ["/apis/node.k8s.io/v1/runtimeclasses"],
                _name,
                reduce.runtime_class,
                lambda rows: self._update(runtime_classes=rows),
            ),
            Informer(api, ["/api/v1/nodes"], _name, reduce.labelled_node, self._update_nodes),
            Informer(
                api,
                _dra_paths("resourceclaims"),
                _namespaced_name,
                reduce.claim_classes,
                lambda rows: self._update(claims=rows),
                optional=True,
            ),
            Informer(
                api,
                _dra_paths("resourceclaimtemplates"),
                _namespaced_name,
                reduce.template_classes,
                lambda rows: self._update(claim_templates=rows),
                optional=True,
            ),
            Informer(
                api,
                _dra_paths("deviceclasses"),
                _name,
                reduce.device_class,
                lambda rows: self._update(dra_resources=classes_by_resource(rows.values())),
                optional=True,
                dispensable=True,
            ),
        )

    def start(self) -> None:
        self._version_loop.start()
        for informer in self._informers:
            informer.start()

    def stop(self) -> None:
        self._version_loop.stop()
        for informer in self._informers:
            informer.stop()

    @property
    def synced(self) -> bool:
        """Whether everything has been listed once. It stays true in an outage, since stale facts are still useful."""
        return self._has_asked_version and all(informer.synced for informer in self._informers)

    @property
    def healthy(self) -> dict[str, bool]:
        """For each resource, whether its watch is working now."""
        return {informer.resource: informer.healthy for informer in self._informers}

    def _update_nodes(self, nodes: Mapping[str, Node]) -> None:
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


def _name(item: Object) -> str:
    return str(item["metadata"]["name"])


def _namespaced_name(item: Object) -> tuple[str, str]:
    return item["metadata"]["namespace"], item["metadata"]["name"]
