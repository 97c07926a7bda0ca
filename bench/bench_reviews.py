"""One `serve` process over TLS: its rate, how a review's time grows with the pod, and whether it leaks."""

import tempfile
from contextlib import ExitStack
from itertools import islice
from statistics import median

from bench.load import saturate
from bench.measure import Result, interleaved
from bench.traffic import (
    add_gpu_node,
    idle_handler,
    memory_mib,
    prepare,
    require_all,
    reviews_of,
    serving,
    to_webhook,
    usual_pod,
)
from tests.support.control_plane import ControlPlane

CLIENTS = 16
BURSTS, BURST = 30, 1000
GROWTH_ROUNDS = 1000
RECORDED = 0.29  # the ratio of reviews a second that a change should not lower
EARLY, LATE = 1000, 100_000


def results():
    with tempfile.TemporaryDirectory() as directory, ControlPlane(directory) as cluster, ExitStack() as stack:
        prepare(cluster)
        add_gpu_node(cluster)
        usual = reviews_of(cluster, usual_pod())
        large = reviews_of(cluster, usual_pod(containers=10, variables=80))
        webhook = stack.enter_context(serving(cluster))
        ours, empty = to_webhook(stack, webhook, CLIENTS), to_webhook(stack, idle_handler(stack, cluster), CLIENTS)

        saturate(ours, islice(usual, EARLY))
        early = memory_mib(webhook, "VmRSS")
        rate = _rate(ours, empty, usual)
        saturate(ours, islice(usual, LATE - int(webhook.metric("reviews_total"))))
        late = memory_mib(webhook, "VmRSS")
        growth = _growth(ours[0], large, usual)
        require_all(webhook, LATE + 2 * GROWTH_ROUNDS, "runtime-class-missing", "probe-inline")
    yield rate
    yield growth
    basis = f"resident; {late:.1f} MiB against {early:.1f} MiB"
    yield Result(f"memory after {LATE:,} reviews, against after {EARLY:,}", late / early, "x", 1.1, basis)


def _rate(ours, empty, reviews):
    def burst(pool):
        return lambda: saturate(pool, islice(reviews, BURST))

    seconds = interleaved({"ours": burst(ours), "empty": burst(empty)}, BURSTS)
    rate, most = (BURST / median(each) for each in seconds.values())
    basis = f"medians of {BURSTS} bursts of {BURST:,} on {CLIENTS} connections; {rate:,.0f} against {most:,.0f}"
    return Result(
        "reviews a second, against an empty FastAPI handler",
        rate / most,
        "x",
        None,
        f"{basis}; {RECORDED}x is on record",
    )


def _growth(connection, large, usual):
    rivals = {"large": lambda: connection.post(next(large)), "usual": lambda: connection.post(next(usual))}
    slow, quick = (median(seconds) * 1000 for seconds in interleaved(rivals, GROWTH_ROUNDS).values())
    basis = f"medians of {GROWTH_ROUNDS:,} round trips; {slow:.2f} ms against {quick:.2f} ms"
    return Result("a review of ten times the containers, each with ten times the env", slow / quick, "x", 12, basis)
