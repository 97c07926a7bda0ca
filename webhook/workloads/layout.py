"""Where each entry of a mapping or list stands in the text, and how the text is indented."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from webhook.workloads.source import Source
from webhook.workloads.spelling import Style

_LINE_END = re.compile(r"\r\n?|\n")
_MARGIN = re.compile(r"[ \t]*")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_UP_TO_DASH = re.compile(r"(?:\s+|#[^\r\n]*|[&!]\S*)*+")  # space, comments, an anchor, a tag


class Span(NamedTuple):
    """An entry, from its key or dash to the end of its value, and in block style of the comment after that."""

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
        self.newline = next(_LINE_END.finditer(self.text))[0]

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
        """In block style a node's own mark lies past the line end, or past the comments that follow."""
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
        """The indentation of what begins its line, or else None."""
        start = index - self.column(index)
        return self.text[start:index] if self._skip(_MARGIN, start) == index else None

    def style_of(self, root: yaml.Node) -> Style:
        """The first indented mapping and the first list set the manner for the rest."""
        first = next(self.spans(root))
        if not is_block(root):
            return Style(is_json=self.text[first.start] in '"{', indent=self.margin(first.start) or "  ")
        steps = dict(reversed(list(self._steps(root))))
        return Style(False, " " * steps.get(yaml.MappingNode, 2), " " * steps.get(yaml.SequenceNode, 0))

    def _steps(self, collection: yaml.Node) -> Iterator[tuple[type, int]]:
        for span in self.spans(collection):
            if is_block(span.node):
                if span.label:
                    inner = next(self.spans(span.node))
                    yield type(span.node), self.column(inner.start) - self.column(span.start)
                yield from self._steps(span.node)

    def _is_explicit(self, previous_end: int, key: int) -> bool:
        """Whether a key is written `? key`."""
        mark = self._skip(_UP_TO_DASH, previous_end)
        return mark < key and self.text[mark] == "?"

    def _skip(self, pattern: re.Pattern[str], index: int) -> int:
        return next(pattern.finditer(self.text, index)).end()
