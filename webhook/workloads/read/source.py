"""A file's text, however it was saved, and errors that point into it."""

import json
import re
from bisect import bisect_right
from functools import cached_property
from pathlib import Path

from webhook.text import printable

# Over twice the 3 MiB that the API server takes in one request, to leave room for a chart with its CRDs.
MAX_BYTES = 8 * 2**20
REPLACEMENT_CHARACTER = "\ufffd"

# Joining files saved on Windows with `cat` leaves each one's byte order mark at the start of a line.
_INNER_BOM = re.compile("^\ufeff", re.MULTILINE)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # what "surrogateescape" makes of a byte that it cannot decode
LINE_END = re.compile(r"\r\n?|\n")


class InputError(Exception):
    """A file that cannot be read. The text is one printable line: `file:line: cause`."""

    def __init__(self, name: str, line: int | None, cause: str) -> None:
        self.name, self.line, self.cause = printable(name, 1000), line, printable(cause, 1000)
        super().__init__(f"{self.name}:{line}: {self.cause}" if line else f"{self.name}: {self.cause}")


def read_file(path: Path) -> bytes:
    """A file's bytes, stopping just past the size limit so that a huge file is refused at once."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(str(path), None, f"cannot be read: {error.strerror}") from None


class Source:
    """A file's decoded text. The `index` of a PyYAML mark is an offset into `text`."""

    def __init__(self, data: bytes, name: str, *, limited: bool = True) -> None:
        """Only our own output is not `limited`: it grows from input that was."""
        self.limited = limited
        if limited and len(data) > MAX_BYTES:
            raise InputError(name, None, f"larger than the limit of {MAX_BYTES // 2**20} MiB; split it")
        self.name = name
        # YAML marks its encoding as JSON does: by a byte order mark, or by where the zero bytes fall.
        encoding = json.detect_encoding(data)
        try:
            text = data.decode(encoding, "surrogateescape")
        except UnicodeDecodeError as error:
            cause = f"not valid {error.encoding.upper()} at byte {error.start} ({error.reason}); save the file as UTF-8"
            raise InputError(name, None, cause) from None
        # Like kubectl, read a stray byte as U+FFFD. It is harmless in a comment; tree.py refuses it in a key or value.
        text, stray_bytes = _STRAY_BYTE.subn(REPLACEMENT_CHARACTER, text)
        self.has_undecodable_bytes = stray_bytes > 0
        text = _INNER_BOM.sub("", text)
        # kubectl adds a missing final newline too, and that changes the value of a block scalar on the last line.
        self.text = text if text.endswith("\n") else text + "\n"

    def line_at(self, index: int) -> int:
        """The line as an editor counts it. A mark's own `line` also counts U+0085, U+2028 and U+2029."""
        return min(bisect_right(self._line_starts, index), len(self._line_starts) - 1)

    def line_start(self, line: int) -> int:
        return self._line_starts[line - 1]

    def line_text(self, line: int) -> str:
        return self.text[self._line_starts[line - 1] : self._line_starts[line]]

    def error(self, index: int, cause: str) -> InputError:
        return InputError(self.name, self.line_at(index), cause)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(end.end() for end in LINE_END.finditer(self.text))]
