"""DuckDB's SQL."""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa

from .dialect import Dialect, SqlClient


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
