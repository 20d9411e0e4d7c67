"""dlt's Postgres client, with an exact COPY and a limit on the wait for a table."""

from typing import Any

from dlt.common.destination import PreparedTableSchema
from dlt.common.destination.client import HasFollowupJobs, LoadJob, RunnableLoadJob
from dlt.common.storages.file_storage import FileStorage
from dlt.destinations.exceptions import DatabaseTerminalException
from dlt.destinations.impl.postgres.postgres import PostgresClient
from dlt.destinations.impl.postgres.sql_client import Psycopg2SqlClient
from dlt.destinations.sql_client import raise_database_error
from psycopg2.errors import LockNotAvailable  # type: ignore[import-untyped]

# Autovacuum gives way only after a second. To Postgres, 0 would mean for ever.
SHORTEST_WAIT_SECONDS = 2
_LONGEST_WAIT_SECONDS = 2_000_000


class ExactClient(PostgresClient):
    def __init__(self, plain: PostgresClient, max_wait: float) -> None:
        super().__init__(plain.schema, plain.config, plain.capabilities)
        credentials: Any = plain.config.credentials.copy()
        wait = min(max(max_wait, SHORTEST_WAIT_SECONDS), _LONGEST_WAIT_SECONDS)
        query = dict(credentials.query or {})
        options = f"{query.get('options', '')} -clock_timeout={wait * 1000:.0f} -cidle_session_timeout=0"
        credentials.query = query | {"options": options}
        credentials.client_encoding = "UTF8"
        sql = plain.sql_client
        self.sql_client = _SqlClient(
            sql.dataset_name, sql.staging_dataset_name, credentials, plain.capabilities
        )

    def create_load_job(
        self, table: PreparedTableSchema, file_path: str, load_id: str, restore: bool = False
    ) -> LoadJob:
        if file_path.endswith(".csv"):
            return _CopyJob(file_path)
        return super().create_load_job(table, file_path, load_id, restore)


class _SqlClient(Psycopg2SqlClient):
    @raise_database_error
    def copy_csv(self, table: str, path: str) -> None:
        with FileStorage.open_zipsafe_ro(path, "rb") as file, self.native_connection.cursor() as cursor:
            columns = file.readline().decode().strip()  # the header, whose names are quoted
            target = self.make_qualified_table_name(table)
            cursor.copy_expert(f"copy {target} ({columns}) from stdin (format csv)", file, size=2**18)

    @classmethod
    def _make_database_exception(cls, ex: Exception) -> Exception:
        if isinstance(ex, LockNotAvailable):  # dlt would try five times, and wait anew each time
            return DatabaseTerminalException(ex)
        return super()._make_database_exception(ex)


class _CopyJob(RunnableLoadJob, HasFollowupJobs):
    """dlt's own job adds FORCE_NULL, which loads "" as NULL."""

    def run(self) -> None:
        client: Any = self._job_client
        client.sql_client.copy_csv(self.load_table_name, self._file_path)
