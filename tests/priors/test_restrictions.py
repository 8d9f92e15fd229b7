"""shrink_toward, against restricted and penalised least squares."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge, Smooth
from tests.helpers import RULES, assert_close, make_panel

DATA = make_panel(120)
FORMULA = "y ~ a + b + c"
LAGS = [f"lag{j}" for j in range(12)]


def make_lags(seed, row_count=100):
    rng = np.random.default_rng(seed)
    series = np.convolve(rng.normal(size=row_count + 60), 0.8 ** np.arange(30), "valid")
    data = pd.DataFrame({name: series[12 - j :][:row_count] for j, name in enumerate(LAGS)})
    truth = 0.3 * np.sin(np.pi * (np.arange(12) + 0.5) / 12)
    return data.assign(y=data @ truth + rng.normal(size=row_count)), truth


def test_large_penalty_vs_restricted_least_squares():
    results = grf.gridge(FORMULA, DATA, shrink_toward="a + 2 * b = 1, c = -1").fit(Ridge(1e14))
    expected = smf.glm(FORMULA, DATA).fit_constrained("a + 2 * b = 1, c = -1").params
    assert_close(results.params, expected, 1e-8)
    assert_close(results.restrictions.moved, [1, 1], 1e-8)


def test_unmentioned_columns_are_shrunk_toward_zero():
    results = grf.gridge(FORMULA, DATA).fit(Ridge(1e14), shrink_toward="a = b")
    assert_close(
        results.params, smf.glm(FORMULA, DATA).fit_constrained("a = b, c").params, atol=1e-9
    )


def test_smooth_ridge_vs_shiller():
    data, _ = make_lags(0)
    model = grf.gridge("y ~ " + " + ".join(LAGS), data, shrink_toward=Smooth(LAGS))
    differences = np.diff(np.eye(13)[1:], 2, axis=0)
    rows = differences[:, 1:] / data[LAGS].std(ddof=0).to_numpy()
    penalty = 50 * differences.T @ differences / np.mean(np.sum(rows**2, axis=1))
    expected = np.linalg.solve(model.exog.T @ model.exog + penalty, model.exog.T @ data.y)
    assert_close(model.fit(Ridge(50)).params, expected, 1e-8)


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_shrink_toward_values_vs_shifted_response(rule):
    model = grf.gridge(FORMULA, DATA, shrink_toward=["a = 2", "b + c = -1"], weights="w")
    shifted = DATA.assign(y=DATA.y - 2 * DATA.a + DATA.c)
    zero = grf.gridge(FORMULA, shifted, shrink_toward=["a = 0", "b + c = 0"], weights="w")
    actual, expected, shift = model.fit(rule), zero.fit(rule), np.array([0, 2, 0, -1])
    assert_close(actual.params, expected.params + shift, 1e-6)
    assert_close(actual.bse, expected.bse, 1e-6)
    assert_close(actual.conf_int(), expected.conf_int() + shift[:, None], 1e-5)
    assert str(pickle.loads(pickle.dumps(actual)).summary()) == str(actual.summary())


@pytest.mark.parametrize(
    "shrink_toward",
    [
        "2 * a + 2 * b = 2",
        ([[0, 1, 1, 0]], [1]),
        (np.array([0, 1, 1, 0]), 1),
        [(np.array([0, 1, 1, 0]), 1)],
        (pd.DataFrame([[1, 0, 1, 0]], columns=["b", "c", "a", "Intercept"]), 1),
        ["a + b = 1", "3 * a = 3 - 3 * b"],
        (pd.DataFrame({"b": [1], "a": [1]}), 1),
        (pd.Series({"b": 1, "a": 1}), 1),
        (pd.DataFrame([[0, 1, 1, 0]]), 1),
        ([[0, 1, 1, 0], [0, 1, 1, 0]], 1),
        (([0, 1, 1, 0], 1), ([0, 2, 2, 0], 2)),
        {"a + b = 1"},
        iter(["a + b = 1"]),
        np.array(["a + b = 1"]),
        pd.Series(["a + b = 1"]),
    ],
    ids=range(15),
)
def test_restriction_input_forms(shrink_toward):
    model = grf.gridge(FORMULA, DATA)
    expected = model.fit(shrink_toward="a + b = 1").params
    assert_close(model.fit(shrink_toward=shrink_toward).params, expected, 1e-8)
    assert not np.allclose(model.fit().params, expected, 1e-3)


def test_smooth_term_includes_base_level():
    fits = [
        grf.gridge(f"y ~ a + {term}", DATA, shrink_toward=Smooth(term)).fit(rule)
        for rule in (RULES[0], Ridge(1e16))
        for term in ("C(year)", "C(year, Treatment(2007))", "C(year, Sum)")
    ]
    for fit in fits[1:3]:
        assert_close(fit.fittedvalues, fits[0].fittedvalues, 1e-6)
    for fit in fits[3:]:
        assert_close(fit.fittedvalues, smf.ols("y ~ year", DATA).fit().fittedvalues, 1e-6)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_reported_tests_vs_statsmodels(cov_type):
    results = grf.gridge(FORMULA, DATA, shrink_toward="a + b = 1").fit(cov_type=cov_type)
    ols = smf.ols(FORMULA, DATA).fit(cov_type=cov_type, use_t=True)
    row, test = results.restrictions.loc["a + b = 1"], ols.f_test("a + b = 1")
    before, after = (fit.params["a"] + fit.params["b"] - 1 for fit in (ols, results))
    assert_close(row, [1, test.fvalue, test.pvalue, before, after, 1 - after / before])
    assert "a + b = 1" in str(results.summary(slim=True))


def test_chunks_vs_memory():
    options = {"shrink_toward": "a + b = 1", "unpenalized": "c"}
    chunked = GRidge.from_chunks(FORMULA, lambda: [DATA[:50], DATA[50:]], **options)
    assert_close(chunked.fit().bse, grf.gridge(FORMULA, DATA, **options).fit().bse, 1e-7)


def test_smooth_lags_halve_the_error():
    errors = np.zeros(2)
    for seed in range(15):
        data, truth = make_lags(seed)
        model = GRidge(data.y, data[LAGS].assign(const=1.0))
        fits = model.fit(shrink_toward=Smooth(LAGS)), model.fit()
        errors += [np.sum((fit.params[LAGS] - truth) ** 2) for fit in fits]
    assert errors[0] < 0.5 * errors[1]


def test_risk_of_one_restriction_by_quadrature():
    ols, exog = smf.ols("y ~ a + b", DATA).fit(), DATA[["a", "b"]]
    shift = ols.cov_params().to_numpy()[1:, 1:].sum(axis=1)
    error, statistics = np.sqrt(shift.sum()), np.linspace(0, 12, 49)
    responses = (ols.resid + exog @ ([0.5, 0.5] + t * shift / error) for t in statistics)
    fits = (grf.gridge("y ~ a + b", DATA.assign(y=y), shrink_toward="a + b = 1") for y in responses)
    estimates = [model.fit().restrictions.deviation.item() / error for model in fits]
    noise = np.linspace(-6, 6, 601)
    draws, weights = np.arange(0, 6, 0.5)[:, None] + noise, np.exp(-(noise**2) / 2)
    shrunk = np.sign(draws) * np.interp(np.abs(draws), statistics, estimates)
    risks = (shrunk - draws + noise) ** 2 @ weights / weights.sum()
    assert risks[0] < 0.45
    assert 1 < risks.max() < 1.45


@pytest.mark.parametrize(
    ("shrink_toward", "message"),
    [
        ("a + z = 1", "shrink_toward cannot be read"),
        (["a = 1", "a = 2"], "inconsistent.*'a = 2'"),
        ("a = 1, b = 1, a + b = 3", "inconsistent"),
        (["a = 0", "2 * a = 1e-9"], "inconsistent"),
        ("Intercept = 0", "'Intercept', which is never shrunk"),
        (([[0, 0, 0, 0]], [1]), "shrink_toward"),
        (([[0, 1, np.nan, 0]], [1]), "NaN"),
        (([[1, 1]], [1]), "shrink_toward cannot be read"),
        (Smooth(["a", "b"]), "at least 3"),
        (Smooth(["a", "b", "a"]), "named once"),
        (Smooth(["a", "b", "z"]), "Smooth names 'z'"),
        (True, "shrink_toward"),
        (" ", "text is empty"),
        ("a / 0 = 1", "NaN or inf"),
        ([()], "shrink_toward cannot be read"),
        (Smooth, "shrink_toward cannot be read"),
        (Smooth([]), "has none"),
        (Smooth("a + b + c"), "list of column names"),
        (pd.Series({"a": 1.0, "b": 2.0}), "to_dict"),
        (pd.DataFrame([[0, 1, 1, 0]], columns=["a", "b", "c", "typo"]), "'typo'"),
    ],
)
def test_invalid_restrictions_raise(shrink_toward, message):
    with pytest.raises(GRidgeError, match=message):
        grf.gridge(FORMULA, DATA, shrink_toward=shrink_toward).fit()


@pytest.mark.parametrize("selection", [None, 3, slice(1, 4)], ids=str)
def test_smooth_with_non_iterable_selection_raises(selection):
    with pytest.raises(GRidgeError, match="list of columns"):
        Smooth(selection)


@pytest.mark.parametrize("shrink_toward", [[], {}, ()], ids=str)
def test_empty_collection_overrides_model_restrictions(shrink_toward):
    results = grf.gridge(FORMULA, DATA, shrink_toward="a = 1").fit(shrink_toward=shrink_toward)
    assert_close(results.params, grf.gridge(FORMULA, DATA).fit().params)


def test_integer_keys_are_labels_before_positions():
    exog = DATA[["a", "b", "c"]].set_axis([2, 1, 0], axis=1).assign(const=1.0)
    results = GRidge(DATA.y, exog, shrink_toward={0: 5}).fit(Ridge(1e14))
    assert_close(results.params.loc[[0, 2]], [5, 0], atol=1e-8)


@pytest.mark.parametrize("shrink_toward", ["I(a**2) = 2", "I( a ** 2)=2", {"I(a**2)": 2}], ids=str)
def test_term_matching_ignores_whitespace(shrink_toward):
    model = grf.gridge("y ~ a + I(a**2) + I(a**2):b", DATA, shrink_toward=shrink_toward)
    assert_close(model.fit(Ridge(1e14)).params[1:], [0, 2, 0], atol=1e-8)


def test_smooth_interaction_includes_base_level():
    data = make_panel(300).eval("treated = b > 0")
    fits = [
        grf.gridge(f"y ~ {term} * treated", data, shrink_toward=Smooth([f"{term}:treated"])).fit()
        for term in ("C(year)", "C(year, Treatment(2007))")
    ]
    assert fits[0].restrictions.df.item() == data.year.nunique() - 2
    assert_close(fits[0].fittedvalues, fits[1].fittedvalues, 1e-6)


@pytest.mark.parametrize("formula", ["y ~ g * C(year)", "y ~ g:C(year)"])
def test_smooth_term_with_two_sequences_raises(formula):
    with pytest.raises(GRidgeError, match="one Smooth for each sequence"):
        grf.gridge(formula, DATA, shrink_toward=Smooth("g:C(year)"))


def test_constant_is_restricted_with_hasconst_false():
    restriction = "Intercept = 0, a = 1"
    with pytest.raises(GRidgeError, match="hasconst=False"):
        grf.gridge("y ~ a", DATA, shrink_toward=restriction)
    model = grf.gridge("y ~ a", DATA, shrink_toward=restriction, hasconst=False)
    assert_close(model.fit(Ridge(1e14)).params, [0, 1], atol=1e-8)


def test_unidentified_restriction_sets_the_coefficient():
    model = grf.gridge("y ~ a + b + c + year | year", DATA)
    results = model.fit(shrink_toward="year = 2")
    assert_close(results.params["year"], 2)
    assert "set by shrink_toward: 'year'" in " ".join(str(results.summary()).split())
    # The data say nothing about this deviation, so its prior is like that of any other slope.
    assert 0.1 < results.bse["year"] / model.fit().bse["year"] < 10


def test_restriction_labels_are_escaped():
    exog = DATA[["a", "b"]].set_axis(["<i>&_%", "=b"], axis=1).assign(const=1.0)
    table = GRidge(DATA.y, exog, shrink_toward={"=b": 1, "<i>&_%": 0}).fit().summary().tables[2]
    assert "&lt;i&gt;&amp;_% = 0" in table.as_html()
    assert r"\&\_\% = 0" in table.as_latex_tabular()
    assert "'=b = 1" in table.as_csv()


def test_interaction_adds_no_prior_variance_to_a_restricted_slope():
    basis = grf.gridge("y ~ a * c", DATA, shrink_toward="a = 1").fit().basis
    assert basis.loc["a", "a:c"] == 0
    assert basis.loc["c", "a:c"] != 0


def test_reported_smoothness_test_vs_statsmodels():
    data, formula = make_lags(0)[0], "y ~ " + " + ".join(LAGS)
    results = grf.gridge(formula, data, shrink_toward=Smooth(LAGS)).fit()
    ols, differences = smf.ols(formula, data).fit(), np.diff(np.eye(13)[1:], 2, axis=0)
    test = ols.f_test(differences)
    deviations = [np.sqrt(np.mean((differences @ fit.params) ** 2)) for fit in (ols, results)]
    assert_close(results.restrictions.iloc[0, :5], [10, test.fvalue, test.pvalue, *deviations])


def test_imposed_restrictions_report_no_rounding_error():
    model = grf.gridge("y ~ a + b + C(year)", DATA, shrink_toward=["a + b = 1", Smooth("year")])
    assert list(model.fit(Ridge(np.inf)).restrictions.deviation) == [0, 0]
