"""Whether the API server reaches the webhook. The webhook fails open, so nothing else shows that it does not."""

from collections.abc import Iterable, Iterator
from typing import cast

from webhook.doctor.context import Cluster, service_of
from webhook.doctor.reader import SKIPPED, Reader, RefusedError
from webhook.kube.pod import Json, labels_of
from webhook.kube.pods import Pod
from webhook.policy.cluster.opt_in import labels_of_a_selected_pod
from webhook.policy.config import Config
from webhook.policy.engine import decide
from webhook.policy.patch.marks import MUTATED_LABEL
from webhook.report.codes import check
from webhook.report.finding import Finding
from webhook.text import some

_MOST_TRIES = 3  # namespaces to try; a user who may not create pods would be refused in all of them

ANSWERS = check("webhook-answers", "ok", "webhook: it patched a dry-run GPU pod in {namespace}")
READY = check("webhook-ready", "ok", "webhook: ready on {pods}")
DOWN = check(
    "webhook-down",
    "error",
    "webhook: the Service {namespace}/{name} has no ready replica",
    "`kubectl -n {namespace} describe pods`, then their logs",
)
UNREACHED = check(
    "webhook-not-reached",
    "error",
    "webhook: a dry-run GPU pod in {namespace} was not patched: {cause}",
    'the API server\'s log says why, after "failed calling webhook": usually a firewall or NetworkPolicy before the '
    "webhook's port, or a serving certificate that has expired or that the caBundle did not sign",
)


def check_webhook(cluster: Cluster) -> Iterator[Finding]:
    """A dry run tests the whole path, serving certificate included. Unless it passes, check the replicas too."""
    reader, registration = cluster.reader, cluster.registration
    result = _first_conclusive_dry_run(
        reader, cluster.enforcing, cluster.config, labels_of_a_selected_pod(registration)
    )
    if result:
        yield result
    if (service := service_of(registration)) and not (result and result.severity == "ok"):
        slices = reader.endpoint_slices(service["namespace"], service["name"])
        ready = {
            (endpoint.get("targetRef") or {}).get("name") or endpoint["addresses"][0]
            for endpoint_slice in slices
            for endpoint in endpoint_slice.get("endpoints") or ()
            if endpoint.get("conditions", {}).get("ready", True)
        }
        yield READY.found(pods=some(sorted(ready))) if ready else DOWN.found(**service)


def _first_conclusive_dry_run(
    reader: Reader, namespaces: Iterable[str], config: Config, labels: Json
) -> Finding | None:
    """A namespace's quota or policy may refuse the pod. That says nothing about the webhook, so try the next."""
    skipped = None
    for namespace in sorted(namespaces)[:_MOST_TRIES]:
        result = _send_dry_run(reader, namespace, config, labels)
        if result and result.severity != "skipped":
            return result
        skipped = skipped or result
    return skipped


def _send_dry_run(reader: Reader, namespace: str, config: Config, labels: Json) -> Finding | None:
    usable = (name for name in config.gpu_resources if "*" not in name and config.is_gpu_resource(name))
    resource = next(usable, "nvidia.com/gpu")
    pod = cast(Pod, _dry_run_pod(resource, config.policy_for(namespace).probe.image, labels))
    if not decide(pod, namespace, config).patch:
        return None
    try:
        admitted = reader.dry_run(pod, namespace)
    except RefusedError as refusal:
        if "failed calling webhook" in str(refusal) and ".gpu-admission.internal" in str(refusal):
            return UNREACHED.found(namespace=namespace, cause=refusal)
        return SKIPPED.found(what="that the API server reaches the webhook", cause=refusal)
    if MUTATED_LABEL in labels_of(admitted):
        return ANSWERS.found(namespace=namespace)
    return UNREACHED.found(namespace=namespace, cause="the call failed open")


def _dry_run_pod(resource: str, image: str, labels: Json) -> Json:
    """A pod for dry runs. It passes Pod Security `restricted`, and a quota that requires limits."""
    container = {
        "name": "dry-run",
        "image": image,
        "resources": {"limits": {resource: "1", "cpu": "100m", "memory": "512Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    metadata = {"generateName": "gpu-admission-doctor-", "labels": labels}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}
