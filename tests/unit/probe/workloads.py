"""Workloads, and things in their images that get in the probe's way."""

import subprocess
from pathlib import Path

WITNESS_EXIT = 7
# What the probe's Python links to. A workload's copies may be of any version, so these are of none.
CLASHING_LIBRARIES = ("libm.so.6", "libz.so.1", "libexpat.so.1", "libffi.so.8")
_PRELOAD = """
#include <stdlib.h>
#include <unistd.h>
__attribute__((weak)) void Py_Initialize(void);
__attribute__((constructor)) static void meet(void) { if (Py_Initialize) { %s; } }
"""


def build_witness(path, *flags):
    subprocess.run(["cc", "-Wall", *flags, Path(__file__).with_name("witness.c"), "-o", path], check=True)
    return path


def build_preload(path, statement):
    """A library that runs this C statement as Python starts, and leaves other programs alone."""
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=_PRELOAD % statement, text=True, check=True
    )
    return path
