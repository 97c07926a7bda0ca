"""Bad input ends a command with its cause and exit code 2, never with a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from webhook.text import printable

BAD_INPUT = 2


def complain(problem: object) -> None:
    for line in str(problem).split("\n"):
        print(f"gpu-admission: {printable(line, 2000)}", file=sys.stderr)


def refuse(problem: object) -> NoReturn:
    complain(problem)
    raise SystemExit(BAD_INPUT)


@contextmanager
def refusing(*errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        refuse(error)
