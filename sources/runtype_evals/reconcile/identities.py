"""Carries the ids of stored results over to a second read, in which Runtype may have blanked them."""

from collections import Counter

from ..tables.columns import Row, Table
from ..tables.history import CASE_RESULTS, GRADER_RESULTS

IDENTITY = ("case_id", "tenant_id", "end_user_id")


def keep_identities(rows: dict[Table, list[Row]], stored: list[Row]) -> None:
    if not stored:
        return
    results = rows[CASE_RESULTS]
    in_stored, in_new = (Counter(row["case_name"] for row in some) for some in (stored, results))
    by_id = {row["case_id"]: row for row in stored if row["case_id"]}
    by_name = {row["case_name"]: row for row in stored if in_stored[row["case_name"]] == 1}
    by_place = {(row["result_index"], row["case_name"]): row for row in stored}
    for row in results:
        name = row["case_name"]
        earlier = by_id.get(row["case_id"]) or (by_name.get(name) if name and in_new[name] == 1 else None)
        earlier = earlier or by_place.get((row["result_index"], name))
        if earlier and (row["case_id"] in (None, earlier["case_id"]) or earlier["case_id"] is None):
            row.update({column: earlier[column] for column in IDENTITY if earlier[column] is not None})
    for outcome in rows[GRADER_RESULTS]:
        outcome["case_id"] = results[outcome["result_index"]]["case_id"]
