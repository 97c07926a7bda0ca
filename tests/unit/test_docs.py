"""The docs say what the source does."""

import re
import subprocess

import pytest

from docs.generate import PAGE, page
from tests.support.nvidia import identity
from tests.support.pods import ROOT
from tests.support.webhook import COMMAND
from webhook.probe import termination
from webhook.probe.causes import CAUSES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_page_of_codes_has_not_drifted():
    assert PAGE.read_text() == page(), "run `make docs`"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [each.name for each in PAGES[1:] if f"({each.relative_to(ROOT)})" not in readme] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readmes_diff_is_an_excerpt_of_real_output():
    command = [*COMMAND, "mutate", "--diff", "examples/training.yaml"]
    real = iter(subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.splitlines())
    shown = [line.partition("#")[0].rstrip() for line in block("diff").splitlines()]
    assert len(shown) > 5
    assert [line for line in shown if line not in real] == []  # `in` consumes the iterator, so the order counts


def test_the_readmes_failure_is_the_probes_real_message():
    assert block("text") == termination.render(
        CAUSES["system-not-ready"].seen("cuInit returned 802"), "gpu-7", identity(3)
    )


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[1]
