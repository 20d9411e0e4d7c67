"""The tables in which `sync` reports on itself."""

from .columns import Column, Table

_SYNC_ID = Column("sync_id", "text", "The sync.")

SYNCS = Table(
    "syncs",
    grain="sync",
    key=("sync_id",),
    columns=(
        _SYNC_ID,
        Column("started_at", "timestamp", "When it began."),
        Column("finished_at", "timestamp", "When it ended. Null while running, and after a kill."),
        Column("status", "text", "`ok`, `partial`, `failed` or `running`."),
        Column("requests", "bigint", "API requests sent, retries included."),
        Column("suites_checked", "bigint", "Suites found to be up to date or brought up to date."),
        Column("suites_changed", "bigint", "Suites that were new, changed or deleted."),
        Column("suites_left", "bigint", "Suites that could not be read and keep their old rows."),
    ),
)
SYNC_PROBLEMS = Table(
    "sync_problems",
    grain="problem that a sync met",
    key=(),
    columns=(
        _SYNC_ID,
        Column("suite_id", "text", "The suite concerned, if any."),
        Column("run_id", "text", "The run concerned, if any."),
        Column("severity", "text", "`error` if rows are stale or missing because of it, else `warning`."),
        Column("message", "text", "What happened, naming the field or request."),
    ),
)

LOG_TABLES = (SYNCS, SYNC_PROBLEMS)
