"""Which namespaces the webhook enforces or audits in, and which have a mistyped mode label."""

from collections import Counter
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher

from webhook.doctor.context import Cluster
from webhook.kube.pod import labels_of
from webhook.policy.cluster.opt_in import MODE_LABEL
from webhook.report.codes import check
from webhook.report.finding import Finding
from webhook.text import did_you_mean

MODES = ("enforce", "audit", "disabled")
_TYPO_LIKENESS = 0.85  # allows two or three wrong letters in the label's key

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


def check_namespaces(cluster: Cluster) -> Iterator[Finding]:
    if not cluster.registration.get("webhooks"):
        return
    namespaces = [each for each in cluster.namespaces if "deletionTimestamp" not in each["metadata"]]
    modes = Counter(map(cluster.mode_of, namespaces))
    summary = OPTED_IN if modes["enforce"] or modes["audit"] else NONE_OPTED_IN
    yield summary.found(enforcing=modes["enforce"], auditing=modes["audit"])
    for namespace in namespaces:
        yield from _check_label(namespace["metadata"]["name"], labels_of(namespace))


def _check_label(namespace: str, labels: Mapping[str, str | None]) -> Iterator[Finding]:
    if MODE_LABEL not in labels:
        for key in labels:
            if key == "gpu-admission" or SequenceMatcher(None, key.lower(), MODE_LABEL).ratio() >= _TYPO_LIKENESS:
                yield WRONG_KEY.found(namespace=namespace, key=key)
    elif (value := labels[MODE_LABEL]) not in MODES:
        yield WRONG_VALUE.found(namespace=namespace, value=value, hint=did_you_mean(value or "", MODES))
