"""What the settings and rules ask of a sync beyond the rows that it writes."""

from ..reconcile.ledger import Ledger
from ..tables import CURRENT_TABLES, DATA_TABLES
from .connection import SqlClient
from .dataset import Dataset
from .erasure import any_set, assignments, content_columns, doubt_suites


def blank_current_tables(dataset: Dataset, sql: SqlClient, ledger: Ledger) -> None:
    """For a sync without content. Reaches the suites that it didn't read, and names what history keeps."""
    columns = {table: found for table in DATA_TABLES if (found := content_columns(dataset, table))}
    rows = {table: f"from {dataset.name(sql, table)} where {any_set(columns[table])}" for table in columns}
    probes = [
        f"select '{table.name}' from (select 1 as one {rows[table]} limit 1) as found" for table in rows
    ]
    names = {name for (name,) in (sql.execute_sql(" union all ".join(probes)) if probes else None) or ()}
    for table in (table for table in CURRENT_TABLES if table.name in names):
        doubt_suites(dataset, sql, f"suite_id in (select suite_id {rows[table]})")
        values = assignments(dict.fromkeys(columns[table], "null"))
        sql.execute_sql(f"update {dataset.name(sql, table)} set {values} where {any_set(columns[table])}")
    if history := [f"`{one.name}`" for one in columns if one.name in names and one not in CURRENT_TABLES]:
        ledger.warn(
            f"The history still holds content from earlier syncs, in {', '.join(history)}. "
            "To blank it, run `runtype-evals forget --content`."
        )
