"""Any message or fix can be reworded, since no code reads them."""

import json
import subprocess
import sys

from tests.support.pods import ROOT


def results(*flags):
    command = [sys.executable, "-m", "tests.unit.doctor.rewording", *flags]
    return json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)


def test_no_code_status_or_exit_code_changes_when_every_message_and_fix_does():
    before, after = results(), results("--reword")
    assert [code for code, words in before["words"].items() if words == after["words"][code]] == []
    assert after["data"] == before["data"]
