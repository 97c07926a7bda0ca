"""What an earlier pass left in a pod: a reinvocation, `kubectl debug --copy-to`, or a pod's own YAML.

The rules never see it. They run on the pod as its author wrote it, so they decide the same again, and
the difference to what is there already becomes the patch: none on a second pass, a repair in a stale copy.
"""

from collections.abc import Mapping
from typing import Any

from webhook.policy import probe_container
from webhook.policy.editor import KEYS, Change, Editor, Slot
from webhook.policy.marks import CHANGES_ANNOTATION, recorded_changes
from webhook.policy.pod import VISIBLE_DEVICES, Json, annotations_of, containers_of

Leftovers = dict[Slot, Any]  # each slot that we filled, and what its author had there


def find_leftovers(pod: Json) -> Leftovers:
    leftovers: Leftovers = {}
    if CHANGES_ANNOTATION in annotations_of(pod):
        leftovers = {slot: change.was for slot, change in recorded_changes(pod)}
    leftovers |= probe_container.parts_in(pod["spec"])
    if not leftovers:
        return leftovers
    ours = {slot.key for slot in leftovers if slot.field == "initContainers"}
    leftovers = {slot: was for slot, was in leftovers.items() if slot.container not in ours}
    # A volume that the author has since mounted is theirs now.
    for container in containers_of(as_authored(pod, leftovers)["spec"]):
        for mount in container.get("volumeMounts") or ():
            leftovers.pop(Slot(None, "volumes", mount["name"]), None)
    return leftovers


def as_authored(pod: Json, leftovers: Leftovers) -> Json:
    editor = Editor(pod)
    for slot, was in leftovers.items():
        editor.set(slot, was)
    return editor.pod


def unconfirmed_device_lists(leftovers: Leftovers, changes: Mapping[Slot, Change]) -> list[Slot]:
    """Device lists that we once took out and would now leave in. They stay out: we never write one."""
    return [slot for slot, was in leftovers.items() if slot.key == VISIBLE_DEVICES and was and slot not in changes]


def reconcile(pod: Json, leftovers: Leftovers, changes: Mapping[Slot, Change]) -> Editor:
    editor = Editor(pod)
    for slot, value in (leftovers | {slot: change.now for slot, change in changes.items()}).items():
        if slot.field == "initContainers" and value is not None:
            _put_first(editor, slot, value)
        else:
            editor.set(slot, value)
    return editor


def _put_first(editor: Editor, slot: Slot, wanted: Json) -> None:
    present = editor.get(slot)
    if present is not None and probe_container.is_current(present, wanted):
        wanted = present  # with whatever the API server and other webhooks have added to it
    if present is not None and editor.spec["initContainers"][0] is not present:
        editor.set(slot, None)
    editor.set(slot, wanted)


def translate(pointer: str, authored: Json, pod: Json) -> str:
    """A pointer into the authored pod, as one into the pod that was given."""
    there: Any = authored
    here: Any = pod
    parts: list[str] = [""]
    for part in pointer.split("/")[1:]:
        if isinstance(there, list):
            there = there[int(part)]
            key_of = KEYS.get(parts[-1], KEYS["initContainers"])
            matches = [index for index, item in enumerate(here or ()) if key_of(item) == key_of(there)]
            if not matches:
                break
            here, part = here[matches[-1]], str(matches[-1])
        elif isinstance(there, dict):
            there, here = there.get(part), (here or {}).get(part)
        parts.append(part)
    return "/".join(parts)
