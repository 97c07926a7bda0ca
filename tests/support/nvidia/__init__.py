"""A stand-in CUDA driver for machines with no GPU, built against NVIDIA's own header.

NVIDIA's files are under NVIDIA's licence, so they are fetched into the cache and never committed.
"""

import shutil
import subprocess
from pathlib import Path

from tests.support.tools import Unavailable, conda_prefix

SOURCES = Path(__file__).parent


def stub_library() -> Path:
    """The toolkit's real link-time stub of libcuda."""
    return _toolkit_file("lib/stubs/libcuda.so")


def build_driver(directory: Path) -> Path:
    """Compile the stand-in libcuda.so.1 and its JIT into `directory`. libcuda.c lists the settings."""
    compiler = shutil.which("cc")
    if compiler is None:
        raise Unavailable("no C compiler (cc) to build the stand-in libcuda")
    include = _toolkit_file("include/cuda.h").parent
    for source, name in (("libcuda.c", "libcuda.so.1"), ("ptx.c", "libnvidia-ptxjitcompiler.so.1")):
        flags = ["-shared", "-fPIC", "-Wall", "-Werror", f"-I{include}", f"-Wl,-soname,{name}"]
        subprocess.run([compiler, *flags, SOURCES / source, "-ldl", "-o", directory / name], check=True)
    return directory


def _toolkit_file(path: str) -> Path:
    # Both are noarch packages, and the header is the same on every architecture.
    prefix = conda_prefix("cuda-cudart-dev_linux-64=13", "cuda-driver-dev_linux-64=13")
    return prefix / "targets/x86_64-linux" / path
