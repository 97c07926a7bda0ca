"""Generated pods, as dry runs with and without the webhook: whatever worked before is not harmed.

PODS=30000 SEED=7 pytest -s tests/cluster/test_no_harm.py makes a long run. Each pod depends on the seed and
its number alone.
"""

import json
import os
from base64 import b64decode
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from itertools import product
from random import Random

import jsonpatch
import pytest

from tests.support import harm
from tests.support.chart import registered
from tests.support.control_plane import stored
from tests.support.neighbour import AFTER_OURS, drop_mknod, neighbour
from tests.support.pods import container, pod, review, runtime_class
from tests.support.random_pods import RandomPods
from tests.support.waiting import wait_for

PODS = int(os.environ.get("PODS", "420"))
SEED = os.environ.get("SEED", "1")

DRA = (1, 34)  # the first version that serves resource.k8s.io/v1
KINDS = ("plain", "restricted", "quota", "limits", "high-minimum", "gpu-limits", "gpu-ratio")
POLICIES = {
    "warn": {},
    "allow": {"unrequestedGpus": "allow", "sharedMemory": "mount"},
    "pooled": {"runtimeClassName": "pooled"},
    "hide": {"unrequestedGpus": "hide", "sharedMemory": "mount"},
    "init": {"probe": {"placement": "init"}},
    "inline": {"probe": {"placement": "inline", "imagePullSecrets": ["probe"]}, "sharedMemory": "mount"},
}
CONFIG = {
    "pools": [
        {"name": "l4", "nodeLabels": {"model": "l4"}, "runtimeClassName": "pooled"},
        {"name": "h100", "nodeLabels": {"pool": "h100"}, "tolerations": [{"key": "sku", "value": "gpu"}]},
        {"name": "rest", "nodeLabels": {"pool": "l4"}, "driverCapabilities": ["compute", "utility"]},
    ],
    "probe": {"image": harm.PROBE_IMAGE},
    "overrides": [{"namespaces": [f"harm-*-{name}"], **keys} for name, keys in POLICIES.items()],
}
QUOTA = {  # many generated pods meet one of these exactly, or pass it
    "requests.cpu": "2",
    "requests.memory": "3Gi",
    "limits.cpu": "4",
    "limits.memory": "4Gi",
    "requests.nvidia.com/gpu": "2",
    "requests.nvidia.com/gpu.shared": "1",
}
LIMITS = {
    "limits": [
        {
            "type": "Container",
            "min": {"cpu": "100m", "memory": "64Mi"},
            "default": {"cpu": "2", "memory": "2Gi", "nvidia.com/rdma-vf": "1"},
            "defaultRequest": {"cpu": "250m", "memory": "1Gi"},
            "maxLimitRequestRatio": {"cpu": "10"},
        },
        {"type": "Pod", "max": {"cpu": "6", "memory": "6Gi"}},
    ],
    "high-minimum": [  # above what our container is lowered to
        {
            "type": "Container",
            "min": {"cpu": "1", "memory": "256Mi"},
            "default": {"cpu": "2", "memory": "2Gi"},
            "maxLimitRequestRatio": {"memory": "4"},
        }
    ],
    "gpu-limits": [{"type": "Container", "max": {"nvidia.com/gpu": "2"}}],  # the maximum is also the default
    "gpu-ratio": [{"type": "Container", "maxLimitRequestRatio": {"nvidia.com/gpu": "1"}}],
}
EDITED = {"neighbour": "edits"}
UNKNOWN = {"fromTheFuture": {"kept": [1, None, "~/"]}}


def device_request(name, classes):
    if len(classes) == 1:
        return {"name": name, "exactly": {"deviceClassName": classes[0]}}
    return {"name": name, "firstAvailable": [{"name": f"c{n}", "deviceClassName": c} for n, c in enumerate(classes)]}


def edit_every_container(spec):
    """As OpenShift's constraints, AlwaysPullImages and a proxy injector do."""
    drop_mknod(spec)
    for each in harm.containers({"spec": spec}):
        each["imagePullPolicy"] = "Always"
        if (proxy := {"name": "PROXY", "value": "on"}) not in each.setdefault("env", []):
            each["env"].append(proxy)


def add_namespace(cluster, kind, name, labels):
    if kind == "restricted":
        labels = labels | {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.namespace(labels, name)

    def add(version, kind, spec, called="only"):
        return stored(cluster.create({"apiVersion": version, "kind": kind, "metadata": {"name": called}, **spec}, name))

    if kind == "quota":  # admission goes by the status, and no controller runs here to write it
        quota = add("v1", "ResourceQuota", {"spec": {"hard": QUOTA}})
        cluster.patch(quota, {"status": {"hard": QUOTA, "used": dict.fromkeys(QUOTA, "0")}}, "status")
    if kind in LIMITS:
        add("v1", "LimitRange", {"spec": {"limits": LIMITS[kind]}})
    if cluster.version >= DRA:
        for template, requests in harm.CLAIMS.items():
            devices = {"requests": [device_request(*each) for each in requests.items()]}
            add("resource.k8s.io/v1", "ResourceClaimTemplate", {"spec": {"spec": {"devices": devices}}}, template)


@pytest.fixture
def twin_namespaces(cluster, webhook, nvidia_class):
    """For each kind, harm-KIND without the webhook, and harm-KIND-POLICY with it."""
    webhook.reconfigure(CONFIG)
    sandbox = stored(cluster.create(runtime_class("sandbox", overhead={"podFixed": {"cpu": "250m", "memory": "64Mi"}})))
    pooled = stored(
        cluster.create(runtime_class("pooled", handler="nvidia", scheduling={"nodeSelector": {"pool": "l4"}}))
    )
    nodes = [
        cluster.node(name, dict.fromkeys(node["resources"], 8), node["taints"], node["labels"])
        for name, node in harm.NODES.items()
    ]
    for kind in KINDS:
        add_namespace(cluster, kind, f"harm-{kind}", {})
        for policy in POLICIES:
            add_namespace(cluster, kind, last := f"harm-{kind}-{policy}", {"gpu-admission/mode": "enforce"})
    asking = review(pod(container(gpus=1)), namespace=last)
    wait_for(lambda: "probe-gpu-by-default" in str(webhook.ask(asking)), what="the last LimitRange")
    if cluster.version >= DRA:
        claims = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
        claiming = pod(container(resources={"claims": [{"name": "gpu"}]}), resourceClaims=claims)
        wait_for(lambda: "patch" in webhook.ask(review(claiming, namespace=last)), what="the last claim template")
    with (
        registered(cluster, webhook, failurePolicy="Fail", config=CONFIG),
        neighbour(cluster, webhook, AFTER_OURS, edit_every_container, objectSelector={"matchLabels": EDITED}),
    ):
        yield
    for each in (sandbox, pooled, *nodes):
        cluster.delete(each)


class Trial:
    """One kind of namespace under one policy. Each check raises AssertionError."""

    def __init__(self, cluster, webhook, kind, policy):
        self.cluster, self.webhook, self.policy = cluster, webhook, policy
        self.without, self.within = f"harm-{kind}", f"harm-{kind}-{policy}"

    def untouched(self, written):
        """The pod as it is stored without the webhook; None if it is refused."""
        response = self.cluster.create(written, self.without, dry_run=True)
        return response.json() if response.is_success else None

    def admit(self, written, *originals):
        """The pod as stored with the webhook. The last original is its author's; a stale copy comes before."""
        response = self.cluster.create(written, self.within, dry_run=True)
        assert response.is_success, f"refused: {response.text}"
        after, authored = response.json(), originals[-1]
        assert after["status"]["qosClass"] == authored["status"]["qosClass"], "the QoS class changed"
        for kind in ("requests", "limits"):
            assert harm.effective(after, kind) == harm.effective(authored, kind), f"the effective {kind} changed"
        assert not list(harm.unaccounted(originals, after, self._reports(originals[0]))), "unreported changes"
        assert self._patch(after) == [], "a second pass changed it"
        self._check_reach(originals, after)
        # A stale copy may rightly lose a toleration of ours, so only nodes that its author's pod can use count.
        lost = set.intersection(*map(harm.possible_nodes, originals)) - harm.possible_nodes(after)
        assert not lost, f"it can no longer run on {lost}"
        chose_init = (
            self.policy == "init" or after["metadata"].get("annotations", {}).get("gpu-admission/probe") == "init"
        )
        assert not (faults := list(harm.probe_faults(after, may_hold_devices=chose_init))), faults
        if EDITED.items() <= after["metadata"].get("labels", {}).items():
            edit_every_container(edited_again := deepcopy(after["spec"]))
            assert edited_again == after["spec"], "a neighbour's edit was undone"
        return after

    def check_unknown_fields(self, before):
        """The API server drops fields that it does not know, so this asks the webhook itself."""
        future = deepcopy(before)
        for holder in (future, future["metadata"], future["spec"], *harm.containers(future)):
            holder |= UNKNOWN
        after = jsonpatch.apply_patch(future, self._patch(future))
        authors = [each for each in harm.containers(after) if each["image"] != harm.PROBE_IMAGE]
        for holder in (after, after["metadata"], after["spec"], *authors):
            assert UNKNOWN.items() <= holder.items(), "an unknown field was lost"

    def _check_reach(self, originals, after):
        for nvidia_is_default in (True, False):
            node = {"nvidia_is_default": nvidia_is_default, "may_ask_by_variable": self.policy == "allow"}
            before, now = [harm.unasked_gpus(each, **node) for each in originals], harm.unasked_gpus(after, **node)
            for each in harm.containers(after):
                gained = now[each["name"]].difference(*(reach.get(each["name"], ()) for reach in before))
                is_excused = harm.is_past_us(after, each) or (self.policy != "hide" and harm.asks_in_vain(after, each))
                assert not gained or is_excused, f"{each['name']} gained GPUs, with {node}"

    def _reports(self, before):
        answer = self.webhook.ask(review(before, namespace=self.within, dryRun=True), "/audit")
        found = answer.get("auditAnnotations", {}).get("findings", "").split(",")
        lines = answer.get("warnings", [""])
        is_cut_short = not lines[-1].endswith("]")

        def is_reported(codes, name):
            if name is None or is_cut_short:
                return any(code in found for code in codes)
            return any(f'"{name}"' in line and line.endswith(f"[{code}]") for line, code in product(lines, codes))

        return is_reported

    def _patch(self, given):
        return json.loads(b64decode(self.webhook.ask(review(given, namespace=self.within)).get("patch", "")) or "[]")


def outcomes(trial, pods, tried):
    """Try a pod, then perhaps a stale copy of it. `tried` gathers what was sent."""
    tried.append(written := pods.pod())
    if not (before := trial.untouched(written)):
        return
    yield "accepted"
    after = trial.admit(written, before)
    trial.check_unknown_fields(before)
    if "gpu-admission/mutated" not in after["metadata"].get("labels", {}):
        return
    yield "patched"
    if after["spec"].get("runtimeClassName") == "pooled" and harm.possible_nodes(before):
        yield "pooled"
    if "pool" in json.loads(after["metadata"]["annotations"]["gpu-admission/changes"]):
        yield "in a pool"
    if copy := pods.copier():
        tried.append(stale := copy(after))
        if all(originals := [trial.untouched(stale), trial.untouched(copy(before))]):
            trial.admit(stale, *originals)
            yield "copied"


def test_a_pod_that_is_accepted_without_the_webhook_is_not_harmed_by_it(cluster, webhook, twin_namespaces):
    def attempt(number):
        random, kind, tried = Random(f"{SEED}/{number}"), KINDS[number % len(KINDS)], []
        trial = Trial(cluster, webhook, kind, random.choice(list(POLICIES)))
        try:
            return kind, ["pods", *outcomes(trial, RandomPods(random, kind, claims=cluster.version >= DRA), tried)]
        except AssertionError as harmed:
            print(f"SEED={SEED}, pod {number} in {trial.within}: {harmed}\n{json.dumps(tried)}", flush=True)
            return kind, ["pods", "harmed"]

    counts = {kind: Counter() for kind in KINDS}
    with ThreadPoolExecutor(4) as pool:  # keeps this process, the API server and the webhook busy at once
        for kind, reached in pool.map(attempt, range(PODS)):
            counts[kind].update(reached)
    print(f"SEED={SEED}, Kubernetes {cluster.version}:", {kind: dict(count) for kind, count in counts.items()})
    assert sum(count["harmed"] for count in counts.values()) == 0, "the output above has each pod"
    for kind, count in counts.items():  # or the pods prove little
        assert count["patched"] > count["pods"] / (20 if kind == "gpu-ratio" else 5), kind
        assert count["copied"] > 0, kind
    assert sum(count["pooled"] for count in counts.values()) > 0, "no pod got the class that has a selector"
    assert sum(count["in a pool"] for count in counts.values()) > 0, "no pod was in a node pool"
    assert counts["quota"]["accepted"] < 0.8 * counts["plain"]["accepted"], "the quota does not bite"
