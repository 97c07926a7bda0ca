"""Let a second `kubectl apply` of a bare Pod pass.

Apply sends the manifest's own tolerations, variables and command again, which would undo ours, and a
running pod may not change those. So they are put back, but only where ours is the whole difference: a
real edit is left for the API server to refuse.
"""

from typing import Any

from webhook.policy.editor import Editor, Slot
from webhook.policy.leftovers import Leftovers, find_leftovers
from webhook.policy.pod import Json, containers_of
from webhook.policy.shape import InvalidPodError, check_shape


def restore(pod: Any, old_pod: Any) -> list[Json]:
    """The patch for an update from `old_pod` to `pod`."""
    try:
        editor, old = Editor(check_shape(pod)), Editor(check_shape(old_pod))
    except InvalidPodError:
        return []
    ours = find_leftovers(old_pod)
    for slot in ours:
        if slot.field == "tolerations" and editor.get(slot) is None:
            editor.set(slot, old.get(slot))
    names = {container["name"] for container in containers_of(editor.spec)}
    for name in dict.fromkeys(slot.container for slot in ours):
        if name in names:
            _restore_container(editor, old, str(name), ours)
    return editor.patch


def _restore_container(pod: Editor, old: Editor, name: str, ours: Leftovers) -> None:
    command = Slot(name, "command")
    if command in ours and pod.get(command) == ours[command]:
        pod.set(command, old.get(command))

    variables = [slot for slot in ours if slot.container == name and slot.field == "env"]
    keys = {slot.key for slot in variables}

    def others(editor: Editor) -> list[Json]:
        return [entry for entry in editor.container(name).get("env") or () if entry["name"] not in keys]

    if others(pod) == others(old) and all(pod.get(slot) in (ours[slot], old.get(slot)) for slot in variables):
        pod.set_whole(name, "env", old.container(name).get("env"))  # whole, since their order counts too
