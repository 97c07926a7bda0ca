"""What does not fit a golden file: junk, and pods too large to read."""

import copy
import json

import jsonpatch
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import golden
from tests.support.pods import container
from webhook.policy.cluster.facts import NO_CLUSTER
from webhook.policy.config import Config
from webhook.policy.engine import decide
from webhook.policy.ephemeral import decide_ephemeral
from webhook.policy.patch.restore import restore
from webhook.policy.rules.probe import delivery
from webhook.policy.shape import MOST_CONTAINERS

CHANGES = "gpu-admission/changes"
ALL = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}
UNDER_INIT = {"probe": {"placement": "init"}}  # the record of a thousand wrapped containers would not fit
HIDE = Config.model_validate({"unrequestedGpus": "hide"})
PODS = [decide(case.pod, case.namespace, case.config, case.facts).pod for case in golden.cases()]

words = st.sampled_from(["name", "value", "valueFrom", "key", "mountPath", "app", "void", "/dev/shm", ALL["name"]])
junk = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | words | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)
fields = st.sampled_from(["env", "tolerations", "volumes", "volumeMounts", "runtimeClassName", "imagePullSecrets"])
values = junk | st.just(ALL)
entries = st.fixed_dictionaries(
    {"field": fields | junk}, optional={"container": st.just("app") | junk, "set": values, "was": values}
)
quick = settings(max_examples=200, deadline=None, derandomize=True, database=None)


def gpu_pod(annotations):
    app = {"name": "app", "image": "cuda", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    spec = {"containers": [app, {"name": "helper", "image": "cuda", "env": [ALL]}]}
    return {"metadata": {"annotations": annotations}, "spec": spec}


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


def checked(pod, config):
    decision = decide(pod, "default", config)
    assert jsonpatch.apply_patch(pod, copy.deepcopy(decision.patch)) == decision.pod
    return decision


@quick
@given(junk)
def test_junk_is_an_invalid_pod(pod):
    assert [finding.code.name for finding in checked(pod, HIDE).findings] == ["invalid-pod"]


@quick
@given(st.integers(0, len(PODS) - 1), junk, st.data())
def test_junk_anywhere_in_a_pod_gets_a_patch_that_applies(index, value, data):
    pod = json.loads(json.dumps(PODS[index]))
    places = list(places_in(pod))
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    holder[key] = value
    checked(pod, Config())


@quick
@given(junk | st.fixed_dictionaries({"changes": st.lists(entries, max_size=3) | junk}))
def test_junk_in_the_changes_annotation_does_not_get_past_hide(record):
    pod = checked(gpu_pod({CHANGES: json.dumps(record)}), HIDE).pod
    assert pod["spec"]["containers"][1]["env"] == [ALL | {"value": "void"}]


def test_a_changes_annotation_too_deep_to_write_back_is_ignored():
    was = ALL | {"deep": json.loads("[" * 300 + "]" * 300)}
    record = json.dumps({"changes": [{"container": "app", "field": "env", "was": was}]})
    assert checked(gpu_pod({CHANGES: record}), HIDE).pod == checked(gpu_pod({}), HIDE).pod


def test_a_pod_with_full_annotations_is_left_alone_and_no_change_is_claimed():
    decision = checked(gpu_pod({"pad": "x" * (256 * 1024 - 10)}), Config())
    assert decision.patch == []
    assert "annotations-full" in [finding.code.name for finding in decision.findings]
    assert not any(finding.code.change for finding in decision.findings)


def test_full_annotations_get_past_neither_hide_nor_deny():
    pod = gpu_pod({"pad": "x" * (256 * 1024 - 10)})
    assert checked(pod, HIDE).pod["spec"]["containers"][1]["env"] == [ALL | {"value": "void"}]
    assert checked(pod, Config.model_validate({"deny": ["toleration-missing"]})).denials


def crowded(count):
    return {"spec": {"containers": [container(f"c{number}", gpus=1, command=["train"]) for number in range(count)]}}


def test_a_pod_at_the_limit_on_containers_is_patched_and_its_second_pass_agrees():
    config = Config.model_validate({"unrequestedGpus": "hide", **UNDER_INIT})
    first = decide(crowded(MOST_CONTAINERS), "default", config)
    second = decide(first.pod, "default", config)
    assert (bool(first.patch), second.patch, second.denials) == (True, [], [])


def test_past_the_limit_a_pod_is_left_alone_unread_or_denied_under_a_guard():
    pod = crowded(MOST_CONTAINERS + 1)
    pod["spec"]["containers"][0]["env"] = "not even read"
    (finding,) = checked(pod, Config()).findings
    assert (finding.code.name, finding.code.severity) == ("too-many-containers", "warning")
    assert "has 1,001 containers" in finding.message()
    for guard in (HIDE, Config.model_validate({"deny": ["probe-off"]})):
        assert [each.code.name for each in checked(pod, guard).denials] == ["too-many-containers"]


def test_past_the_limit_nothing_is_restored():
    stored = decide(crowded(MOST_CONTAINERS), "default", Config.model_validate(UNDER_INIT)).pod
    assert restore(crowded(MOST_CONTAINERS), stored)
    stored["spec"]["containers"].append(container("one-more"))
    assert restore(crowded(MOST_CONTAINERS), stored) == []


def test_a_copy_keeps_one_delivery_volume_when_its_size_changes(monkeypatch):
    copy = decide(crowded(1), "default", Config()).pod | {"metadata": {}}
    monkeypatch.setattr(delivery, "_SIZE_LIMIT", "99Mi")
    volumes = checked(copy, Config()).pod["spec"]["volumes"]
    assert [each for each in volumes if "emptyDir" in each] == [
        {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "99Mi"}}
    ]


def test_many_leftovers_in_one_list_go_in_one_operation():
    stale = [{"name": f"cuda-probe-files-{number}", "emptyDir": {"sizeLimit": "1Mi"}} for number in range(50)]
    theirs = {"name": "data", "emptyDir": {}}
    pod = {"spec": {"containers": [container()], "volumes": [*stale, theirs]}}
    assert checked(pod, Config()).patch == [{"op": "replace", "path": "/spec/volumes", "value": [theirs]}]


@pytest.mark.parametrize("was", [0, False, "", [], {}])
def test_a_forged_record_with_an_empty_original_writes_nothing_of_it(was):
    tolerations = [{"key": key, "operator": "Exists"} for key in "ab"]
    entries = [{"field": "tolerations", "set": each, "was": was} for each in tolerations]
    pod = gpu_pod({CHANGES: json.dumps({"changes": [*entries, {"field": "runtimeClassName", "was": was}]})})
    pod["spec"]["tolerations"] = tolerations
    spec = checked(pod, HIDE).pod["spec"]
    assert (spec["tolerations"][:2], spec["runtimeClassName"]) == (tolerations, "nvidia")


def test_ephemeral_containers_count_towards_the_limit():
    pod = crowded(1)
    pod["spec"]["ephemeralContainers"] = crowded(MOST_CONTAINERS)["spec"]["containers"]
    denials = decide_ephemeral(pod, crowded(1), "default", HIDE, NO_CLUSTER).denials
    assert [each.code.name for each in denials] == ["too-many-containers"]


def test_a_command_that_was_wrapped_twice_is_unwrapped_at_once():
    twice = container(command=[*["/.gpu-admission/launch", "--timeout", "1", "--"] * 2, "run", "--", "fast"])
    assert checked({"spec": {"containers": [twice]}}, Config()).pod["spec"]["containers"][0]["command"] == [
        "run",
        "--",
        "fast",
    ]


@pytest.mark.parametrize("placement", ["auto", "init"])
def test_our_container_does_not_stay_privileged(placement):
    config = Config.model_validate({"probe": {"placement": placement}})
    edited = decide(gpu_pod({}), "default", config).pod
    edited["spec"]["initContainers"][0]["securityContext"]["privileged"] = True
    (probe,) = decide(edited, "default", config).pod["spec"]["initContainers"]
    assert "privileged" not in probe["securityContext"]
