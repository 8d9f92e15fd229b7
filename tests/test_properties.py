"""Any design, dtype, missing values and rule give finite, invariant results."""

import pickle

import numpy as np
import pandas as pd
from hypothesis import event, given, settings
from hypothesis import strategies as st

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge
from tests.helpers import RULES, assert_close

DTYPES = ["float64", "float32", "Float64", "float64[pyarrow]", "object"]


@st.composite
def draw_frame(draw):
    rows, count = draw(st.integers(1, 40)), draw(st.integers(1, 7))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    common, columns = rng.normal(size=rows), {}
    for j in range(count):
        kind = draw(st.sampled_from(["free", "near", "near", "copy", "constant", "dummy"]))
        own = rng.normal(size=rows)
        columns[f"x{j}"] = {
            "free": own,
            "near": common + own / 20,
            "copy": common,
            "constant": np.full(rows, 3.0),
            "dummy": 1.0 * (own > 0),
        }[kind]
    data = pd.DataFrame(columns)
    data["y"] = data @ rng.normal(size=count) * draw(st.sampled_from([0, 1, 30])) + rng.normal(
        size=rows
    )
    data = data.astype("float32").astype(float)
    data["w"] = rng.choice([0, 0.5, 1, 2, 3, 7], rows)
    data["g"] = rng.choice(list("abc"), rows)
    return data.mask(rng.random(data.shape) < draw(st.sampled_from([0, 0.03, 0.3])))


def fit_or_none(fit, data, options, column_count):
    """The fit, or None. Only a sample with too few complete rows may raise."""
    rows = data.dropna()
    rows = rows[rows.w > 0] if "weights" in options else rows
    try:
        return fit()
    except GRidgeError as error:
        event(str(error)[:25])
        if len(rows) > column_count + 4:
            raise
        return None


@settings(max_examples=250)
@given(
    data=draw_frame(),
    dtype=st.sampled_from(DTYPES),
    rule=st.sampled_from(RULES),
    cov_type=st.sampled_from(["nonrobust", "nonrobust", "HC1"]),
    options=st.fixed_dictionaries({}, optional={"weights": st.just("w"), "absorb": st.just("g")}),
)
def test_fits_are_finite_and_invariant(data, dtype, rule, cov_type, options):
    names = list(data.filter(like="x"))
    other = data.assign(x0=data.x0 * 1024).astype(dict.fromkeys([*names, "y"], dtype))[::-1]
    original, transformed = (
        fit_or_none(
            lambda f=frame, t=terms: grf.gridge("y ~ " + " + ".join(t), f, **options).fit(
                rule, cov_type=cov_type
            ),
            data,
            options,
            len(names),
        )
        for frame, terms in ((data, names), (other, names[::-1]))
    )
    assert (original is None) == (transformed is None)
    if original is not None:
        assert np.isfinite(original.params).all()
        assert cov_type == "HC1" or original.bse[original.pvalues.notna()].notna().all()
        assert "nan" not in str(original.summary()).split()
        assert_close(transformed.fittedvalues[::-1], original.fittedvalues, 1e-5, atol=1e-6)
        assert_close(
            transformed.params[names] * ([1024] + [1] * (len(names) - 1)),
            original.params[names],
            1e-5,
            atol=1e-6,
        )
        restored = pickle.loads(pickle.dumps(original))
        assert_close(
            restored.predict(data.loc[original.resid.index]), original.fittedvalues, 1e-6, atol=1e-8
        )


@given(data=draw_frame(), size=st.integers(1, 40))
def test_chunks_vs_memory_and_normal_equations(data, size):
    names = list(data.filter(like="x"))
    formula = "y ~ g + " + " + ".join(f"center({name})" for name in names)
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    in_memory, chunked = (
        fit_or_none(
            lambda b=build, d=source: b(formula, d, weights="w").fit(Ridge(1.5)),
            data,
            ["weights"],
            len(names),
        )
        for build, source in ((grf.gridge, data), (GRidge.from_chunks, lambda: chunks))
    )
    assert (in_memory is None) == (chunked is None)
    if in_memory is not None:
        assert_close(chunked.params, in_memory.params, 1e-8, atol=1e-9)
        exog, weights = (
            in_memory.model.exog,
            in_memory.model.weights / in_memory.model.weights.mean(),
        )
        variances = weights @ (exog - weights @ exog / len(exog)) ** 2 / len(exog)
        gradient = exog.T @ (weights * (in_memory.model.endog - exog @ chunked.params))
        assert_close(gradient, 1.5 * variances * chunked.params, 1e-7, atol=1e-8)
