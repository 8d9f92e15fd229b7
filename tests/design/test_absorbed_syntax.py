import pickle

import numpy as np
import pytest
import statsmodels.formula.api as smf

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge
from tests.helpers import assert_close


@pytest.mark.parametrize(
    ("suffix", "absorb"),
    [
        ("| firm + g:year", None),
        ("|firm+g^year", None),
        ("| C(firm) + C(g) : Q('year')", None),
        ("| g:year", "firm"),
        ("", ["firm", "g:year"]),
        ("| 0", ["firm", "g#year"]),
    ],
)
def test_interacted_effects_vs_dummies(data, suffix, absorb):
    data.loc[3, "g"] = data.loc[5, "a"] = None
    formula = f"y ~ a + I((b > 0) | (c > 1)) {suffix}"
    results = grf.gridge(formula, data, absorb=absorb).fit(Ridge(0))
    complete = data.dropna().assign(cell=lambda d: d.g + d.year.astype(str))
    expected = smf.ols("y ~ a + I((b > 0) | (c > 1)) + C(firm) + cell", complete).fit()
    assert results.model.formula == formula
    assert_close(results.params, expected.params[results.params.index], 1e-7)
    assert_close(results.bse, expected.bse[results.params.index], 1e-7)
    new = data[::-1].astype({"year": float})
    predictions = pickle.loads(pickle.dumps(results)).predict(new)
    assert_close(predictions.dropna()[::-1], expected.fittedvalues, 1e-7)
    assert predictions[[3, 5]].isna().all()


def test_interacted_effects_with_arrays(data):
    results = GRidge(data.y, data[["a", "g", "year"]], absorb="g:year").fit()
    assert_close(results.params, grf.gridge("y ~ a | g:year", data).fit().params)
    with pytest.raises(GRidgeError, match="no column 'year'"):
        results.predict(data[["a", "g"]])
    with pytest.raises(GRidgeError, match=r"level \('east', 1990\)"):
        results.predict(data.assign(g="east", year=1990))


def test_column_name_with_operator(data):
    renamed = data.rename(columns={"firm": "id:firm", "a": "a|b"})
    actual = grf.gridge("y ~ Q('a|b')", renamed, absorb="id:firm").fit()
    assert_close(actual.params, grf.gridge("y ~ a | firm", data).fit().params)


def test_interacted_clusters_vs_column(data):
    model = grf.gridge("y ~ a", data.assign(cell=data.g + data.year.astype(str)))
    actual, expected = (
        model.fit(cov_type="cluster", cov_kwds={"groups": name}) for name in ("g:year", "cell")
    )
    assert_close(actual.bse, expected.bse)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a |", "one bar"),
        ("y ~ a | firm | b ~ c", "gridge_iv"),
        ("y ~ a | b ~ c", "gridge_iv"),
        ("y ~ a | firm[b]", "varying slopes"),
        ("y ~ a | firm * year", "region:year"),
        ("y ~ a | g:yaer", "Did you mean 'year'"),
    ],
)
def test_invalid_bar_raises(data, formula, message):
    with pytest.raises(GRidgeError, match=message):
        grf.gridge(formula, data)


@pytest.mark.parametrize("grouping", ["g", "g:year"])
def test_group_spelling_variants_raise(data, grouping):
    data["g"] = np.where(data.index == 7, "east ", data.g)
    with pytest.raises(GRidgeError, match="holds both"):
        grf.gridge("y ~ a", data, absorb=grouping)
    with pytest.raises(GRidgeError, match="holds both"):
        grf.gridge("y ~ a", data).fit(cov_type="cluster", cov_kwds={"groups": grouping})
    grf.gridge("y ~ a", data, data.index != 7, absorb=grouping)
    assert grf.gridge("y ~ a | C(g)", data).fit(Ridge(0)).df_resid == len(data) - 6
