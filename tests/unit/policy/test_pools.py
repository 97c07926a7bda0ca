"""Which pool a pod is in, what it gets there, and that its choice loosens no guard."""

from copy import deepcopy

import jsonpatch
import pytest

from tests.support.pods import container, env_of, gpu_pod, pod
from webhook.policy.cluster.facts import NO_CLUSTER, Facts, RuntimeClass
from webhook.policy.cluster.node_index import LabelledNode, NodeShape, Taint
from webhook.policy.config import Config
from webhook.policy.engine import decide
from webhook.policy.patch.marks import recorded_pool
from webhook.policy.patch.restore import restore

L4 = {"name": "l4", "nodeLabels": {"gpu": "l4"}, "runtimeClassName": "nvidia-l4"}
H100 = {
    "name": "h100",
    "nodeLabels": {"gpu": "h100", "tier": "gold"},
    "runtimeClassName": "nvidia-h100",
    "tolerations": [{"key": "h100", "operator": "Exists"}],
    "driverCapabilities": ["compute", "utility"],
    "probe": {"image": "arm.example/probe:1"},
}
ON_L4, ON_H100 = ({"nodeSelector": each["nodeLabels"]} for each in (L4, H100))
NODES = {
    "l4": ({"gpu": "l4", "model": "L4", "any": "yes"}, "nvidia.com/gpu"),
    "h100": ({"gpu": "h100", "tier": "gold", "model": "H100", "any": "yes"}, "h100"),
    "t4": ({"model": "T4"}, "t4"),
}


def config(*pools, **keys):
    return Config.model_validate({"pools": pools or (L4, H100), "probe": {"image": "example/probe:1"}, **keys})


def cluster(*names, **classes):
    nodes = {
        name: LabelledNode(
            NodeShape(frozenset({"nvidia.com/gpu"}), (Taint(taint, "", "NoSchedule"),)), tuple(labels.items())
        )
        for name, (labels, taint) in NODES.items()
        if name in names
    }
    plain = dict.fromkeys(("nvidia", "nvidia-l4", "nvidia-h100"), RuntimeClass("nvidia"))
    return Facts(connected=True, runtime_classes=plain | classes).with_nodes(nodes)


def requiring(*terms):
    """Each term is a list of (key, operator, *values)."""
    terms = [{"matchExpressions": [{"key": k, "operator": op, "values": v} for k, op, *v in term]} for term in terms]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"affinity": {"nodeAffinity": required}}


def tolerating(key):
    return {"tolerations": [{"key": key, "operator": "Exists"}]}


def pool_of(written, facts=NO_CLUSTER, settings=None):
    first = decide(written, "ml", settings or config(), facts)
    assert decide(first.pod, "ml", settings or config(), facts).patch == []
    return recorded_pool(first.pod)


def given(spec):
    capabilities = env_of(spec["containers"][0])["NVIDIA_DRIVER_CAPABILITIES"]
    tolerated = [each["key"] for each in spec["tolerations"]]
    return spec["runtimeClassName"], tolerated, capabilities, spec["initContainers"][0]["image"]


@pytest.mark.parametrize(
    ("fields", "pool"),
    [
        ({}, None),
        (ON_L4, "l4"),
        (ON_H100, "h100"),
        ({"nodeSelector": {"gpu": "h100"}}, None),
        ({"nodeSelector": {"gpu": "h100"}} | requiring([("tier", "In", "gold")]), "h100"),
        (requiring([("gpu", "In", "l4")], [("zone", "In", "a"), ("gpu", "In", "l4")]), "l4"),
        (requiring([("gpu", "In", "l4")], [("zone", "In", "a")]), None),
        (requiring([("gpu", "In", "l4", "h100")]), None),
        (requiring([("gpu", "NotIn", "l4")]), None),
        (requiring([("gpu", "Exists")]), None),
        (requiring(), None),
        (tolerating("h100"), None),
    ],
)
def test_without_a_cluster_a_pod_is_in_the_pool_that_it_states(fields, pool):
    assert pool_of(gpu_pod(**fields)) == pool


@pytest.mark.parametrize(
    ("nodes", "fields", "pool"),
    [
        ("l4 h100", {}, "l4"),
        ("l4 h100", tolerating("h100"), None),
        ("h100 t4", tolerating("h100"), "h100"),
        ("l4 h100", {"nodeSelector": {"model": "H100"}}, "h100"),
        ("l4 h100", {"nodeName": "h100"}, "h100"),
        ("l4 h100 t4", requiring([("model", "In", "H100", "T4")]), None),
        ("l4 h100", {"nodeSelector": {"model": "B200"}}, None),
        ("h100", {}, None),  # the L4 pool is scaled to zero
        ("h100", {"nodeSelector": {"any": "yes"}}, None),
        ("h100", ON_L4, "l4"),
        ("", {}, None),
    ],
)
def test_with_a_cluster_also_in_the_only_pool_where_it_can_land(nodes, fields, pool):
    assert pool_of(gpu_pod(**fields), cluster(*nodes.split())) == pool


def test_a_pod_is_not_put_in_a_pool_whose_tolerations_would_let_it_leave():
    wide = L4 | {"tolerations": [{"key": key, "operator": "Exists"} for key in ("nvidia.com/gpu", "t4")]}
    assert pool_of(gpu_pod(), cluster("l4", "t4"), config(wide)) is None
    assert pool_of(gpu_pod(), cluster("l4", "h100"), config(wide)) == "l4"


def test_a_pod_that_needs_no_gpu_node_is_not_put_in_a_pool_by_them():
    by_variable = pod(container(env={"NVIDIA_VISIBLE_DEVICES": "all"}))
    assert pool_of(by_variable, cluster("l4"), config(unrequestedGpus="allow")) is None
    assert pool_of(pod(container(), **ON_L4), cluster("l4"), config(unrequestedGpus="hide")) is None


def test_the_first_pool_wins():
    gold = {"name": "gold", "nodeLabels": {"tier": "gold"}}
    assert pool_of(gpu_pod(**ON_H100), settings=config(H100, gold)) == "h100"
    assert pool_of(gpu_pod(nodeSelector={"tier": "gold"}), settings=config(H100, gold)) == "gold"


def test_a_pools_keys_replace_the_namespaces_and_the_rest_stay():
    settings = config(overrides=[{"namespaces": ["ml"], "runtimeClassName": "x", "driverCapabilities": ["all"]}])
    l4, h100 = (given(decide(gpu_pod(**on), "ml", settings).pod["spec"]) for on in (ON_L4, ON_H100))
    assert l4 == ("nvidia-l4", ["nvidia.com/gpu"], "all", "example/probe:1")
    assert h100 == ("nvidia-h100", ["h100"], "compute,utility", "arm.example/probe:1")


def test_a_pod_in_no_pool_is_treated_as_without_pools():
    assert decide(gpu_pod(), "ml", config()) == decide(gpu_pod(), "ml", config(pools=[]))


def test_findings_name_the_pool():
    findings = decide(gpu_pod(**ON_H100), "ml", config()).findings
    messages = [text for finding in findings for text in (finding.message(), finding.reported().message)]
    assert messages[0] == 'the pod names no runtime class; set "nvidia-h100" (pool "h100")'
    assert all(message.endswith(' (pool "h100")') for message in messages)


def test_a_pod_that_taints_keep_out_is_told_which_pool_to_select():
    def advice(*nodes):
        return decide(gpu_pod(), "ml", config(), cluster(*nodes)).findings[-1].reported().fix

    assert advice("h100", "t4") == 'select a pool, such as "h100" with the nodeSelector gpu=h100,tier=gold'
    assert advice("t4") == "add a toleration to the pod or to the config"


@pytest.mark.parametrize(("fields", "pool"), [({}, None), (ON_L4, "l4")])
def test_what_our_runtime_class_brings_does_not_change_the_pool(fields, pool):
    settings = config(L4 | {"runtimeClassName": "nvidia", "driverCapabilities": ["all"]})
    facts = cluster(nvidia=RuntimeClass("nvidia", node_selector={"gpu": "l4"}))
    stored = decide(gpu_pod(**fields), "ml", settings, facts).pod
    assert (stored["spec"]["runtimeClassName"], recorded_pool(stored)) == ("nvidia", pool)
    stored["spec"]["nodeSelector"] = {"gpu": "l4"}  # as the API server does
    assert decide(stored, "ml", settings, facts).patch == []


def test_a_copy_that_selects_another_pool_keeps_nothing_of_the_old_one():
    copy = deepcopy(decide(gpu_pod(**ON_H100), "ml", config()).pod)
    copy["spec"] |= ON_L4
    moved, new = (decide(each, "ml", config()).pod for each in (copy, gpu_pod(**ON_L4)))
    assert (given(moved["spec"]), recorded_pool(moved)) == (given(new["spec"]), "l4")


def test_a_copy_that_loses_its_class_and_keeps_that_classs_selector_settles_in_one_pass():
    facts = cluster(selecting=RuntimeClass("nvidia", node_selector={"gpu": "l4"}))
    other_pool = {"name": "h100", "nodeLabels": {"gpu": "h100"}}
    copy = deepcopy(decide(gpu_pod(), "ml", config(other_pool, runtimeClassName="selecting"), facts).pod)
    assert copy["spec"]["runtimeClassName"] == "selecting"
    copy["spec"] |= ON_L4  # as the API server merges it
    assert pool_of(copy, facts) == "l4"


def test_so_does_a_copy_that_loses_its_class_though_the_config_still_names_it():
    facts = cluster(selecting=RuntimeClass("nvidia", node_selector={"gpu": "l4"}))
    other_pool = {"name": "h100", "nodeLabels": {"gpu": "h100"}}
    copy = deepcopy(decide(gpu_pod(), "ml", config(other_pool, runtimeClassName="selecting"), facts).pod)
    copy["spec"] |= ON_L4
    copy["metadata"]["annotations"]["gpu-admission/skip"] = "runtime-class"
    assert pool_of(copy, facts, config(L4, runtimeClassName="selecting")) == "l4"


@pytest.mark.parametrize(
    "record", ['{"changes": [{"field": "runtimeClassName"}], "pool": "h100"}', '{"pool": []}', "["]
)
def test_a_forged_record_chooses_no_pool(record):
    assert pool_of(gpu_pod(annotations={"gpu-admission/changes": record})) is None


def test_applying_the_manifest_again_restores_the_pools_values():
    written = gpu_pod(**ON_H100)
    stored = decide(written, "ml", config()).pod
    assert given(jsonpatch.apply_patch(written, restore(written, stored))["spec"]) == given(stored["spec"])


@pytest.mark.parametrize(
    ("off", "code"),
    [
        ({"driverCapabilities": []}, "capabilities-incomplete"),
        ({"runtimeClassName": ""}, "runtime-class-missing"),
        ({"tolerations": []}, "toleration-missing"),
    ],
)
def test_a_pool_that_turns_a_rule_off_gets_no_pod_past_deny(off, code):
    written = pod(container(gpus=1, env={"NVIDIA_DRIVER_CAPABILITIES": "video"}), **ON_L4)
    assert code not in [finding.code.name for finding in decide(written, "ml", config(L4 | off)).findings]
    assert [denial.code.name for denial in decide(written, "ml", config(L4 | off, deny=[code])).denials] == [code]


def test_deny_judges_a_pod_by_its_pools_values():
    written = gpu_pod(**ON_H100, **tolerating("h100"))
    assert decide(written, "ml", config(deny=["toleration-missing"])).denials == []
