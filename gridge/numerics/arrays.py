"""The array type, and helpers that every numerical module uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

type Array = NDArray[Any]

# Above this order scipy's LAPACK starts its own threads, which contend with those of numpy's BLAS.
MAX_SERIAL_ORDER = 64


def compute_column_norms(matrix: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->j", matrix, matrix))


def compute_row_norms(matrix: Array) -> Array:
    return compute_column_norms(matrix.T)


def build_unit_rows(indices: Array, width: int) -> Array:
    """The rows of the identity matrix of size ``width`` at ``indices``."""
    return np.equal.outer(indices, np.arange(width)).astype(float)


def invert_lower_triangle(matrix: Array) -> Array:
    if len(matrix) <= MAX_SERIAL_ORDER:
        return lapack.dtrtri(matrix, lower=True)[0]
    half, inverse = len(matrix) // 2, np.zeros_like(matrix)
    first = inverse[:half, :half] = invert_lower_triangle(matrix[:half, :half])
    second = inverse[half:, half:] = invert_lower_triangle(matrix[half:, half:])
    inverse[half:, :half] = -second @ (matrix[half:, :half] @ first)
    return inverse
