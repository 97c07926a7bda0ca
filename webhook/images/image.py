"""Open an image: a `docker save` or OCI archive, the same as a folder, or a root file system as a folder or a tar."""

import io
import os
import posixpath
import re
import stat
import tarfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from webhook.images import ImageError
from webhook.images.contents import Content, Spool, usually_read
from webhook.images.layers import ENTRY_LIMIT, TOO_MANY_ENTRIES, Layers, Member
from webhook.images.manifests import ALGORITHMS, JSON_LIMIT, NOT_ITS_DIGEST, Layer, Settings, find_manifest, is_layout
from webhook.images.streams import DECOMPRESSION_ERRORS, WINDOW_LIMIT, Digested, as_file, decompressor_for, part_of
from webhook.images.tars import UnmarkedEndError, check_size, headers, pieces_of
from webhook.probe.build.files import Files, Folder

Progress = Callable[[str, int, int], None]  # what is being read, the bytes done, and their total

_LAYOUT_PART = re.compile(r"/blobs/\w+/\w+|/([0-9a-f]{64}/)?[^/]+\.(json|tar|tar\.\w+)")


class Image(NamedTuple):
    files: Files
    settings: Settings
    description: str


class _Listing(NamedTuple):
    members: list[Member]
    digests: list[str]  # of a layer: first as it is stored, and last as it is once decompressed
    doubt: UnmarkedEndError | None


@contextmanager
def open_image(path: Path, architecture: str = "amd64", progress: Progress = lambda *_: None) -> Iterator[Image]:
    """`architecture` picks among the platforms of an image that has several."""
    with ExitStack() as cleanup:
        with _explained():
            image = _Reader(cleanup, progress).read(path, architecture)
        yield image


class _Reader:
    def __init__(self, cleanup: ExitStack, progress: Progress) -> None:
        self._cleanup, self._progress, self._spool = cleanup, progress, Spool(cleanup)
        self._listed: dict[tuple[Content, str], _Listing] = {}
        self._entries = 0

    def read(self, path: Path, architecture: str) -> Image:
        outer = self._open(path)
        if not is_layout(outer):
            if not any(outer.is_folder(folder) for folder in ("/bin", "/etc", "/opt", "/usr")):
                raise ImageError("not an image, a root file system or a Python environment")
            return Image(outer, Settings(), "root file system")
        manifest, files = find_manifest(outer, architecture), Layers()
        for number, layer in enumerate(manifest.layers, 1):
            with _explained(f"layer {layer.path[1:]}: "):
                files.add(self._layer(outer, layer, f"layer {number} of {len(manifest.layers)}"))
        return Image(files, manifest.settings, f"image {manifest.name or 'with no tag'}, {manifest.platform}")

    def _open(self, path: Path) -> Files:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            return Folder(str(path.absolute()))
        if not stat.S_ISREG(mode):
            raise ImageError("not a file or a folder; an archive cannot be read from a pipe, so save it first")
        archive, listing = Layers(), self._list(self._on_disk(path.open("rb")), "the archive", None)
        if listing.doubt:
            raise listing.doubt
        archive.add(listing.members)
        return archive

    def _on_disk(self, file: BinaryIO) -> Content:
        self._cleanup.enter_context(file)
        return Content(file, 0, os.fstat(file.fileno()).st_size, None)

    def _layer(self, layout: Files, layer: Layer, title: str) -> list[Member]:
        if not layout.is_file(layer.path):
            raise ImageError("it is missing")
        content = layout.content(layer.path) if isinstance(layout, Layers) else self._on_disk(layout.open(layer.path))
        if layer.size is not None and layer.size != content.size:
            raise ImageError(f"it is damaged (it has {content.size:,} bytes, and its manifest says {layer.size:,})")
        algorithm = next(
            (name for name in ALGORITHMS if (layer.digest or layer.diff_id).startswith(name)), ALGORITHMS[0]
        )
        if (content, algorithm) not in self._listed:
            self._listed[content, algorithm] = self._list(content, title, algorithm)
        members, digests, doubt = self._listed[content, algorithm]
        pairs = (layer.digest, digests[0]), (layer.diff_id, digests[-1])
        matches = [stated == found for stated, found in pairs if stated.startswith(f"{algorithm}:")]
        if not all(matches):
            raise ImageError(f"it {NOT_ITS_DIGEST}")
        if doubt and not matches:
            raise doubt
        return members

    def _list(self, archive: Content, title: str | None, algorithm: str | None) -> _Listing:
        """`algorithm` is that of a layer's digests. The outermost archive has none, so a plain one is only skimmed."""
        check_size(archive.size)
        hashed: list[Digested] = []

        def hashing(stream: BinaryIO) -> BinaryIO:
            if algorithm:
                hashed.append(Digested(stream, algorithm))
            return cast(BinaryIO, hashed[-1]) if algorithm else stream

        stored = self._with_progress(archive, title) if title else archive.stream()
        decompress = decompressor_for(stored.peek(16))
        stream = hashing(decompress(hashing(stored)) if decompress else stored)
        spool = self._spool if archive.spool or decompress else None
        members, doubt = [], None
        try:
            for header in headers(stream):
                self._entries += 1 + len(pieces_of(header) or ())
                if self._entries > ENTRY_LIMIT:
                    raise ImageError(TOO_MANY_ENTRIES)
                members.append(member := _member(header, stream, spool))
                if member.content and spool:
                    if not algorithm and _LAYOUT_PART.fullmatch(member.path):
                        self._read_in_passing(member.content)
                    else:
                        member.content.read_ahead(usually_read(member.path))
        except UnmarkedEndError as error:
            doubt = error
        digests = [each.digest() for each in hashed]
        stream.seek(0)  # frees the decompressor's window, so that only one layer holds one at a time
        return _Listing(members, digests, doubt)

    def _read_in_passing(self, part: Content) -> None:
        """A compressed archive names its parts last, and going back for each would decompress it all again."""
        if part.size <= JSON_LIMIT:
            part.read_ahead(part.size)
        else:
            # It may not be a layer of the image to check. If it is, `_layer` lists it again and reports the error.
            with suppress(ImageError), _explained():
                self._listed[part, ALGORITHMS[0]] = self._list(part, None, ALGORITHMS[0])

    def _with_progress(self, archive: Content, title: str) -> io.BufferedReader:
        read = part_of(archive.stream())

        def read_at(offset: int, size: int) -> bytes:
            self._progress(title, offset + size, archive.size)
            return read(offset, size)

        return as_file(read_at, archive.size)


def _member(header: tarfile.TarInfo, archive: BinaryIO, spool: Spool | None) -> Member:
    path, permissions = _absolute(header.name), header.mode & 0o7777
    if header.isdir():
        return Member(path, stat.S_IFDIR | permissions)
    if header.issym():
        return Member(path, stat.S_IFLNK | permissions, header.linkname)
    if header.islnk():
        return Member(path, stat.S_IFREG | permissions, _absolute(header.linkname))
    if not header.isreg():
        return Member(path, stat.S_IFIFO | permissions)  # or a device: neither is ever opened
    content = Content(archive, header.offset_data, header.size, spool, pieces_of(header))
    return Member(path, stat.S_IFREG | permissions, content=content)


def _absolute(name: str) -> str:
    return posixpath.normpath("/" + name.lstrip("/"))


@contextmanager
def _explained(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except DECOMPRESSION_ERRORS as error:
        if "requires too much memory" in str(error):  # libzstd's words; Python does not pass on its error code
            raise ImageError(f"{prefix}its zstd window is over {WINDOW_LIMIT >> 30} GiB") from error
        raise ImageError(f"{prefix}it is damaged ({error})") from error
    except OSError as error:
        raise ImageError(f"{prefix}{error.strerror or error}") from error
    except ImageError as error:
        raise ImageError(f"{prefix}{error}") from error
