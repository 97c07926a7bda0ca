"""A load client for loopback: keep-alive TLS sockets and a C parser, so that the server is the limit."""

import socket
import ssl
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from itertools import cycle

from httptools import HttpResponseParser

_TIMEOUT_SECONDS = 60


class Connection:
    """Posts JSON to one path. Any answer but a success raises, since errors are quick and would flatter."""

    def __init__(self, port: int, trust: ssl.SSLContext, path: str, headers: Mapping[str, str] | None = None):
        plain = socket.create_connection(("127.0.0.1", port), _TIMEOUT_SECONDS)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = trust.wrap_socket(plain, server_hostname="127.0.0.1")
        fields = {"Host": "127.0.0.1", "Content-Type": "application/json", **(headers or {})}
        self._head = "\r\n".join([f"POST {path} HTTP/1.1", *map(": ".join, fields.items())]).encode()
        self._parser = HttpResponseParser(self)
        self._body, self._is_complete = b"", False

    def close(self) -> None:
        self._socket.close()

    def post(self, body: bytes) -> bytes:
        self.send(body)
        return self.receive()

    def send(self, body: bytes) -> None:
        self._socket.sendall(b"%b\r\nContent-Length: %d\r\n\r\n%b" % (self._head, len(body), body))

    def receive(self) -> bytes:
        self._body, self._is_complete = b"", False
        while not self._is_complete:
            if not (data := self._socket.recv(2**16)):
                raise ConnectionError("the server closed the connection")
            self._parser.feed_data(data)
        if self._parser.get_status_code() not in (200, 201):
            raise RuntimeError(f"status {self._parser.get_status_code()}: {self._body[:500]!r}")
        return self._body

    def on_body(self, data: bytes) -> None:
        self._body += data

    def on_message_complete(self) -> None:
        self._is_complete = True


def connections(stack, count, *where) -> list[Connection]:
    return [stack.enter_context(closing(Connection(*where))) for _ in range(count)]


def saturate(pool: Sequence[Connection], bodies: Iterable[bytes]) -> None:
    """Post them all from one thread, with a request in flight on every connection."""
    busy = set()
    for connection, body in zip(cycle(pool), bodies):
        if connection in busy:
            connection.receive()
        connection.send(body)
        busy.add(connection)
    for connection in busy:
        connection.receive()


def latencies(connection: Connection, bodies: Iterable[bytes]) -> list[float]:
    seconds = []
    for body in bodies:
        started = time.perf_counter()
        connection.post(body)
        seconds.append(time.perf_counter() - started)
    return seconds
