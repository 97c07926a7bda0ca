"""`gpu-admission probe`: the probe as it runs in a pod, but with its verdict wrapped for a terminal."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from io import StringIO

from webhook.cli.help.examples import epilog
from webhook.probe.main import main, make_parser


def run(arguments: Sequence[str]) -> int:
    if {"-h", "--help"}.intersection(arguments):  # the probe has a parser of its own, so typer knows none of its flags
        print(make_parser().format_help(), epilog("probe").removeprefix("\b"), sep="")
        return 0
    if not sys.stdout.isatty() or make_parser().parse_args(arguments).output != "text":
        return main(arguments)
    with redirect_stdout(StringIO()) as verdict:
        status = main(arguments)
    from webhook.cli.terminal import say_lines  # slow to import, and only a terminal needs it
    from webhook.report.wrapping import HANG

    fields = (line.partition(": ") for line in verdict.getvalue().splitlines())
    say_lines(((name + colon, "bold"), HANG, text) for name, colon, text in fields)
    return status
