import subprocess

import pytest

from tests.support.pods import ROOT, container, pod
from tests.support.webhook import COMMAND
from webhook.config.file import ConfigError, load_config, parse_config
from webhook.policy.config import Config
from webhook.policy.engine import decide

MISTAKES = {
    "auditonly: true": '1: auditonly: unknown key; did you mean "auditOnly"?',
    "probe:\n  placment:": '2: probe.placment: unknown key; did you mean "placement"?',
    "probe:\nplacement: none": '2: placement: unknown key; it belongs under "probe"',
    "overrides:\n- namespaces: [a]\n  auditOnly: true": (
        "3: overrides[0].auditOnly: unknown key; it belongs at the top"
    ),
    "sharedMemory: mont": '1: sharedMemory: must be warn | mount, not the text "mont"; did you mean "mount"?',
    "probe: {placement: off}": "1: probe.placement: must be auto | init | inline | none, not the boolean off",
    "driverCapabilities:\n- compute\n- vidoe": "3: driverCapabilities[1]: must be compute | ",
    "deny: [privileged-gpu]": (
        '1: deny[0]: unknown finding code "privileged-gpu"; did you mean "privileged-gpu-container"?'
    ),
    "overrides:\n- namespaces: [a]\n  deny: [x]": '3: overrides[0].deny[0]: unknown finding code "x"',
    "deny: [no-node-offers-resource]": '1: deny[0]: "no-node-offers-resource" may never reject a pod',
    "deny: privileged-gpu-container": "1: deny: must be a list, not the text",
    "deny:\n-": "2: deny[0]: must be text, not empty",
    "auditOnly: 'true'": '1: auditOnly: must be true or false, not the text "true"; write it with no quotes',
    "exemptNamespaces: [007]": "1: exemptNamespaces[0]: must be text, not the number 007; put it in quotes",
    "probe: {timeoutSeconds: 0}": "1: probe.timeoutSeconds: must be greater than or equal to 1",
    "probe: {imagePullSecrets: [A]}": "1: probe.imagePullSecrets[0]: must be a Kubernetes name",
    "probe: {imagePullSecrets: [{name: A}]}": "1: probe.imagePullSecrets[0].name: must be a Kubernetes name",
    "overrides: [{namespaces: [A]}]": "1: overrides[0].namespaces[0]: must be a namespace's name or a glob",
    "overrides:\n- deny: []": "2: overrides[0].namespaces: is required",
    "tolerations:\n- {key: a, operator: Exists, value: b}": "2: tolerations[0]: operator Exists takes no",
    "pools: [{name: a}]": "1: pools[0].nodeLabels: is required",
    "pools: [{nodeLabels: {a: b}}]": "1: pools[0].name: is required",
    "pools:\n- name: a\n  nodeLabels: {}": "3: pools[0].nodeLabels: is required, and cannot be empty",
    "pools: [{name: a, nodeLabels: a=b}]": "1: pools[0].nodeLabels: must be keys and values, not the text",
    "pools:\n- name: a\n  nodeLabels:\n    a.io/b: true": "4: pools[0].nodeLabels.a.io/b: must be text, not the bool",
    "pools: [{name: a, nodeLabels: {a: b*}}]": "1: pools[0].nodeLabels.a: must be a node's label",
    "pools: [{name: a, nodeLabels: {a b: c}}]": "1: pools[0].nodeLabels.a b: must be a node's label",
    "pools:\n- {name: a, nodeLabels: {a: b}}\n- {name: a, nodeLabels: {a: c}}": (
        '3: pools[1].name: an earlier pool is named "a" too'
    ),
    "pools:\n- {name: a, nodeLabels: {a: b}}\n- {name: b, nodeLabels: {a: b, c: d}}": (
        '3: pools[1].nodeLabels: no pod can be in this pool, since "a" comes first'
    ),
    "pools: [{name: a, nodeLabels: {a: b}, deny: []}]": "1: pools[0].deny: unknown key; a tenant picks its pool",
    "pools: [{name: a, nodeLabels: {a: b}, probe: {placement: none}}]": (
        "1: pools[0].probe.placement: unknown key; a tenant picks its pool"
    ),
    "pools: [{name: a, nodeLabels: {a: b}, driverCapabilities: [x]}]": "1: pools[0].driverCapabilities[0]: must be com",
    "deny: []\n\ndeny: []": "3: deny: already set on line 1",
    "deny: []\n---\ndeny: []": "3: a second document",
    "apiVersion: v1\nkind: ConfigMap\ndata: {}": "2: this is a whole ConfigMap",
    "- deny": "1: the config: must be keys and values, not a list",
    "probe:\n\timage: a": "2: a tab in the indentation",
    '"\\e[2J\\n": 1': "1: \\x1b[2J\\n: unknown key",
}


def problems(text):
    with pytest.raises(ConfigError) as caught:
        parse_config(text.encode(), "c.yaml")
    return str(caught.value).splitlines()


@pytest.mark.parametrize("text", MISTAKES)
def test_a_mistake_gets_one_line_with_its_place_and_cause(text):
    [line] = problems(text)
    assert line.startswith(f"c.yaml:{MISTAKES[text]}")


def test_all_problems_are_reported_at_once_in_the_order_of_the_file():
    lines = problems("sharedMemory: x\ndeny: [x]\nx: 1\nauditOnly: 1")
    assert [line.split(":")[1] for line in lines] == ["1", "2", "3", "4"]


def test_a_flood_of_problems_is_cut_short():
    lines = problems("".join(f"key{n}: 1\n" for n in range(1000)))
    assert (len(lines), lines[-1]) == (21, "c.yaml: and more problems")


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "{}", "tolerations:\nprobe:\n  image:\n"])
def test_what_is_left_empty_means_the_default(text):
    assert parse_config(text.encode(), "c.yaml").model_dump() == Config().model_dump()


def test_a_key_left_empty_in_an_override_is_inherited():
    config = parse_config(b"sharedMemory: mount\noverrides:\n- namespaces: [a]\n  sharedMemory:", "c.yaml")
    assert config.policy_for("a").shared_memory == "mount"


def test_a_file_saved_by_powershell_is_read(tmp_path):
    path = tmp_path / "c.yaml"
    path.write_bytes("auditOnly: yes\r\ndeny: [privileged-gpu-container]\r\n".encode("utf-16"))
    config = load_config(path)
    assert (config.audit_only, config.deny) == (True, ("privileged-gpu-container",))


def test_no_path_means_the_defaults_but_a_missing_file_is_an_error(tmp_path):
    assert load_config(None) == Config()
    with pytest.raises(ConfigError, match=r"gone\.yaml: cannot be read"):
        load_config(tmp_path / "gone.yaml")


@pytest.mark.parametrize(
    ("entry", "resource", "warnings"),
    [
        ("amd.com/gpu", "amd.com/gpu", 1),
        ("gpu.intel.com/*", "gpu.intel.com/i915", 1),
        ("habana.ai/gaudi", "habana.ai/gaudi", 1),
        ("*/gpu", "amd.com/gpu", 0),
    ],
)
def test_another_vendors_resource_loads_and_its_pods_are_left_alone(entry, resource, warnings, caplog):
    config = parse_config(f"gpuResources:\n- example.com/gpu\n- '{entry}'".encode(), "c.yaml")
    assert [it.startswith(f"c.yaml:3: gpuResources[1]: {entry} ") for it in caplog.messages] == [True] * warnings
    theirs, ours = (pod(container(resources={"limits": {name: 1}})) for name in (resource, "example.com/gpu"))
    assert decide(theirs, "ml", config).patch == []
    assert decide(ours, "ml", config).patch


def test_a_command_warns_of_another_vendors_resource_on_standard_error(tmp_path):
    (values := tmp_path / "values.yaml").write_text("config: {gpuResources: [amd.com/gpu]}")
    done = subprocess.run(
        [*COMMAND, "mutate", ROOT / "examples/web.yaml", f"--config={values}"], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert "config.gpuResources[0]: amd.com/gpu is not NVIDIA's" in done.stderr
