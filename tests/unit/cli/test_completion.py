"""Completion, as the real bash and the real kubectl ask for it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from tests.support.tools import tool
from webhook.cli.app import app
from webhook.cli.help.completion import answer

GROUP = typer.main.get_command(app)
ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}", "KUBECONFIG": os.devnull}


def offers(text):
    return [line.partition("\t")[0] for line in text.splitlines()]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("che", "check check-image :4"),
        ("--v", "--version :4"),
        ("check --fail-on ", "info warning error :4"),
        ("check a.yaml --output=j", "--output=json :4"),
        ("check -o json ", ":0"),
        ("check a.yaml b", ":0"),
        ("check --config ", ":0"),
        ("check --ignore privileged-gpu-c", "privileged-gpu-container :4"),
        ("check-image a.tar --gpu RTX-509", "RTX-5090 RTX-5090-D :4"),
        ("probe --on-failure w", "warn :4"),
        ("completion ", "bash zsh fish :4"),
        ("completion bash ", ":4"),
        ("doctor --kubeconfig=/no/such/file -nml dep", "deployment :4"),
        ("nonsense ", ":4"),
    ],
)
def test_what_is_offered(typed, offered):
    assert offers(answer(GROUP, typed.split(" "), whole_words=True)) == offered.split()


@pytest.mark.parametrize(
    ("typed", "last_piece", "offered"), [("audit -o ", "", ["text", "json"]), ("audit --output=j", "j", ["json"])]
)
def test_bash(typed, last_piece, offered):
    script = """eval "$(gpu-admission completion bash)"
        COMP_LINE="gpu-admission $1"; COMP_POINT=${#COMP_LINE}
        function=$(complete -p gpu-admission | sed 's/.*-F //; s/ .*//')
        $function gpu-admission "$2"; printf '%s\\n' "${COMPREPLY[@]}"
    """
    done = subprocess.run(
        ["bash", "-c", script, "-", typed, last_piece], env=ENVIRONMENT, capture_output=True, text=True
    )
    assert (done.stdout.split(), done.stderr) == (offered, "")


@pytest.mark.parametrize(("words", "offered"), [(["doc"], ["doctor", ":4"]), (["audit", "--output=j"], ["json", ":4"])])
def test_kubectl(words, offered):
    command = [tool("kubectl"), "__complete", "gpu-admission", *words]
    assert offers(subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True).stdout) == offered
