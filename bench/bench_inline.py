"""What `inline` costs beside `init`, on a real node: the bytes delivered, and the wait for the workload's start."""

import tempfile
import time
from datetime import datetime
from pathlib import Path
from statistics import median

from bench.measure import Result
from tests.node.installs import ENFORCE, helm_install, temporary_namespace, wait_until_patching
from tests.node.node import Node
from tests.node.product_image import product_image
from tests.support.control_plane import stored
from tests.support.pods import container, pod, runtime_class

ROUNDS = 8
SIZE = "find /.gpu-admission -type f -exec cat {} + | wc -c"


def results():
    with tempfile.TemporaryDirectory() as directory, Node(Path(directory)) as node:
        stored(node.create(runtime_class()))
        node.import_image(product_image())
        helm_install(node)
        wait_until_patching(node)
        with temporary_namespace(node, ENFORCE) as namespace:
            size = int(_run(node, namespace, "inline", "size", "sh", "-c", SIZE)[1])  # which also warms the node
            seconds = {"init": [], "inline": []}
            for turn in range(ROUNDS):
                for placement in sorted(seconds, reverse=bool(turn % 2)):
                    seconds[placement].append(_run(node, namespace, placement, f"{placement}-{turn}", "echo", "up")[0])
    init, inline = median(seconds["init"]), median(seconds["inline"])
    yield Result("inline, delivered", size / 1e6, "MB", 20, "as the workload sees it")
    basis = f"pod creation to the workload's first output: {inline:.2f} s against {init:.2f} s, medians of {ROUNDS}"
    yield Result("inline against init, start", inline / init, "x", 1.2, basis)


def _run(node, namespace, placement, name, *command):
    """Seconds from the pod's creation to its workload's one line, by the runtime's timestamp; and that line."""
    annotations = {"gpu-admission/probe": placement}
    wanted = pod(container(gpus=1, command=command), name=name, annotations=annotations, restartPolicy="Never")
    created = time.time()
    ended = node.wait_for_phase(stored(node.create(wanted, namespace)), "Succeeded")
    # Inline, a pass is silent.
    has_passed = "verdict=passed" in node.logs(ended, "cuda-probe") or placement == "inline"
    if not has_passed or "gpu-admission probe:" in node.logs(ended, "app"):
        raise RuntimeError(f"the probe did not pass in {name}, so its time means nothing")
    log = node.api.get(f"{node.path(ended)}/log", params={"container": "app", "timestamps": True}).text
    stamp, line = next(words for words in map(str.split, log.splitlines()) if len(words) == 2)
    return datetime.fromisoformat(stamp).timestamp() - created, line
