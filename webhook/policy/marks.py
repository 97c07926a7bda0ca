"""The label and the annotation on a changed pod.

The annotation lists each change. A tenant can write it too, so it only says where to look: a value counts
as ours when it is of a kind that we write, and the pod holds exactly what the annotation says.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import orjson

from webhook.policy.editor import Change, Editor, Slot
from webhook.policy.pod import DRIVER_CAPABILITIES, VISIBLE_DEVICES, Json, annotations_of, containers_of

MUTATED_LABEL = "gpu-admission/mutated"
CHANGES_ANNOTATION = "gpu-admission/changes"
NOTE = f"the device plugin supplies {VISIBLE_DEVICES} to GPU containers"

# These are known by their content, and too long to repeat. A command may also hold what no annotation should.
_ABRIDGED: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("initContainers", "volumes"), lambda item: {"name": item["name"]}),
    **dict.fromkeys(("livenessProbe", "readinessProbe"), lambda probe: {"exec": probe["exec"]}),
    "command": lambda words: words[:1],
}
_ANNOTATION_BYTES = 256 * 1024  # the API server's limit on all of an object's annotations


def record_of(changes: Mapping[Slot, Change]) -> str | None:
    if not changes:
        return None
    return orjson.dumps({"changes": [_entry(*change) for change in changes.items()], "note": NOTE}).decode()


def _entry(slot: Slot, change: Change) -> Json:
    entry: Json = {"container": slot.container} if slot.container is not None else {}
    entry["field"] = slot.field
    if abridge := _ABRIDGED.get(slot.field):
        return entry | {"set": abridge(change.now)}
    return entry | {key: value for key, value in zip(("set", "was"), change, strict=True) if value is not None}


def has_room(pod: Json, record: str) -> bool:
    annotations = annotations_of(pod) | {CHANGES_ANNOTATION: record}
    return sum(len(f"{key}{value or ''}".encode()) for key, value in annotations.items()) <= _ANNOTATION_BYTES


def mark(editor: Editor, record: str | None) -> None:
    editor.set_metadata("labels", MUTATED_LABEL, record and "true")
    editor.set_metadata("annotations", CHANGES_ANNOTATION, record)


def recorded_changes(pod: Json) -> Iterator[tuple[Slot, Change]]:
    """The changes in the annotation that the pod bears out."""
    try:
        record = orjson.loads(annotations_of(pod).get(CHANGES_ANNOTATION) or "")
        orjson.dumps(record)  # it reads deeper nesting than it writes, and parts of this are written back
        entries = list(record["changes"])
    except (ValueError, TypeError, KeyError):
        return
    reader = Editor(pod)
    holders = {None, *(container["name"] for container in containers_of(pod["spec"]))}
    for entry in entries:
        try:
            change = Change(entry.get("set"), entry.get("was"))
            slot = Slot.of(entry.get("container"), entry["field"], change.now or change.was)
            if slot.field == "volumes":
                change = change._replace(now={"name": slot.key, "emptyDir": {"medium": "Memory"}})
            if slot.container in holders and _is_ours(slot, change) and reader.get(slot) == change.now:
                yield slot, change
        except (AttributeError, TypeError, KeyError):
            continue  # not an entry of our writing


def _is_ours(slot: Slot, change: Change) -> bool:
    if slot.container is None:
        return not change.was and slot.field in ("runtimeClassName", "tolerations", "imagePullSecrets", "volumes")
    if slot.field == "volumeMounts":
        return change.was is None and slot.key == "/dev/shm"
    if slot.field != "env" or not _is_variable(change.was, slot.key):
        return False
    if slot.key == VISIBLE_DEVICES:
        return change.now is None or change.now.get("value") == "void"
    return slot.key == DRIVER_CAPABILITIES and change.now is not None


def _is_variable(entry: Any, name: object) -> bool:
    return entry is None or (entry["name"] == name and isinstance(entry.get("value", ""), str))
