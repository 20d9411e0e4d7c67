"""Erases what a rule covers and stores the rule, so that no sync brings it back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ..errors import SettingsError
from ..exports.writing import write_export
from ..reconcile.people import Kind, Rule
from ..settings import Ids, Moment, Settings
from ..tables import DATA_TABLES
from ..tables.rules import FORGET_RULES
from ..text import printable
from ..warehouse.adapters import dialect_of
from ..warehouse.analysis import doubt_analysis, stored_live_alias, update_analysis
from ..warehouse.batch import Batch
from ..warehouse.connection import SqlClient, open_warehouse
from ..warehouse.dataset import Dataset
from ..warehouse.erasure import Erasure
from ..warehouse.formats import retire_states
from ..warehouse.loading import load
from ..warehouse.rule_rows import read_rules, write_rule, write_traces
from ..warehouse.sql import drop_staging
from .upkeep import synced_dataset, upgraded_dataset


@dataclass
class Outcome:
    rule: Rule
    was_stored: bool
    rows: dict[str, int] = field(default_factory=dict)  # blanked or deleted, by table


def flag_of(kind: Kind) -> str:
    return f"--{kind.replace('_', '-')}"


def parse_rules(given: Mapping[Kind, Any]) -> list[Rule]:
    """One kind at a time, because `--suite A --before 90d` reads as less than the two rules would erase."""
    chosen = {kind: values for kind, values in given.items() if values not in (None, False, [])}
    if len(chosen) != 1:
        raise SettingsError(f"Give exactly one of {', '.join(map(flag_of, Kind))}, or --list.")
    [(kind, values)] = chosen.items()
    if kind is Kind.CONTENT:
        return [Rule(kind)]
    ids = [values] if isinstance(values, str) or kind is Kind.BEFORE else values
    if not all(str(one).strip() and str(one).isprintable() for one in ids):
        raise SettingsError(f"The value of {flag_of(kind)} is blank or has a control character.")
    try:
        if kind is Kind.BEFORE:
            ids = [_past_moment(TypeAdapter(Moment).validate_python(values))]
        elif kind in (Kind.RUN, Kind.SUITE):  # a person's id is the user's own, and may hold anything
            ids = TypeAdapter(Ids).validate_python(ids)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ").partition("; leave")[0]
        raise SettingsError(f"The value of {flag_of(kind)} is not valid: {reason}.") from None
    return [Rule(kind, one) for one in dict.fromkeys(ids)]


def list_rules(settings: Settings) -> dict[Rule, datetime]:
    with open_warehouse(settings, read_only=True) as warehouse:
        dataset = synced_dataset(warehouse)
        with warehouse.session() as sql:
            return read_rules(dataset, sql).rules


def preview(settings: Settings, rules: Sequence[Rule]) -> list[Outcome]:
    with open_warehouse(settings, read_only=True) as warehouse:
        dataset = synced_dataset(warehouse)
        with warehouse.session() as sql, _transaction(sql):
            stored = read_rules(dataset, sql).rules
            return [Outcome(rule, rule in stored, Erasure(dataset, sql, rule).count()) for rule in rules]


def forget(settings: Settings, rules: Sequence[Rule]) -> list[Outcome]:
    """It may be repeated, which finishes one that was cut off."""
    with open_warehouse(settings) as warehouse:
        synced_dataset(warehouse)  # first, because taking the lock can create the dataset
        with warehouse.lock() as lock:
            dataset = upgraded_dataset(warehouse, lock)
            if not dataset.has(FORGET_RULES):
                (batch := Batch()).part(FORGET_RULES)
                load(dataset, batch)
            with warehouse.session() as sql:
                drop_staging(sql)
                lock.check()
                warehouse.allow_compaction(sql, False)
                with _transaction(sql):
                    outcomes = [_erase(dataset, sql, rule) for rule in rules]
                    retire_states(dataset, sql)
                    doubt_analysis(dataset, sql)
                live_alias = stored_live_alias(dataset, sql, settings.live_alias)
            try:
                erased = [table.name for table in DATA_TABLES if table.name in dataset.layout]
                warehouse.after_erasing(erased)
                update_analysis(dataset, live_alias, lock)
            finally:
                if settings.export:
                    write_export(warehouse, settings.export)
    return outcomes


def undo(settings: Settings, rules: Sequence[Rule], *, is_confirmed: bool) -> list[Outcome]:
    stored = list_rules(settings)
    if unknown := [rule for rule in rules if rule not in stored]:
        asked = printable(f"{flag_of(unknown[0].kind)} {unknown[0].value}")
        raise SettingsError(f"There is no rule `{asked}`. `runtype-evals forget --list` shows them all.")
    if is_confirmed:
        with open_warehouse(settings) as warehouse, warehouse.lock():
            dataset = synced_dataset(warehouse)
            with warehouse.session() as sql, sql.begin_transaction():
                for rule in rules:
                    Erasure(dataset, sql, rule).undo()
    return [Outcome(rule, was_stored=True) for rule in rules]


@contextmanager
def _transaction(sql: SqlClient) -> Iterator[None]:
    with sql.begin_transaction():
        dialect_of(sql).prepare_erasure(sql)
        yield


def _erase(dataset: Dataset, sql: SqlClient, rule: Rule) -> Outcome:
    erasure, stored = Erasure(dataset, sql, rule), read_rules(dataset, sql)
    outcome = Outcome(rule, rule in stored.rules, erasure.count())
    if not outcome.was_stored:
        write_rule(sql, rule, datetime.now(UTC))
    write_traces(sql, set(erasure.traces()) - set(stored.traces))
    erasure.apply()
    return outcome


def _past_moment(moment: datetime) -> str:
    if moment > datetime.now(UTC):
        raise SettingsError("--before lies in the future, which would keep out runs that are yet to come.")
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
