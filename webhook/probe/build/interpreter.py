"""Follow a container's command to the Python that it ends up running, as the kernel and the wrappers would."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from webhook.probe.build.files import CannotTell, Files

_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"  # containerd's and Docker's
_MOST_STEPS = 12
_PYTHON = r"python(\d(\.\d+t?)?)?"
_INITS = ("tini", "tini-static", "dumb-init")
_SHELLS = ("sh", "bash", "dash", "ash")
_PLAIN_WORDS = r"[-\w./:=,@%+ \t]+"  # nothing that a shell would expand, quote, redirect or run next
_ASSIGNMENT = r"[A-Za-z_]\w*=.*"


class NotPython(CannotTell):
    """The command runs a program that is neither Python nor a wrapper that we know."""


class Process(NamedTuple):
    command: Sequence[str]
    environment: Mapping[str, str]
    workdir: str = "/"

    def absolute(self, path: str) -> str:
        return posixpath.join(self.workdir or "/", path)


class Python(NamedTuple):
    executable: str  # as it was found, since a link's own folder decides whether it is a venv's
    process: Process  # its arguments alone are in `command`


def python_of(files: Files, process: Process) -> Python:
    """Raises CannotTell if the command is, or goes through, anything that we do not follow."""
    for _ in range(_MOST_STEPS):
        if not process.command:
            break
        program, *arguments = process.command
        file, name = _which(files, process, program), posixpath.basename(program)
        first_line = files.text(file, 256).partition("\n")[0]
        if first_line.startswith("#!"):  # the kernel passes whatever follows the interpreter as one argument
            process = process._replace(command=[*first_line[2:].strip().split(maxsplit=1), file, *arguments])
        elif re.fullmatch(_PYTHON, name):
            return Python(file, process._replace(command=arguments))
        elif name in _INITS:
            process = process._replace(command=_without_options(arguments))
        elif name == "env":
            process = _with_assignments(process, _env_words(arguments))
        elif name in _SHELLS and (words := _shell_words(arguments, process.environment)):
            process = _with_assignments(process, words)
        else:
            raise NotPython(f"the command runs {program}, which we cannot follow to a Python")
    raise CannotTell("the command leads to no program")


def python_on_path(files: Files, process: Process) -> Python | None:
    for name in "python", "python3":
        try:
            return python_of(files, process._replace(command=[name]))
        except CannotTell:
            continue
    return None


def is_only_a_shell(command: Sequence[str]) -> bool:
    """As an image's default command, that says nothing about what will be run in it."""
    return len(command) == 1 and posixpath.basename(command[0]) in _SHELLS


def _which(files: Files, process: Process, program: str) -> str:
    folders = [""] if "/" in program else process.environment.get("PATH", _DEFAULT_PATH).split(":")
    for folder in folders:
        file = process.absolute(posixpath.join(folder, program))
        if files.is_file(file) and files.mode(file) & 0o111:
            return file
    raise CannotTell("the command names a program that is not there")  # what we took for its name may be a secret


def _without_options(arguments: list[str]) -> list[str]:
    """An init's own options end at `--`, or else at the first word that is none."""
    start = next((at for at, word in enumerate(arguments) if word == "--" or not word.startswith("-")), len(arguments))
    return arguments[start + 1 :] if arguments[start : start + 1] == ["--"] else arguments[start:]


def _env_words(arguments: list[str]) -> list[str]:
    """On a `#!` line, `-S` has env split the rest. Any other option is left to fail as a program's name."""
    if arguments and re.fullmatch("-S " + _PLAIN_WORDS, arguments[0]):
        return [*arguments[0].split()[1:], *arguments[1:]]
    return arguments


def _shell_words(arguments: list[str], environment: Mapping[str, str]) -> list[str]:
    """The one command of `sh -c`. Empty for anything else, or if the shell would run a start-up file first."""
    if len(arguments) < 2 or not re.fullmatch("-[eux]*c[eux]*", arguments[0]) or environment.get("BASH_ENV"):
        return []
    script = arguments[1].replace("\\\n", "").strip()
    words = script.split() if re.fullmatch(_PLAIN_WORDS, script) else []
    return words[1:] if words[:1] == ["exec"] else words


def _with_assignments(process: Process, words: list[str]) -> Process:
    count = next((at for at, word in enumerate(words) if not re.fullmatch(_ASSIGNMENT, word, re.DOTALL)), len(words))
    assigned = {name: value for name, _, value in (word.partition("=") for word in words[:count])}
    return Process(words[count:], {**process.environment, **assigned}, process.workdir)
