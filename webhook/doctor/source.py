"""What the cluster-wide checks read, and what they say when they may not."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from webhook.doctor.checks import Finding, check
from webhook.policy.facts import DeviceClasses, Facts, RuntimeClass
from webhook.policy.pod import Json

SKIPPED = check("check-skipped", "skipped", "did not check {what}: {cause}")

_NAMES_SHOWN = 3


class RefusedError(Exception):
    """The API server would not answer this one question."""


class Source(Protocol):
    """A cluster. Collections arrive a page at a time, and any call may raise RefusedError."""

    def nodes(self) -> Iterable[Json]: ...
    def resource_slices(self) -> Iterable[Json]: ...
    def daemon_sets(self) -> Iterable[Json]: ...
    def namespaces(self) -> Iterable[Json]: ...
    def pods(self, labels: str) -> Iterable[Json]: ...
    def events(self, labels: str) -> Iterable[Json]: ...
    def endpoint_slices(self, namespace: str, service: str) -> Iterable[Json]: ...
    def runtime_classes(self) -> dict[str, RuntimeClass]: ...
    def claims(self) -> DeviceClasses: ...
    def claim_templates(self) -> DeviceClasses: ...
    def registration(self) -> Json | None: ...
    def dry_run(self, pod: Json, namespace: str) -> Json: ...


def or_skipped(what: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except RefusedError as refusal:
        yield SKIPPED.found(what=what, cause=refusal)


def read_facts(source: Source) -> tuple[Facts, list[Finding]]:
    """What the engine asks of a cluster, and what could not be read. Without it the engine holds back."""
    facts, skipped = Facts(connected=True), []
    try:
        facts = replace(facts, runtime_classes=source.runtime_classes())
    except RefusedError as refusal:
        skipped.append(SKIPPED.found(what="which pods would get the runtime class", cause=refusal))
    try:
        facts = replace(facts, claims=source.claims(), claim_templates=source.claim_templates())
    except RefusedError as refusal:
        skipped.append(SKIPPED.found(what="pods that get their GPUs from DRA", cause=refusal))
    return facts, skipped


def some(names: Sequence[str]) -> str:
    """A list that stays one line in a cluster of any size."""
    shown, rest = ", ".join(names[:_NAMES_SHOWN]), len(names) - _NAMES_SHOWN
    return f"{shown} and {rest} more" if rest > 0 else shown
