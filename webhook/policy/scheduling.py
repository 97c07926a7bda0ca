"""The scheduler's own tests for taints and node labels, as far as the rules need them."""

from collections.abc import Iterable, Mapping
from typing import Any

from webhook.policy.facts import Taint
from webhook.policy.pod import Json


def tolerates(tolerations: Iterable[Mapping[str, Any]], taint: Taint) -> bool:
    return any(
        (each.get("key") or taint.key) == taint.key
        and (each.get("effect") or taint.effect) == taint.effect
        and (each.get("operator") == "Exists" or (each.get("value") or "") == taint.value)
        for each in tolerations
    )


def rules_out(spec: Json, labels: Mapping[str, str]) -> bool:
    """Whether the pod's selector or required affinity refuses every node that has these labels."""
    selector = spec.get("nodeSelector") or {}
    if any(selector.get(key, value) != value for key, value in labels.items()):
        return True
    affinity = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    terms = (affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or {}).get("nodeSelectorTerms")
    return bool(terms) and all(
        any(_refuses(expression, labels) for expression in term.get("matchExpressions") or ()) for term in terms or ()
    )


def _refuses(expression: Json, labels: Mapping[str, str]) -> bool:
    if expression.get("key") not in labels:
        return False
    listed = labels[expression["key"]] in (expression.get("values") or ())
    return {"In": not listed, "NotIn": listed, "DoesNotExist": True}.get(expression.get("operator") or "", False)
