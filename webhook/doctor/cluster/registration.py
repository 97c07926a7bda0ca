"""Whether the webhook has its registration, the MutatingWebhookConfiguration, with a CA that the API server can use."""

from base64 import b64decode
from collections.abc import Iterator
from datetime import datetime, timedelta

from cryptography import x509

from webhook.doctor.context import Cluster
from webhook.kube.pod import Json
from webhook.report.codes import check
from webhook.report.finding import Finding

EXPIRY_NOTICE = timedelta(days=7)  # automatic renewal, if it works, happens long before this

REGISTERED = check("webhook-registered", "ok", "webhook registration: present")
UNREGISTERED = check(
    "webhook-not-registered",
    "error",
    'webhook registration: there is no MutatingWebhookConfiguration "gpu-admission", so no pod is patched or probed',
    "install the chart, or `kubectl apply -k manifests`",
)
TRUSTED = check("certificate-valid", "ok", "certificate: the registration's CA is valid until {until}")
_RENEW = "read the webhook's log; with cert-manager, describe its Certificate; with your own, renew tls.caBundle"
UNTRUSTED = check("certificate-unusable", "error", "certificate: the registration's caBundle {problem}", _RENEW)
EXPIRING = check("certificate-expiring", "warning", "certificate: the registration's CA expires on {until}", _RENEW)


def check_registration(cluster: Cluster) -> Iterator[Finding]:
    registration = cluster.registration or cluster.reader.registration() or {}  # asked again, to report a refusal
    if registration.get("webhooks"):
        yield from (REGISTERED.found(), certificate_finding(registration, cluster.now))
    else:
        yield UNREGISTERED.found()


def certificate_finding(registration: Json, now: datetime) -> Finding:
    newest = []
    for bundle in {entry["clientConfig"].get("caBundle") for entry in registration["webhooks"]}:
        if not bundle:
            return UNTRUSTED.found(problem="is empty, so the API server cannot trust the webhook")
        try:
            authorities = x509.load_pem_x509_certificates(b64decode(bundle))
        except ValueError:
            return UNTRUSTED.found(problem="holds no PEM certificate")
        newest.append(max(authorities, key=_expiry))  # during a rotation, the old CA is still there
    authority = min(newest, key=_expiry)
    end = _expiry(authority)
    if end <= now:
        return UNTRUSTED.found(problem=f"expired on {end.date()}")
    notice = min(EXPIRY_NOTICE, (end - authority.not_valid_before_utc) / 10)  # a short-lived CA gets less notice
    return (EXPIRING if end - now < notice else TRUSTED).found(until=end.date())


def _expiry(certificate: x509.Certificate) -> datetime:
    return certificate.not_valid_after_utc
