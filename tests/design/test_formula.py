import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge
from tests.helpers import assert_close, make_panel, trace_memory

FORMULAS = [
    "y ~ a * g + I(b**2)",
    "y ~ 0 + g + a:g",
    "y ~ C(g, Treatment('south')) + C(year, Sum) + np.log(c)",
    "y ~ C(g, Poly) : bs(a, df=4) + I(c > 1)",
    "y ~ (a + b + c) ** 2 - a",
    "y ~ center(a) + standardize(b, ddof=1) + I(center(standardize(c) ** 2))",
    "y ~ cr(a, df=4, constraints='center') + cc(b, df=3)",
    "y ~ te(cr(a, df=3), cr(c, df=3), constraints='center')",
    "y ~ C(g, levels=['west', 'north', 'south', 'east']) * C(year // 5)",
    "np.sqrt(c) ~ a + C(firm > 10, Helmert):g",
    "standardize(y) ~ Q('a') + I((a > 0) * b + np.abs(c))",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_design_vs_patsy(data, formula):
    model = grf.gridge(formula, data)
    endog, exog = patsy.dmatrices(formula, data)
    assert model.exog_names == exog.design_info.column_names
    assert_close(model.exog, exog, atol=1e-12)
    assert_close(model.endog, endog[:, 0])
    new, results = data.iloc[[7, 3, 100]].assign(b=0.1), model.fit()
    assert_close(
        results.predict(new),
        patsy.build_design_matrices([exog.design_info], new)[0] @ results.params.to_numpy(),
    )


def test_scope_is_captured_by_value(data):
    knots, outside = [-0.5, 0.5], data.c.sample(frac=1, random_state=0)  # noqa: F841

    def double(x):
        return 2 * x

    results = grf.gridge(
        "y ~ bs(a, knots=knots) + double(b) + outside + I(w - data.w.mean())", data
    ).fit()
    assert_close(results.model.exog[:, -3:], np.c_[2 * data.b, data.c, data.w - data.w.mean()])
    knots.append(1.0)
    assert_close(results.predict(data.assign(outside=data.c)[:5]), results.fittedvalues[:5])
    with pytest.raises(GRidgeError, match="no column 'outside'"):
        results.predict(data)


def test_eval_env_depth(data):
    def wrapper():
        return grf.gridge("y ~ I(a * factor)", data, eval_env=1)

    factor = 3
    assert_close(wrapper().exog[:, 1], factor * data.a)


def test_non_identifier_column_names(data):
    names = {"a": "real GDP ($)", "b": "prix_café", "c": "C", "w": "\u00b5", "firm": "I"}
    formula = "y ~ Q('real GDP ($)') + prix_café + C + C(g) + \u00b5 + I(I**2)"
    expected = grf.gridge("y ~ a + b + c + C(g) + w + I(firm**2)", data).fit()
    assert_close(grf.gridge(formula, data.rename(columns=names)).fit().params, expected.params)


@pytest.mark.parametrize(
    "term", ["center(a)", "standardize(a)", "bs(a, df=4)", "I(a > 0)", "np.where(a > 0, b, 0)"]
)
def test_transforms_vs_complete_rows(data, term):
    data.loc[5, "a"] = data.loc[6, "y"] = data.loc[7, "w"] = np.nan
    data.loc[6, ["a", "g"]] = 50, "seen only here"
    actual, expected = (
        grf.gridge(f"y ~ {term} + g", d, weights="w").fit() for d in (data, data.dropna())
    )
    pd.testing.assert_series_equal(actual.params, expected.params)
    assert list(actual.resid.index) == list(data.dropna().index)
    assert "3 with missing values" in str(actual.summary())


def test_lags_and_fills_vs_statsmodels(data):
    data.loc[5, "y"] = data.loc[9, "a"] = data.loc[20, "b"] = np.nan
    formula = "y ~ a.shift(1) + b.fillna(0)"
    actual, expected = grf.gridge(formula, data).fit(Ridge(0)), smf.ols(formula, data).fit()
    pd.testing.assert_series_equal(actual.resid, expected.resid)


def test_integer_power_vs_float(data):
    small = data.assign(year=data.year.astype("int16"))
    assert_close(grf.gridge("y ~ I(year**7)", small).exog[:, 1], data.year.astype(float) ** 7)


def test_subset_vs_filtered_frame(data):
    data = data.set_index(data.index * 2 + 1)
    mask = data.g != "east"
    expected = grf.gridge("y ~ center(a) + g", data[mask], weights="w").fit().params
    for subset in (
        mask,
        mask.to_numpy(),
        mask.astype(int),
        mask[::-1],
        data.index[mask],
        mask.astype("boolean"),
    ):
        for weights in "w", data.w[::-1], data.w.to_numpy(), data.w[mask]:
            actual = grf.gridge("y ~ center(a) + g", data, subset, weights=weights).fit().params
            pd.testing.assert_series_equal(actual, expected)


def test_zero_weights_vs_filtered_frame(data):
    data.loc[data.g == "east", "w"] = 0
    actual, expected = (
        grf.gridge("y ~ a + g", d, weights="w").fit() for d in (data, data[data.w > 0])
    )
    pd.testing.assert_series_equal(actual.bse, expected.bse)
    assert "with zero weight" in str(actual.summary())


def test_many_terms_vs_arrays():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3000))).add_prefix("x")
    fitted = grf.gridge("x0 ~ " + " + ".join(data.columns[1:300]), data).fit()
    assert_close(
        fitted.params, GRidge(data.x0, np.c_[np.ones(50), data.iloc[:, 1:300]]).fit().params
    )
    with pytest.raises(GRidgeError, match="array interface"):
        grf.gridge("x0 ~ " + " + ".join(data.columns[1:]), data)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("C(id)", "'C.id.' has 400,000 levels.*absorb"),
        ("C(id % 99):C(id % 97)", "alone has 9,602.*absorb"),
        ("C(id % 3000)", "from_chunks"),
    ],
)
def test_size_limit_raises_before_allocation(term, message):
    data = pd.DataFrame({"id": np.arange(400_000), "y": np.sin(np.arange(400_000))})
    with trace_memory() as memory, pytest.raises(GRidgeError, match=message):
        grf.gridge(f"y ~ {term}", data)
    assert memory.peak < 60e6


DATA = make_panel().assign(zero=lambda d: d.c.mask(d.index == 17, 0), one=1, empty=np.nan)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ np.log(zero)", {}, "'np.log.zero.' is inf in row 17"),
        ("np.log(zero) ~ a", {}, "inf in row 17"),
        ("y ~ center(1 / zero)", {}, "inf in row 17"),
        ("y ~ yaer", {}, "Did you mean 'year'"),
        ("y ~ id", {}, "'id' is not a column"),
        ("y ~ log(c)", {}, "np.log"),
        ("y ~ real gdp", {}, "Q."),
        ("y ~ a +", {}, "cannot be read"),
        ("a + b", {}, "needs one response"),
        ("y + a ~ b", {}, "needs one response"),
        ("y ~ y + a", {}, "also a regressor"),
        ("g ~ a", {}, "response 'g' holds text"),
        ("one ~ a", {}, "response is constant"),
        ("y ~ standardize(one)", {}, "constant"),
        ("y ~ a.mean()", {}, "one value for each"),
        ("y ~ C(g, Treatment('nowhere'))", {}, "nowhere"),
        ("y ~ C(g, levels=['east'])", {}, "has the level"),
        ("y ~ center(a) + empty", {}, "sample is empty: column 'empty' is missing"),
        ("y ~ a", {"subset": DATA.a > 99}, "sample is empty"),
        ("y ~ a", {"subset": [1, 999]}, "labels that the data lack"),
        ("y ~ a", {"subset": [3]}, "only one usable row"),
        ("y ~ a", {"weights": DATA.w * 0}, "240 have zero weights"),
        ("y ~ a", {"weights": "a"}, "not negative, but row 1"),
        ("y ~ a", {"weights": np.full(len(DATA), np.inf)}, "weights must be finite"),
        ("y ~ a", {"weights": DATA.w[1:]}, "index of weights"),
        ("y ~ a", {"weights": np.ones(3)}, "weights has 3 rows"),
        ("y ~ a", {"weights": "g"}, "holds text"),
        ("y ~ a + empty", {"missing": "raise"}, "'empty' is missing .NaN. in row 0"),
        ("y ~ a", {"missing": "omit"}, "missing cannot be"),
        ("y ~ a", {"standardize": "no"}, "standardize must be"),
        ("y ~ a + year", {"unpenalized": ["yeer"]}, "Did you mean 'year'"),
        ("y ~ a", {"absorb": ["frim"]}, "Did you mean 'firm'"),
        ("y ~ I(a * 1e200)", {}, "Change its units"),
    ],
)
def test_error_messages(formula, options, message):
    with pytest.raises(GRidgeError, match=message):
        grf.gridge(formula, DATA, **options)


def test_unknown_keyword_raises(data):
    with pytest.raises(TypeError, match="wieghts"):
        grf.gridge("y ~ a", data, wieghts="w")


@pytest.mark.parametrize(
    "term",
    [
        *("np.where(b > 0, c, a)", "lag(a)", "np.fmax(a, 0)", "g.fillna('')"),
        *("I(year.astype(str) == '2003')", "C(year // 5 * 5)", "I(c * (firm & 1))"),
        *(
            "I(c * lookup.to_numpy()[firm])",
            "firm.map(lookup)",
            "I(c / data.c.iloc[0] / len(data))",
        ),
    ],
)
def test_terms_vs_statsmodels(data, term):
    def lag(column):
        return column.shift()

    lookup = pd.Series(np.sin(np.arange(240)))  # noqa: F841
    data = data.assign(a=data.a.mask(data.b > 0), g=data.g.mask(data.b > 1)).rename(index=str)
    subset = None if "lookup" in term else data.year > 2001
    actual, expected = grf.gridge(f"y ~ {term}", data, subset), smf.ols(f"y ~ {term}", data, subset)
    assert actual.exog_names == expected.exog_names
    assert_close(actual.exog, expected.exog)


def test_reordered_term_is_aligned(data):
    shuffled = data.sample(frac=1, random_state=0)
    assert_close(grf.gridge("y ~ a.sort_index()", shuffled).exog[:, 1], shuffled.a)
    expected = data.a.shift().loc[shuffled.index].dropna()
    assert_close(grf.gridge("y ~ data.a.shift()", shuffled).exog[:, 1], expected)


def test_ambiguous_subset_raises(data):
    with pytest.raises(GRidgeError, match="either order"):
        grf.gridge("y ~ a", data, data.index[::-1], weights=data.w.to_numpy())
    with pytest.raises(GRidgeError, match="subset has 200 rows"):
        grf.gridge("y ~ a", data, np.arange(200) % 2)
