"""What the API server spends on a webhook like ours, however fast that is. No tuning of ours gets below these."""

from base64 import b64encode
from copy import deepcopy

from bench.traffic import idle_handler
from tests.support.chart import in_effect

REPLAYED = "replayed"  # a namespace whose pods get our recorded answer, from a handler that decides nothing
UNMATCHED = "unmatched"  # one whose match condition is the constant `false`


def install(stack, cluster, registration, answer):
    rival = idle_handler(stack, cluster, answer)
    replayed, unmatched = (_entry(cluster, registration, rival, name) for name in (REPLAYED, UNMATCHED))
    unmatched["matchConditions"][0]["expression"] = "false"
    floors = registration | {"metadata": {"name": "floors"}, "webhooks": [replayed, unmatched]}
    stack.enter_context(in_effect(cluster, floors))


def _entry(cluster, registration, rival, namespace):
    labels = {"floor": namespace}
    cluster.namespace(labels, namespace)
    entry = deepcopy(registration["webhooks"][0])
    entry["clientConfig"]["service"] |= {"port": rival.port, "path": "/replay"}
    entry["clientConfig"]["caBundle"] = b64encode(rival.authority.certificate_pem).decode()
    return entry | {
        "name": f"{namespace}.bench.internal",
        "namespaceSelector": {"matchLabels": labels},
        "failurePolicy": "Fail",  # a call that failed would be quick, and flatter
    }
