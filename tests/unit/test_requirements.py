"""The image installs the pinned files, not pyproject.toml. After changing that, run `make requirements`."""

import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((PROJECT / "pyproject.toml").read_text())
WANTED = {
    "requirements.txt": PYPROJECT["project"]["dependencies"],
    "requirements-build.txt": PYPROJECT["build-system"]["requires"],
}


def entries(file):
    lines = (PROJECT / file).read_text().replace("\\\n", " ").splitlines()
    return [line for line in lines if line.strip() and not line.lstrip().startswith("#")]


@pytest.mark.parametrize("file", WANTED)
def test_the_pins_satisfy_pyproject(file):
    pins = [re.match(r"(\S+)==(\S+)", entry).groups() for entry in entries(file)]
    for wanted in map(Requirement, WANTED[file]):
        versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
        assert versions, f"{file} lacks {wanted}"
        assert all(version in wanted.specifier for version in versions), f"{file} has {versions}, not {wanted}"


@pytest.mark.parametrize("file", WANTED)
def test_every_entry_is_one_version_by_hash_from_any_index(file):
    for entry in entries(file):
        assert re.fullmatch(r"[a-z0-9-]+==[\w.]+( ; [^/]+?)?( +--hash=sha256:[0-9a-f]{64})+", entry)
