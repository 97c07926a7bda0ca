"""A rolling update starts the new pod before it stops the old one, so it needs a spare GPU."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from webhook.doctor.checks import check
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
NEEDS_SPARE_GPU = check(
    "rollout-needs-spare-gpu",
    "info",
    "an update starts a new pod before it stops an old one, so it hangs unless a GPU is spare",
    "if none is, set strategy.type: Recreate, or maxSurge: 0 and maxUnavailable: 1",
)


def keeps_old_pods(workload: Mapping[str, Any]) -> bool:
    """Whether an update may stop no old pod before a new one is ready. A manifest may hold anything here."""
    spec = _object(workload.get("spec"))
    is_deployment = workload.get("kind") == "Deployment"
    if workload.get("apiVersion") != "apps/v1" or not (is_deployment or workload.get("kind") == "DaemonSet"):
        return False
    strategy = _object(spec.get("strategy" if is_deployment else "updateStrategy"))
    if strategy.get("type") not in (None, "RollingUpdate"):
        return False
    rolling = _object(strategy.get("rollingUpdate"))
    if rolling.get("maxSurge", "25%" if is_deployment else 0) in (0, "0%", None):
        return False
    replicas = spec.get("replicas", 1)
    return not is_deployment or (isinstance(replicas, int) and replicas > 0 and _none_may_stop(rolling, replicas))


def _none_may_stop(rolling: Mapping[str, Any], replicas: int) -> bool:
    """A percentage is rounded down, so the default of 25% is zero for up to three replicas."""
    allowed = rolling.get("maxUnavailable", "25%")
    if percent := re.fullmatch(r"([0-9]{1,3})%", str(allowed)):
        return int(percent[1]) * replicas < 100
    return bool(allowed == 0)


def _object(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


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
