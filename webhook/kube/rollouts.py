"""The update strategy of a Deployment or a DaemonSet."""

import re
from collections.abc import Mapping
from typing import Any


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
