"""What SARIF and GitHub's annotations share: how a finding is placed in a repository, and worded there."""

import os
from pathlib import Path
from typing import NamedTuple

from webhook.report.finding import Finding
from webhook.text import printable

_NAME_LIMIT = 320  # a kind and a name, at their longest


class Unread(NamedTuple):
    """An input that could not be used. Its fields are those of `errors` in `-o json`."""

    file: str | None  # None if it is an option that is wrong
    line: int | None
    message: str


def repository_root() -> Path:
    """The top of the git checkout that holds the current folder, or else that folder."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if os.path.lexists(folder / ".git")), here)


def path_from(root: Path, file: str) -> Path:
    """Relative to `root` if the file is under it, or else absolute."""
    path = Path(os.path.abspath(file))  # noqa: PTH100 - unlike resolve(), it follows no link
    return path.relative_to(root) if path.is_relative_to(root) else path


def line_in_file(finding: Finding) -> int:
    """A line of rendered output is no line of its template, so such a finding stands at the top of the file."""
    return 1 if finding.rendered else finding.line or 1


def full_message(finding: Finding) -> str:
    """One line that can stand alone: the object, the cause and the fix."""
    rendered = f" (rendered line {finding.line})" if finding.rendered else ""
    subject = f"{printable(finding.object, _NAME_LIMIT)}{rendered}: " if finding.object else ""
    fix = "" if finding.repeats_fix or not finding.fix else f"; fix: {finding.fix}"
    return subject + finding.message + fix
