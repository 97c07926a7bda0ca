import json
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from tests.support.corpus import corpus_files
from webhook.cli.app import app
from webhook.policy.engine import CODES

ROOT = Path(__file__).parents[3]
JOB = """\
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  template:
    spec:
      containers:
        - name: main
          image: example.com/train:1
          resources:
            limits: {nvidia.com/gpu: 1}
"""
EXPOSING = JOB + "          env:\n            - {name: NVIDIA_VISIBLE_DEVICES, value: all}\n"
UNLIMITED = JOB.replace("limits", "requests")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(*arguments, text=None):
    return CliRunner().invoke(app, ["check", *map(str, arguments)], input=text, catch_exceptions=False)


def findings(text, *arguments):
    return {
        each["code"]: each for each in json.loads(check("-", "-o", "json", *arguments, text=text).stdout)["findings"]
    }


def test_a_finding_names_its_file_object_and_line():
    Path("job.yaml").write_text("# first\nkind: Service\n---\n" + EXPOSING)
    lines = check("job.yaml").stdout.splitlines()
    assert lines[:2] == ["job.yaml", "  Job/train"]
    [warning] = [line for line in lines if line.endswith("; would remove it [visible-devices-override]")]
    assert warning.split()[:2] == ["16", "warning"]
    listed = Counter(line.split()[1] for line in lines if re.match(r" +\d+ +(error|warning|info) ", line))
    summary = re.fullmatch(r"1 pod \(1 with GPUs\) in 1 file: (\d+) errors?, (\d+) warnings?, (\d+) info", lines[-1])
    assert list(map(int, summary.groups())) == [listed["error"], listed["warning"], listed["info"]]


def test_an_item_of_a_list_is_named_as_itself():
    text = json.dumps({"kind": "List", "items": [yaml.safe_load(JOB)]})
    assert {each["object"] for each in findings(text).values()} == {"Job/train"}


@pytest.mark.parametrize(
    ("text", "codes"), [(JOB, [0, 1, 0, 0]), (EXPOSING, [1, 1, 1, 0]), (UNLIMITED, [1, 1, 1, 1]), ("", [0, 0, 0, 0])]
)
def test_the_exit_code_is_one_at_the_chosen_severity_or_worse(text, codes):
    options = [[], *(["--fail-on", severity] for severity in ("info", "warning", "error"))]
    assert [check("-", *each, text=text).exit_code for each in options] == codes


def test_a_denied_code_is_an_error_and_promises_no_patch():
    Path("config.yaml").write_text("deny: [visible-devices-override]")
    found = findings(EXPOSING, "--config", "config.yaml")["visible-devices-override"]
    assert (found["severity"], found["denied"]) == ("error", True)
    assert "would be denied" in found["message"]
    assert "would remove" not in found["message"]


def test_json_has_the_fix_in_a_field_of_its_own_too():
    found = findings(EXPOSING + "          securityContext: {privileged: true}\n")
    advice, change = found["privileged-gpu-container"], found["visible-devices-override"]
    assert list(advice) == ["file", "line", "object", "code", "severity", "message", "denied", "fix"]
    assert advice["fix"] == CODES["privileged-gpu-container"].fix != ""
    assert advice["message"].endswith(f"; {advice['fix']}")
    assert change["fix"] == CODES["visible-devices-override"].fix != ""
    assert change["message"].endswith("; would remove it")


def test_bad_input_wins_and_the_other_files_are_still_checked():
    Path("tab.yaml").write_text("a:\n\tb: 1\n")
    result = check("tab.yaml", "gone.yaml", "-", "-o", "json", text=EXPOSING)
    output = json.loads(result.stdout)
    assert result.exit_code == 2
    assert [(each["file"], each["line"]) for each in output["errors"]] == [("tab.yaml", 2), ("gone.yaml", None)]
    assert {each["file"] for each in output["findings"]} == {"<stdin>"}
    assert "tab.yaml:2: a tab" in result.stderr


def test_a_comment_above_json_is_named_as_the_cause():
    assert "<stdin>:1: JSON has no comments" in check("-", text='// exported\n{\n  "kind": "Pod"\n}').stderr


def test_a_bad_config_leaves_the_json_valid():
    result = check("-", "-o", "json", "--config", "gone.yaml", text=JOB)
    assert (result.exit_code, json.loads(result.stdout)["errors"][0]["file"]) == (2, "gone.yaml")


@pytest.mark.parametrize(
    ("text", "severity", "words"),
    [
        (UNLIMITED, "error", "has a request but no limit"),
        (UNLIMITED.replace("image:", "workingDir:"), "info", "only part of a pod"),
        (JOB.replace("nvidia.com/gpu", "cpu") + "          args: [80]\n", "info", "asks for no GPU"),
        (JOB + "          args: [80]\n", "error", "will refuse"),
    ],
)
def test_only_a_whole_gpu_pod_fails_for_being_invalid(text, severity, words):
    found = findings(text)["invalid-pod"]
    assert found["severity"] == severity
    assert words in found["message"]


@pytest.mark.parametrize(
    ("devices", "is_known"),
    [({"requests": [{"exactly": {"deviceClassName": "gpu.nvidia.com"}}]}, True), ("nonsense", False)],
)
def test_a_claim_is_known_from_another_file(devices, is_known):
    claim = {"kind": "ResourceClaimTemplate", "metadata": {"name": "one"}, "spec": {"spec": {"devices": devices}}}
    Path("claim.json").write_text(json.dumps(claim))
    job = JOB.replace("limits: {nvidia.com/gpu: 1}", "claims: [{name: gpu}]")
    job += "      resourceClaims: [{name: gpu, resourceClaimTemplateName: one}]\n"
    found = findings(job, "claim.json")
    mutated = CliRunner().invoke(app, ["mutate", "-", "claim.json"], input=job).stdout
    assert ("tolerations:" in mutated) == is_known
    assert ("toleration-missing" in found, "claim-unknown" in found) == (is_known, not is_known)


def test_a_manifests_text_stays_text():
    output = check("-", text=JOB.replace("train}", '"\\e[2J[red]"}').replace("main", '"{a}\\n\\e[1m"')).stdout
    assert "Job/\\x1b[2J[red]" in output
    assert '"{a}\\n\\x1b[1m"' in output


def test_check_loads_nothing_slow_that_it_does_not_need():
    script = """
import sys
from webhook.cli.commands.check import run
from webhook.policy.config import Config
run(["-"], "text", "warning", None)
slow = {"rich", "urllib3", "fastapi", "cryptography", "webhook.doctor.pod.status", "webhook.report.as_sarif"}
models = [Config, *Config.__mro__[2].__subclasses__()]
print(sorted(slow & set(sys.modules)), [m for m in models if m.__pydantic_complete__])
"""
    ran = subprocess.run([sys.executable, "-c", script], input=JOB, text=True, capture_output=True, cwd=ROOT)
    assert ran.stdout.endswith("\n[] []\n"), ran.stderr


def test_the_pre_commit_hook_runs_check():
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    Path("job.yaml").write_text(EXPOSING)
    assert CliRunner().invoke(app, [*shlex.split(hook["entry"])[1:], "job.yaml"]).exit_code == 1


def test_every_file_of_the_corpus_is_checked_or_refused_with_its_cause(monkeypatch):
    monkeypatch.undo()  # the corpus's path may be relative
    output = json.loads(check("-o", "json", *corpus_files()).stdout)
    assert output["findings"]
    for each in output["findings"] + output["errors"]:
        assert each["message"]
        assert Path(each["file"]).read_text().splitlines()[each["line"] - 1].strip()
