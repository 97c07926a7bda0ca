"""Shell completion. It answers in the form that kubectl asks of a plugin, and our own scripts read the same form.

The question is the words after the program's name, of which the last is being typed. The answer is one offer a line,
with a tab before its description, and then a line that says whether the shell should offer files.
"""

from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from typing import Any

from webhook.cli.help import completion_values
from webhook.cli.help.parameters import Parameter, parameters_of

_OFFER_FILES, _NO_FILES = ":0", ":4"  # Cobra's ShellCompDirectiveDefault and ShellCompDirectiveNoFileComp
_PATHS = ("F", "FILE", "PATH", "DIR")

_Offers = Mapping[str, str] | None  # each with its description; None stands for the shell's own list of files


def script_for(shell: str) -> str:
    return (files(__package__) / "shells" / f"completion.{shell}").read_text()


def answer(group: Any, words: Sequence[str], *, whole_words: bool) -> str:
    """After `--output=`, kubectl wants `json`, where our scripts want the whole word `--output=json`."""
    *before, word = words or [""]
    kept = ""
    if word.startswith("--") and "=" in word:
        flag, _, word = word.partition("=")
        before, kept = [*before, flag], f"{flag}=" if whole_words else ""
    offers = _offers(group, before, word)
    if offers is None:
        return _OFFER_FILES
    lines = (f"{kept}{offer}\t{about}".rstrip("\t") for offer, about in offers.items() if offer.startswith(word))
    return "\n".join([*lines, _NO_FILES])


def _offers(group: Any, before: Sequence[str], word: str) -> _Offers:
    if not before:
        commands = {name: command.help.partition("\n")[0] for name, command in group.commands.items()}
        return _flags(parameters_of(group)) if word.startswith("-") else commands
    if before[0] not in group.commands:
        return {}
    if "--" in before:
        return None
    parameters = parameters_of(group.commands[before[0]])
    arguments, options, awaited = _read(before[1:], parameters)
    if not awaited and word.startswith("-"):
        return _flags(parameters)
    slots = [parameter for parameter in parameters if not parameter.flags]
    open_slots = slots[len(arguments) :] or [slot for slot in slots if slot.repeats]
    if not (parameter := awaited or next(iter(open_slots), None)):
        return {}
    if parameter.value in _PATHS:
        return None
    return dict.fromkeys(parameter.choices or completion_values.of(parameter, arguments, options, word), "")


def _flags(parameters: Iterable[Parameter]) -> dict[str, str]:
    return {flag: parameter.help for parameter in parameters for flag in parameter.flags}


def _read(words: Sequence[str], parameters: Sequence[Parameter]) -> tuple[list[str], dict[str, str], Parameter | None]:
    """The arguments so far, the options' values by long flag, and the option whose value comes next."""
    with_value = {flag: parameter for parameter in parameters if parameter.value for flag in parameter.flags}
    arguments, options, awaited = [], {}, None
    for word in words:
        flag, equals, value = word.partition("=") if word.startswith("--") else (word[:2], word[2:], word[2:])
        if awaited:
            options[awaited.flags[-1]], awaited = word, None
        elif flag in with_value and equals:
            options[with_value[flag].flags[-1]] = value
        elif flag in with_value:
            awaited = with_value[flag]
        elif word == "-" or not word.startswith("-"):
            arguments.append(word)
    return arguments, options, awaited
