"""The delta method against closed forms and t_test."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.tools.numdiff import approx_fprime_cs

from gridge import GRidge, GRidgeError, Ridge
from tests.helpers import assert_close

FORMULA = "y ~ a + b + I(a**2) + a:b + np.log(c) + C(g, Treatment('west'))"


@pytest.mark.parametrize(
    ("text", "function", "null_value"),
    [
        ("a / (1 - b)", lambda p: p["a"] / (1 - p["b"]), 0),
        ("-a/(2*I(a**2)) = 1e1", lambda p: -p["a"] / (2 * p["I(a ** 2)"]), 10),
        ("1/2 == a:b*np.log(c)^2", lambda p: p["a:b"] * p["np.log(c)"] ** 2, 0.5),
        ("a * b = np.log(a)", lambda p: p["a"] * p["b"] - np.log(p["a"]), 0),
        ("sqrt(Q('a')) + `a`**b", lambda p: p["a"] ** 0.5 + p["a"] ** p["b"], 0),
        (
            '100 * (exp(C(g,Treatment("west"))[T.east]) - 1)',
            lambda p: 100 * (np.exp(p["C(g, Treatment('west'))[T.east]"]) - 1),
            0,
        ),
    ],
)
def test_delta_method_vs_complex_step(data, text, function, null_value):
    ols = smf.ols(FORMULA, data).fit(cov_type="HC1", use_t=True)
    names, params = ols.params.index, ols.params.to_numpy()
    gradient = approx_fprime_cs(params, lambda p: function(dict(zip(names, p, strict=True))))
    value, shift = function(ols.params), gradient @ params - function(ols.params)
    expected = ols.t_test((gradient[None], np.array([null_value + shift])))
    model = GRidge.from_formula(FORMULA, data)
    for results in (
        model.fit(Ridge(0), cov_type="HC1"),
        model.fit(cov_type="HC1", inference="exact"),
    ):
        actual = results.nonlinear_test(text, use_t=True)
        assert_close(actual.effect, [value], 1e-7)
        assert_close(actual.pvalue, expected.pvalue, 1e-6)
        assert_close(actual.conf_int(), expected.conf_int() - shift, 1e-7)


@pytest.mark.parametrize("row_count", [30, 60, 240])
def test_default_interval_vs_hull_of_expansions(data, row_count):
    model = GRidge.from_formula("y ~ a + b + c + w", data[:row_count])
    results, text = model.fit(), "a / (3 - b)"
    actual, (_, a, b, _, _) = results.nonlinear_test(text), results.params
    gradient = np.array([0, 1, a / (3 - b), 0, 0]) / (3 - b)
    assert_close(actual.effect, [a / (3 - b)])
    assert_close(actual.sd, [np.sqrt(gradient @ results.cov_params() @ gradient)])
    shrunk = actual.effect + actual.sd * stats.t.ppf([0.025, 0.975], results.df_resid)
    limits = [*shrunk, *model.fit(Ridge(0)).nonlinear_test(text).conf_int()[0]]
    assert_close(actual.conf_int()[0], [min(limits), max(limits)], 1e-7)
    for limit in actual.conf_int()[0]:
        assert_close(results.nonlinear_test(f"{text} = {limit}").pvalue, 0.05, 1e-6)


def test_linear_functions_vs_t_test(data):
    results = GRidge.from_formula(FORMULA, data).fit()
    expected = results.t_test("a + 2 * b = 1, a:b = 0")
    for hypotheses in ("a + 2 * b = 1, a:b", ["a + 2 * b = 1", "a:b"]):
        actual = results.nonlinear_test(hypotheses)
        assert type(actual) is type(expected)
        assert_close(actual.summary_frame(), expected.summary_frame(), 1e-7)
        assert list(actual.summary_frame().index) == ["a + 2 * b = 1", "a:b"]


@pytest.mark.parametrize(
    "name", ["exp", "log", "e", "x-1", "price ($)", "a b", "1st", "a, b = c", 7]
)
def test_non_identifier_column_names(data, name):
    results = GRidge(data.y, data[["a", "b"]].rename(columns={"b": name})).fit(Ridge(1))
    quoted = f"Q('{name}')" if name == 7 else name
    expected = np.exp(results.params.iloc[1]) / results.params.iloc[0] * 1e-1
    assert_close(results.nonlinear_test(f"exp({quoted}) / a * 1e-1").effect, [expected])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a / I(a**3)", r"Did you mean 'I\(a \*\* 2\)'"),
        ("ab / a", "'ab' in"),
        ("sin(a)", "not a coefficient"),
        ("a / (1 - b", "parentheses"),
        ("a b", "cannot be read"),
        ("a = b = 1", "cannot be read"),
        ("a > 1", "cannot be read"),
        ("", "cannot be read"),
        ("1 / 2", "no coefficient"),
        ("a - a", "gradient"),
        ("log(-a * a)", "not finite"),
        (np.eye(2), "must be text"),
    ],
)
def test_error_messages(data, text, message):
    with pytest.raises(GRidgeError, match=message):
        GRidge.from_formula(FORMULA, data).fit(Ridge(0)).nonlinear_test(text)
