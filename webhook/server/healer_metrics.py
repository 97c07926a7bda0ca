"""The healer's metrics. They have a registry of their own, so that it does not look like an idle webhook."""

import collections

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

from webhook.healing.world import World
from webhook.server import metrics
from webhook.server.metrics import LiveGauge


class HealerMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._held = LiveGauge(
            "gpu_admission_gpus_held", "GPUs that failed our trial.", ["node", "gpu", "code"], self.registry
        )
        self._tainted = LiveGauge(
            "gpu_admission_nodes_tainted", "1 for a node that has our taint.", ["node"], self.registry
        )
        paused = "1 while more nodes are suspect than healing.maxNodesPercent allows it to act on."
        self._paused = Gauge("gpu_admission_healer_paused", paused, registry=self.registry)
        self._sweeps = Counter("gpu_admission_sweeps_total", "Sweeps that this healer began.", registry=self.registry)
        self._evictions = Counter(
            "gpu_admission_evictions_total", "Stuck pods that it tried to evict.", ["outcome"], registry=self.registry
        )
        for outcome in ("evicted", "refused"):
            self._evictions.labels(outcome)
        for collector in (metrics.WATCH_HEALTHY, metrics.RELOAD_OK, metrics.RELOAD_FAILURES, metrics.EVENTS):
            self.registry.register(collector)
        self.registry.register(metrics.UNREADABLE_OBJECTS)
        ProcessCollector(registry=self.registry)

    def saw(self, world: World, passed_over: list[str]) -> None:
        holds = [(it.node, it.gpu, it.code) for it in world.trials if it.state == "held" and not it.is_leaving]
        self._held.source = lambda: collections.Counter(holds)
        self._tainted.source = lambda: {(node.name,): 1 for node in world.nodes.values() if node.is_tainted}
        self._paused.set(bool(passed_over))

    def swept(self) -> None:
        self._sweeps.inc()

    def evicted(self, outcome: str) -> None:
        self._evictions.labels(outcome).inc()
