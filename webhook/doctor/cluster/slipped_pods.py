"""Find GPU pods that the webhook should have patched and did not."""

from collections.abc import Iterator

from webhook.doctor.context import Cluster
from webhook.kube.pod import as_submitted, has_ended, labels_of
from webhook.kube.times import parse_time
from webhook.policy.cluster.opt_in import selects_pod
from webhook.policy.engine import decide
from webhook.policy.patch.marks import MUTATED_LABEL
from webhook.report.codes import check
from webhook.report.finding import Finding
from webhook.text import some

NONE_SLIPPED = check("no-pods-slipped-past", "ok", "GPU pods: none slipped past the webhook")
SLIPPED = check(
    "pods-slipped-past",
    "warning",
    "GPU pods: {pods} slipped past the webhook unpatched, most likely while it was down",
    "`gpu-admission audit -A` shows what they lack; recreate them when it suits",
)


def check_slipped(cluster: Cluster) -> Iterator[Finding]:
    if not cluster.enforcing:
        return
    (facts, _), slipped = cluster.facts, []
    for pod in cluster.reader.pods(f"!{MUTATED_LABEL}"):
        metadata = pod["metadata"]
        since = (
            cluster.enforcing.get(metadata["namespace"]) if selects_pod(cluster.registration, labels_of(pod)) else None
        )
        if since and not has_ended(pod) and parse_time(metadata["creationTimestamp"]) >= since:
            decision = decide(as_submitted(pod), metadata["namespace"], cluster.config, facts)
            if decision.is_gpu_pod and decision.patch:
                slipped.append(f"{metadata['namespace']}/{metadata['name']}")
    yield SLIPPED.found(pods=some(slipped)) if slipped else NONE_SLIPPED.found()
