"""Which answers are retried, and for how long. tests/cluster/test_connecting.py has the real API server's 429."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.credentials import write_kubeconfig
from webhook.kube.client.api import ClusterError
from webhook.kube.client.connection import connect


@pytest.mark.parametrize(
    ("status", "header", "waits"),
    [
        (429, "1", [1] * 10),
        (500, "0", [0] * 10),
        (503, "12", [12, 12, 6]),
        (429, "9" * 400, [30]),
        (429, None, []),
        (429, "-1", []),
        (503, "Fri, 31 Dec 2100 23:59:59 GMT", []),
        (403, "1", []),
    ],
    ids=lambda value: str(value)[:12],
)
def test_retries_are_bounded_in_number_and_time(tmp_path, monkeypatch, status, header, waits):
    bodies, slept = [], []

    class Busy(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(status)
            if header:
                self.send_header("Retry-After", header)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        api = connect(write_kubeconfig(tmp_path / "config", f"http://127.0.0.1:{server.server_port}", "", "token"))
        monkeypatch.setattr("webhook.kube.client.api.time", type("Clock", (), {"sleep": slept.append}), raising=False)
        with pytest.raises(ClusterError) as error:
            api.create("/things", {"a": 1})
        server.shutdown()
    assert (error.value.status, slept, bodies) == (status, waits, [b'{"a":1}'] * (len(waits) + 1))
