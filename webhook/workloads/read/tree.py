"""Build each document's node tree from parser events that limits.py has already checked.

We cannot use PyYAML's composer: it overflows the C stack on deep nesting, forgets where an alias
was written, and refuses a reused anchor name, which Kubernetes accepts.
"""

from typing import Any

import yaml

from webhook.workloads.read.scalars import TAG_PREFIX
from webhook.workloads.read.source import REPLACEMENT_CHARACTER, Source
from webhook.workloads.read.syntax import parse


class AliasNode(yaml.Node):
    """A `*name`, with the position of the alias itself. Its `value` is the anchored node."""


def compose(source: Source) -> list[yaml.Node]:
    """Each document's root. A plain scalar has the tag None, which leaves its type to `scalars.resolve`."""
    composer = _Composer(source)
    return [composer.node(event) for event in composer.events if isinstance(event, yaml.NodeEvent)]


def unaliased(node: yaml.Node) -> yaml.Node:
    return node.value if isinstance(node, AliasNode) else node


class _Composer:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.events = parse(source)
        self._anchors: dict[str, yaml.Node] = {}

    def node(self, event: Any) -> yaml.Node:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return AliasNode("", self._anchors[event.anchor], event.start_mark, event.end_mark)
        self._anchors.pop(event.anchor, None)
        node = self._scalar(event) if kind is yaml.ScalarEvent else self._collection(event)
        if event.anchor:
            self._anchors.setdefault(event.anchor, node)  # unless a nested value reused the anchor's name
        return node

    def _scalar(self, event: Any) -> yaml.Node:
        if self._source.has_undecodable_bytes and REPLACEMENT_CHARACTER in event.value:
            index = self._source.text.find(REPLACEMENT_CHARACTER, event.start_mark.index)
            raise self._source.error(index, "this text is not valid Unicode; save the file as UTF-8")
        tag: Any = event.tag or (TAG_PREFIX + "str" if event.style else None)
        return yaml.ScalarNode(tag, event.value, event.start_mark, event.end_mark, event.style)

    def _collection(self, start: Any) -> yaml.Node:
        items: list[Any] = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            items.append(self.node(event))
        kind: Any = yaml.SequenceNode
        if isinstance(start, yaml.MappingStartEvent):
            kind, items = yaml.MappingNode, list(zip(items[::2], items[1::2], strict=True))
        node: yaml.Node = kind(start.tag, items, start.start_mark, event.end_mark, start.flow_style)
        return node
