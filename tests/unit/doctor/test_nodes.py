"""`doctor` lists the nodes once, and judges pods with them as the webhook does."""

import pytest

from tests.support.pods import gpu_pod
from tests.unit.doctor.fake_cluster import NOW, REFUSED, FakeCluster, doctor, node, stored
from webhook.doctor.context import Cluster
from webhook.policy.cluster.facts import RuntimeClass
from webhook.policy.rules import RULE_NAMES

POOL = {"pool": "a"}


def test_nodes_are_listed_once_a_run():
    cluster = FakeCluster(pods=[stored(gpu_pod())])
    assert {"gpus-allocatable", "pods-slipped-past"} <= {finding.code for finding in doctor(cluster)}
    assert cluster.calls["nodes"] == 1


def test_without_the_right_to_list_nodes_they_are_unknown_and_nothing_is_said():
    cluster = FakeCluster(nodes=REFUSED)
    facts, skipped = Cluster(cluster, NOW).facts
    assert (facts.nodes_known, skipped) == (False, [])


@pytest.mark.parametrize(("other_pool", "code"), [("a", "pods-slipped-past"), ("b", "no-pods-slipped-past")])
def test_a_pod_did_not_slip_past_if_the_webhook_would_hold_back_its_only_change(other_pool, code):
    """The class would keep the pod off pool b. That the scheduler has since chosen pool a makes no difference."""
    other_rules = ",".join(name for name in RULE_NAMES if name != "runtime-class")
    cluster = FakeCluster(
        nodes=[node("gpu-1", labels=POOL), node("gpu-2", labels={"pool": other_pool})],
        runtime_classes={"nvidia": RuntimeClass("nvidia", node_selector=POOL)},
        pods=[stored(gpu_pod(annotations={"gpu-admission/skip": other_rules}))],
    )
    assert code in [finding.code for finding in doctor(cluster)]
