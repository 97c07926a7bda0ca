"""Let a second `kubectl apply` of a bare Pod pass.

Apply sends the manifest's own values again, which would undo ours, and a running pod may not change them. So ours are
put back, but only where they are the whole difference: a real edit is left for the API server to refuse.
"""

from collections.abc import Mapping
from typing import Any

from webhook.kube.pod import Json, containers_of
from webhook.policy.patch.editor import KEYS, Editor, Slot
from webhook.policy.patch.leftovers import Leftovers, find_leftovers
from webhook.policy.rules.probe.delivery import evictable_volumes
from webhook.policy.shape import InvalidPodError, check_shape

_MAY_GROW = "tolerations"  # an update may add to this list, so the rest of it need not be unchanged


def restore(pod: Any, old_pod: Any) -> list[Json]:
    """The patch for an update from `old_pod` to `pod`."""
    try:
        new, old = Editor(check_shape(pod)), Editor(check_shape(old_pod))
    except InvalidPodError:
        return []
    holders = {None, *(container["name"] for container in containers_of(new.spec))}
    by_field: dict[tuple[str | None, str], Leftovers] = {}
    for slot, authored in find_leftovers(old_pod, old).items():
        if slot.container in holders:
            by_field.setdefault((slot.container, slot.field), {})[slot] = authored
    # Containers first: the list of init containers compares equal only once their variables are restored.
    for (container, field), ours in sorted(by_field.items(), key=lambda item: item[0][0] is None):
        if field == _MAY_GROW or field not in KEYS:
            new.set_all({slot: old.get(slot) for slot, authored in ours.items() if new.get(slot) == authored})
        elif _only_ours_differ(new, old, ours):
            new.set_whole(container, field, _list_in(old, container, field))  # whole, since the order counts too
    if new.patch:  # apply has then also put back the author's own list of evictable volumes
        for key, value in evictable_volumes(pod, new.spec).items():
            new.set_metadata("annotations", key, value)
    return new.patch


def _only_ours_differ(new: Editor, old: Editor, ours: Leftovers) -> bool:
    container, field, _ = next(iter(ours))

    def other_items(editor: Editor) -> list[Json]:
        items = _list_in(editor, container, field)
        return [item for item in items if Slot.of(container, field, item) not in ours]

    is_unedited = all(new.get(slot) in (authored, old.get(slot)) for slot, authored in ours.items())
    return is_unedited and other_items(new) == other_items(old)


def _list_in(editor: Editor, container: str | None, field: str) -> list[Json]:
    holder: Mapping[str, Any] = editor.spec if container is None else editor.container(container)
    return holder.get(field) or []
