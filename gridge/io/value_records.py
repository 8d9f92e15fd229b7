"""The saved records of arrays and of Python's containers."""

from typing import Any

import numpy as np
from scipy import sparse

from gridge.io.codec import Codec
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import LazyMatrix, iterate_row_blocks

# A sparse entry takes 12 bytes and a dense one 8, so above this fraction sparsity gains little.
MAX_SPARSE_FRACTION = 0.4
DENSITY_SAMPLE_ROW_COUNT = 256


def _encode_array(array: Array) -> dict[str, Any]:
    if array.dtype.kind in "OT":
        return {"dtype": "object", "shape": array.shape, "data": list(array.ravel())}
    is_nonzero = array != 0 if array.dtype.kind == "f" else None
    if is_nonzero is not None and is_nonzero.sum() < MAX_SPARSE_FRACTION * array.size:
        data, mask = array[is_nonzero].tobytes(), np.packbits(is_nonzero).tobytes()
        return {"dtype": array.dtype.str, "shape": array.shape, "data": data, "nonzero": mask}
    return {"dtype": array.dtype.str, "shape": array.shape, "data": array.tobytes()}


def _decode_array(
    dtype: str, shape: tuple[int, ...], data: Any, nonzero: bytes | None = None
) -> Array:
    if dtype == "object":
        return np.fromiter(data, object).reshape(shape)
    if nonzero is None:
        return np.frombuffer(data, dtype).reshape(shape).copy()
    array = np.zeros(shape, dtype)
    mask = np.unpackbits(np.frombuffer(nonzero, np.uint8), count=array.size).reshape(shape)
    array[mask.astype(bool)] = np.frombuffer(data, dtype)
    return array


def _encode_row_blocks(matrix: LazyMatrix) -> dict[str, Any]:
    """Columns that are mostly zero, such as dummies, are never dense beyond one block."""
    row_count = matrix.shape[0]
    sampled = matrix[:: row_count // DENSITY_SAMPLE_ROW_COUNT + 1]
    is_sparse = np.count_nonzero(sampled, axis=0) < MAX_SPARSE_FRACTION * len(sampled)
    dense, sparse_blocks = np.empty((row_count, np.sum(~is_sparse))), []
    for rows in iterate_row_blocks(matrix.shape):
        block = matrix[rows]
        dense[rows] = block[:, ~is_sparse]
        is_stored = (block != 0) & is_sparse
        columns, local_rows = np.divmod(np.flatnonzero(is_stored.T), len(block))
        entries = block[local_rows, columns], (local_rows, columns)
        sparse_blocks.append(sparse.csr_array(entries, block.shape))
    return {"is_sparse": is_sparse, "dense": dense, "entries": sparse.vstack(sparse_blocks, "csr")}


def _decode_row_blocks(is_sparse: Array, dense: Array, entries: sparse.csr_array) -> LazyMatrix:
    def fill_block(block: Array, rows: slice) -> None:
        entries[rows].toarray(out=block)
        block[:, ~is_sparse] = dense[rows]

    return LazyMatrix(entries.shape, fill_block)


VALUE_CODECS = [
    Codec("mapping", dict, lambda value: {"items": list(value.items())}, lambda items: dict(items)),
    Codec("array", np.ndarray, _encode_array, _decode_array),
    Codec("row blocks", LazyMatrix, _encode_row_blocks, _decode_row_blocks),
    Codec(
        "sparse matrix",
        sparse.csr_array,
        lambda m: {"data": m.data, "columns": m.indices, "row_starts": m.indptr, "shape": m.shape},
        lambda data, columns, row_starts, shape: sparse.csr_array(
            (data, columns, row_starts), shape
        ),
    ),
]
