"""`check` speaks of everything that asks for a GPU, whatever its shape, and raises no false alarm."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.corpus import corpus_files
from tests.unit.lint.manifest_cases import ONE_GPU, as_yaml, bare_pod, checked, custom, job, main
from webhook.workloads.read.documents import read_documents
from webhook.workloads.templates import name_at

ALL = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
ALL_AS_MAP = {"NVIDIA_VISIBLE_DEVICES": "all"}
EIGHT_GPUS = {"limits": {"nvidia.com/gpu": 8}}
SKIP = {"gpu-admission/skip": "all"}


def codes(*texts, **options):
    return [finding.code for finding in checked(*texts, **options).findings]


def alarms(*texts, **options):
    return [finding.code for finding in checked(*texts, **options).findings if finding.severity != "info"]


def line_of(finding, text):
    return as_yaml(text).splitlines()[finding.line - 1].strip()


SHAPES = {
    "a pod spec under any key": {"cliques": [{"podSpec": {"containers": [main(env=ALL, resources=EIGHT_GPUS)]}}]},
    "KServe's containers": {"predictor": {"containers": [main(env=ALL)]}},
    "KServe's model": {"predictor": {"model": {"env": ALL, "resources": ONE_GPU}}},
    "beside a pod's containers": {"containers": [main(resources={})], "workerSpec": {"containers": [main(env=ALL)]}},
    "TrainJob": {"trainer": {"env": ALL, "resourcesPerNode": {"requests": {"nvidia.com/gpu": "8"}}}},
    "Argo": {"templates": [{"name": "a", "script": {"env": ALL, "resources": ONE_GPU}}]},
    "NIM": {"image": {"repository": "nim"}, "env": ALL, "resources": ONE_GPU},
    "a map of containers": {"values": {"containers": {"app": {"env": ALL_AS_MAP, "resources": ONE_GPU}}}},
    "a chart's values": {"values": {"extraEnvVars": ALL, "resources": ONE_GPU}},
}


@pytest.mark.parametrize("spec", SHAPES.values(), ids=SHAPES)
def test_a_workload_is_found_by_its_shape_and_judged_on_what_it_states(spec):
    manifest = custom("Model", spec)
    findings, _, gpu_pods = checked(manifest)
    by_code = {finding.code: finding for finding in findings}
    assert (sorted(by_code), len(findings), gpu_pods) == (["checked-in-part", "visible-devices-override"], 2, 1)
    assert "NVIDIA_VISIBLE_DEVICES" in line_of(by_code["visible-devices-override"], manifest)
    assert {finding.object for finding in findings} == {"Model/llm"}


def test_only_a_whole_container_is_blamed_for_asking_for_no_gpu():
    assert codes(custom("Model", {"a": {"containers": [main(env=ALL, resources={})]}})) == ["unrequested-gpus"]
    assert codes(custom("Model", {"values": {"env": ALL, "resources": {"limits": {"cpu": 1}}}})) == []


def test_deny_applies_to_an_outline():
    findings = checked(custom("Model", SHAPES["NIM"]), config={"deny": ["visible-devices-override"]}).findings
    assert [(finding.severity, finding.denied) for finding in findings] == [("info", False), ("error", True)]


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (custom("Graph", {"worker": {"resources": {"limits": {"gpu": "1"}}}}), "`gpu`"),
        (custom("Spark", {"executor": {"gpu": {"name": "nvidia.com/gpu", "quantity": 1}}}), "`gpu`"),
        (custom("HelmRelease", {"values": {"gpu": {"enabled": True}, "gpuCount": 2}}), "`gpu`"),
        (custom("Model", {"resources": {"nvidia.com/gpu": 1}}), "nothing that looks like a container"),
        (custom("Model", {"resources": {"limits": {"nvidia.com/gpu": 0.5}}}), "must be a whole number"),
        (custom("Model", {"devices": [{"deviceClassName": "gpu.nvidia.com"}]}), "class gpu.nvidia.com"),
        (custom("Application", {"helm": {"values": as_yaml({"resources": ONE_GPU})}}), "embedded text"),
        (custom("Workflow", {"podSpecPatch": json.dumps({"containers": [main()]})}), "embedded text"),
        ([{"op": "add", "path": "/spec/containers/0/resources/limits/nvidia.com~1gpu", "value": 1}], "embedded text"),
        (bare_pod(main(resources={"limits": {"example.com/gpu": 1}})), "gpuResources does not list"),
        (job(namespace="kube-system"), "exempts the namespace kube-system"),
    ],
)
def test_any_other_object_that_asks_for_a_gpu_is_reported_once_as_not_checked(manifest, words):
    [finding] = checked(manifest).findings
    assert (finding.code, finding.severity) == ("gpu-not-checked", "info")
    assert words in finding.message


@pytest.mark.parametrize("config", [{}, {"gpuResources": ["amd.com/gpu"]}], ids=["unlisted", "listed"])
def test_another_vendors_gpu_is_not_checked_because_it_is_not_nvidias(config):
    [finding] = checked(bare_pod(main(resources={"limits": {"amd.com/gpu": 1}})), config=config).findings
    assert finding.code == "gpu-not-checked"
    assert "amd.com/gpu, but was not checked: that is not NVIDIA's" in finding.message


@pytest.mark.parametrize(
    "manifest",
    [
        custom("ResourceQuota", {"hard": {"nvidia.com/gpu": 4, "requests.nvidia.com/gpu": 4}}),
        custom("LimitRange", {"limits": [{"max": {"nvidia.com/gpu": 4}}]}),
        custom("ClusterQueue", {"resources": [{"name": "nvidia.com/gpu", "nominalQuota": 4}]}),
        custom("NodePool", ONE_GPU),
        custom("Node", {}) | {"status": {"capacity": {"nvidia.com/gpu": "8"}}},
        custom("CustomResourceDefinition", {"default": {"resources": ONE_GPU}}),
        custom("Model", {"tolerations": [{"key": "nvidia.com/gpu"}], "nodeSelector": {"nvidia.com/gpu": "1"}}),
        custom("Model", {"resources": {"limits": {"nvidia.com/gpu": 0}}, "gpu": {"enabled": False, "count": 1}}),
        {"run": 1, "gpus": 8},
    ],
    ids=lambda manifest: manifest.get("kind", "data"),
)
def test_mentioning_a_gpu_is_not_asking_for_one(manifest):
    assert [code for code in codes(manifest) if code != "resource-unlisted"] == []


@pytest.mark.parametrize(
    "container",
    [
        main(resources={"limits": {"cpu": 1}, "nvidia.com/gpu": 1}),
        main(resources={"nvidia.com/gpu": 1}),
        main(resources=None, **ONE_GPU),
        main(resources={"limit": {"nvidia.com/gpu": 1}}),
    ],
)
def test_a_gpu_resource_outside_limits_is_a_warning_on_its_line(container):
    [finding] = checked(bare_pod(container)).findings
    assert (finding.code, line_of(finding, bare_pod(container))) == ("gpu-resource-misplaced", "nvidia.com/gpu: 1")


def test_our_annotations_belong_on_the_pod_template():
    cron_job = custom(
        "CronJob", {"jobTemplate": {"metadata": {"annotations": SKIP}, "spec": job()["spec"]}}, "batch/v1"
    )
    assert alarms(cron_job) == alarms(job(annotations=SKIP)) == ["annotation-misplaced"]
    assert "annotation-misplaced" not in codes(job(SKIP, annotations=SKIP))
    assert "annotation-misplaced" not in codes(job(annotations={"gpu-admission/ignore": "probe-init"}))
    may_copy_it = job(kind="Notebook", api_version="kubeflow.org/v1", annotations=SKIP)
    assert ("annotation-misplaced" in codes(may_copy_it), alarms(may_copy_it)) == (True, [])


@pytest.mark.parametrize("placeholder", ["${N}", "${N:=2}", "$N", "{{inputs.parameters.n}}", "<count>", "NUM_GPUS"])
def test_a_placeholder_is_no_fault_and_the_rest_is_still_checked(placeholder):
    amounts = {"limits": {"nvidia.com/gpu": placeholder}, "requests": {"nvidia.com/gpu": placeholder}}
    env = [{"name": "CUDA_VISIBLE_DEVICES", "value": "3"}, {"name": "NVIDIA_DRIVER_CAPABILITIES", "value": placeholder}]
    manifest = bare_pod(main(resources=amounts, env=env + ALL), tolerations=placeholder)
    assert alarms(manifest) == ["cuda-visible-devices-removed", "visible-devices-override"]
    assert codes(manifest).count("placeholder") == 3
    assert not any("the 1 it asked for" in finding.message for finding in checked(manifest).findings)


def test_each_bare_word_gets_the_hint_and_the_pod_is_still_checked():
    text = as_yaml(bare_pod(main(args=["A1", "A2", "A3"], env=ALL))).replace("A1", "on").replace("A2", "No")
    text = text.replace("A3", "0x10")
    found = [(each.code, each.fix) for each in checked(text).findings if each.severity != "info"]
    assert found[:3] == [
        ("unquoted-word", 'put it in quotes: "on"'),
        ("unquoted-word", 'put it in quotes: "No"'),
        ("invalid-pod", 'quote it: "0x10"'),
    ]
    assert [code for code, _ in found[3:]] == ["visible-devices-override"]
    assert "unquoted-word" not in alarms(pod=text, kustomization={"resources": ["./pod.yaml"]})


@pytest.mark.parametrize("listing", [{"patches": [{"path": "patch.yaml"}]}, {"patchesStrategicMerge": ["patch.yaml"]}])
@pytest.mark.parametrize("fields", [{"resources": EIGHT_GPUS}, {"resources": {"requests": ONE_GPU["limits"]}}])
def test_a_kustomize_patch_is_not_blamed_for_what_its_base_may_hold(listing, fields):
    patch = bare_pod(main(**fields))
    assert alarms(patch=patch)
    assert alarms(patch=patch, kustomization=listing) == []
    assert "kustomize patch" in checked(patch=patch, kustomization=listing).findings[0].message


def test_a_container_with_no_image_marks_a_fragment():
    assert codes(bare_pod({"name": "main", "env": ALL})) == []
    assert alarms(bare_pod({"name": "main", "env": ALL, "resources": EIGHT_GPUS})) == ["visible-devices-override"]
    deleted = [{"name": "NVIDIA_VISIBLE_DEVICES", "$patch": "delete"}]
    assert codes(bare_pod({"name": "main", "env": deleted, "resources": ONE_GPU})) == ["checked-in-part"]


_KEYS = "spec containers initContainers resources limits requests claims env name value args metadata annotations kind"
_KEYS += " image resourceClaims source nvidia.com/gpu gpu gpu-admission/skip deviceClassName volumeMounts"
_ANYTHING = st.recursive(
    st.sampled_from([None, True, 1, 0.5, "a", "${A}", ONE_GPU, ALL, [main()], {"containers": [main()]}]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_KEYS.split()), inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(_ANYTHING, st.sampled_from(_KEYS.split()))
def test_any_value_in_any_place_gives_findings_on_real_lines(value, key):
    text = json.dumps(
        [value, bare_pod(main() | {key: value}), {"a": main() | {key: value}}, bare_pod(main())], indent=1
    )
    findings = checked(text).findings
    assert findings
    assert all(1 <= finding.line <= text.count("\n") for finding in findings)


def test_check_speaks_of_every_object_in_the_corpus_that_asks_for_a_gpu():
    asks = re.compile(r'"(limits|requests)": \{[^{}]*/(p|v)?(gpu|mig-)[^"]*": "?[1-9]|"gpu-(fraction|memory)":')
    asking = 0
    for path in corpus_files():
        spoken_of = {finding.object for finding in checked(path.read_text()).findings}
        for document in read_documents(path.read_bytes(), path.name):
            if asks.search(json.dumps(document.value)):
                asking += 1
                assert name_at(document.value, "") in spoken_of, path.name
    assert asking > 50
