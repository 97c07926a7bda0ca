"""The label and the annotation on a changed pod.

The annotation is a record of each change. A tenant can write it too, so it only says where to look: a value counts
as ours when some rule declares that it writes such values, and the pod holds exactly what the record says.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from webhook.kube.objects import HasMetadata
from webhook.kube.pod import VISIBLE_DEVICES, Json, annotations_of
from webhook.kube.pods import Pod
from webhook.policy.context import Part
from webhook.policy.patch.editor import Change, Editor, Slot
from webhook.policy.rules import RULES

MUTATED_LABEL = "gpu-admission/mutated"
CHANGES_ANNOTATION = "gpu-admission/changes"
NOTE = f"the device plugin supplies {VISIBLE_DEVICES} to GPU containers"

_ANNOTATION_BYTES = 256 * 1024  # the API server's limit on all of an object's annotations
_USUAL_RECORD = 4096  # characters; longer ones are not cached, so that the cache stays small

_PARTS: dict[tuple[bool, str, object], list[Part]] = {}
for _part in (part for rule in RULES for part in rule.writes):
    _PARTS.setdefault((_part.in_container, _part.field, _part.key), []).append(_part)


def parts_for(slot: Slot) -> list[Part]:
    """What the rules declare about a slot. Empty if none writes there."""
    in_container, field, key = slot.container is not None, slot.field, slot.key
    return _PARTS.get((in_container, field, key)) or _PARTS.get((in_container, field, None), [])


def record_of(changes: Mapping[Slot, Change], pool: str | None = None) -> str | None:
    if not changes:
        return None
    record = {"changes": list(map(_entry, changes, changes.values())), "note": NOTE}
    return orjson.dumps(record | {"pool": pool} if pool else record).decode()


def recorded_pool(pod: HasMetadata) -> str | None:
    """The node pool that the record names. Like the rest of the record, it is only a claim."""
    with suppress(ValueError):
        match orjson.loads(annotations_of(pod).get(CHANGES_ANNOTATION) or ""):
            case {"pool": str(name)}:
                return name
    return None


def recorded_probe_image(pod: HasMetadata) -> str | None:
    """The image that the config named when the pod was admitted. Releases before 0.3.0 did not record it."""
    with suppress(ValueError, TypeError, KeyError):
        for entry in orjson.loads(annotations_of(pod).get(CHANGES_ANNOTATION) or "")["changes"]:
            match entry:
                case {"field": "initContainers", "set": {"image": str(image)}}:
                    return image
    return None


def _entry(slot: Slot, change: Change) -> Json:
    entry: Json = (
        {"field": slot.field} if slot.container is None else {"container": slot.container, "field": slot.field}
    )
    parts = parts_for(slot)
    if parts and parts[0].abridge:
        entry["set"] = parts[0].abridge(change.now)
        return entry
    if change.now is not None:
        entry["set"] = change.now
    if change.was is not None:
        entry["was"] = change.was
    return entry


def has_room(pod: Pod, ours: Mapping[str, str | None]) -> bool:
    annotations = {**annotations_of(pod), **ours}
    return len("".join([*annotations, *filter(None, annotations.values())]).encode()) <= _ANNOTATION_BYTES


def mark(editor: Editor, annotations: Mapping[str, str | None]) -> None:
    """Write our annotations, where None removes one. The pod has the label as long as it has a record."""
    editor.set_metadata("labels", MUTATED_LABEL, annotations[CHANGES_ANNOTATION] and "true")
    for key, value in annotations.items():
        editor.set_metadata("annotations", key, value)


def recorded_changes(pod: Pod, reader: Editor | None = None) -> Iterator[tuple[Slot, Change]]:
    """Recorded changes that still match the pod. `reader` is an editor of that pod, if the caller has one."""
    record = annotations_of(pod).get(CHANGES_ANNOTATION) or ""
    reader = reader or Editor(pod)
    for slot, part, recorded, was in _parse_short(record) if len(record) <= _USUAL_RECORD else _parse(record):
        try:
            change = Change(reader.get(slot), was)
            if part.could_be_ours(change) and (part.abridge(change.now) if part.abridge else change.now) == recorded:
                yield slot, change
        except (AttributeError, TypeError, KeyError):
            continue  # we did not write this entry


def _parse(record: str) -> list[tuple[Slot, Part, Any, Any]]:
    """Each entry that some rule could have made: its slot, that rule's part, what was set and what was there."""
    try:
        parsed = orjson.loads(record)
        orjson.dumps(parsed)  # orjson reads deeper nesting than it can write, and we write parts of this back
        entries = list(parsed["changes"])
    except (ValueError, TypeError, KeyError):
        return []
    found = []
    for entry in entries:
        with suppress(AttributeError, TypeError, KeyError):
            recorded, was = entry.get("set"), entry.get("was")
            slot = Slot.of(entry.get("container"), entry["field"], recorded or was)
            found += [(slot, part, recorded, was) for part in parts_for(slot) if not part.by_content]
    return found


_parse_short = lru_cache(maxsize=256)(_parse)  # the pods of one controller all have the same record
