"""Each case states what a piece of YAML means, and holds both our reader and the real kubectl to it."""

import json
import subprocess

import pytest

from tests.support.needs import unavailable
from tests.support.tools import Unavailable, tool
from webhook.workloads.read.documents import read_documents
from webhook.workloads.read.source import InputError

TEXT = (
    "2024-01-02 2001-12-14T21:59:43Z 1:30 190:20:30.15 yEs nULL = 0x 0o8 1e 1e999 1.2.3 _1 ._5 500m 1Gi "
    "+ . inf NaN -.nan 0x1p3 0x10000000000000000 ١٢ 1,000 <<"
)
MEANINGS = {
    **dict.fromkeys(["y", "Y", "yes", "Yes", "YES", "on", "On", "true", "TRUE", "!!bool yes"], True),
    **dict.fromkeys(["n", "N", "no", "NO", "off", "Off", "false", "False"], False),
    **dict.fromkeys(["", "~", "null", "Null", "NULL", "!!null ''"], None),
    **dict.fromkeys(["0644", "0o644", "0O644", "0x1A4", "0b110100100", "+420", "4_20_", "!!int '420'"], 420),
    **dict.fromkeys(["1e3", "1E+3", "1_000", "1000.", "1000.0", ".1e4", "1_0e2", "!!float 1000"], 1000),
    **dict.fromkeys([".5", "+.5", "0.5", "5e-1", "00.5", ".5_0"], 0.5),
    **{word: word for word in TEXT.split()},
    "089": 89,
    "-0644": -420,
    "-0x10": -16,
    "9223372036854775807": 2**63 - 1,
    "1e30": 1e30,
    "'yes'": "yes",
    '"1e3"': "1e3",
    "!!str 0644": "0644",
    "! 12": "12",
    "!Ref 12": "12",
    "!!binary aGk=": "hi",
    "|-\n  12": "12",
    "|\n  no final newline": "no final newline\n",
    "{on: a, n: b, 0x10: c, 1.50: d, 1e3: e}": {
        "true": "a",
        "false": "b",
        "16": "c",
        "1.5": "d",
        "1000": "e",
    },
    "{1e6: a, 3.14159265358: b, 1e-5: c, .inf: d}": {
        "1e+06": "a",
        "3.1415927": "b",
        "1e-05": "c",
        ".inf": "d",
    },
    "{a: {b: 1}, a: {c: 2}}": {"a": {"c": 2}},
    "{<<: {a: 1, b: 1}, a: 2}": {"a": 2, "b": 1},
    "{a: 2, <<: {a: 1}}": {"a": 1},
    "{<<: [{a: 1}, {a: 2, b: 2}]}": {"a": 1, "b": 2},
    "{'<<': {a: 1}}": {"<<": {"a": 1}},
    "[&a 1, *a, &a 2, *a]": [1, 1, 2, 2],
    "[&a {b: 1}, {<<: *a, c: 2}]": [{"b": 1}, {"b": 1, "c": 2}],
}
REFUSED = [".inf", ".NaN", "{~: 1}", "{[a]: 1}", "!!int x", "!!binary '*'", "{<<: 1}", "&a [*a]", "*missing"]


def manifest(written):
    return f"apiVersion: example.com/v1\nkind: Case\nmetadata: {{name: case}}\nx: {written}".encode()


@pytest.fixture(scope="module")
def kubectl_reads():
    try:
        command = [tool("kubectl"), "label", "--local", "--kubeconfig=/dev/null", "-f-", "a=b", "-ojson"]
    except Unavailable as error:
        unavailable(str(error))
    return lambda data: subprocess.run(command, input=data, capture_output=True, timeout=60)


@pytest.mark.parametrize(("written", "meaning"), MEANINGS.items(), ids=list(MEANINGS))
def test_yaml_means_what_it_means_to_kubernetes(written, meaning):
    [document] = read_documents(manifest(written), "f")
    assert repr(document.value["x"]) == repr(meaning)  # repr tells 1 from 1.0 and from True


@pytest.mark.parametrize("written", REFUSED)
def test_what_kubectl_refuses_is_refused(written, kubectl_reads):
    assert b"error parsing STDIN" in kubectl_reads(manifest(written)).stderr
    with pytest.raises(InputError, match=r"^f:4: "):
        read_documents(manifest(written), "f")


def test_kubectl_agrees_with_every_meaning(kubectl_reads):
    result = kubectl_reads(b"\n---\n".join(map(manifest, MEANINGS)))
    assert result.returncode == 0, result.stderr
    objects = json.loads(b"[" + result.stdout.replace(b"\n}\n{", b"\n},{") + b"]")
    assert dict(zip(MEANINGS, (found["x"] for found in objects), strict=True)) == MEANINGS
