"""JSON in and out, with every number kept exactly.

pydantic's own parser rounds long decimals, so the standard library's reads the text, and pydantic the values.
"""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from itertools import accumulate
from json.encoder import encode_basestring_ascii
from typing import Any

import orjson

MAX_NESTING = 500
MAX_VALUES = 2_500_000  # a number takes 2 bytes to send and over 100 to hold, so a limit on bytes won't do

_SUSPECT_ESCAPE = re.compile(rb"\\u(?:0000|[dD][89a-fA-F])")
# An escaped backslash and a whole surrogate pair are matched so that they are stepped over.
_UNSTORABLE_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\u0000|\\ud[89a-f]..", re.IGNORECASE)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_DEPTH_CHANGE = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))
_STRING_OR_EXPONENT = re.compile(rb'("(?:[^"\\]++|\\.)*+")|e\+')
_NOT_PLAIN_ASCII = re.compile(r"[^ -~]+")


class UnusableError(Exception):
    """Asking again won't help. The message continues the words "answered with"."""


def _refuse_constant(name: str) -> None:
    raise UnusableError(f"a bare {name}, which JSON doesn't allow. Change that value in Runtype.")


# For text that `parse` has accepted, or that `dump` wrote.
load: Callable[[str], Any] = json.JSONDecoder(parse_float=Decimal, parse_constant=_refuse_constant).decode


def parse(body: bytes) -> Any:
    """NUL, lone surrogates and broken UTF-8, which warehouses reject, become U+FFFD.

    Raises ValueError if the body is not JSON at all.
    """
    _check_limits(body)
    if b"\\" in body and _SUSPECT_ESCAPE.search(body):
        body = _UNSTORABLE_ESCAPE.sub(lambda match: match[1] or rb"\ufffd", body)
    return load(body.decode("utf-8-sig", "replace"))


def _check_limits(body: bytes) -> None:
    """Before parsing, which could run out of memory, and whose own limit depends on the Python version."""
    if len(body) <= MAX_VALUES and body.count(b"[") + body.count(b"{") <= MAX_NESTING:
        return
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = re.sub(rb'"[^"]*"?', b"", body.translate(None, _NOT_STRUCTURE).replace(b'""', b""))
    brackets = structure.replace(b",", b"")
    if MAX_NESTING + 1 in accumulate(map(_DEPTH_CHANGE.__getitem__, brackets)):
        raise UnusableError(
            f"JSON nested deeper than the limit of {MAX_NESTING} levels. Flatten that value in Runtype."
        )
    if structure.count(b",") >= MAX_VALUES:
        raise UnusableError(
            f"more than the limit of {MAX_VALUES:,} JSON values. Split the suite or shrink its cases."
        )


def dump(value: Any) -> str | None:
    return None if value is None else _encode(value, _as_number).decode()


def dump_indented(value: Any) -> str:
    return _encode(value, _as_number, orjson.OPT_INDENT_2).decode()


def dump_canonical(value: Any) -> bytes:
    """The same ASCII for the same value, whatever the order of its keys. Stored version ids hash it."""
    text = _encode(value, _as_number, orjson.OPT_SORT_KEYS)
    if text.isascii() and b"\x7f" not in text:
        return text
    return _NOT_PLAIN_ASCII.sub(lambda run: encode_basestring_ascii(run[0])[1:-1], text.decode()).encode()


def dump_rows(value: Any) -> bytes:
    """Also takes times and named tuples. Stored fingerprints hash it, with their decimals as text."""
    text = _encode(value, _as_text_or_list, orjson.OPT_UTC_Z)
    # Whether 1e16 is written with a plus sign depends on orjson's version.
    return _STRING_OR_EXPONENT.sub(lambda match: match[1] or b"e", text) if b"e+" in text else text


def _as_number(number: Any) -> orjson.Fragment:
    return orjson.Fragment(Decimal.__str__(number))


def _as_text_or_list(value: Any) -> str | list[Any]:
    return str(value) if isinstance(value, Decimal) else list(value)


def _encode(value: Any, convert: Callable[[Any], Any], options: int = 0) -> bytes:
    """orjson stops at integers beyond 64 bits and at 254 levels, so such a value is encoded in parts."""
    try:
        return orjson.dumps(value, convert, options)
    except orjson.JSONEncodeError:
        if isinstance(value, int):
            return str(value).encode()
        if not isinstance(value, dict | list | tuple):
            raise
    parts = dict(value) if isinstance(value, dict) else dict(enumerate(value))
    for key, part in parts.items():
        parts[key] = orjson.Fragment(_encode(part, convert, options))
    return orjson.dumps(parts if isinstance(value, dict) else list(parts.values()), option=options)
