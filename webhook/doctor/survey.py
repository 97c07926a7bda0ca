"""Fetch what `doctor` and `audit` ask of a cluster. It only reads, apart from pods sent as dry runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import cast

from webhook.doctor.probe_logs import LogHeads, ProbeLog, log_heads
from webhook.doctor.reader import RefusedError
from webhook.faults.node.trials import TRIALS_ONLY
from webhook.kube.client.api import Api, ClusterError, CredentialsError, Object, Params
from webhook.kube.client.discovery import REGISTRATIONS
from webhook.kube.client.version import minor_version
from webhook.kube.dra import DRA_VERSIONS, TAINT_RULE_VERSIONS, classes_by_resource
from webhook.kube.objects import Event, Namespace, Node
from webhook.kube.pods import Pod, StoredPod
from webhook.names import NAME
from webhook.policy.cluster import reduce
from webhook.policy.cluster.facts import Claims, RuntimeClass

_LOG_LINES, _LOG_BYTES = 200, 64 * 1024


class Survey:
    """A `doctor.source.Source`. With a namespace, it looks at the pods and Events of that one alone."""

    def __init__(self, api: Api, namespace: str | None = None) -> None:
        self.was_allowed = False  # whether the caller's rights covered any request at all
        self._api = api
        self._scope = f"/namespaces/{namespace}" if namespace else ""

    def nodes(self) -> Iterator[Node]:
        return cast(Iterator[Node], self._list("/api/v1/nodes"))

    def resource_slices(self) -> Iterator[Object]:
        return self._list_dra("/resourceslices")

    def device_taint_rules(self) -> Iterator[Object]:
        return self._list_dra("/devicetaintrules", TAINT_RULE_VERSIONS)

    def dra_resources(self) -> dict[str, str]:
        return classes_by_resource(self._list_dra("/deviceclasses"))

    def minor_version(self) -> int:
        with suppress(ClusterError):
            return minor_version(self._api)
        return 0

    def daemon_sets(self) -> Iterator[Object]:
        return self._list("/apis/apps/v1/daemonsets")

    def namespaces(self) -> Iterator[Namespace]:
        return cast(Iterator[Namespace], self._list("/api/v1/namespaces"))

    def lacks_namespace(self, name: str) -> bool:
        with suppress(RefusedError):
            return self._get(f"/api/v1/namespaces/{name}") is None
        return False

    def has_secret(self, namespace: str, name: str) -> bool:
        with suppress(_AbsentError), self._translating_errors():
            self._api.row(f"/api/v1/namespaces/{namespace}/secrets/{name}")
            return True
        return False

    def pods(self, labels: str) -> Iterator[StoredPod]:
        return cast(Iterator[StoredPod], self._list(f"/api/v1{self._scope}/pods", {"labelSelector": labels}))

    def failed_pods(self) -> Iterator[StoredPod]:
        failed = {"fieldSelector": "status.phase=Failed"}
        return cast(Iterator[StoredPod], self._list(f"/api/v1{self._scope}/pods", failed))

    def pods_of(self, daemon_set: Object) -> Iterator[StoredPod]:
        labels = daemon_set["spec"]["template"]["metadata"]["labels"]
        stated = daemon_set["spec"]["selector"].get("matchLabels") or labels
        selector = {"labelSelector": ",".join(f"{key}={value}" for key, value in stated.items())}
        path = f"/api/v1/namespaces/{daemon_set['metadata']['namespace']}/pods"
        return cast(Iterator[StoredPod], self._list(path, selector))

    def warnings_of(self, namespace: str, pod: str) -> Iterator[Event]:
        about = {"fieldSelector": f"type=Warning,involvedObject.name={pod}"}
        return cast(Iterator[Event], self._list(f"/api/v1/namespaces/{namespace}/events", about))

    def log_tail(self, namespace: str, pod: str, container: str) -> str:
        """Empty if it cannot be read, for want of the right or because the node does not answer."""
        params = {"container": container, "tailLines": str(_LOG_LINES), "limitBytes": str(_LOG_BYTES)}
        with suppress(ClusterError):
            return self._api.text(f"/api/v1/namespaces/{namespace}/pods/{pod}/log", params, _LOG_BYTES)
        return ""

    def log_heads(self, logs: Sequence[ProbeLog]) -> LogHeads:
        return log_heads(self._api, logs)

    def cluster_policies(self) -> Iterator[Object]:
        """The GPU operator's. A cluster without it gives nothing."""
        with suppress(_AbsentError):
            yield from self._list("/apis/nvidia.com/v1/clusterpolicies")

    def nvidia_drivers(self) -> Iterator[Object]:
        with suppress(_AbsentError):
            yield from self._list("/apis/nvidia.com/v1alpha1/nvidiadrivers")

    def trials(self, namespace: str) -> Iterator[StoredPod]:
        return cast(Iterator[StoredPod], self._list(f"/api/v1/namespaces/{namespace}/pods", TRIALS_ONLY))

    def events(self, labels: str) -> Iterator[Event]:
        return cast(Iterator[Event], self._list(f"/api/v1{self._scope}/events", {"labelSelector": labels}))

    def unhealthy_events(self) -> Iterator[Event]:
        """The kubelet's, for failed liveness and readiness probes."""
        unhealthy = {"fieldSelector": "reason=Unhealthy"}
        return cast(Iterator[Event], self._list(f"/api/v1{self._scope}/events", unhealthy))

    def endpoint_slices(self, namespace: str, service: str) -> Iterator[Object]:
        path = f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"
        return self._list(path, {"labelSelector": f"kubernetes.io/service-name={service}"})

    def runtime_classes(self) -> dict[str, RuntimeClass]:
        classes = self._list("/apis/node.k8s.io/v1/runtimeclasses")
        return {item["metadata"]["name"]: reduce.runtime_class(item) for item in classes}

    def claims(self) -> Claims:
        return {_key(item): reduce.claim_classes(item) for item in self._list_dra(f"{self._scope}/resourceclaims")}

    def claim_templates(self) -> Claims:
        templates = self._list_dra(f"{self._scope}/resourceclaimtemplates")
        return {_key(item): reduce.template_classes(item) for item in templates}

    def registration(self) -> Object | None:
        return self._get(f"{REGISTRATIONS}/{NAME}")

    def config_text(self, namespace: str) -> str:
        config_map = self._get(f"/api/v1/namespaces/{namespace}/configmaps/{NAME}") or {}
        return str((config_map.get("data") or {}).get("config.yaml", ""))

    def dry_run(self, pod: Pod, namespace: str) -> StoredPod:
        try:
            return cast(
                "StoredPod", self._api.create(f"/api/v1/namespaces/{namespace}/pods", dict(pod), {"dryRun": "All"})
            )
        except CredentialsError:
            raise
        except ClusterError as error:  # an admission controller can refuse with any HTTP status
            raise RefusedError(error) from error

    def _get(self, path: str) -> Object | None:
        with suppress(_AbsentError), self._translating_errors():
            return self._api.get(path)
        return None

    def _list(self, path: str, params: Params | None = None) -> Iterator[Object]:
        with self._translating_errors():
            yield from self._api.list(path, params)

    def _list_dra(self, path: str, versions: Sequence[str] = DRA_VERSIONS) -> Iterator[Object]:
        """List from the newest DRA version that the cluster serves. A cluster without DRA gives nothing."""
        for version in versions:
            with suppress(_AbsentError):
                yield from self._list(f"/apis/resource.k8s.io/{version}{path}")
                return

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turn a 403 into RefusedError and a 404 into _AbsentError, and keep `was_allowed` up to date."""
        try:
            yield
        except CredentialsError:
            raise
        except ClusterError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                raise RefusedError(str(error).rpartition("is forbidden: ")[2]) from error
            if error.status == HTTPStatus.NOT_FOUND:
                self.was_allowed = True
                raise _AbsentError(str(error), error.status) from error
            raise
        self.was_allowed = True


class _AbsentError(ClusterError):
    """No such object, or no such API."""


def _key(item: Object) -> tuple[str, str]:
    return item["metadata"]["namespace"], item["metadata"]["name"]
