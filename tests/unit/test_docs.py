"""The docs say what the source does."""

import json
import re
import subprocess

import pytest
import yaml

from docs.generate import PAGE, page
from tests.support.chart import CHART
from tests.support.nvidia import identity
from tests.support.pods import ROOT
from tests.support.webhook import COMMAND
from webhook.probe import termination
from webhook.probe.causes import CAUSES

README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL]
ALERTS = yaml.safe_load((CHART / "alerts.yaml").read_text())["groups"][0]["rules"]


def test_the_page_of_codes_has_not_drifted():
    assert PAGE.read_text() == page(), "run `make docs`"


def test_the_written_docs_stay_short():
    assert sum(len(path.read_text().split()) for path in PAGES if path != PAGE) < 22_000


def test_the_readme_lists_every_page():
    assert [path.name for path in MANUAL if f"({path.relative_to(ROOT)})" not in README.read_text()] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            assert anchor in sections(target)


@pytest.mark.parametrize("rule", ALERTS, ids=lambda rule: rule["alert"])
def test_each_alert_links_the_runbook_section_that_covers_it(rule):
    file, anchor = rule["annotations"]["runbook"].split("#")
    assert f"`{rule['alert']}`" in sections(ROOT / file)[anchor]


def test_the_readmes_diff_is_an_excerpt_of_real_output():
    command = [*COMMAND, "mutate", "--diff", "examples/training.yaml"]
    real = iter(subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.splitlines())
    shown = [line.partition("#")[0].rstrip() for line in blocks(README, "diff")[0].splitlines()]
    assert len(shown) > 5
    assert [line for line in shown if line not in real] == []  # `in` consumes the iterator, so the order counts


def test_the_readmes_failure_is_the_probes_real_message():
    real = termination.render(CAUSES["system-not-ready"].seen("cuInit returned 802"), "gpu-7", identity(3))
    assert blocks(README, "text") == [real]


def test_the_tutorials_pods_share_the_gpu_under_its_values(tmp_path):
    values, pods = blocks(ROOT / "docs" / "tutorial.md", "yaml")
    (config := tmp_path / "values.yaml").write_text(values)
    command = [*COMMAND, "check", "-", "-ojson", f"--config={config}"]
    done = subprocess.run(command, input=pods, capture_output=True, text=True, check=True)
    codes = [finding["code"] for finding in json.loads(done.stdout)["findings"]]
    for code in "unrequested-gpus-allowed", "runtime-class-missing", "capabilities-missing", "probe-loader-hook":
        assert codes.count(code) == 2


def blocks(path, language):
    return re.findall(f"```{language}\n(.*?)```", path.read_text(), re.DOTALL)


def sections(path):
    """The text under each heading, by the anchor that GitHub gives it."""
    _, *parts = re.split(r"^#+ (.*)", path.read_text(), flags=re.MULTILINE)
    anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in parts[::2]]
    return dict(zip(anchors, parts[1::2], strict=True))
