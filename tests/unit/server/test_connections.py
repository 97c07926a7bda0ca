"""Certificates from files, client certificates, and shutting down."""

import signal
import socket
import ssl
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.pods import gpu_pod, review
from tests.support.waiting import wait_for
from tests.support.webhook import Webhook, new_pair
from webhook.pki.certificates import KeyPair


def served(webhook):
    with (
        socket.create_connection(("127.0.0.1", webhook.port)) as plain,
        webhook.trust().wrap_socket(plain, server_hostname="127.0.0.1") as secure,
    ):
        return x509.load_der_x509_certificate(secure.getpeercert(binary_form=True))


def test_a_half_written_pair_leaves_the_last_good_one_until_it_is_whole(webhook):
    old, (_, new) = served(webhook), new_pair(webhook.authority)
    for failures, written in enumerate((new.certificate_pem[:200], new.certificate_pem), 1):  # cut short; no key yet
        webhook.cert_file.write_bytes(written)
        wait_for(lambda n=failures: webhook.metric("reload_failures_total", file="certificate") == n)
        assert served(webhook) == old
    webhook.key_file.write_bytes(new.key_pem)
    wait_for(lambda: served(webhook) == new.certificate, timeout=10)


def client_context(webhook, authority, path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=kube-apiserver")
    builder = x509.CertificateBuilder(authority.certificate.subject, name, key.public_key(), 1)
    builder = builder.not_valid_before(now - timedelta(hours=1)).not_valid_after(now + timedelta(hours=1))
    pair = KeyPair(builder.sign(authority.key, hashes.SHA256()), key)
    path.write_bytes(pair.certificate_pem + pair.key_pem)
    context = webhook.trust()
    context.load_cert_chain(path)
    return context


def post_anew(webhook, context):
    with httpx.Client(verify=context, trust_env=False) as client:
        return client.post(f"https://127.0.0.1:{webhook.port}/mutate", json=review(gpu_pod()))


def test_a_client_ca_admits_only_its_own_clients(tmp_path):
    (ours, _), (theirs, _) = new_pair(), new_pair()
    (tmp_path / "client-ca").write_bytes(ours.certificate_pem)
    with Webhook(tmp_path, "--client-ca-file", tmp_path / "client-ca") as webhook:
        assert post_anew(webhook, client_context(webhook, ours, tmp_path / "ours")).is_success
        for stranger in (webhook.trust(), client_context(webhook, theirs, tmp_path / "theirs")):
            with pytest.raises((httpx.TransportError, ssl.SSLError)):
                post_anew(webhook, stranger)


@pytest.mark.parametrize("seconds", [3, 0], ids=["draining", "proof-that-without-it-the-call-is-lost"])
def test_a_call_that_arrives_after_sigterm_is_answered(tmp_path, seconds):
    with Webhook(tmp_path, f"--drain-seconds={seconds}") as webhook:
        webhook.daemon.process.send_signal(signal.SIGTERM)
        wait_for(lambda: not webhook.answers("/readyz"))

        def outcome():
            try:
                return post_anew(webhook, webhook.trust()).headers.get("connection")
            except httpx.TransportError:
                return "lost"

        if seconds:
            assert wait_for(outcome) == "close"
        else:  # one call can still get in as the port closes
            wait_for(lambda: outcome() == "lost")
        assert webhook.daemon.process.wait(timeout=30) == 0
