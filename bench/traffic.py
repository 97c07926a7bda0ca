"""The pods and reviews that the webhook's benchmarks send. No two are alike, so no cache could help."""

import json
import ssl
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

from bench.load import connections
from tests.support.chart import registered
from tests.support.control_plane import stored
from tests.support.pods import container, pod, runtime_class
from tests.support.processes import Daemon
from tests.support.webhook import Webhook

NAMESPACE = "enforced"
_SERIAL = "serial-number"  # stands in a template wherever the copies differ
_serials = count()


def usual_pod(*, gpus=1, containers=1, variables=8, **spec):
    """A training job. Containers after the first ask for no GPU."""

    def one(number):
        env = {"RUN_ID": _SERIAL} | {f"SETTING_{each}": f"value-{each}" for each in range(1, variables)}
        resources = {"requests": {"cpu": "2", "memory": "8Gi"}, "limits": {"memory": "8Gi"}}
        command = ["python", "train.py"]
        return container(f"app-{number}", None if number else gpus, env, command=command, resources=resources)

    built = pod(*map(one, range(containers)), name=_SERIAL, restartPolicy="Never", **spec)
    built["metadata"]["labels"] = {"app": "train", "team": "vision"}
    return built


def copies(template) -> Iterator[bytes]:
    body = template if isinstance(template, bytes) else json.dumps(template).encode()
    return (body.replace(_SERIAL.encode(), b"%013d" % serial) for serial in _serials)


def prepare(cluster):
    stored(cluster.create(runtime_class()))
    cluster.namespace({"gpu-admission/mode": "enforce"}, NAMESPACE)


def add_gpu_node(cluster):
    """One that takes the usual pod, which otherwise draws a warning."""
    cluster.node(resources={"nvidia.com/gpu": 8})


def to_api_server(stack, cluster, path, clients=1):
    trust = ssl.create_default_context(cafile=cluster.ca_file)
    headers = {"Authorization": cluster.api.headers["Authorization"]}
    return connections(stack, clients, cluster.api.base_url.port, trust, path, headers)


def to_webhook(stack, webhook, clients=1):
    return connections(stack, clients, webhook.port, webhook.trust(), "/mutate")


def reviews_of(cluster, wanted) -> Iterator[bytes]:
    """Copies of the review that the API server sends for a pod, through the chart's registration."""
    captured = []

    class Recorder(BaseHTTPRequestHandler):
        def do_POST(self):
            captured.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_error(503)  # the registration fails open

        def log_message(self, *_):
            pass

    identity = Webhook(cluster.directory / "recorder")  # for its port and certificate; it is never started
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(identity.cert_file, identity.key_file)
    with ThreadingHTTPServer(("127.0.0.1", identity.port), Recorder) as server, registered(cluster, identity):
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        stored(cluster.create(wanted, NAMESPACE, dry_run=True))
    uid = json.loads(captured[0])["request"]["uid"]
    review = captured[0].replace(uid.encode(), (uid[: -len(_SERIAL)] + _SERIAL).encode())
    return copies(review.replace(b'"dryRun":true', b'"dryRun":false'))


def serving(cluster):
    """`serve` as it runs in a cluster: following the facts, with its log going to a file and its metrics on."""
    return Webhook(cluster.directory / "webhook", f"--kubeconfig={cluster.kubeconfig}")


def idle_handler(stack, cluster, answer=b"{}"):
    rival = Webhook(cluster.directory / "idle")
    arguments = map(str, (rival.port, rival.metrics_port, rival.cert_file, rival.key_file, answer.decode()))
    rival.daemon = Daemon([sys.executable, "-m", "bench.idle_handler", *arguments], rival.directory / "log")
    stack.push(rival)
    rival.daemon.wait_until(lambda: rival.answers("/readyz"))
    return rival


def require_all(webhook, reviews, *codes):
    """Raise unless the webhook has patched that many pods, and found these codes in each."""
    counts = {"patched": webhook.metric("reviews_total", outcome="patched")}
    counts |= {code: webhook.metric("findings_total", code=code) for code in codes}
    if min(counts.values()) < reviews:
        raise RuntimeError(f"of {reviews} reviews only {counts}, so their time means nothing")


def memory_mib(webhook, field):
    """VmRSS, the resident memory now, or VmHWM, its peak."""
    with Path(f"/proc/{webhook.daemon.process.pid}/status").open() as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024
