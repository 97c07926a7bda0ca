"""What creating a pod costs through a real API server, registered as the chart registers us."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from statistics import median, quantiles

from bench import cel_policy, floors
from bench.load import latencies
from bench.measure import Result, interleaved
from bench.traffic import (
    NAMESPACE,
    add_gpu_node,
    copies,
    prepare,
    require_all,
    reviews_of,
    serving,
    to_api_server,
    to_webhook,
    usual_pod,
)
from tests.support.chart import registered
from tests.support.control_plane import ControlPlane
from tests.support.pods import env_of
from tests.support.tools import KUBERNETES_VERSION, Unavailable
from tests.support.waiting import wait_for

PODS, WARM_UP = 1000, 100
CLIENTS, BURSTS, PODS_A_CLIENT = 16, 10, 20


def results():
    if KUBERNETES_VERSION < "1.34":
        raise Unavailable("the CEL policy needs Kubernetes 1.34")
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        cluster = stack.enter_context(_control_plane(directory, "ours"))
        prepare(cluster)
        add_gpu_node(cluster)
        review = next(reviews_of(cluster, usual_pod()))
        webhook = stack.enter_context(serving(cluster))
        registration = stack.enter_context(registered(cluster, webhook))
        floors.install(stack, cluster, registration, answer=to_webhook(stack, webhook)[0].post(review))
        with _control_plane(directory, "bare") as bare:
            prepare(bare)
            yield _cpu_pods(stack, cluster, bare)

        cel_policy.install(cluster)
        cel = cluster.namespace(cel_policy.LABELS)
        pods = copies(usual_pod())

        def connect(namespace, clients=1):
            return to_api_server(stack, cluster, _pods_in(namespace), clients)

        singles = [connect(namespace)[0] for namespace in (NAMESPACE, floors.REPLAYED, cel)]
        for client in singles:
            wait_for(lambda client=client: _is_patched(client.post(next(pods))), what="a patched pod")
        ratio, basis = _medians(*singles, pods, floor_is="our answer, replayed")
        together = _many_clients({"ours": connect(NAMESPACE, CLIENTS), "cel": connect(cel, CLIENTS)}, pods)
        require_all(webhook, WARM_UP + PODS + BURSTS * CLIENTS * PODS_A_CLIENT, "probe-init")  # we fail open
        calls = webhook.metric("reviews_total") / webhook.metric("reviews_total", outcome="patched")
        yield Result("creating a GPU pod, against a CEL policy", ratio, "x", 1.25, f"{basis}; {calls:.1f} calls a pod")
        yield together


def _cpu_pods(stack, cluster, bare):
    places = (cluster, NAMESPACE), (cluster, floors.UNMATCHED), (bare, NAMESPACE)
    clients = (to_api_server(stack, server, _pods_in(namespace))[0] for server, namespace in places)
    ratio, basis = _medians(*clients, copies(usual_pod(gpus=None)), floor_is="a match condition of `false`")
    return Result("creating a CPU pod, against an API server with no webhook", ratio, "x", 1.1, basis)


def _medians(ours, floor, rival, pods, floor_is):
    clients = {"ours": ours, "floor": floor, "rival": rival}
    calls = {name: lambda client=client: client.post(next(pods)) for name, client in clients.items()}
    ms = {name: median(seconds) * 1000 for name, seconds in interleaved(calls, PODS, WARM_UP).items()}
    basis = f"medians of {PODS:,}; {ms['ours']:.2f} ms against {ms['rival']:.2f} ms"
    return ms["ours"] / ms["rival"], f"{basis}; {floor_is}: {ms['floor'] / ms['rival']:.2f}x"


def _many_clients(pools, pods):
    seconds = {name: [] for name in pools}
    with ThreadPoolExecutor(CLIENTS) as threads:

        def burst(name):
            shares = [list(islice(pods, PODS_A_CLIENT)) for _ in range(CLIENTS)]
            seconds[name] += chain.from_iterable(threads.map(latencies, pools[name], shares))

        interleaved({name: lambda name=name: burst(name) for name in pools}, BURSTS, warm_up=0)
    ours, cel = (quantiles(seconds[name], n=100)[-1] * 1000 for name in ("ours", "cel"))
    basis = f"{len(seconds['ours']):,} pods each, in {BURSTS} bursts; {ours:.0f} ms against {cel:.0f} ms"
    return Result(f"the same, p99 with {CLIENTS} clients", ours / cel, "x", 1.5, basis)


def _control_plane(directory, name):
    return ControlPlane(Path(directory, name), cel_policy.API_SERVER_FLAGS)


def _pods_in(namespace):
    return f"/api/v1/namespaces/{namespace}/pods"


def _is_patched(stored_pod):
    spec = json.loads(stored_pod)["spec"]
    return (
        spec.get("runtimeClassName") == "nvidia"
        and "nvidia.com/gpu" in [toleration["key"] for toleration in spec["tolerations"]]
        and "NVIDIA_DRIVER_CAPABILITIES" in env_of(spec["containers"][0])
        and spec["initContainers"][0]["resources"] == spec["containers"][0]["resources"]
    )
