"""`gpu-admission doctor POD | KIND/NAME`: read what a tenant may read, and hand it to the pure checks."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cache, partial
from http import HTTPStatus
from typing import cast

from webhook.doctor.pod import crashes, gpu_access, inline_probe, tailored_fixes, workload
from webhook.doctor.pod.node_context import with_node_health
from webhook.doctor.pod.placement import placement_findings
from webhook.doctor.pod.start_errors import SANDBOX_CHANGED
from webhook.doctor.pod.status import log_finding, may_have_a_gpu, running_gpu_containers
from webhook.doctor.pod.workload import Sighting
from webhook.faults.pod.probe_cannot_start import CANNOT_START, stranding_of, with_log
from webhook.faults.pod.redaction import redacted
from webhook.kube.client.api import Api, ClusterError, CredentialsError
from webhook.kube.client.discovery import EVENTS, NODES, PODS
from webhook.kube.client.execute import Outcome, execute
from webhook.kube.client.lookup import resolve
from webhook.kube.client.owners import pods_and_owners
from webhook.kube.client.pod_log import log_head, log_start, log_tail, why_unread
from webhook.kube.containers import ContainerSpec
from webhook.kube.objects import Event
from webhook.kube.pod import Json, containers_of
from webhook.kube.pods import StoredPod
from webhook.policy.rules.probe.delivery import launcher_in
from webhook.report.finding import Finding

EXEC_LIMIT = 32  # containers; if every exec hangs, the command takes twice the timeout of one
EXECS_AT_ONCE = 16
LOG_LIMIT = EXEC_LIMIT  # logs also come from a kubelet, which may hang


def examine(api: Api, target: str, namespace: str) -> list[Finding]:
    """Raises ClusterError if there is no such kind or object, or it may not be read."""
    return [finding._replace(namespace=namespace) for finding in _examine(api, target, namespace)]


def _examine(api: Api, target: str, namespace: str) -> list[Finding]:
    resource, name = resolve(api, target)
    root = api.find(resource.path(namespace, name))
    if root is None:
        if past := workload.remembered(resource.kind, name, _events(api, namespace) or ()):
            return workload.summarise(with_node_health(api, past, ()))
        raise ClusterError(f'there is no {resource.kind} "{name}" in namespace "{namespace}"', HTTPStatus.NOT_FOUND)

    objects, unread = ([], []) if resource == PODS else pods_and_owners(api, namespace)
    family = _with_startup_logs(api, workload.family_of(root, objects))
    pods = workload.pods_in(family)
    events = _events(api, namespace)
    running = [(pod, container) for pod in pods for container in running_gpu_containers(pod)]
    logs = [(pod, container) for pod in filter(may_have_a_gpu, pods) for container in inline_probe.logs_to_read(pod)]
    # Containers that are down come first, in case there are more than we read.
    crashed = sorted((crash for pod in pods for crash in crashes.crashes_of(pod)), key=lambda crash: crash.is_running)
    now, node_named = datetime.now(UTC), cache(partial(_node, api))
    with ThreadPoolExecutor(EXECS_AT_ONCE) as pool:
        from_crashes = pool.map(partial(_check_crash, api, node_named), crashed[:LOG_LIMIT])
        from_logs = pool.map(lambda pair: _check_log(api, now, *pair), logs[:LOG_LIMIT])
        from_execs = pool.map(lambda pair: _check_gpu(api, *pair), running[:EXEC_LIMIT])

    placements = [Sighting.of(pod, finding) for pod in pods for finding in placement_findings(pod, now)]
    sightings = [*from_logs, *workload.sightings(family, events or ()), *placements, *from_execs]
    sightings += [sighting for found in from_crashes for sighting in found]
    seen = _fitted(with_node_health(api, sightings, pods), pods, node_named)
    findings = [*workload.creation_failures(family, events or ()), *workload.summarise(seen)]
    if not findings:
        findings.append(workload.NO_PODS.found(kind=resource.kind, name=name))
    findings += workload.unlisted(unread, has_pods=bool(pods), has_events=events is not None)
    if len(logs) > LOG_LIMIT:
        findings.append(inline_probe.LOGS_LIMITED.found(read=LOG_LIMIT, logs=len(logs)))
    if len(crashed) > LOG_LIMIT:
        findings.append(crashes.LIMITED.found(read=LOG_LIMIT, crashes=len(crashed)))
    if len(running) > EXEC_LIMIT:
        findings.append(gpu_access.TOO_MANY.found(checked=EXEC_LIMIT, running=len(running)))
    return findings


def _events(api: Api, namespace: str) -> list[Event] | None:
    """Those that can tell of a fault. None if they cannot be listed."""
    selectors = "type=Warning", f"type=Normal,reason={SANDBOX_CHANGED}"
    try:
        found = [event for it in selectors for event in api.list(EVENTS.path(namespace), {"fieldSelector": it})]
        return cast(list[Event], found)
    except CredentialsError:
        raise
    except ClusterError:
        return None


def _node(api: Api, name: str) -> Json:
    """Empty if it cannot be read, as most tenants may not."""
    try:
        return api.get(NODES.path("", name)) if name else {}
    except ClusterError:
        return {}


def _fitted(seen: list[Sighting], pods: list[StoredPod], node_named: Callable[[str], Json]) -> list[Sighting]:
    by_name = {pod["metadata"]["name"]: pod for pod in pods}

    def fit(it: Sighting) -> Sighting:
        node = node_named(it.node) if it.finding.code in tailored_fixes.NOT_INJECTED else {}
        return it._replace(finding=tailored_fixes.fitted_verdict(it.finding, by_name[it.pod], node))

    return [fit(it) if it.pod in by_name else it for it in seen]


def _check_crash(api: Api, node_named: Callable[[str], Json], crash: crashes.Crash) -> list[Sighting]:
    log, unread = "", []
    try:
        log = log_tail(api, crash.pod, crash.name, previous=crash.is_previous)
    except ClusterError as error:
        if not crash.is_running:  # the log of an old run is often gone, and the container works now
            unread = [crashes.UNREAD.found(container=crash.name, reason=why_unread(error))]
    findings = crashes.crash_findings(crash, log, node_named(crash.pod["spec"].get("nodeName") or ""))
    return [Sighting.of(crash.pod, finding) for finding in (*findings, *unread)]


def _with_startup_logs(api: Api, family: list[workload.Member]) -> list[workload.Member]:
    """Add the log of each probe container that exited at once. Only the log shows a wrong architecture."""

    def read(pod: StoredPod, container: str) -> StoredPod:
        try:
            return with_log(pod, container, log_head(api, pod, container, inline_probe.LOG_BYTES))
        except ClusterError:  # the finding then says to read the log
            return pod

    unexplained = [
        (pod, stranding.container)
        for pod in workload.pods_in(family)
        if (stranding := stranding_of(pod)) and stranding.code == CANNOT_START
    ]
    with ThreadPoolExecutor(EXECS_AT_ONCE) as pool:
        by_uid = {pod["metadata"]["uid"]: pod for pod in pool.map(lambda pair: read(*pair), unexplained[:LOG_LIMIT])}
    return [by_uid.get(member["metadata"]["uid"], member) for member in family]


def _check_log(api: Api, now: datetime, pod: StoredPod, container: str) -> Sighting:
    """What the container's log says about its inline probe."""
    ask = inline_probe.Questions(partial(log_start, api, pod, container), partial(_hook_status, api, pod, container))
    try:
        finding = log_finding(pod, container, log_head(api, pod, container, inline_probe.LOG_BYTES), now, ask)
    except ClusterError as error:
        finding = inline_probe.LOG_UNREAD.found(container=container, reason=why_unread(error))
    return Sighting.of(pod, finding)


def _hook_status(api: Api, pod: StoredPod, container: str) -> Outcome:
    if not (launcher := launcher_in(_spec_of(pod, container))):
        return Outcome(None, "it does not mount the probe's files")
    try:
        return execute(api, pod, container, (launcher, "--hook-status"))
    except ClusterError as error:
        is_refused = error.status == HTTPStatus.FORBIDDEN
        return Outcome(None, "you may not exec into the pod" if is_refused else str(error))


def _check_gpu(api: Api, pod: StoredPod, container: str) -> Sighting:
    spec = _spec_of(pod, container)
    try:
        finding = gpu_access.reachability(container, partial(execute, api, pod, container), launcher_in(spec))
    except ClusterError as error:
        check = gpu_access.NOT_ALLOWED if error.status == HTTPStatus.FORBIDDEN else gpu_access.NOT_RUN
        finding = check.found(container=container, reason=error)
    if finding.code in gpu_access.QUOTE_THE_CONTAINER:
        finding = finding._replace(message=redacted(finding.message, [spec]))
    return Sighting.of(pod, finding)


def _spec_of(pod: StoredPod, container: str) -> ContainerSpec:
    return next(spec for spec in containers_of(pod["spec"]) if spec["name"] == container)
