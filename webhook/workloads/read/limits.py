"""Refuse a file that is nested too deeply or has too many values, before anything is built from it.

This pass keeps no nodes, so it is quick even when the excess comes at the very end of the largest file.
"""

import re
from collections.abc import Iterable
from typing import Any

import yaml

from webhook.workloads.read.source import Source

# A CRD that embeds a pod's schema nests a few dozen deep; 100 is far from Python's recursion limit.
MAX_DEPTH = 100
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
# Keys count too. This is about 5,000 Deployments, and about what this pass can count in a second.
MAX_VALUES = 500_000
_TOO_MANY = f"more than the limit of {MAX_VALUES:,} keys and values; split the file"
# Values that aliases may add to one file: enough for a 200-value container repeated a thousand times.
MAX_ALIAS_GROWTH = 200_000
# Long text counts as several values, so that aliases of one huge string are bounded too.
_CHARACTERS_PER_VALUE = 64

_Extent = tuple[int, int]  # the size and height of a value once its aliases are expanded


def check_json(source: Source, tokens: Iterable[re.Match[str]]) -> None:
    depth = values = 0
    for match in tokens:
        token = match[0]
        if token in "]}":
            depth -= 1
            continue
        values += 1
        depth += token in "[{"
        if (depth > MAX_DEPTH or values > MAX_VALUES) and source.limited:
            raise source.error(match.start(), TOO_DEEP if depth > MAX_DEPTH else _TOO_MANY)


def check_yaml(source: Source, events: Iterable[Any]) -> None:
    meter = _Meter(source, events)
    for event in meter.events:
        if isinstance(event, yaml.DocumentStartEvent):
            meter.anchors.clear()
            meter.measure_until(yaml.DocumentEndEvent, depth=0)


class _Meter:
    def __init__(self, source: Source, events: Iterable[Any]) -> None:
        self.events = iter(events)
        self.anchors: dict[str, _Extent | None] = {}  # None until the end of the anchored value
        self._source = source
        self._values = self._growth = 0

    def measure_until(self, end: type, depth: int) -> _Extent:
        """The total size and the greatest height of the values before the event `end`."""
        total = tallest = 0
        for event in self.events:
            kind = type(event)
            if kind is end:
                break
            self._values += 1
            if self._values > MAX_VALUES:
                self._past_limit(event.start_mark.index, _TOO_MANY)
            if kind is yaml.ScalarEvent:
                size = 1 + len(event.value) // _CHARACTERS_PER_VALUE
                if event.anchor:
                    self.anchors[event.anchor] = size, 0
            else:
                size, height = self._alias(event, depth) if kind is yaml.AliasEvent else self._collection(event, depth)
                tallest = max(tallest, height)
            total += size
        return total, tallest

    def _collection(self, start: Any, depth: int) -> _Extent:
        if depth >= MAX_DEPTH:
            self._past_limit(start.start_mark.index, TOO_DEEP)
        if start.anchor:
            self.anchors[start.anchor] = None
        end = yaml.MappingEndEvent if type(start) is yaml.MappingStartEvent else yaml.SequenceEndEvent
        size, height = self.measure_until(end, depth + 1)
        extent = size + 1, height + 1
        if start.anchor and self.anchors[start.anchor] is None:  # unless a nested value reused the anchor's name
            self.anchors[start.anchor] = extent
        return extent

    def _alias(self, event: Any, depth: int) -> _Extent:
        index, name = event.start_mark.index, event.anchor[:50]
        if event.anchor not in self.anchors:
            cause = f"*{name} refers to no earlier &{name} in this document; put it in quotes if it is text"
            raise self._source.error(index, cause)
        extent = self.anchors[event.anchor]
        if extent is None:
            raise self._source.error(index, f"the anchor &{name} contains itself")
        size, height = extent
        if depth + height > MAX_DEPTH:
            self._past_limit(index, TOO_DEEP)
        self._growth += size
        if self._growth > MAX_ALIAS_GROWTH:
            self._past_limit(index, f"aliases expand past the limit of {MAX_ALIAS_GROWTH:,} values")
        return extent

    def _past_limit(self, index: int, cause: str) -> None:
        if self._source.limited:
            raise self._source.error(index, cause)
