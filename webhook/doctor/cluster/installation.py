"""Whether the webhook has its registration, the MutatingWebhookConfiguration."""

from collections.abc import Iterator

from webhook.doctor.context import Cluster
from webhook.report.codes import check
from webhook.report.finding import Finding

REGISTERED = check("webhook-registered", "ok", "webhook registration: present")
UNREGISTERED = check(
    "webhook-not-registered",
    "error",
    'webhook registration: there is no MutatingWebhookConfiguration "gpu-admission", so no pod is patched or probed',
    "install the chart, or `kubectl apply -k manifests`",
)


def check_registration(cluster: Cluster) -> Iterator[Finding]:
    registration = cluster.registration or cluster.reader.registration() or {}  # asked again, to report a refusal
    yield (REGISTERED if registration.get("webhooks") else UNREGISTERED).found()
