"""What one row says about whose a case is, in a form that holds none of its text."""

import hashlib
import json
from typing import Any, NamedTuple

from ..tables.columns import Row, Table
from ..tables.current import CASES, SUITES
from ..tables.history import CASE_RESULTS, CASE_VERSIONS, SUITE_VERSIONS
from ..tables.rules import PERSONAL, Kind

HASH_LENGTH = 16
DEFINITIONS = (SUITES, SUITE_VERSIONS, CASES, CASE_VERSIONS)
_STAND_IN = "forgotten-"
_FIELDS = {Kind.END_USER: "endUser", Kind.TENANT: "tenant"}

Ids = dict[Kind, str]


class Sighting(NamedTuple):
    table: Table
    suite_id: str
    case_id: str | None
    name_hash: str
    ids: Ids  # of its end user and its tenant, be they its own or its suite's defaults
    own_ids: Ids | None  # those in its input; None if its content isn't there to tell

    @property
    def is_of_suite(self) -> bool:
        return self.table in (SUITES, SUITE_VERSIONS)


def sighting(table: Table, row: Row) -> Sighting:
    if table in (SUITES, SUITE_VERSIONS):
        ids = _ids_in(row.get("extra"), "identityDefaults") | ids_of(row, "default_")
        return Sighting(table, row["suite_id"], None, NO_NAME, ids, None)
    has_content = any(row.get(name) is not None for name in ("input", "expected", "notes"))
    own_ids = _ids_in(row["input"]) if has_content else None
    name = name_hash(row["case_name" if table is CASE_RESULTS else "name"])
    return Sighting(table, row["suite_id"], row["case_id"], name, ids_of(row) | (own_ids or {}), own_ids)


def ids_of(row: Row, prefix: str = "") -> Ids:
    return {kind: value for kind in PERSONAL if (value := row.get(f"{prefix}{kind}_id")) is not None}


def name_hash(name: str | None) -> str:
    """The same for a name and for its stand-in."""
    if name and is_stand_in(name):
        return name.removeprefix(_STAND_IN)
    return hashlib.md5((name or "").encode(), usedforsecurity=False).hexdigest()[:HASH_LENGTH]


def stand_in(name: str | None) -> str | None:
    """A name can hold a person's words. Equal names get equal stand-ins, so their history still matches."""
    return name and _STAND_IN + name_hash(name)


def is_stand_in(name: str | None) -> bool:
    return name is not None and name.startswith(_STAND_IN) and len(name) == len(_STAND_IN) + HASH_LENGTH


NO_NAME = name_hash(None)


def _ids_in(text: str | None, *path: str) -> Ids:
    """An id that is a number counts as its digits, although the row's own column leaves it out."""
    document = json.loads(text, parse_int=str, parse_float=str) if text else None
    found = {kind: _at(document, *path, name, "id") for kind, name in _FIELDS.items()}
    return {kind: value for kind, value in found.items() if isinstance(value, str)}


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
