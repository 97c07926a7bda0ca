"""Walk a cluster from the hardware to the pods, so that the first error is the first broken link."""

from collections.abc import Iterator
from datetime import datetime

from webhook.doctor import registration as webhook
from webhook.doctor.checks import Finding
from webhook.doctor.history import check_probes, check_slipped
from webhook.doctor.source import SKIPPED, RefusedError, Source, or_skipped
from webhook.doctor.supply import check_supply
from webhook.policy.config import Config


def walk(source: Source, config: Config, now: datetime) -> Iterator[Finding]:
    yield from or_skipped("the nodes and their GPUs", check_supply(source, config))
    yield from or_skipped("the webhook, its certificate or its namespaces", _check_admission(source, config, now))
    yield from check_probes(source, now)


def _check_admission(source: Source, config: Config, now: datetime) -> Iterator[Finding]:
    registration = source.registration()
    if registration is None or not registration.get("webhooks"):
        yield webhook.UNREGISTERED.found()
        return
    yield webhook.REGISTERED.found()
    yield webhook.check_certificate(registration, now)
    try:
        findings, enforcing = webhook.select_namespaces(source, registration, config)
    except RefusedError as refusal:
        findings, enforcing = [SKIPPED.found(what="namespace labels, or for pods that slipped past", cause=refusal)], {}
    yield from or_skipped("the webhook's replicas", webhook.check_webhook(source, registration, enforcing, config))
    yield from findings
    if enforcing:
        yield from or_skipped("for pods that slipped past", check_slipped(source, enforcing, config))
