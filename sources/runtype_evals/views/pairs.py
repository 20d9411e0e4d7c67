"""The views' own comparison, for any two scored runs. It only reads, and needs no setting.

    with open_warehouse(settings, read_only=True) as warehouse, warehouse.session() as sql:
        [row] = compare_runs(sql, [(new_run_id, old_run_id)])
        flipped = [one for one in changed_cases(sql, [(new_run_id, old_run_id)]) if one["change"] == "fixed"]
        is_critical = any(one["findings"] for one in judge_runs(sql, [preview_run_id]))

A pair is `(run_id, other_run_id)`, the newer or judged run first. It gives no row unless both runs are
scored and belong to one suite. Tracks come from the installed views, so they follow the sync's `live_alias`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from ..tables.columns import Row
from ..warehouse.adapters import dialect_of
from ..warehouse.connection import SqlClient
from ..warehouse.sql import marks
from .catalog import PUBLIC_VIEWS
from .definitions import VIEWS, expand, resolve

Pair = tuple[str, str]

# The parts tell a run's comparisons apart by `compared_to`, so the other run's id goes there.
_CHOSEN = """
    select runs.run_id, wanted.other_run_id as compared_to, wanted.other_run_id, runs.suite_id,
        runs.suite_name, runs.started_at, runs.is_latest_run, runs.track
    from (PAIRS) as wanted
    join {_runs} as runs on runs.run_id = wanted.run_id
    where runs.is_scored and runs.suite_id in (SUITES)
"""
_TESTED = (
    "is_collapsed",
    "broken_cases",
    "passed_cases",
    "scored_cases",
    "other_passed_cases",
    "other_scored_cases",
)


def compare_runs(sql: SqlClient, pairs: Iterable[Pair], compared_to: str = "chosen") -> list[Row]:
    """One row per pair, with the columns of `run_comparisons` and these:

    - `findings`: a list of the critical findings that the pair raises, `collapsed` and `regressed`;
    - `broken_cases`: the cases that count towards a collapse;
    - `passed_cases`, `scored_cases`, `other_passed_cases` and `other_scored_cases`.
    """
    rows = _read(
        sql, "comparisons(chosen)", [*PUBLIC_VIEWS["run_comparisons"].columns, *_TESTED], pairs, compared_to
    )
    for row in rows:
        raised = {"collapsed": row.pop("is_collapsed"), "regressed": row["verdict"] == "regressed"}
        row["findings"] = [finding for finding, is_raised in raised.items() if is_raised]
    return rows


def changed_cases(sql: SqlClient, pairs: Iterable[Pair], compared_to: str = "chosen") -> list[Row]:
    """One row per pair and case, unchanged ones too, with the columns of `case_changes`."""
    return _read(sql, "changes per chosen", list(PUBLIC_VIEWS["case_changes"].columns), pairs, compared_to)


def judge_runs(sql: SqlClient, run_ids: Sequence[str]) -> list[Row]:
    """Holds runs of any track to `main`, or to what stands in for it, as `suite_findings` does.

    Gives the rows of `compare_runs`, up to two for each run. `compared_to` is `last` for the run of that
    track before it, and `oldest` for the oldest of up to ten before it. A run with neither has no row.
    """
    if not run_ids:
        return []
    query = "select run_id, other_run_id, compared_to, can_collapse from {_references} where run_id in "
    found = _execute(sql, f"{query}({marks(run_ids)})", run_ids)
    references = {(row[0], row[1]): row[2:] for row in found}
    rows = compare_runs(sql, references)
    for row in rows:
        row["compared_to"], can_collapse = references[row["run_id"], row["other_run_id"]]
        row["findings"] = [one for one in row["findings"] if can_collapse or one != "collapsed"]
    return sorted(rows, key=lambda row: (row["run_id"], row["compared_to"]))


def _read(
    sql: SqlClient, part: str, columns: list[str], pairs: Iterable[Pair], compared_to: str
) -> list[Row]:
    wanted = sorted(set(pairs))
    ids = sorted({run_id for pair in wanted for run_id in pair})
    if not ids:
        return []
    scored = f"select run_id, suite_id from {{_run_tracks}} where is_scored and run_id in ({marks(ids)})"
    suite_of = {row[0]: row[1] for row in _execute(sql, scored, ids)}
    wanted = [
        (one, other) for one, other in wanted if one in suite_of and suite_of[one] == suite_of.get(other)
    ]
    if not wanted:
        return []
    # Naming the suites lets each warehouse skip the rows of all the others.
    suites = sorted({suite_of[one] for one, _ in wanted})
    one_pair = "select cast(%s as varchar) as run_id, cast(%s as varchar) as other_run_id"
    chosen = _CHOSEN.replace("PAIRS", " union all ".join([one_pair] * len(wanted)))
    query = (
        f"with chosen as ({chosen.replace('SUITES', marks(suites))}) "
        f"select {', '.join(columns)} from {{{part}}} as found where suite_id in ({marks(suites)}) "
        "order by run_id, other_run_id"
    )
    found = _execute(sql, query, [*(run_id for pair in wanted for run_id in pair), *suites, *suites])
    return [dict(zip(columns, row, strict=True)) | {"compared_to": compared_to} for row in found]


def _execute(sql: SqlClient, query: str, parameters: Sequence[str]) -> Sequence[Sequence[Any]]:
    dialect = dialect_of(sql)
    text = resolve(expand(query, dialect), VIEWS, sql.make_qualified_table_name, dialect)
    return sql.execute_sql(text, *parameters) or ()
