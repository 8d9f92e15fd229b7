import numpy as np
import pandas as pd
import pytest

import gridge.formula.api as grf
from gridge import Adaptive, Explicit, GRidge, GRidgeError, Ridge
from gridge.numerics import effect_system
from tests.helpers import assert_close, make_panel

SLOPES = ["a", "b", "c"]


def make_unbalanced_panel():
    """Unbalanced, with missing rows, singletons, and an island that shares no firm or year."""
    data = make_panel(200).astype({"firm": float})
    data.loc[:2, "firm"] = [100, 101, 102]
    data.loc[3, ["firm", "year"]] = 103, 1990
    data.loc[4:9, "firm"], data.loc[4:9, "year"] = [200, 201] * 3, [1980] * 3 + [1981] * 3
    data.loc[[20, 30], "a"] = data.loc[40, "firm"] = np.nan
    return data.assign(era=data.year // 5)


def build_absorbed_and_dummy_models(sets, weights=None, data=None):
    data, dummies = (
        make_unbalanced_panel() if data is None else data,
        [f"C({name})" for name in sets],
    )
    return (
        grf.gridge("y ~ a + b + c", data, absorb=sets, weights=weights),
        grf.gridge(
            " + ".join(["y ~ a + b + c", *dummies]), data, unpenalized=dummies, weights=weights
        ),
    )


@pytest.mark.parametrize(
    "sets", [["firm"], ["year", "firm"], ["firm", "year", "g"], ["firm", "year", "era"]]
)
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("direct", [True, False])
def test_absorb_vs_unpenalized_dummies(monkeypatch, sets, weights, direct):
    options = [
        {},
        {"cov_type": "HC1"},
        # The correction counts nested effects as one parameter, but dummies in full.
        {"cov_type": "cluster", "cov_kwds": {"groups": "firm", "use_correction": False}},
        {"rule": Ridge("gcv")},
    ]
    if direct:
        options += [{"cov_type": "HC3"}, {"rule": Ridge("loo")}]
    else:
        monkeypatch.setattr(effect_system, "MAX_DIRECT_LEVELS", 0)
    models = build_absorbed_and_dummy_models(sets, weights)
    for option in options:
        # Adaptive protects unpenalised dummies, which absorbed effects do not need.
        absorbed, dummies = (model.fit(**{"rule": Explicit()} | option) for model in models)
        assert list(absorbed.params.index) == SLOPES
        for name in "params", "bse", "pvalues":
            assert_close(getattr(absorbed, name), getattr(dummies, name)[SLOPES], 1e-7)
        for name in "df_resid", "df_effective", "rsquared", "rsquared_adj", "scale", "fittedvalues":
            assert_close(getattr(absorbed, name), getattr(dummies, name), 1e-7)
    new = make_unbalanced_panel().assign(b=0.5)
    assert_close(absorbed.predict(new), dummies.predict(new), 1e-7)


def test_absorbed_regressor_has_zero_coefficient(data):
    data = data.assign(size=1e3 + np.sin(data.firm) + np.cos(data.year))
    results = grf.gridge("y ~ a + size", data, absorb=["firm", "year"]).fit()
    assert results.params["size"] == 0
    assert_close(
        results.params["a"], grf.gridge("y ~ a", data, absorb=["firm", "year"]).fit().params["a"]
    )


def test_array_group_input_forms(data):
    expected = grf.gridge("y ~ a + b + c", data, absorb=["firm", "year"]).fit()
    by_name = GRidge(
        data.y, data[[*SLOPES, "firm", "year"]].assign(const=1), absorb=["firm", "year"]
    ).fit()
    assert_close(by_name.predict(data), expected.fittedvalues)
    for groups in (
        data[["firm", "year"]],
        [data.firm, data.year.to_numpy()],
        data[["firm", "year"]].to_numpy(),
    ):
        assert_close(
            GRidge(data.y, data[SLOPES].to_numpy(), absorb=groups).fit().params, expected.params
        )


def test_large_group_count():
    rng = np.random.default_rng(0)
    person = np.arange(300_000) // 3
    x = rng.normal(size=300_000) + np.sin(person)
    data = pd.DataFrame(
        {"person": person, "x": x, "y": x + np.cos(person) + rng.normal(size=300_000)}
    )
    within = data - data.groupby("person").transform("mean")
    results = grf.gridge("y ~ x", data, absorb="person").fit(Ridge(0))
    assert_close(results.params, [within.x @ within.y / (within.x @ within.x)])
    assert results.df_resid == 199_999

    data["firm"] = rng.integers(6000, size=300_000)
    residuals = grf.gridge("y ~ x", data, absorb=["person", "firm"]).fit(Ridge(0)).resid
    for name in "person", "firm":
        assert residuals.groupby(data[name]).sum().abs().max() < 1e-7
    with pytest.raises(GRidgeError, match="leverage"):
        grf.gridge("y ~ x", data, absorb=["person", "firm"]).fit(Adaptive(), cov_type="HC3")


def test_unsupported_absorbed_prediction_raises():
    data = make_unbalanced_panel()
    results = build_absorbed_and_dummy_models(["firm", "year"])[0].fit()
    with pytest.raises(GRidgeError, match="'firm' has the level 999"):
        results.predict(data.assign(firm=999))
    with pytest.raises(GRidgeError, match="no fitted rows connect"):
        results.predict(data.assign(firm=200))


def test_derived_groups_are_distinct_from_source_column(data):
    results = grf.gridge("y ~ a", data, absorb=data.firm // 2).fit()
    with pytest.raises(GRidgeError, match="no column 'absorb1'"):
        results.predict(data)
    assert_close(results.predict(data.assign(absorb1=data.firm // 2)), results.fittedvalues)
    expected = grf.gridge("y ~ a", data, absorb=data.firm).fit()
    assert_close(expected.predict(data), expected.fittedvalues)
