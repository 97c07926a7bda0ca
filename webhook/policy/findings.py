"""What the engine has to say about a pod: a stable code, a place, a cause and a next step."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from webhook.text import printable

Severity = Literal["info", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "error")  # mildest first

_PAST_TENSE = {
    "add": "added",
    "inject": "injected",
    "mount": "mounted",
    "remove": "removed",
    "set": "set",
    "wrap": "wrapped",
}


class Code(NamedTuple):
    name: str
    severity: Severity
    text: str  # a format string: the cause and, unless `change` is the cure, the fix
    change: str = ""  # what enforcing does about it, as an imperative: "remove it"
    deniable: bool = True

    def at(self, pointer: str, **details: object) -> "Finding":
        return Finding(self, pointer, details)

    def template(self, *, applied: bool) -> str:
        if not self.change:
            return self.text
        verb, _, rest = self.change.partition(" ")
        return f"{self.text}; {_PAST_TENSE[verb] if applied else f'would {verb}'} {rest}"


class Finding(NamedTuple):
    code: Code
    pointer: str  # into the pod as it was given
    details: Mapping[str, object]

    def message(self, *, applied: bool = True) -> str:
        """One line of plain text. A dry run words a change as one that it would make."""
        details = {name: printable(value, 120) for name, value in self.details.items()}
        return self.code.template(applied=applied).format_map(details)


REGISTRY: dict[str, Code] = {}


def code(name: str, severity: Severity, text: str, change: str = "", *, deniable: bool = True) -> Code:
    if name in REGISTRY:
        raise ValueError(f"the finding code {name} is defined twice")
    REGISTRY[name] = Code(name, severity, text, change, deniable)
    return REGISTRY[name]
