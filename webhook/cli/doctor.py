"""`gpu-admission doctor`: connect, gather findings about the cluster or one workload, and print a check list."""

import os
import re
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from webhook.cli.errors import refuse, refusing
from webhook.cli.terminal import STYLES, print_findings_as_json, say
from webhook.cluster.api import Api, ClusterError
from webhook.cluster.connection import connect
from webhook.cluster.survey import Survey
from webhook.config_file import ConfigError, parse_config
from webhook.doctor.chain import walk
from webhook.doctor.checks import Finding
from webhook.doctor.registration import BAD_CONFIG, service_of
from webhook.doctor.source import SKIPPED, RefusedError
from webhook.policy.config import Config

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_MARGIN = max(map(len, STYLES)) + 2


def run(target: str | None, namespace: str | None, output: str, kubeconfig: Path | None, context: str | None) -> int:
    if namespace is not None and not _NAMESPACE.fullmatch(namespace):
        refuse(f"{namespace!r} is not a namespace's name")
    if kubeconfig is None and (paths := os.environ.get("KUBECONFIG")):
        kubeconfig = Path(paths)  # as for kubectl, it wins over the service account of a pod that we are in
    with refusing(ClusterError):
        api = connect(kubeconfig, context)
        if target is None:
            findings = _examine_cluster(api, namespace)
        else:
            from webhook.cli.doctor_pod import examine

            findings = examine(api, target, namespace or api.namespace)
    if output == "json":
        print_findings_as_json(map(_as_json, findings))
    else:
        _print_check_list(findings)
    return int(any(each.severity == "error" for each in findings))


def _examine_cluster(api: Api, namespace: str | None) -> list[Finding]:
    survey = Survey(api, namespace)
    config, about_config = _installed_config(survey)
    findings = [*walk(survey, config, datetime.now(UTC)), *about_config]
    if not survey.was_allowed:
        refuse("you may read nothing that the cluster's checks need; `doctor POD` takes only a namespace's rights")
    return findings


def _installed_config(survey: Survey) -> tuple[Config, list[Finding]]:
    try:
        if namespace := service_of(survey.registration() or {}).get("namespace"):
            return parse_config(survey.config_text(namespace).encode(), "config.yaml"), []
    except RefusedError as refusal:
        return Config(), [SKIPPED.found(what="the webhook's config, and assumed the defaults", cause=refusal)]
    except ConfigError as error:
        return Config(), [BAD_CONFIG.found(namespace=namespace, cause=str(error).partition("\n")[0])]
    return Config(), []


def _as_json(finding: Finding) -> dict[str, str]:
    """`severity` keeps to the three that every command uses; `status` also tells a pass from a skip."""
    severity = "info" if finding.severity in ("ok", "skipped") else finding.severity
    return finding._asdict() | {"severity": severity, "status": finding.severity}


def _print_check_list(findings: list[Finding]) -> None:
    for each in findings:
        code = "" if each.severity == "ok" else f" [{each.code}]"
        say((each.severity.ljust(_MARGIN), STYLES[each.severity]), each.message, (code, "dim"))
        if each.fix:
            say(" " * _MARGIN, ("fix: ", "bold"), each.fix)
    counts = Counter[str](each.severity for each in findings)
    say()
    say(", ".join(f"{severity}: {counts[severity]}" for severity in STYLES if counts[severity]))
    if first := next((each for each in findings if each.severity == "error"), None):
        say(("first broken link: ", STYLES["error"]), first.message)
