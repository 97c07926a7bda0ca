"""Resources that a DeviceClass serves, and the toleration operators Gt and Lt."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.pods import container, env_of, gpu_pod, pod
from tests.unit.doctor.device_cases import DRIVER, device_class
from webhook.kube.client.discovery import minor_version
from webhook.kube.dra import CLASS_RESOURCE, classes_by_resource
from webhook.lint.facts import facts_in
from webhook.policy.cluster.facts import NO_CLUSTER, Facts, RuntimeClass
from webhook.policy.cluster.node_index import LabelledNode, NodeShape, Taint
from webhook.policy.cluster.scheduling import tolerates
from webhook.policy.config import Config
from webhook.policy.engine import decide
from webhook.policy.options import PROBE
from webhook.workloads.read.documents import read_documents

GPU, BY_CLASS = "nvidia.com/gpu", CLASS_RESOURCE + DRIVER
ONLY_DRA = Facts(True, runtime_classes={"nvidia": RuntimeClass("nvidia")}, dra_resources={GPU: DRIVER}).with_nodes({})


def with_plugin(*taints, facts=ONLY_DRA):
    return facts.with_nodes({"l4": LabelledNode(NodeShape(frozenset({GPU}), taints), (("pool", "l4"),))})


def decided(subject, facts=ONLY_DRA, **config):
    settings = Config.model_validate(config)
    decision = decide(subject, "ml", settings, facts)
    assert decide(decision.pod, "ml", settings, facts).patch == []
    return decision


def codes(*arguments, **config):
    return {finding.code.name for finding in decided(*arguments, **config).findings}


@pytest.mark.parametrize(
    ("facts", "fields", "gets_class"),
    [
        (ONLY_DRA, {}, False),
        (with_plugin(), {}, True),
        (with_plugin(Taint(GPU, "", "NoSchedule")), {}, True),  # the config tolerates this one
        (with_plugin(Taint("reserved", "", "NoSchedule")), {}, False),
        (with_plugin(), {"nodeSelector": {"pool": "dra"}}, False),
    ],
)
def test_the_class_is_set_only_where_a_device_plugin_may_serve_the_pod(facts, fields, gets_class):
    decision = decided(gpu_pod(**fields), facts)
    assert ("runtimeClassName" in decision.pod["spec"]) == gets_class
    assert {finding.code.severity for finding in decision.findings} == {"info"}


def test_a_class_with_a_selector_does_not_keep_a_pod_off_the_dra_nodes():
    selective = replace(ONLY_DRA, runtime_classes={"nvidia": RuntimeClass("nvidia", node_selector={"pool": "l4"})})
    assert "runtime-class-conflict" in codes(gpu_pod(), with_plugin(facts=selective))
    assert "runtime-class-missing" in codes(gpu_pod(nodeSelector={"pool": "l4"}), with_plugin(facts=selective))


@pytest.mark.parametrize(
    "limits", [{GPU: "1"}, {BY_CLASS: "1"}, {"nvidia.com/mig-1g": "1", CLASS_RESOURCE + "nic": "1"}]
)
def test_the_probe_is_an_init_container_only_where_that_takes_no_second_device(limits):
    subject = pod(container(resources={"limits": limits}, command=["train"]), annotations={PROBE: "init"})
    before, since = decided(subject), decided(subject, replace(ONLY_DRA, minor_version=35))
    assert {"probe-would-take-second-device", "probe-inline"} <= {finding.code.name for finding in before.findings}
    assert not before.pod["spec"]["initContainers"][0]["resources"]
    assert since.pod["spec"]["initContainers"][0]["resources"] == {"limits": limits}


def test_a_pod_that_dra_may_serve_is_not_taken_to_be_in_the_device_plugins_pool():
    pools = [{"name": "l4", "nodeLabels": {"pool": "l4"}, "tolerations": [{"key": "l4", "operator": "Exists"}]}]
    for facts, key in (ONLY_DRA, GPU), (replace(ONLY_DRA, dra_resources={}), "l4"):
        (toleration,) = decided(gpu_pod(), with_plugin(facts=facts), pools=pools).pod["spec"]["tolerations"]
        assert toleration["key"] == key


def test_a_pod_pinned_to_a_device_plugins_node_is_patched_as_ever():
    assert {"probe-loader-hook", "runtime-class-missing"} <= codes(gpu_pod(nodeName="l4"), with_plugin())


def test_a_pinned_pod_is_told_that_dra_needs_the_scheduler():
    found = codes(gpu_pod(nodeName="dra"))
    assert "pinned-pod-skips-dra" in found
    assert not found & {"node-lacks-gpu", "runtime-class-missing"}
    (denial,) = decided(gpu_pod(nodeName="dra"), deny=["node-lacks-gpu"]).denials
    assert "skips the scheduler" in denial.message()


@pytest.mark.parametrize(
    ("resources", "fields", "value"),
    [
        ({"limits": {GPU: "1"}}, {}, None),
        ({"requests": {BY_CLASS: "1"}}, {}, None),
        ({"limits": {GPU: "1"}}, {"nodeName": "dra"}, "void"),
        ({"limits": {BY_CLASS: "1"}}, {"nodeName": "dra"}, "void"),
        ({"limits": {BY_CLASS: "1"}, "requests": {BY_CLASS: "0"}}, {}, "void"),
        ({"limits": {BY_CLASS: "500m"}}, {}, "void"),
        ({"limits": {CLASS_RESOURCE + "nic": "1"}}, {}, "void"),
    ],
)
def test_under_hide_only_a_request_that_dra_will_fill_counts(resources, fields, value):
    subject = pod(container(resources=resources, env={"NVIDIA_VISIBLE_DEVICES": "all"}), **fields)
    (app,) = decided(subject, replace(ONLY_DRA, minor_version=35), unrequestedGpus="hide").pod["spec"]["containers"]
    assert env_of(app).get("NVIDIA_VISIBLE_DEVICES") == value


def test_with_no_cluster_the_input_files_and_the_classs_own_name_count():
    malformed = [device_class(resource=[1]), device_class() | {"spec": None}, device_class(7, creationTimestamp=[])]
    facts = facts_in(read_documents(json.dumps({"items": [*malformed, device_class()]}).encode(), "a.json"))
    assert "runtime-class-not-needed" in codes(gpu_pod(), facts)
    assert "runtime-class-not-needed" in codes(pod(container(resources={"limits": {BY_CLASS: 1}})), NO_CLUSTER)


def test_of_several_classes_the_newest_serves_and_then_the_first_by_name():
    classes = [device_class(name, creationTimestamp=year) for name, year in zip("acb", "122", strict=True)]
    assert classes_by_resource(classes) == {GPU: "b"}


@pytest.mark.parametrize(
    ("version", "minor"),
    [({"minor": "34"}, 34), ({"minor": "35+"}, 35), ({"minor": "36", "emulationMinor": "34"}, 34), ({}, 0)],
)
def test_the_version_is_the_one_whose_behaviour_the_server_has(version, minor):
    assert minor_version(SimpleNamespace(get=lambda _: version)) == minor


@pytest.mark.parametrize("minor", [0, 34])
def test_a_classs_own_name_is_no_way_past_hide_where_it_may_allocate_nothing(minor):
    subject = pod(container(resources={"limits": {BY_CLASS: "1"}}), runtimeClassName="nvidia")
    (app,) = decided(subject, replace(ONLY_DRA, minor_version=minor), unrequestedGpus="hide").pod["spec"]["containers"]
    assert env_of(app)["NVIDIA_VISIBLE_DEVICES"] == "void"


@pytest.mark.parametrize(
    ("operator", "own", "taints", "is_tolerated"),
    [
        ("Gt", "900", "1000", True),
        ("Gt", "900", "900", False),
        ("Gt", "900", "95", False),
        ("Lt", "900", "95", True),
        ("Lt", "900", "900", False),
        ("Gt", "-1", "0", True),
        ("Gt", "1", "02", False),
        ("Gt", "1", str(2**63), False),
        ("Lt", "9" * 5000, "1", False),
        ("Gt", "high", "high", False),
        ("Lt", None, "", False),
    ],
    ids=lambda value: str(value)[:8],
)
def test_gt_and_lt_compare_the_taints_number_with_the_tolerations(operator, own, taints, is_tolerated):
    toleration = {"key": "sla", "operator": operator, "value": own}
    assert tolerates([toleration], Taint("sla", taints, "NoSchedule")) == is_tolerated
