"""Turn a stored pod back into what the webhook would be sent, so that the engine judges both alike."""

from typing import cast

from webhook.kube.objects import Metadata
from webhook.kube.pod import annotations_of, is_pinned, labels_of
from webhook.kube.pods import Pod, PodSpec, StoredPod


def as_submitted(stored: StoredPod) -> Pod:
    """The pod without its status, its ephemeral containers, or a `nodeName` that the scheduler set."""
    added_later = {"ephemeralContainers"} if is_pinned(stored) else {"ephemeralContainers", "nodeName"}
    metadata: Metadata = {
        "name": "gpu-admission-dry-run",
        "labels": labels_of(stored),
        "annotations": annotations_of(stored),
    }
    spec = cast(PodSpec, {name: value for name, value in stored["spec"].items() if name not in added_later})
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
