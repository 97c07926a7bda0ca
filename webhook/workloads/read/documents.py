"""A file's documents: the JSON that kubectl would send, and where each part of it was written."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from webhook.kube.pointers import steps_of
from webhook.workloads.read.scalars import TAG_PREFIX, as_key, as_value, resolve
from webhook.workloads.read.source import InputError, Source
from webhook.workloads.read.syntax import UNRENDERED
from webhook.workloads.read.tree import compose, unaliased

Steps = tuple[str | int, ...]  # the keys and indexes that lead to a value


class Entry(NamedTuple):
    """A value's node, and its `label`: the key's node in a mapping, or the item's own node in a list."""

    label: yaml.Node
    node: yaml.Node


class Duplicate(NamedTuple):
    """A key whose value is lost, because a later key or `<<` of the same mapping sets it again."""

    path: Steps
    first_line: int
    line: int


def read_documents(data: bytes, name: str, *, limited: bool = True) -> list["Document"]:
    """The documents of a YAML or JSON file, without the empty ones. Raises InputError."""
    source = Source(data, name, limited=limited)
    documents = (Document(source, root) for root in compose(source))
    return [document for document in documents if document.value is not None]


def is_merge(label: yaml.Node) -> bool:
    return label.value == "<<" and label.tag in (None, TAG_PREFIX + "merge")


class Document:
    """`value` is plain JSON in which no two places share an object, so editing one never edits another."""

    def __init__(self, source: Source, root: yaml.Node) -> None:
        self.source = source
        self.root = root
        self.duplicates: list[Duplicate] = []
        self._mappings: dict[yaml.Node, dict[str, Entry]] = {}
        self.value: Any = self.value_of(root)

    def line_of(self, pointer: str) -> int:
        """The line, from 1, of a JSON pointer's key or item, or else of its nearest ancestor that exists.

        For a value that came through an alias or a merge, it is the line under the anchor, where it can be edited.
        """
        return self.line_at(self.entry_at(pointer).label)

    def entry_at(self, pointer: str) -> Entry:
        """The nodes of a JSON pointer, or else of its nearest ancestor that exists."""
        entry = Entry(self.root, self.root)
        for step in steps_of(pointer):
            node = unaliased(entry.node)
            if step in self._mappings.get(node, ()):
                entry = self._mappings[node][step]
            elif isinstance(node, yaml.SequenceNode) and step.isdecimal() and int(step) < len(node.value):
                entry = Entry(node.value[int(step)], node.value[int(step)])
            else:
                break
        return entry

    def value_of(self, node: yaml.Node, path: Steps = ()) -> Any:
        node = unaliased(node)
        if isinstance(node, yaml.MappingNode):
            entries = self.entries_of(node, path)
            return {key: self.value_of(entry.node, (*path, key)) for key, entry in entries.items()}
        if isinstance(node, yaml.SequenceNode):
            return [self.value_of(item, (*path, index)) for index, item in enumerate(node.value)]
        try:
            return as_value(resolve(node.value, node.tag))
        except ValueError as error:
            raise self._error(node, str(error)) from None

    def entries_of(self, mapping: yaml.Node, path: Steps = ()) -> dict[str, Entry]:
        """The last value for a key wins. In Kubernetes, unlike the YAML spec, a later `<<` also overrides a key."""
        if mapping in self._mappings:
            return self._mappings[mapping]
        entries: dict[str, Entry] = {}
        written: dict[str, yaml.Node] = {}
        for label, node in mapping.value:
            merges = is_merge(label)
            added = dict(self._merged(node, path)) if merges else {self.key_of(label): Entry(label, node)}
            for key, entry in added.items():
                if key in written:
                    self.duplicates.append(Duplicate((*path, key), self.line_at(written[key]), self.line_at(label)))
                if not merges:
                    written[key] = label
                entries[key] = entry
        self._mappings[mapping] = entries
        return entries

    def _merged(self, node: yaml.Node, path: Steps) -> Iterator[tuple[str, Entry]]:
        for item in reversed(node.value) if isinstance(node, yaml.SequenceNode) else [node]:
            if not isinstance(unaliased(item), yaml.MappingNode):
                raise self._error(item, "<< can only merge a mapping, or a list of mappings")
            yield from self.entries_of(unaliased(item), path).items()

    def key_of(self, label: yaml.Node) -> str:
        node = unaliased(label)
        if not isinstance(node, yaml.ScalarNode):
            # To YAML, `{{ x }}` is a mapping whose key is a mapping.
            templated = "{{" in self.source.line_text(self.line_at(label))
            raise self._error(label, UNRENDERED if templated else "a key cannot be a list or a mapping")
        try:
            return as_key(resolve(node.value, node.tag))
        except ValueError as error:
            raise self._error(label, str(error)) from None

    def line_at(self, node: yaml.Node) -> int:
        return self.source.line_at(node.start_mark.index)

    def _error(self, node: yaml.Node, cause: str) -> InputError:
        return self.source.error(node.start_mark.index, cause)
