"""What a sync knows of each suite and run. A row counts only while its receipts match the tables."""

from collections.abc import Iterable

from .columns import Column, Table
from .current import CURRENT_TABLES, RUN_ID, SUITE_ID
from .history import RUN_TABLES, VERSION_TABLES

SUITE_TABLES = CURRENT_TABLES + VERSION_TABLES


def receipt_columns(tables: Iterable[Table]) -> tuple[Column, ...]:
    return tuple(
        column
        for table in tables
        for column in (
            Column(f"{table.name}_rows", "bigint", f"Its rows in `{table.name}`."),
            Column(f"{table.name}_load", "text", "The newest load among those rows."),
            Column(f"{table.name}_mark", "text", "Their cursor and fingerprint. Null if they are in doubt."),
        )
    )


SYNC_SUITES = Table(
    "_sync_suites",
    grain="suite that a sync has met",
    key=("suite_id",),
    replaced_by="suite_id",
    columns=(
        SUITE_ID,
        Column("checked_at", "timestamp", "When a sync last found its rows equal to the API's answer."),
        Column("has_failed", "bool", "Whether the last try to read it failed."),
        Column("lacks_runs", "bool", "Whether its run list is still to be read, or failed."),
        *receipt_columns(SUITE_TABLES),
    ),
)
SYNC_RUNS = Table(
    "_sync_runs",
    grain="run that a sync has heard of",
    key=("run_id",),
    replaced_by="run_id",
    columns=(
        RUN_ID,
        SUITE_ID,
        Column("reason", "text", "Why it is in the backlog. Null once it is settled or skipped."),
        Column("since", "timestamp", "When it began to wait."),
        Column("next_try_at", "timestamp", "When it is due again."),
        *receipt_columns(RUN_TABLES),
    ),
)

BOOKKEEPING_TABLES = (SYNC_SUITES, SYNC_RUNS)
