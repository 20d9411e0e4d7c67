"""Turns the SQL files into the queries for one dataset and dialect.

| In a file | Stands for |
|---|---|
| `{name}` | A table or view that must exist |
| `{name?}` | One that reads as empty where it doesn't |
| `{has name}` | Whether it exists |
| `{part(x, y)}` | The file of that name in parts/, with `x` as its `{input}` and any `y` as its `{source}` |
| `{part(view) by suite}` | The part for the view's rows, which Postgres works out for one suite at a time |
| `{part per x}` | The pairs of runs in `x`, joined to what the part gives for them |
| `{pair}` | In such a part, the columns that identify the pair |
| `join {each name} as a on a.key = b.key` | A join that Postgres makes by one index lookup for each row |
| `left join {one name} as a on …` | The same for at most one row, so that Postgres skips it if it is unused |
| `join {each name within x} as a on …` | The same as `each`, where only the suites in `x` can match |

Postgres can replace a view in place only if its columns keep their names, types and order. So a new column
goes last, and a building block that changes more than that needs a new name.
"""

import re
from collections.abc import Callable, Collection, Iterator
from functools import cache
from pathlib import Path

from ..tables import DATA_TABLES
from ..tables.bookkeeping import BOOKKEEPING_TABLES
from ..tables.columns import DataType
from ..warehouse.adapters.dialect import Dialect
from .catalog import PUBLIC_VIEWS

# Each comes after those that it reads. An underscore marks a building block, which may change.
VIEWS = (
    "_run_counts",
    "_suite_periods",
    "_case_periods",
    "_run_models",
    "_run_tracks",
    "_runs",
    "_results",
    "_bare_results",
    "_misses",
    "_explained_results",
    "_unique_names",
    "_priced_results",
    "_tool_failures",
    "_run_errors",
    "_run_spending",
    "_run_names",
    "_run_pairs",
    "_case_lists",
    "_references",
    "_alarms",
    "_suite_history",
    "_standings",
    *PUBLIC_VIEWS,
)
SOURCE_TABLES = {table.name: table for table in (*DATA_TABLES, *BOOKKEEPING_TABLES)}

# The columns of whatever a file can name as optional.
_COLUMNS: dict[str, dict[str, DataType]] = {
    **{
        name: {column.name: column.data_type for column in table.stored_columns}
        for name, table in SOURCE_TABLES.items()
    },
    "_run_errors": {"suite_id": "text", "run_id": "text", "errored_cases": "bigint"},
    "_alarms": {
        **dict.fromkeys(("suite_id", "finding", "run_id", "other_run_id", "message"), "text"),
        "since": "timestamp",
    },
    "_suite_history": {
        **dict.fromkeys(("suite_id", "track", "latest_status"), "text"),
        **dict.fromkeys(("scored_run_id", "graded_run_id", "last_run_id"), "text"),
        **dict.fromkeys(("has_latest", "has_latest_results", "is_latest_elsewhere"), "bool"),
        "newer_runs": "bigint",
    },
}

_PART = re.compile(r"\{(\w+)\((\w*|\{\w+\})(?:, (\w+))?\)\}")
_BY_SUITE = re.compile(r"\{(\w+)\((\w+)\) by suite\}")
_PER_PAIR = re.compile(r"\{(\w+) per (\w+|\{\w+\})\}")
# The first two are in every partition and group so that a filter on them reaches the tables.
_PAIR_KEY = "suite_id, is_latest_run, run_id, compared_to"
_LOOKUP = re.compile(r"\{(each|one) (\w+\??)\} as (\w+) on \3\.(\w+) = ([\w.]+)")
_WITHIN = re.compile(r"\{each (\w+) within (\w+|\{\w+\})\}")
_REFERENCE = re.compile(r"\{(has )?(\w+)(\??)\}")
_LIVE_ALIAS = "live_alias"


def view_queries(
    tables: Collection[str], qualify: Callable[[str], str], dialect: Dialect, live_alias: str = "live"
) -> Iterator[tuple[str, str]]:
    """The name and query of each view that `tables` can feed."""
    present = set(tables)
    for name in VIEWS:
        text = expand(_read(name), dialect)
        needed = {found for asks, found, optional in _REFERENCE.findall(text) if not asks and not optional}
        if needed - {_LIVE_ALIAS} <= present:
            yield name, dialect.storable(resolve(text, present, qualify, dialect, live_alias))
            present.add(name)


@cache
def expand(text: str, dialect: Dialect) -> str:
    """Puts in the parts and the dialect's own forms, and leaves the names of tables and views."""
    text = _with_parts(text, dialect).replace("{pair}", _PAIR_KEY)
    text = _WITHIN.sub(lambda join: _within(join, dialect), text)
    return dialect.translate(_LOOKUP.sub(lambda join: _lookup(join, dialect), text))


def resolve(
    text: str,
    present: Collection[str],
    qualify: Callable[[str], str],
    dialect: Dialect,
    live_alias: str = "live",
) -> str:
    def meaning(reference: re.Match[str]) -> str:
        asks, name, optional = reference.groups()
        if asks:
            return str(name in present).lower()
        if name == _LIVE_ALIAS:
            return dialect.literal(live_alias)
        return dialect.no_rows(_COLUMNS[name]) if optional and name not in present else qualify(name)

    return _REFERENCE.sub(meaning, text)


@cache
def _read(name: str) -> str:
    text = (Path(__file__).parent / f"{name}.sql").read_text(encoding="utf-8")
    return re.sub(r"(?m)^ *--.*\n", "", text)


def _with_parts(text: str, dialect: Dialect) -> str:
    def part(name: str, argument: str, source: str | None = None) -> str:
        body = _read(f"parts/{name}").replace("{input}", argument).replace("{source}", source or "")
        return f"({_with_parts(body, dialect)})"

    def per_pair(call: re.Match[str]) -> str:
        name, pairs = call.groups()
        if not dialect.joins_by_index:  # a filter on a column of the key goes to the left side
            return f"(select * from {part(name, pairs)} as found join {pairs} as pair using ({_PAIR_KEY}))"
        # One pair at a time, so that each sort is small and stays in memory.
        body = part(name, "one_pair").replace("{pair}", "compared_to")
        found = f"(with one_pair as (select pair.*) select * from {body} as found offset 0)"
        return f"(select * from {pairs} as pair join lateral {found} as found using (compared_to))"

    def by_suite(call: re.Match[str]) -> str:
        name, view = call.groups()
        if not dialect.joins_by_index:
            return part(name, f"{{{view}}}")
        # No filter reaches into a materialized query, so this lets one on the suite skip all the others.
        found = part(name, f"(select * from {{{view}}} as every where every.suite_id = suite.suite_id)")
        suites = "(select suite_id from {suites} where seems_rare(suite_id)) as suite"
        return f"(select * from {suites} join lateral {found} as found using (suite_id))"

    text = _BY_SUITE.sub(by_suite, text)
    return _PER_PAIR.sub(per_pair, _PART.sub(lambda call: part(*call.groups()), text))


def _within(join: re.Match[str], dialect: Dialect) -> str:
    """Puts the view's query in its place with a filter on its table, since no join reaches into a window."""
    name, rows = join.groups()
    is_cheap = f"{rows} as materialized" in join.string  # anything else would be worked out a second time
    if dialect.joins_by_index or not is_cheap:
        return f"{{each {name}}}"
    narrowed = f" as stored where suite_id in (select suite_id from {rows})"
    return f"({_with_parts(_read(name), dialect).replace(' as stored', narrowed)})"


def _lookup(join: re.Match[str], dialect: Dialect) -> str:
    """Postgres can't push a join's key into a window or an aggregate, and would work through every run."""
    kind, name, alias, key, value = join.groups()
    relation = f"{{{name}}}"
    if dialect.joins_by_index:
        distinct = f"distinct on ({key}) " if kind == "one" else ""
        wanted = f"found.{key} = {value} and {value} is not null"
        relation = f"lateral (select {distinct}* from {relation} as found where {wanted} offset 0)"
        if kind == "each":  # repeated outside, the condition would make the planner expect too few rows
            return f"{relation} as {alias} on true"
    return f"{relation} as {alias} on {alias}.{key} = {value}"
