"""New values are written into the old text, and nothing else moves."""

import json
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from webhook.workloads.read.documents import read_documents
from webhook.workloads.read.source import InputError
from webhook.workloads.write.writing import rewrite

EDITS = {
    "comments": (
        "# a\na: 1  # b\n\n# c\nb: '2'\n# d\n",
        {"a": 3, "b": "2", "c": 4},
        "# a\na: 3  # b\n\n# c\nb: '2'\nc: 4\n# d\n",
    ),
    "removal": ("a: 1\n# kept\nb: 2  # gone\nc: 3\n", {"a": 1, "c": 3}, "a: 1\n# kept\nc: 3\n"),
    "first key of an item": ("a:\n- b: 1\n  name: x\n", {"a": [{"name": "x"}]}, "a:\n- name: x\n"),
    "first item": (
        "a:\n  - name: x  # b\n",
        {"a": [{"name": "w"}, {"name": "x"}]},
        "a:\n  - name: w\n  - name: x  # b\n",
    ),
    "item moved to the front": ("- a  # 1\n- b  # 2\n- c\n", ["c", "a", "b"], "- c\n- a  # 1\n- b  # 2\n"),
    "command wrapped in its own words": ("- a  # 1\n- b  # 2\n", ["b", "a", "b"], "- b\n- a  # 1\n- b  # 2\n"),
    "empty key": ("a:  # b\nc: []\n", {"a": [1], "c": [2]}, "a:  # b\n- 1\nc:\n- 2\n"),
    "explicit key": ("? a\n: []\nb: 1\n", {"a": [1], "b": 1}, "a:\n- 1\nb: 1\n"),
    "explicit key, later": ("b: 1\n? a\n: []\n", {"b": 1, "a": [1]}, "b: 1\na:\n- 1\n"),
    "explicit key, kept": ("? a\n: 1\n", {"a": 1, "b": 2}, "? a\n: 1\nb: 2\n"),
    "indentation": (
        "a:\n    b:\n      - 1\n",
        {"a": {"b": [1], "c": {"d": [2]}}},
        "a:\n    b:\n      - 1\n    c:\n        d:\n          - 2\n",
    ),
    "CRLF": ("a: |+\r\n  b\r\n\r\n", {"a": "b\n\n", "c": [1]}, "a: |+\r\n  b\r\n\r\nc:\r\n- 1\r\n"),
    "flow": (
        "a: [x, 'z']\nb: {c: 1}\n",
        {"a": ["z", "y"], "b": {"c": 1, "d": [2]}},
        "a: ['z', \"y\"]\nb: {c: 1, d: [2]}\n",
    ),
    "JSON": ('{\n\t"a": 1e3\n}\n', {"a": 1000, "b": ["c"]}, '{\n\t"a": 1e3,\n\t"b": [\n\t\t"c"\n\t]\n}\n'),
    "anchor changed": ("a: &x [1]\nb: *x\n", {"a": [1, 2], "b": [1]}, "a: &x [1, 2]\nb:\n- 1\n"),
    "alias changed": ("a: &x [1]\nb: *x\n", {"a": [1], "b": [2]}, "a: &x [1]\nb:\n- 2\n"),
    "both changed alike": ("a: &x [1]\nb: *x\n", {"a": [2], "b": [2]}, "a: &x [2]\nb: *x\n"),
    "anchor removed": ("a: &x 1\nb: *x\n", {"b": 1}, "b: 1\n"),
    "merged key changed": (
        "a: &x {k: 1}\nb: {<<: *x}\n",
        {"a": {"k": 1}, "b": {"k": 2}},
        "a: &x {k: 1}\nb: {<<: *x, k: 2}\n",
    ),
    "merged key removed": (
        "a: &x {k: 1, l: 2}\nb: {<<: *x}\n",
        {"a": {"k": 1, "l": 2}, "b": {"l": 2}},
        "a: &x {k: 1, l: 2}\nb: {l: 2}\n",
    ),
    "merged anchor changed": (
        "a: &x {k: 1}\nb: {<<: *x}\n",
        {"a": {"k": 2}, "b": {"k": 1}},
        "a: &x {k: 2}\nb: {k: 1}\n",
    ),
    "repeated key removed": ("a: 1\nb: 2\na: 3\n", {"b": 2}, "b: 2\n"),
}


def written(text, value):
    return rewrite(read_documents(text.encode(), "f"), [value]).after


@pytest.mark.parametrize(("before", "value", "after"), EDITS.values(), ids=list(EDITS))
def test_only_what_differs_is_respelled(before, value, after):
    assert written(before, value) == after


@pytest.mark.parametrize("text", ["y", "No", "1e3", "0644", "120", "2024-01-02", "1:30", "~", "", ".inf", "<<", "a:"])
def test_text_that_looks_like_something_else_is_quoted(text):
    assert written("a: 1\n", {"a": text}) == f'a: "{text}"\n'


def test_an_edit_that_would_change_the_meaning_is_refused():
    with pytest.raises(InputError, match=r"^f: cannot be rewritten: its meaning would change"):
        written("a: [name: b]\n", {"a": [{"name": "b", "c": 2}]})  # a pair without braces can take no second key


def calls_to_rewrite(containers, variables):
    """Counts function calls rather than seconds, which a busy machine would stretch."""

    def pod(env):
        return {"spec": {"containers": [{"name": f"c{n}", "env": env} for n in range(containers)]}}

    kept = [{"name": f"V{n}"} for n in range(variables)]
    text = json.dumps(pod([entry for variable in kept for entry in (variable, {"name": "REMOVED"})]))
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        written(text, pod(kept))
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize(
    ("small", "large"), [((20, 1), (200, 1)), ((1, 50), (1, 500))], ids=["containers", "variables"]
)
def test_the_work_is_linear_in_the_size_of_a_pod(small, large):
    assert calls_to_rewrite(*large) < 12 * calls_to_rewrite(*small)


KEYS = st.sampled_from(["name", "a", "b", "c d", "on", "<<"])
SCALARS = st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=5) | st.text("ay1e.:-# \n'\"", max_size=5)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8)
SPELLINGS = [
    lambda value: yaml.safe_dump(value, indent=4),
    lambda value: yaml.safe_dump(value, default_flow_style=None, line_break="\r\n"),
    lambda value: yaml.safe_dump(value, default_flow_style=True, width=20),
    lambda value: yaml.safe_dump(value, default_flow_style=False, explicit_start=True, explicit_end=True),
    lambda value: json.dumps(value, indent=2),
    json.dumps,
]


def edited(draw, value):
    choice = draw(st.integers(0, 5))
    if choice == 0:
        return draw(VALUES)
    if isinstance(value, dict):
        kept = {key: edited(draw, item) for key, item in value.items() if draw(st.integers(0, 5))}
        return kept | draw(st.dictionaries(KEYS, VALUES, max_size=1))
    if isinstance(value, list):
        return [*draw(st.lists(VALUES, max_size=1)), *(edited(draw, item) for item in value[choice % 2 :])]
    return value


@settings(max_examples=150, deadline=None)
@given(VALUES, VALUES, st.sampled_from(SPELLINGS), st.data())
def test_any_edit_reads_back_as_made(shared, other, spell, data):
    text = spell({"a": shared, "b": [other, shared], "c": {"d": shared}})  # what is shared becomes an alias
    [document] = read_documents(text.encode(), "f")
    value = {key: edited(data.draw, item) for key, item in document.value.items()}
    [again] = read_documents(written(text, value).encode(), "f")
    assert again.value == value
