import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webhook.workloads.read.documents import read_documents
from webhook.workloads.read.limits import MAX_DEPTH
from webhook.workloads.read.source import MAX_BYTES, InputError, read_file

YAML = "kind: Pod\nnote: café 🚀\nargs:\n- |\n  a\n  b\n"
VALUE = {"kind": "Pod", "note": "café 🚀", "args": ["a\nb\n"]}
SAVED = {
    "bom": YAML.encode("utf-8-sig"),
    "crlf": YAML.replace("\n", "\r\n").encode(),
    "powershell": YAML.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no bom": YAML.encode("utf-16-be"),
    "no final newline": YAML.rstrip().encode(),
    "empty documents": f"---\n# nothing\n---\n{YAML}...\n---\n".encode(),
    "bom after a separator": f"---\n\ufeff{YAML}".encode(),
    "windows-1252 in a comment": b"# caf\xe9\n" + YAML.encode(),
    "json with a surrogate pair": json.dumps(VALUE).encode(),
    "json with tabs": b"\t" + json.dumps(VALUE, indent="\t").encode(),
    "json in utf-16": json.dumps(VALUE).encode("utf-16"),
    "json with a comment": json.dumps(VALUE, ensure_ascii=False).encode() + b" # why",
}
ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
ALIAS_TOWER = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))
BAD = {
    "tab": ("a:\n\tb: 1\n", "2: a tab in the indentation"),
    "tab after a value": ("a:\n  b: 1\n\tc: 2\n", "3: a tab in the indentation"),
    "no-break space": ("a:\n  b: 1\n\xa0 - c\nd: 1\n", "3: a no-break or other special space"),
    "no-break space after a key": ("a: 1\nb:\xa0x\nc: 1\n", "2: a no-break or other special space"),
    "markdown": ("```yaml\na: 1\n```\n", "1: a Markdown code fence"),
    "helm value": ("a: 1\nb: {{ .Values.b }}\n", "2: this looks like an unrendered Helm template"),
    "helm condition": ("{{- if .Values.on }}\na: 1\n{{- end }}\n", "1: this looks like an unrendered Helm"),
    "helm include": ('a:\n  b: 1\n  {{ include "x" . }}\nc: 1\n', "3: this looks like an unrendered Helm"),
    "helm suffix": ("a: 1\nb: {{ .Release.Name }}-x\n", "2: this looks like an unrendered Helm"),
    "open quote": ('a: "x\nb: 1\n', "2: invalid YAML: found unexpected end of stream"),
    "json": ('{"a": 1}\n{"a": 1\n"b": 2}', "3: invalid JSON: Expecting ','"),
    "control code": ("é: éééééé\nb: \x1b[2J\n\n\n", "2: YAML does not allow the character U+001B"),
    "escaped control code": ('a: !!int "\\e[2J"', '1: "\\x1b[2J" is not a valid !!int'),
    "windows-1252": (b"a: 1\nb: caf\xe9\n", "2: this text is not valid Unicode"),
    "utf-16 cut short": ("a: 1\n".encode("utf-16")[:-1], " not valid UTF-16-LE at byte 10 (truncated data); save"),
    "anchor of another document": ("a: &x 1\n---\nb: *x\n", "3: *x refers to no earlier &x"),
    "size": (b"#" * (MAX_BYTES + 1), " larger than the limit of 8 MiB"),
    "flow nesting": ("[" * 1_000_000, "1: nested deeper than the limit of 100"),
    "block nesting": ("- " * 1_000_000, "1: nested deeper than the limit of 100"),
    "json nesting": ('{"a":' * 100_000, "1: nested deeper than the limit of 100"),
    "nesting by aliases": (ALIAS_TOWER, "101: nested deeper than the limit of 100"),
    "alias bomb": (ALIAS_BOMB, "7: aliases expand past the limit"),
    "aliases of long text": (f"a: &a {'x' * 2**20}\nb: [{'*a,' * 99}]", "2: aliases expand past the limit"),
}


def read(text):
    return read_documents(text if isinstance(text, bytes) else text.encode(), "f")


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(form):
    assert [document.value for document in read(SAVED[form])] == [VALUE]


@pytest.mark.parametrize("case", BAD)
def test_bad_input_names_its_file_line_and_cause(case):
    text, message = BAD[case]
    with pytest.raises(InputError) as caught:
        read(text)
    assert str(caught.value).startswith(f"f:{message}")


def test_a_correctly_encoded_replacement_character_is_an_ordinary_value():
    assert read("a: \ufffd")[0].value == {"a": "\ufffd"}


def test_nesting_at_the_limit_is_read():
    text = "[" * MAX_DEPTH + "]" * MAX_DEPTH
    assert read(text)[0].value == json.loads(text)


def test_concatenated_json_keeps_its_lines():
    first, second = read('{"a": 1}{\n\t"b": [\n\t\t1.0,\n\t\t"y"]}')
    assert (first.value, second.value) == ({"a": 1}, {"b": [1, "y"]})
    assert [second.line_of(pointer) for pointer in ("", "/b", "/b/1")] == [1, 2, 4]


def test_editing_an_alias_leaves_its_anchor_alone():
    value = read("a: &a {env: [1]}\nb: *a\nc: {<<: *a}")[0].value
    value["b"]["env"].append(2)
    value["c"]["env"].append(3)
    assert value == {"a": {"env": [1]}, "b": {"env": [1, 2]}, "c": {"env": [1, 3]}}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("pointer", "line"),
    [
        ("", 3),
        ("/a/x.io~1gpu", 4),
        ("/b", 5),
        ("/b/0", 6),
        ("/b/1/x.io~1gpu", 4),
        ("/b/1/true", 8),
        ("/b/9", 5),
    ],
)
def test_a_pointer_has_its_true_line(pointer, line, newline):
    text = 'z: "🚀🚀🚀🚀🚀🚀\u2028"\n---\na: &a\n  x.io/gpu: 1\nb:\n- *a\n- <<: *a\n  on: 1\n'
    assert read(text.replace("\n", newline))[1].line_of(pointer) == line


def test_only_a_key_that_loses_its_value_is_a_duplicate():
    [document] = read("a:\n  <<: {b: 1}\n  b: 2\n  c: 1\n  c: 2\n  d: 1\n  <<: {d: 2}")
    assert document.duplicates == [(("a", "c"), 4, 5), (("a", "d"), 6, 7)]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.yaml: cannot be read: No such file"):
        read_file(tmp_path / "gone.yaml")


PIECES = [
    *"{}[]:,-?|>#'\"\\\n\r\t \0\x1b\x85\ufeffa1.",
    ": ",
    "- ",
    "&a ",
    "*a",
    "<<: ",
    "!",
    "%",
    "---\n",
    '{"a":',
]


@settings(max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.binary())
def test_any_input_gives_json_or_one_printable_error(text):
    try:
        said = json.dumps([document.value for document in read(text)], allow_nan=False)
    except InputError as error:
        said = str(error)
    assert said.isprintable()
