"""Keep a real probe away from this machine's /dev, which may hold the files of real GPUs."""

import re
import shutil
from pathlib import Path

from tests.support.pods import ROOT


def redirect_dev(root: Path) -> Path:
    """Rewrite the probe's source under `root`, so that it takes an empty directory for /dev."""
    (root / "dev").mkdir()
    changes = 0
    for source in (root / "webhook/probe").rglob("*.py"):
        text, count = re.subn(r'(?m)^(DEVICE_DIRECTORY|CONTROL_FILE) = "/dev', rf'\1 = "{root}/dev', source.read_text())
        source.write_text(text)
        changes += count
    assert changes == 2, "the probe no longer names /dev in these two constants"
    return root


def copy_probe(root: Path) -> Path:
    """Make `root` a directory in which `python -m webhook.probe` runs today's probe, with an empty /dev."""
    shutil.copytree(ROOT / "webhook/probe", root / "webhook/probe", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "webhook/__init__.py", root / "webhook")
    return redirect_dev(root)
