"""Read the config file, and report each mistake with its line and how to fix it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from webhook.config import chart_values
from webhook.kube.pointers import pointer_to
from webhook.policy.config import OTHER_VENDORS, Config, Policy, Pool, PoolProbe, Probe
from webhook.policy.engine import CODES
from webhook.text import closest, did_you_mean, printable
from webhook.workloads.read.documents import Document, Steps, read_documents
from webhook.workloads.read.source import InputError, read_file

# A screenful. More than that means that it is the wrong file, and each hint costs a fuzzy search.
_MAX_PROBLEMS = 20

_EXPECTED = {
    "bool_type": "true or false",
    "dict_type": "keys and values",
    "int_type": "a whole number",
    "model_type": "keys and values",
    "string_type": "text",
    "tuple_type": "a list",
}
# The format of each key's value in words, shown instead of the regular expression.
_FORMS = {
    "exemptNamespaces": "a namespace's name, such as kube-system, with no wildcard",
    "gpuResources": "a resource name or glob, such as nvidia.com/gpu",
    "image": "an image reference, with no spaces",
    "key": "a taint's key, such as nvidia.com/gpu",
    "namespaces": "a namespace's name or a glob, such as team-*",
    "nodeLabels": "a node's label, such as nvidia.com/gpu.product: NVIDIA-L4, with no wildcard",
    "value": "a taint's value: up to 63 letters, digits, '-', '_' and '.'",
}
_NAME_FORM = "a Kubernetes name: lower-case letters, digits, '-' and '.'"


class ConfigError(Exception):
    """A config that cannot be used. The text has one printable line per problem."""


class _Problem(NamedTuple):
    path: Steps
    cause: str


def load_config(path: Path | None) -> Config:
    """The config in a config file or in the chart's values file, or the defaults if there is no path."""
    if path is None:
        return Config.model_construct()  # the defaults need no validator, which is slow to build
    try:
        return parse_config(read_file(path), str(path), or_values=True)
    except InputError as error:
        raise ConfigError(str(error)) from None


def parse_config(data: bytes, name: str, *, or_values: bool = False) -> Config:
    """A server takes no values file: one with no `config` would pass for the defaults, which have every guard off."""
    try:
        documents = read_documents(data, name)
        if not documents:
            return Config()
        document = _only_config(documents, name)
        if not chart_values.is_values_file(document.value, _fields(Config)):
            return _validate(document, document.value, (), [])
        if not or_values:
            raise InputError(name, None, "this is the chart's values file; pass only what it has under `config`")
        return _from_values(document)
    except InputError as error:
        raise ConfigError(str(error)) from None


def _only_config(documents: list[Document], name: str) -> Document:
    for document in documents:
        if isinstance(document.value, dict) and document.value.get("kind") == "ConfigMap":
            cause = "this is a whole ConfigMap; pass only the config file that it holds under `data`"
            raise InputError(name, document.line_of("/kind"), cause)
    if len(documents) > 1:
        raise InputError(name, documents[1].line_of(""), "a second document; the config must be just one")
    return documents[0]


def _from_values(document: Document) -> Config:
    """Helm refuses an unknown key too. Here it may be a misspelt `config`, which must not pass for the defaults."""
    unknown = [key for key in document.value if key not in chart_values.KEYS][: _MAX_PROBLEMS + 1]
    problems = [_Problem((key,), f"unknown key in the chart's values; {_hint_for_value(key)}") for key in unknown]
    return _validate(document, chart_values.config_in(document.value), ("config",), problems)


def _hint_for_value(key: str) -> str:
    return 'it belongs under "config"' if key in _fields(Config) else did_you_mean(key, chart_values.KEYS)


def _validate(document: Document, value: Any, root: Steps, problems: list[_Problem]) -> Config:
    """`value` is the config, which stands at `root` in the document."""
    stated = _known_keys(value, Config, root, problems)
    problems += _bad_deny_codes(stated, root)
    try:
        config = Config.model_validate(stated)
        problems += islice(_clashing_pools(config.pools, root), _MAX_PROBLEMS + 1)
    except ValidationError as error:
        problems += _validation_problems(error, document, root)
    lines = [(d.line, _Problem(d.path, f"already set on line {d.first_line}")) for d in document.duplicates]
    lines += [(document.line_of(pointer_to(*problem.path)), problem) for problem in problems]
    if lines:
        raise ConfigError(_report(document.source.name, lines))
    for index, name in enumerate(config.gpu_resources):
        if OTHER_VENDORS.match(name):
            path = *root, "gpuResources", index
            cause = f"{name} is not NVIDIA's, and only NVIDIA GPUs are supported, so this entry is ignored; remove it"
            _warn(_report(document.source.name, [(document.line_of(pointer_to(*path)), _Problem(path, cause))]))
    return config


def _warn(message: str) -> None:
    """A server logs it as JSON. A command has no log handler, so Python prints it on standard error."""
    import logging  # imported late, to keep startup fast

    logging.getLogger(__name__).warning(message)


def _known_keys(value: Any, model: type[BaseModel] | None, path: Steps, problems: list[_Problem]) -> Any:
    """`value` without null keys, which mean the default, and without unknown keys, which are added to `problems`."""
    if isinstance(value, list):
        return [_known_keys(item, model, (*path, index), problems) for index, item in enumerate(value)]
    if model is None or not isinstance(value, dict):
        return value
    fields, known = _fields(model), {}
    for key, child in value.items():
        if key not in fields:
            hint = _hint_for_key(key, model, path) if len(problems) < _MAX_PROBLEMS else ""  # else it is not shown
            problems.append(_Problem((*path, key), f"unknown key; {hint}"))
        elif child is not None:
            known[key] = _known_keys(child, _model_in(fields[key]), (*path, key), problems)
    return known


def _hint_for_key(key: str, model: type[BaseModel], path: Steps) -> str:
    """A key that is spelled right was most likely indented wrong."""
    if key in {Pool: _fields(Policy), PoolProbe: _fields(Probe)}.get(model, ()):
        return "a tenant picks its pool, so a pool cannot set it; set it for the cluster, or under overrides"
    if key in _fields(Config):
        return 'it belongs directly under "config"' if path[:1] == ("config",) else "it belongs at the top level"
    for parent, annotation in _fields(Config).items():
        if (inner := _model_in(annotation)) and key in _fields(inner):
            return f'it belongs under "{parent}"'
    return did_you_mean(key, _fields(model))


def _bad_deny_codes(stated: Any, root: Steps) -> Iterator[_Problem]:
    policies = [(root, stated), *_items(stated, root, "overrides")]
    codes = [item for path, policy in policies for item in _items(policy, path, "deny")]
    deniable = [name for name, code in CODES.items() if code.deniable]
    wrong = [(path, code) for path, code in codes if isinstance(code, str) and code not in deniable]
    for path, code in wrong[:_MAX_PROBLEMS]:
        if code in CODES:
            why = "only the cluster can judge that, as when an autoscaler starts from zero nodes"
            yield _Problem(path, f'"{code}" may never reject a pod: {why}')
        else:
            yield _Problem(path, f'unknown finding code "{printable(code, 60)}"; {did_you_mean(code, deniable)}')


def _clashing_pools(pools: Sequence[Pool], root: Steps) -> Iterator[_Problem]:
    for index, pool in enumerate(pools):
        for earlier in pools[:index]:
            if earlier.name == pool.name:
                yield _Problem((*root, "pools", index, "name"), f'an earlier pool is named "{pool.name}" too')
            elif earlier.node_labels.items() <= pool.node_labels.items():
                cause = f'no pod can be in this pool, since "{earlier.name}" comes first and matches all its nodes'
                yield _Problem((*root, "pools", index, "nodeLabels"), cause)


def _items(value: Any, path: Steps, key: str) -> list[tuple[Steps, Any]]:
    items = value.get(key) if isinstance(value, dict) else None
    return [((*path, key, i), item) for i, item in enumerate(items)] if isinstance(items, list) else []


def _validation_problems(error: ValidationError, document: Document, root: Steps) -> list[_Problem]:
    """One problem for each path. pydantic also reports each member of a union, and a list that bad items left empty."""
    found: dict[Steps, ErrorDetails] = {}
    for details in error.errors()[: 2 * _MAX_PROBLEMS]:
        path = _path_of(details["loc"])
        if path not in found or (found[path]["type"] in _EXPECTED and details["type"] != "model_type"):
            found[path] = details
    parents = {path[:length] for path in found for length in range(len(path))}
    return [_Problem(root + path, _cause(found[path], path, document, root)) for path in found if path not in parents]


def _path_of(location: Steps) -> Steps:
    if "nodeLabels" in location:  # its keys are the user's, so they can have any form
        return location[: location.index("nodeLabels") + 2]
    return tuple(step for step in location if isinstance(step, int) or _is_key(step))


def _is_key(step: str) -> bool:
    """False for a union member's name, such as `constrained-str` or `PullSecret`, which pydantic puts in `loc`."""
    return step.isidentifier() and step[0].islower()


def _cause(details: ErrorDetails, path: Steps, document: Document, root: Steps) -> str:
    kind, value = details["type"], details["input"]
    written = document.entry_at(pointer_to(*root, *path)).node.value
    shown = _describe(value, written)
    if kind == "literal_error":
        words = re.findall(r"'(.*?)'", details["ctx"]["expected"])
        hint = f"; {did_you_mean(value, words)}" if isinstance(value, str) and closest(value, words) else ""
        return f"must be {' | '.join(words)}, not {shown}{hint}"
    if kind == "string_pattern_mismatch":
        key = "nodeLabels" if "nodeLabels" in path else next(step for step in reversed(path) if isinstance(step, str))
        return f"must be {_FORMS.get(key, _NAME_FORM)}; found {shown}"
    if kind in _EXPECTED:
        return f"must be {_EXPECTED[kind]}, not {shown}{_fix(kind, value)}"
    if kind in ("missing", "too_short"):
        return "is required, and cannot be empty"
    return details["msg"].removeprefix("Value error, ").replace("Input should", "must")


def _describe(value: Any, written: Any) -> str:
    if isinstance(value, str):
        return f'the text "{printable(value, 60)}"'
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "keys and values"
    if value is None:
        return "empty"
    spelled = f" {printable(written, 60)}" if isinstance(written, str) else ""
    return f"the {'boolean' if isinstance(value, bool) else 'number'}{spelled}"


def _fix(kind: str, value: Any) -> str:
    if kind == "tuple_type":
        return '; write [a, b], or start each item with "- "'
    if kind == "string_type" and isinstance(value, int | float):
        return "; put it in quotes"
    if kind in ("bool_type", "int_type") and isinstance(value, str):
        return "; write it with no quotes or unit"
    return ""


def _fields(model: type[BaseModel]) -> dict[str, Any]:
    """Each key of a model, with its annotation."""
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type(BaseModel)):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _report(name: str, problems: list[tuple[int, _Problem]]) -> str:
    lines = []
    for line, (path, cause) in sorted(problems[:_MAX_PROBLEMS], key=lambda problem: problem[0]):
        dotted = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]
        lines.append(str(InputError(name, line, f"{printable(dotted, 100) or 'the config'}: {cause}")))
    if len(problems) > _MAX_PROBLEMS:
        lines.append(str(InputError(name, None, "and more problems")))
    return "\n".join(lines)
