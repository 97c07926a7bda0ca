"""Device taints, the device health in a pod's status, and Pending pods whose resource a DeviceClass serves."""

import pytest

from tests.unit.doctor.device_cases import DRA_NODE, DRIVER, XID, device_class, gpu_slice, taint_rule, with_health
from tests.unit.doctor.fake_cluster import REFUSED, FakeCluster, context, doctor, node
from tests.unit.doctor.pending_cases import NO_DEVICES, asking, claimant, explain, holder, machine, thing
from webhook.doctor.node.gather import examine_nodes
from webhook.faults.node.devices import devices_in


def problems(**answers):
    return [finding.code for finding in doctor(FakeCluster(**answers)) if finding.severity != "ok"]


@pytest.mark.parametrize(
    ("rule", "tainted"),
    [
        (taint_rule({}), ["gpu-0", "gpu-1"]),
        (taint_rule({"driver": DRIVER, "pool": "gpu-1"}), ["gpu-0", "gpu-1"]),
        (taint_rule({"device": "gpu-1"}), ["gpu-1"]),
        (taint_rule({"driver": "nic.example.com", "device": "gpu-1"}), []),
        (taint_rule({"pool": "gpu-2"}), []),
        (taint_rule(None), []),
        (taint_rule({}, XID | {"effect": "None"}), []),
        (taint_rule({"selectors": [{"cel": {"expression": "false"}}]}), []),
    ],
)
def test_a_rule_taints_the_devices_that_it_selects(rule, tainted):
    assert [device.name for device in devices_in([gpu_slice(2)], [rule]) if device.taints] == tainted


def test_rules_that_may_not_be_read_are_owned_up_to():
    assert problems(nodes=[DRA_NODE], resource_slices=[gpu_slice(1)], device_taint_rules=REFUSED) == ["check-skipped"]
    assert problems(device_taint_rules=REFUSED) == []


def test_tainted_gpus_are_no_error_while_a_device_plugin_has_others():
    assert problems(nodes=[DRA_NODE, node("b")], resource_slices=[gpu_slice(1, tainted=1)]) == ["gpus-tainted"]


@pytest.mark.parametrize(
    "dra_node",
    [DRA_NODE, node(allocatable={"nvidia.com/gpu": "0"}, capacity={"nvidia.com/gpu": "2"})],
    ids=["never-had-a-plugin", "plugin-removed"],
)
def test_a_node_that_offers_its_gpus_through_dra_is_ok(dra_node):
    for slices, state in ([], "suspect"), ([gpu_slice(2)], "ok"):
        (health,) = examine_nodes(context(resource_slices=slices, nodes=[dra_node])).nodes
        assert health.state == state
    assert problems(nodes=[dra_node], resource_slices=[gpu_slice(2)]) == []


@pytest.mark.parametrize(
    ("subject", "counts"),
    [
        (with_health("Unhealthy"), True),
        (with_health("Unhealthy", resource="claim:gpu", device=f"k8s.{DRIVER}/claim=1-gpu-0"), True),
        (with_health("Unhealthy", resource="claim:nic", device="nic.example.com/pool/0"), False),
        (with_health("Unhealthy", "Failed"), False),
        (with_health("Unknown"), False),
        (with_health("Healthy"), False),
    ],
)
def test_only_an_unhealthy_gpu_of_a_live_pod_counts_against_its_node(subject, counts):
    assert problems(pods=[subject]) == ["gpu-in-use-unhealthy"] * counts


def causes(subject, nodes, slices, **lists):
    found = explain(subject, nodes, deviceclasses=[device_class()], resourceslices=slices, **lists)()
    return {finding.code: finding.message for finding in found if finding.code != "pod-unschedulable"}


def test_a_pending_pod_is_explained_by_the_supply_that_serves_it():
    by_selector = asking(reason="0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.")
    assert causes(by_selector, [DRA_NODE], [gpu_slice(1)]) == {}
    assert "no node publishes" in causes(asking(reason=NO_DEVICES), [DRA_NODE], [])["pod-claim-unallocated"]
    two = asking({"nvidia.com/gpu": "2"}, NO_DEVICES)
    assert "taint xid=79:NoSchedule" in causes(two, [DRA_NODE], [gpu_slice(2, tainted=1)])["pod-claim-unallocated"]
    assert causes(asking({"nvidia.com/gpu": "2"}), [DRA_NODE, machine("small")], [gpu_slice(2)]) == {}
    assert list(causes(asking(), [machine()], [], pods=[holder()])) == ["pod-gpus-in-use"]
    misnamed = asking({"deviceclass.resource.kubernetes.io/mig.nvidia.com": "1"})
    assert list(causes(misnamed, [DRA_NODE], [gpu_slice(1)])) == ["pod-claim-class-missing"]


def test_a_taint_that_the_claim_tolerates_is_not_blamed():
    for tolerations, is_blamed in ([], True), ([{"key": "xid", "operator": "Exists"}], False):
        request = {"name": "gpu", "exactly": {"deviceClassName": DRIVER, "tolerations": tolerations}}
        mine = thing("mine", devices={"requests": [request]})
        found = claimant(resourceclaims=[mine], devicetaintrules=[taint_rule({})])()
        assert any("xid=79" in finding.message for finding in found) == is_blamed
