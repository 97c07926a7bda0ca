"""Clients that connect and then stall, in greater numbers than the server has descriptors, starve nobody."""

import http.client
import json
import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.support.pods import gpu_pod, review
from tests.support.waiting import wait_for
from tests.support.webhook import Webhook

DESCRIPTORS = 200
CROWD = 220
PATIENCE = 60  # only a failing test waits this long; it is less than the server's own 120 s
MIB = 2**20
REVIEW = json.dumps(review(gpu_pod()))
HEAD = b"POST /mutate HTTP/1.1\r\nHost: a\r\n"
SCRAPE = b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n"
STALLS = {
    "no request": b"",
    "half the headers": HEAD + b"X-Slow: ",
    "half a body": HEAD + b"Content-Length: 1000\r\n\r\n{",
    "half a second request": SCRAPE + HEAD + b"X-Slow: ",
}


@contextmanager
def serving(directory, keep_alive=None):
    program = f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({DESCRIPTORS}, {DESCRIPTORS}))\n"
    if keep_alive:
        program += f"from webhook.server import listeners; listeners.KEEP_ALIVE_SECONDS = {keep_alive}\n"
    program += "from webhook.cli.app import main; main()"
    with patch("tests.support.webhook.COMMAND", [sys.executable, "-c", program]), Webhook(directory) as running:
        yield running


@pytest.fixture(scope="module")
def webhook(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("webhook")) as running:
        yield running


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def opened(port, tls=None, send=b""):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=PATIENCE))
            if tls:
                connection = stack.enter_context(tls.wrap_socket(connection, server_hostname="localhost"))
            connection.settimeout(5)
            with suppress(OSError):  # the server may cut it short, or stop reading
                connection.sendall(send)
            return connection

        yield opened


def caller(webhook):
    """Unlike httpx, it fails rather than reconnect when the server has closed its connection."""
    return http.client.HTTPSConnection("127.0.0.1", webhook.port, context=webhook.trust(), timeout=PATIENCE)


def is_patched(connection, body=REVIEW):
    connection.request("POST", "/mutate", body)
    return "patch" in json.load(connection.getresponse())["response"]


@contextmanager
def nobody_starves(webhook):
    idle, new = caller(webhook), caller(webhook)
    probe = http.client.HTTPConnection("127.0.0.1", webhook.metrics_port, timeout=PATIENCE)
    assert is_patched(idle)
    yield
    probe.request("GET", "/readyz")
    assert probe.getresponse().read() == b"ok\n"
    assert is_patched(new)
    assert is_patched(idle)
    for connection in (idle, new, probe):
        connection.close()


def is_cut(connection):
    connection.settimeout(0.001)
    try:
        while connection.recv(MIB):
            pass
    except OSError as error:
        return not isinstance(error, TimeoutError)
    return True


@pytest.mark.parametrize("start", [b"", b"\x16\x03\x01"], ids=["silent", "half a hello"])
def test_clients_that_never_shake_hands_starve_nobody(webhook, connect, start):
    with nobody_starves(webhook):
        for _ in range(CROWD):
            connect(webhook.port, send=start)


@pytest.mark.parametrize("stall", STALLS)
def test_clients_that_stall_on_every_port_starve_nobody(webhook, connect, stall):
    tls = webhook.trust()
    with nobody_starves(webhook):
        for _ in range(CROWD):
            connect(webhook.port, tls, STALLS[stall])
            connect(webhook.metrics_port, send=STALLS[stall])
            connect(webhook.secure_port, tls, STALLS[stall])


def test_scrapers_that_never_read_starve_nobody(webhook, connect):
    with nobody_starves(webhook):
        for _ in range(CROWD):
            connect(webhook.metrics_port, send=SCRAPE)


@pytest.mark.parametrize(
    "start",
    [HEAD + b"Content-Length: %d\r\n\r\n" % (40 * MIB) + b" " * (30 * MIB), HEAD + b"a:b\r\n" * MIB, SCRAPE * 50_000],
    ids=["bodies", "headers", "requests whose answers are never read"],
)
def test_unfinished_requests_cannot_fill_the_memory(webhook, connect, start):
    status = Path(f"/proc/{webhook.daemon.process.pid}/status")
    if not status.exists():
        pytest.skip("needs Linux's /proc")
    with nobody_starves(webhook):
        for _ in range(20):
            connect(webhook.port, webhook.trust(), start)
    assert int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 < 512 * MIB  # the chart's limit


def test_the_largest_review_still_passes_again_and_again(webhook):
    connection = caller(webhook)
    for _ in range(3):
        assert is_patched(connection, REVIEW.ljust(40 * MIB))


def test_dripping_buys_no_time_but_finished_requests_do(tmp_path, connect):
    # On Python 3.13 a failed TLS write can resurface in the same thread's next read, of any socket.
    with serving(tmp_path, keep_alive=5) as webhook, ThreadPoolExecutor(1) as other_thread:
        busy = caller(webhook)  # it is the oldest, so it would be the first to go if its requests bought no time

        def stalled(*arguments):
            assert is_patched(busy)
            return connect(*arguments)

        def all_are_cut():
            assert is_patched(busy)
            for connection in dripping:
                with suppress(OSError):
                    other_thread.submit(connection.send, b" ").result()
            return all(map(is_cut, silent + dripping))

        ports = [(webhook.port, webhook.trust()), (webhook.metrics_port, None)]
        silent = [stalled(webhook.port), *(stalled(*port) for port in ports)]
        dripping = [stalled(*port, start) for port in ports for start in STALLS.values() if start]
        wait_for(all_are_cut, PATIENCE, "the server to cut every stalled connection", interval=0.1)
        assert is_patched(busy)
