"""DuckDB's SQL."""

import re
from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from .dialect import Dialect, Result, SqlClient

MEMORY_LIMITS = ("192MB", "1GB")


class DuckDbDialect(Dialect):
    def storable(self, query: str) -> str:
        """As text, so that the query is parsed by whichever version of DuckDB reads it.

        Otherwise 1.4.0 and 1.4.1 fail on a stored `with`.
        """
        return f"select * from query({self.literal(query)})" if re.search(r"\bwith\b", query) else query

    def read_arrow(
        self, sql: SqlClient, query: str, parameters: Sequence[str], schema: pa.Schema
    ) -> pa.Table:
        rows = sql.native_connection.sql(query.replace("%s", "?"), params=parameters).to_arrow_table()
        return rows.rename_columns(schema.names).cast(schema)

    def read_batches(
        self, sql: SqlClient, query: str, schema: pa.Schema, size: int
    ) -> Iterator[pa.RecordBatch]:
        for batch in sql.native_connection.sql(query).arrow(size):
            yield batch.rename_columns(schema.names).cast(schema)

    def in_little_memory(self, sql: SqlClient, read: Callable[[], Result]) -> Result:
        """DuckDB would cache all that it reads. Under a limit it spills, unless single rows are too large."""
        [(limit, threads)] = sql.execute_sql(
            "select current_setting('memory_limit'), current_setting('threads')"
        ) or [()]
        try:
            for lower_limit in MEMORY_LIMITS:
                try:
                    sql.execute_sql(f"set threads = 1; set memory_limit = '{lower_limit}'")
                    return read()
                except Exception as error:  # it comes as DuckDB's, dlt's or Arrow's
                    if "Out of Memory" not in str(error):
                        raise
        finally:
            sql.execute_sql(f"set memory_limit = '{limit}'; set threads = {threads}")
        return read()
