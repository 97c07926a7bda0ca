"""Values that the engine cannot read as they are written: placeholders, and text that lacks its quotes.

Each is reported, and replaced in a copy of the pod, so that the rest of the pod can still be checked.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

from webhook.kube.pod import CONTAINER_LISTS
from webhook.kube.pointers import pointer_to
from webhook.policy.shape import InvalidPodError, check_shape, misfits
from webhook.report.codes import check

PLACEHOLDER = check(
    "placeholder",
    "info",
    '"{value}" has a placeholder, so what depends on it was not checked',
    "check the rendered manifest",
)
BARE_WORD = check(
    "unquoted-word",
    "warning",
    "kubectl reads a bare `{word}` as {meaning}, which the API server refuses here, though kustomize keeps it as text",
    'put it in quotes: "{word}"',
)

# Of envsubst and Flux; of Argo, Jinja and Helm's `tpl`; of Tekton; <of a reader> and OF_SED.
# The kubelet's own $(NAME) is not one.
_PLACEHOLDER = re.compile(r"\$\{|\$[A-Za-z_]|\{\{|\$\(params[.\[]|^<.*>$|^_*[A-Z]+_[A-Z_]+$")


class Repaired(NamedTuple):
    pod: Any
    placeholders: dict[str, str]  # by their pointers
    unquoted: dict[str, tuple[str, Any]]  # by their pointers: how each is spelt, and what kubectl makes of that


def has_placeholder(value: Any) -> bool:
    return isinstance(value, str) and _PLACEHOLDER.search(value) is not None


def is_yaml_word(spelling: str, meaning: Any) -> bool:
    """Whether it is one such as `on` or `no`, which only YAML 1.1 takes for a boolean."""
    return isinstance(meaning, bool) and spelling.lower() != json.dumps(meaning)


def repair(pod: Any, spelling_at: Callable[[str], str]) -> Repaired:
    repaired = Repaired(deepcopy(pod), {}, {})
    for (*steps, last), wants_text in misfits(pod):
        parent = repaired.pod
        for step in steps:
            parent = parent[step]
        value, pointer = parent[last], pointer_to(*steps, last)
        if wants_text and isinstance(value, bool | int | float):
            parent[last] = spelling_at(pointer)
            repaired.unquoted[pointer] = parent[last], value
        elif has_placeholder(value):
            parent[last] = None
            repaired.placeholders[pointer] = value
    with suppress(InvalidPodError):  # the engine reports what is still wrong
        check_shape(repaired.pod)
        _assume_one_of_each(repaired)
    return repaired


def _assume_one_of_each(repaired: Repaired) -> None:
    """Where the amount of a device is a placeholder, put 1 in its place."""
    for field in CONTAINER_LISTS:
        for index, container in enumerate(repaired.pod["spec"].get(field) or ()):
            amounts = {key: (container.get("resources") or {}).get(key) or {} for key in ("requests", "limits")}
            unknown = {
                name: (key, amount)
                for key, stated in amounts.items()
                for name, amount in stated.items()
                if "/" in name and has_placeholder(amount)
            }
            for name, (key, amount) in unknown.items():
                repaired.placeholders[pointer_to("spec", field, index, "resources", key, name)] = amount
            for stated in amounts.values():
                stated.update({name: 1 for name in unknown if name in stated})
