"""Read the start of many GPU containers' logs, for `doctor`, `nodes` and `audit`.

While a container runs, a warning of its inline probe is only in its log. Under `onFailure: warn`, so is a failure.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple

from webhook.doctor.kubelets import Kubelets, why_unread
from webhook.doctor.pod.inline_probe import has_outlasted_probe, logs_to_read, started_at
from webhook.faults.pod.verdicts import only_warns, statuses_of
from webhook.kube.client.api import ClusterError
from webhook.kube.pod import containers_of
from webhook.kube.pods import StoredPod
from webhook.kube.times import parse_time
from webhook.policy.rules.probe.hook import is_hooked
from webhook.report.as_text import counted
from webhook.report.codes import check
from webhook.report.finding import Finding

MOST_LOGS = 1000
_AT_ONCE = 16
_SECONDS_FOR_ALL = 30

_ALL_READ = check("gpu-logs-read", "ok", "logs: read the start of the log of {containers}")
_PARTLY_READ = check(
    "gpu-logs-partly-read",
    "skipped",
    "logs: read the start of the log of {read} of {containers}, so a probe that only warned may be missed: {reason}",
    "ask for get on pods/log if that was refused; otherwise name one namespace or node",
)


class ProbeLog(NamedTuple):
    """The log of a container with an inline probe, and the little that we keep of its pod."""

    namespace: str
    pod: str
    container: str
    node: str
    started: datetime
    only_warns: bool
    is_hooked: bool
    has_outlasted_probe: bool


def probe_logs_of(pod: StoredPod, now: datetime) -> Iterator[ProbeLog]:
    specs = {container["name"]: container for container in containers_of(pod["spec"])}
    statuses = {status["name"]: status for status in statuses_of(pod)}
    metadata, node = pod["metadata"], pod["spec"].get("nodeName") or ""
    for name in logs_to_read(pod):
        started = started_at(statuses[name]) or parse_time(metadata["creationTimestamp"])
        traits = only_warns(specs[name]), is_hooked(specs[name]), has_outlasted_probe(statuses[name], now)
        yield ProbeLog(metadata["namespace"], metadata["name"], name, node, started, *traits)


def read_logs(logs: Iterable[ProbeLog], kubelets: Kubelets) -> tuple[Mapping[ProbeLog, str], list[Finding]]:
    """The logs that could be read, and a finding that counts them."""
    if not (ordered := _most_telling_first(logs)):
        return {}, []
    texts, error = _log_heads(kubelets, ordered[:MOST_LOGS])
    containers = counted(len(ordered), "GPU container")
    if len(texts) == len(ordered):
        return texts, [_ALL_READ.found(containers=containers)]
    reason = error or f"one run reads at most {MOST_LOGS:,}"
    return texts, [_PARTLY_READ.found(read=f"{len(texts):,}", containers=containers, reason=reason)]


def _most_telling_first(logs: Iterable[ProbeLog]) -> list[ProbeLog]:
    """Those that can hide a failure come first. Each node and namespace takes turns, so none crowds out the rest."""
    taken, turns = Counter[tuple[bool, str, str]](), {}
    for log in sorted(logs, key=lambda log: log.started, reverse=True):
        group = log.only_warns, log.node, log.namespace
        taken[group] += 1
        turns[log] = taken[group]
    return sorted(turns, key=lambda log: (not log.only_warns, turns[log]))


def _log_heads(kubelets: Kubelets, logs: Sequence[ProbeLog]) -> tuple[dict[ProbeLog, str], str]:
    """With the first error. A namespace that refuses, or a node that does not answer, is not asked again."""
    texts: dict[ProbeLog, str] = {}
    errors: list[str] = []
    refusing, silent = set[str](), set[str]()
    deadline = time.monotonic() + _SECONDS_FOR_ALL

    def read(log: ProbeLog) -> None:
        if time.monotonic() > deadline:
            errors.append(f"reading stopped after {_SECONDS_FOR_ALL} s")
        elif log.namespace not in refusing and log.node not in silent:
            try:
                texts[log] = kubelets.log_head(log[:3])
            except ClusterError as error:
                errors.append(why_unread(error))
                if error.status == HTTPStatus.FORBIDDEN:
                    refusing.add(log.namespace)
                elif error.status is None or error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                    silent.add(log.node)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(read, logs))
    return texts, errors[0] if errors else ""
