"""Gives results their tenants, and keeps the ids of stored results that Runtype has since blanked."""

import zlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import itemgetter

import orjson

from ..tables.columns import Row
from ..tables.current import CASES
from ..tables.history import CASE_RESULTS, CASE_VERSIONS
from ..tables.matching import CaseLabel, match
from .facts import Run
from .ledger import Ledger
from .sightings import sighting, stand_in

IDENTITY = ("case_id", "tenant_id", "end_user_id")
_CASE_COLUMNS = ("case_id", "name", "tenant_id", "end_user_id")
_of_case = itemgetter(*_CASE_COLUMNS)


def pack_cases(cases: list[Row]) -> bytes:
    """Compressed, because the cases of a whole account are kept for its runs."""
    return zlib.compress(orjson.dumps(list(map(_of_case, cases))), 1)


class Identities:
    """For some hundred runs at a time, so that one query finds what the warehouse has of them all."""

    def __init__(self, ledger: Ledger, runs: Sequence[Run], packed_cases: Mapping[str, bytes]) -> None:
        """`packed_cases` has the suites of which this sync has read every case."""
        self._ledger, self._runs, self._packed_cases = ledger, runs, packed_cases
        self._suites = [ledger.inventory.suite(suite_id) for suite_id in {run.suite_id for run in runs}]
        self._recall_cases()

    def add_tenants(self, run: Run, results: list[Row]) -> bool:
        """Returns whether all the cases are known that these results could get their tenants from."""
        suite = self._ledger.inventory.suite(run.suite_id)
        if packed := self._packed_cases.get(suite.id):
            cases, has_all = orjson.loads(zlib.decompress(packed)), True
        elif suite.is_gone:
            cases, has_all = [], True
        else:
            cases = list(map(_of_case, self._stored_cases.get(suite.id, ())))
            known_ids = {None, *(case[0] for case in cases)}
            has_all = suite.receipts.of(CASES).is_sure and all(row["case_id"] in known_ids for row in results)
        labels = [(row["case_id"], row["case_name"]) for row in results]
        for row, position in zip(results, match(labels, [case[:2] for case in cases]), strict=True):
            if position is not None:
                row["tenant_id"], row["end_user_id"] = cases[position][2:]
        return has_all

    def keep_stored(self, run: Run, results: list[Row], outcomes: list[Row]) -> None:
        if not (stored := self._stored_results.get(run.id)):
            return
        by_place = {(row["result_index"], stand_in(row["case_name"])): row for row in stored}
        for row, position in zip(results, match(_labels(results), _labels(stored)), strict=True):
            # Namesakes without ids can only be told apart by their places in the run.
            place = row["result_index"], stand_in(row["case_name"])
            earlier = by_place.get(place) if position is None else stored[position]
            if earlier and (row["case_id"] in (None, earlier["case_id"]) or earlier["case_id"] is None):
                row.update({column: earlier[column] for column in IDENTITY if earlier[column] is not None})
        for outcome in outcomes:
            outcome["case_id"] = results[outcome["result_index"]]["case_id"]

    def _recall_cases(self) -> None:
        """Beside a forgotten person's cases, only the rows of other cases that are known keep their text."""
        people = self._ledger.rules.people
        suites = [suite for suite in self._suites if suite.id in people.suite_ids]
        for table in (CASES, CASE_VERSIONS):
            for rows in self._ledger.stored(table, ["case_id", "name"], suites).values():
                people.learn(sighting(CASE_VERSIONS, row) for row in rows)

    @cached_property
    def _stored_cases(self) -> dict[str, list[Row]]:
        unread = [suite for suite in self._suites if not self._packed_cases.get(suite.id)]
        return self._ledger.stored(CASES, _CASE_COLUMNS, unread)

    @cached_property
    def _stored_results(self) -> dict[str, list[Row]]:
        return self._ledger.stored(CASE_RESULTS, ["result_index", "case_name", *IDENTITY], self._runs)


def _labels(results: list[Row]) -> list[CaseLabel]:
    """Stand-ins for all, since a forgotten person's stored results have them in place of their names."""
    return [(row["case_id"], stand_in(row["case_name"])) for row in results]
