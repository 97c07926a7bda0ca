"""The text of `audit`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from webhook.doctor.audit import Owner
from webhook.report.as_text import MARGIN, STYLES, counted, finding_lines, severity_cell
from webhook.report.finding import Finding, reaches
from webhook.report.wrapping import Line


def by_owner(general: Iterable[Finding], owners: Sequence[Owner], pods: int) -> Iterator[Line]:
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


def _routine(owners: Sequence[Owner]) -> dict[str, Finding]:
    """An example of each code that needs no action, and that at least half of the owners have."""
    findings = [finding for owner in owners for finding in owner.reported()]
    serious = {finding.code for finding in findings if finding.severity != "info"}
    having = Counter(code for owner in owners for code in owner.pods_by_code)
    return {it.code: it for it in findings if it.code not in serious and 2 * having[it.code] >= len(owners)}


def _owner_lines(owner: Owner, findings: Iterable[Finding]) -> Iterator[Line]:
    would_change = f"{owner.would_change:,} of {counted(owner.pods, 'pod')} would change"
    yield "  ", (owner.name, "bold"), f" in {owner.namespace}: {would_change}"
    for finding in findings:
        note = f" ({counted(finding.pods, 'pod')})" if finding.pods and owner.pods > 1 else ""
        yield from finding_lines(finding, "    ", note)


def _by_code(owners: Sequence[Owner]) -> Iterator[Line]:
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
    yield ((f"{'SEVERITY':{MARGIN}}{'PODS':>7}{'OWNERS':>8}  CODE", "bold"),)
    for code in sorted(worst, key=lambda code: (-rank(worst[code].severity), -pods[code], code)):
        yield severity_cell(worst[code]), f"{pods[code]:7,}{having[code]:8,}  {code}"
    yield ()
