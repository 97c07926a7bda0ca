"""The serving certificate, replaceable while connections are open.

Loading a certificate and key that do not match breaks an SSLContext. So each pair gets a new context, and the
listening context switches every handshake to the latest one that loaded successfully.
"""

import os
import ssl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from webhook.pki.certificates import new_authority, new_leaf
from webhook.server import metrics


class TlsError(Exception):
    """Certificates that cannot be served."""


class ServingCertificate:
    def __init__(self, *, verify_clients: bool = False) -> None:
        self._verify_clients = verify_clients
        self._loading = threading.Lock()  # the pair and the client CA come from different threads
        self._pair: tuple[bytes, bytes] | None = None
        self._client_ca: bytes | None = None
        self._current: ssl.SSLContext | None = None
        self.listening_context = self._new_context()
        # A connection keeps the verify mode of the context that accepted it, so a scraper needs no certificate.
        self.metrics_context = self._new_context()
        self.metrics_context.verify_mode = ssl.CERT_NONE
        self.listening_context.sni_callback = self.metrics_context.sni_callback = self._switch_context

    @property
    def is_loaded(self) -> bool:
        return self._current is not None

    def use_pair(self, certificate_pem: bytes, key_pem: bytes) -> None:
        with self._loading:
            if (certificate_pem, key_pem) != self._pair:
                self._load((certificate_pem, key_pem), self._client_ca)

    def use_throwaway(self, host: str | None, lifetime: timedelta) -> bytes:
        """Serve a certificate from a new CA, and return that CA's."""
        now = datetime.now(UTC)
        authority = new_authority(now, lifetime)
        hosts = dict.fromkeys(["localhost", "127.0.0.1", "::1", host or "localhost"])
        leaf = new_leaf(authority, list(hosts), now, lifetime)
        self.use_pair(leaf.certificate_pem, leaf.key_pem)
        return authority.certificate_pem

    def use_client_ca(self, ca_pem: bytes) -> None:
        with self._loading:
            self._load(self._pair, ca_pem)

    def _load(self, pair: tuple[bytes, bytes] | None, client_ca: bytes | None) -> None:
        context = self._new_context()
        if client_ca is not None:
            with _as_tls_error("the client CA file holds no usable certificate"):
                for authority in x509.load_pem_x509_certificates(client_ca):
                    context.load_verify_locations(cadata=authority.public_bytes(Encoding.DER))
        if pair is not None:
            with _as_tls_error("the TLS certificate and key are not a complete, matching, unencrypted PEM pair"):
                leaf = x509.load_pem_x509_certificates(pair[0])[0]
                with _as_file(b"\n".join(pair)) as path:
                    context.load_cert_chain(path, password="")  # or OpenSSL would prompt for one
            self._current = context
            metrics.CERTIFICATE_EXPIRY.set(leaf.not_valid_after_utc.timestamp())
        self._pair, self._client_ca = pair, client_ca

    def _new_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.verify_mode = ssl.CERT_REQUIRED if self._verify_clients else ssl.CERT_NONE
        return context

    def _switch_context(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        if self._current is not None:
            connection.context = self._current


@contextmanager
def _as_tls_error(problem: str) -> Iterator[None]:
    try:
        yield
    except (ssl.SSLError, ValueError) as error:
        reason = getattr(error, "reason", None)
        raise TlsError(f"{problem} ({reason})" if reason else problem) from None


@contextmanager
def _as_file(data: bytes) -> Iterator[Path]:
    """`ssl` loads keys only from a path. On Linux this file is in memory, so a read-only file system is fine."""
    if hasattr(os, "memfd_create") and Path("/proc/self/fd").is_dir():
        with os.fdopen(os.memfd_create("tls"), "wb", buffering=0) as file:
            file.write(data)
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "tls.pem")
            path.write_bytes(data)
            yield path
