"""Where each entry of a mapping or list starts and ends in the text, and how the text is indented."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from webhook.workloads.read.source import LINE_END, Source
from webhook.workloads.write.spelling import Style

_MARGIN = re.compile(r"[ \t]*")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_UP_TO_DASH = re.compile(r"(?:\s+|#[^\r\n]*|[&!]\S*)*+")  # space, comments, an anchor, a tag


class Span(NamedTuple):
    """An entry's text, from its key or dash to the end of its value. In block style it includes a trailing comment."""

    label: yaml.Node | None  # None in a list
    node: yaml.Node
    start: int
    end: int


def is_block(node: yaml.Node) -> bool:
    return isinstance(node, yaml.CollectionNode) and not node.flow_style


class Layout:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.text = source.text
        self.newline = next(LINE_END.finditer(self.text))[0]

    def spans(self, collection: yaml.Node) -> Iterator[Span]:
        end = collection.start_mark.index
        for item in collection.value:
            label, node = item if isinstance(item, tuple) else (None, item)
            start = (label or node).start_mark.index
            if is_block(collection) and (label is None or self._is_explicit(end, start)):
                start = self._skip(_UP_TO_DASH, end)
            end = self._skip(_REST_OF_LINE, self.end_of(node)) if is_block(collection) else self.end_of(node)
            yield Span(label, node, start, end)

    def end_of(self, node: yaml.Node) -> int:
        """Where a node's text ends. In block style, PyYAML's `end_mark` is too late: past the newline and comments."""
        if is_block(node):
            last = node.value[-1]
            return self._skip(_REST_OF_LINE, self.end_of(last[1] if isinstance(last, tuple) else last))
        end: int = node.end_mark.index
        if isinstance(node, yaml.ScalarNode) and node.style in ("|", ">"):
            return end - (2 if self.text.endswith("\r\n", 0, end) else 1)
        return end

    def column(self, index: int) -> int:
        return index - self._source.line_start(self._source.line_at(index))

    def margin(self, index: int) -> str | None:
        """The whitespace before `index` on its line, or None if any other text comes before it."""
        start = index - self.column(index)
        return self.text[start:index] if self._skip(_MARGIN, start) == index else None

    def style_of(self, root: yaml.Node) -> Style:
        """The document's indentation style, taken from its first nested mapping and its first list."""
        first = next(self.spans(root))
        if not is_block(root):
            return Style(is_json=self.text[first.start] in '"{', indent=self.margin(first.start) or "  ")
        widths = dict(reversed(list(self._indent_widths(root))))
        return Style(False, " " * widths.get(yaml.MappingNode, 2), " " * widths.get(yaml.SequenceNode, 0))

    def _indent_widths(self, collection: yaml.Node) -> Iterator[tuple[type, int]]:
        for span in self.spans(collection):
            if is_block(span.node):
                if span.label:
                    inner = next(self.spans(span.node))
                    yield type(span.node), self.column(inner.start) - self.column(span.start)
                yield from self._indent_widths(span.node)

    def _is_explicit(self, previous_end: int, key: int) -> bool:
        """Whether a key is written `? key`."""
        mark = self._skip(_UP_TO_DASH, previous_end)
        return mark < key and self.text[mark] == "?"

    def _skip(self, pattern: re.Pattern[str], index: int) -> int:
        return next(pattern.finditer(self.text, index)).end()
