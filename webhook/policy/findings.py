"""What the engine says about a pod: a stable code, a place, a cause and a fix."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from webhook.report import finding as report
from webhook.text import printable

Severity = Literal["info", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "error")  # mildest first


class Code(NamedTuple):
    """A kind of finding. Its four texts are format strings."""

    name: str
    severity: Severity
    text: str  # the cause
    change: str = ""  # what enforcing does about it, worded to follow "would": "remove it"
    deniable: bool = True
    fix: str = ""  # what the pod's author or the admin can do
    done: str = ""  # the change once it is made, if that reads differently: "removed it"

    def at(self, pointer: str, **details: object) -> "Finding":
        return Finding(self, pointer, details)

    def template(self, *, applied: bool) -> str:
        """The cause, and then the change if we make one, or else the fix."""
        if self.change:
            return f"{self.text}; {self.done or self.change}" if applied else f"{self.text}; would {self.change}"
        return f"{self.text}; {self.fix}" if self.fix else self.text


class Finding(NamedTuple):
    """A finding that is not yet put into words, since the webhook shows few of them. `reported` does that."""

    code: Code
    pointer: str  # into the pod as it was given
    details: Mapping[str, object]

    def message(self, *, applied: bool = True) -> str:
        """One line of plain text, fix included. A dry run words a change as one that it would make."""
        return self._format(self.code.template(applied=applied)) + pool_suffix(self.details.get("pool"))

    def reported(self, *, applied: bool = False) -> report.Finding:
        """With the fix apart from the message."""
        message = self._replace(code=self.code._replace(fix="")).message(applied=applied)
        return report.Finding.plain(self.code.name, self.code.severity, message, self._format(self.code.fix))

    def _format(self, template: str) -> str:
        return template.format_map({name: printable(value, 120) for name, value in self.details.items()})


def pool_suffix(name: object) -> str:
    """How every message names the node pool that it is about."""
    return f' (pool "{printable(name, 120)}")' if name else ""


REGISTRY: dict[str, Code] = {}


def code(
    name: str, severity: Severity, text: str, change: str = "", *, deniable: bool = True, fix: str = "", done: str = ""
) -> Code:
    if name in REGISTRY:
        raise ValueError(f"the finding code {name} is defined twice")
    REGISTRY[name] = Code(name, severity, text, change, deniable, fix, done)
    return REGISTRY[name]
