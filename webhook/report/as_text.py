"""Findings as lines of text for people. The caller prints the lines, and decides whether to apply their styles."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Protocol

from webhook.report.finding import Finding, reaches
from webhook.report.wrapping import HANG, Line, Part

STYLES = {"ok": "green", "skipped": "dim", "info": "cyan", "warning": "yellow", "error": "bold red"}

_MARGIN = max(map(len, STYLES)) + 2


class AuditedOwner(Protocol):
    """The pods of one controller, as `audit` sums them up."""

    namespace: str
    name: str
    pods: int
    would_change: int
    pods_by_code: Counter[str]

    def reported(self) -> list[Finding]: ...


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def finding_lines(finding: Finding, indent: str = "", note: str = "") -> Iterator[Line]:
    """The message, followed by `note` and the code; then the fix on a line of its own."""
    code = "" if finding.severity == "ok" else f" [{finding.code}]"
    yield indent, _severity(finding), HANG, finding.message, (note + code, "dim")
    if finding.fix:
        yield indent + " " * _MARGIN, ("fix: ", "bold"), HANG, finding.fix


def check_list(findings: Sequence[Finding]) -> Iterator[Line]:
    """For `doctor`: every finding, the totals, and the code of the first error."""
    for finding in findings:
        yield from finding_lines(finding)
    counts = Counter[str](finding.severity for finding in findings)
    yield ()
    yield (", ".join(f"{severity}: {counts[severity]}" for severity in STYLES if counts[severity]),)
    if first := next((finding for finding in findings if finding.severity == "error"), None):
        yield ("first broken link: ", STYLES["error"]), first.code


def by_file(
    findings: Sequence[Finding], *, pods: int, gpu_pods: int, files: int, unread: int, hidden: int = 0
) -> Iterator[Line]:
    """For `check`: one line a finding, under its file and object, and then the totals."""
    for file, in_file in groupby(findings, key=lambda finding: finding.file):
        yield ((str(file), "bold"),)
        for name, in_object in groupby(in_file, key=lambda finding: finding.object):
            yield (f"  {name}",)
            for finding in in_object:
                number, code = (f"{finding.line:7}  ", "dim"), (f" [{finding.code}]", "dim")
                yield number, _severity(finding), HANG, finding.message, code
        yield ()
    counts = Counter(finding.severity for finding in findings)
    found = f"{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}, {counts['info']} info"
    found += f"; {hidden:,} hidden" if hidden else ""
    checked = f"{counted(pods, 'pod')} ({gpu_pods:,d} with GPUs) in {counted(files, 'file')}"
    yield (f"{checked}: {found}" + (f"; {counted(unread, 'input')} could not be read" if unread else ""),)


def by_owner(general: Iterable[Finding], owners: Sequence[AuditedOwner], pods: int) -> Iterator[Line]:
    """For `audit`: what an admin must decide, then what is particular to other owners, the routine, and the totals."""
    routine = _routine(owners)
    particular = [(owner, [it for it in owner.reported() if it.code not in routine]) for owner in owners]
    to_decide = [(owner, findings) for owner, findings in particular if reaches(findings, "warning")]
    others = [(owner, findings) for owner, findings in particular if findings and not reaches(findings, "warning")]
    for finding in general:
        yield from finding_lines(finding)
    for title, section in ("To decide", to_decide), ("For information", others):
        if section:
            yield ((title, "bold"),)
            yield from (line for owner, findings in section for line in _owner_lines(owner, findings))
            yield ()
    if routine:
        yield ("Routine", "bold"), ", with one example of each"
        for code, example in routine.items():
            having = sum(owner.pods_by_code[code] for owner in owners)
            yield from finding_lines(example.with_fix(""), "  ", f" ({counted(having, 'pod')})")
        yield ()
    yield from _by_code(owners)
    yield (f"{counted(pods, 'pod')} read; enforcing would change {sum(owner.would_change for owner in owners):,}",)


def _routine(owners: Sequence[AuditedOwner]) -> dict[str, Finding]:
    """An example of each code that needs no action, and that at least half of the owners have."""
    findings = [finding for owner in owners for finding in owner.reported()]
    serious = {finding.code for finding in findings if finding.severity != "info"}
    having = Counter(code for owner in owners for code in owner.pods_by_code)
    return {it.code: it for it in findings if it.code not in serious and 2 * having[it.code] >= len(owners)}


def _owner_lines(owner: AuditedOwner, findings: Iterable[Finding]) -> Iterator[Line]:
    would_change = f"{owner.would_change:,} of {counted(owner.pods, 'pod')} would change"
    yield "  ", (owner.name, "bold"), f" in {owner.namespace}: {would_change}"
    for finding in findings:
        note = f" ({counted(finding.pods, 'pod')})" if finding.pods and owner.pods > 1 else ""
        yield from finding_lines(finding, "    ", note)


def _by_code(owners: Sequence[AuditedOwner]) -> Iterator[Line]:
    """The worst codes first, and of those the commonest."""
    rank = list(STYLES).index
    findings = sorted((it for owner in owners for it in owner.reported()), key=lambda it: rank(it.severity))
    worst = {finding.code: finding for finding in findings}
    if not worst:
        return
    pods, having = Counter[str](), Counter[str]()
    for owner in owners:
        pods.update(owner.pods_by_code)
        having.update(owner.pods_by_code.keys())
    yield ((f"{'SEVERITY':{_MARGIN}}{'PODS':>7}{'OWNERS':>8}  CODE", "bold"),)
    for code in sorted(worst, key=lambda code: (-rank(worst[code].severity), -pods[code], code)):
        yield _severity(worst[code]), f"{pods[code]:7,}{having[code]:8,}  {code}"
    yield ()


def _severity(finding: Finding) -> Part:
    return finding.severity.ljust(_MARGIN), STYLES[finding.severity]
