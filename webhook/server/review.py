"""AdmissionReview v1, in and out."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple

import orjson

from webhook.kube.pod import Json

_ENVELOPE = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
_POD = {"group": "", "version": "v1", "kind": "Pod"}

# Past 4096 characters in all, the API server cuts every warning to 256. Other webhooks share that room.
_WARNING_CHARACTERS = 3072


class BadReviewError(ValueError):
    """A body that no API server sent."""


class Request(NamedTuple):
    uid: str
    operation: str
    namespace: str
    is_pod: bool  # and not one of its subresources
    dry_run: bool
    pod: Any
    old_pod: Any
    subresource: str = ""

    @property
    def pod_name(self) -> str:
        """Its name, or its `generateName`: a controller's pod has no name yet at admission."""
        metadata = self.pod.get("metadata") if isinstance(self.pod, dict) else None
        return str(metadata.get("name") or metadata.get("generateName") or "") if isinstance(metadata, dict) else ""


def parse_review(body: bytes) -> Request:
    try:
        review = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise BadReviewError(f"the body is not JSON: {error}") from None
    if not isinstance(review, dict) or not _ENVELOPE.items() <= review.items():
        raise BadReviewError("the body is not an AdmissionReview of admission.k8s.io/v1")
    request = review.get("request")
    if not isinstance(request, dict):
        raise BadReviewError("the AdmissionReview has no request")
    for field in ("uid", "operation"):
        if not request.get(field) or not isinstance(request[field], str):
            raise BadReviewError(f"the AdmissionReview has no request.{field}")
    if not isinstance(namespace := request.get("namespace") or "", str):
        raise BadReviewError("the AdmissionReview's request.namespace is not a string")
    return Request(
        uid=request["uid"],
        operation=request["operation"],
        namespace=namespace,
        is_pod=request.get("kind", _POD) == _POD and not request.get("subResource"),
        dry_run=request.get("dryRun") is True,
        pod=request.get("object"),
        old_pod=request.get("oldObject"),
        subresource=str(request.get("subResource") or ""),
    )


def respond(
    request: Request,
    *,
    patch: Sequence[Json] = (),
    denial: str = "",
    warnings: Iterable[str] = (),
    audit_annotations: dict[str, str] | None = None,
) -> bytes:
    response: Json = {"uid": request.uid, "allowed": not denial}
    if denial:
        response["status"] = {"code": HTTPStatus.FORBIDDEN.value, "reason": "Forbidden", "message": denial}
    elif patch:
        response["patchType"] = "JSONPatch"
        response["patch"] = b64encode(orjson.dumps(patch)).decode()
    if fitting := _those_that_fit(list(warnings)):
        response["warnings"] = fitting
    if audit_annotations:
        response["auditAnnotations"] = audit_annotations
    return orjson.dumps({**_ENVELOPE, "response": response})


def _those_that_fit(warnings: list[str]) -> list[str]:
    room = _WARNING_CHARACTERS
    for index, warning in enumerate(warnings):
        room -= len(warning)
        if room < 0:
            return [*warnings[:index], f"gpu-admission: {len(warnings) - index} more; `gpu-admission check` lists all"]
    return warnings
