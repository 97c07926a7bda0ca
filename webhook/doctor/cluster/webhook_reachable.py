"""Whether the API server reaches the webhook. The webhook fails open, so nothing else shows that it does not."""

from collections.abc import Iterable, Iterator
from typing import cast

from webhook.doctor.cluster.installation import service_of
from webhook.doctor.reader import SKIPPED, RefusedError, Source
from webhook.kube.pod import Json, labels_of
from webhook.kube.pods import Pod
from webhook.policy.cluster.opt_in import labels_of_a_selected_pod
from webhook.policy.config import Config
from webhook.policy.engine import decide
from webhook.policy.patch.marks import MUTATED_LABEL
from webhook.report.codes import check
from webhook.report.finding import Finding
from webhook.text import some

_MOST_TRIALS = 3  # namespaces to try; a user who may not create pods would be refused in all of them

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


def check_webhook(source: Source, registration: Json, enforcing: Iterable[str], config: Config) -> Iterator[Finding]:
    """A dry run tests the whole path, serving certificate included. Unless it passes, check the replicas too."""
    trial = _first_conclusive_trial(source, enforcing, config, labels_of_a_selected_pod(registration))
    if trial:
        yield trial
    if (service := service_of(registration)) and not (trial and trial.severity == "ok"):
        slices = source.endpoint_slices(service["namespace"], service["name"])
        ready = {
            (endpoint.get("targetRef") or {}).get("name") or endpoint["addresses"][0]
            for endpoint_slice in slices
            for endpoint in endpoint_slice.get("endpoints") or ()
            if endpoint.get("conditions", {}).get("ready", True)
        }
        yield READY.found(pods=some(sorted(ready))) if ready else DOWN.found(**service)


def _first_conclusive_trial(source: Source, namespaces: Iterable[str], config: Config, labels: Json) -> Finding | None:
    """A namespace's quota or policy may refuse the pod. That says nothing about the webhook, so try the next."""
    skipped = None
    for namespace in sorted(namespaces)[:_MOST_TRIALS]:
        trial = _send_trial_pod(source, namespace, config, labels)
        if trial and trial.severity != "skipped":
            return trial
        skipped = skipped or trial
    return skipped


def _send_trial_pod(source: Source, namespace: str, config: Config, labels: Json) -> Finding | None:
    usable = (name for name in config.gpu_resources if "*" not in name and config.is_gpu_resource(name))
    resource = next(usable, "nvidia.com/gpu")
    pod = cast(Pod, _trial_pod(resource, config.policy_for(namespace).probe.image, labels))
    if not decide(pod, namespace, config).patch:
        return None
    try:
        admitted = source.dry_run(pod, namespace)
    except RefusedError as refusal:
        if "failed calling webhook" in str(refusal) and ".gpu-admission.internal" in str(refusal):
            return UNREACHED.found(namespace=namespace, cause=refusal)
        return SKIPPED.found(what="that the API server reaches the webhook", cause=refusal)
    if MUTATED_LABEL in labels_of(admitted):
        return ANSWERS.found(namespace=namespace)
    return UNREACHED.found(namespace=namespace, cause="the call failed open")


def _trial_pod(resource: str, image: str, labels: Json) -> Json:
    """A pod for dry runs. It passes Pod Security `restricted`, and a quota that requires limits."""
    container = {
        "name": "trial",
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
