"""Which stored version of a case or suite was in force for a run."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from ..tables.columns import LOAD_ID, Row
from .arrays import NONE, Ints, ints, pick
from .runs import Run


def oldest_first(versions: Sequence[Row], owner: str) -> list[Row]:
    """Owner by owner. A version without a time was in force for no run that we can name."""
    dated = [version for version in versions if version["updated_at"] and version[owner]]
    return sorted(dated, key=lambda row: (row[owner], row["updated_at"], _load(row), row["version_id"]))


def first_runs(versions: Sequence[Row], runs: Sequence[Run]) -> Ints:
    """For each version, the number of the first run since its `updated_at`."""
    times = [run.sorts_at for run in runs]
    return ints(bisect_left(times, version["updated_at"]) for version in versions)


def in_force(
    versions: Sequence[Row], owners: Ints, starts: Ints, loads: Sequence[str], wanted: tuple[Ints, Ints]
) -> Ints:
    """The position of the version for each wanted owner and run number.

    `owners` and `starts` have each version's owner and first run, and `loads` has each run's load.
    """
    (wanted_owners, wanted_runs), width = wanted, len(loads) + 1
    found = np.searchsorted(owners * width + starts, wanted_owners * width + wanted_runs, side="right") - 1
    found = np.where(pick(owners, found) == wanted_owners, found, NONE)

    # Where an edit didn't move `updatedAt`, it counts from the load that brought it.
    load_order = sorted(set(loads))
    counts_from = np.zeros(len(versions), np.int64)
    for position in (np.flatnonzero(np.diff(owners) == 0) + 1).tolist():
        if versions[position]["updated_at"] == versions[position - 1]["updated_at"]:
            counts_from[position] = bisect_left(load_order, _load(versions[position]))
    wanted_loads = ints(bisect_left(load_order, load) for load in loads)[wanted_runs]
    while (is_early := wanted_loads < pick(counts_from, found)).any():
        found = found - is_early
    return found


def _load(version: Row) -> str:
    return version[LOAD_ID.name] or ""
