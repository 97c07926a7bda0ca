"""The one type of result that every command reports."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

Severity = Literal["ok", "skipped", "info", "warning", "error"]

DETAIL_LIMIT = 600  # characters of other people's text in a message: enough for a scheduler's whole explanation


class Finding(NamedTuple):
    code: str  # stable; docs/reference/codes.md lists them all
    severity: Severity
    message: str  # one printable line that names the thing and the cause
    fix: str  # the next step, or empty if there is none to take

    # Where `check` found it.
    file: str | None = None
    line: int | None = None
    object: str | None = None  # KIND/NAME
    denied: bool | None = None  # whether the webhook would reject the pod for this

    # Where `audit` found it.
    namespace: str | None = None
    owner: str | None = None  # KIND/NAME of the pods' controller, or of a pod that has none
    pods: int | None = None  # how many of the owner's pods have this finding

    # What `doctor` found it on, if that is one node or one pod. It sets `namespace` too.
    node: str | None = None
    pod: str | None = None

    rendered: bool | None = None  # whether `file` is a Helm template, and `line` counts in what helm made of it


def reaches(findings: Iterable[Finding], severity: Severity) -> bool:
    """Whether any finding has that severity or a worse one."""
    mildest_first = get_args(Severity)
    failing = mildest_first[mildest_first.index(severity) :]
    return any(finding.severity in failing for finding in findings)
