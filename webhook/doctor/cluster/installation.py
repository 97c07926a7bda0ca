"""Whether the webhook is installed: its registration (the MutatingWebhookConfiguration) and its ConfigMap."""

from webhook.kube.pod import Json
from webhook.report.codes import check

REGISTERED = check("webhook-registered", "ok", "webhook registration: present")
UNREGISTERED = check(
    "webhook-not-registered",
    "error",
    'webhook registration: there is no MutatingWebhookConfiguration "gpu-admission", so no pod is patched or probed',
    "install the chart, or `kubectl apply -k manifests`",
)
BAD_CONFIG = check(
    "config-invalid",
    "error",
    "config: {cause}",
    "correct the ConfigMap {namespace}/gpu-admission: running replicas keep their last good config, "
    "and new ones cannot start",
)


def service_of(registration: Json) -> Json:
    """The Service that the registration points to. Empty if it points to a URL instead."""
    services = (entry["clientConfig"].get("service") for entry in registration.get("webhooks") or ())
    return next(filter(None, services), {})
