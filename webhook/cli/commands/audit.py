"""`gpu-admission audit`: page through a cluster's pods, and print what enforcing would change."""

import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from webhook.cli.errors import refuse
from webhook.cli.live import connect_as_kubectl, reading_cluster
from webhook.cli.terminal import print_findings_as_json, say_lines
from webhook.config.file import ConfigError, load_config
from webhook.doctor.audit import Audit
from webhook.doctor.cluster.probe_image import check_pull_secrets
from webhook.doctor.installed import installed_config
from webhook.doctor.node.gather import opted_in
from webhook.doctor.reader import RefusedError, nodes_if_allowed, read_facts
from webhook.doctor.survey import Survey
from webhook.kube.pods import Pod, StoredPod
from webhook.report.as_json import cluster_row
from webhook.report.as_text import by_owner
from webhook.report.finding import reaches

_PROGRESS_STEP = 100


def run(
    namespace: str | None,
    everywhere: bool,
    output: str,
    config_file: Path | None,
    kubeconfig: Path | None,
    context: str | None,
) -> int:
    with reading_cluster(RefusedError, ConfigError):
        api = connect_as_kubectl(kubeconfig, context, namespace)
        survey = Survey(api, None if everywhere else namespace or api.namespace)
        config, config_findings = (load_config(config_file), []) if config_file else installed_config(survey)
        facts, skipped = read_facts(survey, nodes_if_allowed(survey))
        dry_run, now = partial(_dry_run_refusal, survey), datetime.now(UTC)
        audit = Audit(config, facts, dry_run, now, opted_in(survey, config))
        for pod in _with_progress(survey.pods("")):
            audit.add(pod)
        if namespace and not (everywhere or audit.pods) and survey.lacks_namespace(namespace):
            refuse(f'there is no namespace "{namespace}"')
        about_logs = audit.read_logs(survey.log_heads)
        # With -A, only namespaces with a probed pod need the Secrets. A namespace asked for by name always does.
        examined = audit.probed_namespaces if everywhere else [namespace or api.namespace]
        secrets = [found for found in check_pull_secrets(examined, config, survey.has_secret) if found.severity != "ok"]
    general, owners = [*config_findings, *skipped, *about_logs, *secrets], audit.owners
    about_pods = [finding for owner in owners for finding in owner.reported()]
    if output == "json":
        print_findings_as_json(map(cluster_row, general + about_pods))
    else:
        say_lines(by_owner(general, owners, audit.pods))
    return int(reaches(secrets + about_pods, "error"))


def _dry_run_refusal(survey: Survey, pod: Pod, namespace: str) -> str | None:
    try:
        survey.dry_run(pod, namespace)
    except RefusedError as refusal:
        return str(refusal).partition("/pods: ")[2] or str(refusal)
    return None


def _with_progress(pods: Iterable[StoredPod]) -> Iterator[StoredPod]:
    if not sys.stderr.isatty():
        yield from pods
        return
    from rich.console import Console

    with Console(stderr=True).status("reading pods") as status:
        for count, pod in enumerate(pods):
            if count % _PROGRESS_STEP == 0:
                status.update(f"{count:,} pods read")
            yield pod
