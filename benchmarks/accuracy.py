"""Squared error of every rule and of scikit-learn's estimators, relative to least squares."""

import argparse

import numpy as np
import pandas as pd
from sklearn.linear_model import BayesianRidge, RidgeCV

from benchmarks.designs import CELLS, MAIN, OTHERS, Design
from gridge import Adaptive, Explicit, GRidge, HoerlKennard, Laplace, Ridge

DEFAULT = repr(Adaptive())
RULES = {
    repr(rule): rule for rule in (Adaptive(), Explicit(), Explicit(8, 1), HoerlKennard(), Laplace())
}
RULES |= {f"Ridge({k!r})": Ridge(k) for k in ("gcv", "loo", "reml", "hkb", "lw", "kibria")}


def fit_ridge_cv(x, y):
    """RidgeCV with 60 penalties that span the spectrum; y may hold several responses."""
    squares = np.linalg.svd(x - x.mean(axis=0), compute_uv=False)[: len(x) - 1] ** 2
    return RidgeCV(
        np.geomspace(squares[-1] / 1000, squares[0] * 1000, 60), alpha_per_target=True
    ).fit(x, y)


def score_cell(design, kind, r_squared, replicates, rng, rules):
    """Each estimator's summed squared error over least squares', for slopes and fitted values."""
    x = design.regressors
    truths = np.array([design.draw_slopes(kind, r_squared, rng) for _ in range(replicates)])
    responses = np.array([design.draw_response(truth, rng) for truth in truths])
    models = [GRidge(y, design.exog) for y in responses]

    ols = np.linalg.lstsq(x, responses.T, rcond=None)[0].T
    theta_squared = (truths @ design.eigenvectors) ** 2 * design.eigenvalues
    oracle = ols @ design.eigenvectors * theta_squared / (1 + theta_squared) @ design.eigenvectors.T
    estimates = {
        "OLS": ols,
        **{
            name: [m.fit(rule).params.to_numpy()[1:] for m in models]
            for name, rule in rules.items()
        },
        "RidgeCV": fit_ridge_cv(x, responses.T).coef_,
        "BayesianRidge": [BayesianRidge().fit(x, y).coef_ for y in responses],
        "Oracle": oracle,
    }
    errors = pd.DataFrame(
        {
            name: {
                "slopes": np.sum((estimate - truths) ** 2),
                "fitted": np.sum(((estimate - truths) @ x.T) ** 2),
            }
            for name, estimate in estimates.items()
        }
    )
    return errors.div(errors["OLS"], axis=0)


def score_designs(names, replicates, rng, rules):
    designs = [Design.load(name) for name in names]
    cells = {
        (design.name, kind, r_squared or 0): score_cell(
            design, kind, r_squared, replicates, rng, rules
        )
        for design in designs
        for kind, r_squared in CELLS
    }
    return pd.concat(cells, names=["design", "kind", "r_squared", "loss"])


def compute_geometric_mean(frame):
    return np.exp(np.log(frame).mean())


def report_scores(title, cells):
    slopes, fitted = cells.xs("slopes", level="loss"), cells.xs("fitted", level="loss")
    table = pd.DataFrame(
        {
            "slopes": compute_geometric_mean(slopes),
            "worst slopes": slopes.max(),
            "fitted": compute_geometric_mean(fitted),
            "worst fitted": fitted.max(),
        }
    )
    print(f"\n{title}\n{table.round(3).to_string()}")
    for peer in "RidgeCV", "BayesianRidge":
        ratio = table.loc[DEFAULT] / table.loc[peer]
        print(f"Default over {peer}: slopes {ratio['slopes']:.3f}, fitted {ratio['fitted']:.3f}")
    shown = slopes[[DEFAULT, "RidgeCV", "BayesianRidge"]]
    for level in "kind", "design":
        print(shown.groupby(level=level).apply(compute_geometric_mean).round(3))
    print(f"\nThe default's worst cells\n{shown.nlargest(5, DEFAULT).round(2)}")
    print(f"Cells where it loses to OLS: {(shown[DEFAULT] > 1).sum()} of {len(shown)}")
    print(
        f"Cells where it loses to RidgeCV: {(shown[DEFAULT] > shown['RidgeCV']).sum()}", flush=True
    )


def compute_test_error_ratio(rows, columns, correlation, nonzero, r_squared, replicates, rng):
    """The default's expected test error over RidgeCV's, for Gaussian AR(1) regressors."""
    covariance = correlation ** np.abs(np.subtract.outer(*[np.arange(columns)] * 2))
    root, totals = np.linalg.cholesky(covariance), np.zeros(2)
    for _ in range(replicates):
        slopes = rng.normal(size=columns) * (rng.permutation(columns) < nonzero)
        slopes *= np.sqrt(r_squared / (1 - r_squared) / (slopes @ covariance @ slopes))
        x = rng.normal(size=(rows, columns)) @ root.T
        y = x @ slopes + rng.normal(size=rows)
        peer = fit_ridge_cv(x / x.std(axis=0), y)
        params = GRidge(y, np.column_stack([np.ones(rows), x])).fit().params.to_numpy()
        for index, estimate in enumerate(
            [params, np.r_[peer.intercept_, peer.coef_ / x.std(axis=0)]]
        ):
            gap = estimate[1:] - slopes
            totals[index] += 1 + estimate[0] ** 2 + gap @ covariance @ gap
    return totals[0] / totals[1]


def report_wide(replicates, rng):
    print("\nTest error over RidgeCV's, in 12 cells each")
    for rows, columns in (50, 45), (50, 48), (40, 120):
        ratios = pd.Series(
            compute_test_error_ratio(
                rows, columns, correlation, nonzero, r_squared, replicates, rng
            )
            for correlation in (0.0, 0.7)
            for nonzero in (2, columns)
            for r_squared in (0.3, 0.7, 0.95)
        )
        mean = compute_geometric_mean(ratios)
        print(f"n = {rows}, p = {columns}: {mean:.3f}, worst {ratios.max():.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    report_scores("Main designs", score_designs(MAIN, options.replicates, rng, RULES))
    report_scores(
        "Other designs", score_designs(OTHERS, options.replicates, rng, {DEFAULT: Adaptive()})
    )
    report_wide(options.replicates, rng)


if __name__ == "__main__":
    main()
