"""The rules of `forget`, and their rows. No source lists this table, so dlt's `refresh` never drops it."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto
from typing import NamedTuple, Self

from .columns import Column, Row, Table

UNFINISHED = "unfinished"  # the kind of a row that is there from the start of an erasure to its end

FORGET_RULES = Table(
    "_forget_rules",
    grain="rule of `forget`, and one more for each case or suite that it has found",
    key=(),
    columns=(
        Column("kind", "text", "`end_user`, `tenant`, `content`, `run`, `suite`, `before` or `unfinished`."),
        Column("value", "text", "The id, or the time in ISO 8601. Empty for `content`."),
        Column("created_at", "timestamp", "When the rule was made. Null in the further rows."),
        Column("suite_id", "text", "A suite that had a case of theirs, or had them as its default."),
        Column("case_id", "text", "That case."),
        Column("name_hash", "text", "A hash of its name, which outlives its id in Runtype's results."),
        Column("undone_at", "timestamp", "When the rule was removed, if it was.", since=3),
    ),
    owner="kind",
)


class Kind(StrEnum):
    END_USER = auto()
    TENANT = auto()
    CONTENT = auto()
    RUN = auto()
    SUITE = auto()
    BEFORE = auto()

    @property
    def flag(self) -> str:
        return f"--{self.replace('_', '-')}"


PERSONAL = (Kind.END_USER, Kind.TENANT)


class Rule(NamedTuple):
    kind: Kind
    value: str = ""

    def __str__(self) -> str:
        """As it is given to `forget`."""
        return f"{self.kind.flag} {shlex.quote(self.value)}" if self.value else self.kind.flag


class Trace(NamedTuple):
    """A case of theirs, remembered because Runtype drops a result's ids when its case is deleted."""

    rule: Rule
    suite_id: str
    case_id: str | None = None
    name_hash: str | None = None  # None for a suite that has them as its default


@dataclass
class StoredRules:
    made: dict[Rule, datetime] = field(default_factory=dict)
    undone: dict[Rule, datetime] = field(default_factory=dict)  # so that an export can give up the rule too
    traces: list[Trace] = field(default_factory=list)
    is_unfinished: bool = False

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Self:
        stored = cls()
        for row in rows:
            if row["kind"] == UNFINISHED:
                stored.is_unfinished = True
                continue
            rule = Rule(Kind(row["kind"]), row["value"] or "")
            if row["suite_id"]:
                stored.traces.append(Trace(rule, row["suite_id"], row["case_id"], row["name_hash"]))
            elif row.get("undone_at"):
                stored.undone[rule] = row["undone_at"]
            else:
                stored.made[rule] = row["created_at"]
        return stored

    def rows(self) -> list[Row]:
        return [
            *(rule._asdict() | {"created_at": time} for rule, time in self.made.items()),
            *(rule._asdict() | {"undone_at": time} for rule, time in self.undone.items()),
            *(trace._asdict() | trace.rule._asdict() for trace in self.traces),
            *([{"kind": UNFINISHED}] if self.is_unfinished else []),
        ]
