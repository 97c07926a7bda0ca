"""Print the findings of `check` and `check-image` for a CI service: as SARIF, or as GitHub's workflow commands."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from webhook.cli.errors import refuse
from webhook.cli.terminal import print_findings_as_json
from webhook.report.as_github import commands, inert
from webhook.report.finding import Finding
from webhook.report.places import Unread

if TYPE_CHECKING:
    from webhook.report.as_sarif import Rule

FORMATS = ("sarif", "github")


def print_for_ci(
    output: str,
    findings: Sequence[Finding] | None,
    errors: Sequence[Unread] = (),
    *,
    hidden: int = 0,
    no_file: str = "",
) -> None:
    """`findings` is None if nothing was checked, and `no_file` is the name that stands for standard input."""
    if output == "sarif":
        from webhook.report.as_sarif import log

        print(log(findings, errors, _rule_of, hidden=hidden))
    else:
        for line in commands(findings or (), errors, no_file=no_file):
            print(line)


def refuse_in(output: str, file: str | None, problem: object) -> NoReturn:
    """Exit 2, and leave a program that reads standard output the cause in the format that it expects."""
    error = Unread(file, None, str(problem))
    if output == "json":
        print_findings_as_json([], errors=[error._asdict()])
    elif output in FORMATS:
        print_for_ci(output, None, [error._replace(message=line) for line in error.message.split("\n")])
    refuse(inert(error.message))


def _rule_of(code: str) -> "Rule":
    from webhook.policy.engine import CODES
    from webhook.policy.options import IGNORE
    from webhook.probe.causes import CAUSES
    from webhook.report.as_sarif import Rule
    from webhook.report.codes import all_checks

    def fix(text: str) -> str:
        return f"Fix: {text}. " if text else ""

    if cause := CAUSES.get(code):
        return Rule("error" if cause.verdict == "failed" else "info", cause.message, fix(cause.fix))
    to_hide = f"To accept it, annotate the object with {IGNORE}: {code}, or pass --ignore {code}."
    if rule := CODES.get(code):
        change = f"The webhook would {rule.change}. " if rule.change else ""
        return Rule(rule.severity, rule.text, change + fix(rule.fix) + to_hide)
    return Rule(all_checks()[code].severity, all_checks()[code].text, fix(all_checks()[code].fix) + to_hide)
