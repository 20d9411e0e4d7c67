"""JSON in and out, with every number kept exactly."""

import re
from decimal import Decimal
from itertools import accumulate
from typing import Any

import simplejson

MAX_NESTING = 500

_SUSPECT_ESCAPE = re.compile(rb"\\u(?:0000|[dD][89a-fA-F])")
# An escaped backslash and a whole surrogate pair are matched so that they are stepped over.
_UNSTORABLE_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\u0000|\\ud[89a-f]..", re.IGNORECASE)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_CHANGE = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))

_as_sent = simplejson.JSONEncoder(ensure_ascii=False, separators=(",", ":"), namedtuple_as_object=False)
_canonical = simplejson.JSONEncoder(separators=(",", ":"), sort_keys=True, namedtuple_as_object=False)


class UnstorableError(Exception):
    """Asking again won't help. The message completes "the API answered with"."""


def parse(body: bytes) -> Any:
    """NUL and lone surrogates, which warehouses reject, become U+FFFD. Raises ValueError."""
    if is_too_deep(body):
        raise UnstorableError(
            f"JSON nested deeper than the limit of {MAX_NESTING} levels. Flatten that value in Runtype."
        )
    if _SUSPECT_ESCAPE.search(body):
        body = _UNSTORABLE_ESCAPE.sub(lambda match: match[1] or rb"\ufffd", body)
    text = body.decode("utf-8-sig", "replace")
    return simplejson.loads(text, parse_float=Decimal, parse_constant=_refuse_constant)


def _refuse_constant(name: str) -> None:
    raise UnstorableError(f"a bare {name}, which JSON doesn't allow. Change that value in Runtype.")


def is_too_deep(body: bytes) -> bool:
    """Decided before parsing, because the parser's own limit depends on the Python version."""
    structure = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    brackets = re.sub(rb'"[^"]*"?', b"", structure.replace(b'""', b""))
    return MAX_NESTING + 1 in accumulate(map(_DEPTH_CHANGE.__getitem__, brackets))


def dump(value: Any) -> str | None:
    return None if value is None else _as_sent.encode(value)


def dump_canonical(value: Any) -> str:
    """The same text for the same value, whatever the order of its keys."""
    return _canonical.encode(value)
