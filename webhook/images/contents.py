"""The content of files in archives.

A plain archive is read in place. A compressed one can only be read from its start, so the pass that lists it also
copies what the build check usually reads to one nameless temporary file. Any other file costs a further pass.
"""

import io
import re
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import BinaryIO

from webhook.images import ImageError
from webhook.images.streams import CHUNK, ReadAt, as_file, part_of, with_holes

SPOOL_LIMIT = 16 << 30
_READ_AHEAD_LIMIT = SPOOL_LIMIT // 2  # the rest is left for files that are certainly needed
_TEXT = 1 << 17  # more than the check reads of any text file

# Leaving a file out of these costs time, and never changes the answer. A .py near the root may be the command's script.
_LIBRARIES = re.compile(
    r"(^|/)(libtorch_cuda(_cu)?|vllm/_C[^/]*|_vllm_fa2_C\.abi3|libonnxruntime_providers_cuda|libtensorflow_cc)\.so[.\d]*$"
)
_TEXTS = re.compile(
    r"(^|/)(s?bin/[^/]+|[^/]*entrypoint[^/]*|pyvenv\.cfg|_?version\.py|build_info\.py|build_and_package_info\.py)$"
    r"|\.(pth|sh)$|/cuda_config\.h$|^(/[^/]+){1,3}\.py$"
)


def usually_read(path: str) -> int:
    """How many bytes the check is likely to read from the start of this file."""
    return SPOOL_LIMIT if _LIBRARIES.search(path) else _TEXT if _TEXTS.search(path) else 0


class Spool:
    """The temporary file."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup, self._size = cleanup, 0

    @cached_property
    def _file(self) -> BinaryIO:
        return self._cleanup.enter_context(tempfile.TemporaryFile())

    def has_room_to_spare(self, size: int) -> bool:
        return self._size + size <= _READ_AHEAD_LIMIT

    def copy(self, source: ReadAt, size: int) -> ReadAt:
        if self._size + size > SPOOL_LIMIT:
            raise ImageError(f"the files to check come to over {SPOOL_LIMIT >> 30} GiB")
        start = self._size
        self._size += size
        for offset in range(0, size, CHUNK):
            data = source(offset, min(CHUNK, size - offset))
            try:
                self._file.seek(start + offset)
                self._file.write(data)
                self._file.flush()
            except OSError as error:
                raise ImageError(f"cannot write a temporary file ({error.strerror}); set TMPDIR") from error
        return part_of(self._file, start)


class Content:
    """One file's bytes. It has a `spool` if a seek in the archive means decompressing it, and `pieces` if sparse."""

    __slots__ = ("_archive", "_copied", "_copy", "_pieces", "_start", "size", "spool")

    def __init__(
        self,
        archive: BinaryIO,
        start: int,
        size: int,
        spool: Spool | None,
        pieces: Sequence[tuple[int, int]] | None = None,
    ) -> None:
        self._archive, self._start, self.size, self.spool, self._pieces = archive, start, size, spool, pieces
        self._copy: ReadAt | None = None
        self._copied = 0

    def read_ahead(self, size: int) -> None:
        """Copy the first bytes now, while the archive is at this place."""
        size = min(size, self.size)
        if size and self.spool and self.spool.has_room_to_spare(size):
            self._copy, self._copied = self.spool.copy(self._in_place, size), size

    def open(self) -> io.BufferedReader:
        """For a reader that seeks."""
        return as_file(self._read_at, self.size)

    def stream(self) -> io.BufferedReader:
        """For a reader that only goes forward, and so needs no copy."""
        return as_file(self._read_at if self._copied == self.size else self._in_place, self.size)

    def _in_place(self, offset: int, size: int) -> bytes:
        stored = part_of(self._archive, self._start)
        return (stored if self._pieces is None else with_holes(stored, self._pieces))(offset, size)

    def _read_at(self, offset: int, size: int) -> bytes:
        if self.spool and offset + size > self._copied:
            self._copy, self._copied = self.spool.copy(self._in_place, self.size), self.size
            self._archive.seek(0)  # frees the decompressor's window, so that only one layer holds one at a time
        return (self._copy or self._in_place)(offset, size)
