"""Keeps an export from losing history, of which it may be the only copy, or a rule of `forget`."""

from datetime import datetime
from pathlib import Path

import duckdb
import pyarrow as pa
from pyarrow import parquet

from ..errors import ExportError
from ..reconcile.rules import Rules, run_of
from ..tables.columns import Row, Table
from ..tables.deployments import ALIAS_PERIODS
from ..tables.history import HISTORY_TABLES, REVIEWS, RUN_TABLES, RUNS, VERSION_TABLES
from ..tables.rules import FORGET_RULES, Kind, StoredRules
from ..text import printable
from ..warehouse.batch import to_rows
from .manifest import UNFINISHED, Manifest, file_of, scan_of

# The units, such as runs, that have fewer rows than before. They are compared by number, because a second
# read may give a run's rows new ids. Doubled rows count once, but only suspects get that slower count.
_LOST = """
    with found as (select {unit}, count(*) as row_count from {new} group by all),
    fewer as (
        select {unit} from (select {unit}, count(*) as row_count from {old} group by all) as kept
        left join found using ({unit}) where coalesce(found.row_count, 0) < kept.row_count
    )
    select {unit}, {facts} from {old} as old left join found using ({unit})
    where {unit} in (from fewer)
    group by {unit} having count(distinct ({key})) > coalesce(max(found.row_count), 0)
"""


def refuse_lost_rules(folder: Path, stored: StoredRules) -> None:
    """A dataset that was restored from before a rule has the text that the rule erased."""
    before = Rules(stored=stored).before
    for rule, made in StoredRules.of(_rows(file_of(folder, FORGET_RULES.name))).made.items():
        is_undone = rule in stored.undone and stored.undone[rule] >= made
        is_covered = rule.kind is Kind.BEFORE and datetime.fromisoformat(rule.value).timestamp() <= before
        if not (rule in stored.made or is_undone or is_covered):
            raise ExportError(
                f"The export in {folder} obeys a rule that the dataset lacks, as after a restore, and would "
                f"get the erased data back. Run `runtype-evals forget {printable(str(rule))} --yes`."
            )


def refuse_losses(folder: Path, before: Manifest, after: Manifest, stored: StoredRules) -> None:
    """Compares the files in `folder` with those that are to replace them."""
    rules = Rules(stored=StoredRules(made=stored.undone | stored.made))
    for table in HISTORY_TABLES:
        old, new = before.files.get(table.name), after.files.get(table.name)
        is_same = old and new and old.sha256 == new.sha256
        if is_same or table in (REVIEWS, ALIAS_PERIODS) or not _is_readable(file_of(folder, table.name)):
            continue  # a review can be withdrawn, and a later receipt can correct a period
        if lost := [row for row in _lost(table, folder) if not _is_erased(row, rules)]:
            amount = f"rows of {len(lost)} run(s)" if table in RUN_TABLES else f"{len(lost)} row(s)"
            raise ExportError(
                f"The export in {folder} has {amount} in `{table.name}` that the dataset lacks, and may be "
                "the only copy of that history. Import it into an empty dataset, or choose another folder."
            )


def _lost(table: Table, folder: Path) -> list[Row]:
    """Each run or row that has gone, with what a rule could know it by."""
    old, new = scan_of(file_of(folder, table.name)), file_of(folder / UNFINISHED, table.name)
    facts = ["max(suite_id) as suite_id" if table in (*RUN_TABLES, *VERSION_TABLES) else "null as suite_id"]
    facts.append("epoch(max(updated_at)) as updated" if table in VERSION_TABLES else "0 as updated")
    query = _LOST.format(
        old=old,
        new=scan_of(new) if new.exists() else f"(from {old} limit 0)",
        unit="run_id" if table in RUN_TABLES else table.key[0],
        key=", ".join(table.key),
        facts=", ".join(facts),
    )
    spill = str(folder / UNFINISHED / "spill")
    with duckdb.connect(config={"memory_limit": "256MB", "threads": 1, "temp_directory": spill}) as database:
        lost = to_rows(pa.table(database.sql(query)))
    if lost and table in RUN_TABLES:
        runs = {run["run_id"]: run for run in _rows(file_of(folder, RUNS.name), ["run_id", "started_at"])}
        return [row | runs.get(row["run_id"], {}) for row in lost]
    return lost


def _is_erased(row: Row, rules: Rules) -> bool:
    if "run_id" in row:
        return rules.forgets(run_of(row))
    return row["suite_id"] in rules.suites or 0 < (row["updated"] or 0) < rules.before


def _rows(file: Path, columns: list[str] | None = None) -> list[Row]:
    return to_rows(parquet.ParquetFile(file).read(columns)) if _is_readable(file) else []


def _is_readable(file: Path) -> bool:
    """A file that is missing or damaged keeps nothing, and must not stand in the way of a good one."""
    try:
        parquet.read_metadata(file)
    except (FileNotFoundError, pa.ArrowInvalid):
        return False
    return True
