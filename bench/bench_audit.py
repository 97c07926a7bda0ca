"""`audit` over a large cluster holds one page of pods at a time."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench.measure import Result, peak_mib
from tests.support.control_plane import ControlPlane, stored
from tests.support.pods import example
from tests.support.webhook import COMMAND

PODS = 10_000
PODS_AN_OWNER = 10


def results() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder, ControlPlane(folder) as cluster:
        namespace, template = cluster.namespace(), example("training")

        def create(number: int) -> None:
            name = f"job-{number // PODS_AN_OWNER}"
            owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": name, "controller": True}
            metadata = {"name": f"pod-{number}", "ownerReferences": [owner]}
            stored(cluster.create(template | {"metadata": metadata}, namespace))

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(create, range(PODS)))
        peak = peak_mib([*COMMAND, "audit", "-A", "-o", "json", f"--kubeconfig={cluster.kubeconfig}"])
    yield Result("audit of 10,000 pods, peak memory", peak, "MiB", 150, "all GPU pods, of 1,000 owners")
