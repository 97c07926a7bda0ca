"""Edit a pod, and keep the JSON Patch that makes the same edits.

Containers and list items are found by name, never by index. Each edit is made as it is recorded, so a wrong one
raises here, where the failure policy still admits the pod, and not in the API server, which would reject it.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple, Self

from webhook.kube.containers import ContainerSpec
from webhook.kube.pod import CONTAINER_LISTS, Json
from webhook.kube.pods import Pod, PodSpec
from webhook.kube.pointers import pointer_to

Path = tuple[str | int, ...]

_name = methodcaller("get", "name")


def _toleration(item: Json) -> Hashable:
    return item.get("key") or "", item.get("operator") or "", item.get("value") or "", item.get("effect") or ""


# The lists that are edited item by item, and what tells their items apart. Other fields are set whole.
KEYS: dict[str, Callable[[Json], Hashable]] = {
    "env": itemgetter("name"),
    "imagePullSecrets": _name,
    "initContainers": itemgetter("name"),
    "tolerations": _toleration,
    "volumeMounts": itemgetter("mountPath"),
    "volumes": itemgetter("name"),
}


class Slot(NamedTuple):
    """A place that holds one value: a field of the spec or of a container, or one item of a list there."""

    container: str | None
    field: str
    key: Hashable = None

    @classmethod
    def of(cls, container: str | None, field: str, value: Any) -> Self:
        return cls(container, field, KEYS[field](value) if field in KEYS else None)


class Change(NamedTuple):
    now: Any  # None: removed
    was: Any  # None: added


class Editor:
    """The pod that it is given never changes: each object or list is copied the first time that it is edited."""

    def __init__(self, pod: Pod) -> None:
        self._pod: Any = pod  # edited by path, which no TypedDict can describe
        self.changes: dict[Slot, Change] = {}
        self.notes: dict[str, Any] = {}  # for a rule to remember what it has worked out for this pod
        self._operations: list[tuple[str, Path, str | int, Any]] = []
        self._copies: dict[int, Any] = {}  # by id; only these are changed in place
        self._paths: dict[str | None, Path] = {}
        self._positions: dict[tuple[str | None, str], dict[Hashable, int]] = {}

    @property
    def pod(self) -> Pod:
        """The pod as it is now. Later edits leave the result as it is."""
        self._copies.clear()
        pod: Pod = self._pod
        return pod

    @property
    def spec(self) -> PodSpec:
        spec: PodSpec = self._pod["spec"]
        return spec

    @property
    def patch(self) -> list[Json]:
        patch = []
        for op, path, step, value in self._operations:
            pointer = "/".join(["", *map(str, path)]) + pointer_to(step)  # only a last step can need escaping
            patch.append({"op": op, "path": pointer} if op == "remove" else {"op": op, "path": pointer, "value": value})
        return patch

    def container(self, name: str) -> ContainerSpec:
        container: ContainerSpec = self._locate(name)[1]
        return container

    def get(self, slot: Slot) -> Any:
        return self._find(slot, self._locate(slot.container)[1])[1]

    def put(self, field: str, value: Any, *, container: str | None = None) -> None:
        self.set(Slot.of(container, field, value), value)

    def set_variable(self, container: str, name: str, value: str | None) -> None:
        self.set(Slot(container, "env", name), None if value is None else {"name": name, "value": value})

    def set(self, slot: Slot, value: Any) -> None:
        """Make the slot hold the value; None empties it. A new init container goes first, other items last."""
        container, field, key = slot
        path, holder = self._locate(container)
        index, was = self._find(slot, holder)
        if was == value:
            return
        self.changes[slot] = Change(value, was)
        if field not in KEYS:
            self._edit("remove" if value is None else "add", path, field, value)
        elif value is None:
            self._remove_items(container, field, {key})
        elif index is not None:
            self._edit("replace", (*path, field), index, value)
        elif not holder.get(field):
            self._edit("add", path, field, [value])
            self._forget_positions(container, field)
        elif field == "initContainers":
            self._edit("add", (*path, field), 0, value)
            self._forget_positions(container, field)
        else:
            self._positions[container, field][key] = len(holder[field])
            self._edit("add", (*path, field), "-", value)

    def set_all(self, values: Mapping[Slot, Any]) -> None:
        """As `set` for each, but with one pass over a list however many of its items go."""
        removals: dict[tuple[str | None, str], list[Hashable]] = {}
        for slot, value in values.items():
            if value is not None or slot.field not in KEYS:
                self.set(slot, value)
            elif (was := self.get(slot)) is not None:
                self.changes[slot] = Change(None, was)
                removals.setdefault((slot.container, slot.field), []).append(slot.key)
        for (container, field), keys in removals.items():
            self._remove_items(container, field, keys)

    def set_whole(self, container: str | None, field: str, items: list[Json] | None) -> None:
        """Replace a list that is otherwise edited item by item."""
        path, holder = self._locate(container)
        if (holder.get(field) or None) != (items or None):
            self._edit("add" if items else "remove", path, field, items)
            self._forget_positions(container, field)

    def set_metadata(self, field: str, key: str, value: str | None) -> None:
        """Set a label or an annotation; None removes it."""
        metadata = self._pod.get("metadata")
        entries = (metadata or {}).get(field)
        if (entries or {}).get(key) == value:
            return
        if metadata is None:
            self._edit("add", (), "metadata", {field: {key: value}})
        elif entries is None:
            self._edit("add", ("metadata",), field, {key: value})
        else:
            self._edit("remove" if value is None else "add", ("metadata", field), key, value)

    def _remove_items(self, container: str | None, field: str, keys: Iterable[Hashable]) -> None:
        path, holder = self._locate(container)
        items, key_of, unwanted = holder[field], KEYS[field], frozenset(keys)
        kept = [item for item in items if key_of(item) not in unwanted]
        if not kept:
            self._edit("remove", path, field)
        elif len(kept) == len(items) - 1:
            self._edit("remove", (*path, field), [key_of(item) in unwanted for item in items].index(True))
        else:  # an operation for each item would take quadratic time, here and in the API server
            self._edit("replace", path, field, kept)
        self._forget_positions(container, field)

    def _locate(self, container: str | None) -> tuple[Path, Any]:
        spec = self._pod["spec"]
        if container is None:
            return ("spec",), spec
        if not self._paths:
            for field in ("ephemeralContainers", *CONTAINER_LISTS):
                for index, item in enumerate(spec.get(field) or ()):
                    self._paths[item["name"]] = ("spec", field, index)
        path = self._paths[container]
        return path, spec[path[1]][path[2]]

    def _find(self, slot: Slot, holder: Json) -> tuple[int | None, Any]:
        """The slot's index in its list, if it has one, and its value. Of duplicates, the last takes effect."""
        container, field, key = slot
        value = holder.get(field)
        if field not in KEYS:
            return None, value
        if not value:
            return None, None
        positions = self._positions.get((container, field))
        if positions is None:
            positions = dict(zip(map(KEYS[field], value), range(len(value)), strict=True))
            self._positions[container, field] = positions
        index = positions.get(key)
        return index, None if index is None else value[index]

    def _forget_positions(self, container: str | None, field: str) -> None:
        self._positions.pop((container, field), None)
        if field == "initContainers":
            self._paths.clear()

    def _edit(self, op: str, path: Path, step: str | int, value: Any = None) -> None:
        """Make and record one JSON Patch operation on the object or list at `path`."""
        parent = self._writable(path)
        if op == "remove":
            del parent[step]
        elif op == "add" and isinstance(parent, list):
            parent.insert(len(parent) if step == "-" else int(step), value)
        else:
            parent[step] = value
        self._operations.append((op, path, step, value))

    def _writable(self, path: Path) -> Any:
        copies = self._copies
        if not copies:
            self._pod = self._pod.copy()
            copies[id(self._pod)] = self._pod
        node: Any = self._pod
        for step in path:
            child = node[step]
            if id(child) not in copies:
                child = node[step] = child.copy()
                copies[id(child)] = child
            node = child
        return node
