"""Turn a command's arguments (files, folders and `-`) into documents, one file at a time."""

import gc
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from webhook.text import printable
from webhook.workloads.read.documents import Document, read_documents
from webhook.workloads.read.source import MAX_BYTES, InputError, read_file
from webhook.workloads.read.syntax import UNRENDERED

STDIN_NAME = "<stdin>"
_SUFFIXES = (".yaml", ".yml", ".json")  # those that kubectl takes from a folder

Input = tuple[str, list[Document]]  # a file's name and its documents


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """For a command that keeps all its documents to the end. The collector would scan them again and again in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_inputs(
    arguments: Iterable[str], on_skip: Callable[[str], None] = lambda _: None
) -> Iterator[Input | InputError]:
    """Each file's documents. An error is yielded, not raised, so that the other files are still read.

    If folders held Helm charts, `on_skip` is called at the end with one line that says their templates were not read.
    """
    charts: list[str] = []
    other_templates = 0
    for argument in arguments:
        # Unlike Path.is_dir, this never raises, and does not take "" for the current folder.
        if argument != "-" and os.path.isdir(argument):  # noqa: PTH112
            found = list(_manifests_in(argument, charts))
            if not found:
                yield InputError(argument, None, "this folder holds no .yaml, .yml or .json file")
            in_charts = set(map(Path, charts))
            for path in found:
                result = path if isinstance(path, InputError) else _read(path)
                if _is_unrendered(result) and not in_charts.isdisjoint(Path(str(path)).parents):
                    other_templates += 1  # as under files/, which a template passes to `tpl`
                else:
                    yield result
        else:
            yield _read(argument)
    if charts:
        on_skip(_skipped(charts, other_templates))


def _is_unrendered(result: Input | InputError) -> bool:
    return isinstance(result, InputError) and result.cause == UNRENDERED


def _skipped(charts: list[str], other_templates: int) -> str:
    first = printable(charts[0], 1000)
    which = f"the Helm chart {first}" if len(charts) == 1 else f"{len(charts):,} Helm charts, such as {first}"
    others = f" and {other_templates:,} more unrendered file{'s' * (other_templates > 1)}" if other_templates else ""
    return f"skipped templates/{others} of {which}; to read a chart, pipe in the output of `helm template`"


def _manifests_in(folder: str, charts: list[str]) -> Iterator[str | InputError]:
    """Sorted by name. As with kubectl, links to folders are not followed, so none can make a loop."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        yield InputError(folder, None, f"cannot be read: {error.strerror}")
        return
    for entry in entries:
        if entry.name.startswith("."):  # .git, editors' lock files, macOS's ._ files
            continue
        if entry.name == "templates" and any(sibling.name == "Chart.yaml" for sibling in entries):
            charts.append(folder)  # its templates are not YAML until they are rendered
        elif entry.is_dir(follow_symlinks=False):
            yield from _manifests_in(entry.path, charts)
        elif entry.name.lower().endswith(_SUFFIXES) and not _is_special(entry.path):
            yield entry.path


def _is_special(path: str) -> bool:
    """True for a named pipe or device, whose read could hang. False for a broken link, so that it gets reported."""
    return os.path.exists(path) and not os.path.isfile(path)  # noqa: PTH110, PTH113


def _read(argument: str) -> Input | InputError:
    name = STDIN_NAME if argument == "-" else argument
    try:
        return name, read_documents(_standard_input() if argument == "-" else read_file(Path(argument)), name)
    except InputError as error:
        return error


def _standard_input() -> bytes:
    if sys.stdin is None:
        raise InputError(STDIN_NAME, None, "cannot be read: it is closed")
    try:
        return sys.stdin.buffer.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(STDIN_NAME, None, f"cannot be read: {error.strerror}") from None
