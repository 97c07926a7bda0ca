"""The workload's files, wherever they are: this container's own, a folder, or an image archive.

Symbolic links are followed here and not by the kernel, so that none leads out of the root.
"""
# ruff: noqa: PTH115, PTH123, PTH208 - pathlib is slow to import

import errno
import os
import stat
from abc import ABC, abstractmethod
from typing import BinaryIO, NamedTuple

_MOST_LINKS = 40  # as Linux


class Entry(NamedTuple):
    mode: int  # as in os.stat: the file's type and its permissions
    link: str = ""  # where a symbolic link points


class Files(ABC):
    """A root file system. Paths are absolute, and those given to the abstract methods hold no link to follow."""

    @abstractmethod
    def entry_at(self, path: str) -> Entry | None:
        """What is at the path, or None if nothing is. Raises OSError if that cannot be known."""

    @abstractmethod
    def names_at(self, folder: str) -> list[str]: ...

    @abstractmethod
    def open_at(self, file: str) -> BinaryIO:
        """A regular file. The readers seek in it, mostly forward."""

    def real(self, path: str) -> str | None:
        """The path with every link followed, or None if it leads nowhere."""
        done: list[str] = []
        rest, links = path.split("/")[::-1], 0
        while rest:
            name = rest.pop()
            if name == "..":
                del done[-1:]
            elif name not in ("", "."):
                entry = self.entry_at("/".join(("", *done, name)))
                if entry is None or (links := links + bool(entry.link)) > _MOST_LINKS:
                    return None
                if entry.link:
                    done = [] if entry.link.startswith("/") else done
                    rest += entry.link.split("/")[::-1]
                else:
                    done.append(name)
        return "/" + "/".join(done)

    def mode(self, path: str) -> int:
        """As in os.stat, or 0 if the path leads nowhere."""
        real = self.real(path)
        entry = self.entry_at(real) if real else None
        return entry.mode if entry else 0

    def is_file(self, path: str) -> bool:
        return stat.S_ISREG(self.mode(path))

    def is_folder(self, path: str) -> bool:
        return stat.S_ISDIR(self.mode(path))

    def names(self, folder: str) -> list[str]:
        """The folder's sorted names, or none if there is no such folder."""
        return sorted(self.names_at(self.real(folder) or folder)) if self.is_folder(folder) else []

    def open(self, file: str) -> BinaryIO:
        if not self.is_file(file):  # reading a pipe or a device could wait for ever
            raise FileNotFoundError(errno.ENOENT, "no such regular file", file)
        return self.open_at(self.real(file) or file)

    def text(self, file: str, limit: int = 1 << 16) -> str:
        """The first `limit` bytes."""
        with self.open(file) as content:
            return content.read(limit).decode(errors="replace")


class Folder(Files):
    """A folder on disk, taken as the root."""

    def __init__(self, root: str = "/") -> None:
        self._root = root.rstrip("/")

    def entry_at(self, path: str) -> Entry | None:
        try:
            mode = os.lstat(self._root + path).st_mode
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Entry(mode, os.readlink(self._root + path) if stat.S_ISLNK(mode) else "")

    def names_at(self, folder: str) -> list[str]:
        return os.listdir(self._root + folder)

    def open_at(self, file: str) -> BinaryIO:
        return open(self._root + file, "rb")


class CannotTell(Exception):  # noqa: N818 - it is an answer, not an error
    """A file is damaged or unknown, or a command cannot be followed. The message says which."""
