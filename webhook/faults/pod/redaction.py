"""Keep a workload's arguments and variables out of the text that we quote, since either may hold a secret.

A log, a termination message and a runtime's error can each repeat them. Our reports and Events reach more readers than
the pod does. A value from a Secret is not in the pod's spec, so it is found only by the text that comes before it.
"""

import re
from collections.abc import Iterable, Iterator

from webhook.kube.containers import ContainerSpec
from webhook.policy.rules.probe.delivery import is_wrapped

HIDDEN = "***"
_SHORTEST = 6  # characters; hiding every "1", "true" and "cuda" would leave an error unreadable
_WORD = re.compile(r"""[^\s"'=,;]+""")
_PLAIN_WORD = re.compile(r"-*[A-Za-z]{1,15}[:.]?")
_ASSIGNED = re.compile(r"""(?:=|(?<!\S)-[\w-]{1,63} +)["']?([^\s"';]+)""")  # the value of NAME=... or --option ...
_BEFORE_REFERENCE = re.compile(r"""(?<![^\s"'])[^\s"'$]{1,200} ?(?=\$\()""")
# The probes of 0.1.0 and 0.2.0 wrote these, with Secrets expanded. Each group is the part to keep.
_IN_OLD_VERDICTS = re.compile(
    r"(the command runs \S*[^\s,] ).*(?=, which we cannot follow)|(the command runs \S*[^\s,] ).*"
    r"|(Python's option |there is no program \S+ |CUDA_VISIBLE_DEVICES=(?=['\"])|\(it is (?=['\"]))[^|\n]*[^|\n )]"
)


def redacted(text: str, containers: Iterable[ContainerSpec]) -> str:
    """`text` is about these containers, and is not ours. A program's name stays."""
    text = _IN_OLD_VERDICTS.sub(lambda found: "".join(filter(None, found.groups())) + HIDDEN, text)
    for container in containers if text else ():
        values = list(_values_of(container))
        # Joined, since an option and its reference are often two words.
        for prefix in {prefix for prefix in _BEFORE_REFERENCE.findall(" ".join(values)) if prefix in text}:
            text = re.sub(rf"""(?<!\w){re.escape(prefix)}[^\s"']+""", prefix.replace("\\", r"\\") + HIDDEN, text)
        secrets = {part for value in values for part in _parts_of(value) if len(part) >= _SHORTEST and part in text}
        for secret in sorted(secrets - {container["name"]}, key=len, reverse=True):
            text = re.sub(rf"(?<![A-Za-z]){re.escape(secret)}(?![A-Za-z])", HIDDEN, text)
    return text


def _values_of(container: ContainerSpec) -> Iterator[str]:
    command = container.get("command") or []
    program, *arguments = (command[command.index("--") + 1 :] if is_wrapped(container) else command) or [""]
    if program and " " in program:  # a whole command line was written as one word
        yield program if "$(" in program else program.partition(" ")[2]
    yield from filter(None, (*arguments, *(container.get("args") or ())))
    yield from filter(None, (entry.get("value") for entry in container.get("env") or ()))


def _parts_of(value: str) -> Iterator[str]:
    """A program may repeat only a part of a value. The plain words of a script are no secret."""
    yield value
    yield from _ASSIGNED.findall(value)
    yield from (word for word in _WORD.findall(value) if not _PLAIN_WORD.fullmatch(word))
