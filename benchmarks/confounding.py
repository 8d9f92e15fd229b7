"""An unpenalised treatment among many controls: its error, and the coverage of its interval."""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd

from gridge import GRidge, Ridge

EFFECT = 0.5


class Setting(NamedTuple):
    """AR(1) controls, and unit noise in the equations of the treatment and the outcome."""

    row_count: int
    control_count: int
    correlation: float
    treatment_r_squared: float
    outcome_r_squared: float
    slopes: str  # "1/j²" or "normal" in both equations, or "independent" normal ones
    cluster_count: int = 0  # half of the variance of each control and error is the cluster's
    cov_type: str = "nonrobust"


SETTINGS = [
    Setting(100, 50, 0.5, 0.8, 0.5, "1/j²"),
    Setting(100, 80, 0.5, 0.8, 0.8, "1/j²"),
    Setting(100, 50, 0.9, 0.9, 0.8, "normal"),
    Setting(100, 50, 0, 0.5, 0.5, "normal"),
    Setting(100, 80, 0, 0.9, 0.5, "normal"),
    Setting(100, 80, 0.9, 0.5, 0.5, "independent"),
    Setting(500, 100, 0.5, 0.9, 0.2, "normal"),
    Setting(100, 150, 0.5, 0.8, 0.5, "1/j²"),
    Setting(100, 150, 0.9, 0.8, 0.5, "normal"),
    Setting(100, 150, 0.9, 0.5, 0.5, "independent"),
    Setting(100, 150, 0, 0.8, 0.8, "normal"),
    Setting(100, 400, 0.5, 0.8, 0.8, "normal"),
    Setting(200, 50, 0.5, 0.8, 0.5, "1/j²", 40, "cluster"),
    Setting(200, 50, 0.5, 0.8, 0.5, "1/j²", 40, "cluster-crv3"),
    Setting(200, 50, 0.9, 0.9, 0.8, "normal", 10, "cluster"),
    Setting(200, 50, 0.9, 0.9, 0.8, "normal", 10, "cluster-crv3"),
]


def draw_sample(setting, rng):
    """The outcome, the design [constant, treatment, controls], and each row's cluster."""
    row_count, control_count = setting.row_count, setting.control_count
    lags = np.arange(control_count)
    root = np.linalg.cholesky(float(setting.correlation) ** np.abs(lags[:, None] - lags))
    shocks = rng.normal(size=(row_count, control_count + 2))
    clusters = np.arange(row_count) % max(setting.cluster_count, 1)
    if setting.cluster_count:
        shared = rng.normal(size=(setting.cluster_count, control_count + 2))
        shocks = (shocks + shared[clusters]) / np.sqrt(2)
    controls = shocks[:, 2:] @ root.T
    slopes = rng.normal(size=(2, control_count))
    if setting.slopes != "independent":
        slopes[:] = slopes[0] if setting.slopes == "normal" else 1 / (lags + 1) ** 2
    r_squared = np.array([setting.treatment_r_squared, setting.outcome_r_squared])
    sizes = np.sqrt(r_squared / (1 - r_squared)) / np.linalg.norm(slopes @ root, axis=1)
    treatment, outcome = (controls @ slopes.T * sizes + shocks[:, :2]).T
    exog = np.column_stack([np.ones(row_count), treatment, controls])
    return outcome + EFFECT * treatment, exog, clusters


def simulate_setting(setting, replicate_count, rng):
    records = []
    for _ in range(replicate_count):
        outcome, exog, clusters = draw_sample(setting, rng)
        model, options = GRidge(outcome, exog, unpenalized=["x1"]), {}
        if setting.cluster_count:
            options = {"cov_type": setting.cov_type, "cov_kwds": {"groups": clusters}}
        fits = {"gridge": model.fit(**options)}
        if fits["gridge"].df_resid:
            fits["OLS"] = model.fit(Ridge(0), **options)
        for name, results in fits.items():
            lower, upper = results.conf_int().loc["x1"]
            error = results.params["x1"] - EFFECT
            records.append([name, error, error**2, lower <= EFFECT <= upper, upper - lower])
    frame = pd.DataFrame(records, columns=["name", "bias", "mse", "coverage", "width"])
    subject, ols = frame.groupby("name").mean().reindex(["gridge", "OLS"]).itertuples()
    return {
        "Bias": subject.bias,
        "MSE / OLS's": subject.mse / ols.mse,
        "Width / OLS's": subject.width / ols.width,
        "Coverage": subject.coverage,
        "OLS coverage": ols.coverage,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    labels = [", ".join(map(str, row if row.cluster_count else row[:-2])) for row in SETTINGS]
    table = pd.DataFrame(
        [simulate_setting(setting, options.replicates, rng) for setting in SETTINGS],
        pd.Index(labels, name="n, p, correlation, both R², slopes, clusters"),
    )
    print(
        table.astype(object).where(table.notna(), None).to_markdown(tablefmt="rst", floatfmt=".2f")
    )


if __name__ == "__main__":
    main()
