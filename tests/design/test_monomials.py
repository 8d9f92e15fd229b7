import numpy as np  # noqa: F401
import pytest

import gridge.formula.api as grf
from gridge import GRidge


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        *((term, ("a", "b")) for term in ("b:a", "I(a * b)", "center(a):Q('b')", "a.mul(b)")),
        *((term, ("a", "a", "a")) for term in ("I(a ** 3)", "np.power(a, 3)", "I(a ** degree)")),
        *(
            (term, ("a", "a"))
            for term in (
                *("np.square(a)", "I(a * a)", "I(a ** 2 / 100)", "I((a - 5) ** 2)"),
                *("I(center(a) ** 2)", "I(-standardize(a) ** 2.0)", "I((a - a.mean()) ** 2)"),
            )
        ),
        ("I(0.5 * np.log(c) ** 2)", ("np.log(c)", "np.log(c)")),
        ("np.log(Q('c'))", ("np.log(c)",)),
        ("C(g, Sum):C(year)", ("g", "year")),
        ("I(c ** 0.5)", ("c ** 0.5",)),
        ("I((a + b) ** 2)", ("a + b", "a + b")),
        ("I(a / c)", ("a / c",)),
    ],
)
def test_term_factors(data, term, expected):
    degree = 3  # noqa: F841
    encoder = grf.gridge(f"y ~ {term}", data)._design.encoder
    assert list(encoder.term_factors) == list(encoder.terms)
    assert list(encoder.term_factors.values()) == [(), expected]


def test_array_term_factors(data):
    encoder = GRidge(data.y, data[["a", "b"]])._design.encoder
    assert encoder.term_factors == {"a": ("a",), "b": ("b",)}
