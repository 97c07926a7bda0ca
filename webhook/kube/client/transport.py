"""Connections to the API server, plain and websocket, that trust what kubectl trusts.

This module imports the `kubernetes` package, which is slow, so import it only when needed.
"""

import ssl
from collections.abc import Iterable
from typing import Any

import urllib3
from kubernetes.client.rest import RESTClientObject
from kubernetes.stream import ws_client
from urllib3.util import create_urllib3_context


def open_pool(configuration: Any) -> urllib3.PoolManager:
    """The library's connection pool, subclassed because it has no way to accept our TLS context.

    Each connection gets a context of its own, as it does by default: urllib3 loads the certificate files into it on
    connecting, which picks up renewed ones but is not safe while other threads use the context.
    """
    pool: urllib3.PoolManager = RESTClientObject(configuration).pool_manager
    https: Any = pool.pool_classes_by_scheme["https"]  # a SOCKS proxy has classes of its own

    class Connection(https.ConnectionCls):  # type: ignore[misc]
        def connect(self) -> None:
            self.ssl_context = _tls_context(configuration)
            super().connect()

    class Pool(https):  # type: ignore[misc]
        ConnectionCls = Connection

    pool.pool_classes_by_scheme = {**pool.pool_classes_by_scheme, "https": Pool}
    return pool


def open_websocket(configuration: Any, path: str, headers: Iterable[tuple[str, str]]) -> Any:
    """The library's `create_websocket` would send no header but the token, and ignore our TLS context."""
    context = _tls_context(configuration)
    if configuration.ssl_ca_cert:
        context.load_verify_locations(configuration.ssl_ca_cert)
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    url = ws_client.get_websocket_url(configuration.host + path)
    protocols = ("sec-websocket-protocol", f"{ws_client.V5_CHANNEL_PROTOCOL},{ws_client.V4_CHANNEL_PROTOCOL}")
    options = {"header": [f"{name}: {value}" for name, value in (*headers, protocols)]}
    if configuration.proxy or configuration.proxy_headers:
        options = ws_client.websocket_proxycare(options, configuration, url, None)
    socket = ws_client.WebSocket(sslopt={"context": context, "server_hostname": configuration.tls_server_name})
    socket.connect(url, **options)
    return socket


def _tls_context(configuration: Any) -> ssl.SSLContext:
    """It verifies the chain and the name by Go's rules, whatever the version of Python.

    From 3.13 the default is VERIFY_X509_STRICT, which refuses a CA with no keyUsage, as MicroK8s and early EKS made.
    Before 3.13 the default refuses a chain that ends at a trusted intermediate CA.
    """
    context = create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED if configuration.verify_ssl else ssl.CERT_NONE)
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    if configuration.verify_ssl and not configuration.ssl_ca_cert:
        context.load_default_certs()
    return context
