"""The runs in a warehouse as `gate`, `compare` and the alerts read them, and the names that people give."""

import re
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
from ..warehouse.connection import SqlClient, open_warehouse
from ..warehouse.dataset import Dataset, read_dataset
from ..warehouse.sql import marks, query_rows

_CURRENT, _HISTORY = {"suite_findings", "_sync_suites", "_analysis_runs"}, {"run_summary", "_sync_runs"}
_CANDIDATES_SHOWN = 5
_IDS_PER_FILTER = 1000
_SUITES = """
    select seen.suite_id, suite_name, seen.target_id, suites.suite_id is not null as is_current
    from {_analysis_suites} as seen left join {suites} as suites on suites.suite_id = seen.suite_id
"""
_RUNS = """
    select runs.run_id, runs.suite_id, status, track, is_scored, runs.strict, agent_version_id,
        agent_target_alias, agent_target_resolution, has_overrides, override_model
    from (select * from {_analysis_runs} where SUITES) as analysed
    join {runs} as runs on runs.run_id = analysed.run_id
    order by runs.suite_id, run_number
"""
_STALE = (
    "select suite_id, suite_name, run_id, message from {suite_findings} where SUITES and finding = 'stale'"
)


@dataclass(frozen=True)
class Reader:
    sql: SqlClient
    has_history: bool
    dataset: Dataset

    def read(self, query: str, suite_ids: Collection[str] = (), *parameters: str) -> list[Row]:
        return read(self.sql, query, suite_ids, *parameters)

    def suites(self) -> list[Row]:
        """Deleted ones too, but none that the analysis has yet to see."""
        return self.read(_SUITES)

    def stale_suites(self, suite_ids: Collection[str] = ()) -> list[Row]:
        return self.read(_STALE, suite_ids)

    def runs(self, suite_ids: Collection[str] = ()) -> list[Row]:
        """Suite by suite, the oldest first."""
        return self.read(_RUNS, suite_ids)


@contextmanager
def open_views(settings: Settings) -> Iterator[Reader]:
    with open_warehouse(settings, read_only=True) as warehouse:
        warehouse.require_views()
        if warehouse.may_exist:
            with warehouse.session() as sql:
                present = warehouse.existing_tables(["suite_health", *_CURRENT, *_HISTORY]).keys()
                if present >= _CURRENT:
                    yield Reader(sql, present >= _HISTORY, read_dataset(warehouse))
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


def by_suite(rows: Sequence[Row]) -> dict[str, list[Row]]:
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        grouped.setdefault(row["suite_id"], []).append(row)
    return grouped


def candidates(name: str, known: Mapping[str, str]) -> str:
    """A sentence for someone who asked for `name`. `known` maps each spelling to the words to show for it."""
    folded = {spelling.casefold(): shown for spelling, shown in known.items()}
    close = [spelling for spelling in folded if name.casefold() in spelling]
    close += get_close_matches(name.casefold(), folded, n=_CANDIDATES_SHOWN)
    found = list(dict.fromkeys(folded[spelling] for spelling in close or folded))
    shown = ", ".join(shortened(words, 120) for words in found[:_CANDIDATES_SHOWN])
    more = f" and {len(found) - _CANDIDATES_SHOWN:,} more" if len(found) > _CANDIDATES_SHOWN else ""
    if close:
        return f"Did you mean {shown}{more}?"
    return f"It has {shown}{more}." if found else "It has none."


def as_names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def find_suites(asked: Sequence[str], names: Mapping[str, str | None]) -> tuple[set[str], list[str]]:
    """Their ids, and a sentence on each unknown one. A suite's name can hold commas and spaces."""
    found, unknown = set(), []
    for entry in asked:
        for part in [entry] if entry in names.values() else filter(None, map(str.strip, entry.split(","))):
            ids = re.findall(r"[\w-]+", part)  # `sync` takes them between spaces, quotes and brackets too
            if part in names:
                found.add(part)
            elif ids and names.keys() >= set(ids):
                found.update(ids)
            elif part in names.values():
                found.update(suite_id for suite_id, name in names.items() if name == part)
            else:
                unknown.append(part)
    known = {
        spelling: f"{suite_id} ({name})" if name else suite_id
        for suite_id, name in names.items()
        for spelling in (suite_id, name or suite_id)
    }
    return found, [
        f"The warehouse has no suite `{shortened(part, 80)}`. {candidates(part, known)}" for part in unknown
    ]


def as_json_values(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: as_json_values(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [as_json_values(inner) for inner in value]
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return value.astimezone(UTC).isoformat() if isinstance(value, datetime) else value
