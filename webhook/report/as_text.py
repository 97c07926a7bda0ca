"""Findings as lines of text for people. The caller prints the lines, and decides whether to apply their styles."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from webhook.report.finding import Finding
from webhook.report.wrapping import HANG, Line, Part

STYLES = {"ok": "green", "skipped": "dim", "info": "cyan", "warning": "yellow", "error": "bold red"}

MARGIN = max(map(len, STYLES)) + 2


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def finding_lines(finding: Finding, indent: str = "", note: str = "") -> Iterator[Line]:
    """The message, followed by `note` and the code; then the fix on a line of its own."""
    code = "" if finding.severity == "ok" else f" [{finding.code}]"
    yield indent, severity_cell(finding), HANG, finding.message, (note + code, "dim")
    if finding.fix:
        yield indent + " " * MARGIN, ("fix: ", "bold"), HANG, finding.fix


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
                yield number, severity_cell(finding), HANG, finding.message, code
        yield ()
    counts = Counter(finding.severity for finding in findings)
    found = f"{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}, {counts['info']} info"
    found += f"; {hidden:,} hidden" if hidden else ""
    checked = f"{counted(pods, 'pod')} ({gpu_pods:,d} with GPUs) in {counted(files, 'file')}"
    yield (f"{checked}: {found}" + (f"; {counted(unread, 'input')} could not be read" if unread else ""),)


def severity_cell(finding: Finding) -> Part:
    return finding.severity.ljust(MARGIN), STYLES[finding.severity]
