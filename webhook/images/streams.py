"""Byte streams: a part of another stream, a stream's digest, and the decompression that its first bytes call for."""

import gzip
import hashlib
import io
import sys
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, cast

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

DECOMPRESSION_ERRORS: tuple[type[Exception], ...] = (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError)

CHUNK = 1 << 20
WINDOW_LIMIT = 2 << 30  # the most that `zstd --long` writes. The library refuses over 128 MiB unless it is told.

_open_zstd = partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: WINDOW_LIMIT.bit_length() - 1})
_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], object]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
    # A zstd stream may also start with a skippable frame, as pzstd's does. RFC 8878 gives those 16 magic numbers.
    **{(0x184D2A50 + variant).to_bytes(4, "little"): _open_zstd for variant in range(16)},
}
# A Python that was built from source often lacks these two.
with suppress(ImportError):
    import lzma

    _DECOMPRESSORS[b"\xfd7zXZ\x00"] = lzma.open
    DECOMPRESSION_ERRORS += (lzma.LZMAError,)
with suppress(ImportError):
    import bz2

    _DECOMPRESSORS |= {b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)}

ReadAt = Callable[[int, int], bytes]  # (offset, size) -> that many bytes


def part_of(stream: BinaryIO, start: int = 0) -> ReadAt:
    """Reads from `start` onward. Many parts can share one stream."""

    def read_at(offset: int, size: int) -> bytes:
        stream.seek(start + offset)
        data = stream.read(size)
        if len(data) < size:
            raise EOFError("it is cut short")
        return data

    return read_at


def with_holes(stored: ReadAt, pieces: Sequence[tuple[int, int]]) -> ReadAt:
    """Reads a sparse file. `stored` has its pieces back to back, and `pieces` has each one's offset and size."""

    def read_at(offset: int, size: int) -> bytes:
        data, stored_at = bytearray(size), 0
        for start, length in pieces:
            low, high = max(start, offset), min(start + length, offset + size)
            if low < high:
                data[low - offset : high - offset] = stored(stored_at + low - start, high - low)
            stored_at += length
        return bytes(data)

    return read_at


def as_file(read_at: ReadAt, size: int) -> io.BufferedReader:
    return io.BufferedReader(_Window(read_at, size))


def decompressor_for(start: bytes) -> Callable[[BinaryIO], BinaryIO] | None:
    """The opener for a stream with these first bytes. A seek backward in its result decompresses from the start."""
    found = next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)
    return cast(Callable[[BinaryIO], BinaryIO] | None, found)


class Digested:
    """A stream that hashes each byte the first time that it is read. A seek forward reads the bytes that it passes."""

    def __init__(self, stream: BinaryIO, algorithm: str) -> None:
        self._stream, self.tell, self.seekable = stream, stream.tell, stream.seekable
        self._hash, self._hashed = hashlib.new(algorithm), 0

    def read(self, size: int) -> bytes:
        start, data = self.tell(), self._stream.read(size)
        if start <= self._hashed < start + len(data):
            self._hash.update(memoryview(data)[self._hashed - start :])
            self._hashed = start + len(data)
        return data

    def seek(self, offset: int) -> int:
        if offset > self._hashed:
            self._stream.seek(self._hashed)
            while offset > self._hashed and self.read(min(CHUNK, offset - self._hashed)):
                pass
        return self._stream.seek(offset)

    def digest(self) -> str:
        """The digest of the whole stream, as a manifest spells it."""
        self._stream.seek(self._hashed)
        while self.read(CHUNK):
            pass
        return f"{self._hash.name}:{self._hash.hexdigest()}"


class _Window(io.RawIOBase):
    def __init__(self, read_at: ReadAt, size: int) -> None:
        self._read_at, self._size, self._position = read_at, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("seek before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        size = max(0, min(len(view), self._size - self._position))
        if size:
            view[:size] = self._read_at(self._position, size)
            self._position += size
        return size
