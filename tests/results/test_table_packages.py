"""A column from gridge in summary_col, Stargazer and maketables."""

import copy
import pickle

import maketables
import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from stargazer.stargazer import Stargazer
from statsmodels.iolib.summary2 import summary_col

import gridge.formula.api as grf
from gridge import GRidge, Ridge
from tests.helpers import make_collinear

FORMULA = "y ~ a + b + C(g)"
STATISTICS = ["N", "r2", "adj_r2", "fvalue", "f_pvalue", "ll", "aic", "bic", "df_model", "se_type"]
RENDERERS = {
    "summary_col": lambda models: str(summary_col(models, "%.3f", stars=True)),
    "stargazer html": lambda models: Stargazer(models).render_html(),
    "stargazer latex": lambda models: Stargazer(models).render_latex(),
    "maketables": lambda models: maketables.ETable(models, model_stats=STATISTICS).df.to_string(),
}


@pytest.fixture
def panel_results(data):
    data = data.rename(columns={"firm": "firm_id"})
    return [
        smf.ols("y ~ a + b", data).fit(),
        grf.gridge("y ~ a + b", data, absorb="firm_id").fit(),
        grf.gridge("y ~ a + b", data, absorb=["firm_id", "year"]).fit(),
    ]


@pytest.mark.parametrize("renderer", RENDERERS)
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_unshrunk_table_vs_ols_table(data, renderer, cov_type):
    data.attrs["variable_labels"] = {"a": "Age", "y": "Wage"}
    options, render = {"cov_type": cov_type, "use_t": True}, RENDERERS[renderer]
    actual = grf.gridge(FORMULA, data).fit(Ridge(0), **options)
    assert render([actual]) == render([smf.ols(FORMULA, data).fit(**options)])


@pytest.mark.parametrize("renderer", RENDERERS)
def test_save_with_remove_data_preserves_table(data, renderer):
    results, render = grf.gridge(FORMULA, data, absorb="firm").fit(), RENDERERS[renderer]
    text = render([results])
    assert f"{results.params['b']:.3f}" in text
    assert f"({results.bse['b']:.3f})" in text
    results = copy.deepcopy(results)
    results.remove_data()
    assert render([pickle.loads(pickle.dumps(results))]) == text


@pytest.mark.parametrize("renderer", RENDERERS)
def test_wide_fit_renders(renderer):
    results = GRidge(*make_collinear(8, 12)).fit()
    assert f"{results.params['x3']:.3f}" in RENDERERS[renderer]([results])


@pytest.mark.parametrize("renderer", RENDERERS)
def test_iv_and_logit_columns(data, renderer):
    models = [
        grf.gridge_iv("y ~ c + [a ~ b + w]", data, absorb="firm").fit(),
        grf.gridge_glm("I(1 * (y > 1)) ~ a", data, family=sm.families.Binomial(), absorb="g").fit(),
    ]
    text = RENDERERS[renderer](models)
    assert "firm" in text
    assert all(f"({results.bse['a']:.3f})" in text for results in models)


def test_residual_standard_error_is_weighted_and_unbiased(data):
    results = grf.gridge(FORMULA, data, weights="w").fit(Ridge(500))
    expected = np.sqrt(smf.wls(FORMULA, data, weights=data.w).fit().scale)
    assert f"{expected:.3f} (df=234)" in Stargazer([results]).render_html()
    assert maketables.ETable([results], model_stats=["rmse"]).df.iloc[-1, 0] == f"{expected:.3f}"


def test_summary_col_lists_absorbed_effects(data, panel_results):
    table = summary_col(panel_results).tables[0]
    assert table.loc["firm_id FE"].tolist() == ["", "Yes", "Yes"]
    assert table.loc["year FE"].tolist() == ["", "", "Yes"]
    models = [smf.ols("y ~ a + C(year)", data).fit(), *panel_results[1:]]
    table = summary_col(models, fixed_effects=["year"], fe_absent="No").tables[0]
    assert table.loc["year FE"].tolist() == ["Yes", "No", "Yes"]


def test_stargazer_lists_absorbed_effects(panel_results):
    table = Stargazer(panel_results)
    latex = " ".join(table.render_latex().split())
    assert r"firm\_id FE & & Yes & Yes \\" in latex
    assert r"year FE & & & Yes \\" in latex
    table.show_fixed_effects = False
    assert " FE" not in table.render_latex() + Stargazer(panel_results[:1]).render_latex()


def test_stargazer_escapes_effect_names(data):
    results = grf.gridge("y ~ a", data.rename(columns={"firm": "<b>"}), absorb="<b>").fit()
    assert "&lt;b&gt; FE" in Stargazer([results]).render_html()


def test_maketables_lists_absorbed_effects(panel_results):
    effects = maketables.ETable(panel_results).df.loc["fe"]
    assert effects.index.tolist() == ["firm_id", "year"]
    assert effects.to_numpy().tolist() == [["-", "x", "x"], ["-", "-", "x"]]


def test_stargazer_shows_df_of_clustered_f_test(data):
    results = grf.gridge("y ~ a + b", data).fit(cov_type="cluster", cov_kwds={"groups": "firm"})
    html = Stargazer([results]).render_html()
    assert f"(df=2; {data.firm.nunique() - 1})" in html
    assert f"(df={len(data) - 3})" in html
