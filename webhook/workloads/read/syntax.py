"""Turn text into parser events, and a syntax error into its likely cause.

JSON is tokenised apart from YAML, since libyaml refuses some of it: objects one after another,
a leading tab, an emoji escaped as a surrogate pair.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from webhook.workloads.read import limits
from webhook.workloads.read.source import REPLACEMENT_CHARACTER, InputError, Source

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # PyYAML can be built without libyaml

_SPACE = re.compile(r"[ \t\r\n]*")
_JSON_START = re.compile(r'\s*(\{\s*"|\[)')
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s,:"\[\]{}]+')
_SURROGATE = re.compile("[\ud800-\udfff]")
_TAB_INDENT = re.compile(r"[ -]*\t")

UNRENDERED = "this looks like an unrendered Helm template ({{ ... }}); render it first, with `helm template`"
_COMMON_MISTAKES = [
    (re.compile(r"^\s*\{\{|[:-] +\{\{|\{\{-? *(\.[A-Z]|include )"), UNRENDERED),
    (re.compile(r"^```"), "a Markdown code fence; remove the ``` lines"),
    (
        re.compile(r"(^[ -]*|:)[\u00a0\u2000-\u200b\u202f\u3000]"),
        "a no-break or other special space, as pasted from a web page; retype the spaces on this line",
    ),
]


def parse(source: Source) -> Iterator[Any]:
    """The events of a file: JSON if all of it is JSON objects or lists, else YAML."""
    json_error = None
    if _JSON_START.match(source.text):
        try:
            _check_json(source.text)
        except json.JSONDecodeError as error:
            json_error = source.error(error.pos, f"invalid JSON: {error.msg.removesuffix(' at')}")
        except RecursionError:
            limits.check_json(source, _JSON_TOKEN.finditer(source.text))  # raises an error that names the line
        else:
            limits.check_json(source, _JSON_TOKEN.finditer(source.text))
            yield from _json_events(source)
            return
    try:
        limits.check_yaml(source, _yaml_events(source))
        yield from _yaml_events(source)
    except yaml.MarkedYAMLError as error:
        raise (json_error if json_error and "\n---" not in source.text else _explain(error, source)) from None
    except yaml.reader.ReaderError as error:
        index = source.text.find(chr(error.character))  # libyaml's own position counts bytes
        raise source.error(index, f"YAML does not allow the character U+{error.character:04X}") from None


def is_json(text: str) -> bool:
    """Whether `parse` takes the text for JSON."""
    try:
        _check_json(text)
    except json.JSONDecodeError:
        return False
    return bool(_JSON_START.match(text))


def _yaml_events(source: Source) -> Iterator[Any]:
    return iter(_Loader(source.text).get_event, None)


def _check_json(text: str) -> None:
    decoder, index = json.JSONDecoder(parse_int=str), 0
    while (space := _SPACE.match(text, index)) and space.end() < len(text):
        _, index = decoder.raw_decode(text, space.end())


def _json_events(source: Source) -> Iterator[Any]:
    for match in _JSON_TOKEN.finditer(source.text):
        token, start, end = match[0], _mark(source, match.start()), _mark(source, match.end())
        if token == "{":
            yield yaml.MappingStartEvent(None, None, True, start, end, flow_style=True)
        elif token == "[":
            yield yaml.SequenceStartEvent(None, None, True, start, end, flow_style=True)
        elif token in ("}", "]"):
            yield yaml.CollectionEndEvent(start, end)
        elif token[0] == '"':
            text = _SURROGATE.sub(REPLACEMENT_CHARACTER, json.loads(token))  # as Go does with an unpaired surrogate
            yield yaml.ScalarEvent(None, None, (False, True), text, start, end, style='"')
        else:
            yield yaml.ScalarEvent(None, None, (True, False), token, start, end)


def _mark(source: Source, index: int) -> Any:
    return yaml.Mark(source.name, index, source.line_at(index) - 1, 0, None, 0)


def _explain(error: yaml.MarkedYAMLError, source: Source) -> InputError:
    """The parser often fails one line after the mistake, so also check the line before, and the construct's first."""
    marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
    began, line = source.line_at(marks[0].index), source.line_at(marks[-1].index)
    if "nesting depth" in str(error.problem):  # libyaml scans ahead, and can reach its own limit first
        return InputError(source.name, line, limits.TOO_DEEP)
    if source.text.startswith(("//", "/*")):
        return InputError(source.name, 1, "JSON has no comments; remove this one")
    if _TAB_INDENT.match(source.line_text(line)):
        return InputError(source.name, line, "a tab in the indentation; YAML allows only spaces there")
    for pattern, cause in _COMMON_MISTAKES:
        for suspect in (max(line - 1, 1), line, began):
            if pattern.search(source.line_text(suspect)):
                return InputError(source.name, suspect, cause)
    context = f" ({error.context} from line {began})" if error.context and began != line else ""
    return InputError(source.name, line, f"invalid YAML: {error.problem}{context}")
