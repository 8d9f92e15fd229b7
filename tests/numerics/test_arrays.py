import numpy as np
import pytest

from gridge.numerics.arrays import invert_lower_triangle
from tests.helpers import assert_close


@pytest.mark.parametrize("order", [1, 64, 65, 301])
def test_triangular_inverse_vs_general_inverse(order):
    matrix = np.tril(np.random.default_rng(0).normal(size=(order, order))) + order * np.eye(order)
    assert_close(invert_lower_triangle(matrix), np.linalg.inv(matrix), atol=1e-14)
