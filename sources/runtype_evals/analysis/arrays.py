"""Arrow columns as numpy arrays. Among positions, -1 stands for "none"."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

NONE = -1


def ints(values: Iterable[int]) -> Ints:
    return np.fromiter(values, np.int64)


def joined(pieces: Iterable[Ints | Mask]) -> Ints:
    return np.concatenate([ints([]), *pieces])


def floats(column: pa.ChunkedArray) -> Floats:
    """Null becomes NaN, and a boolean 0 or 1."""
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def positions_in(column: pa.ChunkedArray, texts: Sequence[str] | pa.Array) -> Ints:
    found = pc.index_in(column, value_set=pa.array(texts, pa.string()), skip_nulls=True)
    return np.asarray(found.fill_null(NONE).to_numpy(), np.int64)


def encode(column: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Each text's position among the distinct texts, and those."""
    encoded = column.combine_chunks().dictionary_encode()
    return np.asarray(encoded.indices.fill_null(NONE).to_numpy(), np.int64), encoded.dictionary


def pick(values: NDArray[Any], positions: Ints, otherwise: Any = NONE) -> NDArray[Any]:
    """The values at those positions, and `otherwise` where there is no position."""
    picked = values[positions] if len(values) else np.empty(positions.shape, values.dtype)
    picked[positions == NONE] = otherwise
    return picked


def nullable(positions: Ints) -> pa.Array:
    return pa.array(positions, mask=positions == NONE)


def look_up(keys: Ints, wanted: Ints) -> Ints:
    """The position of each wanted key among keys that are sorted."""
    positions = np.searchsorted(keys, wanted, side="right") - 1
    return np.where(pick(keys, positions) == wanted, positions, NONE)


def starts_group(keys: Ints | Mask) -> Mask:
    """Whether each key differs from the one before it."""
    starts = np.ones(len(keys), np.bool_)
    starts[1:] = keys[1:] != keys[:-1]
    return starts
