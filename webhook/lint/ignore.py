"""Which of `check`'s findings a team has chosen not to see: by code, by severity, or by an object's annotation."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from webhook.policy.engine import CODES
from webhook.policy.options import IGNORE, INVALID
from webhook.report.codes import all_checks
from webhook.report.finding import Finding, Severity, reaches
from webhook.text import did_you_mean, printable
from webhook.workloads import Document
from webhook.workloads.read.documents import Entry
from webhook.workloads.read.files import Input
from webhook.workloads.read.tree import unaliased
from webhook.workloads.templates import name_at

_MOST_HINTS = 16  # for one document; each costs a fuzzy search

# A finding's file, line and object. Objects share lines in compact JSON, and through YAML's aliases.
_Place = tuple[str | None, int | None, str | None]


class _Object(NamedTuple):
    name: str  # as findings have it
    codes: set[str]  # those that its annotations ignore
    outer: "_Object | None"


class _Spot(NamedTuple):
    """One value of a document."""

    key: str
    value: Any
    line: int
    within: _Object


class UnknownCodeError(Exception):
    """A word that is no finding's code."""


def codes_in(arguments: Iterable[str]) -> frozenset[str]:
    """The codes that the values of `--ignore` name."""
    codes = [word for argument in arguments for word in _words(argument)]
    for word in codes:
        if not _is_code(word):
            raise UnknownCodeError(f'--ignore: unknown finding code "{printable(word, 60)}"; {_hint(word)}')
    return frozenset(codes)


def hide(
    findings: list[Finding], inputs: list[Input], ignored: Collection[str], min_severity: Severity
) -> tuple[list[Finding], int]:
    """The findings to show, with any about a mistyped annotation, and how many are hidden.

    A denial is always shown: admission would reject that pod whatever `check` is told.
    """
    annotated: dict[_Place, set[str]] = defaultdict(set)
    mistakes: list[Finding] = []
    for _, documents in inputs:
        if documents and "/ignore" in documents[0].source.text:  # spares most files a walk
            for document in documents:
                mistakes += _read_annotations(document, annotated)
    if mistakes:
        order = {name: index for index, (name, _) in enumerate(inputs)}
        findings = sorted(findings + mistakes, key=lambda it: (order.get(it.file or "", 0), it.line or 0))

    def is_wanted(finding: Finding) -> bool:
        here = annotated.get((finding.file, finding.line, finding.object), ())
        return finding.code not in ignored and finding.code not in here and reaches([finding], min_severity)

    shown = [finding for finding in findings if finding.denied or is_wanted(finding)]
    return shown, len(findings) - len(shown)


def _read_annotations(document: Document, annotated: dict[_Place, set[str]]) -> list[Finding]:
    """Add the codes that are ignored at each place of a document to `annotated`, and report the unknown ones."""
    root = Entry(document.root, document.root)
    spots = list(_walk(document, "", document.value, root, _Object(name_at(document.value, ""), set(), None)))
    unknown: list[tuple[_Spot, str]] = []
    for spot in spots:
        for word in _words(spot.value) if spot.key == IGNORE and isinstance(spot.value, str) else ():
            if _is_code(word):
                spot.within.codes.add(word)
            else:
                unknown.append((spot, word))
    for spot in spots:
        within: _Object | None = spot.within
        while within:
            if within.codes:
                annotated[document.source.name, spot.line, spot.within.name] |= within.codes
            within = within.outer
    return [_mistake(document, spot, word) for spot, word in unknown[:_MOST_HINTS]]


def _walk(document: Document, key: str, value: Any, entry: Entry, within: _Object) -> Iterator[_Spot]:
    """It follows nodes rather than pointers, which would copy a long key once for every value under it."""
    if isinstance(value, dict) and isinstance(value.get("kind"), str):
        name = name_at(value, "")
        if name != value["kind"] or "/" not in within.name:  # an object with no name goes by that of one around it
            within = _Object(name, set(), within)
    yield _Spot(key, value, document.source.line_at(entry.label.start_mark.index), within)
    node = unaliased(entry.node)
    if isinstance(value, dict):
        for name, child in document.entries_of(node).items():
            yield from _walk(document, name, value[name], child, within)
    elif isinstance(value, list):
        for item, item_node in zip(value, node.value, strict=True):
            yield from _walk(document, "", item, Entry(item_node, item_node), within)


def _mistake(document: Document, spot: _Spot, word: str) -> Finding:
    found = INVALID.at("", annotation=IGNORE, word=word, hint=_hint(word))
    worded = found.reported().with_message(found.message())._replace(repeats_fix=True)
    return worded._replace(file=document.source.name, line=spot.line, object=spot.within.name, denied=False)


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _is_code(word: str) -> bool:
    return word in CODES or word in all_checks()  # in this order, since all_checks() imports all of doctor


@cache
def _hint(word: str) -> str:
    return did_you_mean(word, [*CODES, *all_checks()])
