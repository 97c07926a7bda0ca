"""Judge the frameworks that a workload may use, and say how sure each conclusion is."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from webhook.probe import causes
from webhook.probe.build.files import CannotTell, Files
from webhook.probe.build.frameworks import READERS, package_folder
from webhook.probe.build.interpreter import NotPython, Process, Python, is_only_a_shell, python_of, python_on_path
from webhook.probe.build.judge import judge
from webhook.probe.build.sites import ImportPath, Invocation, import_path, invocation_of, with_sites
from webhook.probe.build.target import Target
from webhook.probe.causes import Cause

# With one of these installed, a framework that lacks CUDA may well be meant to stay on the CPU.
_OTHER_CUDA_USERS = ("ctranslate2", "cudf", "cupy", "llama_cpp", "mxnet", "paddle", "pycuda", "tensorrt", "warp")
_LAUNCHERS = {"torchrun": ("torch",), "torch.distributed.run": ("torch",), "vllm": ("torch", "vllm")}


class Result(NamedTuple):
    cause: Cause
    certain: bool = False  # the torch that this Python imports can use none of the GPUs
    is_needed: bool = False  # the command is a torch program, so it cannot do without
    runs_another_program: bool = False  # the command could not be followed to a Python

    @property
    def objects(self) -> bool:
        return self.cause.code in causes.BUILD_OBJECTIONS


def check(files: Files, process: Process, target: Target) -> list[Result]:
    """One result for each framework, or one that says why none was judged.

    With no command, the Python on PATH is judged. With one that we cannot follow it is too, but nothing is objected to.
    """
    try:
        if process.command and not is_only_a_shell(process.command):
            try:
                python = python_of(files, process)
            except CannotTell as reason:
                return _guess(files, process, target, reason)
            return _check_python(files, python, target, _doubt_from_variables(process, python))
        if default := python_on_path(files, process):
            return [result._replace(certain=False) for result in _check_python(files, default, target)]
        raise CannotTell("there is no Python on PATH")
    except (CannotTell, OSError) as reason:
        return [_unknown(reason)]


def check_sites(files: Files, sites: Sequence[str], target: Target) -> list[Result]:
    """For an environment whose interpreter lies outside `files`."""
    try:
        return _check_path(files, with_sites(files, sites), Invocation(), target)
    except (CannotTell, OSError) as reason:
        return [_unknown(reason)]


def _guess(files: Files, process: Process, target: Target, reason: CannotTell) -> list[Result]:
    results = check(files, process._replace(command=()), target)
    doubts = [f"{reason}; if it uses the one on PATH, {found.cause.message}" for found in results if found.objects]
    return [_unknown(it)._replace(runs_another_program=isinstance(reason, NotPython)) for it in doubts or [str(reason)]]


def _check_python(files: Files, python: Python, target: Target, doubt: str = "") -> list[Result]:
    invocation = invocation_of(python)
    path = import_path(files, python, invocation)
    return _check_path(files, path._replace(doubt=path.doubt or doubt), invocation, target)


def _doubt_from_variables(container: Process, python: Python) -> str:
    """Why the workload may load another driver than the probe did, or start another Python than this one."""
    variables = python.process.environment
    for name in "LD_LIBRARY_PATH", "LD_PRELOAD":
        if variables.get(name, "") != container.environment.get(name, ""):
            return f"the command sets {name}, which may bring another driver"
    if variables.get("VLLM_ENABLE_CUDA_COMPATIBILITY", "").strip().lower() in ("1", "true"):
        return "VLLM_ENABLE_CUDA_COMPATIBILITY has vLLM load another driver"
    return "PYTHON_EXEC has torchrun start another Python" if variables.get("PYTHON_EXEC") else ""


def _check_path(files: Files, path: ImportPath, invocation: Invocation, target: Target) -> list[Result]:
    launched = _launched(invocation)
    judged = {name: cause for name in launched or READERS if (cause := _judge(files, path.folders, name, target))}
    if not judged:
        raise CannotTell(f"its Python has none of {', '.join(launched or READERS)}, or only the CPU's onnxruntime")
    results = []
    for name, cause in judged.items():
        result = Result(cause, is_needed=bool(launched))
        if result.objects and not launched and (other := _used_instead(files, path, invocation, name, judged)):
            result = _unknown(f"{cause.message}, but the workload may use the GPU through {other} alone")
        elif name == "torch" and cause.verdict == "failed":
            doubt = path.doubt or _spare_driver(files, target)
            result = result._replace(cause=cause.seen(f"not certain: {doubt}") if doubt else cause, certain=not doubt)
        results.append(result)
    return results


def _judge(files: Files, folders: Sequence[str], name: str, target: Target) -> Cause | None:
    try:
        package = package_folder(files, folders, name)
        build = READERS[name](files, package, folders) if package else None
        return build and judge(files, build, target)
    except (CannotTell, OSError) as reason:
        return _unknown(f"{name}: {_text_of(reason)}").cause


def _launched(invocation: Invocation) -> tuple[str, ...]:
    """The frameworks that the command is certain to use on the GPU, if it is one of their own programs."""
    if {"--no-python", "--no_python"}.intersection(invocation.arguments):  # torchrun then starts any program
        return ()
    module = "vllm" if invocation.module.startswith("vllm.entrypoints.") else invocation.module
    return _LAUNCHERS.get(module or posixpath.basename(invocation.script), ())


def _used_instead(files: Files, path: ImportPath, invocation: Invocation, name: str, judged: dict[str, Cause]) -> str:
    """Another package that can use the GPU, if the workload may need only that one."""
    fitting = (other for other, cause in judged.items() if cause.verdict == "passed")
    others = [other for other in fitting if {other, name} != {"torch", "vllm"}]  # vLLM needs both
    if judged[name].code == causes.BUILD_WITHOUT_CUDA.code:
        others += (user for user in _OTHER_CUDA_USERS for site in path.folders if files.is_folder(f"{site}/{user}"))
    source = (
        files.text(invocation.script) if invocation.script and files.is_file(invocation.script) else invocation.code
    )
    imported = set(re.findall(r"\b(?:import|from) (\w+)", source))
    return "" if name in imported and imported.isdisjoint(others) else next(iter(others), "")


def _spare_driver(files: Files, target: Target) -> str:
    """A cuda-compat library is a newer driver, which a command can still put on its library path."""
    for toolkit in files.names("/usr/local"):
        for folder in (f"/usr/local/{toolkit}/{name}" for name in ("compat", "compat/lib.real") if "cuda" in toolkit):
            libraries = {files.real(f"{folder}/{lib}") for lib in files.names(folder) if lib.startswith("libcuda.so")}
            if libraries and target.loaded not in libraries:
                return f"the image has a driver of its own in {folder}"
    return ""


def _unknown(reason: object) -> Result:
    return Result(causes.BUILD_UNKNOWN.seen(_text_of(reason)))


def _text_of(reason: object) -> str:
    """An error's file name is left out, since it may be one of the workload's arguments."""
    return f"cannot read a file: {reason.strerror}" if isinstance(reason, OSError) and reason.filename else str(reason)
