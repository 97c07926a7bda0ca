"""Find the objects that get a pod's Events: its owner, and the Deployment or CronJob above that."""

import re
from typing import Any

from webhook.kube.client.api import Api, ClusterError
from webhook.text import printable

_REFERENCE_FIELDS = ("apiVersion", "kind", "name", "uid")
# The kinds that we may read, with their resource and the kind that we expect above them.
_MIDDLE_OWNERS = {("apps/v1", "ReplicaSet"): ("replicasets", "Deployment"), ("batch/v1", "Job"): ("jobs", "CronJob")}
_NAME = re.compile(r"[a-z0-9][-.a-z0-9]*")  # a tenant writes the name, and it goes into a URL


def owner_reference(pod: Any) -> dict[str, str] | None:
    """A reference to the pod's owner, or None. The pod may be malformed, since admission comes before validation."""
    match pod:
        case {"metadata": {"ownerReferences": [dict(), *_] as owners}}:
            owner = next((ref for ref in owners if isinstance(ref, dict) and ref.get("controller")), owners[0])
            if all(isinstance(owner.get(field), str) for field in _REFERENCE_FIELDS):
                return {field: printable(owner[field], 253) for field in _REFERENCE_FIELDS}
    return None


def top_owner(api: Api, namespace: str, **owner: str) -> dict[str, str] | None:
    """A reference to the Deployment or CronJob above `owner`, or None. Raises only an error that is worth a retry."""
    resource, top_kind = _MIDDLE_OWNERS.get((owner["apiVersion"], owner["kind"]), ("", ""))
    if not (resource and _NAME.fullmatch(owner["name"])):
        return None
    try:
        found = api.get(f"/apis/{owner['apiVersion']}/namespaces/{namespace}/{resource}/{owner['name']}")
    except ClusterError as error:
        if error.is_transient:
            raise
        return None
    # A pod can name any owner. The top's uid needs no look-up: an Event with a wrong one attaches to nothing.
    top = owner_reference(found) if found["metadata"]["uid"] == owner["uid"] else None
    return top if top and top["kind"] == top_kind else None
