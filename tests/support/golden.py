"""The cases in tests/golden. Each file holds an input, then what the engine makes of it.

The input is `pod`, and optionally `namespace`, `config` and `facts`. Stating `facts` connects a cluster.
`rules` names the rules that the case is about. All of them run, but only the findings and changes of those are
expected, so a new rule changes no old case. Without `rules`, the case is about every rule.
`whole: true` expects the exact patch instead, with only the named rules running.

`make golden` rewrites the second document of each file.
"""

import json
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.support.pods import gpu_pod
from webhook.kube.pod import containers_of
from webhook.policy.cluster.facts import NO_CLUSTER, Facts, RuntimeClass
from webhook.policy.cluster.node_index import LabelledNode, NodeShape, Taint
from webhook.policy.cluster.reduce import limit_range
from webhook.policy.config import Config
from webhook.policy.engine import decide
from webhook.policy.patch.editor import KEYS, Editor, Slot
from webhook.policy.rules import RULE_NAMES, RULES
from webhook.policy.rules.probe.container import is_probe, runs_probe

FOLDER = Path(__file__).parents[1] / "golden"
_PROBE = {"image": "example.com/probe:1"}  # the default holds the version
_DIVIDER = "---\n# Expected. UPDATE_GOLDEN=1 rewrites what follows.\n"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Case(NamedTuple):
    name: str  # rule/case
    path: Path
    pod: dict
    namespace: str
    config_data: dict
    config: Config
    facts: Facts
    rules: list[str]
    is_whole: bool
    expected: dict | None  # None in a new case


def cases():
    return [load(path) for path in sorted(FOLDER.glob("*/*.yaml"))]


def load(path):
    given, *expected = yaml.load_all(path.read_text(), _LOADER)
    assert given.keys() <= {"pod", "namespace", "config", "facts", "rules", "whole"}, f"{path} has an unknown key"
    namespace, config = given.get("namespace", "default"), given.get("config", {})
    config["probe"] = _PROBE | config.get("probe", {})
    about = given.get("rules", RULE_NAMES), given.get("whole", False)
    assert set(about[0]) <= set(RULE_NAMES), f"{path} names an unknown rule"
    facts = _facts(namespace, **given["facts"]) if "facts" in given else NO_CLUSTER
    name = f"{path.parent.name}/{path.stem}"
    model = Config.model_validate(config)
    return Case(name, path, given["pod"], namespace, config, model, facts, *about, *expected or [None])


def _facts(namespace, runtime_classes=None, nodes=None, claims=None, claim_templates=None, limit_ranges=None, **others):
    facts = Facts(
        connected=True,
        runtime_classes={name: RuntimeClass(**fields) for name, fields in (runtime_classes or {}).items()},
        claims={(namespace, name): _claim(requests) for name, requests in (claims or {}).items()},
        claim_templates={(namespace, name): _claim(requests) for name, requests in (claim_templates or {}).items()},
        limit_ranges=None if limit_ranges is None else {namespace: list(map(_limit_range, limit_ranges))},
        open_breakers=[(namespace, image) for image in others.pop("open_breakers", ())],
        **others,
    )
    return facts if nodes is None else facts.with_nodes({name: _node(**node) for name, node in nodes.items()})


def _node(resources, taints=(), labels=None, handlers=()):
    shape = NodeShape(frozenset(resources), tuple(Taint(**taint) for taint in taints), frozenset(handlers))
    return LabelledNode(shape, tuple((labels or {}).items()))


def _claim(requests):
    """A list of device classes, or such a list for each request."""
    by_name = {"": requests} if isinstance(requests, list) else requests
    return {name: frozenset(classes) for name, classes in by_name.items()}


def _limit_range(limits):
    return limit_range({"spec": {"limits": [{"type": "Container", **limits}]}})


def outcome(case):
    """What the engine makes of a case, in the form of `Case.expected`."""
    about = [rule for rule in RULES if rule.name in case.rules]
    unrelated = set()  # the codes that the other rules yield

    def noting(rule):
        def apply(pod, context):
            findings = list(rule.apply(pod, context))
            unrelated.update(finding.code for finding in findings)
            return findings

        return rule if rule in about else rule._replace(apply=apply)

    rules = about if case.is_whole else list(map(noting, RULES))
    decision = decide(case.pod, case.namespace, case.config, case.facts, rules=rules)
    findings = [
        {"code": each.code.name, "severity": each.code.severity, "pointer": each.pointer, "message": each.message()}
        for each in decision.findings
        if each.code not in unrelated
    ]
    result = {"findings": findings, "denied": bool(decision.denials)}
    if case.is_whole:
        return result | {"patch": decision.patch}
    return result | {"changes": list(_changes(case.pod, decision.pod, about)) if decision.patch else []}


def differences(before, after):
    """(slot, was, now) for each place in which two specs differ. The author's init containers count one by one."""
    editors = Editor(before), Editor(after)
    names = [{container["name"] for container in containers_of(editor.spec)} for editor in editors]
    theirs = {each["name"] for each in containers_of(after["spec"]) if not is_probe(each)} & names[0]
    for name in (None, *sorted(theirs)):
        holders = [editor.spec if name is None else editor.container(name) for editor in editors]
        for field in sorted({*holders[0], *holders[1]} - {"containers"}):
            items = [item for holder in holders for item in holder.get(field) or ()] if field in KEYS else [None]
            for slot in dict.fromkeys(Slot.of(name, field, item) for item in items):
                was, now = (editor.get(slot) for editor in editors)
                if was != now and not (field == "initContainers" and slot.key in theirs):
                    yield slot, was, now


def declares(rule, slot):
    place = slot.container is not None, slot.field
    return any((part.in_container, part.field) == place and part.key in (None, slot.key) for part in rule.writes)


def _changes(before, after, rules):
    for slot, was, now in differences(before, after):
        if any(declares(rule, slot) for rule in rules):
            if slot.field == "initContainers":
                was, now = was and {"name": was["name"]}, now and _unusual(now)
            change = {"container": slot.container, "field": slot.field, "was": was, "now": now}
            yield {key: value for key, value in change.items() if value is not None}


def _unusual(probe):
    """The fields in which it differs from a plain GPU pod's container of its kind, which a `whole` case spells out."""
    placement = "init" if runs_probe(probe) else "auto"
    config = Config.model_validate({"probe": _PROBE | {"placement": placement}})
    (usual,) = decide(gpu_pod(), "default", config).pod["spec"]["initContainers"]
    always = ("name", "args", "resources")
    return {
        field: probe.get(field) for field in probe | usual if field in always or probe.get(field) != usual.get(field)
    }


def rewrite(case):
    expected = outcome(case)
    key, items = expected.popitem()
    text = yaml.safe_dump(expected, sort_keys=False, width=1000)
    text += f"{key}:" + ("".join(f"\n- {json.dumps(item)}" for item in items) or " []") + "\n"
    case.path.write_text(case.path.read_text().partition("\n---\n")[0].rstrip("\n") + "\n" + _DIVIDER + text)
