"""Turns the SQL files into the queries for one dataset.

In a file, `{name}` is a table or view that must exist, and `{name?}` is a table that reads as empty
where it doesn't. Postgres can replace a view in place only if its columns keep their names, types and
order, so a new column goes last.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ..tables import DATA_TABLES

# Each comes after those that it reads. An underscore marks a building block, which may change.
VIEWS = (
    "suite_health",
    "case_graders",
    "_run_facts",
    "_failure_reasons",
    "_comparisons",
    "_case_pairs",
    "run_summary",
    "case_facts",
    "tenant_scores",
    "case_changes",
    "run_comparisons",
    "case_stability",
    "judge_agreement",
)

_REFERENCE = re.compile(r"\{(\w+)(\??)\}")
_STRING_AGG = re.compile(r"string_agg\((.+?) (order by \w+)\)")
_SQL_TYPES = {
    "text": "varchar",
    "bigint": "bigint",
    "double": "double precision",
    "bool": "boolean",
    "timestamp": "timestamptz",
}


def view_queries(tables: set[str], qualify: Callable[[str], str], dialect: str) -> Iterator[tuple[str, str]]:
    """The name and query of each view that `tables` can feed."""
    present = set(tables)

    def relation(reference: re.Match[str]) -> str:
        return qualify(reference[1]) if reference[1] in present else _no_rows(reference[1])

    for name in VIEWS:
        text = Path(__file__).with_name(f"{name}.sql").read_text(encoding="utf-8")
        if all(optional or needed in present for needed, optional in _REFERENCE.findall(text)):
            if dialect == "snowflake":
                text = _STRING_AGG.sub(r"listagg(\1) within group (\2)", text)
            present.add(name)
            yield name, _REFERENCE.sub(relation, text)


def _no_rows(name: str) -> str:
    [table] = (table for table in DATA_TABLES if table.name == name)
    nulls = ", ".join(
        f"cast(null as {_SQL_TYPES[column.data_type]}) as {column.name}"
        for column in table.stored_columns
        if column.data_type != "json"
    )
    return f"(select {nulls} where false)"
