"""The rules of `forget` as rows, and back."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from ..reconcile.people import Kind, Rule, Trace
from ..tables.rules import FORGET_RULES
from .adapters.dialect import SqlClient
from .dataset import Dataset
from .sql import insert_rows, query_rows


class StoredRules(NamedTuple):
    rules: dict[Rule, datetime]  # with the time at which each was made
    traces: list[Trace]


def read_rules(dataset: Dataset, sql: SqlClient) -> StoredRules:
    stored = StoredRules({}, [])
    query = "select * from {_forget_rules} order by created_at"
    for row in query_rows(sql, query) if FORGET_RULES.name in dataset.layout else ():
        rule = Rule(Kind(row["kind"]), row["value"])
        if row["suite_id"] is None:
            stored.rules[rule] = row["created_at"]
        else:
            stored.traces.append(Trace(rule, row["suite_id"], row["case_id"], row["name_hash"]))
    return stored


def write_rule(sql: SqlClient, rule: Rule, now: datetime) -> None:
    insert_rows(sql, FORGET_RULES.name, [{"kind": rule.kind.value, "value": rule.value, "created_at": now}])


def write_traces(sql: SqlClient, traces: Iterable[Trace]) -> None:
    rows = [
        {"kind": rule.kind.value, "value": rule.value, "suite_id": suite, "case_id": case, "name_hash": name}
        for rule, suite, case, name in traces
    ]
    insert_rows(sql, FORGET_RULES.name, rows)
