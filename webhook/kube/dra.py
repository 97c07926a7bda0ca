"""DRA's names, such as those by which a pod asks for devices without writing a claim."""

from collections.abc import Iterable, Mapping
from typing import Any

CLASS_RESOURCE = "deviceclass.resource.kubernetes.io/"  # every DeviceClass serves this prefix plus its own name
# Before Kubernetes 1.35, that name allocates nothing, and an init container's devices are not handed on.
DRA_VERSIONS = ("v1", "v1beta2", "v1beta1")  # since Kubernetes 1.34, 1.33 and 1.32
COMPLETE_SINCE = 35
TAINT_RULE_VERSIONS = ("v1", "v1beta2", "v1alpha3")  # since Kubernetes 1.37, 1.36 and 1.33


def classes_by_resource(device_classes: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """The class that serves each `extendedResourceName`. Of several, the newest wins, and then the first by name."""
    by_name = sorted(device_classes, key=lambda item: item["metadata"]["name"], reverse=True)
    return {
        resource: item["metadata"]["name"]
        for item in sorted(by_name, key=lambda item: item["metadata"].get("creationTimestamp") or "")
        if (resource := item["spec"].get("extendedResourceName"))
    }


def class_serving(resource: str, by_resource: Mapping[str, str]) -> str | None:
    return resource.removeprefix(CLASS_RESOURCE) if resource.startswith(CLASS_RESOURCE) else by_resource.get(resource)
