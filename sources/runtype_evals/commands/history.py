"""The runs in a warehouse as `gate`, `compare` and the alerts read them, and the names that people give."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from ..errors import NothingSyncedError
from ..settings import Settings
from ..tables.columns import Row
from ..text import shortened
from ..warehouse.adapters.base import Warehouse
from ..warehouse.connection import SqlClient, open_warehouse
from ..warehouse.dataset import Dataset, read_dataset
from ..warehouse.sql import marks, query_rows

_CURRENT, _HISTORY = {"suite_findings", "_sync_suites", "_analysis_runs"}, {"run_summary", "_sync_runs"}
_CANDIDATES_SHOWN = 5
_IDS_PER_FILTER = 1000
_RUNS = """
    select summary.*, run_at, run_number, coalesce(runs.strict, false) as is_strict, is_scored, is_followed,
        is_incomplete, runs.status in ('failed', 'cancelled', 'canceled') as has_failed,
        agent_target_resolution, has_overrides
    from (select * from {run_summary} where SUITES) as summary
    join {_analysis_runs} as analysed on analysed.run_id = summary.run_id
    join {runs} as runs on runs.run_id = summary.run_id
    order by summary.suite_id, run_number
"""


@dataclass(frozen=True)
class Reader:
    sql: SqlClient
    has_history: bool
    warehouse: Warehouse

    @property
    def dataset(self) -> Dataset:
        return read_dataset(self.warehouse)


@contextmanager
def open_views(settings: Settings) -> Iterator[Reader]:
    with open_warehouse(settings, read_only=True) as warehouse:
        if warehouse.may_exist:
            with warehouse.session() as sql:
                present = warehouse.existing_tables(["suite_health", *_CURRENT, *_HISTORY]).keys()
                if present >= _CURRENT:
                    yield Reader(sql, present >= _HISTORY, warehouse)
                    return
                if present:
                    raise NothingSyncedError(
                        f"The views of {warehouse} are out of date. Run `runtype-evals sync`."
                    )
        raise warehouse.nothing_synced()


def read(sql: SqlClient, query: str, suite_ids: Collection[str] = (), *parameters: str) -> list[Row]:
    """`SUITES` in the query keeps the rows of those suites, or all. It comes before any other parameter."""
    # Naming the suites only lets the warehouse skip work, so a long list is applied here instead.
    named = sorted(suite_ids) if len(suite_ids) <= _IDS_PER_FILTER else []
    query = query.replace("SUITES", f"suite_id in ({marks(named)})" if named else "true")
    rows = query_rows(sql, query, *named, *parameters)
    return [row for row in rows if not suite_ids or row["suite_id"] in suite_ids]


def read_runs(sql: SqlClient, suite_ids: Collection[str] = ()) -> list[Row]:
    """Suite by suite, the oldest first."""
    return read(sql, _RUNS, suite_ids)


def by_suite(rows: Sequence[Row]) -> dict[str, list[Row]]:
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        grouped.setdefault(row["suite_id"], []).append(row)
    return grouped


def alias_of(run: Row) -> str | None:
    """The alias that a run speaks for. One that tried another model through the live alias has none."""
    alias: str | None = run["agent_target_alias"]
    return alias if run["track"] == "main" or run["track"].startswith("alias:") else None


def candidates(name: str, known: Mapping[str, str]) -> str:
    """A sentence for someone who asked for `name`. `known` maps each spelling to the words to show for it."""
    folded = {spelling.casefold(): shown for spelling, shown in known.items()}
    close = [spelling for spelling in folded if name.casefold() in spelling]
    close += get_close_matches(name.casefold(), folded, n=_CANDIDATES_SHOWN)
    found = list(dict.fromkeys(folded[spelling] for spelling in close or folded))
    shown = ", ".join(shortened(one, 120) for one in found[:_CANDIDATES_SHOWN])
    more = f" and {len(found) - _CANDIDATES_SHOWN:,} more" if len(found) > _CANDIDATES_SHOWN else ""
    if close:
        return f"Did you mean {shown}{more}?"
    return f"It has {shown}{more}." if found else "It has none."


def unknown_suite(suite_id: str, names: Mapping[str, str | None]) -> str:
    known = {
        spelling: f"{one} ({name})" if name else one
        for one, name in names.items()
        for spelling in (one, name or one)
    }
    return f"The warehouse has no suite `{shortened(suite_id, 80)}`. {candidates(suite_id, known)}"


def as_json_values(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: as_json_values(one) for name, one in value.items()}
    if isinstance(value, list):
        return [as_json_values(one) for one in value]
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return value.astimezone(UTC).isoformat() if isinstance(value, datetime) else value
