"""JSON in and out, with every number kept exactly."""

import codecs
import json
import re
from collections.abc import Callable
from decimal import Decimal
from itertools import accumulate
from json.encoder import encode_basestring_ascii
from typing import Any

import msgspec

MAX_NESTING = 500

_SUSPECT_ESCAPE = re.compile(rb"\\u(?:0000|[dD][89a-fA-F])")
# An escaped backslash and a whole surrogate pair are matched so that they are stepped over.
_UNSTORABLE_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\u0000|\\ud[89a-f]..", re.IGNORECASE)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_CHANGE = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))
_NOT_PLAIN_ASCII = re.compile(r"[^ -~]+")

# For text that `parse` has accepted, or that `dump` wrote.
load = msgspec.json.Decoder(float_hook=Decimal).decode
_as_sent = msgspec.json.Encoder(decimal_format="number").encode
_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


class UnusableError(Exception):
    """Asking again won't help. The message continues the words "answered with"."""


def parse(body: bytes, decode: Callable[[bytes], Any] = load) -> Any:
    """NUL, lone surrogates and broken UTF-8, which warehouses reject, become U+FFFD.

    Raises ValueError if the body is not JSON at all.
    """
    if is_too_deep(body):
        raise UnusableError(
            f"JSON nested deeper than the limit of {MAX_NESTING} levels. Flatten that value in Runtype."
        )
    body = body.removeprefix(codecs.BOM_UTF8)
    if not body.isascii():
        body = body.decode(errors="replace").encode()
    if _SUSPECT_ESCAPE.search(body):
        body = _UNSTORABLE_ESCAPE.sub(lambda match: match[1] or rb"\ufffd", body)
    try:
        return decode(body)
    except msgspec.DecodeError as error:
        json.loads(body.decode(), parse_constant=_refuse_constant)  # raises if the syntax is at fault
        raise UnusableError(
            f"JSON of the wrong shape ({error}). If it lasts, upgrade dlt-source-runtype or tell Runtype."
        ) from None


def _refuse_constant(name: str) -> None:
    raise UnusableError(f"a bare {name}, which JSON doesn't allow. Change that value in Runtype.")


def is_too_deep(body: bytes) -> bool:
    """Decided before parsing, because the parser's own limit depends on the Python version."""
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = re.sub(rb'"[^"]*"?', b"", body.translate(None, _NOT_STRUCTURE).replace(b'""', b""))
    return MAX_NESTING + 1 in accumulate(map(_DEPTH_CHANGE.__getitem__, brackets))


def dump(value: Any) -> str | None:
    return None if value is None else _as_sent(value).decode()


def dump_canonical(value: Any) -> bytes:
    """The same ASCII for the same value, whatever the order of its keys. Stored version ids hash it."""
    text = _sorted(value)
    if text.isascii() and b"\x7f" not in text:
        return text
    return _NOT_PLAIN_ASCII.sub(lambda run: encode_basestring_ascii(run[0])[1:-1], text.decode()).encode()
