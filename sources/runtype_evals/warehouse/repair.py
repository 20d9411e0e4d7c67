"""Corrects the memory where the tables may not be as it believes."""

from pydantic_core import to_jsonable_python

from ..incremental.memory import Memory
from ..tables import CURRENT_TABLES, HISTORY_TABLES
from ..tables.columns import Row, Table
from ..tables.current import SUITES
from ..tables.history import REVIEWS, RUNS
from .connection import SqlClient
from .layout import Layout
from .sql import distinct_rows


def repair_memory(memory: Memory, sql: SqlClient, layout: Layout, damaged: set[str]) -> None:
    """History only grows, so what the memory says of it holds unless a table is `damaged`."""

    def rows(table: Table, *columns: str) -> list[Row]:
        names = [name for name in columns if name in layout.get(table.name, ())]
        return distinct_rows(sql, table.name, names) if "suite_id" in names else []

    for table in HISTORY_TABLES:
        if table.name in damaged and table.name in memory.marks:
            memory.begin_table(table)
    suites = rows(SUITES, "suite_id", "agent_id", "flow_id")
    suites += [row for table in CURRENT_TABLES for row in rows(table, "suite_id")]
    runs = rows(RUNS, *(column.name for column in RUNS.columns if column.data_type != "json"))
    memory.distrust(suites, to_jsonable_python(runs), rows(REVIEWS, "suite_id", "run_id"))
