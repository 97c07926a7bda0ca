"""`gpu-admission heal`: wire the healer to its config, its cluster and its ports."""

from datetime import timedelta
from functools import partial
from pathlib import Path

from webhook.cli.errors import refusing
from webhook.cli.live import connect_as_kubectl
from webhook.config.file import ConfigError
from webhook.faults.pod.events import HEALING_KIND
from webhook.healing.controller import Healer
from webhook.jobs import JobGroup
from webhook.kube.client.api import ClusterError
from webhook.kube.client.connection import in_cluster
from webhook.policy.config import Config
from webhook.server import metrics
from webhook.server.app import secure_metrics_app, status_app
from webhook.server.background import event_writer
from webhook.server.healer_metrics import HealerMetrics
from webhook.server.listeners import ListenError, Listeners
from webhook.server.logs import log_as_json
from webhook.server.reloading import follow_config
from webhook.server.scrapers import Scrapers
from webhook.server.tls import ServingCertificate
from webhook.workloads.read.source import InputError

_CERTIFICATE_LIFETIME = timedelta(days=3650)  # it is never renewed, and its key ends with the process


def run(
    config_file: Path | None,
    kubeconfig: Path | None,
    namespace: str | None,
    host: str | None,
    port: int,
    secure_port: int | None,
) -> None:
    log_as_json()
    observer, listeners, jobs, certificate = HealerMetrics(), Listeners(), JobGroup(), ServingCertificate()
    certificate.use_throwaway(host, _CERTIFICATE_LIFETIME)

    def why_not_ready() -> str | None:
        return None if healer.view.is_synced else "waiting for the first sync with the cluster"

    with refusing(ConfigError, InputError, ClusterError, ListenError, OSError):
        api = connect_as_kubectl(kubeconfig, None, namespace)
        events = event_writer(jobs, api, HEALING_KIND)
        healer = jobs.include(Healer(api, namespace or api.namespace, Config(), events, observer))
        if config_file:
            jobs.include(follow_config(config_file, partial(setattr, healer, "config")))
        host = host or ("" if in_cluster() else "127.0.0.1")
        listeners.add_status(host, port, status_app(why_not_ready, observer.registry))
        every_series = secure_metrics_app(Scrapers(api).judge, observer.registry)
        listeners.add_secure_metrics(host, secure_port, every_series, certificate.metrics_context)

    for name, informer in healer.view.informers.items():
        metrics.WATCH_HEALTHY.labels(name).set_function(partial(getattr, informer, "healthy"))
    with jobs:  # on a signal it leaves its trials as they are, for the next healer to carry on
        listeners.run()
