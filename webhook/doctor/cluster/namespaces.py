"""Which namespaces the webhook enforces or audits in, and which have a mistyped mode label."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from difflib import SequenceMatcher
from typing import NamedTuple

from webhook.doctor.reader import Source
from webhook.kube.objects import Namespace
from webhook.kube.pod import Json, labels_of
from webhook.kube.times import parse_time
from webhook.policy.cluster.opt_in import MODE_LABEL, routed_mode
from webhook.policy.config import Config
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


class Selected(NamedTuple):
    findings: list[Finding]
    enforcing: dict[str, datetime]  # each enforcing namespace, and since when it has been one


def select_namespaces(source: Source, registration: Json, config: Config) -> Selected:
    findings, enforcing, auditing = list[Finding](), {}, 0
    for namespace in source.namespaces():
        if "deletionTimestamp" in namespace["metadata"]:  # no pod can be created in it
            continue
        name, labels = namespace["metadata"]["name"], labels_of(namespace)
        findings += _check_label(name, labels)
        mode = None if name in config.exempt_namespaces else routed_mode(registration, labels)
        if mode == "enforce" and not config.audit_only:
            enforcing[name] = max(_created_at(registration), _labelled_at(namespace))
        elif mode:
            auditing += 1
    summary = OPTED_IN if enforcing or auditing else NONE_OPTED_IN
    return Selected([summary.found(enforcing=len(enforcing), auditing=auditing), *findings], enforcing)


def _check_label(namespace: str, labels: Mapping[str, str | None]) -> Iterator[Finding]:
    if MODE_LABEL not in labels:
        for key in labels:
            if key == "gpu-admission" or SequenceMatcher(None, key.lower(), MODE_LABEL).ratio() >= _TYPO_LIKENESS:
                yield WRONG_KEY.found(namespace=namespace, key=key)
    elif (value := labels[MODE_LABEL]) not in MODES:
        yield WRONG_VALUE.found(namespace=namespace, value=value, hint=did_you_mean(value or "", MODES))


def _created_at(item: Json | Namespace) -> datetime:
    return parse_time(item["metadata"]["creationTimestamp"])


def _labelled_at(namespace: Namespace) -> datetime:
    """The latest time at which the mode label can have been set. Older pods were never sent to the webhook."""
    times = (
        parse_time(entry["time"])
        for entry in namespace["metadata"].get("managedFields") or ()
        if "time" in entry and f"f:{MODE_LABEL}" in entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:labels", {})
    )
    return max(times, default=_created_at(namespace))
