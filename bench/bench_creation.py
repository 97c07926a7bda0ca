"""What creating a pod costs through a real API server, registered as the chart registers us."""

import json
import re
import tempfile
from base64 import b64decode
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

RUNS, PODS, WARM_UP = 5, 500, 20
# Against the floors, which are what the API server spends on any webhook like ours.
GPU_POD_TARGET, CPU_POD_TARGET = 1.05, 1.03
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
        answer = to_webhook(stack, webhook)[0].post(review)
        floors.install(stack, cluster, registration, answer)
        with _control_plane(directory, "bare") as bare:
            prepare(bare)
            yield from _cpu_pods(stack, cluster, bare)

        basic = cel_policy.install_basic(cluster)
        fair = cel_policy.install_fair(cluster, json.loads(b64decode(json.loads(answer)["response"]["patch"])))
        pods = copies(usual_pod())

        def connect(namespace, clients=1):
            return to_api_server(stack, cluster, _pods_in(namespace), clients)

        namespaces = {"ours": NAMESPACE, "floor": floors.REPLAYED, "fair": fair, "basic": basic}
        singles = {name: connect(namespace)[0] for name, namespace in namespaces.items()}
        for client in singles.values():
            wait_for(lambda client=client: _is_patched(client.post(next(pods))), what="a patched pod")
        _require_same_pod(singles["ours"], singles["fair"], next(pods))
        runs = _runs(singles, pods)
        together = _many_clients({"ours": connect(NAMESPACE, CLIENTS), "cel": connect(fair, CLIENTS)}, pods)
        require_all(webhook, RUNS * (WARM_UP + PODS) + BURSTS * CLIENTS * PODS_A_CLIENT, "probe-inline")  # we fail open
        calls = webhook.metric("reviews_total") / webhook.metric("reviews_total", outcome="patched")
        yield _ratio("creating a GPU pod, against a server that replays our answer", runs, "floor", GPU_POD_TARGET)
        yield _ratio("creating a GPU pod, against the same patch in CEL", runs, "fair")
        yield _ratio("creating a GPU pod, against a CEL policy of four small patches", runs, "basic")
        yield Result("calls to the webhook for a GPU pod", calls, "calls", None, "by the webhook's own counters")
        yield together


def _cpu_pods(stack, cluster, bare):
    places = {"ours": (cluster, NAMESPACE), "floor": (cluster, floors.UNMATCHED), "bare": (bare, NAMESPACE)}
    clients = {name: to_api_server(stack, server, _pods_in(where))[0] for name, (server, where) in places.items()}
    runs = _runs(clients, copies(usual_pod(gpus=None)))
    yield _ratio("creating a CPU pod, against a match condition of `false`", runs, "floor", CPU_POD_TARGET)
    yield _ratio("creating a CPU pod, against an API server with no webhook", runs, "bare")


def _runs(clients, pods):
    """Each client's median milliseconds in each run. All the runs use the same servers."""
    calls = {name: lambda client=client: client.post(next(pods)) for name, client in clients.items()}
    return [
        {name: median(seconds) * 1000 for name, seconds in interleaved(calls, PODS, WARM_UP).items()}
        for _ in range(RUNS)
    ]


def _ratio(what, runs, rival, target=None):
    ratios = sorted(ms["ours"] / ms[rival] for ms in runs)
    ours, theirs = (median(ms[name] for ms in runs) for name in ("ours", rival))
    spread = f"median of {RUNS} runs of {PODS:,} pods, from {ratios[0]:.3f}x to {ratios[-1]:.3f}x"
    return Result(what, median(ratios), "x", target, f"{spread}; {ours:.2f} ms against {theirs:.2f} ms")


def _require_same_pod(ours, theirs, pod):
    """Raise unless both store the same pod, apart from the random name of the token's volume."""
    stored = [json.loads(re.sub(rb"kube-api-access-\w+", b"token", client.post(pod))) for client in (ours, theirs)]
    first, second = ((it["spec"], it["metadata"]["labels"], it["metadata"]["annotations"]) for it in stored)
    if first != second:
        raise RuntimeError(f"the fair policy stores {second}, and we store {first}")


def _many_clients(pools, pods):
    seconds = {name: [] for name in pools}
    with ThreadPoolExecutor(CLIENTS) as threads:

        def burst(name):
            shares = [list(islice(pods, PODS_A_CLIENT)) for _ in range(CLIENTS)]
            seconds[name] += chain.from_iterable(threads.map(latencies, pools[name], shares))

        interleaved({name: lambda name=name: burst(name) for name in pools}, BURSTS, warm_up=0)
    ours, cel = (quantiles(seconds[name], n=100)[-1] * 1000 for name in ("ours", "cel"))
    basis = f"{len(seconds['ours']):,} pods each, in {BURSTS} bursts; {ours:.0f} ms against {cel:.0f} ms"
    return Result(
        f"creating a GPU pod, p99 with {CLIENTS} clients, against the same patch in CEL", ours / cel, "x", 1.5, basis
    )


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
        and spec["initContainers"][0]["name"] == "cuda-probe"
    )
