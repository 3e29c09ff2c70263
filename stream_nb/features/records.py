"""Arrays of records, which kernels read by name and storage keeps as plain columns."""

from typing import Any

import numpy as np

from stream_nb.features.lean import Array
from stream_nb.storage import State, checked_array

Record = Any


def record_type(**columns: Any) -> np.dtype[Any]:
    return np.dtype(list(columns.items()), align=True)


def resized(array: Array, *shape: int) -> Array:
    """A copy whose leading axes are cut, or padded with zeros, to this shape."""
    result = np.zeros(shape + array.shape[len(shape) :], array.dtype)
    shared = tuple(slice(min(old, new)) for old, new in zip(array.shape, shape, strict=False))
    result[shared] = array[shared]
    return result


def to_columns(records: Array) -> State:
    return {name: records[name].copy() for name in records.dtype.names or ()}


def from_columns(columns: State, dtype: np.dtype[Any], length: int) -> Array:
    records = np.zeros(length, dtype)
    for name in dtype.names or ():
        records[name] = checked_array(columns[name], dtype[name].base, records[name].shape)
    return records
