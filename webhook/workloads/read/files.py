"""Turn a command's arguments (files, folders and `-`) into documents."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from webhook.text import printable
from webhook.workloads.read.documents import Document, read_documents
from webhook.workloads.read.source import MAX_BYTES, InputError, read_file
from webhook.workloads.read.syntax import UNRENDERED

STDIN_NAME = "<stdin>"
_SUFFIXES = (".yaml", ".yml", ".json")  # those that kubectl takes from a folder


class Inputs(NamedTuple):
    files: list[str]  # the names of those that were read, even if they are empty
    documents: list[Document]
    errors: list[InputError]


def read_inputs(arguments: Iterable[str], on_skip: Callable[[str], None]) -> Inputs:
    """An error is returned, not raised, so that the other files are still read.

    If folders held Helm charts, `on_skip` is called with one line that says their templates were not read.
    """
    inputs, other_templates = Inputs([], [], []), 0
    charts: list[str] = []
    for argument in arguments:
        # Unlike Path.is_dir, this never raises, and does not take "" for the current folder.
        is_folder = argument != "-" and os.path.isdir(argument)  # noqa: PTH112
        found = list(_manifests_in(argument, charts)) if is_folder else [argument]
        in_charts = set(map(Path, charts if is_folder else ()))
        for path in found or [InputError(argument, None, "this folder holds no .yaml, .yml or .json file")]:
            if isinstance(path, InputError):
                inputs.errors.append(path)
                continue
            name = STDIN_NAME if path == "-" else path
            try:
                inputs.documents.extend(
                    read_documents(_standard_input() if path == "-" else read_file(Path(path)), name)
                )
                inputs.files.append(name)
            except InputError as error:
                if error.cause == UNRENDERED and not in_charts.isdisjoint(Path(path).parents):
                    other_templates += 1  # as under files/, which a template passes to `tpl`
                else:
                    inputs.errors.append(error)
    if charts:
        on_skip(_skipped(charts, other_templates))
    return inputs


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


def _standard_input() -> bytes:
    if sys.stdin is None:
        raise InputError(STDIN_NAME, None, "cannot be read: it is closed")
    try:
        return sys.stdin.buffer.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(STDIN_NAME, None, f"cannot be read: {error.strerror}") from None
