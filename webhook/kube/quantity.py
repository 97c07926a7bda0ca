"""Kubernetes quantities. The `kubernetes` package has a parser, but takes a second to import."""

import re
from collections import Counter
from collections.abc import Mapping
from decimal import ROUND_UP, Context, Decimal
from functools import lru_cache

_GRAMMAR = re.compile(
    r"(?P<number>[+-]?[0-9]*(?:\.[0-9]*)?)(?:[eE](?P<exponent>[+-]?[0-9]+)|(?P<suffix>[KMGTPE]i|[numkMGTPE]))?"
)
_DECIMAL = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}

_LONGEST = 100  # characters; an int64 takes 19
_WIDEST_EXPONENT = 2 * _LONGEST  # past this, the value overflows int64 or rounds to 0.001
_EXACT = Context(prec=4 * _LONGEST, rounding=ROUND_UP)


def parse_quantity(quantity: object) -> Decimal | None:
    """Its value, rounded away from zero to a thousandth as the API server does. None if it is no quantity."""
    text = str(quantity)
    if len(text) > _LONGEST:
        text = _without_padding(text)
    return _parse(text) if len(text) <= _LONGEST else None


def _without_padding(text: str) -> str:
    """The API server accepts any number of spaces and zeros that do not change the value."""
    if not (match := _GRAMMAR.fullmatch(text.strip(" "))):
        return text
    whole, _, fraction = match["number"].partition(".")
    ending = f"e{_without_leading_zeros(match['exponent'])}" if match["exponent"] else match["suffix"] or ""
    return f"{_without_leading_zeros(whole)}.{fraction.rstrip('0')}{ending}"


def _without_leading_zeros(integer: str) -> str:
    return ("-" if integer.startswith("-") else "") + (integer.lstrip("+-0") or "0")


@lru_cache(maxsize=256)
def _parse(text: str) -> Decimal | None:
    # The API server trims spaces, but not tabs or line ends, since it sees those as JSON escapes.
    match = _GRAMMAR.fullmatch(text.strip()) if text.strip() and min(text) >= " " else None
    if match is None:
        return None
    if not match["number"].strip("+-."):  # to Kubernetes, "Mi" and "+" are zero
        return Decimal(0)
    exponent = int(match["exponent"] or _DECIMAL.get(match["suffix"], 0))
    exponent = max(-_WIDEST_EXPONENT, min(exponent, _WIDEST_EXPONENT))
    number = _EXACT.multiply(Decimal(match["number"]), 2 ** _BINARY.get(match["suffix"], 0))
    return _EXACT.scaleb(_EXACT.to_integral_value(_EXACT.scaleb(number, exponent + 3)), -3)


Amounts = Counter[str]  # by resource name, in thousandths so that CPUs are whole numbers too


def amounts(quantities: Mapping[str, object] | None) -> Amounts:
    return +Amounts({name: int((parse_quantity(text) or 0) * 1000) for name, text in (quantities or {}).items()})
