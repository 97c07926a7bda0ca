"""Format a new value in the style of the document that it is added to, so that Kubernetes reads it back unchanged."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from webhook.workloads.read.scalars import resolve

# Strings that need no quotes, in block or flow style. A string that starts with a digit qualifies only if it is
# a quantity such as 8Gi, since other YAML readers take 1:30 for a number and 2024-01-02 for a date.
_PLAIN = re.compile(r"(--?[A-Za-z]|[A-Za-z_/]|\.[A-Za-z/])([\w./=@+-]|:(?=[\w/]))*|[0-9]+[kmKMGT]i?", re.ASCII)


class Style(NamedTuple):
    """The methods return text with "\\n" line endings, indented relative to its first line."""

    is_json: bool = False
    indent: str = "  "
    dash_indent: str = ""  # of a list under its key

    def block_entry(self, key: str | None, value: Any) -> str:
        """`key: value`, or with no key `- value`."""
        if key is None:
            return "- " + self.block(value).replace("\n", "\n  ")
        if not (value and isinstance(value, dict | list)):
            return f"{_scalar(key)}: {self.block(value)}"
        indent = self.indent if isinstance(value, dict) else self.dash_indent
        return f"{_scalar(key)}:\n{self.block(value)}".replace("\n", "\n" + indent)

    def flow_entry(self, key: str | None, value: Any, *, spread: bool = False) -> str:
        """An entry between braces or brackets. `spread` gives each part of a JSON value its own line."""
        if self.is_json:
            text = json.dumps(value, indent=self.indent if spread else None)
            return text if key is None else f"{json.dumps(key)}: {text}"
        return self._flow(value) if key is None else f"{_scalar(key)}: {self._flow(value)}"

    def block(self, value: Any) -> str:
        return "\n".join(self.block_entry(*entry) for entry in _entries(value)) or self._flow(value)

    def _flow(self, value: Any) -> str:
        if not isinstance(value, dict | list):
            return _scalar(value)
        inner = ", ".join(self.flow_entry(*entry) for entry in _entries(value))
        return f"{{{inner}}}" if isinstance(value, dict) else f"[{inner}]"


def _entries(value: Any) -> Iterator[tuple[str | None, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list):
        yield from ((None, item) for item in value)


def _scalar(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    if _PLAIN.fullmatch(value) and resolve(value, None) == value:
        return value
    if '"' in value and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    return '"' + "".join(map(_escaped, value)) + '"'


def _escaped(character: str) -> str:
    if character in '"\\':
        return "\\" + character
    return character if character.isprintable() else character.encode("unicode_escape").decode()
