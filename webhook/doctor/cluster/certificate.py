"""Whether the CA bundle in the webhook's registration is one that the API server can use."""

from base64 import b64decode
from collections.abc import Iterator
from datetime import datetime, timedelta

from cryptography import x509

from webhook.doctor.context import Cluster
from webhook.kube.pod import Json
from webhook.report.codes import check
from webhook.report.finding import Finding

EXPIRY_NOTICE = timedelta(days=7)  # automatic renewal, if it works, happens long before this

TRUSTED = check("certificate-valid", "ok", "certificate: the registration's CA is valid until {until}")
_RENEW = "read the webhook's log; with cert-manager, describe its Certificate; with your own, renew tls.caBundle"
UNTRUSTED = check("certificate-unusable", "error", "certificate: the registration's caBundle {problem}", _RENEW)
EXPIRING = check("certificate-expiring", "warning", "certificate: the registration's CA expires on {until}", _RENEW)


def check_certificate(cluster: Cluster) -> Iterator[Finding]:
    if cluster.registration.get("webhooks"):
        yield certificate_finding(cluster.registration, cluster.now)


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
