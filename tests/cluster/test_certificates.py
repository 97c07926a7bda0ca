"""Self-managed certificates on a real API server, with only the rights that they are meant to need."""

import os
import secrets
import socket
import ssl
import sys
import threading
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from unittest.mock import patch

import pytest
from cryptography import x509

from tests.support import waiting
from tests.support.chart import one, render, settle
from tests.support.control_plane import stored
from tests.support.pods import gpu_pod
from tests.support.relay import Relay
from tests.support.webhook import Webhook
from webhook.pki.keyring import Keyring, issuer_of
from webhook.pki.rotation import OVERLAP, Rotation

RBAC = "rbac.authorization.k8s.io"
SETTLE_SECONDS, HOUR = 0.5, 3600
# A replica whose stopwatches stop at as many settling times as the file has bytes. So the test decides when a change
# counts as settled, however slow the machine is.
REPLICA = """
import datetime, os
from webhook.pki import keeper
read, settle = keeper._Stopwatch.read, datetime.timedelta(seconds={settle})
keeper._Stopwatch.read = lambda *arguments: min(read(*arguments), settle * os.path.getsize({file!r}))
keeper.POLL_SECONDS = {settle}
from webhook.cli.app import main; main()
"""
wait_for = partial(waiting.wait_for, timeout=60)


class Service(Relay):
    """Stands in for kube-proxy: each new connection goes to the next replica."""

    def __init__(self):
        self.ports = []
        self._turn = 0
        super().__init__(0)

    def finish_request(self, client, address):
        self._turn += 1
        self._upstream = ("127.0.0.1", self.ports[self._turn % len(self.ports)])
        super().finish_request(client, address)

    def hang_up(self):
        """A kept-alive connection would hide a certificate that is not trusted."""
        for client in self._clients.copy():
            with suppress(OSError):
                client.shutdown(socket.SHUT_WR)
        wait_for(lambda: not self._clients, what="the API server to hang up too", interval=0.005)


class Install:
    """An empty Secret, the chart's registration with failurePolicy Fail, and replicas on loopback."""

    def __init__(self, cluster, directory, stack):
        self.cluster, self._directory, self._stack = cluster, directory, stack
        self.name = self.namespace = cluster.namespace()
        self.replicas = []
        self._settling_times = directory / "settling-times"
        self._settling_times.touch()
        self._service = stack.enter_context(Service())
        self._routing = threading.Lock()
        self._workloads = cluster.namespace({"gpu-admission/mode": "enforce"})
        self.secret = self.create("v1", "Secret")
        self.create("v1", "Service", spec={"type": "ExternalName", "externalName": "localhost"})
        self._grant_rights()
        entries = one("MutatingWebhookConfiguration", render({"failurePolicy": "Fail"}))["webhooks"]
        for entry in entries:
            entry["clientConfig"]["service"] |= {"namespace": self.name, "name": self.name, "port": self._service.port}
            entry["timeoutSeconds"] = 30
            ours = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": [self._workloads]}
            entry.setdefault("namespaceSelector", {"matchExpressions": []})["matchExpressions"].append(ours)
        self.registration = self.create(
            "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", webhooks=entries
        )
        stack.callback(settle, cluster)
        stack.callback(cluster.delete, self.registration)

    def create(self, version, kind, **fields):
        metadata = {"name": self.name, "labels": {"app": "test"}}  # with no field set, managers are not tracked
        body = {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}
        return stored(self.cluster.create(body, self.namespace))

    def _grant_rights(self):
        def rule(group, resources, *verbs, **more):
            return {"apiGroups": [group], "resources": resources, "verbs": verbs, **more}

        reads, named = ("get", "list", "watch"), {"resourceNames": [self.name]}
        rules = {
            "Role": [rule("", ["secrets"], *reads, "update", **named)],
            "ClusterRole": [
                rule("admissionregistration.k8s.io", ["mutatingwebhookconfigurations"], *reads, "patch", **named),
                rule("", ["nodes"], "list", "watch"),
                rule("node.k8s.io", ["runtimeclasses"], "list", "watch"),
                rule("resource.k8s.io", ["deviceclasses", "resourceclaims", "resourceclaimtemplates"], "list", "watch"),
            ],
        }
        account = {"kind": "ServiceAccount", "name": "default", "namespace": self.namespace}
        for kind, granted in rules.items():
            self.create(f"{RBAC}/v1", kind, rules=granted)
            role = {"apiGroup": RBAC, "kind": kind, "name": self.name}
            self.create(f"{RBAC}/v1", f"{kind}Binding", roleRef=role, subjects=[account])
        self._kubeconfig = self.cluster.kubeconfig_for(self.namespace, "default")

    def start(self, count, settle_seconds=SETTLE_SECONDS, until="/readyz"):
        flags = [f"--kubeconfig={self._kubeconfig}", f"--self-managed-tls={self.name}"]
        flags.append(f"--ca-settle-seconds={settle_seconds}")
        new = [Webhook(self._directory / secrets.token_hex(4), *flags, tls_files=False) for _ in range(count)]
        program = REPLICA.format(settle=settle_seconds, file=str(self._settling_times))
        with patch("tests.support.webhook.COMMAND", [sys.executable, "-c", program]), ThreadPoolExecutor() as pool:
            list(pool.map(lambda replica: self._stack.push(replica.start(until)), new))
        self._route(self.replicas + new)
        return new

    def kill(self, replica):
        """Out of the Service first: a request to a dead replica fails whatever its certificate was."""
        self._route([each for each in self.replicas if each is not replica])
        replica.daemon.kill()

    def _route(self, replicas):
        with self._routing:
            self.replicas, self._service.ports = replicas, [replica.port for replica in replicas]

    def read(self, obj):
        return stored(self.cluster.api.get(self.cluster.path(obj)))

    def keyring(self):
        data = self.read(self.secret).get("data", {})
        with suppress(ValueError):
            return Keyring.from_entries({name: b64decode(value) for name, value in data.items()})
        return None

    def bundles(self):
        entries = self.read(self.registration)["webhooks"]
        return {b64decode(entry["clientConfig"].get("caBundle", "")) for entry in entries}

    def published(self):
        """The keyring, once the registration carries its bundle."""
        keyring = self.keyring()
        return keyring and self.bundles() == {keyring.bundle_pem} and keyring

    def agrees(self):
        """The keyring, once it is published and every replica serves its leaf."""
        keyring = self.published()
        return keyring and all(served(each) == keyring.leaf.certificate for each in self.replicas) and keyring

    @contextmanager
    def settled(self, settling_times=1):
        """Let this much time pass for the replicas, once the API server really acts on the bundle."""
        wait_for(self.published)
        settle(self.cluster)
        os.truncate(self._settling_times, settling_times)
        try:
            yield
        finally:
            os.truncate(self._settling_times, 0)

    def rotate(self, what):
        self.cluster.patch(self.secret, {"metadata": {"annotations": {"gpu-admission/rotate": what}}})
        wait_for(lambda: not self.read(self.secret)["metadata"].get("annotations"), what="the request to be taken")

    def refusal(self):
        """Why a pod, sent over a new TLS connection, was not mutated."""
        with self._routing:
            self._service.hang_up()
            response = self.cluster.create(gpu_pod(), self._workloads, dry_run=True)
        return None if response.is_success and "gpu-admission/mutated" in response.text else response.text

    @contextmanager
    def losing_no_admission(self):
        def admit():
            while not done.wait(0.05):
                outcomes.append(self.refusal())

        wait_for(lambda: self.refusal() is None, what="the first admission")
        done, outcomes = threading.Event(), []
        with ThreadPoolExecutor() as pool:
            admitting = pool.submit(admit)
            try:
                yield
                so_far = len(outcomes)
                wait_for(lambda: len(outcomes) > so_far + len(self.replicas) or admitting.done())
            finally:
                done.set()
            admitting.result()
        assert set(outcomes) == {None}


def served(replica):
    return x509.load_pem_x509_certificate(ssl.get_server_certificate(("127.0.0.1", replica.port)).encode())


def encoded(entries):
    return {name: b64encode(value).decode() for name, value in entries.items()}


@pytest.fixture(scope="module")
def pair(cluster, tmp_path_factory):
    """Two replicas that started at the same moment."""
    with ExitStack() as stack:
        install = Install(cluster, tmp_path_factory.mktemp("pair"), stack)
        install.start(2)
        yield install


@pytest.fixture
def install(cluster, tmp_path):
    with ExitStack() as stack:
        yield Install(cluster, tmp_path, stack)


def test_racing_replicas_agree_on_one_certificate(pair):
    assert wait_for(pair.agrees).retiring == ()
    wait_for(lambda: all(each.metric("certificate_sync_ok") == 1 for each in pair.replicas))
    assert [entry["step"] for each in pair.replicas for entry in each.logged("certificates changed")] == ["issued"]
    assert set(pair.read(pair.secret)["data"]) == {"ca.crt", "ca.key", "tls.crt", "tls.key"}


def test_a_leaf_is_renewed_on_request_under_the_same_ca(pair):
    before = wait_for(pair.agrees)
    with pair.losing_no_admission():
        pair.rotate("leaf")
        after = wait_for(pair.agrees)
    assert after.leaf.certificate != before.leaf.certificate
    assert after.authority.certificate == before.authority.certificate


def test_a_mistyped_request_is_named_and_changes_nothing(pair):
    before = wait_for(pair.agrees)
    pair.cluster.patch(pair.secret, {"metadata": {"annotations": {"gpu-admission/rotate": "true"}}})
    (entry,) = wait_for(lambda: pair.replicas[0].logged('ignoring gpu-admission/rotate: it must be "leaf" or "ca"'))
    pair.cluster.patch(pair.secret, {"metadata": {"annotations": None}})
    assert entry["value"] == "true"
    assert pair.keyring().leaf.certificate == before.leaf.certificate


@pytest.mark.parametrize("harm", ["emptied", "corrupted", "restored from another install"])
def test_a_harmed_secret_loses_no_admission(pair, harm):
    before = wait_for(pair.agrees)
    other = Rotation([f"{pair.name}.{pair.namespace}.svc"], timedelta(0)).issue(datetime.now(UTC)).keyring
    data = {"emptied": None, "corrupted": encoded({"ca.key": before.authority.key_pem[:99]})}
    with pair.losing_no_admission():
        pair.cluster.patch(pair.secret, {"data": data.get(harm, encoded(other.entries))})
        with pair.settled():
            after = wait_for(pair.agrees)
    assert after.authority.certificate != before.authority.certificate
    for replica in pair.replicas:
        log = replica.daemon.log.read_text()
        assert before.authority.key_pem.decode().splitlines()[1][:60] not in log
        assert "PRIVATE KEY" not in log


def test_a_missing_secret_is_reported_and_the_loaded_pair_stays(pair):
    before, replica = wait_for(pair.agrees), pair.replicas[0]
    with pair.losing_no_admission():
        pair.cluster.delete(pair.secret)
        (entry,) = wait_for(lambda: replica.logged("certificate sync failed; any loaded certificate stays in use"))
        assert f'the Secret "{pair.name}" is missing' in entry["error"]
        assert replica.metric("certificate_sync_ok") == 0
        assert replica.answers("/readyz")
    pair.cluster.patch(pair.registration, {"webhooks": pair.registration["webhooks"]})
    wait_for(lambda: pair.bundles() != {b""}, what="the bundle to be restored from memory")
    settle(pair.cluster)
    with pair.losing_no_admission():
        assert served(replica) == before.leaf.certificate
        pair.create("v1", "Secret")
        with pair.settled():
            wait_for(pair.agrees)
    wait_for(lambda: replica.metric("certificate_sync_ok") == 1)


def test_readiness_waits_for_the_bundle_and_a_watch_restores_it(install):
    cluster, entries = install.cluster, install.registration["webhooks"]
    cluster.patch(install.registration, {"webhooks": None})
    (replica,) = install.start(1, settle_seconds=HOUR, until="/healthz")  # it will not poll during the test
    wait_for(lambda: replica.status.get("/readyz").text == "waiting for the registration's caBundle\n")

    added = {**entries[0], "name": "added.gpu-admission.internal"}
    for wiped in (entries, entries, [entries[0], added, *entries[1:]]):
        cluster.patch(install.registration, {"webhooks": wiped})
        wait_for(lambda: install.bundles() == {install.keyring().bundle_pem})
    wait_for(lambda: replica.answers("/readyz"))

    registration = install.read(install.registration)
    assert [entry["name"] for entry in registration["webhooks"]] == [entry["name"] for entry in wiped]
    (ours,) = (each for each in registration["metadata"]["managedFields"] if each["manager"] == "gpu-admission")
    assert list(ours["fieldsV1"]) == ["f:webhooks"]
    assert all(owned == {"f:clientConfig": {"f:caBundle": {}}} for owned in ours["fieldsV1"]["f:webhooks"].values())


def test_a_ca_rotation_survives_a_replica_killed_at_each_step(install):
    """Each replica takes one step, and dies before the next."""

    def has_switched(keyring):
        return issuer_of(keyring.leaf, keyring.bundle) == keyring.authority.certificate

    (first,) = install.start(1)
    old = wait_for(install.agrees).authority.certificate
    with install.losing_no_admission():
        install.rotate("ca")
        assert wait_for(install.agrees).retiring == (old,)
        assert not has_switched(install.keyring())

        (second,) = install.start(1)
        install.kill(first)
        with install.settled():
            wait_for(lambda: has_switched(install.keyring()), what="the switch")
            assert wait_for(install.agrees).retiring == (old,)

        (third,) = install.start(1)
        install.kill(second)
        with install.settled(OVERLAP):
            wait_for(lambda: not install.keyring().retiring, what="the drop")

        install.start(1)
        wait_for(lambda: third.logged("certificates changed"))
        install.kill(third)
        assert old not in wait_for(install.agrees).bundle
    steps = [[entry["step"] for entry in each.logged("certificates changed")] for each in (first, second, third)]
    assert steps == [["issued", "added a new CA"], ["switched to the new CA"], ["dropped the old CA"]]
