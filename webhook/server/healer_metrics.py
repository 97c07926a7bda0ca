"""The healer's metrics. They have a registry of their own, so that it does not look like an idle webhook."""

import collections
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, ProcessCollector
from prometheus_client.core import GaugeMetricFamily

from webhook.healing.world import World
from webhook.server import metrics


class HealerMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._latest: tuple[World, list[str]] = World({}, (), ()), []
        self._sweeps = Counter("gpu_admission_sweeps_total", "Sweeps that this healer began.", registry=self.registry)
        self._evictions = Counter(
            "gpu_admission_evictions_total", "Stuck pods that it tried to evict.", ["outcome"], registry=self.registry
        )
        for outcome in ("evicted", "refused"):
            self._evictions.labels(outcome)
        for collector in (self, metrics.WATCH_HEALTHY, metrics.RELOAD_OK, metrics.RELOAD_FAILURES, metrics.EVENTS):
            self.registry.register(collector)
        self.registry.register(metrics.UNREADABLE_OBJECTS)
        ProcessCollector(registry=self.registry)

    def saw(self, world: World, passed_over: list[str]) -> None:
        self._latest = world, passed_over

    def swept(self) -> None:
        self._sweeps.inc()

    def evicted(self, outcome: str) -> None:
        self._evictions.labels(outcome).inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Made anew for each scrape, so that a GPU that is released leaves no series behind."""
        world, passed_over = self._latest
        held = GaugeMetricFamily(
            "gpu_admission_gpus_held", "GPUs that failed our trial.", labels=["node", "gpu", "code"]
        )
        holds = collections.Counter(
            (it.node, it.gpu, it.code) for it in world.trials if it.state == "held" and not it.is_leaving
        )
        for labels, count in holds.items():
            held.add_metric(labels, count)
        yield held
        tainted = GaugeMetricFamily("gpu_admission_nodes_tainted", "1 for a node that has our taint.", labels=["node"])
        for node in world.nodes.values():
            if node.is_tainted:
                tainted.add_metric([node.name], 1)
        yield tainted
        help_text = "1 while more nodes are suspect than healing.maxNodesPercent allows it to act on."
        yield GaugeMetricFamily("gpu_admission_healer_paused", help_text, value=int(bool(passed_over)))
