"""Manifests from other projects, for the tests that want real ones. They stay outside this repository."""

import os
from pathlib import Path

import pytest


def corpus_files():
    folder = os.environ.get("GPU_ADMISSION_CORPUS")
    if not folder:
        pytest.skip("NOT TESTED: set GPU_ADMISSION_CORPUS to a folder of GPU manifests")
    files = sorted(Path(folder).glob("*.yaml"))
    assert files, f"GPU_ADMISSION_CORPUS={folder} holds no manifests"
    return files
