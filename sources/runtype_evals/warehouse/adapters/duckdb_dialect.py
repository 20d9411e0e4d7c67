"""DuckDB's SQL."""

import re
from collections.abc import Iterator, Mapping
from typing import ClassVar

import pyarrow as pa

from .dialect import Dialect, SqlClient


class DuckDbDialect(Dialect):
    own_forms: ClassVar[Mapping[str, str]] = {
        # Several times faster.
        r"string_agg\(distinct ([\w.]+), ', ' order by \1\)": (
            r"array_to_string(list_sort(list_distinct(list(\1))), ', ')"
        )
    }

    def storable(self, query: str) -> str:
        """As text, so that the query is parsed by whichever version of DuckDB reads it.

        Otherwise 1.4.0 and 1.4.1 fail on a stored `with`, and 1.2 and 1.3 lose `materialized` and hang.
        """
        return f"select * from query({self.literal(query)})" if re.search(r"\bwith\b", query) else query

    def read_batches(
        self, sql: SqlClient, query: str, schema: pa.Schema, size: int
    ) -> Iterator[pa.RecordBatch]:
        for batch in sql.native_connection.sql(query).arrow(size):
            yield batch.rename_columns(schema.names).cast(schema)
