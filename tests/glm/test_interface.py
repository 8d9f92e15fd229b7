"""Input, row sources, saving and reports."""

import copy
import io
import pickle

import dask.dataframe as dd
import maketables
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from stargazer.stargazer import Stargazer
from statsmodels.iolib.summary2 import summary_col

import gridge
import gridge.formula.api as grf
from gridge import GRidgeError, GRidgeGLM, Ridge

CLUSTERS = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("share ~ center(a) + b + g", {"family": "probit", "weights": "trials", "offset": "known"}),
        ("visits ~ a + b | firm + year", {"family": "poisson", "exposure": "days"}),
    ],
)
@pytest.mark.parametrize("source", ["chunks", "dask"])
def test_parts_vs_memory(data, source, formula, options):
    frame = data.assign(visits=data.visits.where(data.firm > 1, 0)).sort_values("firm")
    expected = grf.gridge_glm(formula, frame, **options).fit(**CLUSTERS)
    if source == "chunks":
        model = GRidgeGLM.from_chunks(formula, lambda: iter([frame[:9], frame[9:]]), **options)
    else:
        model = grf.gridge_glm(formula, dd.from_pandas(frame, 2), **options)
    result = model.fit(**CLUSTERS)
    assert_allclose(result.conf_int(), expected.conf_int(), 1e-6)
    assert_allclose(result.get_margeff().margeff_se, expected.get_margeff().margeff_se, 1e-5)
    assert str(pickle.loads(pickle.dumps(result)).summary()) == str(expected.summary())


@pytest.mark.parametrize("remove_data", [False, True])
@pytest.mark.parametrize("formula", ["visits ~ a + b + g", "visits ~ a + b | year"])
def test_save_and_load_preserve_results(data, formula, remove_data):
    model = grf.gridge_glm(formula, data, family="poisson", exposure="days")
    file, expected = io.BytesIO(), model.fit()
    model.fit().save(file, remove_data=remove_data)
    loaded = gridge.load(io.BytesIO(file.getvalue()))
    assert str(loaded.summary()) == str(expected.summary())
    assert_allclose(loaded.predict(data), expected.fittedvalues)
    assert (data.b.to_numpy()[:2].tobytes() in file.getvalue()) <= (not remove_data)
    if not remove_data:
        assert_allclose(loaded.model.fit().params, expected.params)
        assert_allclose(loaded.get_prediction().se_mean, expected.get_prediction().se_mean)
        assert_allclose(loaded.get_margeff().margeff, expected.get_margeff().margeff)


def test_remove_data_preserves_maximum_likelihood(data):
    result = copy.deepcopy(grf.gridge_glm("binary ~ a + b", data).fit())
    result.remove_data()
    expected = smf.logit("binary ~ a + b", data).fit(disp=0)
    comparison = result.compare_ml()
    assert_allclose(comparison.coefficients.ml_coef, expected.params, 1e-7)
    assert_allclose(comparison.coefficients.ml_std_err, expected.bse, 1e-7)
    assert_allclose(comparison.fit.ml["deviance"], -2 * expected.llf)
    with pytest.raises(GRidgeError, match="remove_data"):
        result.predict()


def test_mutating_input_has_no_effect(data):
    x, y = sm.add_constant(data[["a", "c"]].to_numpy()), data.binary.to_numpy().copy()
    model = GRidgeGLM(y, x)
    expected = model.fit().params
    x[:, 1], y[:50] = 0.0, 1
    assert_allclose(model.fit().params, expected)


@pytest.mark.parametrize("dtype", [bool, "boolean", "Int64", "float32", "bool[pyarrow]"])
def test_boolean_outcome_dtypes(data, dtype):
    result = grf.gridge_glm("binary ~ a", data.astype({"binary": dtype})).fit(Ridge(0))
    assert_allclose(result.params, smf.logit("binary ~ a", data).fit(disp=0).params)


def test_exposure_alignment_with_missing_rows(data):
    days = data.days.mask(data.index < 5)
    result = grf.gridge_glm("visits ~ a", data, family="poisson", exposure=days[::-1]).fit()
    expected = grf.gridge_glm("visits ~ a", data[5:], family="poisson", exposure="days").fit()
    assert_allclose(result.params, expected.params)
    with pytest.raises(GRidgeError, match="Pass exposure="):
        result.predict(data)
    assert_allclose(result.predict(data, exposure=1) * data.days, expected.predict(data))


@pytest.mark.parametrize(
    ("response", "options", "message"),
    [
        ("visits", {}, "outside the Binomial family's range"),
        ("a", {"family": "poisson"}, "outside the Poisson family's range"),
        ("I(0 * binary)", {}, "is 0 in every row"),
        ("g", {}, "0 and 1"),
        ("binary", {"family": sm.families.Gamma()}, "Gamma.*not supported"),
        ("binary", {"family": sm.families.Binomial(sm.families.links.CLogLog())}, "CLogLog"),
        ("visits", {"family": sm.families.Poisson(sm.families.links.Sqrt())}, "Sqrt"),
        ("binary", {"exposure": "days"}, "needs the Poisson family"),
        ("visits", {"family": "poisson", "exposure": "binary"}, "finite and positive"),
        ("binary", {"freq_weights": "trials"}, "weights="),
        ("binary", {"absorb": "binary"}, "every outcome perfectly|constant"),
    ],
)
def test_invalid_model_arguments_raise(data, response, options, message):
    with pytest.raises(GRidgeError, match=message):
        grf.gridge_glm(f"{response} ~ b + c", data, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"maxiter": 2}, "did not converge in maxiter=2"), ({"scale": "dev"}, "scale must be")],
)
def test_invalid_fit_arguments_raise(data, options, message):
    with pytest.raises(GRidgeError, match=message):
        grf.gridge_glm("binary ~ a + b", data).fit(**options)


def test_hac_on_chunks_needs_time_order(data):
    model = GRidgeGLM.from_chunks("binary ~ a", lambda: iter([data[:99], data[99:]]))
    with pytest.raises(GRidgeError, match="time order"):
        model.fit(cov_type="HAC")


def test_table_packages(data):
    logit = grf.gridge_glm("binary ~ a + c", data).fit()
    poisson = grf.gridge_glm("visits ~ a + c | year", data, family="poisson").fit()
    tables = [
        summary_col([logit, poisson], float_format="%.3f").as_text(),
        Stargazer([logit, poisson]).render_html(),
        maketables.ETable([logit, poisson]).df.to_string(),
    ]
    for table in tables:
        assert all(f"{result.params['a']:.3f}" in table for result in (logit, poisson))
    assert isinstance(logit.summary2().tables[1], pd.DataFrame)
    assert "OLS" not in str(poisson.summary())


def test_successes_and_failures_vs_statsmodels(data):
    counts = np.rint(pd.DataFrame({"yes": data.share, "no": 1 - data.share}).mul(data.trials, 0))
    x = sm.add_constant(data[["a", "c"]])
    result = GRidgeGLM(counts, x).fit(Ridge(0))
    expected = sm.GLM(counts, x, sm.families.Binomial()).fit(tol=1e-12)
    assert_allclose(result.conf_int(), expected.conf_int(), 1e-6)
    assert_allclose(result.model.predict(result.params), expected.fittedvalues, 1e-6)


@pytest.mark.parametrize("repeat_count", [1, 2])
def test_wide_model_has_credible_intervals(repeat_count):
    x = np.random.default_rng(0).normal(size=(20, 50)).repeat(repeat_count, axis=0)
    result = GRidgeGLM(x[:, 0] > 0, sm.add_constant(x)).fit()
    assert result.inference == "posterior"
    assert np.isfinite(result.conf_int()).all(axis=None)


def test_path_refusal_names_alternative(data):
    with pytest.raises(GRidgeError, match="Ridge"):
        grf.gridge_glm("binary ~ a", data).fit().path()


def test_clustered_tests_use_cluster_df(data):
    results = grf.gridge_glm("binary ~ a + c", data).fit(
        cov_type="cluster", cov_kwds={"groups": "year"}
    )
    assert results.use_t
    assert results.f_test("a = 0, c = 0").df_denom == data.year.nunique() - 1
