"""Fields that stand where nothing reads them. The webhook never sees these mistakes, so only `check` can find them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from webhook.kube.pod import CONTAINER_LISTS
from webhook.kube.pointers import pointer_to, steps_of
from webhook.lint.gpu_mentions import AMOUNTS, Mention
from webhook.policy.options import PROBE, SKIP, WATCH
from webhook.report.codes import check
from webhook.report.finding import Finding
from webhook.workloads.templates import Template, ancestors_of, enclosing_objects

RESOURCE = check(
    "gpu-resource-misplaced",
    "warning",
    "{resource} stands {where}, so it asks for no GPU",
    "move it under resources.limits",
)
OLD_CLAIM = check(
    "claim-source-removed",
    "error",
    'the claim "{claim}" uses `source:`, which Kubernetes removed in 1.31, so the API server will refuse this pod',
    "move resourceClaimName or resourceClaimTemplateName up, beside `name`",
)
ANNOTATION = check(
    "annotation-misplaced",
    "warning",
    "the annotation {annotation} is not on the pod template, so it has no effect{unless}",
    "move it to {place}",
)

_NEVER_COPY_ANNOTATIONS = ("v1", "apps/v1", "batch/v1")

Placed = tuple[str, Finding]  # a finding and its pointer


def misplaced_resource(value: Any, mention: Mention) -> Finding | None:
    """Elsewhere than in a container or beside `limits`, a bare map of resources may be what a custom kind wants."""
    if not mention.is_resource:
        return None
    *steps, _ = mention.path
    holder = ancestors_of(value, pointer_to(*steps))[-1]
    if any(key in holder for key in AMOUNTS) and not (steps and steps[-1] in AMOUNTS):
        return RESOURCE.found(resource=mention.what, where="beside limits or requests instead of under them")
    for depth, step in enumerate(steps[:-1]):
        if step in CONTAINER_LISTS:
            match steps[depth + 2 :]:
                case [] | ["resources"] | ["limits" | "requests"] | ["resources", "limit" | "request"]:
                    return RESOURCE.found(resource=mention.what, where="outside its container's resources.limits")
    return None


def old_claims(spec: dict[str, Any]) -> Iterator[Placed]:
    """The pointers are into the pod."""
    claims = spec.get("resourceClaims")
    for index, claim in enumerate(claims if isinstance(claims, list) else ()):
        if isinstance(claim, dict) and "source" in claim:
            yield f"/spec/resourceClaims/{index}/source", OLD_CLAIM.found(claim=claim.get("name"))


def misplaced_annotations(value: Any, templates: Sequence[Template]) -> Iterable[Placed]:
    """Find our annotations on an object around pod templates, unless one has them too, as after `commonAnnotations`."""
    found: dict[str, Finding] = {}
    repeated = set()
    for template in templates:
        steps = steps_of(template.pointer)
        for depth, holder in enumerate(ancestors_of(value, template.pointer)[:-1]):
            for key in _our_annotations(holder):
                pointer = pointer_to(*steps[:depth], "metadata", "annotations", key)
                if key in _our_annotations(template.pod):
                    repeated.add(pointer)
                elif pointer not in found:
                    found[pointer] = _annotation(key, enclosing_objects(value, template.pointer), steps[depth:])
    return [(pointer, finding) for pointer, finding in found.items() if pointer not in repeated]


def _annotation(key: str, objects: list[dict[str, Any]], steps: list[str]) -> Finding:
    place = ".".join([*steps, "metadata", "annotations"])
    if objects and objects[-1].get("apiVersion") in _NEVER_COPY_ANNOTATIONS:
        return ANNOTATION.found(annotation=key, unless="", place=place)
    unless = " unless this kind's controller copies it to the pods"
    return ANNOTATION.found(annotation=key, unless=unless, place=place)._replace(severity="info")


def _our_annotations(holder: Any) -> list[str]:
    match holder:
        case {"metadata": {"annotations": dict(annotations)}}:
            return [key for key in (SKIP, PROBE, WATCH) if key in annotations]
    return []
