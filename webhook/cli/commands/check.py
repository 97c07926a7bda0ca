"""`gpu-admission check`: read manifests, and print what admission would say about their pods."""

from collections.abc import Sequence
from pathlib import Path

from webhook.cli import ci_formats
from webhook.cli.errors import BAD_INPUT, complain
from webhook.cli.terminal import print_findings_as_json, say_lines
from webhook.config.file import ConfigError, load_config
from webhook.lint.facts import facts_in
from webhook.lint.helm_sources import in_templates
from webhook.lint.ignore import codes_in, hide
from webhook.lint.run import check_manifests
from webhook.policy.findings import Severity
from webhook.report.as_github import inert
from webhook.report.as_json import file_row
from webhook.report.as_text import by_file
from webhook.report.finding import reaches
from webhook.report.places import Unread
from webhook.workloads.read.files import STDIN_NAME, read_inputs


def run(
    arguments: list[str],
    output: str,
    fail_on: Severity,
    config_file: Path | None,
    ignore: Sequence[str] = (),
    min_severity: Severity = "info",
) -> int:
    try:
        config, ignored = load_config(config_file), codes_in(ignore)
    except ConfigError as error:
        ci_formats.refuse_in(output, str(config_file), error)
    except ValueError as error:
        ci_formats.refuse_in(output, None, error)
    files, documents, unread = read_inputs(arguments, on_skip=_complain)
    for problem in unread:
        _complain(problem)
    errors = [Unread(problem.name, problem.line, problem.cause) for problem in unread]
    findings, pods, gpu_pods = check_manifests(documents, config, facts_in(documents))
    findings, hidden = hide(findings, documents, ignored, min_severity)
    findings = in_templates(findings, documents)

    if output == "json":
        print_findings_as_json(map(file_row, findings), errors=[error._asdict() for error in errors], hidden=hidden)
    elif output == "sarif":
        ci_formats.print_for_ci(output, findings, errors, hidden=hidden)
    else:
        labelled = [each._replace(file=f"{each.file} (as rendered)") if each.rendered else each for each in findings]
        *lines, totals = by_file(
            labelled, pods=pods, gpu_pods=gpu_pods, files=len(files), unread=len(errors), hidden=hidden
        )
        if output == "github":
            ci_formats.print_for_ci(output, findings, errors, no_file=STDIN_NAME)
        say_lines([totals] if output == "github" else [*lines, totals])
    return BAD_INPUT if errors else int(reaches(findings, fail_on))


def _complain(problem: object) -> None:
    complain(inert(str(problem)))  # a CI runner reads standard error too
