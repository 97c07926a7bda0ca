"""A rolling update starts the new pod before it stops the old one, so it needs a spare GPU."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from webhook.report.codes import check
from webhook.report.finding import Finding

_NO_SURGE = {"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}}

WAITS_FOR_OLD_POD = check(
    "pod-waits-for-old-pod",
    "error",
    "the rolling update of {kind} {name} is stuck: the old pod {old} holds a GPU, and is not stopped until this one "
    "is ready",
    "stop old pods first, at the price of a gap in service: set maxSurge: 0 and maxUnavailable: 1{or_recreate}, "
    "as `kubectl patch {target} -p '{patch}'` does; or add a spare GPU",
)


def older_replica_sets(own: Mapping[str, Any], siblings: Sequence[Mapping[str, Any]]) -> set[str]:
    """The uids of the Deployment's other ReplicaSets, or none if `own` is not its newest."""
    if any(_revision(sibling) > _revision(own) for sibling in siblings):
        return set()
    return {sibling["metadata"]["uid"] for sibling in siblings} - {own["metadata"]["uid"]}


def _revision(replica_set: Mapping[str, Any]) -> int:
    text = (replica_set["metadata"].get("annotations") or {}).get("deployment.kubernetes.io/revision", "")
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else 0


def stuck(workload: Mapping[str, Any], old_pod: str) -> Finding:
    kind, metadata = workload["kind"], workload["metadata"]
    is_deployment = kind == "Deployment"
    patch = _NO_SURGE if is_deployment else {"spec": {"updateStrategy": _NO_SURGE["spec"]["strategy"]}}
    return WAITS_FOR_OLD_POD.found(
        kind=kind,
        name=metadata["name"],
        old=old_pod,
        or_recreate=" (or the strategy Recreate)" if is_deployment else "",
        target=f"{kind.lower()}/{metadata['name']} -n {metadata['namespace']}",
        patch=json.dumps(patch, separators=(",", ":")),
    )
