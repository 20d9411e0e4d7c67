"""Which suites' stored analysis is out of date, whether after a load, a kill, a `delete` or an upgrade."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ..analysis.history import LiveVersion
from ..reconcile.facts import fingerprint
from ..tables.analysis import ANALYSIS_RECEIPTS, ANALYSIS_TABLES, CHECKSUM
from ..tables.bookkeeping import SYNC_RUNS
from ..tables.columns import LOAD_ID, Row, Table
from ..tables.history import GRADER_RESULTS, RUNS
from .connection import SqlClient
from .dataset import Dataset
from .history import PER_RESULT, SOURCES, read_live_versions
from .sql import union_all

Tally = tuple[int, int]  # the number of some rows, and the sum of their checksums

_OUTPUTS = {table.name for table in ANALYSIS_TABLES}
_JUDGING_CODE = ("analysis/*.py", "tables/analysis.py", "tables/counts.py", "tables/matching.py")


@dataclass
class SuiteState:
    """What the tables hold of one suite, by the name of the table."""

    live_alias: str
    has_history: bool
    sources: dict[str, tuple[int, str]] = field(default_factory=dict)  # the rows, and their newest load
    stored: dict[str, Tally] = field(default_factory=dict)
    receipts: list[Row] = field(default_factory=list)
    live_version: LiveVersion | None = None

    @property
    def size(self) -> int:
        """About how many rows its analysis reads. Of the graders' it reads only the misses."""
        return sum(rows for name, (rows, _) in self.sources.items() if name != GRADER_RESULTS.name)

    @property
    def newest_load(self) -> str:
        return max((load for _, load in self.sources.values()), default="")

    @property
    def looks_current(self) -> bool:
        return any(
            receipt["newest_load"] == self.newest_load and receipt["runs"] >= 0 for receipt in self.receipts
        )

    def add_stored(self, table: Table, count: int, total: int) -> None:
        old_count, old_total = self.stored.get(table.name, (0, 0))
        self.stored[table.name] = old_count + count, old_total + total

    def due_receipts(self) -> list[Row]:
        """The receipt that it would have if `stored` were up to date. A suite that is forgotten has none."""
        if not (self.sources or self.stored):
            return []
        receipt = {
            "live_alias": self.live_alias,
            "inputs": fingerprint([sorted(self.sources.items()), self.live_version, _release()]),
            "outputs": fingerprint(sorted(self.stored.items())),
            "has_history": self.has_history,
            "runs": self.sources.get(RUNS.name, (0, ""))[0],
            "newest_load": self.newest_load,
            "live_version_id": self.live_version and self.live_version.agent_version_id,
        }
        return [receipt]


def read_outdated(
    dataset: Dataset, sql: SqlClient, live_alias: str, is_audited: bool
) -> dict[str, SuiteState]:
    """The suites whose stored receipts differ from those that their tables call for."""
    queries = [
        _tally_query(dataset, sql, table, is_audited)
        for table in (*SOURCES, *ANALYSIS_TABLES)
        if table.name in dataset.layout and (table in SOURCES or dataset.has(table))
    ]
    states = defaultdict[str, SuiteState](lambda: SuiteState(live_alias, RUNS.name in dataset.layout))
    for name, suite_id, rows, load, checksum in union_all(sql, queries):
        if name in _OUTPUTS:
            states[suite_id].stored[name] = int(rows), int(checksum or 0)
        elif rows:
            states[suite_id].sources[name] = int(rows), load or ""
    for row in read_receipts(dataset, sql):
        states[row.pop("suite_id")].receipts.append(row)
    for suite_id, live_version in read_live_versions(dataset, sql, live_alias).items():
        states[suite_id].live_version = live_version
    return {
        suite_id: state
        for suite_id, state in sorted(states.items())
        if state.receipts != state.due_receipts()
    }


def read_receipts(dataset: Dataset, sql: SqlClient) -> list[Row]:
    if not dataset.has(ANALYSIS_RECEIPTS):
        return []
    names = ANALYSIS_RECEIPTS.column_names
    found = sql.execute_sql(f"select {', '.join(names)} from {dataset.name(sql, ANALYSIS_RECEIPTS)}")
    return [dict(zip(names, row, strict=True)) for row in found or ()]


def _tally_query(dataset: Dataset, sql: SqlClient, table: Table, is_audited: bool) -> str:
    source, figures = table, f"count(*) as row_count, max({LOAD_ID.name}) as load_id, 0 as total"
    if table in ANALYSIS_TABLES:
        figures = f"count(*) as row_count, '' as load_id, sum({CHECKSUM.name}) as total"
    elif is_audited and table in PER_RESULT and dataset.has(SYNC_RUNS):  # that saves counting them
        source, figures = SYNC_RUNS, f"sum({table.name}_rows), max({table.name}_load), 0"
    return (
        f"select '{table.name}' as table_name, suite_id, {figures} from {dataset.name(sql, source)} "
        "where suite_id is not null group by suite_id"
    )


@cache
def _release() -> str:
    """A hash of the code, which unlike a version number is also there in a copy that `dlt init` made."""
    package = Path(__file__).parent.parent
    files = sorted(file for pattern in _JUDGING_CODE for file in package.glob(pattern))
    return hashlib.sha256("".join(file.read_text(encoding="utf-8") for file in files).encode()).hexdigest()
