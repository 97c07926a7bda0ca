"""`mutate`: print manifests as admission would leave their pods, or nothing at all if any input is bad."""

import json
import sys
from collections.abc import Iterable
from copy import deepcopy
from difflib import unified_diff
from io import StringIO
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import jsonpatch

from webhook.cli.errors import BAD_INPUT, complain, refuse, refusing
from webhook.config.file import ConfigError, load_config
from webhook.lint.facts import facts_in
from webhook.policy.cluster.facts import Facts
from webhook.policy.config import Config
from webhook.policy.engine import INVALID_POD, NO_ROOM, TOO_MANY_CONTAINERS, decide
from webhook.text import printable
from webhook.workloads.read.documents import Document
from webhook.workloads.read.files import read_inputs
from webhook.workloads.read.source import REPLACEMENT_CHARACTER, InputError
from webhook.workloads.templates import find_templates, why_unwritable, with_default_names
from webhook.workloads.write.writing import Rewritten, rewrite, stream_parts

DENIED = 1

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_CHUNK_LENGTH = 400  # `say` truncates a part at 4,000 characters, and escaping can turn one character into 10

_StyledLine = tuple[str, str]  # the text, and its style on a terminal


class _LeftAlone(NamedTuple):
    reason: str
    is_denied: bool


def run(arguments: list[str], diff: bool, config_file: Path | None) -> int:
    with refusing(ConfigError):
        config = load_config(config_file)
    files: list[Rewritten] = []
    left_alone: list[_LeftAlone] = []
    names, documents, errors = read_inputs(arguments, on_skip=complain)
    facts = facts_in(documents)
    for _, group in groupby(documents, key=lambda document: document.source):
        in_file = list(group)
        try:
            files.append(rewrite(in_file, [_admitted(document, config, facts, left_alone) for document in in_file]))
        except InputError as error:
            errors.append(error)
    if errors:
        complain("\n".join(map(str, errors)))
        return BAD_INPUT
    if not files:
        refuse(f"{names[0] if len(names) == 1 else 'the input'} is empty: it holds no manifest to mutate")

    with refusing(InputError):
        outputs = [_diff(file) for file in files] if diff else [_unstyled(part) for part in stream_parts(files)]
    for file, output in zip(files, outputs, strict=True):
        _print(output)
        if any(REPLACEMENT_CHARACTER in line for line, _ in output):
            complain(_replacement_warning(file))
    for pod in left_alone:
        complain(pod.reason)
    return DENIED if any(pod.is_denied for pod in left_alone) else 0


def _admitted(document: Document, config: Config, facts: Facts, left_alone: list[_LeftAlone]) -> Any:
    """The document's value with its pods patched. Each pod that could not be patched is added to `left_alone`."""
    value = deepcopy(document.value)
    for template in list(find_templates(value)):
        decision = decide(with_default_names(value, template).pod, template.namespace or "default", config, facts)
        reasons = [found for found in decision.findings if found.code in (INVALID_POD, NO_ROOM, TOO_MANY_CONTAINERS)]
        for finding in decision.denials or reasons:
            place = _place(document, template.pointer + finding.pointer)
            verdict = f"would be denied ({finding.code.name}): " if decision.denials else ""
            left_alone.append(_LeftAlone(f"{place}: {verdict}{finding.message(applied=False)}", bool(decision.denials)))
        if decision.patch and (reason := why_unwritable(value, template)):
            left_alone.append(_LeftAlone(f"{_place(document, template.pointer)}: {reason}; left it alone", False))
        elif decision.patch and not decision.denials:
            # The patch goes through JSON, as it does to the API server, so that no two places share an object.
            jsonpatch.apply_patch(template.pod, json.dumps(decision.patch), in_place=True)
    return value


def _place(document: Document, pointer: str) -> str:
    return f"{printable(document.source.name, 1000)}:{document.line_of(pointer)}"


def _lines(text: str) -> list[str]:
    return StringIO(text, newline="").readlines()  # str.splitlines also splits at U+2028 and other separators


def _unstyled(text: str) -> list[_StyledLine]:
    return [(line, "") for line in _lines(text)]


def _diff(file: Rewritten) -> list[_StyledLine]:
    name = printable(file.name, 1000)
    lines = unified_diff(_lines(file.before), _lines(file.after), name, name)
    return [(line, "bold" if number < 2 else _DIFF_STYLES.get(line[0], "")) for number, line in enumerate(lines)]


def _replacement_warning(file: Rewritten) -> str:
    """It names the first line at fault. There is none if U+FFFD came from an escape, such as JSON's "\\ud800"."""
    numbers = (number for number, line in enumerate(_lines(file.before), 1) if REPLACEMENT_CHARACTER in line)
    cause = "warning: the output has U+FFFD in place of text that is not valid Unicode; retype it, and save as UTF-8"
    return str(InputError(file.name, next(numbers, None), cause))


def _print(lines: Iterable[_StyledLine]) -> None:
    """A pipe or file gets the exact text, in UTF-8. On a terminal, control characters are escaped."""
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(line.encode() for line, _ in lines)
        sys.stdout.buffer.flush()
        return
    from webhook.cli.terminal import say_lines  # slow to import, and only a terminal needs it

    for line, style in lines:
        text = line.rstrip("\r\n").expandtabs()
        chunks = tuple((text[start : start + _CHUNK_LENGTH], style) for start in range(0, len(text), _CHUNK_LENGTH))
        say_lines([chunks], wrapped=False)  # a line break would change the manifest
