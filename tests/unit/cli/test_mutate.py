"""`mutate` as its users run it, held to the real kubectl and to the running webhook."""

import base64
import json
import os
import subprocess
from copy import deepcopy
from types import SimpleNamespace

import jsonpatch
import pytest
import yaml
from typer.testing import CliRunner

from tests.support import golden
from tests.support.corpus import corpus_files
from tests.support.needs import unavailable
from tests.support.pods import review
from tests.support.terminal import shown_by
from tests.support.tools import Unavailable, tool
from tests.support.webhook import COMMAND, Webhook
from webhook.cli.app import app
from webhook.lint.facts import facts_in
from webhook.policy.cluster.facts import NO_CLUSTER
from webhook.policy.config import Config
from webhook.policy.engine import decide
from webhook.workloads.read.documents import read_documents
from webhook.workloads.templates import find_templates

HEAD = "apiVersion: v1\nkind: Pod\nmetadata: {name: train}\n"
GPU = "resources: {limits: {nvidia.com/gpu: 1}}"
POD = f"""{HEAD}spec:
  containers:
  - name: train  # the only one
    image: train
    {GPU}
    env:
    - {{name: NVIDIA_VISIBLE_DEVICES, value: all}}
"""
[POD_VALUE] = yaml.safe_load_all(POD)
AWKWARD = {
    "plain": POD,
    "windows": POD.replace("\n", "\r\n").encode("utf-16"),
    "json": json.dumps(POD_VALUE | {"x": "\U0001f680"}, indent="\t"),
    "json on one line": json.dumps(POD_VALUE),
    "flow": "---\n" + yaml.safe_dump(POD_VALUE, default_flow_style=True),
    "list": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [POD_VALUE, POD_VALUE]}),
    "empty documents": f"---\n---\n# nothing\n---\n{POD}---\n",
    "no final newline": f"{POD}    args:\n    - |+\n      run\n\n      more",
    "empty keys": f"{HEAD}spec:\n  tolerations:\n  volumes: []\n  containers:\n  - name: a\n    {GPU}\n    env:",
    "aliases": f"""{HEAD}spec:
  containers:
  - &gpu
    name: gpu
    {GPU}
    env: &env
    - {{name: NVIDIA_VISIBLE_DEVICES, value: &all all}}
    - {{name: ODD, value: "1e3"}}
    x: [0644, yes, "y", 2024-01-02, 1:30, 0.5, 1e30, "\\e\\u2028"]
  - {{name: sidecar, env: *env, args: [*all]}}
  - <<: *gpu
    name: merged
    resources: {{}}
  - {{<<: [*gpu], name: twin}}
""",
}


def mutate(*arguments, given=None):
    return CliRunner().invoke(app, ["mutate", *map(str, arguments)], input=given, catch_exceptions=False)


def values(data):
    return [document.value for document in read_documents(data, "output")]


def save(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def kubectl_reads(data):
    """The objects, or None if kubectl refuses them."""
    try:
        command = [tool("kubectl"), "patch", "--local", "--kubeconfig=/dev/null", "-f-", "--type=merge", "-p{}"]
    except Unavailable as error:
        unavailable(str(error))
    result = subprocess.run([*command, "-ojson"], input=data, capture_output=True, timeout=60)
    return None if result.returncode else json.loads(b"[" + result.stdout.replace(b"\n}\n{", b"\n},{") + b"]")


def patched(objects):
    objects = deepcopy(objects)
    facts = facts_in(SimpleNamespace(value=each) for each in objects)
    for template in list(find_templates(objects)):
        patch = decide(template.pod, template.namespace or "default", Config(), facts).patch
        jsonpatch.apply_patch(template.pod, deepcopy(patch), in_place=True)
    return objects


@pytest.mark.parametrize("text", AWKWARD.values(), ids=list(AWKWARD))
def test_to_kubectl_only_the_patch_has_changed(text, tmp_path):
    file = save(tmp_path / "pod", text)
    before, output = kubectl_reads(file.read_bytes()), mutate(file).stdout_bytes
    assert kubectl_reads(output) == patched(before) != before
    assert mutate("-", given=output).stdout_bytes == output


@pytest.mark.parametrize("flags", [[], ["--diff"]])
def test_a_stray_byte_in_a_comment_is_replaced_with_a_warning(flags, tmp_path):
    file = save(tmp_path / "pod", POD.replace("the only one", "café").encode("latin-1"))
    result = mutate(*flags, file)
    assert (result.exit_code, "# caf\ufffd" in result.stdout) == (0, True)
    assert f"{file}:6: warning: the output has U+FFFD" in result.stderr


def test_half_a_surrogate_pair_draws_a_warning_only_where_it_is_written_as_u_fffd(tmp_path):
    half, pod = save(tmp_path / "half", r'{"a": "\ud800"}'), save(tmp_path / "pod", POD)
    assert mutate(half).stderr == mutate(pod).stderr == ""
    [warning] = mutate(pod, half).stderr.splitlines()  # beside a YAML file, JSON is written out as YAML
    assert f"{half}: warning: the output has U+FFFD" in warning


def test_every_corpus_file_changes_by_its_patch_alone_or_is_refused_with_a_cause():
    accepted = []
    for file in corpus_files():
        result = mutate(file)
        if result.exit_code:
            assert (result.exit_code, result.stdout) == (2, "")
            assert result.stderr.startswith(f"gpu-admission: {file}:")
            assert kubectl_reads(file.read_bytes()) is None
            continue
        assert values(result.stdout_bytes) == patched(values(file.read_bytes())), file
        assert mutate("-", given=result.stdout_bytes).stdout_bytes == result.stdout_bytes, file
        if (before := kubectl_reads(file.read_bytes())) is not None:
            assert kubectl_reads(result.stdout_bytes) == patched(before), file
            accepted.append(file)
    assert accepted


def test_mutate_agrees_with_the_webhook(tmp_path):
    cases = [case for case in golden.cases() if case.facts is NO_CLUSTER and any(find_templates(case.pod))]
    assert cases
    for number, config in enumerate({json.dumps(case.config_data) for case in cases}):
        with Webhook(tmp_path / str(number), config=json.loads(config)) as webhook:
            for case in (case for case in cases if json.dumps(case.config_data) == config):
                answer = webhook.ask(review(case.pod, namespace=case.namespace))
                patch = json.loads(base64.b64decode(answer["patch"])) if "patch" in answer else []
                owner = {"kind": "PodTemplate", "metadata": {"namespace": case.namespace}, "template": case.pod}
                result = mutate("-", "--config", webhook.config_file, given=yaml.safe_dump(owner))
                assert result.exit_code == (0 if answer["allowed"] else 1), case.name
                assert values(result.stdout_bytes)[0]["template"] == jsonpatch.apply_patch(case.pod, patch), case.name


@pytest.mark.parametrize("names", [list(AWKWARD), ["json", "json on one line"]], ids=["mixed", "JSON"])
def test_several_files_come_out_as_one_stream(names, tmp_path):
    files = [save(tmp_path / f"{number:02}.yaml", AWKWARD[name]) for number, name in enumerate(names)]
    singly = [each for file in files for each in kubectl_reads(mutate(file).stdout_bytes)]
    assert kubectl_reads(mutate(tmp_path).stdout_bytes) == singly


def test_json_stays_json():
    assert json.loads(mutate("-", given=json.dumps(POD_VALUE)).stdout) == patched(POD_VALUE)


def test_other_documents_stay_byte_for_byte():
    other = b"# first\r\nkind:   'Service'\r\nport: 0x50\r\n--- # second\r\n"
    output = mutate("-", given=other + POD.encode()).stdout_bytes
    assert output.startswith(other)
    assert b"  - name: train  # the only one\n" in output


@pytest.mark.parametrize("flags", [[], ["--diff"]])
def test_bad_input_prints_every_cause_and_no_manifest(flags, tmp_path):
    result = mutate(save(tmp_path / "good", POD), save(tmp_path / "tab", "a:\n\tb: 1\n"), tmp_path / "gone", *flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "tab:2: a tab in the indentation" in result.stderr
    assert "gone: cannot be read" in result.stderr


def test_a_denied_pod_is_left_as_it_is(tmp_path):
    [code] = [each.code.name for each in decide(POD_VALUE, "default", Config()).findings if "/env/0" in each.pointer]
    result = mutate("-", "--config", save(tmp_path / "config", f"deny: [{code}]"), given=POD)
    assert (result.exit_code, result.stdout) == (1, POD)
    assert f"<stdin>:10: would be denied ({code}): " in result.stderr


def test_an_invalid_pod_is_left_as_it_is():
    result = mutate("-", given=POD + "  tolerations: all\n")
    assert (result.exit_code, result.stdout) == (0, POD + "  tolerations: all\n")
    assert "<stdin>:11: " in result.stderr


def test_the_diff_holds_only_what_changes(tmp_path):
    file = save(tmp_path / "pod", POD)
    lines = mutate(file, save(tmp_path / "other", "kind: Service\n"), "--diff").stdout.splitlines(keepends=True)
    assert lines[:2] == [f"--- {file}\n", f"+++ {file}\n"]
    assert "-    - {name: NVIDIA_VISIBLE_DEVICES, value: all}\n" in lines
    assert "Service" not in "".join(lines)
    assert mutate("-", "--diff", given=mutate(file).stdout).stdout == ""


def on_a_terminal(*arguments):
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    return shown_by([*COMMAND, "mutate", *arguments], environment)


def test_a_terminal_gets_our_colours_and_none_of_the_manifests_control_codes(tmp_path):
    file = save(tmp_path / "pod", json.dumps({"x": "\x9b2J\u202e[red]"} | POD_VALUE, ensure_ascii=False))
    assert r"\x9b2J\u202e[red]" in on_a_terminal(file)
    diff = on_a_terminal(file, "--diff")
    assert "\x1b[32m+" in diff
    assert "\x9b" not in diff
    assert values(mutate(file).stdout_bytes)[0]["x"] == "\x9b2J\u202e[red]"
