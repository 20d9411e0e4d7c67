"""Which rows belong to a forgotten end user or tenant. warehouse/erasure.py has the same tests in SQL."""

import hashlib
from collections import deque
from collections.abc import Iterable
from enum import StrEnum, auto
from typing import NamedTuple

from ..tables.columns import Row, Table
from ..tables.current import CASES, GRADERS, SUITES
from ..tables.history import (
    CASE_RESULTS,
    CASE_VERSIONS,
    GRADER_RESULTS,
    RUN_STEPS,
    SUITE_VERSIONS,
    TOOL_CALLS,
)

EMAIL = "default_end_user_email"
FORGOTTEN_GRADERS = '["forgotten"]'  # null would mean that the case used its suite's graders

RunCases = Iterable[tuple[str | None, str | None]]  # the id and name of each case in a run


class Kind(StrEnum):
    END_USER = auto()
    TENANT = auto()
    CONTENT = auto()
    RUN = auto()
    SUITE = auto()
    BEFORE = auto()


PERSONAL = (Kind.END_USER, Kind.TENANT)


class Rule(NamedTuple):
    kind: Kind
    value: str = ""

    @property
    def column(self) -> str:
        return f"{self.kind}_id"


class Trace(NamedTuple):
    """A case of theirs, remembered because Runtype drops a result's ids when its case is deleted."""

    rule: Rule
    suite_id: str
    case_id: str | None = None
    name_hash: str | None = None  # None for a suite that has them as its default


def name_hash(name: str | None) -> str:
    return hashlib.md5((name or "").encode(), usedforsecurity=False).hexdigest()


def blank(table: Table, rows: Iterable[Row]) -> None:
    blanks = dict.fromkeys(column.name for column in table.columns if column.is_content)
    for row in rows:
        row.update(blanks)


class People:
    """Worker threads call it too, each for a suite of its own."""

    def __init__(self, rules: Iterable[Rule] = (), traces: Iterable[Trace] = ()) -> None:
        self._rules = {rule for rule in rules if rule.kind in PERSONAL}
        self._known: set[Trace] = set()
        self._suites: set[str] = set()
        self._by_case: dict[str | None, set[Rule]] = {}
        self._by_name: dict[tuple[str, str | None], set[Rule]] = {}
        self._new: deque[Trace] = deque()
        for trace in traces:
            self._remember(trace)
        self._new.clear()

    def __bool__(self) -> bool:
        return bool(self._rules)

    def take_new_traces(self) -> list[Trace]:
        return [self._new.popleft() for _ in range(len(self._new))]

    def withhold(self, rows: dict[Table, list[Row]], run_cases: RunCases) -> None:
        suite_id = next((found[0].get("suite_id") for found in rows.values() if found), None)
        if not (self._rules and suite_id):
            return
        for row in rows.get(SUITES, ()):
            for rule in self._named_in(row, "default_"):
                self._remember(Trace(rule, suite_id))
        for table, name in ((CASES, "name"), (CASE_RESULTS, "case_name")):
            for row in rows.get(table, ()):
                for rule in self._named_in(row) | self._by_case.get(row["case_id"], set()):
                    self._remember(Trace(rule, suite_id, row["case_id"], name_hash(row[name])))
        if suite_id in self._suites:
            self._blank(suite_id, rows, run_cases)

    def _blank(self, suite_id: str, rows: dict[Table, list[Row]], run_cases: RunCases) -> None:
        results = {row["result_index"] for row in rows.get(CASE_RESULTS, ()) if self._has(suite_id, row)}
        # A step names only its record, so it keeps its text only if that name is someone else's alone.
        cases = [{"case_id": case_id, "case_name": name} for case_id, name in run_cases]
        others = {case["case_name"] for case in cases} - {None}
        others -= {case["case_name"] for case in cases if self._has(suite_id, case)}
        kept_steps = {
            row["step_result_id"] for row in rows.get(RUN_STEPS, ()) if row["record_name"] in others
        }
        for table, found in rows.items():
            if table in (CASES, CASE_VERSIONS, GRADERS):
                found = [row for row in found if row["case_id"] in self._by_case]
            elif table in (CASE_RESULTS, GRADER_RESULTS):
                found = [row for row in found if row["result_index"] in results]
            elif table in (RUN_STEPS, TOOL_CALLS):
                found = [row for row in found if row["step_result_id"] not in kept_steps]
            for row in found:
                is_others_default = table in (SUITES, SUITE_VERSIONS) and not self._named_in(row, "default_")
                kept = {EMAIL: row[EMAIL]} if is_others_default else {}
                blank(table, [row])
                row.update(kept)
                if table is GRADERS:
                    row["config"] = None
                elif table is CASE_VERSIONS and row["graders"]:
                    row["graders"] = FORGOTTEN_GRADERS

    def _has(self, suite_id: str, result: Row) -> bool:
        """A name counts unless the result is known to be another case's, and someone else's."""
        by_name = self._by_name.get((suite_id, name_hash(result["case_name"])), ())
        by_default = self._by_name.get((suite_id, None), ())
        if result["case_id"] is None:
            return bool(by_name) or any(result.get(rule.column) is None for rule in by_default)
        return result["case_id"] in self._by_case or any(result.get(rule.column) is None for rule in by_name)

    def _named_in(self, row: Row, prefix: str = "") -> set[Rule]:
        return {Rule(kind, row[f"{prefix}{kind}_id"]) for kind in PERSONAL} & self._rules

    def _remember(self, trace: Trace) -> None:
        if trace not in self._known:
            self._known.add(trace)
            self._new.append(trace)
            self._suites.add(trace.suite_id)
            self._by_name.setdefault((trace.suite_id, trace.name_hash), set()).add(trace.rule)
            if trace.case_id:
                self._by_case.setdefault(trace.case_id, set()).add(trace.rule)
