"""Run the cluster's checks in order from the hardware to the pods, so that the first error is the one to fix first."""

from collections.abc import Iterator
from datetime import datetime

from webhook.doctor.cluster.certificate import check_certificate
from webhook.doctor.cluster.driver_upgrades import check_driver_upgrades
from webhook.doctor.cluster.gpu_nodes import Listing, list_nodes
from webhook.doctor.cluster.gpu_supply import check_supply
from webhook.doctor.cluster.installation import REGISTERED, UNREGISTERED
from webhook.doctor.cluster.namespaces import select_namespaces
from webhook.doctor.cluster.probe_image import HasSecret, check_pull_secrets, check_stranded
from webhook.doctor.cluster.webhook_reachable import check_webhook
from webhook.doctor.node.gather import Known, ListTrials, opted_in
from webhook.doctor.node.probe_failures import check_probes, check_slipped
from webhook.doctor.pod.placement import check_placements
from webhook.doctor.reader import SKIPPED, Nodes, RefusedError, Source, or_skipped
from webhook.policy.config import Config
from webhook.report.finding import Finding


def walk(
    source: Source, config: Config, now: datetime, has_secret: HasSecret, namespace: str | None, list_trials: ListTrials
) -> Iterator[Finding]:
    """With a `namespace`, pull Secrets are looked for in that one alone."""
    listing = _nodes_if_allowed(source, config)
    nodes, gpus = listing or (None, None)
    yield from or_skipped("the nodes and their GPUs", check_supply(source, config, listing, now))
    admission = _check_admission(source, config, now, has_secret, namespace, nodes)
    yield from or_skipped("the webhook, its certificate, its namespaces or their pull Secrets", admission)
    yield from or_skipped("for pods that are stuck on the probe's image", check_stranded(source, now, config))
    yield from or_skipped("the placements of running pods", check_placements(source, config, now, nodes))
    known = Known(config, gpus, opted_in(source, config), list_trials)
    yield from check_probes(source, now, known)


def _nodes_if_allowed(source: Source, config: Config) -> Listing | None:
    try:
        return list_nodes(source.nodes(), config)
    except RefusedError:
        return None


def _check_admission(
    source: Source,
    config: Config,
    now: datetime,
    has_secret: HasSecret,
    namespace: str | None,
    nodes: Nodes | None,
) -> Iterator[Finding]:
    registration = source.registration()
    if registration is None or not registration.get("webhooks"):
        yield UNREGISTERED.found()
        return
    yield REGISTERED.found()
    yield check_certificate(registration, now)
    try:
        findings, enforcing = select_namespaces(source, registration, config)
    except RefusedError as refusal:
        what = "namespace labels, pull Secrets, or for pods that slipped past"
        findings, enforcing = [SKIPPED.found(what=what, cause=refusal)], {}
    yield from or_skipped("the webhook's replicas", check_webhook(source, registration, enforcing, config))
    yield from findings
    if enforcing:
        slipped = check_slipped(source, enforcing, config, nodes, registration)
        yield from or_skipped("for pods that slipped past", slipped)
        yield from or_skipped("the GPU operator's driver upgrades", check_driver_upgrades(source, config, enforcing))
    yield from check_pull_secrets((name for name in enforcing if namespace in (None, name)), config, has_secret)
