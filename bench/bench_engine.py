"""CPU time: a second pass against a first, and how a review grows with the pod."""

import asyncio
import json
import tempfile
import time
from statistics import median

import orjson

from bench.measure import Result, interleaved
from bench.traffic import NAMESPACE, prepare, reviews_of, usual_pod
from tests.support.control_plane import ControlPlane, stored
from tests.support.pods import container, pod, review
from webhook.policy.cluster.facts import Facts, RuntimeClass
from webhook.policy.cluster.node_index import LabelledNode, NodeShape
from webhook.policy.config import Config
from webhook.policy.engine import decide
from webhook.policy.shape import MOST_CONTAINERS
from webhook.server.admission import Admission
from webhook.server.app import admission_app

PASS_ROUNDS, PASS_BATCH = 200, 50
GROWTH_ROUNDS = 15
MOST_ITEMS = 10_000  # variables or claims; at about this many a pod nears the API server's limit on its size

FACTS = Facts(
    connected=True,
    runtime_classes={"nvidia": RuntimeClass("nvidia")},
    claim_templates={(NAMESPACE, "gpu"): {"gpu": frozenset({"gpu.nvidia.com"})}},
).with_nodes({"gpu": LabelledNode(NodeShape(frozenset({"nvidia.com/gpu"}), ()), ())})
CONFIG = Config()
WATCHED = {"gpu-admission/watch": "true"}


def results():
    yield _second_pass()
    for what, build, most in (
        ("containers", _with_containers, MOST_CONTAINERS),
        ("variables", _with_variables, MOST_ITEMS),
        ("claims", _with_claims, MOST_ITEMS),
    ):
        with asyncio.Runner() as loop:
            ratios = {route: _growth(loop, route, build, most) for route in ("first pass", "second pass", "restore")}
        basis = "; ".join(f"{route}: {large / small:.1f}x, {large:.0f} ms" for route, (small, large) in ratios.items())
        worst = max(large / small for small, large in ratios.values())
        yield Result(f"{most:,} {what}, against a tenth as many", worst, "x", 12, basis)


def _second_pass():
    """With the pods that a real API server sends, since it adds defaults to ours before it calls again."""
    with tempfile.TemporaryDirectory() as directory, ControlPlane(directory) as cluster:
        prepare(cluster)
        first = json.loads(next(reviews_of(cluster, usual_pod())))["request"]["object"]
        patched = stored(cluster.create(decide(first, NAMESPACE, CONFIG, FACTS).pod, NAMESPACE, dry_run=True))
    if decide(patched, NAMESPACE, CONFIG, FACTS).patch:
        raise RuntimeError("the second pass changes the pod, so it is no second pass")

    def batch(given):
        return lambda: [decide(given, NAMESPACE, CONFIG, FACTS) for _ in range(PASS_BATCH)]

    seconds = interleaved({"first": batch(first), "second": batch(patched)}, PASS_ROUNDS, clock=time.process_time)
    one, two = (median(samples) / PASS_BATCH * 1e6 for samples in seconds.values())
    basis = f"the engine alone; medians of {PASS_ROUNDS} batches; {two:.0f} us against {one:.0f} us"
    return Result("a second pass, against a first", two / one, "x", 1.5, basis)


def _growth(loop, route, build, most):
    """Milliseconds for a tenth of `most` items, and for all of them."""
    app, path = admission_app(Admission(CONFIG, facts=lambda: FACTS)), "/restore" if route == "restore" else "/mutate"

    def call(count):
        written = build(count)
        patched = decide(written, NAMESPACE, CONFIG, FACTS).pod
        fields = {"operation": "UPDATE", "oldObject": patched} if route == "restore" else {}
        body = orjson.dumps(review(patched if route == "second pass" else written, namespace=NAMESPACE, **fields))
        if (b'"patch"' in _post(loop, app, path, body)) == (route == "second pass"):
            raise RuntimeError(f"the {route} of {count} items did not do its usual work")
        return lambda: _post(loop, app, path, body)

    seconds = interleaved({"small": call(most // 10), "large": call(most)}, GROWTH_ROUNDS, clock=time.process_time)
    return tuple(median(samples) * 1000 for samples in seconds.values())


def _post(loop, app, path, body):
    """Straight to the application, so that the time is all ours."""
    sent = []

    async def receive():
        return {"type": "http.request", "body": body}

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": path, "headers": [(b"content-length", b"%d" % len(body))]}
    loop.run(app(scope, receive, send))
    return sent[-1]["body"]


def _app(number, **fields):
    return container(f"c{number}", command=["train"], **fields)


def _with_containers(count):
    return pod(*(_app(number, gpus=number % 2 or None) for number in range(count)))


def _with_variables(count):
    env = {f"SETTING_{number}": "value" for number in range(count)} | {"NVIDIA_VISIBLE_DEVICES": "all"}
    return pod(_app(0, gpus=1, env=env), annotations=WATCHED)


def _with_claims(count):
    uses = [{"name": f"claim-{number}"} for number in range(count)]
    claims = [use | {"resourceClaimTemplateName": "gpu"} for use in uses]
    return pod(_app(0, resources={"claims": uses}), annotations=WATCHED, resourceClaims=claims)
