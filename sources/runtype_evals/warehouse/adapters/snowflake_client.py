"""dlt's Snowflake client, which would log in for every job, made to share one session."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dlt.common.data_writers.escape import escape_snowflake_literal as literal
from dlt.common.destination import PreparedTableSchema
from dlt.common.destination.client import HasFollowupJobs, LoadJob, RunnableLoadJob
from dlt.destinations.impl.snowflake.snowflake import SnowflakeClient
from dlt.destinations.impl.snowflake.sql_client import SnowflakeSqlClient

if TYPE_CHECKING:
    from .snowflake import Snowflake


class SharingClient(SnowflakeClient):
    def __init__(self, plain: SnowflakeClient, adapter: "Snowflake") -> None:
        super().__init__(plain.schema, plain.config, plain.capabilities)
        self.sql_client = _SqlClient(plain.sql_client, adapter)

    def create_load_job(
        self, table: PreparedTableSchema, file_path: str, load_id: str, restore: bool = False
    ) -> LoadJob:
        if file_path.endswith((".jsonl", ".jsonl.gz")):
            return _CopyJob(file_path)
        return super().create_load_job(table, file_path, load_id, restore)


class _SqlClient(SnowflakeSqlClient):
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

    def has_dataset(self) -> bool:
        """dlt asks several times in each load."""
        known = self._adapter.known_schemas if self._is_sharing else set()
        if self.dataset_name not in known and super().has_dataset():
            known.add(self.dataset_name)
        return self.dataset_name in known


class _CopyJob(RunnableLoadJob, HasFollowupJobs):
    """dlt's own job loads the text \\N as NULL, and spends more statements on a transaction and the stage."""

    def run(self) -> None:
        client: Any = self._job_client
        sql, table, file = client.sql_client, self.load_table_name, Path(self._file_path)
        stage = client.config.stage_name or sql.make_qualified_table_name(f"%{table}")
        folder = f'@{stage}/"{self._load_id}"'
        sql.execute_sql(
            f"PUT {literal(f'file://{file.as_posix()}')} {literal(folder)} "
            "OVERWRITE = TRUE, AUTO_COMPRESS = FALSE"
        )
        sql.execute_sql(
            f"COPY INTO {sql.make_qualified_table_name(table)} FROM {literal(f'{folder}/{file.name}')} "
            "FILE_FORMAT = (TYPE = 'JSON', NULL_IF = ()) MATCH_BY_COLUMN_NAME='CASE_INSENSITIVE' "
            "PURGE = TRUE"  # or every loaded row would stay in the stage
        )
