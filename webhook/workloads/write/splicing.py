"""Give a document a new value by rewriting only the entries that differ, keeping comments and layout.

An alias or `<<` is kept only if its anchor's new value is also the right one for that place. Otherwise the value is
written out in full. So editing an anchor never changes its aliases by accident, nor the other way round.
"""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import yaml

from webhook.workloads.read.documents import Document, is_merge
from webhook.workloads.read.tree import AliasNode
from webhook.workloads.write.layout import Layout, Span, is_block
from webhook.workloads.write.matching import match_items


class _Entry(NamedTuple):
    """An entry of the new collection."""

    span: Span | None  # None if it is new
    key: str | None
    old: Any
    new: Any


def canonical(value: Any) -> str:
    """A string for comparing JSON values. Python's == will not do, since True == 1."""
    return json.dumps(value, sort_keys=True)


def splice(document: Document, value: Any, layout: Layout) -> str:
    """The text to put from the start of the document's root to its end."""
    return _Splicer(document, layout).collection(document.root, document.value, value)


class _Splicer:
    def __init__(self, document: Document, layout: Layout) -> None:
        self._document, self._layout, self._text = document, layout, layout.text
        self._style = layout.style_of(document.root)
        self._kept: dict[yaml.Node, Any] = {}  # each node so far that stays in the text, with its new value

    def collection(self, node: yaml.Node, old: Any, new: Any) -> str:
        spans = list(self._layout.spans(node))
        entries = self._pairs(node, spans, old, new) if isinstance(new, dict) else _items(spans, old, new)
        gaps = {span: self._text[last.end : span.start] for last, span in pairwise(spans)}
        join = self._block if is_block(node) else self._flow
        body = join(spans, gaps, entries)
        head, tail = slice(node.start_mark.index, spans[0].start), slice(spans[-1].end, self._layout.end_of(node))
        return self._text[head] + body + self._text[tail]

    def _block(self, spans: list[Span], gaps: dict[Span, str], entries: Iterator[_Entry]) -> str:
        newline = self._layout.newline + " " * self._layout.column(spans[0].start)
        parts, unseen = [], iter(spans)
        for entry in entries:
            if entry.span:
                while (span := next(unseen)) is not entry.span:
                    parts.append(gaps.get(span, "").rstrip())  # keep the comments above a removed entry
            text = self._edited(entry)
            if text is None:
                first, *rest = self._style.block_entry(entry.key, entry.new).split("\n")
                comment = self._text[self._layout.end_of(entry.span.node) : entry.span.end] if entry.span else ""
                text = newline.join([first + comment, *rest])
            parts.append((gaps.get(entry.span, newline) if entry.span else newline) + text)
        parts += [gaps.get(span, "").rstrip() for span in unseen]
        return "".join(parts).lstrip(" \r\n")

    def _flow(self, spans: list[Span], gaps: dict[Span, str], entries: Iterator[_Entry]) -> str:
        margin = self._layout.margin(spans[0].start)
        newline, spread = (" ", False) if margin is None else (self._layout.newline + margin, True)
        parts: list[str] = []
        for entry in entries:
            if parts:
                parts.append(gaps[entry.span] if entry.span in gaps else "," + newline)
            text = self._edited(entry)
            if text is None:
                text = self._style.flow_entry(entry.key, entry.new, spread=spread).replace("\n", newline)
            parts.append(text)
        return "".join(parts)

    def _edited(self, entry: _Entry) -> str | None:
        """An entry's original text with the changes applied, or None if it must be written from scratch."""
        span, _, old, new = entry
        if span is None:
            return None
        node, end = span.node, self._layout.end_of(span.node)
        if isinstance(node, yaml.CollectionNode) and node.value and new and type(old) is type(new):
            text = self.collection(node, old, new)
        elif self._anchor_has_value(node, new) if isinstance(node, AliasNode) else canonical(old) == canonical(new):
            text = self._text[node.start_mark.index : end]
        else:
            return None
        self._kept[node] = new
        return self._text[span.start : node.start_mark.index] + text + self._text[end : span.end]

    def _anchor_has_value(self, alias: AliasNode, value: Any) -> bool:
        return alias.value in self._kept and canonical(self._kept[alias.value]) == canonical(value)

    def _pairs(self, mapping: yaml.Node, spans: list[Span], old: Any, new: Any) -> Iterator[_Entry]:
        """A mapping's new entries. The last value for a key wins, so a merged key is overridden at the end."""
        winners, value_of = self._document.entries_of(mapping), self._document.value_of
        stated: dict[str, Any] = {}
        for span in spans:
            assert span.label
            if is_merge(span.label):
                sources = span.node.value if isinstance(span.node, yaml.SequenceNode) else [span.node]
                merged = {key: value for source in reversed(sources) for key, value in value_of(source).items()}
                aliases = [source for source in sources if isinstance(source, AliasNode)]
                if merged.keys() <= new.keys() and all(
                    self._anchor_has_value(alias, value_of(alias)) for alias in aliases
                ):
                    stated |= merged
                    yield _Entry(span, "<<", value_of(span.node), value_of(span.node))
            elif (key := self._document.key_of(span.label)) in new:
                wins = winners[key].label is span.label
                stated[key] = new[key] if wins else value_of(span.node)
                yield _Entry(span, key, old[key] if wins else stated[key], stated[key])
        for key, value in new.items():
            if key not in stated or (stated[key] is not value and canonical(stated[key]) != canonical(value)):
                yield _Entry(None, key, None, value)


def _items(spans: list[Span], old: list[Any], new: list[Any]) -> Iterator[_Entry]:
    """Pair each new item with the old one that it came from: the one with the same `name`, or else an equal one."""
    origins = match_items([_identity(item) for item in old], [_identity(item) for item in new])
    for index, item in enumerate(new):
        origin = origins.get(index)
        yield _Entry(None, None, None, item) if origin is None else _Entry(spans[origin], None, old[origin], item)


def _identity(item: Any) -> str:
    if not isinstance(item, dict):
        return canonical(item)
    return canonical({"name": item["name"]} if "name" in item else item)
