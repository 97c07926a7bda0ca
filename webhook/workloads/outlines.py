"""Find workloads that are no pod template, such as a custom resource's `predictor` or a chart's values.

Some controller makes a pod of each. Its outline is the part of that pod which the manifest shows, in a pod's own form.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from webhook.kube.pointers import pointer_to
from webhook.workloads.read.documents import Steps
from webhook.workloads.templates import children_of, is_pod, namespace_of

_Json = dict[str, Any]

_LISTS = ("initContainers", "containers")
_RESOURCES_KEY = re.compile(r"[rR]esources")  # also resourcesPerNode and computeResources
_MOST_BLOCKS = 8  # such keys in one mapping. Each copies the mapping's variables, so more would take quadratic time
_ENV_KEY = re.compile(r"(extra)?env(s|vars|ironment)?", re.IGNORECASE)

# These offer, ration, select or describe GPUs. None of them asks for one.
_PASSIVE_KIND = re.compile(
    r"(Quota|Queue|Cohort|LimitRange|PodGroup|Policy|^Node|NodePool|NodeClaim|NodeOverlay|Provisioner"
    r"|CustomResourceDefinition|^ResourceClaim|ResourceClaimTemplate|ResourceSlice|DeviceClass)$"
)
_PASSIVE_KEY = re.compile(
    r"(?i:quotas?|limitranges?|selector|labels|tolerations|taints|affinity|schema)$"
    r"|^(status|hard|capacity|allocatable|minResources|managedFields|kubectl\.kubernetes\.io/last-applied-configuration)$"
)


class Outline(NamedTuple):
    pointer: str  # into the document
    pod: _Json  # a copy, which is never written back
    namespace: str | None
    places: dict[str, str]  # pointers into `pod`, and where in the document each part came from
    lists_containers: bool  # False for one block with `resources`, whose other fields its controller defines

    def locate(self, pointer: str) -> str:
        """The place in the document of a pointer into `pod`."""
        known = pointer
        while known and known not in self.places:
            known = known.rpartition("/")[0]
        return self.places[known] + pointer[len(known) :] if known else self.pointer


def is_passive(mapping: _Json) -> bool:
    return isinstance(kind := mapping.get("kind"), str) and _PASSIVE_KIND.search(kind) is not None


def is_passive_key(key: str) -> bool:
    return _PASSIVE_KEY.search(key) is not None


def find_outlines(
    value: Any, path: Steps = (), namespace: str | None = None, *, is_pod_spec: bool = False
) -> Iterator[Outline]:
    """Each holder of a list or map of `containers`, and each other block with `resources`, outside pod templates."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from find_outlines(item, (*path, index), namespace)
    if not isinstance(value, dict) or is_passive(value):
        return
    namespace = namespace_of(value) or namespace
    lists_containers = is_pod_spec or bool(_containers(value.get("containers")))
    if lists_containers and not is_pod_spec:
        yield _of_containers(value, path, namespace)
    blocks = 0
    for key, child in value.items():
        if not isinstance(child, dict | list) or (lists_containers and key in _LISTS) or is_passive_key(key):
            continue
        if not is_pod_spec and _RESOURCES_KEY.search(key) and _mapping(child).keys() & {"limits", "requests"}:
            blocks += 1
            if blocks <= _MOST_BLOCKS:
                yield _of_block(value, key, path, namespace)
        else:
            yield from find_outlines(child, (*path, key), namespace, is_pod_spec=key == "spec" and is_pod(value))


def _containers(value: Any) -> list[tuple[str | int, _Json]]:
    """The mappings in a list or map, each with its index or key."""
    return [(step, item) for step, item in children_of(value) if isinstance(item, dict)]


def _of_containers(holder: _Json, path: Steps, namespace: str | None) -> Outline:
    outline = _empty(holder, path, namespace, lists_containers=True)
    for field in _LISTS:
        for step, block in _containers(holder.get(field)):
            _add_container(outline, field, block, "resources", (*path, field, step))
    return outline


def _of_block(block: _Json, resources_key: str, path: Steps, namespace: str | None) -> Outline:
    outline = _empty(block, path, namespace, lists_containers=False)
    _add_container(outline, "containers", block, resources_key, path)
    return outline


def _empty(holder: _Json, path: Steps, namespace: str | None, *, lists_containers: bool) -> Outline:
    """A pod with no containers yet, and those of the holder's fields that bear on its GPUs."""
    types = {"hostIPC": bool, "resourceClaims": list, "runtimeClassName": str, "schedulerName": str}
    spec = {field: holder[field] for field, kind in types.items() if isinstance(holder.get(field), kind)}
    key = "podAnnotations" if "podAnnotations" in holder else "annotations"
    annotations = {name: _text(value) for name, value in _mapping(holder.get(key)).items()}
    pointer = pointer_to(*path)
    places = {"/spec": pointer, "/metadata/annotations": f"{pointer}/{key}"}
    pod = {"metadata": {"annotations": annotations}, "spec": spec}
    return Outline(pointer, pod, namespace, places, lists_containers)


def _add_container(outline: Outline, field: str, block: _Json, resources_key: str, path: Steps) -> None:
    containers = outline.pod["spec"].setdefault(field, [])
    here = f"/spec/{field}/{len(containers)}"
    variables = list(_variables(block))
    outline.places[here] = pointer_to(*path)
    outline.places[f"{here}/resources"] = pointer_to(*path, resources_key)
    outline.places.update({f"{here}/env/{n}": pointer_to(*path, *steps) for n, (steps, _) in enumerate(variables)})

    resources = _mapping(block.get(resources_key))
    requests = _mapping(resources.get("requests"))
    container: _Json = {
        "name": block["name"] if isinstance(block.get("name"), str) else _name_of(path),
        "env": [variable for _, variable in variables],
        "envFrom": [{}] if block.get("envFrom") else [],
        "args": [_text(word) for key in ("command", "args") for _, word in children_of(block.get(key))],
        # A chart's defaults or a controller may supply the limit that goes with a request.
        "resources": resources | {"requests": requests, "limits": requests | _mapping(resources.get("limits"))},
        "securityContext": {"privileged": _mapping(block.get("securityContext")).get("privileged") is True},
        "volumeMounts": [
            {"name": "", "mountPath": _text(_mapping(mount).get("mountPath"))}
            for _, mount in children_of(block.get("volumeMounts"))
        ],
    }
    containers.append(container | ({"image": _text(block["image"])} if block.get("image") else {}))


def _variables(block: _Json) -> Iterator[tuple[Steps, _Json]]:
    """From a list as in a pod, or from a map of names to values."""
    for key in filter(_ENV_KEY.fullmatch, block):
        for step, item in children_of(block[key]):
            entry = item if isinstance(item, dict) else {"value": item}
            name = step if isinstance(step, str) else entry.get("name")
            if isinstance(name, str) and item is not None:  # to Helm, null removes a key
                is_literal = "value" in entry or entry.keys() == {"name"}
                source = {"value": _text(entry.get("value"))} if is_literal else {"valueFrom": entry}
                yield (key, step), {"name": name, **source}


def _name_of(path: Steps) -> str:
    """A block with no name goes by its key, and by its index too if it is in a list."""
    if path and isinstance(path[-1], int):
        return f"{_name_of(path[:-1])}[{path[-1]}]"
    return str(path[-1]) if path else "(top level)"


def _mapping(value: Any) -> _Json:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
