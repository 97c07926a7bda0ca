"""The chart as a real Helm release on an API server with no nodes, and its replicas as processes on loopback."""

import json
import secrets
import subprocess
from base64 import b64decode
from datetime import UTC, datetime, timedelta

from tests.support.chart import CHART, NAME, settle
from tests.support.control_plane import stored
from tests.support.pods import gpu_pod
from tests.support.processes import free_ports
from tests.support.tools import tool
from tests.support.waiting import wait_for
from tests.support.webhook import Webhook
from webhook.pki.certificates import new_authority, new_leaf

REGISTRATION = f"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{NAME}"


class Release:
    """`stack` uninstalls it. `.own_files` are the values for a certificate that `.authority` signed."""

    def __init__(self, cluster, directory, stack):
        self.cluster, self._directory, self._stack = cluster, directory, stack
        self.namespace = cluster.namespace()
        self.replica = None
        self._workloads = cluster.namespace({"gpu-admission/mode": "enforce"})
        (self.port,) = free_ports(1)
        self.authority = new_authority(datetime.now(UTC), timedelta(days=1))
        bundle = self.authority.certificate_pem.decode()
        self.own_files = {"tls": {"mode": "secret", "secretName": "mine", "caBundle": bundle}}
        stack.callback(settle, cluster)
        stack.callback(self.helm, "uninstall", NAME, "--ignore-not-found")

    def helm(self, *arguments, stdin=""):
        where = [f"--kubeconfig={self.cluster.kubeconfig}", f"--namespace={self.namespace}"]
        command = [tool("helm"), *arguments, *where]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def apply(self, values=None, *flags, chart=CHART):
        """Install or upgrade. No pod network exists here, so the Service becomes an alias of this machine."""
        values = {"service": {"port": self.port}, **(values or {})}
        self.helm("upgrade", "--install", NAME, chart, "--reset-values", "--values=-", *flags, stdin=json.dumps(values))
        service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": NAME, "namespace": self.namespace}}
        self.cluster.patch(service, {"spec": {"type": "ExternalName", "externalName": "localhost"}})

    def leaf(self, authority=None, host=None):
        hosts = [host or f"{NAME}.{self.namespace}.svc"]
        return new_leaf(authority or self.authority, hosts, datetime.now(UTC), timedelta(days=1))

    def roll_out(self, leaf=None, until="/readyz"):
        """Replace the replica by one with the chart's rights: self-managed, unless it is given a `leaf`."""
        if self.replica:
            self.replica.daemon.kill()
        flags = [f"--kubeconfig={self.cluster.kubeconfig_for(self.namespace, NAME)}", f"--port={self.port}"]
        flags += [] if leaf else [f"--self-managed-tls={NAME}"]
        self.replica = Webhook(self._directory / secrets.token_hex(4), *flags, tls_files=bool(leaf))
        if leaf:
            self.mount(leaf)
        return self._stack.push(self.replica.start(until))

    def mount(self, leaf):
        self.replica.cert_file.write_bytes(leaf.certificate_pem)
        self.replica.key_file.write_bytes(leaf.key_pem)

    def registration(self):
        return stored(self.cluster.api.get(REGISTRATION))

    def bundles(self):
        return {b64decode(entry["clientConfig"].get("caBundle", "")) for entry in self.registration()["webhooks"]}

    def patches(self):
        return "gpu-admission/mutated" in self.cluster.create(gpu_pod(), self._workloads, dry_run=True).text

    def wait_until_patching(self):
        settle(self.cluster)
        wait_for(self.patches, what="a GPU pod to be patched")
