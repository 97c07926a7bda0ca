"""All that `doctor` and `audit` say in each case of test_every_code.py, fixes included. `make golden` rewrites it."""

import os
from pathlib import Path

import pytest
import yaml

from tests.unit.doctor.test_every_code import CASES

GOLDEN = Path(__file__).with_name("whole_output.yaml")
HEALTHY = "no-pods-stranded"  # a healthy cluster's case; the others leave out the lines that they share with it


def lines_of(code):
    run, _, _ = CASES[code]
    return [f"{it.severity} [{it.code}] {it.message}{it.fix and f' FIX: {it.fix}'}" for it in run()]


def output_of(code):
    usual = [] if code == HEALTHY else lines_of(HEALTHY)
    return [line for line in lines_of(code) if line not in usual]


@pytest.fixture(scope="module")
def golden():
    if os.environ.get("UPDATE_GOLDEN"):
        GOLDEN.write_text(yaml.safe_dump({code: output_of(code) for code in CASES}, width=float("inf")))
    return yaml.safe_load(GOLDEN.read_text())


@pytest.mark.parametrize("code", CASES)
def test_the_output_is_as_recorded(golden, code):
    assert output_of(code) == golden[code]
