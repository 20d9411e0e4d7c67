"""dlt's Snowflake client, which would log in for every job, made to share one session."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dlt.destinations.impl.snowflake.sql_client import SnowflakeSqlClient

if TYPE_CHECKING:
    from .snowflake import Snowflake


class SharingSqlClient(SnowflakeSqlClient):
    def __init__(self, plain: SnowflakeSqlClient, adapter: "Snowflake") -> None:
        super().__init__(
            plain.dataset_name,
            plain.staging_dataset_name,
            plain.credentials,
            plain.capabilities,
            plain.query_tag,
        )
        self._adapter = adapter
        self._is_sharing = adapter.shares_connection

    def open_connection(self) -> Any:
        adapter = self._adapter
        if not self._is_sharing:
            return super().open_connection()
        if adapter.connection is None or adapter.connection.is_closed():
            adapter.connection = super().open_connection()
        self._conn = adapter.connection
        return self._conn

    def close_connection(self) -> None:
        if not self._is_sharing:
            super().close_connection()

    @contextmanager
    def begin_transaction(self) -> Iterator[Any]:
        try:
            with super().begin_transaction() as transaction:
                yield transaction
        except BaseException as error:
            # dlt doesn't roll back after an interrupt, and the session's next commit would keep half a merge.
            if not isinstance(error, Exception):
                self._adapter.close()
            raise

    def execute_sql(self, sql: Any, *args: Any, **kwargs: Any) -> Any:
        if sql.startswith("COPY INTO "):  # by default, COPY loads the text \N as NULL
            sql = sql.replace("TYPE = 'JSON'", "TYPE = 'JSON', NULL_IF = ()")
        return super().execute_sql(sql, *args, **kwargs)
