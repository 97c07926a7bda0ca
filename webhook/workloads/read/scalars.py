"""What a scalar means to Kubernetes, which reads YAML with go-yaml v2 and converts it to JSON.

That is neither YAML 1.1 nor 1.2: `y` is true, `0644` and `0o644` are 420, `1e3` is 1000, while dates
and `1:30` stay strings. PyYAML's own resolver differs on most of these.
"""

import base64
import math
import re
import struct

Scalar = str | int | float | bool | None

TAG_PREFIX = "tag:yaml.org,2002:"

_WORDS: dict[str, Scalar] = {
    spelling: meaning
    for words, meaning in [
        (("y", "yes", "true", "on"), True),
        (("n", "no", "false", "off"), False),
        (("", "~", "null"), None),
        ((".inf", ".Inf", "+.inf", "+.Inf"), math.inf),
        (("-.inf", "-.Inf"), -math.inf),
        ((".nan", ".NaN"), math.nan),
    ]
    for word in words
    for spelling in (word, word.capitalize(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_DOT_FLOAT = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_TAGGED_TYPES = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}


def resolve(text: str, tag: str | None) -> Scalar:
    """The meaning of a scalar. Its tag is None only if it was written plain, with no quotes and no tag."""
    if tag is None:
        return _plain(text)
    kind = tag.removeprefix(TAG_PREFIX)
    if kind == "binary":
        try:
            return base64.b64decode(text.replace("\n", ""), validate=True).decode(errors="replace")
        except ValueError:
            raise ValueError("the !!binary value is not base64") from None
    if kind not in _TAGGED_TYPES:
        return text
    value = _plain(text)
    if type(value) not in _TAGGED_TYPES[kind]:
        raise ValueError(f'"{text[:50]}" is not a valid !!{kind}')
    return value


def as_value(value: Scalar) -> Scalar:
    """Go writes a whole float without its point, so the API server takes `1.0` and `1e3` for integers."""
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        raise ValueError("Kubernetes has no infinity or NaN; put the value in quotes if it is text")
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


def as_key(value: Scalar) -> str:
    """JSON keys are strings, so the key `on` becomes "true" and `0x10` becomes "16"."""
    if value is None:
        raise ValueError("a key cannot be empty or null; put it in quotes if it is text")
    if isinstance(value, bool):
        return "true" if value else "false"
    return _float_key(value) if isinstance(value, float) else str(value)


def _plain(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-0123456789" and not _DOT_FLOAT.fullmatch(text):
        return text
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if match["octal"] else 0)
        if -(2**63) <= integer < (2**63 if digits[0] == "+" else 2**64):  # an int64, or else a uint64
            return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def _float_key(number: float) -> str:
    """Go's %g, with the fewest digits that identify the number as a float32."""
    number = _float32(number)
    if not math.isfinite(number):
        return str(number).replace("inf", ".inf").replace("nan", ".nan")
    digits = next(n for n in range(1, 10) if _float32(float(f"{number:.{n}g}")) == number)
    shortest = f"{number:.{digits}g}"
    return f"{float(shortest):.{max(digits, 6)}g}" if abs(number) < 1e6 else f"{number:.{digits - 1}e}"


def _float32(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)
