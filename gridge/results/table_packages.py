"""Tell Stargazer and maketables about gridge's results, if and when the user imports them.

Both already read results as statsmodels' own. That would leave out the absorbed effects, and
Stargazer would divide the shrunk residuals by least squares' degrees of freedom.
"""

import html
from typing import Any

import numpy as np
from wrapt import when_imported

from gridge.report.tables import escape_latex
from gridge.results.adapters import AdaptingWrapper


def _compute_residual_deviation(results: Any) -> float | None:
    variance = getattr(results, "mse_resid", None)
    return None if variance is None else float(np.sqrt(variance))


def _get_f_test_df(results: Any) -> dict[str, float]:
    if not hasattr(results, "fvalue"):
        return {}
    test = results._run_overall_test()
    return {"degree_freedom": test.df_num, "degree_freedom_resid": test.df_denom}


@when_imported("stargazer.stargazer")
def _register_with_stargazer(stargazer: Any) -> None:
    from stargazer.translators.statsmodels import statsmodels_map

    stargazer.Stargazer.show_fixed_effects = True
    # The class lists all rows that a table can have, and omits those with no value in any column.
    rows = stargazer.Stargazer._auto_stats

    # Stargazer has one residual df for two rows, but a clustered F test has its own.
    renderer = stargazer.Renderer
    generate_f_statistic = renderer._generate_f_statistic
    renderer._generate_f_statistic = lambda self, data: generate_f_statistic(
        self, data | data.get("f_test_df", {})
    )

    def extract_model_data(results: Any) -> dict[str, Any]:
        limits = results.conf_int()
        effects = {f"{name} FE": "Yes" for name in results._absorbed_names}
        for key in effects:
            if all(key != row[1] for row in rows):
                label = stargazer.Label({"LaTeX": escape_latex(key), "html": html.escape(key)})
                index = sum(row[0] == "fixed_effects" for row in rows)
                rows.insert(index, ("fixed_effects", key, label))
        return {
            **{key: getattr(results, name, None) for key, name in statsmodels_map.items()},
            **effects,
            "dependent_variable": results.model.endog_names,
            "cov_names": limits.index.to_numpy(),
            "conf_int_low_values": limits[0],
            "conf_int_high_values": limits[1],
            "resid_std_err": _compute_residual_deviation(results),
            "f_test_df": _get_f_test_df(results),
            "within_r2": getattr(results, "rsquared_within", None),
        }

    stargazer.register_class(AdaptingWrapper, extract_model_data)


@when_imported("maketables.extractors")
def _register_with_maketables(extractors: Any) -> None:
    class GRidgeExtractor(extractors.StatsmodelsExtractor):
        STAT_MAP = extractors.StatsmodelsExtractor.STAT_MAP | {
            "r2_within": "rsquared_within",
            "rmse": _compute_residual_deviation,
        }

        def can_handle(self, model: Any) -> bool:
            return isinstance(model, AdaptingWrapper)

        def fixef_string(self, model: Any) -> str | None:
            return "+".join(model._absorbed_names) or None

        def default_stat_keys(self, model: Any) -> list[str] | None:
            return ["N", "pseudo_r2", "ll"] if hasattr(model, "prsquared") else None

    # register_extractor and the plug-in attributes both rank after the extractor for statsmodels,
    # which accepts any object with params, bse and pvalues.
    extractors._EXTRACTOR_REGISTRY.insert(0, GRidgeExtractor())
