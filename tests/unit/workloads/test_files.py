import os
from pathlib import Path

import pytest

from webhook.workloads.read import limits, tree
from webhook.workloads.read.documents import read_documents
from webhook.workloads.read.files import read_inputs
from webhook.workloads.read.source import InputError


def outcomes(*arguments):
    files, _, errors = read_inputs(arguments, on_skip=pytest.fail)
    return [*map(str, errors), *files]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_folder_gives_its_manifests_in_order_and_nothing_else():
    for name in ("k/z.yaml", "k/b/c.json", "k/a.YML", "k/notes.md", "k/.git/x.yaml", "k/._a.yaml"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("{}")
    Path("k/b/loop").symlink_to("..")
    os.mkfifo("k/pipe.yaml")
    assert outcomes("k") == ["k/a.YML", "k/b/c.json", "k/z.yaml"]


def test_what_cannot_be_read_does_not_stop_the_rest():
    Path("empty").mkdir()
    Path("good.txt").write_text("a: 1")
    assert outcomes("empty", "gone.yaml", "good.txt") == [
        "empty: this folder holds no .yaml, .yml or .json file",
        "gone.yaml: cannot be read: No such file or directory",
        "good.txt",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\n---\n" + "[" * 101 + "]" * 101, "f:3: nested deeper"),
        ('{"a": 1}\n{"b": ' + "[" * 100 + "]" * 100 + "}", "f:2: nested deeper"),
        ('{"a": 1}\n{"b": ' + "[" * 5000 + "]" * 5000 + "}", "f:2: nested deeper"),
        ("a: 1\n---\nb: &b " + "x" * 64_000 + "\nc: [" + "*b," * 200 + "]", "f:4: aliases expand"),
        ("a: 1\nb: [" + "1," * 1000 + "]", "f:2: more than the limit"),
        ('{"a": 1,\n"b": [' + "1," * 1000 + "1]}", "f:2: more than the limit"),
    ],
    ids=["deep", "deep JSON", "very deep JSON", "aliases", "full", "full JSON"],
)
def test_an_excess_at_the_end_is_refused_before_anything_is_built(text, cause, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 1000)
    monkeypatch.setattr(tree._Composer, "node", lambda *_: pytest.fail("built a node"))
    with pytest.raises(InputError, match=cause):
        read_documents(text.encode(), "f")
