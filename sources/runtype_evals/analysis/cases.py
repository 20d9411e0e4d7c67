"""Which results are the same case over time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ..tables.columns import Row
from ..tables.matching import KnownCases
from .arrays import NONE, Ints, ints, pick
from .results import Results


@dataclass(slots=True)
class Case:
    """As it is now, or as it was in its last run."""

    case_id: str | None
    case_name: str | None
    tenant_id: str | None
    is_current: bool = False
    is_enabled: bool = False
    created_at: datetime | None = None
    case_key: int = 0
    first_run_number: int | None = None


def identify(results: Results, current_rows: Sequence[Row]) -> tuple[list[Case], Ints]:
    """The cases in the order of their keys, and the key of each result.

    It goes back from today's cases through the runs, so a case is followed through a deploy that changes
    its id and through a rename. A result with neither an id nor a name of its own gets no key.
    """
    cases = [
        Case(
            row["case_id"],
            row["name"],
            row["tenant_id"],
            True,
            row["enabled"] is not False,
            row["created_at"],
        )
        for row in sorted(current_rows, key=lambda row: row["case_id"])
    ]
    known = KnownCases()
    known.add([(case.case_id, case.case_name) for case in cases], range(len(cases)))
    numbers = np.full(len(results), NONE)
    lineup, found = b"", ints([])
    for run_number in reversed(range(len(results.run_ids))):
        positions = results.of_run[run_number]
        if not len(positions):
            continue
        if results.lineups[run_number] != lineup:
            lineup, found = results.lineups[run_number], _find_or_add(results, run_number, known, cases)
        numbers[positions] = found
    return _in_order_of_age(cases, numbers[results.stand_in], results)


def _find_or_add(results: Results, run_number: int, known: KnownCases, cases: list[Case]) -> Ints:
    labels = results.labels(run_number)
    uses, numbers = Counter(name for _, name in labels), []
    for (case_id, name), position, number in zip(
        labels, results.of_run[run_number], known.find(labels), strict=True
    ):
        if number is None and (case_id is not None or (name is not None and uses[name] == 1)):
            number = len(cases)
            cases.append(Case(case_id, name, results.table["tenant_id"][position].as_py()))
        numbers.append(NONE if number is None else number)
    known.add(labels, numbers)
    return ints(numbers)


def _in_order_of_age(cases: list[Case], numbers: Ints, results: Results) -> tuple[list[Case], Ints]:
    """Keys follow the cases' first results, so that a new run or case leaves the stored keys as they are."""
    firsts = np.full(len(cases) + 1, len(results))  # the spare item takes the results without a key
    np.minimum.at(firsts, numbers, np.arange(len(results)))
    order = np.argsort(firsts[:-1], kind="stable")
    for key, number in enumerate(order.tolist()):
        cases[number].case_key = key
        if firsts[number] < len(results):
            cases[number].first_run_number = int(results.run[firsts[number]])
    return [cases[number] for number in order], pick(np.argsort(order), numbers)
