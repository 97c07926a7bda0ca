"""Checks on the probe's image: pods that are stuck because it cannot start, and pull Secrets that are missing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from webhook.doctor.context import Cluster
from webhook.doctor.reader import SKIPPED, RefusedError
from webhook.faults.node.reported_failures import WINDOW
from webhook.faults.pod.probe_cannot_start import Stranding, stranding_of
from webhook.kube.pod import has_ended
from webhook.kube.pods import StoredPod
from webhook.kube.times import parse_time
from webhook.policy.findings import pool_suffix
from webhook.policy.patch.marks import MUTATED_LABEL, recorded_pool
from webhook.report.codes import check
from webhook.report.finding import Finding
from webhook.text import some

NONE_STRANDED = check("no-pods-stranded", "ok", "probe image: no pod is stuck on it")
STRANDED = check(
    "pods-stranded",
    "error",
    "probe image: {pods} cannot run, because the probe's container cannot start from {image} ({code}): {reason}",
    "{fix}",
)
SECRETS_FOUND = check("pull-secrets-found", "ok", "probe image: its pull Secrets exist in {namespaces}")
SECRET_MISSING = check(
    "pull-secret-missing",
    "error",
    'probe image: the namespace {namespace} lacks the pull Secret "{secret}", '
    "so its GPU pods hang on any node that needs it to pull {image}",
    "create the Secret {secret} in {namespace}, or take it out of probe.imagePullSecrets",
)


def check_stranded(cluster: Cluster) -> Iterator[Finding]:
    """One finding for each cause and pool, since a pool can have an image of its own."""
    pools = {pool.name for pool in cluster.config.pools}  # a tenant can record any other name
    names: defaultdict[tuple[str, str | None], list[str]] = defaultdict(list)
    examples: dict[tuple[str, str | None], Stranding] = {}
    for pod in cluster.reader.pods(MUTATED_LABEL):
        if stranding := recent_stranding(pod, cluster.now):
            kind = stranding.code, pool if (pool := recorded_pool(pod)) in pools else None
            names[kind].append("{namespace}/{name}".format_map(pod["metadata"]))
            examples.setdefault(kind, stranding)
    for (code, pool), example in examples.items():
        finding = STRANDED.found(pods=some(names[code, pool]), **example._asdict())
        yield finding.framed(after=pool_suffix(pool))
    if not examples:
        yield NONE_STRANDED.found()


def recent_stranding(pod: StoredPod, now: datetime) -> Stranding | None:
    """A stranded pod that has ended counts for only a day, since it may stay for months after the fault is fixed."""
    if has_ended(pod) and now - parse_time(pod["metadata"]["creationTimestamp"]) >= WINDOW:
        return None
    return stranding_of(pod)


def check_pull_secrets(cluster: Cluster) -> Iterator[Finding]:
    return pull_secret_findings(
        cluster, (name for name in cluster.enforcing if cluster.reader.namespace in (None, name))
    )


def pull_secret_findings(cluster: Cluster, namespaces: Iterable[str]) -> Iterator[Finding]:
    """A pod can use only its own namespace's Secrets, and admission does not check that they exist."""
    config = cluster.config
    of_pools = [it.probe.image + pool_suffix(it.name) for it in config.pools if it.probe and it.probe.image]
    complete, refusals = [], dict[str, object]()
    for namespace in sorted(set(namespaces) - set(config.exempt_namespaces)):
        probe = config.policy_for(namespace).probe
        wanted = dict.fromkeys(item if isinstance(item, str) else item.name for item in probe.image_pull_secrets)
        if not wanted or probe.placement == "none":
            continue
        try:
            missing = [name for name in wanted if not cluster.reader.has_secret(namespace, name)]
        except RefusedError as refusal:
            refusals[namespace] = refusal
            continue
        images = " or ".join([probe.image, *of_pools])
        yield from (SECRET_MISSING.found(namespace=namespace, secret=name, image=images) for name in missing)
        if not missing:
            complete.append(namespace)
    if complete:
        yield SECRETS_FOUND.found(namespaces=some(complete))
    if refusals:
        what = f"that the probe's pull Secrets exist in {some(list(refusals))}"
        yield SKIPPED.found(what=what, cause=next(iter(refusals.values())))
