"""One sync at a time in a dataset. Each lock frees itself when its holder dies."""

import threading
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from uuid import uuid4

from dlt.common.exceptions import DltException
from filelock import FileLock, Timeout

from ..errors import DestinationError
from .connection import SqlClient, Warehouse

LEASE_SECONDS = 120


class Lock:
    def check(self) -> None:
        """Raises if the lock was lost. Called before each load."""


def hold_lock(warehouse: Warehouse) -> AbstractContextManager[Lock]:
    return {"duckdb": _file_lock, "postgres": _advisory_lock, "snowflake": _lease}[warehouse.kind](warehouse)


def _busy(warehouse: Warehouse) -> str:
    return f"Another sync is writing to {warehouse}. Let it finish, or schedule syncs further apart."


@contextmanager
def _file_lock(warehouse: Warehouse) -> Iterator[Lock]:
    lock = FileLock(f"{warehouse.file}.{warehouse.dataset}.lock")

    def obstacle() -> str | None:
        with suppress(Timeout):
            lock.acquire(timeout=0)
        return None if lock.is_locked else _busy(warehouse)

    warehouse.wait_until(obstacle)
    try:
        yield Lock()
    finally:
        lock.release()


class _AdvisoryLock(Lock):
    def __init__(self, sql: SqlClient) -> None:
        self._sql = sql

    def check(self) -> None:
        self._sql.execute_sql("select 1")  # the lock lives exactly as long as this connection


@contextmanager
def _advisory_lock(warehouse: Warehouse) -> Iterator[Lock]:
    key = zlib.crc32(f"runtype_evals {warehouse.dataset}".encode())
    with warehouse.session() as client:
        sql = client.sql_client

        def obstacle() -> str | None:
            return (
                None
                if sql.execute_sql("select pg_try_advisory_lock(%s)", key) == [(True,)]
                else _busy(warehouse)
            )

        warehouse.wait_until(obstacle)
        yield _AdvisoryLock(sql)


class _Lease(Lock):
    """A row that names the holder until a time on the warehouse's clock. Updates to it take turns."""

    def __init__(self, sql: SqlClient) -> None:
        self._sql = sql
        self._table = sql.make_qualified_table_name("_sync_lease")
        self._holder = uuid4().hex
        self._one_statement_at_a_time = threading.Lock()
        if not sql.has_dataset():
            sql.execute_sql(f"create schema if not exists {sql.fully_qualified_dataset_name()}")
        sql.execute_sql(
            f"create table if not exists {self._table} as "
            "select cast(null as varchar) as holder, cast(current_timestamp() as timestamp_tz) as expires_at"
        )

    def take(self) -> bool:
        return self._claim("holder is null or expires_at < current_timestamp()")

    def check(self) -> None:
        if not self._claim(f"holder = '{self._holder}'"):
            raise DestinationError("This sync stalled and another one took over the dataset. Let it finish.")

    def release(self) -> None:
        with self._one_statement_at_a_time:
            self._sql.execute_sql(f"update {self._table} set holder = null where holder = '{self._holder}'")

    def _claim(self, condition: str) -> bool:
        with self._one_statement_at_a_time:
            self._sql.execute_sql(
                f"update {self._table} set holder = '{self._holder}', "
                f"expires_at = dateadd(second, {LEASE_SECONDS}, current_timestamp()) where {condition}"
            )
            return self._sql.execute_sql(f"select holder from {self._table}") == [(self._holder,)]


@contextmanager
def _lease(warehouse: Warehouse) -> Iterator[Lock]:
    with warehouse.session() as client:
        lease, finished = _Lease(client.sql_client), threading.Event()
        warehouse.wait_until(lambda: None if lease.take() else _busy(warehouse))

        def renew() -> None:
            while not finished.wait(LEASE_SECONDS / 4):
                with suppress(DltException, DestinationError):  # the check before the next load reports it
                    lease.check()

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield lease
        finally:
            finished.set()
            with suppress(DltException):  # it expires anyway
                lease.release()
