"""The docs say what the source does."""

import re
import subprocess

import pytest

from docs.generate import PAGE, page
from tests.support.pods import ROOT
from tests.support.webhook import COMMAND

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_page_of_codes_has_not_drifted():
    assert PAGE.read_text() == page(), "run `make docs`"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [each.name for each in PAGES[1:] if f"(docs/{each.name})" not in readme] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("command", ["check", "mutate --diff"])
def test_the_readme_shows_real_output(command):
    arguments = [*command.split(), "examples/training.yaml"]
    lines = subprocess.run([*COMMAND, *arguments], cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
    shown = (f"{line[:100]} ..." if "gpu-admission/changes" in line else line for line in lines)
    assert len(lines) > 5
    assert "\n".join(shown) in PAGES[0].read_text()
