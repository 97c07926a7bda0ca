"""Debian's own builds of programs, unpacked into the cache: installing them would upgrade the machine's packages."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.tools import Unavailable

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpu-admission"


def unpacked(*packages: str) -> Path:
    """A folder laid out like / that holds exactly these packages; name their libraries too."""
    root = CACHE / "debian" / "+".join(sorted(packages))
    if root.exists():
        return root
    if not shutil.which("apt-get"):
        raise Unavailable(f"no apt-get to fetch {', '.join(packages)}")
    root.parent.mkdir(parents=True, exist_ok=True)
    with (root.parent / ".lock").open("w") as lock, tempfile.TemporaryDirectory(dir=root.parent) as work:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            _download(packages, work)
            for archive in Path(work).glob("*.deb"):
                subprocess.run(["dpkg", "-x", archive, "root"], cwd=work, check=True)
            Path(work, "root").rename(root)
    return root


def _download(packages, directory):
    def apt_get(*arguments):
        return subprocess.run(["apt-get", "-qq", *arguments], cwd=directory, capture_output=True, text=True)

    if apt_get("download", *packages).returncode:
        apt_get("update")  # a new machine has no package lists, and an old one's name versions that are gone
        if (retry := apt_get("download", *packages)).returncode:
            raise Unavailable(f"cannot download {', '.join(packages)}: {retry.stderr.strip()}")
