"""Carries the ids of stored results over to a second read, in which Runtype may have blanked them."""

from ..tables.columns import Row, Table
from ..tables.history import CASE_RESULTS, GRADER_RESULTS
from ..tables.matching import CaseLabel, match
from .sightings import stand_in

IDENTITY = ("case_id", "tenant_id", "end_user_id")


def keep_identities(rows: dict[Table, list[Row]], stored: list[Row]) -> None:
    if not stored:
        return
    results = rows[CASE_RESULTS]
    by_place = {(row["result_index"], stand_in(row["case_name"])): row for row in stored}
    for row, position in zip(results, match(_labels(results), _labels(stored)), strict=True):
        # Namesakes without ids can only be told apart by their places in the run.
        place = row["result_index"], stand_in(row["case_name"])
        earlier = by_place.get(place) if position is None else stored[position]
        if earlier and (row["case_id"] in (None, earlier["case_id"]) or earlier["case_id"] is None):
            row.update({column: earlier[column] for column in IDENTITY if earlier[column] is not None})
    for outcome in rows[GRADER_RESULTS]:
        outcome["case_id"] = results[outcome["result_index"]]["case_id"]


def _labels(results: list[Row]) -> list[CaseLabel]:
    """Stand-ins for all, since a forgotten person's stored results have them in place of their names."""
    return [(row["case_id"], stand_in(row["case_name"])) for row in results]
