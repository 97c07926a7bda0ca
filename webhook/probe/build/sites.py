"""Work out what a Python will run and the folders that it will import from, as its `site` module would."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from webhook.probe.build.files import CannotTell, Files
from webhook.probe.build.interpreter import Python

# These .pth files run code, but none that changes which torch is imported. An editable install's finder comes last.
_HARMLESS_PTH = (
    r"(distutils-precedence|_virtualenv|coloredlogs|a1_coverage|pytest-cov|_\w*cuda\w*_redirector"
    r"|.*-nspkg|__editable__\..*)\.pth"
)
_START_UP_MODULES = ("sitecustomize.py", "usercustomize.py")


class Invocation(NamedTuple):
    options: str = ""  # the letters of the interpreter's own options
    script: str = ""
    module: str = ""
    code: str = ""  # of -c
    arguments: Sequence[str] = ()


class ImportPath(NamedTuple):
    folders: Sequence[str]
    doubt: str = ""  # why the real one may differ


def invocation_of(python: Python) -> Invocation:
    words, options = list(python.process.command), ""
    while words and (word := words.pop(0)) != "-":
        if not word.startswith("-"):
            return Invocation(options, script=python.process.absolute(word), arguments=words)
        if not (option := re.fullmatch(r"-([bBdEiIOPqRsSuvx]*)(?:([cmWX])(.*))?", word, re.DOTALL)):
            raise CannotTell("we do not know one of Python's options")
        options += option[1]
        value = option[3] or (words.pop(0) if option[2] and words else "")
        if option[2] == "m":
            return Invocation(options, module=value, arguments=words)
        if option[2] == "c":
            return Invocation(options, code=value, arguments=words)
    return Invocation(options)


def import_path(files: Files, python: Python, invocation: Invocation) -> ImportPath:
    process, options = python.process, set(invocation.options.replace("I", "EPs"))
    variables = {} if "E" in options else process.environment
    if variables.get("PYTHONHOME"):
        raise CannotTell("PYTHONHOME is set")
    first = []
    if "P" not in options and not variables.get("PYTHONSAFEPATH"):
        script = files.real(invocation.script) if invocation.script else None
        first.append(posixpath.dirname(script) if script else process.absolute(""))
    if stated := variables.get("PYTHONPATH"):
        first += map(process.absolute, stated.split(":"))
    wants_user_site = "s" not in options and not variables.get("PYTHONNOUSERSITE")
    return with_sites(files, () if "S" in options else list(_sites(files, python, wants_user_site)), first)


def with_sites(files: Files, sites: Iterable[str], first: Sequence[str] = ()) -> ImportPath:
    """Each site is followed by the folders that its .pth files name."""
    folders = list(first)
    runs_code: list[str] = []
    for site in filter(files.is_folder, sites):
        folders.append(site)
        for name in files.names(site):
            if name.endswith(".pth") and not name.startswith(".") and files.is_file(file := f"{site}/{name}"):
                for line in files.text(file).splitlines():
                    if line.startswith(("import ", "import\t")):
                        runs_code += () if re.fullmatch(_HARMLESS_PTH, name) else (file,)
                    elif line.strip() and not line.startswith("#"):
                        folders.append(posixpath.join(site, line.rstrip()))
    folders = list(filter(files.is_folder, dict.fromkeys(folders)))
    runs_code += (file for site in folders for name in _START_UP_MODULES if files.is_file(file := f"{site}/{name}"))
    return ImportPath(folders, f"{runs_code[0]} runs code as Python starts" if runs_code else "")


def _sites(files: Files, python: Python, wants_user_site: bool) -> Iterator[str]:
    real, folder = files.real(python.executable) or "", posixpath.dirname(python.executable)
    prefix = posixpath.dirname(posixpath.dirname(real))
    venv = next((root for root in (folder, f"{folder}/..") if files.is_file(f"{root}/pyvenv.cfg")), None)
    version = _version(files, real, f"{folder}/.." if venv else prefix)
    if venv:
        yield from _sites_below(files.real(f"{folder}/..") or "", version)
        lines = (line.partition("=") for line in files.text(f"{venv}/pyvenv.cfg").splitlines())
        settings = {key.strip().lower(): value.strip() for key, _, value in lines}
        if settings.get("include-system-site-packages", "true").lower() != "true":
            return
        prefix = posixpath.dirname(settings.get("home", "").rstrip("/")) or prefix
    variables = python.process.environment
    if wants_user_site:
        base = variables.get("PYTHONUSERBASE") or f"{variables.get('HOME', '/root')}/.local"
        yield python.process.absolute(f"{base}/lib/{version}/site-packages")
    if prefix == "/usr" and files.is_folder("/usr/lib/python3/dist-packages"):  # Debian and Ubuntu
        yield from (f"/usr/{lib}/dist-packages" for lib in (f"local/lib/{version}", "lib/python3", f"lib/{version}"))
        return
    if prefix == "/usr":  # Red Hat's pip installs there
        yield from _sites_below("/usr/local", version)
    yield from _sites_below(prefix, version)


def _sites_below(prefix: str, version: str) -> Iterator[str]:
    return (f"{prefix}/{lib}/{version}/site-packages" for lib in ("lib64", "lib"))


def _version(files: Files, executable: str, prefix: str) -> str:
    """Such as "python3.12": from the program's name, or else from the only such folder beside it."""
    for names in [posixpath.basename(executable)], files.names(f"{prefix}/lib"):
        if len(versions := [name for name in names if re.fullmatch(r"python3\.\d+t?", name)]) == 1:
            return versions[0]
    raise CannotTell(f"we cannot tell which version of Python {executable} is")
