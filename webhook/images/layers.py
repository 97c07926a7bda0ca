"""The file system that an image's layers add up to, as a tree in memory that points into the archives."""

import errno
import io
import posixpath
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from webhook.images import ImageError
from webhook.images.contents import Content
from webhook.probe.build.files import Entry, Files

ENTRY_LIMIT = 2_000_000
TOO_MANY_ENTRIES = f"it has over {ENTRY_LIMIT:,} files and folders"

_WHITEOUT = ".wh."  # before a name: that name is deleted from the layers below
_OPAQUE = ".wh..wh..opq"  # in a folder: all that the layers below have in it is deleted


class Member(NamedTuple):
    """An entry of a tar archive."""

    path: str  # absolute, and with no `..`
    mode: int
    link: str = ""  # a symbolic link's target; or, with a regular file's mode, a hard link's
    content: Content | None = None


@dataclass(slots=True)
class _Node:
    member: Member
    children: "dict[str, _Node] | None" = None


_IMPLIED_FOLDER = Member("", stat.S_IFDIR | 0o755)


class Layers(Files):
    def __init__(self) -> None:
        self._root = _Node(_IMPLIED_FOLDER, {})
        self._entries = 0

    def add(self, layer: Sequence[Member]) -> None:
        """Put a layer on top. Its whiteouts go first, since they never hide its own files."""
        self._count(len(layer))
        additions = []
        for member in layer:
            folder, name = posixpath.split(member.path)
            if not name.startswith(_WHITEOUT):
                additions.append(member)
            elif (node := self._node(folder)) and node.children:
                if name == _OPAQUE:
                    node.children.clear()
                else:
                    node.children.pop(name.removeprefix(_WHITEOUT), None)
        for member in additions:
            self._put(member)

    def entry_at(self, path: str) -> Entry | None:
        node = self._node(path)
        return Entry(node.member.mode, node.member.link) if node else None

    def names_at(self, folder: str) -> list[str]:
        node = self._node(folder)
        return list(node.children or ()) if node else []

    def open_at(self, file: str) -> BinaryIO:
        return self.content(file).open()

    def content(self, file: str) -> Content:
        node = self._node(self.real(file) or file)
        if not node or not node.member.content:
            raise io.UnsupportedOperation(errno.ENOTSUP, "a hard link to nothing", file)
        return node.member.content

    def _node(self, path: str) -> _Node | None:
        node = self._root
        for name in filter(None, path.split("/")):
            if not node.children or name not in node.children:
                return None
            node = node.children[name]
        return node

    def _put(self, member: Member) -> None:
        folder, name = posixpath.split(member.path)
        if not name:
            return
        siblings = self._make_folder(folder)
        if stat.S_ISDIR(member.mode):
            below = siblings.get(name)
            siblings[name] = _Node(member, below.children if below and below.children else {})
        elif stat.S_ISREG(member.mode) and member.link:
            siblings[name] = self._hard_linked(member.link) or _Node(member._replace(link=""))
        else:
            siblings[name] = _Node(member)

    def _hard_linked(self, target: str) -> _Node | None:
        folder, name = posixpath.split(target)
        node = self._node(f"{self.real(folder) or folder}/{name}")
        return node if node and node.children is None else None

    def _make_folder(self, path: str, *, follow: bool = True) -> dict[str, _Node]:
        """The folder's children. An archive need not list a file's folders, and may reach one through a link."""
        children = self._root.children
        assert children is not None
        names = [name for name in path.split("/") if name]
        for depth, name in enumerate(names, 1):
            node = children.get(name)
            if follow and node and node.member.link and (real := self.real("/".join(names[:depth]))):
                children = self._make_folder(real, follow=False)
            elif node and node.children is not None:
                children = node.children
            else:
                self._count(1)
                made: dict[str, _Node] = {}
                children[name] = _Node(_IMPLIED_FOLDER, made)
                children = made
        return children

    def _count(self, entries: int) -> None:
        self._entries += entries
        if self._entries > ENTRY_LIMIT:
            raise ImageError(TOO_MANY_ENTRIES)
