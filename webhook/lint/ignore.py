"""Which of `check`'s findings a team has chosen not to see: by code, by severity, or by an object's annotation."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

from webhook.policy.engine import CODES
from webhook.policy.options import IGNORE, INVALID
from webhook.report.codes import all_checks
from webhook.report.finding import Finding, Severity, reaches
from webhook.text import did_you_mean, printable
from webhook.workloads.read.documents import Document, Entry
from webhook.workloads.read.tree import unaliased
from webhook.workloads.templates import name_at

_MOST_HINTS = 16  # for one document; each costs a fuzzy search

# A finding's file, line and object. Objects share lines in compact JSON, and through YAML's aliases.
_Place = tuple[str | None, int | None, str | None]


class _Object(NamedTuple):
    name: str  # as findings have it
    codes: tuple[set[str], ...]  # those that its annotations ignore, and then those of each object around it


class _Spot(NamedTuple):
    """One value of a document."""

    key: str
    value: Any
    line: int
    within: _Object


def codes_in(arguments: Iterable[str]) -> frozenset[str]:
    """The codes that the values of `--ignore` name. Raises ValueError for a word that is no code."""
    codes = [word for argument in arguments for word in _words(argument)]
    for word in codes:
        if not _is_code(word):
            raise ValueError(f'--ignore: unknown finding code "{printable(word, 60)}"; {_hint(word)}')
    return frozenset(codes)


def hide(
    findings: list[Finding], documents: list[Document], ignored: Collection[str], min_severity: Severity
) -> tuple[list[Finding], int]:
    """The findings to show, with any about a mistyped annotation, and how many are hidden.

    A denial is always shown: admission would reject that pod whatever `check` is told.
    """
    annotated: dict[_Place, set[str]] = defaultdict(set)
    mistakes: list[Finding] = []
    for source, in_file in groupby(documents, key=lambda document: document.source):
        if "/ignore" in source.text:  # spares most files a walk
            mistakes += [mistake for document in in_file for mistake in _read_annotations(document, annotated)]
    if mistakes:
        order = {document.source.name: index for index, document in enumerate(documents)}
        findings = sorted(findings + mistakes, key=lambda found: (order.get(found.file or "", 0), found.line or 0))

    def is_wanted(finding: Finding) -> bool:
        here = annotated.get((finding.file, finding.line, finding.object), ())
        return finding.code not in ignored and finding.code not in here and reaches([finding], min_severity)

    shown = [finding for finding in findings if finding.denied or is_wanted(finding)]
    return shown, len(findings) - len(shown)


def _read_annotations(document: Document, annotated: dict[_Place, set[str]]) -> list[Finding]:
    """Add the codes that are ignored at each place of a document to `annotated`, and report the unknown ones."""
    root = Entry(document.root, document.root)
    spots = list(_walk(document, "", document.value, root, _Object(name_at(document.value, ""), (set(),))))
    unknown: list[tuple[_Spot, str]] = []
    for spot in spots:
        for word in _words(spot.value) if spot.key == IGNORE and isinstance(spot.value, str) else ():
            if _is_code(word):
                spot.within.codes[0].add(word)
            else:
                unknown.append((spot, word))
    for spot in spots:
        for codes in filter(None, spot.within.codes):
            annotated[document.source.name, spot.line, spot.within.name] |= codes
    return [_mistake(document, spot, word) for spot, word in unknown[:_MOST_HINTS]]


def _walk(document: Document, key: str, value: Any, entry: Entry, within: _Object) -> Iterator[_Spot]:
    """It follows nodes rather than pointers, which would copy a long key once for every value under it."""
    if isinstance(value, dict) and isinstance(value.get("kind"), str):
        name = name_at(value, "")
        if name != value["kind"] or "/" not in within.name:  # an object with no name goes by that of one around it
            within = _Object(name, (set(), *within.codes))
    yield _Spot(key, value, document.line_at(entry.label), within)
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
