"""Release 0.1.0's files load with the numbers that it reported, and its fits can be repeated."""

import lzma
import pickle

import numpy as np
import pandas as pd
import pytest

from gridge import GRidgeError, Ridge
from gridge.priors.mixture import Hyperprior, fit_mixture
from gridge.shrinkage import components
from tests.helpers import REFERENCE, assert_close
from tests.reference.record_release import build_models, collect_outputs, list_fit_options

with lzma.open(REFERENCE / "release-format-1.pickle.xz") as file:
    RELEASE = pickle.load(file)
# Release 0.1.0's fit of "y ~ z + I(x - x.mean())", saved with and without its rows.
with lzma.open(REFERENCE / "release-format-1-centered.pickle.xz") as file:
    CENTERED = pickle.load(file)
DATA = pd.DataFrame(RELEASE["data"])
MODELS = build_models(DATA)


def assert_outputs_equal(actual, expected, rtol):
    for name, values in expected.items():
        largest = np.abs(np.nan_to_num(values, posinf=0, neginf=0)).max(initial=0)
        np.testing.assert_allclose(actual[name], values, rtol, rtol * largest / 100, err_msg=name)


@pytest.mark.parametrize("case", RELEASE["cases"], ids=str)
def test_saved_results_report_recorded_outputs(case):
    expected, with_rows, without_rows = RELEASE["cases"][case]
    loaded = pickle.loads(with_rows)
    for results in loaded, pickle.loads(pickle.dumps(loaded)):
        assert_outputs_equal(collect_outputs(results, DATA), expected, 1e-9)
    expected = {name: values for name, values in expected.items() if name != "resid"}
    assert_outputs_equal(collect_outputs(pickle.loads(without_rows), DATA), expected, 1e-9)


@pytest.mark.parametrize("name", RELEASE["models"])
def test_saved_models_can_be_fitted(name):
    model = pickle.loads(RELEASE["models"][name])
    assert_close(model.fit(Ridge(2.5)).params, RELEASE["cases"][name, "Ridge(k=2.5)"][0]["params"])
    assert_close(model.fit().params, MODELS[name].fit().params, 1e-7)


@pytest.mark.parametrize(
    "case",
    [case for case in RELEASE["cases"] if not case[1].startswith(("Adaptive", "default"))],
    ids=str,
)
def test_new_fits_reproduce_recorded_outputs(case, monkeypatch):
    # weighted_mse, and the posterior along unspanned directions, depend on the hyperprior.
    hyperprior = Hyperprior((1, 2), (1, 1), (1, 0.25))
    monkeypatch.setattr(components, "fit_mixture", lambda *a: fit_mixture(*a[:5], hyperprior))
    model_name, option_name = case
    options, expected = list_fit_options(model_name)[option_name], RELEASE["cases"][case][0]
    saved = pickle.loads(RELEASE["cases"][case][2])
    results = MODELS[model_name].fit(
        **options | {"inference": saved.inference, "use_t": saved.use_t}, robust_shrinkage=True
    )
    actual = collect_outputs(results, DATA)
    if saved.inference == "exact":
        actual["bse"] = results.sampling_se
        with_bias = ("cov_params", "compare_ols", "get_prediction")
        expected = {name: values for name, values in expected.items() if name not in with_bias}
    assert_outputs_equal(actual, expected, 1e-6)


@pytest.mark.parametrize("has_rows", [True, False])
def test_format_1_does_not_recompute_summaries_on_new_rows(has_rows):
    expected, with_rows, without_rows = CENTERED["fitted"], *CENTERED["files"]
    results, data = pickle.loads(with_rows if has_rows else without_rows), CENTERED["data"]
    with pytest.raises(GRidgeError, match="depends on other rows"):
        results.predict({name: values[3:6] for name, values in data.items()})
    if has_rows:
        assert_close(results.predict(data), expected)
