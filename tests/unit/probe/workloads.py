"""Workloads, and things in their images that get in the probe's way."""

import platform
import subprocess
from pathlib import Path

from tests.support.tools import conda_prefix

WITNESS_EXIT = 7
# What the probe's Python links to. A workload's copies may be of any version, so these are of none.
CLASHING_LIBRARIES = ("libm.so.6", "libz.so.1", "libexpat.so.1", "libffi.so.8")
_PRELOAD = """
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
__attribute__((weak)) void Py_Initialize(void);
__attribute__((constructor)) static void meet(void) { if (Py_Initialize) { %s; } }
"""
_STARTER = """
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv, char **environment) {
    int status;
    if (!strcmp(argv[1], "child") && fork()) return wait(&status), WEXITSTATUS(status);
    if (!strcmp(argv[1], "exec-late") && !fork()) for (;;) pause();
    if (!strcmp(argv[1], "fexecve")) fexecve(open(argv[2], O_RDONLY | O_CLOEXEC), argv + 3, environment);
    execv(argv[2], argv + 3);
    return 127;
}
"""


def build_witness(path, *flags):
    subprocess.run(["cc", "-Wall", *flags, Path(__file__).with_name("witness.c"), "-o", path], check=True)
    return path


def build_starter(path):
    """A static entrypoint: `starter child|exec|exec-late|fexecve FILE NAME [ARGUMENT...]`."""
    subprocess.run(["cc", "-static", "-xc", "-", "-o", path], input=_STARTER, text=True, check=True)
    return path


def old_glibc_flags():
    """For `cc` to build a program that runs on glibc 2.17, as in CentOS 7 and manylinux2014."""
    platform_name = {"x86_64": "64", "aarch64": "aarch64"}[platform.machine()]
    (root,) = conda_prefix(f"sysroot_linux-{platform_name}=2.17").glob("*-conda-linux-gnu/sysroot")
    libraries = root / "lib64"
    search = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-L{libraries}"]
    # Run by its own name, that loader crashes a position-independent program, hook or no hook.
    return ["-no-pie", *search, f"-Wl,--dynamic-linker={libraries}/ld-2.17.so,-rpath={libraries}"]


def build_preload(path, statement):
    """A library that runs this C statement as Python starts, and leaves other programs alone."""
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=_PRELOAD % statement, text=True, check=True
    )
    return path
