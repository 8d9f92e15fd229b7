"""What cannot be tested gets NaN and a note; the rest is tested as if it stood alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import gridge.formula.api as grf
from gridge import Adaptive, GRidge, Ridge
from tests.helpers import REFERENCE, assert_close

PANEL = pd.read_csv(REFERENCE / "panel_data.csv")
RULES = pytest.mark.parametrize("rule", [Ridge(0), Adaptive()], ids=repr)
CLUSTER_TYPES = pytest.mark.parametrize("cov_type", ["cluster", "cluster-crv3", "cluster-cr2"])


def format_summary(results):
    return " ".join(str(results.summary()).split())


def assert_untestable(results, names, reason):
    """Exactly the coefficients in ``names`` have no inference, also after saving."""
    for each in results, pickle.loads(pickle.dumps(results)):
        table = pd.concat([each.bse, each.tvalues, each.pvalues, each.conf_int()], axis=1)
        assert table.loc[names].isna().all(axis=None)
        assert np.isfinite(table.drop(names)).all(axis=None)
    assert np.isfinite(results.params).all()
    assert results.cov_params()[names].isna().all(axis=None)
    assert reason in format_summary(results)
    restriction = 1.0 * (results.params.index == names[0])
    for test in results.t_test(restriction), results.f_test(restriction):
        assert np.isnan(test.pvalue)
        assert reason in str(test)


@RULES
@CLUSTER_TYPES
def test_two_clusters_with_two_way_effects(rule, cov_type):
    data = {
        "g": list("AAABBB"),
        "t": [1, 2, 3] * 2,
        "x": [1, 4, 2, 3, 1, 5],
        "y": [2, 1, 4, 3, 3, 1],
    }
    results = grf.gridge("y ~ x | g + t", data).fit(
        rule, cov_type=cov_type, cov_kwds={"groups": "g"}
    )
    assert_untestable(results, ["x"], "identically 0")


@RULES
@pytest.mark.parametrize("cov_type", ["HC0", "HC1", "HC2", "HC3", "HAC"])
def test_dummy_for_one_row(rule, cov_type):
    data = pd.DataFrame({"x": range(1, 7), "d": [0, 0, 0, 1, 0, 0], "y": [1, 3, 2, 7, 4, 6]})
    results = grf.gridge("y ~ x + d", data).fit(rule, cov_type=cov_type)
    assert_untestable(results, ["d"], "leverage 1")
    assert results.get_prediction().summary_frame().mean_ci_lower.isna().tolist() == list(
        data.d == 1
    )
    terms = results.wald_test_terms()
    assert terms.table.pvalue.isna().tolist() == [False, False, True]
    assert "No test for 'd'" in str(terms)
    if cov_type in ("HC0", "HC2", "HC3") and rule == Ridge(0):
        assert_close(results.bse[:2], smf.ols("y ~ x", data.drop(3)).fit(cov_type=cov_type).bse)


@pytest.mark.parametrize("cov_type", ["HC1", "HC3"])
@pytest.mark.parametrize("absorb", ["firm", "firm + year"])
def test_dummy_for_one_row_with_absorbed_effects(cov_type, absorb):
    model = grf.gridge(f"y ~ x + d | {absorb}", PANEL.assign(d=1 * (PANEL.index == 5)), weights="w")
    assert_untestable(model.fit(cov_type=cov_type), ["d"], "leverage 1")


def test_predictions_with_unit_leverage_row_vs_statsmodels():
    data = PANEL.assign(d=1 * (PANEL.index == 5))
    actual = grf.gridge("y ~ x + d | firm + year", data).fit(Ridge(0), cov_type="HC1")
    expected = smf.ols("y ~ x + d + C(firm) + C(year)", data).fit(cov_type="HC1")
    assert_close(*(each.get_prediction(data.drop(5)).se_mean for each in (actual, expected)))


def test_incidental_zero_residual_is_testable():
    data = {"g": list("AAABBB"), "x": [-1, 0, 1, -1, 0, 1], "y": [-1, 1, 0, 0, -2, 2]}
    results = grf.gridge("y ~ x | g", data).fit(Ridge(0), cov_type="HC0")
    assert_close(
        results.bse, smf.ols("y ~ x + g", pd.DataFrame(data)).fit(cov_type="HC0").bse[["x"]]
    )


@CLUSTER_TYPES
@pytest.mark.parametrize("effects", ["| firm + year", "+ C(year) | firm", "| year", ""])
def test_single_treated_cluster(cov_type, effects):
    data = PANEL.assign(d=1 * ((PANEL.state == 6) & (PANEL.year > 2005)))
    formula, options = (
        f"y ~ x + d {effects}",
        {"cov_type": cov_type, "cov_kwds": {"groups": "state"}},
    )
    chunked = GRidge.from_chunks(formula, lambda: [data[:99], data[99:]], weights="w")
    for model in grf.gridge(formula, data, weights="w"), chunked:
        assert_untestable(model.fit(**options), ["d"], "within a single cluster")
    data["d"] += (data.state == 5) & (data.year > 2005)
    assert np.isfinite(grf.gridge(formula, data).fit(**options).pvalues).all()


@pytest.mark.parametrize(
    ("cov_type", "keywords", "reason"),
    [
        ("cluster", {"groups": "year", "use_correction": False}, "single cluster"),
        ("cluster", {"groups": ["firm", "year"], "use_correction": False}, "single cluster"),
        ("cluster-cr2", {"groups": "year"}, "single cluster"),
        ("hac-groupsum", {"time": "year", "use_correction": False}, "single period"),
    ],
)
def test_dummies_of_clusters_vs_absorbed_effects(cov_type, keywords, reason):
    dummies, absorbed = (
        grf.gridge(formula, PANEL).fit(Ridge(0), cov_type=cov_type, cov_kwds=keywords)
        for formula in ("y ~ x + z + C(year)", "y ~ x + z | year")
    )
    assert_untestable(dummies, list(dummies.params.index[:-2]), reason)
    assert_close(dummies.pvalues[-2:], absorbed.pvalues, 1e-7)


@pytest.mark.parametrize("effects", ["+ C(year)", "| year"])
def test_cr2_with_many_dummies_vs_absorbed_effects(effects):
    options = {"cov_type": "cluster-cr2", "cov_kwds": {"groups": "firm"}}
    dummies = grf.gridge(f"y ~ C(firm) + x + z {effects}", PANEL).fit(Ridge(0), **options)
    absorbed = grf.gridge("y ~ x + z | firm + year", PANEL).fit(Ridge(0), **options)
    assert_close(dummies.pvalues[-2:], absorbed.pvalues, 1e-7)
    assert_close(dummies.f_test("x, z").pvalue, absorbed.f_test("x, z").pvalue, 1e-7)


def test_cr2_with_no_testable_column():
    model = grf.gridge("y ~ C(g)", PANEL.assign(g=PANEL.index % 40))
    assert model.fit(cov_type="cluster-cr2", cov_kwds={"groups": "g"}).pvalues.isna().all()


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10_000))
def test_untestable_vs_unidentified_without_a_cluster(seed):
    rng = np.random.default_rng(seed)
    groups = np.arange(40) % 5
    exog = rng.normal(size=(40, 5)) * (rng.random((5, 5)) < 0.4)[groups]
    exog = (exog + np.eye(40, 5)) @ (np.eye(5) + np.triu(rng.random((5, 5)) < 0.2, 1))
    exog *= 10.0 ** rng.integers(-4, 5, 5)
    expected = np.zeros(5, bool)
    for cluster in range(5):
        other_rows = (exog / np.linalg.norm(exog, axis=0))[groups != cluster]
        expected |= np.diag(np.linalg.pinv(other_rows, 1e-10) @ other_rows) < 1 - 1e-8
    model = GRidge(rng.normal(size=40), exog)
    for cov_type in "cluster", "cluster-cr2":
        results = model.fit(Ridge(0), cov_type=cov_type, cov_kwds={"groups": groups})
        assert np.isnan(results.bse).tolist() == expected.tolist()


@RULES
def test_zero_variance_of_a_constant_group(rule):
    data = {"g": list("AAAABBBB"), "y": [0.1, 0.1, 0.1, 0.1, 0, 1, 1, 0]}
    results = grf.gridge("y ~ g", data).fit(rule, cov_type="HC1")
    assert_untestable(results, ["Intercept"], "robust variance of 0")


def test_two_way_covariance_is_positive_and_unit_invariant():
    data = pd.DataFrame(
        {
            "x": [6, 8, 8, 5, 8, 8, 8, 1, 4, 5, 3, 4, 6, 7, 5, 2],
            "z": [6, 7, 2, 5, 3, 8, 1, 4, 8, 4, 2, 7, 8, 8, 8, 3],
            "y": [6, 8, 5, 8, 5, 2, 4, 5, 3, 6, 4, 8, 2, 6, 1, 2],
        }
    )
    options = {"cov_type": "cluster", "cov_kwds": {"groups": np.c_[np.divmod(data.index, 4)]}}
    assert np.linalg.eigvalsh(smf.ols("y ~ x + z", data).fit(**options).cov_params())[0] < 0
    results, rescaled = (
        grf.gridge(formula, data).fit(Ridge(0), **options)
        for formula in ("y ~ x + z", "y ~ I(1e6 * x + 3e6) + z")
    )
    covariance, slopes = results.cov_params().to_numpy(), results.params.to_numpy()[1:]
    assert np.linalg.eigvalsh(covariance)[0] > 0
    statistic = results.wald_test("x, z", use_f=False).statistic
    assert_close(statistic, slopes @ np.linalg.solve(covariance[1:, 1:], slopes))
    assert statistic >= (results.tvalues[1:] ** 2).max()
    assert_close(rescaled.tvalues[1:], results.tvalues[1:])
    assert "negative eigenvalue" in format_summary(results)


@pytest.mark.parametrize("unpenalized", [None, ["a", "b", "a:b"]])
def test_term_with_an_empty_cell(unpenalized):
    data = {"a": list("AAAABBBBCC"), "b": list("ppqqppqqpp"), "y": [1, 2, 3, 4, 2, 3, 9, 10, 5, 6]}
    terms = grf.gridge("y ~ a * b", data, unpenalized=unpenalized).fit().wald_test_terms()
    assert_close(terms.table.loc["a:b"], [25, stats.f.sf(25, 1, 5), 1, 5])
    assert "Only part of 'a:b' is tested" in str(terms)


@pytest.mark.parametrize(
    ("term", "others", "unpenalized"),
    [
        ("C(state)", "x + state_weight", None),
        ("C(state, Sum)", "x + I(1e6 * state_weight)", ["C(state, Sum)"]),
        ("C(firm)", "x + C(state)", ["C(firm)", "C(state)"]),
        ("C(year, Poly)", "x + year + I(year**2)", None),
    ],
)
def test_partly_identified_term_vs_nested_models(term, others, unpenalized):
    results = grf.gridge(
        f"y ~ {term} + {others}", PANEL.assign(year=PANEL.year - 2000), unpenalized=unpenalized
    ).fit()
    full, reduced = (
        grf.gridge(f"y ~ {columns}", PANEL.assign(year=PANEL.year - 2000)).fit(Ridge(0))
        for columns in (f"{term} + {others}", others)
    )
    count = reduced.df_resid - full.df_resid
    fvalue = (np.sum(reduced.resid**2) - np.sum(full.resid**2)) / count / full.scale
    row = results.wald_test_terms().table.loc[term]
    assert_close(row[["statistic", "df_constraint"]], [fvalue, count], 1e-7)


def test_term_test_excludes_singleton_level():
    data = PANEL.assign(state=PANEL.state.mask(PANEL.index == 0, -1))
    actual = grf.gridge("y ~ x + C(state)", data).fit(cov_type="HC3").wald_test_terms()
    expected = smf.ols("y ~ x + C(state)", data[1:]).fit(cov_type="HC3", use_t=True)
    assert_close(actual.table[1:], expected.wald_test_terms(scalar=True).table[1:], 1e-7)


def test_term_with_too_few_clusters_preserves_other_tests():
    options = {"cov_type": "cluster", "cov_kwds": {"groups": "state"}}
    terms = grf.gridge("y ~ x + C(year)", PANEL).fit(**options).wald_test_terms()
    assert terms.table.pvalue.isna().tolist() == [False, True, False]
    assert "fewer clusters than restrictions" in str(terms)


def test_term_tests_accept_generators():
    results = grf.gridge("y ~ x + z", PANEL).fit()
    table = results.wald_test_terms(
        extra_constraints=(pair for pair in [("tie", "x = z")]), combine_terms=iter(["z"])
    ).table
    assert list(table.index) == ["Intercept", "x", "z", "z", "tie"]
    assert_close(table.statistic["tie"], results.f_test("x = z").fvalue)
