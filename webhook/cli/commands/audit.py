"""`gpu-admission audit`: page through a cluster's pods, and print what enforcing would change."""

import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from webhook.cli.errors import refuse
from webhook.cli.live import connect_as_kubectl, reading_cluster
from webhook.cli.terminal import print_findings_as_json, say_lines
from webhook.config.file import ConfigError, load_config
from webhook.doctor.audit import Audit
from webhook.doctor.audit_text import by_owner
from webhook.doctor.cluster.probe_image import pull_secret_findings
from webhook.doctor.context import Cluster
from webhook.doctor.reader import Reader, RefusedError, if_allowed
from webhook.kube.pods import StoredPod
from webhook.report.as_json import cluster_row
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
        reader = Reader(api, None if everywhere else namespace or api.namespace)
        cluster = Cluster(reader, datetime.now(UTC), load_config(config_file) if config_file else None)
        audit = Audit(cluster)
        for pod in _with_progress(reader.pods("")):
            audit.add(pod)
        is_empty = namespace and not (everywhere or audit.pods)
        if is_empty and if_allowed(lambda: reader.get(f"/api/v1/namespaces/{namespace}") is None):
            refuse(f'there is no namespace "{namespace}"')
        about_logs = audit.read_logs()
        # With -A, only namespaces with a probed pod need the Secrets. A namespace asked for by name always does.
        examined = audit.probed_namespaces if everywhere else [namespace or api.namespace]
        secrets = [found for found in pull_secret_findings(cluster, examined) if found.severity != "ok"]
    general, owners = [*cluster.config_findings, *audit.skipped, *about_logs, *secrets], audit.owners
    about_pods = [finding for owner in owners for finding in owner.reported()]
    if output == "json":
        print_findings_as_json(map(cluster_row, general + about_pods))
    else:
        say_lines(by_owner(general, owners, audit.pods))
    return int(reaches(secrets + about_pods, "error"))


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
