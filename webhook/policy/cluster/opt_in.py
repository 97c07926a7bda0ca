"""Whether a namespace has opted in, and which pods the registration selects. Only those can report a fault."""

from collections.abc import Mapping
from typing import Literal

from webhook.kube.pod import Json
from webhook.policy.config import Config

MODE_LABEL = "gpu-admission/mode"

Labels = Mapping[str, str | None]
Mode = Literal["enforce", "audit"]


def enforces(namespace: str, labels: Labels, registration: Json | None, config: Config) -> bool:
    return mode_of(namespace, labels, registration, config) == "enforce"


def mode_of(namespace: str, labels: Labels, registration: Json | None, config: Config) -> Mode | None:
    """By the registration, which knows the chart's `defaultMode` and `namespaceSelector`. Without it, by the label."""
    if namespace in config.exempt_namespaces:
        return None
    mode = routed_mode(registration, labels) if registration else _labelled_mode(labels)
    return "audit" if mode and config.audit_only else mode


def _labelled_mode(labels: Labels) -> Mode | None:
    label = labels.get(MODE_LABEL, "disabled")
    return None if label == "disabled" else "enforce" if label == "enforce" else "audit"


def routed_mode(registration: Json, labels: Labels) -> Mode | None:
    """The route to which the registration sends the pods of a namespace with these labels."""
    entries = registration.get("webhooks") or ()
    routes = {_route(entry) for entry in entries if _selects(entry.get("namespaceSelector") or {}, labels)}
    return "enforce" if "mutate" in routes else "audit" if "audit" in routes else None


def selects_pod(registration: Json, labels: Labels) -> bool:
    """Whether the chart's `objectSelector` lets a pod with these labels be patched."""
    return _selects(_pod_selector(registration), labels)


def labels_of_a_selected_pod(registration: Json) -> dict[str, str]:
    """Labels that match the chart's `objectSelector`, unless it contradicts itself."""
    selector = _pod_selector(registration)
    labels, terms = dict(selector.get("matchLabels") or {}), selector.get("matchExpressions") or ()
    for key in {term["key"] for term in terms if term["operator"] in ("In", "Exists")} - labels.keys():
        on_key = [term for term in terms if term["key"] == key]
        listed = [value for term in on_key for value in term.get("values", ())]
        candidates = [*listed, *map(str, range(len(listed) + 1))]  # at least one of the numbers is in no list
        labels[key] = next((value for value in candidates if _selects({"matchExpressions": on_key}, {key: value})), "")
    return labels


def _pod_selector(registration: Json) -> Json:
    """The chart gives every entry that patches the same one."""
    patching = (entry for entry in registration.get("webhooks") or () if _route(entry) == "mutate")
    return next((entry.get("objectSelector") or {} for entry in patching), {})


def _route(entry: Json) -> str:
    path: str = (entry["clientConfig"].get("service") or {}).get("path") or entry["clientConfig"].get("url", "")
    return path.rpartition("/")[2]


def _selects(selector: Json, labels: Labels) -> bool:
    def holds(term: Json) -> bool:
        present, listed = term["key"] in labels, labels.get(term["key"]) in term.get("values", ())
        return {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}[term["operator"]]

    exact: Json = selector.get("matchLabels") or {}
    return exact.items() <= labels.items() and all(map(holds, selector.get("matchExpressions") or ()))
