"""What creating a pod costs through a real API server, registered as the chart registers us."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from statistics import median, quantiles

from bench import cel_policy
from bench.load import latencies
from bench.measure import Result, interleaved
from bench.traffic import NAMESPACE, copies, prepare, require_all, serving, to_api_server, usual_pod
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
        webhook = stack.enter_context(serving(cluster))
        stack.enter_context(registered(cluster, webhook))
        with _control_plane(directory, "bare") as bare:
            prepare(bare)
            yield _cpu_pods(stack, cluster, bare)

        cel_policy.install(cluster)
        paths = {"ours": _pods_in(NAMESPACE), "cel": _pods_in(cluster.namespace(cel_policy.LABELS))}
        pods = copies(usual_pod())

        def connect(clients):
            return {name: to_api_server(stack, cluster, path, clients) for name, path in paths.items()}

        for name, (client,) in connect(1).items():
            wait_for(lambda client=client: _is_patched(client.post(next(pods))), what=f"a pod patched by {name}")
        alone, together = _one_client(connect(1), pods), _many_clients(connect(CLIENTS), pods)
        require_all(webhook, WARM_UP + PODS + BURSTS * CLIENTS * PODS_A_CLIENT, "probe-init")  # we fail open
        calls = webhook.metric("reviews_total") / webhook.metric("reviews_total", outcome="patched")
        yield alone._replace(basis=f"{alone.basis}; {calls:.1f} calls to the webhook a pod")
        yield together


def _cpu_pods(stack, cluster, bare):
    (ours,), (none,) = (to_api_server(stack, each, _pods_in(NAMESPACE)) for each in (cluster, bare))
    ratio, basis = _medians(ours, none, copies(usual_pod(gpus=None)))
    return Result("creating a CPU pod, against an API server with no webhook", ratio, "x", 1.1, basis)


def _one_client(pools, pods):
    ratio, basis = _medians(pools["ours"][0], pools["cel"][0], pods)
    return Result("creating a GPU pod, against a CEL policy", ratio, "x", 1.25, basis)


def _medians(first, second, pods):
    rivals = {"first": lambda: first.post(next(pods)), "second": lambda: second.post(next(pods))}
    ours, theirs = (median(seconds) * 1000 for seconds in interleaved(rivals, PODS, WARM_UP).values())
    return ours / theirs, f"medians of {PODS:,}; {ours:.2f} ms against {theirs:.2f} ms"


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
