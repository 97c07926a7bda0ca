"""`gpu-admission serve` as a real process on loopback."""

import json
import ssl
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.pods import gpu_pod, review
from tests.support.processes import Daemon, free_ports
from tests.support.waiting import wait_for
from webhook.pki.certificates import new_authority, new_leaf

COMMAND = [sys.executable, "-m", "webhook"]
HOSTS = ["localhost", "127.0.0.1", "gpu-admission.gpu-admission.svc"]


def new_pair(authority=None):
    """An authority, and a serving certificate that it signed."""
    now, lifetime = datetime.now(UTC), timedelta(days=1)
    authority = authority or new_authority(now, lifetime)
    return authority, new_leaf(authority, HOSTS, now, lifetime)


def sets_the_class(webhook):
    """It does once it knows of the RuntimeClass."""
    return "runtime-class-missing" in webhook.ask(review(gpu_pod()))["auditAnnotations"]["findings"]


class Webhook:
    def __init__(self, directory, *flags, config=None, tls_files=True):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.config_file, self.cert_file, self.key_file = (self.directory / f for f in ("config", "crt", "key"))
        self.config_file.write_text(json.dumps(config or {}))
        self.authority, leaf = new_pair()
        self.cert_file.write_bytes(leaf.certificate_pem)
        self.key_file.write_bytes(leaf.key_pem)
        self.port, self.metrics_port, self.secure_port = free_ports(3)
        self._flags = [f"--port={self.port}", f"--metrics-port={self.metrics_port}", f"--config={self.config_file}"]
        self._flags.append(f"--secure-metrics-port={self.secure_port}")
        if tls_files:
            self._flags += [f"--tls-cert-file={self.cert_file}", f"--tls-key-file={self.key_file}"]
        self._flags += map(str, flags)
        self.client = httpx.Client(base_url=f"https://127.0.0.1:{self.port}", verify=self.trust(), trust_env=False)
        self.status = httpx.Client(base_url=f"http://127.0.0.1:{self.metrics_port}", trust_env=False)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.daemon.kill()
        self.client.close()
        self.status.close()

    def start(self, until="/readyz"):
        self.daemon = Daemon([*COMMAND, "serve", *self._flags], self.directory / "log")
        try:
            self.daemon.wait_until(lambda: self.answers(until))
        except BaseException:
            self.daemon.kill()
            raise
        return self

    def trust(self):
        return ssl.create_default_context(cadata=self.authority.certificate_pem.decode())

    def answers(self, path):
        try:
            return self.status.get(path).is_success
        except httpx.TransportError:
            return False

    def ask(self, review, route="/mutate"):
        return self.client.post(route, json=review).raise_for_status().json()["response"]

    def reconfigure(self, config):
        if json.dumps(config) != self.config_file.read_text():
            before = len(self.logged("reloaded"))
            self.config_file.write_text(json.dumps(config))
            wait_for(lambda: len(self.logged("reloaded")) > before, what="the config to be reloaded")

    def logged(self, message):
        lines = self.daemon.log.read_text().split("\n")[:-1]  # the last may be half written
        return [entry for entry in map(json.loads, lines) if entry["message"] == message]

    def metric(self, name, **labels):
        """From the plain port if that has it, and else as the cluster's admin."""
        text = self.status.get("/metrics").text
        kubeconfigs = [flag.partition("=")[2] for flag in self._flags if flag.startswith("--kubeconfig=")]
        if kubeconfigs and f"\ngpu_admission_{name}" not in text:
            admin = token_in(Path(kubeconfigs[-1]).with_name("kubeconfig"))
            text = scrape(self.secure_port, admin).raise_for_status().text
        return metric_in(text, name, **labels)


def token_in(kubeconfig):
    return yaml.safe_load(kubeconfig.read_text())["users"][0]["user"]["token"]


def scrape(secure_port, token):
    """As the chart's ServiceMonitor does."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.get(f"https://127.0.0.1:{secure_port}/metrics", headers=headers, verify=False, trust_env=False)


def metric_in(text, name, **labels):
    """The sum of the series that have these labels."""
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return sum(s.value for s in samples if s.name == f"gpu_admission_{name}" and labels.items() <= s.labels.items())
