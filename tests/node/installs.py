"""Installing the product on the node as its users do, and leaving no trace afterwards."""

import json
import sys
from contextlib import ExitStack, contextmanager

from tests.node.node import PATIENCE, Node
from tests.node.product_image import product_image
from tests.support.chart import CHART, NAME, NAMESPACE
from tests.support.control_plane import stored
from tests.support.needs import unavailable
from tests.support.pods import gpu_pod, runtime_class
from tests.support.tools import Unavailable
from tests.support.waiting import wait_for
from tests.support.webhook import token_in

ENFORCE = {"gpu-admission/mode": "enforce"}

_SCRAPE = """
import ssl, sys, urllib.request as web
request = web.Request(f"https://{sys.argv[1]}:8444/metrics", headers={"Authorization": "Bearer " + input()})
opener = web.build_opener(web.ProxyHandler({}), web.HTTPSHandler(context=ssl._create_unverified_context()))
print(opener.open(request, timeout=10).read().decode())
"""


@contextmanager
def booted(directory, gpus=None):
    """A node with the RuntimeClass `nvidia`, and nothing of ours. It has four GPUs by default."""
    with ExitStack() as stack:
        try:
            node = stack.enter_context(Node(directory, gpus))
        except Unavailable as error:
            unavailable(error)
        stored(node.create(runtime_class()))
        yield node


def import_product(node, target=None):
    try:
        node.import_image(product_image(target))
    except Unavailable as error:
        unavailable(error)


def helm_install(node, values=None):
    """Install, or upgrade to the chart's defaults plus `values`, and wait for the replicas."""
    flags = [f"--namespace={NAMESPACE}", "--create-namespace", "--wait", "--timeout=4m", "--reset-values", "--values=-"]
    node.helm("upgrade", "--install", NAME, CHART, *flags, stdin=json.dumps(values or {}))


def wait_until_patching(node):
    """Ready replicas are not enough: the API server takes a moment to act on a new registration and its CA."""
    with temporary_namespace(node, ENFORCE) as namespace:

        def is_patched():
            return "runtimeClassName" in node.create(gpu_pod(), namespace, dry_run=True).json().get("spec", {})

        wait_for(is_patched, PATIENCE, "a GPU pod to be patched", interval=0.2)


def every_metric(node, pod, token=None):
    """From a pod's secure port, by default as the admin. The API server's proxy would drop the token."""
    return node.run(
        sys.executable, "-c", _SCRAPE, pod["status"]["podIP"], stdin=token or token_in(node.kubeconfig)
    ).stdout


@contextmanager
def temporary_namespace(node, labels=None):
    """Afterwards its pods are gone, and their GPUs free."""
    name = node.namespace(labels)
    try:
        yield name
    finally:
        stored(node.api.delete(f"/api/v1/namespaces/{name}"))  # from here on, no controller can replace a pod
        stored(node.api.delete(f"/api/v1/namespaces/{name}/pods", params={"gracePeriodSeconds": 1}))
        wait_for(lambda: not node.pods(name), PATIENCE, f"the pods of {name} to end", interval=0.2)
