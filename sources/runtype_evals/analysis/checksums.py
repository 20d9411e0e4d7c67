"""A hash for each row. Their sum, which any warehouse can take, tells whether it holds exactly those rows."""

from zlib import crc32

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, with no pattern in its bits
_NULL = np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)


def checksums(rows: pa.Table) -> NDArray[np.int64]:
    """Of 32 bits, so that the sum of a billion fits a bigint."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.columns:
        hashes ^= _as_bits(column.combine_chunks())
        hashes ^= hashes >> _HALF
        hashes *= _MULTIPLIER
    return (hashes >> _HALF).astype(np.int64)


def _as_bits(column: pa.Array) -> NDArray[np.uint64]:
    if pa.types.is_string(column.type):
        encoded = column.dictionary_encode()
        texts = encoded.dictionary.cast(pa.binary()).to_pylist()
        column = pa.array(map(crc32, texts), pa.int64(), size=len(texts)).take(encoded.indices)
    elif pa.types.is_boolean(column.type):
        column = column.cast(pa.int64())
    return np.asarray(column.view(pa.uint64()).fill_null(_NULL).to_numpy(), np.uint64)
