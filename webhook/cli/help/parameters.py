"""A command's arguments and options in one plain form, for shell completion."""

from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints


class Parameter(NamedTuple):
    flags: tuple[str, ...]  # the short one first; none for an argument
    value: str  # what stands for its value, such as NS; empty for a switch
    help: str
    choices: tuple[str, ...] = ()
    repeats: bool = False


HELP = Parameter(("-h", "--help"), "", "Print this help.")


def parameters_of(command: Any) -> list[Parameter]:
    """`command` is one that typer built."""
    if command.name == "probe":
        return [*_probe_parameters(), HELP]
    types = get_type_hints(command.callback)
    return [*(_from_typer(param, types[param.name]) for param in command.params), HELP]


def _from_typer(param: Any, annotation: Any) -> Parameter:
    flags = tuple(sorted((name for name in param.opts if name.startswith("-")), key=len))
    choices = get_args(annotation) if get_origin(annotation) is Literal else ()
    value = "" if annotation is bool else param.metavar or "|".join(choices)
    return Parameter(flags, value, param.help, choices, param.multiple or param.nargs < 0)


def _probe_parameters() -> list[Parameter]:
    """The probe also runs where there is only the standard library, so it has a parser of its own."""
    from webhook.probe.main import make_parser

    parameters = []
    for action in make_parser()._actions:
        if action.dest != "help":
            choices, text = tuple(action.choices or ()), action.help or ""
            value = str(action.metavar or "|".join(choices))
            parameters.append(Parameter(tuple(action.option_strings), value, f"{text[:1].upper()}{text[1:]}.", choices))
    return parameters
