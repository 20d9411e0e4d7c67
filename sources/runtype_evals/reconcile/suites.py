"""Keeps each suite's rows equal to the API's answer."""

import zlib
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import orjson

from ..api.client import RuntypeClient
from ..api.run_models import IN_FLIGHT
from ..errors import ApiError
from ..report import Problem
from ..tables.columns import LOAD_ID, Row, Table, rough_size
from ..tables.current import CASES, CURRENT_TABLES, GRADERS, LATEST_RUNS, SUITES
from ..tables.history import CASE_VERSIONS, SUITE_VERSIONS, VERSION_TABLES
from ..tables.run_rows import CaseIdentity, case_identities
from ..tables.suite_rows import bad_suite_fields, current_rows, version_rows
from ..tables.versions import new_versions
from .facts import State, fingerprint, with_mark, with_receipt
from .ledger import Ledger, Write, state_after
from .pointers import Pointers
from .receipts import Receipt

_VERSION_BYTES_AT_A_TIME = 8 * 2**20
_VERSION_OF = {SUITE_VERSIONS: "suite_id", CASE_VERSIONS: "case_id"}


class SuiteAnswer(NamedTuple):
    rows: dict[Table, list[Row]]
    marks: dict[Table, str]
    problems: list[Problem]
    bad_fields: Counter[str]
    pointers: Pointers
    cases: bytes  # packed, because the cases of a whole account are kept for its runs
    missing_cases: int


class _Versions(NamedTuple):
    """A suite's definitions as they are now, some of which may be stored already."""

    suite_id: str
    table: Table
    rows: list[Row]
    mark: str


class SuiteReader:
    def __init__(self, ledger: Ledger, api: RuntypeClient) -> None:
        self._ledger = ledger
        self._api = api
        self._cases: dict[str, bytes] = {}
        self._versions: list[_Versions] = []
        self._waiting_bytes = 0

    def cases_of(self, suite_id: str) -> list[CaseIdentity] | None:
        """None unless this sync has read all its cases."""
        packed = self._cases.get(suite_id)
        return orjson.loads(zlib.decompress(packed)) if packed else None

    def fetch(self, suite_id: str) -> SuiteAnswer:
        """Runs on a worker thread, so it changes nothing."""
        ledger, suite = self._ledger, self._api.get_suite(suite_id)
        if suite.case_count not in (None, len(suite.cases)):
            suite = self._api.get_suite(suite_id)
        rows = current_rows(suite)
        rows |= version_rows(suite) if set(VERSION_TABLES) & set(ledger.tables) else {}
        # First, while a forgotten person's cases still have the names that their results come with.
        cases = zlib.compress(orjson.dumps(case_identities(rows[CASES])), 1) if ledger.has_history else b""
        problems = ledger.storable(rows)
        newest_case = _newest(row["updated_at"] for row in rows[CASES])
        cursors = {SUITES: _newest([suite.updated_at, newest_case]), CASES: newest_case}
        marks = {
            table: fingerprint([row["version_id"] for row in found] if table in VERSION_TABLES else found)
            for table, found in rows.items()
        }
        marks |= {
            table: f"{cursor.isoformat()} {marks[table]}" for table, cursor in cursors.items() if cursor
        }
        latest = suite.latest_run
        tally = rows[SUITES][0]["judge_agree"], rows[SUITES][0]["judge_total"]
        missing = max(0, (suite.case_count or 0) - len(suite.cases))
        pointers = Pointers(
            latest=next(iter(rows[LATEST_RUNS]), None),
            is_running=bool(latest and latest.status in IN_FLIGHT),
            is_latest_unreadable="latestRun" in suite.extra,
            baseline_run_id=suite.baseline_batch_execution_id,
            tally=tally if suite.judge_agreement or "judgeAgreement" in suite.extra else (0, 0),
            has_all_cases=not missing,
        )
        return SuiteAnswer(rows, marks, problems, bad_suite_fields(suite), pointers, cases, missing)

    def accept(self, suite_id: str, answer: SuiteAnswer, listed_as: str | None) -> None:
        ledger, [row] = self._ledger, answer.rows[SUITES]
        suite, writes_before = ledger.inventory.suite(suite_id), len(ledger.writes)
        marks: dict[Table, str | None] = {table: answer.marks[table] for table in CURRENT_TABLES}
        if answer.missing_cases:
            has_cases = suite.receipts.of(CASES).rows > 0
            marks = {table: mark for table, mark in marks.items() if table not in (CASES, GRADERS)}
            marks |= {} if has_cases else {CASES: None, GRADERS: None}
            outcome = "Its stored cases and graders stay" if has_cases else "Those that came are loaded"
            ledger.fail(
                f"Its answer lacks {answer.missing_cases} of the {row['case_count']} cases that it counts. "
                f"{outcome}. Sync again, and tell Runtype if it lasts.",
                suite_id,
            )
            suite = suite._replace(state=State.FAILED)
        else:
            self._cases[suite_id] = answer.cases
            suite = suite._replace(state=State.DONE, checked=ledger.now)
        for table, mark in marks.items():
            suite = ledger.write(suite, table, answer.rows[table], mark)
        is_alone = not self._versions
        for table in (table for table in VERSION_TABLES if table in ledger.tables):
            if suite.receipts.of(table).mark != answer.marks[table]:
                suite = with_mark(suite, [table], None)
                self._versions.append(_Versions(suite_id, table, answer.rows[table], answer.marks[table]))
                self._waiting_bytes += rough_size(answer.rows[table])
        if ledger.has_history and listed_as != suite.listed_as:
            # `follow_pointers` sets it. After a kill before that, `recheck_after` must not skip the suite.
            listed_as = None
        targets = {name: row[name] or getattr(suite, name) for name in ("agent_id", "flow_id")}
        ledger.inventory.put_suite(suite._replace(tried=ledger.now, listed_as=listed_as, **targets))
        ledger.report.suites_changed += len(ledger.writes) > writes_before
        ledger.report.problems += answer.problems
        ledger.warn_of_bad_fields(answer.bad_fields, suite_id)
        needs_query = any(suite.receipts.of(table).rows for table in VERSION_TABLES)
        if self._waiting_bytes >= _VERSION_BYTES_AT_A_TIME or (is_alone and not needs_query):
            self.add_new_versions()

    def add_new_versions(self) -> None:
        """For many suites at once, since it takes a query to tell which versions are new."""
        ledger, inventory = self._ledger, self._ledger.inventory
        stored = {}
        for table in VERSION_TABLES:
            suites = [
                inventory.suites[waiting.suite_id] for waiting in self._versions if waiting.table is table
            ]
            stored[table] = ledger.stored(table, ["version_id", _VERSION_OF[table], LOAD_ID.name], suites)
        for suite_id, table, rows, mark in self._versions:
            new = list(new_versions(rows, stored[table].get(suite_id, ()), _VERSION_OF[table]))
            before = inventory.suites[suite_id].receipts.of(table)
            ledger.writes += [Write(table, suite_id, new, replaces=False)] if new else []
            receipt = Receipt(before.rows + len(new), None, mark)
            inventory.put_suite(with_receipt(inventory.suites[suite_id], table, receipt))
        self._versions, self._waiting_bytes = [], 0

    def name_lost_versions(self) -> None:
        """Call it once the suites are read, which brings back their current definitions."""
        for (suite_id, table), expected in self._ledger.expected_versions.items():
            lost = expected - self._ledger.inventory.suite(suite_id).receipts.of(table).rows
            if lost > 0 and suite_id not in self._ledger.rules.suites:
                self._ledger.warn(
                    f"At least {lost} of its rows in `{table.name}` are gone. Runtype has only the current "
                    "definitions, so restore earlier ones from a backup or an export.",
                    suite_id,
                )

    def mark_failed(
        self, suite_id: str, error: ApiError, name: str | None = None, *, was_tried: bool = True
    ) -> None:
        suite = self._ledger.inventory.suite(suite_id)
        suite = suite._replace(listed_name=name or suite.listed_name)
        tried = self._ledger.time_of_try([error], suite.tried) if was_tried else suite.tried
        if not suite.is_gone:
            self._ledger.inventory.put_suite(
                suite._replace(state=state_after(error, suite.state), tried=tried)
            )

    def delete(self, missing: list[str]) -> None:
        ledger = self._ledger
        suites = [ledger.inventory.suites[suite_id] for suite_id in missing]
        names = ledger.stored(SUITES, ["name"], suites)
        for suite in suites:
            writes_before = len(ledger.writes)
            for table in CURRENT_TABLES:
                suite = ledger.write(suite, table, [], None)
            ledger.inventory.put_suite(
                suite._replace(state=State.NOT_FOUND, tried=ledger.now, is_running=False)
            )
            if len(ledger.writes) > writes_before:
                name = "".join(f' ("{row["name"]}")' for row in names.get(suite.suite_id, ()) if row["name"])
                ledger.warn(
                    f"It was deleted in Runtype{name}, and has left the current tables.", suite.suite_id
                )
                ledger.report.suites_changed += 1
                ledger.report.suites_deleted.append(suite.suite_id)


def _newest(moments: Iterable[datetime | None]) -> datetime | None:
    return max(filter(None, moments), default=None)
