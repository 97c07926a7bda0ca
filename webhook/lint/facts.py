"""Cluster facts for the commands that have no cluster: only the DRA objects that their input files define."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from webhook.kube.dra import classes_by_resource
from webhook.policy.cluster.facts import Claim, Facts
from webhook.policy.cluster.reduce import claim_classes, device_class, template_classes
from webhook.workloads.read.documents import Document


def facts_in(documents: Iterable[Document]) -> Facts:
    claims: dict[tuple[str, str], Claim] = {}
    templates: dict[tuple[str, str], Claim] = {}
    classes = []
    for item in _objects(document.value for document in documents):
        # No API server has validated these. A malformed one stays unknown, which the engine reports.
        with suppress(AttributeError, KeyError, TypeError):
            key = item["metadata"].get("namespace") or "default", item["metadata"]["name"]
            if item["kind"] == "ResourceClaim":
                claims[key] = claim_classes(item)
            elif item["kind"] == "ResourceClaimTemplate":
                templates[key] = template_classes(item)
            elif item["kind"] == "DeviceClass" and (reduced := device_class(item)):
                classes.append(reduced)
    return Facts(claims=claims, claim_templates=templates, dra_resources=classes_by_resource(classes))


def _objects(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        match value:
            case {"items": list(items)} | list(items):
                yield from _objects(items)
            case _:
                yield value
