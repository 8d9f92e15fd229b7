import numpy as np
import pandas as pd
import polars as pl
import pytest

from gridge import GRidge, GRidgeError
from tests.helpers import assert_close, make_collinear

Y, EXOG = make_collinear(30, 3)
FRAME = pd.DataFrame(EXOG, columns=["const", "p", "q", "r"])


def replace_entry(values, where, value):
    values = values.copy()
    values[where] = value
    return values


@pytest.mark.parametrize(
    "exog",
    [
        EXOG.tolist(),
        EXOG.astype(object),
        np.asfortranarray(EXOG),
        FRAME,
        FRAME.convert_dtypes(),
        pl.from_pandas(FRAME),
        FRAME.to_dict("list"),
    ],
)
@pytest.mark.parametrize(
    "endog", [Y.tolist(), Y[:, None], pd.Series(Y), pd.DataFrame(Y), pl.Series(Y)]
)
def test_containers_vs_ndarray(endog, exog):
    assert_close(GRidge(endog, exog).fit().params, GRidge(Y, EXOG).fit().params)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float32])
def test_narrow_dtypes_vs_float64(dtype):
    integers = np.round(np.abs(EXOG) * 5)
    assert_close(
        GRidge(Y, integers.astype(dtype)).fit().params, GRidge(Y, integers).fit().params, 1e-13
    )


@pytest.mark.parametrize("container_type", [np.asarray, pd.DataFrame, np.ma.masked_invalid])
def test_missing_drop_vs_complete_rows(container_type):
    results = GRidge(
        replace_entry(Y, 2, np.nan),
        container_type(replace_entry(EXOG, (5, 1), np.nan)),
        missing="drop",
    ).fit()
    kept = np.delete(np.arange(30), [2, 5])
    assert_close(results.params, GRidge(Y[kept], EXOG[kept]).fit().params)
    assert list(results.resid.index) == list(kept)


def test_weights_series_vs_array():
    index, weights = np.arange(30)[::-1], np.linspace(1, 3, 30)
    actual = GRidge(pd.Series(Y, index), EXOG, weights=pd.Series(weights, index).sort_index())
    assert_close(actual.fit().params, GRidge(Y, EXOG, weights=weights).fit().params)


def test_inf_in_large_array_raises():
    y, exog = make_collinear(50_000, 3)
    with pytest.raises(GRidgeError, match="'exog.:, 3.' is inf in row 40001"):
        GRidge(y, replace_entry(exog, (40_001, 3), -np.inf))


def test_wide_matrix_has_no_implicit_constant():
    binary = np.random.default_rng(0).integers(2, size=(10, 40))
    assert len(GRidge(Y[:10], binary).fit().prior_cov) == 40


@pytest.mark.parametrize(
    ("endog", "exog", "options", "message"),
    [
        (replace_entry(Y, 4, np.inf), EXOG, {}, "'y' is inf in row 4"),
        (replace_entry(Y, 4, np.nan), EXOG, {}, "'y' is missing .NaN. in row 4.*missing='drop'"),
        (Y, replace_entry(EXOG, (6, 2), np.nan), {}, "'exog.:, 2.' is missing .NaN. in row 6"),
        (Y, EXOG, {"weights": replace_entry(np.ones(30), 3, np.nan)}, "'weights' is missing"),
        (Y[:0], EXOG[:0], {}, "sample is empty"),
        (Y[1:], EXOG, {}, "endog has 29 rows and exog has 30"),
        (EXOG[:, :2], EXOG, {}, "endog must be a single column"),
        (pd.Series(Y)[::-1], FRAME, {}, "not aligned"),
        (Y, FRAME.assign(q="north"), {}, "'q' holds text"),
        (Y, FRAME.assign(q="1,5"), {}, "'q' holds numbers as text"),
        (Y, FRAME.assign(q=pd.Timestamp(0)), {}, "'q' holds dates"),
        (Y, FRAME.astype({"q": "category"}), {}, "'q' is categorical"),
        (Y, FRAME.set_axis(list("abcc"), axis=1), {}, "several columns named 'c'"),
        (Y, EXOG + 1j, {}, "real numbers"),
        (Y, EXOG[:, :0], {}, "no regressors"),
        (Y, EXOG[:, 1:], {"hasconst": True}, "no column is constant"),
        (np.zeros(5001), np.broadcast_to(0.0, (5001, 5001)), {}, "at most 5,000"),
    ],
)
def test_error_messages(endog, exog, options, message):
    with pytest.raises(GRidgeError, match=message):
        GRidge(endog, exog, **options)


def test_minimum_row_count():
    assert np.isfinite(GRidge(Y[:2], EXOG[:2]).fit().bse).all()
    with pytest.raises(GRidgeError, match="unpenalised terms alone fit"):
        GRidge(Y[:3], EXOG[:3], unpenalized=["x1", "x2"]).fit()
