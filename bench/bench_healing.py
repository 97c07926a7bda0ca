"""One broken GPU of eight on a real node, with and without healing; and the healer's memory in the largest cluster."""

import json
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import orjson

from bench.bench_facts import KEEP_NODES_AS_WRITTEN, LARGE, bulky_node
from bench.load import saturate
from bench.measure import Result
from bench.traffic import memory_mib, to_api_server
from tests.node import healing
from tests.node.healing import ECC, EVERYTHING, eventually, trials
from tests.node.installs import ENFORCE, helm_install, temporary_namespace, wait_until_patching
from tests.node.node import Node
from tests.node.product_image import product_image
from tests.support.chart import NAMESPACE
from tests.support.control_plane import ControlPlane, stored
from tests.support.pods import container, pod, runtime_class
from tests.support.processes import Daemon
from tests.support.webhook import COMMAND
from webhook.healing.trial_pods import HEALER

PODS = 70
ROUNDS_WATCHED_SECONDS = 10


def results():
    with tempfile.TemporaryDirectory() as directory, Node(Path(directory), gpus=8) as node:
        stored(node.create(runtime_class()))
        node.import_image(product_image())
        helm_install(node, {"replicas": 1})
        wait_until_patching(node)
        without, _ = _queue(node)
        helm_install(node, {"replicas": 1, "config": {"healing": EVERYTHING}})
        failed, withdrawn = _queue(node)
        _start_afresh(node)
        seconds = _five_of_five(node)
    yield Result(
        "failed pods with healing, against without", failed / without, "x", 0.5, f"{failed} and {without} of {PODS}"
    )
    yield Result("GPUs withdrawn by healing", withdrawn, "GPUs", 1, "none without healing; a taint would withdraw 8")
    yield Result("a Deployment of five, one on the broken GPU, to 5/5", seconds, "s", 90, "trials at their real pace")
    yield _memory()


def _queue(node):
    """How many of a queue of short pods fail, and how many GPUs are held at its end."""
    with temporary_namespace(node, ENFORCE) as namespace, node.gpu_fault(env=ECC, on_gpus=["GPU-3"]):
        for number in range(PODS):
            work = pod(container(gpus=1, command=["sleep", "3"]), name=f"work-{number}", restartPolicy="Never")
            stored(node.create(work, namespace))

        def phases():
            return [each["status"]["phase"] for each in node.pods(namespace)]

        eventually(lambda: set(phases()) <= {"Succeeded", "Failed"}, "the queue to drain", timeout=900)
        return phases().count("Failed"), len(trials(node, "held"))


def _start_afresh(node):
    """With no trial, and a healer that remembers none."""
    for replicas in (0, 1):
        node.kubectl("scale", f"deployment/{HEALER}", "-n", NAMESPACE, f"--replicas={replicas}")
        if not replicas:
            eventually(lambda: not any(HEALER in it["metadata"]["name"] for it in node.pods(NAMESPACE)), "its end")
            healing.release_all(node)
    node.kubectl("rollout", "status", f"deployment/{HEALER}", "-n", NAMESPACE)


def _five_of_five(node):
    with temporary_namespace(node, ENFORCE) as namespace:
        occupant, (broken, *_) = healing.occupy(node, namespace, 3)
        with node.gpu_fault(env=ECC, on_gpus=[broken]):
            started = time.monotonic()
            work = healing.start_five_on_the_last_five(node, namespace, occupant)
            eventually(lambda: healing.ready(node, work) == 5, "5/5", timeout=900)
            return time.monotonic() - started


def _memory():
    nodes = LARGE[0]
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        cluster = stack.enter_context(ControlPlane(directory, [KEEP_NODES_AS_WRITTEN]))
        saturate(
            to_api_server(stack, cluster, "/api/v1/nodes", clients=8), map(orjson.dumps, map(bulky_node, range(nodes)))
        )
        config = Path(directory, "config")
        config.write_text(json.dumps({"healing": EVERYTHING}))
        flags = [f"--config={config}", f"--kubeconfig={cluster.kubeconfig}", "--metrics-port=0"]
        healer = Daemon([*COMMAND, "heal", *flags], Path(directory, "healer.log"))
        stack.callback(healer.kill)
        healer.wait_until(lambda: f'"kept": {nodes}' in healer.log.read_text())
        time.sleep(ROUNDS_WATCHED_SECONDS)
        peak = memory_mib(SimpleNamespace(daemon=healer), "VmHWM")
    return Result(
        f"the healer's peak memory with {nodes:,} nodes", peak, "MiB", 200, "listing and several rounds included"
    )
