"""A lock for a warehouse that has none: a row that names its holder until a time on the warehouse's clock."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from dlt.destinations.exceptions import DatabaseUndefinedRelation

from ...errors import DestinationError
from ..catalog import OUR_TABLES, refuse_foreign_tables
from .base import Warehouse

LEASE_SECONDS = 120


class _Lease:
    """An open session may not see another's commit, so whatever depends on one is asked in a new session."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        # A session of its own, because a thread renews the lease while the sync works.
        self._sql = sql = warehouse.new_client().sql_client
        self._table = sql.make_qualified_table_name("_sync_lease")
        self._holder = uuid4().hex
        self._one_statement_at_a_time = threading.Lock()
        self.ended = threading.Event()

    def take(self) -> bool:
        is_free = "holder is null or expires_at < current_timestamp()"
        try:
            return self._claim_in_new_session(is_free)
        except DatabaseUndefinedRelation:
            self._create_table()
            return self._claim_in_new_session(is_free)  # another sync may have created it first

    def check(self) -> None:
        is_ours = f"holder = '{self._holder}'"
        with self._one_statement_at_a_time:
            # Nobody takes a lease before it expires, so until then this session's own view is right.
            if self.ended.is_set() or not (
                self._claim(f"{is_ours} and expires_at > current_timestamp()")
                or self._claim_in_new_session(is_ours)
            ):
                raise DestinationError(
                    "This sync stalled and another one took over the dataset. Let it finish."
                )

    def release(self) -> None:
        with self._one_statement_at_a_time:
            self.ended.set()
            self._sql.execute_sql(
                f"update {self._table} set holder = null "
                f"where holder = '{self._holder}' and expires_at > current_timestamp()"
            )

    def close(self) -> None:
        self._sql.close_connection()

    def _create_table(self) -> None:
        if self._sql.has_dataset():
            refuse_foreign_tables(self._warehouse.existing_tables(table.name for table in OUR_TABLES))
        else:
            self._sql.execute_sql(f"create schema if not exists {self._sql.fully_qualified_dataset_name()}")
        self._sql.execute_sql(
            f"create table if not exists {self._table} as "
            "select cast(null as varchar) as holder, cast(current_timestamp() as timestamp_tz) as expires_at"
        )

    def _claim_in_new_session(self, condition: str) -> bool:
        self._sql.close_connection()
        self._sql.open_connection()
        return self._claim(condition)

    def _claim(self, condition: str) -> bool:
        counts = self._sql.execute_sql(
            f"update {self._table} set holder = '{self._holder}', "
            f"expires_at = dateadd(second, {LEASE_SECONDS}, current_timestamp()) where {condition}"
        )
        return bool(counts and counts[0][0])  # the number of rows updated


@contextmanager
def hold_lease(warehouse: Warehouse) -> Iterator[None]:
    lease = _Lease(warehouse)

    def renew() -> None:
        while not lease.ended.wait(LEASE_SECONDS / 4):
            with suppress(Exception):  # the check before the next load reports it
                lease.check()

    try:
        warehouse.wait_for_lock(lease.take)
        threading.Thread(target=renew, daemon=True).start()
        warehouse.check_lock = lease.check
        try:
            yield
        finally:
            with suppress(Exception):  # it expires anyway
                lease.release()
    finally:
        lease.close()
