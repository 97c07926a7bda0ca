"""Name the template that a document of `helm template`'s output came from, by its `# Source:` comment."""

import re
from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from webhook.report.finding import Finding
from webhook.workloads.read.documents import Document
from webhook.workloads.read.files import STDIN_NAME

_COMMENT = re.compile(r"# Source: (.{1,1000}?)\s*")


class _Origin(NamedTuple):
    line: int  # of the stream: that of the comment, or where a document with none begins
    template: str | None


def in_templates(findings: list[Finding], documents: list[Document]) -> list[Finding]:
    """The findings, with those of standard input moved to their templates, and kept together by file.

    Only helm knows which line of a template made a line of output, so lines count from the comment.
    """
    origins = [_origin(document) for document in documents if document.source.name == STDIN_NAME]
    if not any(origin.template for origin in origins):
        return findings
    by_file: dict[str | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.file == STDIN_NAME and finding.line:
            start, template = origins[bisect_right(origins, finding.line, key=lambda origin: origin.line) - 1]
            if template:
                finding = finding._replace(file=template, line=finding.line - start, rendered=True)
        by_file[finding.file].append(finding)
    return [finding for in_file in by_file.values() for finding in in_file]


def _origin(document: Document) -> _Origin:
    """Helm's comment comes right after `---`. The template's own comments may follow it, and say anything."""
    source, first = document.source, document.line_of("")
    if source.line_text(first).startswith("---"):
        return _Origin(first, None)
    while first > 1 and source.line_text(first - 1).lstrip()[:1] in ("", "#"):
        first -= 1
    comment = _COMMENT.fullmatch(source.line_text(first))
    return _Origin(first, comment[1] if comment and _stays_in_a_chart(comment[1]) else None)


def _stays_in_a_chart(path: str) -> bool:
    """We never open the path, but whoever reads the report may follow it."""
    return path.isprintable() and not {"\\", ":"} & set(path) and not {"", ".", ".."} & set(path.split("/"))
