"""List a tar archive in one forward pass, and notice the damage that `tarfile` takes for the archive's end."""

import tarfile
from collections.abc import Iterator
from typing import BinaryIO, cast

from webhook.images import ImageError
from webhook.images.streams import CHUNK

SIZE_LIMIT = 256 << 30  # bytes of one archive or layer, decompressed. The holes of a sparse file do not count.
HEADER_LIMIT = 1 << 19  # bytes of one entry's headers, with its long names, extended attributes and map of holes
NAME_LIMIT = 4096  # as Linux


class UnmarkedEndError(ImageError):
    """Every entry is whole, but some may be missing. Some builders write layers so, and only a digest can tell."""


def headers(stream: BinaryIO) -> Iterator[tarfile.TarInfo]:
    """Between two headers the caller may read the entry's content from the stream. It is read to its very end."""
    watched = _Watched(stream)
    try:
        with tarfile.open(fileobj=cast(BinaryIO, watched), mode="r:", encoding="utf-8") as archive:
            while header := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # or it would hold on to every header
                _check_entry(header, end=archive.offset)
                watched.allowance = HEADER_LIMIT
                yield header
    except (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError) as error:
        if not stream.tell():
            raise UnmarkedEndError("it is empty") from error
        raise ImageError(f"not a tar archive, or a damaged one ({error})") from error
    if watched.last.strip(b"\0"):
        raise ImageError("a damaged tar archive (an entry's header is invalid or cut short)")
    if len(watched.last) < tarfile.BLOCKSIZE:
        raise UnmarkedEndError("it is cut short (the tar archive has no end marker)")
    has_more = False
    while rest := stream.read(CHUNK):  # a compressed stream's checksum comes last
        check_size(stream.tell())
        has_more = has_more or rest.count(0) < len(rest)
    if has_more:  # a header that was overwritten with zeros looks like the end marker
        raise UnmarkedEndError("a damaged tar archive, or several in one file (data follows the end marker)")


def pieces_of(header: tarfile.TarInfo) -> list[tuple[int, int]] | None:
    """The offset and size of each part of a sparse file that is not a hole. None for any other file."""
    return cast(list[tuple[int, int]] | None, header.sparse)


def check_size(size: int) -> None:
    if size > SIZE_LIMIT:
        raise ImageError(f"it holds over {SIZE_LIMIT >> 30} GiB")


def _check_entry(header: tarfile.TarInfo, end: int) -> None:
    if header.size < 0 or max(len(header.name), len(header.linkname)) > NAME_LIMIT:
        raise ImageError(f"an entry has a negative size, or a name of over {NAME_LIMIT:,} characters")
    check_size(end)
    pieces = pieces_of(header) or ()
    if any(min(piece) < 0 for piece in pieces) or header.offset_data + sum(size for _, size in pieces) > end:
        raise ImageError("a damaged tar archive (a sparse file's map does not fit its data)")


class _Watched:
    """A stream that remembers its last read, and keeps `tarfile` from loading a header of any size into memory."""

    def __init__(self, stream: BinaryIO) -> None:
        self._read, self.seek, self.tell = stream.read, stream.seek, stream.tell
        self.allowance, self.last = HEADER_LIMIT, b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self.allowance:
            raise ImageError(f"an entry has over {HEADER_LIMIT >> 10} KiB of headers")
        self.allowance -= size
        self.last = self._read(size)
        return self.last
