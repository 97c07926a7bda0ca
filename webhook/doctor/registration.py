"""Whether the API server calls the webhook: its registration, the CA in it, the namespaces it selects, and a dry run.

The webhook fails open, so each of these breaks in silence.
"""

from base64 import b64decode
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from cryptography import x509

from webhook.doctor.checks import Finding, check
from webhook.doctor.source import SKIPPED, RefusedError, Source, some
from webhook.policy.config import Config
from webhook.policy.engine import decide
from webhook.policy.marks import MUTATED_LABEL
from webhook.policy.pod import Json, labels_of
from webhook.text import did_you_mean

MODE_LABEL = "gpu-admission/mode"
MODES = ("enforce", "audit", "disabled")
EXPIRY_NOTICE = timedelta(days=7)  # any working renewal has acted long before
_TYPO_LIKENESS = 0.85  # two or three wrong letters in the label's key
_MOST_TRIALS = 3  # a user who may create no pod is refused in every namespace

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
TRUSTED = check("certificate-valid", "ok", "certificate: the registration's CA is valid until {until}")
_RENEW = "read the webhook's log; with cert-manager, describe its Certificate; with your own, renew tls.caBundle"
UNTRUSTED = check("certificate-unusable", "error", "certificate: the registration's caBundle {problem}", _RENEW)
EXPIRING = check("certificate-expiring", "warning", "certificate: the registration's CA expires on {until}", _RENEW)
OPTED_IN = check("namespaces-selected", "ok", "namespaces: {enforcing} enforcing, {auditing} auditing")
NONE_OPTED_IN = check(
    "no-namespace-selected",
    "warning",
    "namespaces: none has opted in, so the webhook sees no pod",
    f"`kubectl label namespace NAME {MODE_LABEL}=audit`, and later `enforce`",
)
WRONG_VALUE = check(
    "namespace-mode-mistyped",
    "warning",
    f'namespaces: {{namespace}} has {MODE_LABEL}="{{value}}", which only audits; {{hint}}',
    f"`kubectl label --overwrite namespace {{namespace}} {MODE_LABEL}=MODE`, with enforce, audit or disabled",
)
WRONG_KEY = check(
    "namespace-label-mistyped",
    "warning",
    'namespaces: {namespace} has the label "{key}", which nothing reads',
    f"`kubectl label namespace {{namespace}} {{key}}- {MODE_LABEL}=MODE`, with enforce, audit or disabled",
)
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


class Selected(NamedTuple):
    findings: list[Finding]
    enforcing: dict[str, datetime]  # each namespace, and since when


def service_of(registration: Json) -> Json:
    """Empty if the registration names a URL."""
    services = (entry["clientConfig"].get("service") for entry in registration.get("webhooks") or ())
    return next(filter(None, services), {})


def check_certificate(registration: Json, now: datetime) -> Finding:
    newest = []
    for bundle in {entry["clientConfig"].get("caBundle") for entry in registration["webhooks"]}:
        if not bundle:
            return UNTRUSTED.found(problem="is empty, so the API server cannot trust the webhook")
        try:
            authorities = x509.load_pem_x509_certificates(b64decode(bundle))
        except ValueError:
            return UNTRUSTED.found(problem="holds no PEM certificate")
        newest.append(max(authorities, key=_end))  # an old CA stays during a rotation
    authority = min(newest, key=_end)
    end = _end(authority)
    if end <= now:
        return UNTRUSTED.found(problem=f"expired on {end.date()}")
    notice = min(EXPIRY_NOTICE, (end - authority.not_valid_before_utc) / 10)  # a short life is no fault
    return (EXPIRING if end - now < notice else TRUSTED).found(until=end.date())


def _end(certificate: x509.Certificate) -> datetime:
    return certificate.not_valid_after_utc


def select_namespaces(source: Source, registration: Json, config: Config) -> Selected:
    findings, enforcing, auditing = list[Finding](), {}, 0
    for namespace in source.namespaces():
        if "deletionTimestamp" in namespace["metadata"]:  # it takes no more pods
            continue
        name, labels = namespace["metadata"]["name"], labels_of(namespace)
        findings += _typos(name, labels)
        mode = None if name in config.exempt_namespaces else _mode(registration, labels)
        if mode == "enforce" and not config.audit_only:
            enforcing[name] = max(_created(registration), _labelled(namespace))
        elif mode:
            auditing += 1
    summary = OPTED_IN if enforcing or auditing else NONE_OPTED_IN
    return Selected([summary.found(enforcing=len(enforcing), auditing=auditing), *findings], enforcing)


def _typos(namespace: str, labels: Json) -> Iterator[Finding]:
    if MODE_LABEL not in labels:
        for key in labels:
            if key == "gpu-admission" or SequenceMatcher(None, key.lower(), MODE_LABEL).ratio() >= _TYPO_LIKENESS:
                yield WRONG_KEY.found(namespace=namespace, key=key)
    elif (value := labels[MODE_LABEL]) not in MODES:
        yield WRONG_VALUE.found(namespace=namespace, value=value, hint=did_you_mean(value, MODES))


def _mode(registration: Json, labels: Json) -> Literal["enforce", "audit"] | None:
    paths = {
        (entry["clientConfig"].get("service") or {}).get("path") or entry["clientConfig"].get("url", "")
        for entry in registration["webhooks"]
        if _selects(entry.get("namespaceSelector") or {}, labels)
    }
    routes = {path.rpartition("/")[2] for path in paths}
    return "enforce" if "mutate" in routes else "audit" if "audit" in routes else None


def _selects(selector: Json, labels: Json) -> bool:
    def holds(term: Json) -> bool:
        present, listed = term["key"] in labels, labels.get(term["key"]) in term.get("values", ())
        return {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}[term["operator"]]

    exact: Json = selector.get("matchLabels") or {}
    return exact.items() <= labels.items() and all(map(holds, selector.get("matchExpressions") or ()))


def _created(item: Json) -> datetime:
    return datetime.fromisoformat(item["metadata"]["creationTimestamp"])


def _labelled(namespace: Json) -> datetime:
    """When the mode label's writer last wrote. Pods from before a namespace opted in did not slip past."""
    times = (
        datetime.fromisoformat(entry["time"])
        for entry in namespace["metadata"].get("managedFields") or ()
        if "time" in entry and f"f:{MODE_LABEL}" in entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:labels", {})
    )
    return max(times, default=_created(namespace))


def check_webhook(source: Source, registration: Json, enforcing: Iterable[str], config: Config) -> Iterator[Finding]:
    """A dry run proves the whole path, serving certificate included. Failing that, the replicas say what they can."""
    trial = _first_conclusive_trial(source, enforcing, config)
    if trial:
        yield trial
    if (service := service_of(registration)) and not (trial and trial.severity == "ok"):
        slices = source.endpoint_slices(service["namespace"], service["name"])
        ready = {
            (endpoint.get("targetRef") or {}).get("name") or endpoint["addresses"][0]
            for each in slices
            for endpoint in each.get("endpoints") or ()
            if endpoint.get("conditions", {}).get("ready", True)
        }
        yield READY.found(pods=some(sorted(ready))) if ready else DOWN.found(**service)


def _first_conclusive_trial(source: Source, namespaces: Iterable[str], config: Config) -> Finding | None:
    """One namespace's quota or policy may refuse the pod, which says nothing of the webhook."""
    skipped = None
    for namespace in sorted(namespaces)[:_MOST_TRIALS]:
        trial = _try(source, namespace, config)
        if trial and trial.severity != "skipped":
            return trial
        skipped = skipped or trial
    return skipped


def _try(source: Source, namespace: str, config: Config) -> Finding | None:
    resource = next((name for name in config.gpu_resources if "*" not in name), "nvidia.com/gpu")
    pod = _trial_pod(resource, config.policy_for(namespace).probe.image)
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


def _trial_pod(resource: str, image: str) -> Json:
    """Never stored. It suits Pod Security `restricted`, and a quota that demands limits."""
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
    metadata = {"generateName": "gpu-admission-doctor-"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}
