"""What the steps of each run and each result cost, how long they took, and which models they used."""

from math import isnan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..tables.columns import Row
from .arrays import NONE, Floats, Ints, count_by, encode, floats, look_up, pick, positions_in, starts_group
from .results import Results

_TOKENS = ("prompt_tokens", "completion_tokens", "reasoning_tokens")
_LARGEST_SUM = 2.0**63  # what a bigint holds


class Spending:
    """Its public arrays have an item for each result."""

    def __init__(self, steps: pa.Table, results: Results) -> None:
        # A sum of floats depends on their order, and the stored rows must not.
        self._steps = steps = steps.take(np.argsort(floats(steps["cost"])))
        self._run, self._run_count = positions_in(steps["run_id"], results.run_ids), len(results.run_ids)
        self._cost, self._duration = floats(steps["cost"]), floats(steps["duration_ms"])
        self._name, self._record = (
            positions_in(steps["record_name"], results.names),
            _codes(steps["record_id"]),
        )
        self._model, self._model_names = encode(steps["model"])

        owners, size = self._owners(results), len(results)
        self.cost, self.duration = _sums(self._cost, owners, size), _sums(self._duration, owners, size)
        self.unpriced_steps = _sums(1.0 * np.isnan(self._cost), owners, size)
        self.is_priced = self.unpriced_steps == 0
        self.models = self._models(owners, size)

    def models_of_runs(self) -> list[str | None]:
        models: list[str | None] = self._models(self._run, self._run_count).to_pylist()
        return models

    def of_runs(self) -> list[Row]:
        """The columns of `_analysis_runs` that come from the steps."""

        def totals(values: Floats) -> Floats:
            return _sums(values, self._run, self._run_count)

        cost, duration = totals(self._cost), totals(self._duration)
        counts = {
            "steps": totals(np.ones(len(self._run))),
            "unpriced_steps": totals(1.0 * np.isnan(self._cost)),
            "step_duration_ms": duration,
            **{name: totals(floats(self._steps[name])) for name in _TOKENS},
        }
        amounts = {
            "cost": cost,
            "cost_per_case": cost / self._records_per_run(self._run),
            "latency_ms": duration
            / self._records_per_run(np.where(np.isnan(self._duration), NONE, self._run)),
        }
        columns = {name: _listed(values, int) for name, values in counts.items()}
        columns |= {name: _listed(values, float) for name, values in amounts.items()}
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    def _records_per_run(self, runs: Ints) -> Ints:
        """At least 1. Format 1 stored a record's name, and no id."""
        records = np.where(self._record == NONE, self._name + 1, self._record + self._name.max(initial=0) + 2)
        width = records.max(initial=0) + 1
        used = np.sort((runs * width + records)[runs != NONE])
        return np.maximum(count_by(used[starts_group(used)] // width, self._run_count), 1)

    def _owners(self, results: Results) -> Ints:
        """Each step's result. Steps carry only a name, which must fit one result and one record."""
        width = len(results.names) + 1
        names, firsts, uses = np.unique(
            results.run * width + results.name + 1, return_index=True, return_counts=True
        )
        found = look_up(names, self._run * width + self._name + 1)
        owners = np.where(self._name == NONE, NONE, pick(np.where(uses == 1, firsts, NONE), found))
        has_record = (self._record != NONE) & (owners != NONE)
        some_record = np.full(len(results), NONE)
        some_record[owners[has_record]] = self._record[has_record]
        shared = owners[has_record & (self._record != pick(some_record, owners))]
        return np.where(np.isin(owners, shared), NONE, owners)

    def _models(self, groups: Ints, size: int) -> pa.Array:
        """Each group's distinct models, in order and separated by commas."""
        width = len(self._model_names) + 1
        is_named = pick(np.array([bool(name) for name in self._model_names], np.bool_), self._model, False)
        used = np.sort((groups * width + self._model)[is_named & (groups != NONE)])
        users, models = np.divmod(used[starts_group(used)], width)
        offsets = np.searchsorted(users, np.arange(size + 1)).astype(np.int32)
        names = pa.array(self._model_names, pa.string()).take(models)
        lists = pa.ListArray.from_arrays(offsets, names, mask=pa.array(np.diff(offsets) == 0))
        return pc.binary_join(lists, ", ")


def _codes(column: pa.ChunkedArray) -> Ints:
    """Like `encode`, for texts that are too many to turn into Python objects."""
    codes = column.combine_chunks().dictionary_encode().indices.fill_null(NONE)
    return np.asarray(codes.to_numpy(), np.int64)


def _sums(values: Floats, groups: Ints, size: int) -> Floats:
    """NaN for a group without any value, or with absurd ones."""
    has_value = ~np.isnan(values) & (groups != NONE)
    sums = np.bincount(groups[has_value], values[has_value], size)
    return np.where((count_by(groups[has_value], size) > 0) & (np.abs(sums) < _LARGEST_SUM), sums, np.nan)


def _listed(values: Floats, kind: type) -> list[float | None]:
    return [None if isnan(value) else kind(value) for value in values.tolist()]
