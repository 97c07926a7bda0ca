"""`gpu-admission doctor`: connect, gather findings about the cluster, a node or a workload, and print them."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import cast

from webhook.cli.errors import refuse
from webhook.cli.live import connect_as_kubectl, reading_cluster
from webhook.cli.terminal import print_findings_as_json, say_lines
from webhook.doctor.cluster.installation import service_of
from webhook.doctor.cluster.run import walk
from webhook.doctor.installed import installed_config
from webhook.doctor.node.run import check_node
from webhook.doctor.survey import Survey
from webhook.kube.client.api import Api
from webhook.kube.client.discovery import NODES
from webhook.kube.objects import Node
from webhook.kube.pods import StoredPod
from webhook.report.as_json import cluster_row
from webhook.report.as_text import check_list
from webhook.report.finding import Finding, reaches


def run(target: str | None, namespace: str | None, output: str, kubeconfig: Path | None, context: str | None) -> int:
    with reading_cluster():
        api = connect_as_kubectl(kubeconfig, context, namespace)
        if target is None:
            findings = _examine_cluster(api, namespace)
        elif "/" in target and target.partition("/")[0].lower() in NODES.names:
            findings = _examine_node(api, target.partition("/")[2], namespace)
        else:
            from webhook.doctor.pod.run import examine

            findings = examine(api, target, namespace or api.namespace)
    if output == "json":
        print_findings_as_json(map(cluster_row, findings))
    else:
        say_lines(check_list(findings))
    return int(reaches(findings, "error"))


def target_of(first: str | None, name: str | None) -> str | None:
    """As in kubectl, `KIND NAME` means `KIND/NAME`."""
    if name is None:
        return first
    if "/" in f"{first}{name}":
        refuse(f'give one object, as KIND NAME or as KIND/NAME, not "{first} {name}"')
    return f"{first}/{name}"


def _examine_cluster(api: Api, namespace: str | None) -> list[Finding]:
    survey = Survey(api, namespace)
    config, config_findings = installed_config(survey)
    findings = [
        *walk(survey, config, datetime.now(UTC), survey.has_secret, namespace, partial(_trials, survey)),
        *config_findings,
    ]
    if not survey.was_allowed:
        refuse("you may read nothing that the cluster's checks need; `doctor POD` takes only a namespace's rights")
    return findings


def _examine_node(api: Api, name: str, namespace: str | None) -> list[Finding]:
    node, survey = cast(Node, api.get(NODES.path("", name))), Survey(api, namespace)
    config, config_findings = installed_config(survey)
    return [*check_node(survey, node, config, datetime.now(UTC), partial(_trials, survey)), *config_findings]


def _trials(survey: Survey) -> Iterable[StoredPod]:
    own = service_of(survey.registration() or {}).get("namespace")
    return survey.trials(own) if own else ()
