"""Each command's `--help`, and one line for a command line that is wrong."""

import sys
from collections.abc import Iterator, Sequence
from inspect import cleandoc
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from webhook.cli.errors import BAD_INPUT, refuse
from webhook.cli.help.examples import EXAMPLES
from webhook.cli.help.parameters import Parameter, parameters_of
from webhook.report.wrapping import HANG, Line
from webhook.text import closest, did_you_mean, printable

_WIDEST_TERM = 24  # columns; a longer one has its description on the next line


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(ctx, formatter)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except typer.TyperException as error:
            refuse(_explained(error, ctx))


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(ctx, formatter)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args in ([], ["--"]):
            typer.echo(ctx.get_help())
            raise typer.Exit(BAD_INPUT)
        try:
            return super().parse_args(ctx, args)
        except typer.TyperException as error:
            refuse(_explained(error, ctx))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands:
            refuse(f'there is no command "{printable(args[0])}"; {did_you_mean(args[0], self.commands)}')
        return super().resolve_command(ctx, args)


def summary_of(command: Any) -> str:
    return _paragraphs(command)[0]


def _explained(error: typer.TyperException, ctx: Any) -> str:
    see_help = f"see `{ctx.command_path} --help`"
    if hasattr(error, "possibilities"):  # typer does not export its error for an unknown option
        unknown = getattr(error, "option_name", "")
        flags = [flag for parameter in parameters_of(ctx.command) for flag in parameter.flags]
        hint = did_you_mean(unknown, flags) if closest(unknown, flags) else see_help
        return f"there is no option {printable(unknown)}; {hint}"
    message = printable(" ".join(error.format_message().split()), 1000).replace("Value error, ", "")
    return f"{message[:1].lower()}{message[1:].removesuffix('.')}; {see_help}"


def _write_help(ctx: Any, formatter: Any) -> None:
    from webhook.cli.terminal import USUAL_COLUMNS, columns_of, rendered  # imported late, to keep startup fast

    formatter.write("".join(rendered(_help(ctx), sys.stdout, columns_of(sys.stdout) or USUAL_COLUMNS)))
    formatter.write("".join(rendered(_examples(ctx), sys.stdout, None)))  # never wrapped, so that they can be copied


def _help(ctx: Any) -> Iterator[Line]:
    command = ctx.command
    parameters, commands = parameters_of(command), getattr(command, "commands", {})
    arguments, options = [it for it in parameters if not it.flags], [it for it in parameters if it.flags]
    needed = [f"{it.flags[-1]} {it.value}" for it in options if it.required]
    words = ["COMMAND", "[OPTIONS]"] if commands else [*needed, "[OPTIONS]", *(it.value for it in arguments)]
    yield ("Usage: ", "bold"), HANG, " ".join([ctx.command_path, *words])
    for paragraph in _paragraphs(command):
        yield ()
        yield HANG, paragraph
    yield from _section("Commands", [(name, summary_of(it)) for name, it in commands.items()])
    yield from _section("Arguments", [(it.value.strip("[]"), it.help) for it in arguments])
    yield from _section("Options", [(_spelled(it), it.help) for it in options])


def _examples(ctx: Any) -> Iterator[Line]:
    program = ctx.find_root().info_name
    yield ()
    yield (("Examples:", "bold"),)
    for purpose, example in EXAMPLES[ctx.command.name if ctx.parent else ""].items():
        yield ((f"  # {purpose}", "dim"),)
        yield (f"  {example.replace('gpu-admission', program, 1)}",)


def _paragraphs(command: Any) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in cleandoc(command.help).split("\n\n")]


def _spelled(option: Parameter) -> str:
    margin = "    " if option.flags[0].startswith("--") else ""  # so that the long flags line up
    return f"{margin}{', '.join(option.flags)} {option.value}".rstrip()


def _section(title: str, rows: Sequence[tuple[str, str]]) -> Iterator[Line]:
    if not rows:
        return
    yield ()
    yield ((f"{title}:", "bold"),)
    width = max((len(term) for term, _ in rows if len(term) <= _WIDEST_TERM), default=0)
    for term, description in rows:
        if len(term) > width:
            yield "  ", (term, "cyan")
        yield "  ", ((term if len(term) <= width else "").ljust(width + 2), "cyan"), HANG, description
