"""Build each document's node tree from parser events, within limits.

PyYAML's own composer will not do: it overflows the C stack on deep nesting, forgets where an alias
was written, and refuses a reused anchor name, which Kubernetes accepts.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from webhook.workloads.scalars import TAG_PREFIX
from webhook.workloads.source import Source
from webhook.workloads.syntax import MAX_DEPTH, TOO_DEEP, parse

# Values that aliases may add to one file: a 200-value container repeated a thousand times.
MAX_ALIAS_GROWTH = 200_000
# Long text counts as several values, so that aliases of one huge string are bounded too.
_CHARACTERS_PER_VALUE = 64


class AliasNode(yaml.Node):
    """A `*name`, marked where it was written. Its `value` is the anchored node."""


class _Tree(NamedTuple):
    """A node, with the size and height that it has once its aliases are expanded."""

    node: yaml.Node
    size: int
    height: int


def compose(source: Source) -> list[yaml.Node]:
    """Each document's root. A plain scalar has the tag None, which leaves its type to `scalars.resolve`."""
    return list(_Composer(source).roots())


def unaliased(node: yaml.Node) -> yaml.Node:
    return node.value if isinstance(node, AliasNode) else node


class _Composer:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._events = parse(source)
        self._anchors: dict[str, _Tree | None] = {}  # None while the anchored node is still open
        self._growth = 0

    def roots(self) -> Iterator[yaml.Node]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                self._anchors.clear()
                yield self._tree(event, depth=0).node

    def _tree(self, event: Any, depth: int) -> _Tree:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = None
        tree = self._scalar(event) if isinstance(event, yaml.ScalarEvent) else self._collection(event, depth)
        if event.anchor and self._anchors[event.anchor] is None:
            self._anchors[event.anchor] = tree
        return tree

    def _scalar(self, event: Any) -> _Tree:
        if self._source.has_undecodable_bytes and "\ufffd" in event.value:
            index = self._source.text.find("\ufffd", event.start_mark.index)
            raise self._source.error(index, "this text is not valid Unicode; save the file as UTF-8")
        tag: Any = event.tag or (TAG_PREFIX + "str" if event.style else None)
        node = yaml.ScalarNode(tag, event.value, event.start_mark, event.end_mark, event.style)
        return _Tree(node, 1 + len(event.value) // _CHARACTERS_PER_VALUE, 0)

    def _collection(self, start: Any, depth: int) -> _Tree:
        self._check_depth(start, depth + 1)
        items: list[Any] = []
        size, height = 1, 0
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            child = self._tree(event, depth + 1)
            items.append(child.node)
            size, height = size + child.size, max(height, child.height)
        kind: Any = yaml.SequenceNode
        if isinstance(start, yaml.MappingStartEvent):
            kind, items = yaml.MappingNode, list(zip(items[::2], items[1::2], strict=True))
        node = kind(start.tag, items, start.start_mark, event.end_mark, start.flow_style)
        return _Tree(node, size, height + 1)

    def _alias(self, event: Any, depth: int) -> _Tree:
        index, name = event.start_mark.index, event.anchor[:50]
        if event.anchor not in self._anchors:
            cause = f"*{name} refers to no earlier &{name} in this document; put it in quotes if it is text"
            raise self._source.error(index, cause)
        target = self._anchors[event.anchor]
        if target is None:
            raise self._source.error(index, f"the anchor &{name} contains itself")
        self._check_depth(event, depth + target.height)
        self._growth += target.size
        if self._growth > MAX_ALIAS_GROWTH:
            raise self._source.error(index, f"aliases expand past the limit of {MAX_ALIAS_GROWTH:,} values")
        return target._replace(node=AliasNode("", target.node, event.start_mark, event.end_mark))

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._source.error(event.start_mark.index, TOO_DEEP)
