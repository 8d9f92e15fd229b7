import pickle

import numpy as np  # noqa: F401
import pandas as pd
import pytest
import scipy.stats  # noqa: F401
import statsmodels.formula.api as smf

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge
from tests.helpers import assert_close


def winsorize(column):
    return column.clip(*column.quantile([0.02, 0.98]))


def lag(column, periods=1):
    return column.shift(periods) if periods > 0 else column


def rebase(column):
    return column - column.min()


def encode(column):
    return column.cat.codes


SUMMARY_TERMS = [
    *("I(a - a.mean())", "I(a > a.median())", "I((a - np.mean(a)) ** 2 / a.std())"),
    *("I(c / c.iloc[0])", "I(year - min(year))", "center(a - b.max())", "I(a / a.sum(axis=0))"),
    *("bs(a, knots=a.quantile([0.3, 0.6]))", "a.clip(*np.percentile(a, [5, 95]))"),
    *("I(a - a[g == 'east'].mean())", "I(g == g.mode()[0])"),
]
NONLOCAL_TERMS = [
    *("a.rank()", "pd.cut(a, 4)", "pd.qcut(a, 3, labels=False)", "k.cat.codes", "encode(k)"),
    *("I(a - a.groupby(g).transform('mean'))", "a.cumsum()", "winsorize(a)", "np.arange(len(a))"),
    *("scipy.stats.zscore(a)", "a.shift(1).fillna(0)", "pd.factorize(g)[0]", "np.roll(a, 1)"),
    *("g.map(g.value_counts())", "a.rolling(3, min_periods=1).mean()", "a.values[::-1]"),
    *("a.shift(2)", "lag(a)", "center(a.diff())", "a.groupby(g).shift()"),
]
LOCAL_TERMS = [
    *("np.mean([a, b], 0)", "np.max(np.c_[a, b], axis=1)", "sum([a, b])", "g.str.len()"),
    *("a.map(lambda a: a + 1)", "np.array([a**2 for a in a])", "pd.cut(a, [-9, 0, 9])"),
    *("np.where(a > 0, b, c)", "scipy.stats.norm.cdf(a)", "pd.concat([a, b], axis=1).min(axis=1)"),
]


def fit_and_compare_with_statsmodels(term, data):
    results = grf.gridge(f"y ~ {term}", data).fit(Ridge(0))
    term = term.replace("a.map(lambda a: a + 1)", "a").replace("[a**2 for a in a]", "a**2")
    assert_close(results.fittedvalues, smf.ols(f"y ~ {term}", data).fit().fittedvalues, 1e-7)
    return pickle.loads(pickle.dumps(results))


@pytest.mark.parametrize("term", SUMMARY_TERMS + LOCAL_TERMS)
def test_predict_vs_fitted_values(data, term):
    results = fit_and_compare_with_statsmodels(term, data)
    for rows in [7], [100, 3, 7]:
        assert_close(results.predict(data.iloc[rows]), results.fittedvalues[rows])


@pytest.mark.parametrize("term", NONLOCAL_TERMS)
def test_predict_with_nonlocal_term_raises(data, term):
    data["k"] = data.g.astype("category")
    results = grf.gridge(f"y ~ {term}", data).fit(Ridge(0))
    results = pickle.loads(pickle.dumps(results))
    assert_close(results.predict(data).dropna(), results.fittedvalues)
    for rows in [7], [100, 3, 7], slice(None, None, 2):
        with pytest.raises(GRidgeError, match="depends on other rows"):
            results.predict(data.iloc[rows])


@pytest.mark.parametrize("term", SUMMARY_TERMS + NONLOCAL_TERMS)
def test_chunks_with_nonlocal_term_raise(data, term):
    data["k"] = data.g.astype("category")
    with pytest.raises(GRidgeError, match="depends on other rows"):
        GRidge.from_chunks(f"y ~ {term}", lambda: [data[:120], data[120:]])


@pytest.mark.parametrize("term", LOCAL_TERMS)
def test_chunks_with_local_term_vs_memory(data, term):
    model = GRidge.from_chunks(f"y ~ {term}", lambda: [data[:1], data[1:120], data[120:]])
    assert_close(model.fit().params, grf.gridge(f"y ~ {term}", data).fit().params)


def test_function_constant_within_parts_raises(data):
    with pytest.raises(GRidgeError, match="depends on other rows"):
        GRidge.from_chunks("y ~ rebase(year)", lambda: (part for _, part in data.groupby("year")))


@pytest.mark.parametrize("term", ["a.shift(2)", "lag(a)", "a.rolling(3).mean()", "a.cumsum()"])
@pytest.mark.parametrize("index", [pd.RangeIndex(240), pd.bdate_range("2020", periods=240)])
def test_forecast_vs_stored_column(data, term, index):
    data = data.set_axis(index)
    data["stored"] = eval(term, {"lag": lag, "a": data.a})
    results = grf.gridge(f"y ~ {term}", data[:200]).fit(Ridge(0))
    expected = smf.ols("y ~ stored", data[:200]).fit().predict(data[200:])
    assert_close(results.predict(data)[200:], expected)
    if "cumsum" not in term:
        assert_close(results.predict(data[198:])[2:], expected)


def test_row_number_from_unlabelled_parts_raises(data):
    parts = [data[:120], data[120:].reset_index(drop=True)]
    with pytest.raises(GRidgeError, match="depends on other rows"):
        GRidge.from_chunks("y ~ a.index", lambda: parts)
