"""Postgres, directly or through a pooler."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from dlt.common.data_writers.writers import InsertValuesWriter
from dlt.common.exceptions import DltException

from ...errors import DestinationError, RuntypeEvalsError, SettingsError
from ...tables.columns import Row, Table
from .base import ROWS_AT_A_TIME, Adapter, LoadFile, Lock, Misfit, json_columns
from .dialect import SqlClient
from .postgres_dialect import PostgresDialect

if TYPE_CHECKING:
    from ..connection import Warehouse

# `jsonb` keeps numbers as `numeric`, which takes this many digits before and after the point.
_MAX_WHOLE_DIGITS, _MAX_DECIMALS = 131_072, 16_383
_LONG_EXPONENT = re.compile(r"[eE][+-]?\d{4,}(?![^,\]}\s])")
_LONG_DIGITS = re.compile(r"(?<!\d)\d{15000}")
_NUMBER = re.compile(r"-?(\d+)\.?(\d*)(?:[eE]([+-]?)0*(\d+))?")

_LACKING_RIGHTS = """
    select 'write, because the connection is read-only' where current_setting('transaction_read_only')::bool
    union all
    select case when n.oid is null then 'create the schema ' else 'create tables in ' end || name
    from unnest(array[%(dataset)s, %(staging)s]) as name left join pg_namespace n on n.nspname = name
    where not coalesce(
        has_schema_privilege(n.oid, 'usage') and has_schema_privilege(n.oid, 'create'),
        has_database_privilege(current_database(), 'create')
    )
    union all
    select 'change the table ' || n.nspname || '.' || c.relname
    from jsonb_each(%(tables)s::jsonb) as wanted
    join pg_class c on c.relname = wanted.key
    join pg_namespace n on n.oid = c.relnamespace and n.nspname in (%(dataset)s, %(staging)s)
    where not (
        select bool_and(has_table_privilege(c.oid, action))
        from unnest(array['select', 'insert', 'delete']) as action
    ) or not pg_has_role(c.relowner, 'usage') and (
        -- Only its owner can drop a staging table, or add a column.
        n.nspname = %(staging)s
        or not wanted.value <@ (select jsonb_agg(attname) from pg_attribute where attrelid = c.oid)
    )
"""


class Postgres(Adapter):
    name = "postgres"
    driver = "psycopg2"
    dialect = PostgresDialect()

    def write_file(self, folder: Path, table: Table, rows: pa.Table) -> LoadFile:
        if self.adapts_clients:
            _write_csv(path := folder / "rows.csv", rows)
            return LoadFile(path, "csv")
        # dlt's own COPY would load "" as NULL.
        with (path := folder / "rows.insert_values").open("w", encoding="utf-8", newline="") as file:
            writer = InsertValuesWriter(file, self.destination.capabilities())
            writer.write_header({name: {"name": name} for name in rows.column_names})
            for piece in rows.to_batches(ROWS_AT_A_TIME):
                writer.write_data(piece.to_pylist())
            writer.write_footer()
        return LoadFile(path, "insert_values")

    @contextmanager
    def lock(self, warehouse: "Warehouse") -> Iterator[Lock]:
        with warehouse.session() as client:
            lock = _AdvisoryLock(client.sql_client, zlib.crc32(f"runtype_evals {warehouse.dataset}".encode()))
            warehouse.wait_for_lock(lock.take)
            try:
                yield lock
            finally:
                with suppress(DltException):  # then the connection is gone, and the lock with it
                    client.sql_client.execute_sql("rollback")

    def adapt_client(self, client: Any) -> Any:
        from .postgres_client import ExactClient

        return ExactClient(client, self.max_wait)

    def misfits(self, table: Table, rows: list[Row]) -> Iterator[Misfit]:
        for name in json_columns(table):
            for row in rows:
                if (text := row.get(name)) and _has_number_out_of_range(text):
                    yield Misfit(row, name, "holds a number beyond the range of Postgres's `jsonb`")

    def check_rights(self, warehouse: "Warehouse", tables: Iterable[Table]) -> bool:
        wanted = {table.name: [column.name for column in table.stored_columns] for table in tables}
        wanted |= {name: [] for name in ("_dlt_loads", "_dlt_version", "_dlt_pipeline_state")}
        with warehouse.session() as client:
            sql = client.sql_client
            lacks = sql.execute_sql(
                _LACKING_RIGHTS,
                dataset=sql.dataset_name,
                staging=sql.staging_dataset_name,
                tables=json.dumps(wanted),
            )
        if lacks:
            raise DestinationError(
                f"The role can't {'; nor '.join(lack for (lack,) in lacks[:3])}. Connect to the primary "
                f"server as the owner of the schemas {sql.dataset_name} and {sql.staging_dataset_name}."
            )
        return True

    @classmethod
    def explain(cls, error: BaseException) -> RuntypeEvalsError | None:
        if getattr(error, "pgcode", None) == "55P03":  # lock_not_available
            return DestinationError(
                "Another session held a lock on one of the tables for longer than --max-wait. "
                "Find it in pg_locks and end its transaction, then sync again."
            )
        if "unsupported startup parameter" in str(error):
            return DestinationError(
                "The pooler refuses the options that dlt sends at login. "
                "Set `ignore_startup_parameters = options` in PgBouncer, or connect directly."
            )
        return None

    def connect(self, sql: SqlClient) -> None:
        encoding = sql.open_connection().get_parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):  # SQL_ASCII stores the bytes of UTF-8 as they come
            sql.close_connection()
            raise SettingsError(
                f"The database's encoding is {encoding}, which can't hold all of Runtype's text. "
                "Use a database created with `encoding 'UTF8'`."
            )

    def after_creating(self, sql: SqlClient, tables: Iterable[str]) -> None:
        # Under a publication, Postgres refuses to delete from a table that has no replica identity.
        lacking = sql.execute_sql(
            "select c.relname from pg_class c join pg_namespace n on n.oid = c.relnamespace "
            "where n.nspname = %s and c.relname = any(%s) and c.relkind = 'r' and c.relreplident = 'd' "
            "and pg_has_role(c.relowner, 'usage')",
            sql.dataset_name,
            list(tables),
        )
        for (name,) in lacking or ():
            sql.execute_sql(f"alter table {sql.make_qualified_table_name(name)} replica identity full")

    def after_erasing(self, warehouse: "Warehouse", tables: Iterable[str]) -> None:
        with warehouse.sql_session() as sql:  # the planner's statistics hold samples of each column
            sql.execute_sql(f"analyze {', '.join(map(sql.make_qualified_table_name, tables))}")


class _AdvisoryLock(Lock):
    """Held by an open transaction, which even a pooler in transaction mode keeps on one server connection.

    That transaction writes nothing and keeps no snapshot, so it doesn't hold up vacuum.
    """

    def __init__(self, sql: SqlClient, key: int) -> None:
        self._sql = sql
        self._key = key

    def take(self) -> bool:
        self._sql.execute_sql(
            "begin isolation level read committed; select set_config(name, '0', true) from pg_settings "
            "where name in ('idle_in_transaction_session_timeout', 'transaction_timeout')"
        )
        is_taken = self._sql.execute_sql("select pg_try_advisory_xact_lock(%s)", self._key) == [(True,)]
        if not is_taken:
            self._sql.execute_sql("rollback")
        return is_taken

    def check(self) -> None:
        held = "select 1 from pg_locks where locktype = 'advisory' and pid = pg_backend_pid() and objid = %s"
        with suppress(DltException):
            if self._sql.execute_sql(held, self._key):
                return
        raise DestinationError(
            "The connection that held this sync's lock was closed, by an administrator, a pooler's timeout "
            "or the network. Sync again."
        )


def _write_csv(path: Path, rows: pa.Table) -> None:
    """Arrow quotes every text and no null, which is how COPY tells "" from NULL."""
    from pyarrow import compute, csv

    for index, field in enumerate(rows.schema):
        if pa.types.is_timestamp(field.type):
            # Formatting with a zone is slow, and needs a zone database that small images lack.
            in_utc = rows[index].cast(pa.timestamp(field.type.unit)).cast(pa.string())
            rows = rows.set_column(index, field.name, compute.binary_join_element_wise(in_utc, "Z", ""))
    csv.write_csv(rows, path)


def _has_number_out_of_range(text: str) -> bool:
    if not _LONG_EXPONENT.search(text) and not (len(text) >= 15_000 and _LONG_DIGITS.search(text)):
        return False
    numbers: list[str] = []  # parsed, because the match may lie inside a string
    json.loads(text, parse_float=numbers.append, parse_int=numbers.append)
    for whole, decimals, sign, digits in _NUMBER.findall(" ".join(numbers)):
        exponent = int(sign + digits[:12] if digits else 0)
        whole_digits = len((whole + decimals).lstrip("0")) - len(decimals) + exponent
        if whole_digits > _MAX_WHOLE_DIGITS or len(decimals) - exponent > _MAX_DECIMALS:
            return True
    return False
