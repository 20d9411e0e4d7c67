"""A suite's case results as arrays, each with its outcome."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..tables.columns import LOAD_ID
from ..tables.counts import is_pass
from ..tables.matching import CaseLabel
from .arrays import NONE, Ints, count_by, encode, floats, ints, look_up, pick, positions_in, starts_group
from .records import Outcome
from .runs import Run

_PLACES_PER_RUN = 2**32


class Results:
    """Each array has an item for each result, in the order of the runs and then of `result_index`."""

    def __init__(self, table: pa.Table, runs: Sequence[Run]) -> None:
        self.run_ids = [run.run_id for run in runs]
        places = self._places_of(table)
        self._places, rows = np.unique(places, return_index=True)
        # A kill can leave results whose run is not loaded yet.
        rows, self._places = rows[self._places >= 0], self._places[self._places >= 0]
        self.table = table = table.take(rows)
        self.run, self.index = np.divmod(self._places, _PLACES_PER_RUN)
        self.case_id, self.case_ids = encode(table["case_id"])
        self.name, self.names = encode(table["case_name"])
        self.outcome = self._outcomes(runs)
        self.is_scored = self.outcome != Outcome.ABSENT
        self.passed = self.outcome == Outcome.PASSED

    def __len__(self) -> int:
        return len(self.run)

    def positions_of(self, table: pa.Table) -> Ints:
        """The result that each row names by its `run_id` and `result_index`."""
        return look_up(self._places, self._places_of(table))

    @cached_property
    def load_ids(self) -> list[str]:
        """For each run, the load that brought its results."""
        firsts = np.flatnonzero(starts_group(self.run))
        loads = self.table[LOAD_ID.name].take(firsts).to_pylist()
        by_run = dict(zip(self.run[firsts].tolist(), loads, strict=True))
        return [by_run.get(number) or "" for number in range(len(self.run_ids))]

    @cached_property
    def stand_in(self) -> Ints:
        """The result that speaks for each one: itself, or the worst of a case that the run repeats."""
        positions = np.arange(len(self))
        case = np.where(self.case_id == NONE, -1 - positions, self.run * len(self.case_ids) + self.case_id)
        badness = np.where(self.is_scored, self.passed, 2)
        order = np.argsort(case * 3 + badness, kind="stable")
        is_worst = starts_group(case[order])
        positions[order] = order[is_worst][np.cumsum(is_worst) - 1]
        return positions

    @cached_property
    def of_run(self) -> list[Ints]:
        """Each run's results, with one for each case."""
        kept = np.flatnonzero(self.stand_in == np.arange(len(self)))
        ends = np.cumsum(count_by(self.run[kept], len(self.run_ids))).tolist()
        return [kept[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    @cached_property
    def lineups(self) -> list[bytes]:
        """For each run, a value that is equal for runs of the same cases in the same order."""
        labels = (self.case_id + 1) * (len(self.names) + 1) + self.name
        return [labels[positions].tobytes() for positions in self.of_run]

    def labels(self, run_number: int) -> list[CaseLabel]:
        """The id and name of each result in `of_run`."""
        ids, names = self._texts
        positions = self.of_run[run_number]
        return list(zip(ids[self.case_id[positions]], names[self.name[positions]], strict=True))

    @cached_property
    def _texts(self) -> list[NDArray[np.object_]]:
        return [np.array([*texts, None], object) for texts in (self.case_ids, self.names)]

    def _places_of(self, table: pa.Table) -> Ints:
        runs, indexes = positions_in(table["run_id"], self.run_ids), floats(table["result_index"])
        return np.where(indexes >= 0, runs * _PLACES_PER_RUN + np.nan_to_num(indexes).astype(np.int64), NONE)

    def _outcomes(self, runs: Sequence[Run]) -> NDArray[np.int8]:
        passed, is_graded, has_error = (
            floats(self.table[name]) == 1 for name in ("passed", "is_scored", "has_error")
        )
        failure = np.where(has_error | ~is_graded, Outcome.ERRORED, Outcome.FAILED)
        outcomes = np.where(is_pass(passed, is_graded, ~has_error), Outcome.PASSED, failure).astype(np.int8)

        # Runtype says how many cases it aborted, but not which. They are the failures that its counts have no
        # room for, and among those the ones with the most signs of it. Format 1 stored no signs.
        signs = floats(self.table["abort_signs"])
        signs = np.where(np.isnan(signs), 1.0 * ~is_graded + has_error, signs)
        failures = np.flatnonzero(outcomes != Outcome.PASSED)
        failures = failures[np.lexsort((-signs[failures], self.run[failures]))]
        their_runs = self.run[failures]
        counted = ints((run.scored_cases or 0) - (run.passed_cases or 0) for run in runs)
        surplus = count_by(their_runs, len(runs)) - counted
        aborted = np.minimum(surplus, ints(run.aborted_cases or 0 for run in runs))
        suspicion = np.arange(len(failures)) - np.searchsorted(their_runs, their_runs)
        outcomes[failures[suspicion < aborted[their_runs]]] = Outcome.ABSENT
        return outcomes


def best_misses(results: Results, misses: pa.Table) -> Ints:
    """For each result, the row that explains it best: a gate before a soft grader, then one with a reason."""
    owners = results.positions_of(misses)
    is_soft = positions_in(misses["severity"], ["soft"]) != NONE
    order = np.lexsort((floats(misses["grader_index"]), -floats(misses["has_reasoning"]), is_soft, owners))
    is_abstention = positions_in(misses["verdict"], ["insufficient_evidence"]) != NONE
    # A marker of an abort is no miss.
    order = order[(pick(results.is_scored, owners, False) & ~is_abstention)[order]]
    best = order[starts_group(owners[order])]
    chosen = np.full(len(results), NONE)
    chosen[owners[best]] = best
    return chosen
