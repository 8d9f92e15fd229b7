"""Squared error relative to least squares' on samples from real populations."""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ARDRegression, BayesianRidge, ElasticNetCV

from benchmarks.accuracy import compute_geometric_mean, fit_ridge_cv
from benchmarks.populations import DEVELOPMENT, HELD_OUT, MAIN, ROWS_PER_COLUMN, load_population
from gridge import GRidge

GROUPS = {"Main": MAIN, "Development": DEVELOPMENT, "Held out": HELD_OUT}
PEERS = {
    "RidgeCV": fit_ridge_cv,
    "BayesianRidge": lambda x, y: BayesianRidge().fit(x, y),
    "ARDRegression": lambda x, y: ARDRegression().fit(x, y),
    "ElasticNetCV": lambda x, y: ElasticNetCV().fit(x, y),
}


def fit_peer(fit, endog, exog):
    """The coefficients, constant first, of a peer that is given standardised data."""
    means, deviations = exog[:, 1:].mean(axis=0), exog[:, 1:].std(axis=0)
    model = fit((exog[:, 1:] - means) / deviations, (endog - endog.mean()) / endog.std())
    slopes = model.coef_ * endog.std() / deviations
    return np.append(endog.mean() - means @ slopes, slopes)


def score_cell(population, rows_per_column, replicates, rng, peers):
    """Each estimator's summed squared error over least squares', for slopes and fitted values."""
    estimates = {name: [] for name in ("OLS", "gridge", *peers)}
    norms = np.linalg.norm(population.exog, axis=0)
    for _ in range(replicates):
        indices = population.draw_indices(rows_per_column, rng)
        endog, exog = population.endog[indices], population.exog[indices]
        estimates["OLS"].append(np.linalg.lstsq(exog / norms, endog)[0] / norms)
        model = GRidge.from_formula(population.formula, population.data.iloc[indices])
        estimates["gridge"].append(model.fit().params.to_numpy())
        for name in peers:
            estimates[name].append(fit_peer(PEERS[name], endog, exog))
    root, losses = np.linalg.qr(population.exog, mode="r"), {}
    for name, params in estimates.items():
        errors = np.array(params) - population.params
        losses[name] = {
            "slopes": np.sum((errors * population.exog.std(axis=0)) ** 2),
            "fitted": np.sum((errors @ root.T) ** 2),
        }
    losses = pd.DataFrame(losses)
    return losses.div(losses.pop("OLS"), axis=0)


def report_group(title, names, replicates, rng, peers):
    cells = {
        (population.name, count): score_cell(population, count, replicates, rng, peers)
        for population in map(load_population, names)
        for count in ROWS_PER_COLUMN
    }
    cells = pd.concat(cells, names=["population", "rows_per_column", "loss"])
    slopes, fitted = cells.xs("slopes", level="loss"), cells.xs("fitted", level="loss")
    table = pd.DataFrame(
        {
            "slopes": compute_geometric_mean(slopes),
            "fitted": compute_geometric_mean(fitted),
            "worst cell": slopes.max(),
            f"cells lost of {len(slopes)}": (slopes > 1).sum(),
        }
    )
    for loss in "slopes", "fitted":
        table[f"gridge over it, {loss}"] = table[loss]["gridge"] / table[loss]
    print(f"\n{title}\n{table.round(3).to_string()}")
    by_size = slopes.groupby(level="rows_per_column").apply(compute_geometric_mean)
    print(f"{by_size.round(3)}\n{slopes.nlargest(4, 'gridge').round(2)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--groups", nargs="*", default=list(GROUPS), choices=list(GROUPS))
    parser.add_argument("--peers", nargs="*", default=list(PEERS), choices=list(PEERS))
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    for title in options.groups:
        rng = np.random.default_rng(options.seed)
        report_group(title, GROUPS[title], options.replicates, rng, options.peers)


if __name__ == "__main__":
    main()
