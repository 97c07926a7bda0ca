"""The cluster's checks, in order from the hardware to the pods, so that the first error is the one to fix first."""

from collections.abc import Callable, Iterator

from webhook.doctor.cluster.driver_upgrades import check_driver_upgrades
from webhook.doctor.cluster.gpu_supply import check_supply
from webhook.doctor.cluster.namespaces import check_namespaces
from webhook.doctor.cluster.probe_image import check_pull_secrets, check_stranded
from webhook.doctor.cluster.registration import check_registration
from webhook.doctor.cluster.slipped_pods import check_slipped
from webhook.doctor.cluster.webhook_reachable import check_webhook
from webhook.doctor.context import Cluster
from webhook.doctor.node.probe_failures import check_probes
from webhook.doctor.pod.placement import check_placements
from webhook.doctor.reader import or_skipped
from webhook.report.finding import Finding

# Each with the words that follow "did not check" if the API server refuses it a request.
CHECKS: dict[Callable[[Cluster], Iterator[Finding]], str] = {
    check_supply: "the nodes and their GPUs",
    check_registration: "the webhook, its certificate, its namespaces or their pull Secrets",
    check_webhook: "the webhook's replicas",
    check_namespaces: "namespace labels, pull Secrets, or for pods that slipped past",
    check_slipped: "for pods that slipped past",
    check_driver_upgrades: "the GPU operator's driver upgrades",
    check_pull_secrets: "the probe's pull Secrets",
    check_stranded: "for pods that are stuck on the probe's image",
    check_placements: "the placements of running pods",
    check_probes: "the probes of pods",
}


def examine_cluster(cluster: Cluster) -> list[Finding]:
    findings = [finding for check, what in CHECKS.items() for finding in or_skipped(what, check(cluster))]
    return [*findings, *cluster.config_findings]
