"""Arrow columns as numpy arrays, and the few idioms that the analysis repeats. -1 stands for "none"."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

NONE = -1


def ints(values: Iterable[int]) -> Ints:
    return np.fromiter(values, np.int64)


def floats(column: pa.ChunkedArray) -> Floats:
    """Null becomes NaN, and a boolean 0 or 1."""
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(), np.float64)


def positions_in(column: pa.ChunkedArray, values: Sequence[str | None]) -> Ints:
    found = pc.index_in(column, value_set=pa.array(values, pa.string()), skip_nulls=True)
    return np.asarray(found.fill_null(NONE).to_numpy(), np.int64)


def encode(column: pa.ChunkedArray) -> tuple[Ints, list[str]]:
    """A number for each text, and the distinct texts in order."""
    texts = sorted(filter(lambda text: text is not None, column.unique().to_pylist()))
    return positions_in(column, texts), texts


def numbered(values: Iterable[Hashable]) -> Ints:
    """Equal values get equal numbers."""
    numbers: dict[Hashable, int] = {}
    return ints(NONE if value is None else numbers.setdefault(value, len(numbers)) for value in values)


def pick(values: NDArray[Any], positions: Ints, otherwise: float = NONE) -> NDArray[Any]:
    """The values at those positions, and `otherwise` at the position -1."""
    return np.append(values, np.array(otherwise, values.dtype))[positions]


def texts_at(texts: Sequence[str | None], positions: Ints) -> pa.Array:
    return pa.array(texts, pa.string()).take(pa.array(positions, mask=positions < 0))


def look_up(keys: Ints, wanted: Ints) -> Ints:
    """The position of each wanted key among keys that are sorted."""
    positions = np.searchsorted(keys, wanted)
    return np.where(pick(keys, positions, np.iinfo(np.int64).min) == wanted, positions, NONE)


def starts_group(keys: NDArray[Any]) -> Flags:
    """Whether each key differs from the one before it."""
    starts = np.ones(len(keys), np.bool_)
    starts[1:] = keys[1:] != keys[:-1]
    return starts


def count_by(groups: Ints, size: int) -> Ints:
    return np.bincount(groups, minlength=size)


def join(keys: Ints, sorted_keys: Ints) -> tuple[Ints, Ints]:
    """The positions on each side of all the pairs of equal keys."""
    starts = np.searchsorted(sorted_keys, keys)
    counts = np.searchsorted(sorted_keys, keys, side="right") - starts
    left = np.repeat(np.arange(len(keys)), counts)
    return left, starts[left] + np.arange(len(left)) - np.searchsorted(left, left)
