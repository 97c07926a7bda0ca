"""Which of the input files a kustomization among them builds from."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from webhook.workloads.read.documents import Document

_FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


class Kustomized(NamedTuple):
    """The absolute paths of the files that kustomizations list."""

    patches: frozenset[str]
    resources: frozenset[str]

    def is_patch(self, document: Document) -> bool:
        return bool(self.patches) and _absolute(document.source.name) in self.patches

    def is_resource(self, document: Document) -> bool:
        return bool(self.resources) and _absolute(document.source.name) in self.resources


def kustomized(documents: Iterable[Document]) -> Kustomized:
    found = [item for item in documents if item.source.name.endswith(_FILE_NAMES) and isinstance(item.value, dict)]
    return Kustomized(
        frozenset(_files(found, "patches", "patchesStrategicMerge")), frozenset(_files(found, "resources"))
    )


def _files(kustomizations: list[Document], *fields: str) -> Iterator[str]:
    for document in kustomizations:
        for field in fields:
            entries: Any = document.value.get(field)
            for entry in entries if isinstance(entries, list) else ():
                match entry:
                    case str(path) | {"path": str(path)}:
                        yield _absolute(document.source.name, os.pardir, path)


def _absolute(*parts: str) -> str:
    """Unlike Path.resolve, it does not touch the disk, so no name in a manifest can make it fail."""
    return os.path.abspath(os.path.join(*parts))  # noqa: PTH100, PTH118
