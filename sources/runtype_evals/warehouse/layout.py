"""Makes tables exist. dlt creates only those that get rows, and never one that it has created before."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext

import dlt
from dlt.common.schema.typing import TColumnSchema
from dlt.common.schema.utils import new_table, pipeline_state_table
from dlt.destinations.job_client_impl import SqlJobClientBase

from ..configuration import NAME
from ..tables import DATA_TABLES
from ..tables.bookkeeping import BOOKKEEPING_TABLES
from ..tables.columns import Table
from .adapters.base import Adapter
from .catalog import OUR_TABLES, existing_tables, refuse_foreign_tables
from .connection import SqlClient, Warehouse

FORMAT_1_SEAL = "_sync_seal"
DLT_STATE_TABLE = "_dlt_pipeline_state"
_DLT_TABLES = {"_dlt_loads", "_dlt_version", DLT_STATE_TABLE}

Layout = dict[str, set[str]]  # the tables that exist, with their columns


def read_layout(client: SqlJobClientBase) -> Layout:
    return existing_tables(client, [*(table.name for table in OUR_TABLES), FORMAT_1_SEAL, *_DLT_TABLES])


def is_complete(layout: Layout, tables: Iterable[Table]) -> bool:
    return layout.keys() >= _DLT_TABLES and all(
        column.name in layout.get(table.name, ()) for table in tables for column in table.stored_columns
    )


def create_missing(warehouse: Warehouse, tables: Iterable[Table]) -> Layout:
    """Adds the tables and columns that are missing. Raises first if one of the names is someone else's."""
    schema = dlt.Schema(f"{NAME}_tables")  # its own name, so that it never passes for the loads' schema
    schema.update_table(pipeline_state_table(add_dlt_id=True))
    for table in tables:
        declared = new_table(table.name, columns=list(column_hints(table).values()))
        schema.update_table(declared | {"description": table.description})
    schema._bump_version()
    with warehouse.session(schema) as client:
        sql, layout = client.sql_client, read_layout(client)
        refuse_foreign_tables(layout)

        @contextmanager
        def create_and_finish() -> Iterator[None]:
            with sql.begin_transaction() if warehouse.adapter.has_ddl_transactions else nullcontext():
                yield
                layout.update(read_layout(client))
                warehouse.adapter.after_creating(sql, layout)
                describe_tables(warehouse.adapter, sql, layout)

        # One transaction, because tables that a kill left unfinished would pass for complete.
        client.maybe_ddl_transaction = create_and_finish  # type: ignore[method-assign]
        client.initialize_storage()
        client.update_stored_schema(force=True)
        return layout


def describe_tables(adapter: Adapter, sql: SqlClient, layout: Layout) -> None:
    """Puts the descriptions in the catalog, where BI tools look. Older tables get today's too."""
    statements, literal = [], adapter.dialect.literal
    for table in (table for table in OUR_TABLES if table.name in layout):
        name = sql.make_qualified_table_name(table.name)
        statements.append(f"comment on table {name} is {literal(table.description)}")
        statements += [
            f"comment on column {name}.{sql.escape_column_name(column.name)} is {literal(column.description)}"
            for column in table.stored_columns
            if column.name in layout[table.name] and not adapter.dlt_describes_columns
        ]
    sql.execute_many(statements)


def drop_staging(sql: SqlClient, tables: Iterable[Table] = (*DATA_TABLES, *BOOKKEEPING_TABLES)) -> None:
    """This also waits for any merge that a killed sync left running on the server."""
    with sql.with_staging_dataset():
        if sql.has_dataset():  # without its version table, dlt makes the staging tables anew
            sql.drop_tables("_dlt_version", *(table.name for table in tables))


def column_hints(table: Table) -> dict[str, TColumnSchema]:
    return {
        column.name: {
            "name": column.name,
            "data_type": column.data_type,
            "nullable": True,
            "description": column.description,
        }
        for column in table.stored_columns
    }
