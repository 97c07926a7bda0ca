"""What a person at a terminal sees: wrapped findings, help, hints, and output that cannot be written."""

import os
import re
import shlex
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.support.pods import ROOT
from tests.support.terminal import on_a_terminal
from tests.support.webhook import COMMAND
from webhook.cli.app import app
from webhook.cli.help.examples import EXAMPLES
from webhook.doctor.audit_text import by_owner
from webhook.probe.main import make_parser
from webhook.report.as_text import check_list
from webhook.report.finding import Finding
from webhook.report.wrapping import HANG, styled_parts, width_of, wrap
from webhook.text import did_you_mean
from webhook.workloads.read import limits, source

TRAINING = str(ROOT / "examples/training.yaml")
COMMANDS = typer.main.get_command(app).commands


def run(*arguments, text=None):
    return CliRunner().invoke(app, arguments, input=text, catch_exceptions=False, prog_name="gpu-admission")


def plain(lines):
    return ["".join(text for text, _ in styled_parts(line)) for line in lines]


@pytest.mark.parametrize(
    ("message", "rows"),
    [
        ("fits on the row exactly, to its end", ["fix: fits on the row exactly, to its end"]),
        ("the code at the end stays whole [a-b-c]", ["fix: the code at the end stays whole", "     [a-b-c]"]),
        ("then run (`kubectl get pods -n ml -o wide`).", ["fix: then run", "     (`kubectl get pods -n ml -o wide`)."]),
        (f"see /{'x' * 37} now", ["fix: see", f"  /{'x' * 37}", "     now"]),
        (f"see https://{'x' * 50} now", ["fix: see", f"     https://{'x' * 50}", "     now"]),
        ("訓練訓練訓練訓練 訓練訓練訓練訓練 訓練", ["fix: 訓練訓練訓練訓練 訓練訓練訓練訓練", "     訓練"]),
        ("e\u0301" * 30 + " fits", ["fix: " + "e\u0301" * 30 + " fits"]),
        (
            "a lone ` does not join all the words after it",
            ["fix: a lone ` does not join all the", "     words after it"],
        ),
    ],
)
def test_lines_wrap_at_words_under_a_hanging_indent(message, rows):
    assert plain(wrap((("fix: ", "bold"), HANG, message), 40)) == rows


@given(st.lists(st.text("ab-/ 訓", max_size=40), max_size=5), st.integers(1, 60))
def test_wrapping_keeps_every_word_and_only_a_lone_word_overflows(parts, columns):
    rows = plain(wrap(tuple(parts), columns))
    assert " ".join(rows).split() == "".join(parts).split()
    assert [row for row in rows if width_of(row) > columns and len(row.split()) > 1] == []


def test_a_terminal_gets_the_words_of_a_pipe_within_its_width():
    piped = run("check", TRAINING).stdout
    rows = on_a_terminal([*COMMAND, "check", TRAINING], 80)
    assert max(map(len, rows)) <= 80 < max(map(len, piped.splitlines()))
    assert " ".join(rows).split() == piped.split()
    assert rows[3].startswith(" " * 18)


def test_the_probes_verdict_is_wrapped_too():
    rows = on_a_terminal([*COMMAND, "probe"], 60)
    assert rows[0].startswith("gpu-admission probe: verdict=")
    assert [row for row in rows if len(row) > 60 and len(row.split()) > 1 and "`" not in row] == []


def test_a_manifest_is_never_wrapped():
    assert on_a_terminal([*COMMAND, "mutate", TRAINING], 30) == run("mutate", TRAINING).stdout.splitlines()


def test_the_first_broken_link_is_named():
    findings = [Finding("w", "warning", "old"), Finding("c", "error", "down"), Finding("d", "error", "down")]
    assert plain(check_list(findings))[-1] == "first broken link: c"


def test_audit_opens_with_what_to_decide_and_folds_what_most_owners_have():
    def owner(pods, **severities):
        found = [Finding(code, severity, "text", pods=pods) for code, severity in severities.items()]
        counts = Counter(dict.fromkeys(severities, pods))
        return SimpleNamespace(
            namespace="ml", name="Job/a", pods=pods, would_change=0, pods_by_code=counts, reported=lambda: found
        )

    owners = [owner(1200, usual="info"), owner(1, rare="info", usual="info"), owner(1, usual="info", bad="error")]
    assert [" ".join(line.split()) for line in plain(by_owner([], owners, 1202)) if line] == [
        "To decide",
        "Job/a in ml: 0 of 1 pod would change",
        "error text [bad]",
        "For information",
        "Job/a in ml: 0 of 1 pod would change",
        "info text [rare]",
        "Routine, with one example of each",
        "info text (1,202 pods) [usual]",
        "SEVERITY PODS OWNERS CODE",
        "error 1 1 bad",
        "info 1,202 3 usual",
        "info 1 1 rare",
        "1,202 pods read; enforcing would change 0",
    ]


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples_that_can_be_copied_and_no_summary_cut_short(command):
    text = run(*command.split(), "--help").stdout
    assert set(EXAMPLES[command].values()) <= {line.strip() for line in text.splitlines()}
    assert not re.search(r"[a-z,]\.\.\.$", text, re.MULTILINE)
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("example", [example for examples in EXAMPLES.values() for example in examples.values()])
def test_each_example_is_a_valid_command_line_and_those_on_our_files_run(example, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert len(f"  kubectl {example}") <= 80
    name, *arguments = shlex.split(re.search(r"gpu-admission ([^|<)]*)", example)[1])
    if "examples/" in example or "--help" in arguments or name == "completion":
        done = run(name, *arguments, text=(ROOT / example.partition("< ")[2]).read_text() if "<" in example else None)
        assert (done.exit_code < 2, done.stderr, bool(done.stdout)) == (True, "", True)
    elif name == "probe":
        make_parser().parse_args(arguments)
    else:
        COMMANDS[name].make_context(name, arguments)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("chek", "Did you mean 'check'?"),
        ("check --outpt", "--output"),
        ("check --\x1b[2J", r"--\x1b[2J"),
        ("check", "FILE"),
        ("audit -o yaml", "'yaml' is not one of 'text', 'json'"),
        ("doctor pod/a b", 'as KIND NAME or as KIND/NAME, not "pod/a b"'),
    ],
)
def test_a_wrong_command_line_exits_2_and_says_what_is_wrong(arguments, said):
    done = run(*arguments.split())
    assert (done.exit_code, done.stdout) == (2, "")
    assert said in done.stderr


@pytest.mark.parametrize(
    ("word", "choices", "hint"),
    [
        ("Ture", ["true", "false"], 'did you mean "true"?'),
        ("yes", ["true", "false"], "the choices are false, true"),
        ("example.com/wacth", ["example.com/watch", "example.com/skip"], 'did you mean "example.com/watch"?'),
        ("example.com/x", ["example.com/a", "example.com/b"], "the choices are example.com/a, example.com/b"),
        ("banana", [f"gpu-{number}" for number in range(50)], "nothing like it is known"),
        ("banana", [], "nothing is valid here"),
    ],
)
def test_only_a_close_word_is_suggested(word, choices, hint):
    assert did_you_mean(word, iter(choices)) == hint


@pytest.mark.parametrize(
    ("arguments", "redirection", "cause"),
    [
        (["check", TRAINING], ">/dev/full", "No space left on device"),
        (["completion", "bash"], ">&-", "it is closed"),
        (["mutate", TRAINING], ">&-", "it is closed"),
        (["--version"], ">/dev/full", "No space left on device"),  # so short that only the last flush fails
    ],
)
def test_lost_output_is_exit_2_and_one_line(arguments, redirection, cause):
    done = subprocess.run(
        ["sh", "-c", f'"$@" {redirection}', "-", *COMMAND, *arguments], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (2, f"gpu-admission: cannot write to standard output: {cause}\n")


def test_a_reader_that_leaves_changes_nothing():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "mutate", TRAINING], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("text", ["", "# only a comment\n---\n"])
def test_mutate_says_that_its_input_is_empty(text):
    done = run("mutate", "-", text=text)
    assert (done.exit_code, done.stdout) == (2, "")
    assert done.stderr == "gpu-admission: <stdin> is empty: it holds no manifest to mutate\n"


@pytest.mark.parametrize(("module", "limit", "value"), [(limits, "MAX_VALUES", 30), (source, "MAX_BYTES", 200)])
def test_mutates_output_may_outgrow_the_limits_on_input(module, limit, value, monkeypatch):
    monkeypatch.setattr(module, limit, value)
    pod = "kind: Pod\nspec:\n  containers:\n  - {name: a, image: a, resources: {limits: {nvidia.com/gpu: 1}}}\n"
    done = run("mutate", "-", text=pod)
    assert (done.exit_code, done.stderr) == (0, "")
    assert "the limit of" in run("check", "-", text=done.stdout).stderr
