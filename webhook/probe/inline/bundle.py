"""Copy the probe and the few parts of this Python that it needs, so that it can run in images with no Python.

`python -m webhook.probe.inline.bundle ROOT` builds the kit: the files of the probe's own image, also delivered to
workload containers. Building it needs a C compiler, and Linux with glibc, which NVIDIA's driver needs too.
"""

import ast
import json
import py_compile
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from webhook.probe.inline.delivery import HOOK, INTERPRETER, LAUNCHER

PACKAGE = Path(__file__).parents[1]
LIBRARIES = f"usr/lib/{sysconfig.get_config_var('MULTIARCH')}"

# NVIDIA's driver links to the first four, and glibc opens the last to unwind a thread.
DRIVER_NEEDS = ("libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1", "libgcc_s.so.1")
# The interpreter loads these with no import statement: to start, to run -m, for ASCII files, to report an error.
IMPLICIT_MODULES = ("site", "runpy", "encodings.ascii", "traceback", "warnings")
# The hook must need no library. With `-z defs`, a call that the compiler adds fails the build, and not a workload.
_HOOK_FLAGS = ("-shared", "-fPIC", "-nostdlib", "-ffreestanding", "-fno-stack-protector", "-Wl,-z,defs,-z,noexecstack")

# Only a run shows what the standard library imports lazily; reading its source would pull in most of it.
_LIST_IMPORTS_SCRIPT = """
import contextlib, importlib, io, json, sys
sys.path.insert(0, sys.argv[1])
sys.modules.update(dict.fromkeys(["bz2", "lzma", "zlib", "compression"]))  # shutil does without them
for name in sys.argv[2:]:
    importlib.import_module(name)
from webhook.probe.main import main
for arguments in (["--help"], ["--output", "neither"]):
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
        main(arguments)
specs = (getattr(module, "__spec__", None) for module in list(sys.modules.values()))
print(json.dumps({spec.name: spec.origin for spec in specs if spec and spec.has_location}))
"""


class Bundle(NamedTuple):
    interpreter: Path
    loader: Path  # the dynamic loader, at the path that the interpreter asks for
    libraries: dict[str, Path]  # by soname
    modules: dict[str, Path]  # source files, by import name
    extensions: list[Path]


def find() -> Bundle:
    """Everything that `python -m webhook.probe` can load, except the driver."""
    interpreter = Path(sys.executable).resolve()
    loaded = _loaded_modules(interpreter)
    modules = {name: path for name, path in loaded.items() if path.suffix == ".py"}
    modules |= {f"webhook.probe.{name}": PACKAGE / f"{name}.py" for name in ("__main__", "launched")}  # run by -m
    modules["os"] = Path(sysconfig.get_path("stdlib"), "os.py")  # built in, but Python finds its home by this file
    extensions = sorted(path for path in loaded.values() if path.suffix == ".so")

    # With this variable the loader lists what it would load, and runs nothing.
    listing = _output(interpreter, LD_TRACE_LOADED_OBJECTS="1", LD_PRELOAD=" ".join(DRIVER_NEEDS))
    loader = Path(re.findall(r"^\t(/\S+) ", listing, re.MULTILINE)[0])
    listing += "".join(_output(loader, "--list", extension) for extension in extensions)
    libraries = {name: Path(path) for name, path in re.findall(r"^\t([^/\s]+) => (/.+) \(0x", listing, re.MULTILINE)}
    if missing := [name for name in DRIVER_NEEDS if name not in libraries]:
        raise FileNotFoundError(f"NVIDIA's driver needs {', '.join(missing)}, which this system lacks")
    return Bundle(interpreter, loader, libraries, modules, extensions)


def copy(bundle: Bundle, root: Path) -> None:
    """Lay the bundle out as a root file system, with the interpreter at /usr/bin/python."""
    libraries = root / LIBRARIES
    modules = root / "usr" / sys.platlibdir / f"python{sysconfig.get_python_version()}"
    (modules / "lib-dynload").mkdir(parents=True, exist_ok=True)  # Python warns if it is missing

    binaries = {
        root / INTERPRETER: bundle.interpreter,
        root / bundle.loader.relative_to("/"): bundle.loader,
        **{libraries / name: path for name, path in bundle.libraries.items()},
        **{modules / "lib-dynload" / path.name: path for path in bundle.extensions},
    }
    for target, source in binaries.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
    for name, source in bundle.modules.items():  # bytecode alone, without docstrings
        stem = name.replace(".", "/") + ("/__init__" if source.stem == "__init__" else "")
        py_compile.compile(str(source), str(modules / f"{stem}.pyc"), f"{stem}.py", doraise=True, optimize=2)


def build_launcher(bundle: Bundle, root: Path) -> None:
    """Compile the launcher, and the loader hook that can start it."""
    paths = {"LOADER": str(bundle.loader.relative_to("/")), "LIBRARIES": LIBRARIES, "PYTHON": INTERPRETER}
    _compile("launch.c", root / LAUNCHER, ["-static"], LAUNCHER=LAUNCHER, **paths)
    _compile("hook.c", root / HOOK, _HOOK_FLAGS, HOOK=HOOK, LAUNCHER=LAUNCHER)


def _compile(source: str, target: Path, flags: Sequence[str], **paths: str | Path) -> None:
    macros = [f'-D{name}="{path}"' for name, path in paths.items()]
    subprocess.run(["cc", "-Os", "-s", "-Wall", "-Wextra", *flags, *macros, PACKAGE / source, "-o", target], check=True)


def _loaded_modules(interpreter: Path) -> dict[str, Path]:
    names = sorted({*IMPLICIT_MODULES, *_imported_names()})
    loaded = json.loads(
        _output(interpreter, "-I", "-S", "-B", "-c", _LIST_IMPORTS_SCRIPT, PACKAGE.parent.parent, *names)
    )
    return {name: Path(path) for name, path in loaded.items()}


def _imported_names() -> Iterator[str]:
    """What the probe's import statements name, those inside functions included."""
    for source in set(PACKAGE.rglob("*.py")) - {Path(__file__)}:
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                yield node.module
                if (PACKAGE.parents[1] / node.module.replace(".", "/")).is_dir():  # one of our packages
                    yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _output(*command: str | Path, **environment: str) -> str:
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise OSError(f"{command[0]} exited with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m webhook.probe.inline.bundle ROOT")
    found, kit = find(), Path(sys.argv[1])
    copy(found, kit)
    build_launcher(found, kit)
