"""The real engine with a dict for a warehouse and a function call for the network, to be quick."""

import json
import re
from collections import defaultdict
from concurrent.futures import Future
from contextlib import suppress
from types import SimpleNamespace

from runtype_evals.api import json_text
from runtype_evals.api.client import RuntypeClient
from runtype_evals.demo.server import ApiServer
from runtype_evals.errors import (
    AccountChangedError,
    ApiError,
    HaltedError,
    NotFoundError,
    RateLimitedError,
    UnavailableError,
)
from runtype_evals.reconcile.audit import Mismatch, distrust
from runtype_evals.reconcile.facts import Account, Inventory
from runtype_evals.reconcile.ledger import Ledger
from runtype_evals.reconcile.loop import Sync
from runtype_evals.reconcile.receipts import Receipt
from runtype_evals.reconcile.rules import Rules
from runtype_evals.reconcile.selection import start_listing
from runtype_evals.report import SyncReport
from runtype_evals.settings import Settings
from runtype_evals.tables import DATA_TABLES

SETTINGS = Settings(api_url="http://127.0.0.1")


class Network:
    """Stands in for the transport. `faults` maps a pattern to `down`, `limited` or `missing`."""

    def __init__(self, account, budget, faults):
        self._server = ApiServer.__new__(ApiServer)
        self._server.account = account
        self._budget, self._faults = budget, faults
        self.gate = SimpleNamespace(halt=None, is_outage=False)
        self.has_read, self.asked = False, []

    def get(self, target, attempts=None, parse=json_text.parse):
        if self.gate.halt:
            raise self.gate.halt
        self.asked.append(target)
        fault = next((fault for pattern, fault in self._faults.items() if re.search(pattern, target)), None)
        if len(self.asked) > self._budget or fault == "limited":
            self.gate.halt = HaltedError("Rate limit.", is_rate_limit=True)
            raise RateLimitedError("Rate limit.")
        if fault == "down":
            raise UnavailableError("503.")
        status, body = self._server.answer(target)
        if status == 404 or fault == "missing":
            raise NotFoundError("404.")
        self.has_read |= target.startswith("/v1/eval/")
        return parse(json.dumps(body).encode())


class Client(RuntypeClient):
    def __init__(self, network):
        self.transport, self.pool = network, self

    def submit(self, work, *arguments):
        future = Future()
        future.set_result(work(*arguments))
        return future

    def each(self, read, items):
        for item in items:
            try:
                yield item, read(item)
            except ApiError as error:
                yield item, error


class Warehouse:
    def __init__(self):
        self.tables = {table: defaultdict(list) for table in DATA_TABLES}  # by owner, as (load id, row)
        self.account, self.suites, self.runs, self.agents = Account(), {}, {}, {}
        self.loads = 0

    def rows(self, table, owner_id):
        return [row for _, row in self.tables[table].get(owner_id, ())]

    def sync(self, api, now, commits=lambda: True, settings=SETTINGS):
        """`commits` says of each table whether it is committed before the process dies."""
        inventory, report = (
            Inventory(self.account, self.suites.values(), self.runs.values(), self.agents.values()),
            SyncReport(),
        )
        distrust(inventory, list(self._mismatches()), DATA_TABLES, now)
        ledger = Ledger(inventory, DATA_TABLES, Rules(), report, now, self._read, lambda table, rows: [])
        report.status = "failed"
        try:
            with suppress(ApiError):
                for _ in Sync(ledger, api, settings).steps(start_listing(api, settings)):
                    pass
                report.status = "partial" if report.errors else "ok"
        except AccountChangedError:
            return report
        self._commit(ledger, commits)
        return report

    def _commit(self, ledger, commits):
        self.loads += 1
        load_id = f"{self.loads:04}"
        committed = {table for table in DATA_TABLES if commits()}
        for write in ledger.take_writes(ends_load=True):
            if write.table in committed:
                table, kept = write.table, self.tables[write.table][write.owner_id]
                key = table.replaced_by
                replaced = {row[key] for row in write.rows} if table.merge_key else {write.owner_id}
                assert write.replaces or not any(row[key] in replaced for _, row in kept)
                kept[:] = [stored for stored in kept if stored[1][key] not in replaced]
                kept += [(load_id, row) for row in write.rows]
        for stored, book in zip(
            (self.suites, self.runs, self.agents), ledger.inventory.books.values(), strict=True
        ):
            changed, _ = book.take_changes(load_id)
            if commits():
                stored |= {owner.id: owner for owner in changed}
        self.account = ledger.inventory.account if commits() else self.account

    def _read(self, table, columns, owner_ids):
        stored = (stored for owner_id in owner_ids for stored in self.tables[table].get(owner_id, ()))
        return [{name: (row | {"_dlt_load_id": load})[name] for name in columns} for load, row in stored]

    def _mismatches(self):
        for table, by_owner in self.tables.items():
            book = {"suite_id": self.suites, "run_id": self.runs, "agent_id": self.agents}[table.owner]
            for owner_id in {*by_owner, *book}:
                rows = by_owner.get(owner_id, ())
                loads = [] if table.merge_key else [load for load, _ in rows]
                found = len(rows), max(loads, default=None)
                receipt = book[owner_id].receipts.of(table) if owner_id in book else Receipt()
                if found != receipt[:2]:
                    yield Mismatch(table, owner_id, rows[0][1].get("suite_id") if rows else None, *found)
