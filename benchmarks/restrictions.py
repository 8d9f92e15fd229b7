"""What shrink_toward gains where the theory is true, and loses where it is false."""

import argparse

import numpy as np
import pandas as pd
from scipy import linalg

from gridge import GRidge, Ridge, Smooth

ROW_COUNT = 100
LAG_COUNT = 16
LAGS = np.arange(LAG_COUNT)
LAG_SHAPES = {
    "linear decline": 1 - LAGS / LAG_COUNT,
    "geometric decline": 0.8**LAGS,
    "hump": np.sin(np.pi * (LAGS + 0.5) / LAG_COUNT),
    "false: one spike": 1.0 * (LAGS == 3),
    "false: alternating": 0.5 * (-1.0) ** LAGS,
}


def draw_regressors(count, correlation, rng):
    root = np.linalg.cholesky(linalg.toeplitz(correlation ** np.arange(count)))
    return np.column_stack([np.ones(ROW_COUNT), rng.normal(size=(ROW_COUNT, count)) @ root.T])


def compare_errors(exog, truth, shrink_toward, matrix, replicates, rng):
    """The squared error of ``matrix`` times the coefficients, over the default's and over OLS's."""
    errors = np.zeros(3)
    for _ in range(replicates):
        model = GRidge(exog @ truth + rng.normal(size=len(exog)), exog)
        fits = model.fit(shrink_toward=shrink_toward), model.fit(), model.fit(Ridge(0))
        errors += [np.sum((matrix @ (fit.params.to_numpy() - truth)) ** 2) for fit in fits]
    return {"over the default": errors[0] / errors[1], "over OLS": errors[0] / errors[2]}


def score_lags(replicates, rng):
    smooth, matrix = Smooth(range(1, LAG_COUNT + 1)), np.eye(LAG_COUNT + 1)[1:]
    return {
        (name, correlation): compare_errors(
            draw_regressors(LAG_COUNT, correlation, rng),
            np.append(0, shape / 2),
            smooth,
            matrix,
            replicates,
            rng,
        )
        for name, shape in LAG_SHAPES.items()
        for correlation in (0.5, 0.9)
    }


def score_sums(replicates, rng):
    """Two slopes that sum to 1, or miss it by some of OLS's standard errors."""
    scores = {}
    for count, correlation in (2, 0.9), (6, 0.5):
        exog, row = draw_regressors(count, correlation, rng), np.zeros((1, count + 1))
        row[0, 1:3] = 1
        error = np.sqrt(row @ np.linalg.solve(exog.T @ exog, row.T)).item()
        for distance in 0, 1, 2, 2.5, 3, 4, 6, 20:
            truth = np.r_[0, 0.3 + distance * error, 0.7, rng.normal(size=count - 2) / 4]
            scores[count, distance] = compare_errors(exog, truth, (row, 1), row, replicates, rng)
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=500)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    print("Smooth lags, by shape and autocorrelation")
    print(pd.DataFrame(score_lags(options.replicates // 5, rng)).T.round(2))
    print("\nA sum, by the number of slopes and the distance from the truth")
    print(pd.DataFrame(score_sums(options.replicates, rng)).T.round(2))


if __name__ == "__main__":
    main()
