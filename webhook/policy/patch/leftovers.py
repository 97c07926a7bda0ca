"""Leftovers: what an earlier pass wrote into a pod that now comes back, by reinvocation or as a copy.

The rules never see them. They run on the pod as its author wrote it, so they decide the same again. The patch is the
difference between their result and the pod as it came: nothing on a second pass, and a repair in a stale copy.
"""

from collections.abc import Hashable, Mapping
from typing import Any

from webhook.kube.pod import CONTAINER_LISTS, annotations_of, containers_of
from webhook.kube.pods import Pod, PodSpec
from webhook.policy.patch.editor import KEYS, Change, Editor, Slot
from webhook.policy.patch.marks import CHANGES_ANNOTATION, parts_for, recorded_changes
from webhook.policy.rules import RULES

Leftovers = dict[Slot, Any]  # each slot that we filled, and what its author had there

_RECOGNISERS = [rule.recognise for rule in RULES if rule.recognise]


def find_leftovers(pod: Pod, reader: Editor | None = None) -> Leftovers:
    """`reader` is an editor of that pod, if the caller has one."""
    leftovers: Leftovers = {}
    if CHANGES_ANNOTATION in annotations_of(pod):
        leftovers = {slot: change.was for slot, change in recorded_changes(pod, reader)}
    for recognise in _RECOGNISERS:
        leftovers.update(recognise(pod["spec"]))
    if not leftovers:
        return leftovers
    # Our own containers are removed whole, so the values inside them need no entries.
    our_containers = {slot.key for slot in leftovers if slot.field == "initContainers"}
    leftovers = {slot: was for slot, was in leftovers.items() if slot.container not in our_containers}
    # A volume that the author has since mounted is theirs now.
    for container in containers_of(pod["spec"]):
        if (name := container["name"]) not in our_containers:
            for mount in container.get("volumeMounts") or ():
                is_our_volume = (None, "volumes", mount["name"]) in leftovers
                if is_our_volume and (name, "volumeMounts", mount["mountPath"]) not in leftovers:
                    del leftovers[Slot(None, "volumes", mount["name"])]
    return leftovers


def as_authored(pod: Pod, leftovers: Leftovers) -> Pod:
    """The pod with each leftover replaced by what its author had there. It shares all other parts with `pod`."""
    originals: dict[str | None, dict[str, dict[Hashable, Any]]] = {None: {}}
    for (container, field, key), was in leftovers.items():
        originals.setdefault(container, {}).setdefault(field, {})[key] = was
    spec: PodSpec = _reverted(pod["spec"], originals[None])
    for field in CONTAINER_LISTS:
        if containers := spec.get(field):
            spec[field] = [_reverted(it, originals[it["name"]]) if it["name"] in originals else it for it in containers]
    return {**pod, "spec": spec}


def _reverted(holder: Any, originals: dict[str, dict[Hashable, Any]]) -> Any:
    """`holder` is a pod's spec or a container, and so is the result."""
    holder = holder.copy()
    for field, by_key in originals.items():
        if key_of := KEYS.get(field):
            kept = [item for item in holder.get(field) or () if key_of(item) not in by_key]
            holder[field] = [*kept, *filter(None, by_key.values())]
        else:
            holder[field] = by_key[None]
        if holder[field] in (None, []):
            del holder[field]
    return holder


def unconfirmed_device_lists(leftovers: Leftovers, changes: Mapping[Slot, Change]) -> list[Slot]:
    """Slots whose recorded original, such as NVIDIA_VISIBLE_DEVICES=all, this pass would write back into the pod."""
    return [
        slot
        for slot, was in leftovers.items()
        if was and slot not in changes and any(part.never_put_back for part in parts_for(slot))
    ]


def reconcile(
    pod: Pod,
    leftovers: Leftovers,
    changes: Mapping[Slot, Change],
    *,
    trust_code: bool = True,
    editor: Editor | None = None,
) -> Editor:
    """Edit the pod as it came, until it holds `changes` and no other leftover.

    With `trust_code`, others' edits to what our container runs are kept, such as a mirror's rewrite of its image.
    """
    editor = editor or Editor(pod)
    if stale := {slot: was for slot, was in leftovers.items() if slot not in changes}:
        editor.set_all(stale)
    for slot, change in changes.items():
        present, wanted = editor.get(slot), change.now
        if (
            present is not None
            and slot.field == "initContainers"
            and (editor.spec["initContainers"] or [])[0] is not present
        ):
            editor.set(slot, None)  # so that it is added again, at the front
        elif present == wanted:
            continue
        if present is not None and (merge := next((part.merge for part in parts_for(slot)), None)):
            wanted = merge(present, wanted, _their_volumes(pod, leftovers), trust_code)
        editor.set(slot, wanted)
    return editor


def _their_volumes(pod: Pod, leftovers: Leftovers) -> set[str]:
    names = (volume["name"] for volume in pod["spec"].get("volumes") or ())
    return {name for name in names if (None, "volumes", name) not in leftovers}


def translate(pointer: str, authored: Pod, pod: Pod, positions: dict[int, dict[Hashable, int]]) -> str:
    """A pointer into the authored pod, as one into the pod as it came.

    Pass the same `positions` for every pointer of one pod, and each of its lists is indexed only once.
    """
    steps = pointer.split("/")
    original: Any = authored
    current: Any = pod
    for depth in range(1, len(steps)):
        if original is current:  # nothing below here was edited
            break
        if isinstance(original, dict):
            original, current = original.get(steps[depth]), (current or {}).get(steps[depth])
        elif isinstance(original, list):
            original, key_of = original[int(steps[depth])], KEYS.get(steps[depth - 1], KEYS["initContainers"])
            if id(current) not in positions:
                positions[id(current)] = {key_of(item): index for index, item in enumerate(current or ())}
            if (index := positions[id(current)].get(key_of(original))) is None:
                return "/".join(steps[:depth])
            current, steps[depth] = current[index], str(index)
    return "/".join(steps)
