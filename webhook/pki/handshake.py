"""Whether a client with a given caBundle would accept what we serve, found by a TLS handshake in memory.

The API server verifies with Go's TLS library, so the client here follows Go's rules where OpenSSL's defaults differ.
"""

import re
import ssl
from contextlib import suppress

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
_ROUND_TRIPS = 3  # the server's certificate arrives in the first, or the second if it asks for another key share


def why_rejected(server: ssl.SSLContext, bundle_pem: bytes, host: str) -> str | None:
    """Returns None if the certificate is accepted."""
    client = _client(bundle_pem)
    if not client.cert_store_stats()["x509"]:
        return "the caBundle holds no certificate"
    to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = client.wrap_bio(to_client, to_server, server_hostname=host), server.wrap_bio(to_server, to_client, True)
    try:
        for end in ends * _ROUND_TRIPS:
            with suppress(ssl.SSLWantReadError):
                end.do_handshake()
    except ssl.SSLCertVerificationError as error:
        return str(error.verify_message)
    except ssl.SSLError:  # the server wants a client certificate; by then the client has accepted ours
        pass
    return None


def _client(bundle_pem: bytes) -> ssl.SSLContext:
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN  # Go trusts an intermediate or a leaf that is in the bundle
    client.hostname_checks_common_name = False
    client.set_ciphers("DEFAULT:@SECLEVEL=1")  # Go takes a CA with a 1024-bit key
    for block in _CERTIFICATE.findall(bundle_pem):
        with suppress(ssl.SSLError):  # Go skips a block that it cannot read
            client.load_verify_locations(cadata=block.decode())
    return client
