"""The rounding error of columns that are stored in a type narrower than float64."""

from typing import Any

import numpy as np

from gridge.numerics.arrays import Array

# Storage rounds by half a unit in the last place. This leaves room for a few operations.
ROUNDING_ULP_COUNT = 2
# Values that never use these last bits of a float32, such as years and dummies, were not rounded.
SPARE_BITS_MASK = 0b1111


def measure_precision(values: Any) -> Array:
    """The relative rounding error of a column, or of each column of a matrix; 0 if exact."""
    dtype = getattr(values, "dtype", None)
    dtype = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    if not isinstance(dtype, np.dtype) or dtype.kind != "f" or dtype.itemsize >= 8:
        return np.zeros(getattr(values, "shape", ())[1:])
    if hasattr(values, "to_numpy"):
        values = values.to_numpy(dtype, na_value=np.nan)
    values = np.ma.filled(values, 0)
    if dtype.itemsize == 4:
        used_bits = np.bitwise_or.reduce(np.asarray(values, np.float32).view(np.uint32), axis=0)
        is_rounded = used_bits & SPARE_BITS_MASK != 0
    else:
        is_rounded = np.any(np.abs(values - np.round(values)) > 0, axis=0)
    return is_rounded * ROUNDING_ULP_COUNT * float(np.finfo(dtype).eps)
