"""Each file in tests/golden gets the decision that it states, and keeps the promises that hold for every pod."""

import copy
import os

import jsonpatch
import pytest

from tests.support import golden
from webhook.policy.engine import CODES, decide
from webhook.policy.patch.restore import restore
from webhook.policy.rules import RULES

CASES = golden.cases()
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def decided(case, pod=None):
    return decide(pod or case.pod, case.namespace, case.config, case.facts)


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)


@each_case
def test_the_decision_is_the_expected_one(case):
    if os.environ.get("UPDATE_GOLDEN") == "1":
        golden.rewrite(case)
    assert golden.outcome(case) == golden.load(case.path).expected
    assert case.path.read_text().startswith("# "), "say on the first line what the case shows"


@each_case
def test_the_patch_gives_the_decided_pod_and_the_input_is_kept(case):
    pod = copy.deepcopy(case.pod)
    decision = decided(case, pod)
    assert pod == case.pod
    assert jsonpatch.apply_patch(pod, copy.deepcopy(decision.patch)) == decision.pod


@each_case
def test_a_second_pass_changes_nothing_and_finds_the_same(case):
    first = decided(case)
    second = decided(case, first.pod)
    assert second.patch == []
    assert [(f.code, f.message()) for f in second.findings] == [(f.code, f.message()) for f in first.findings]


@each_case
def test_no_patch_exposes_every_gpu(case):
    assert {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"} not in objects_in(decided(case).patch)


@each_case
def test_each_rule_writes_only_what_it_declares_and_says_so(case):
    def checked(rule):
        def apply(pod, context):
            earlier = dict(pod.changes)
            findings = list(rule.apply(pod, context))
            codes = {finding.code for finding in findings}
            announced = rule._replace(writes=[part for part in rule.writes if codes.intersection(part.reported_by)])
            assert [slot for slot in pod.changes.keys() - earlier.keys() if not golden.declares(announced, slot)] == []
            return findings

        return rule._replace(apply=apply)

    decide(case.pod, case.namespace, case.config, case.facts, rules=list(map(checked, RULES)))


@each_case
def test_applying_the_manifest_again_is_restored(case):
    stored = decided(case).pod
    if not case.name.startswith("copies/") and "copy" not in case.name and stored != case.pod:
        restored = jsonpatch.apply_patch(case.pod, restore(case.pod, stored))
        assert list(golden.differences(restored, stored)) == []


def test_every_finding_code_has_a_case():
    shown = {finding["code"] for case in golden.cases() for finding in case.expected["findings"]}
    # test_engine.py builds the two huge pods.
    assert CODES.keys() - shown == {"annotations-full", "too-many-containers"}


def test_every_warning_and_error_has_a_fix():
    assert [name for name, code in CODES.items() if code.severity != "info" and not code.fix] == []
