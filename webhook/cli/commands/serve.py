"""Wire the server to its config, its certificate and its cluster."""

import gc
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

from webhook.cli.errors import refuse, refusing
from webhook.config.file import ConfigError
from webhook.jobs import JobGroup
from webhook.kube.client.api import ClusterError
from webhook.kube.client.connection import connect, in_cluster, own_namespace
from webhook.names import DNS_LABEL, NAME
from webhook.policy.config import Config
from webhook.server.admission import Admission
from webhook.server.app import admission_app, secure_metrics_app, status_app
from webhook.server.background import check_trust, follow_cluster, keep_certificates
from webhook.server.listeners import ListenError, Listeners
from webhook.server.logs import log_as_json
from webhook.server.reloading import Reloader, follow_config
from webhook.server.scrapers import Scrapers
from webhook.server.tls import ServingCertificate, TlsError
from webhook.workloads.read.source import InputError

_DRAIN_SECONDS = 5  # for the pod's removal from the Service to reach every API server
_YOUNG_OBJECTS = 20_000  # between collections; more than a few dozen reviews in flight hold
_THROWAWAY_LIFETIME = timedelta(days=30)


class Options(NamedTuple):
    config: Path | None
    audit_only: bool
    host: str | None
    port: int
    metrics_port: int
    secure_metrics_port: int | None
    tls_cert_file: Path | None
    tls_key_file: Path | None
    self_managed_tls: str | None
    ca_settle_seconds: float
    write_ca_file: Path | None
    client_ca_file: Path | None
    kubeconfig: Path | None
    no_cluster: bool
    drain_seconds: int | None


def run(options: Options) -> None:
    _check_options(options)
    log_as_json()
    inside = in_cluster()
    admission = Admission(Config(), own_namespace=own_namespace(), audit_only=options.audit_only)
    certificate = ServingCertificate(verify_clients=options.client_ca_file is not None)
    readiness_checks: dict[str, Callable[[], bool]] = {"the serving certificate": lambda: certificate.is_loaded}
    listeners, jobs, judge = Listeners(), JobGroup(), None

    def why_not_ready() -> str | None:
        pending = [what for what, is_done in readiness_checks.items() if not is_done()]
        return "draining" if listeners.draining else f"waiting for {' and '.join(pending)}" if pending else None

    with refusing(ConfigError, InputError, TlsError, ClusterError, ListenError, OSError):
        _follow_files(jobs, options, admission, certificate)
        if options.kubeconfig or (inside and not options.no_cluster):
            api = connect(options.kubeconfig)
            judge = Scrapers(api).judge
            readiness_checks["the first sync with the cluster"] = is_synced = follow_cluster(jobs, api, admission)
            if name := options.self_managed_tls:
                is_trusted = keep_certificates(jobs, api, name, options.ca_settle_seconds, certificate)
                readiness_checks["the registration's caBundle"] = is_trusted
                check_trust(jobs, api, name, certificate)
            elif options.tls_cert_file:
                may_join = check_trust(jobs, api, NAME, certificate)
                # /readyz must not blame the caBundle while the cluster is out of reach.
                readiness_checks["a caBundle that trusts the certificate"] = lambda: may_join() or not is_synced()
        host = options.host or ("" if inside else "127.0.0.1")
        drain_seconds = (_DRAIN_SECONDS if inside else 0) if options.drain_seconds is None else options.drain_seconds
        listeners.add_admission(
            host, options.port, admission_app(admission), certificate.listening_context, drain_seconds
        )
        listeners.add_status(host, options.metrics_port, status_app(why_not_ready))
        listeners.add_secure_metrics(
            host, options.secure_metrics_port, secure_metrics_app(judge), certificate.metrics_context
        )
        if not (options.tls_cert_file or options.self_managed_tls):
            authority = certificate.use_throwaway(options.host, _THROWAWAY_LIFETIME)
            if options.write_ca_file:
                options.write_ca_file.write_bytes(authority)

    # The garbage collector took a tenth of each review, mostly going over our imports and over reviews in flight.
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    with jobs:
        listeners.run()


def _check_options(options: Options) -> None:
    if (options.tls_cert_file is None) != (options.tls_key_file is None):
        refuse("--tls-cert-file and --tls-key-file go together")
    if options.tls_cert_file and options.write_ca_file:
        refuse("--tls-cert-file and --write-ca-file exclude each other")
    if options.kubeconfig and options.no_cluster:
        refuse("--kubeconfig and --no-cluster exclude each other")
    if options.self_managed_tls is not None:
        if not DNS_LABEL.fullmatch(options.self_managed_tls):
            refuse("--self-managed-tls takes a Service's name: up to 63 lower-case letters, digits and dashes")
        if options.tls_cert_file or options.write_ca_file:
            refuse("--self-managed-tls excludes --tls-cert-file and --write-ca-file")
        if options.no_cluster or not (options.kubeconfig or in_cluster()):
            refuse("--self-managed-tls needs a cluster: run in one, or give --kubeconfig")


def _follow_files(jobs: JobGroup, options: Options, admission: Admission, certificate: ServingCertificate) -> None:
    if options.config:
        jobs.include(follow_config(options.config, partial(setattr, admission, "config")))
    if options.client_ca_file:
        jobs.include(Reloader("client-ca", [options.client_ca_file], certificate.use_client_ca))
    if options.tls_cert_file and options.tls_key_file:
        jobs.include(Reloader("certificate", [options.tls_cert_file, options.tls_key_file], certificate.use_pair))
