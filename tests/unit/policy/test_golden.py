"""Each file in tests/golden gets the decision that it states, and keeps the promises that hold for every pod."""

import copy
import os

import jsonpatch
import pytest

from tests.support import golden
from webhook.policy.engine import CODES, decide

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
        golden.rewrite(case, decided(case))
    assert golden.outcome(decided(case)) == golden.load(case.path).expected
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


def test_every_finding_code_has_a_case():
    shown = {finding.code.name for case in CASES for finding in decided(case).findings}
    # One case is 256 KiB long, so test_engine.py builds it; the other takes a real API server's LimitRange.
    assert CODES.keys() - shown == {"annotations-full", "probe-gpu-by-default"}
