"""Wire up the server's background jobs: watching the cluster, keeping certificates and writing Events."""

import math
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from webhook.faults.event_writer import EventWriter
from webhook.faults.pod.events import AUDIT_KIND, PROBE_KIND
from webhook.faults.pod.probe_cannot_start import FIXES
from webhook.jobs import JobGroup
from webhook.kube.client.api import Api
from webhook.monitor.audit_events import AuditEvents
from webhook.monitor.breakers import Breakers
from webhook.monitor.pod_watch import ProbeWatch
from webhook.pki.handshake import why_rejected
from webhook.pki.keeper import CertificateKeeper
from webhook.pki.trust import TrustChecker
from webhook.policy.config import Config
from webhook.server import metrics
from webhook.server.admission import Admission
from webhook.server.facts import FactsWatcher
from webhook.server.tls import ServingCertificate

IsReady = Callable[[], bool]


def follow_cluster(jobs: JobGroup, api: Api, admission: Admission) -> IsReady:
    breakers = Breakers()
    metrics.BREAKER_OPEN.source = lambda: {(namespace,): 1 for namespace in breakers.namespaces()}
    watcher = jobs.include(FactsWatcher(api, breakers))
    for resource in watcher.healthy:
        metrics.WATCH_HEALTHY.labels(resource).set_function(partial(lambda name: watcher.healthy[name], resource))
    admission.facts = lambda: watcher.facts
    _write_events(jobs, api, admission, breakers)
    return lambda: watcher.synced


def keep_certificates(
    jobs: JobGroup, api: Api, name: str, settle_seconds: float, certificate: ServingCertificate
) -> IsReady:
    keeper = CertificateKeeper(api, name, timedelta(seconds=settle_seconds), certificate.use_pair)
    metrics.CERTIFICATE_SYNC_OK.set_function(lambda: keeper.healthy)
    jobs.include(keeper)
    return lambda: keeper.trusted


def check_trust(jobs: JobGroup, api: Api, name: str, certificate: ServingCertificate) -> IsReady:
    checker = TrustChecker(
        api, name, lambda: certificate.is_loaded, partial(why_rejected, certificate.listening_context)
    )
    metrics.CERTIFICATE_TRUSTED.set_function(lambda: math.nan if checker.trusted is None else checker.trusted)
    jobs.include(checker)
    return lambda: checker.may_join


def _write_events(jobs: JobGroup, api: Api, admission: Admission, breakers: Breakers) -> None:
    def config() -> Config:
        return admission.config.model_copy(update={"audit_only": True}) if admission.audit_only else admission.config

    # Each kind of Event has its own queue, so that a flood of audit findings cannot crowd out a failed probe.
    audits = jobs.include(AuditEvents(api, event_writer(jobs, api, AUDIT_KIND), config))
    admission.report_audit = audits.report
    counters = {
        "probes": metrics.PROBES,
        "failures": metrics.PROBE_FAILURES,
        "strandings": metrics.PROBE_START_FAILURES,
        "builds": metrics.BUILD_WARNINGS,
        "losses": metrics.GPUS_LOST,
        "seconds": metrics.GPU_SECONDS_LOST,
    }
    pods = ProbeWatch(
        api,
        event_writer(jobs, api, PROBE_KIND),
        count=lambda metric, labels, amount: counters[metric].labels(*labels).inc(amount),
        settings=lambda: (admission.config, admission.facts()),
        breakers=breakers,
    )
    metrics.STUCK_PODS.source = pods.stuck
    for code in FIXES:
        metrics.STRANDED_PODS.labels(code).set_function(partial(pods.stranded, code))
    for resource, is_healthy in pods.health_checks.items():
        metrics.WATCH_HEALTHY.labels(resource).set_function(is_healthy)
    jobs.include(pods)


def event_writer(jobs: JobGroup, api: Api, kind: str) -> EventWriter:
    return jobs.include(EventWriter(api, lambda outcome: metrics.EVENTS.labels(kind, outcome).inc()))
