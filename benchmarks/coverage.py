"""Coverage and width of 95% intervals: for fixed truths, on real populations, and for forecasts."""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

import gridge.formula.api as grf
from benchmarks import populations
from benchmarks.designs import MAIN, Design
from gridge import GRidge, Ridge

# The last two are hostile to the learnt prior. A spike is one slope alone, of the given t ratio.
TRUTHS = [("real", None), ("dense", 0.7), ("sparse", 0.7), ("factor", 0.7), ("weak", 0.7)]
TRUTHS += [("spike", 2.5)]
FORECAST_SHAPES = [(30, 10), (30, 25), (30, 28), (30, 29), (30, 60), (100, 95), (100, 110)]
NEW_ROW_COUNT = 100


def print_table(title, table):
    print(f"\n{title}\n\n{table.to_markdown(tablefmt='rst', floatfmt='.3f')}")


def flag_covered(limits, values):
    return (limits[..., 0] <= values) & (values <= limits[..., 1])


def compute_width(limits):
    return limits[..., 1] - limits[..., 0]


def draw_truth(design, kind, size, rng):
    if kind != "spike":
        return design.draw_slopes(kind, size, rng)
    errors = np.sqrt(design.eigenvectors**2 @ (1 / design.eigenvalues))
    return size * errors * (np.arange(len(errors)) == rng.integers(len(errors)))


def simulate_truth(design, truth, replicate_count, rng):
    """One row for each slope."""
    draws = []
    for _ in range(replicate_count):
        results = GRidge(design.draw_response(truth, rng), design.exog).fit()
        columns = [results.params, results.bse, results.sampling_se, results.conf_int()]
        draws.append(np.column_stack([*columns, np.full(len(results.params), results.scale)]))
    draws = np.array(draws)[:, 1:]
    params, bse, sampling_se, scale = (draws[..., column] for column in (0, 1, 2, 5))
    ols_errors = np.sqrt(scale * (design.eigenvectors**2 @ (1 / design.eigenvalues)))
    ols_widths = 2 * stats.t.isf(0.025, results.df_resid) * ols_errors
    return pd.DataFrame(
        {
            "Coverage": flag_covered(draws[..., 3:5], truth).mean(axis=0),
            "Width / OLS's": np.mean(compute_width(draws[..., 3:5]) / ols_widths, axis=0),
            "coef ± 2 bse": np.mean(np.abs(params - truth) <= 2 * bse, axis=0),
            "calibration": np.sqrt(np.mean(sampling_se**2, axis=0)) / params.std(axis=0, ddof=1),
        }
    )


def report_fixed_truths(replicate_count, rng):
    slopes = pd.concat(
        simulate_truth(design, draw_truth(design, kind, size, rng), replicate_count, rng).assign(
            Truth=kind
        )
        for design in map(Design.load, MAIN)
        for kind, size in TRUTHS
    )
    percentiles = slopes.pop("calibration").quantile([0.1, 0.5, 0.9]).round(2).tolist()
    groups = slopes.groupby("Truth", sort=False)
    table = groups.mean().join(groups.min()[["Coverage", "coef ± 2 bse"]].add_prefix("Worst: "))
    print_table(f"{len(slopes)} slopes, {replicate_count} draws of normal errors each", table)
    floor = stats.binom.ppf(0.05 / len(slopes), replicate_count, 0.95) / replicate_count
    print(f"\nIf all cover 95%, the worst stays above {floor:.3f} in 19 runs of 20.")
    print(f"sampling_se over the simulated spread, percentiles 10, 50 and 90: {percentiles}")


def score_sample(population, rows_per_column, cov_type, rng):
    model = grf.gridge(population.formula, population.draw_frame(rows_per_column, rng))
    results, truth = model.fit(cov_type=cov_type), population.params[1:]
    params, bse, pvalues = (
        x.to_numpy()[1:] for x in (results.params, results.bse, results.pvalues)
    )
    limits = results.conf_int().to_numpy()[1:]
    ols_limits = model.fit(Ridge(0), cov_type=cov_type).conf_int().to_numpy()[1:]
    shown_pvalues = 2 * stats.t.sf(
        np.abs(params / bse), results.df_resid if results.use_t else np.inf
    )
    has_conflict = ~flag_covered(limits, params) | (pvalues < shown_pvalues * (1 - 1e-9))
    new_rows = rng.integers(len(population.endog), size=NEW_ROW_COUNT)
    forecasts = results.get_prediction(population.exog[new_rows], transform=False)
    return {
        "Coverage": flag_covered(limits, truth).mean(),
        "OLS coverage": flag_covered(ols_limits, truth).mean(),
        "Width / OLS's": np.mean(compute_width(limits) / compute_width(ols_limits)),
        "coef ± 2 bse": np.mean(np.abs(params - truth) <= 2 * bse),
        "Conflicts": has_conflict.mean(),
        "New rows": flag_covered(forecasts.conf_int(obs=True), population.endog[new_rows]).mean(),
    }


def report_populations(draw_count, rng):
    rows = {}
    for label, names in ("Main", populations.MAIN), ("Held out", populations.HELD_OUT):
        loaded = list(map(populations.load_population, names))
        for cov_type in "nonrobust", "HC3":
            rows[f"{label}, {cov_type}"] = pd.DataFrame(
                score_sample(population, rows_per_column, cov_type, rng)
                for population in loaded
                for rows_per_column in populations.ROWS_PER_COLUMN
                for _ in range(draw_count)
            ).mean()
    table = pd.DataFrame(rows).T.rename_axis("Populations")
    print_table(f"Real populations, {draw_count} draws for each of three sample sizes", table)


def score_forecasts(row_count, column_count, rng):
    """AR(1) regressors with a random correlation, normal slopes and a random R^2."""
    lags = np.arange(column_count)
    root = np.linalg.cholesky(rng.uniform(0, 0.95) ** np.abs(lags[:, None] - lags))
    slopes, r_squared = rng.normal(size=column_count), rng.uniform(0.2, 0.95)
    slopes *= np.sqrt(r_squared / (1 - r_squared)) / np.linalg.norm(slopes @ root)
    regressors = rng.normal(size=(row_count + NEW_ROW_COUNT, column_count)) @ root.T
    endog = regressors @ slopes + rng.normal(size=len(regressors))
    exog = np.column_stack([np.ones(len(endog)), regressors])
    results = GRidge(endog[:row_count], exog[:row_count]).fit()
    limits = results.get_prediction(exog[row_count:]).conf_int(obs=True)
    return flag_covered(limits, endog[row_count:]).mean()


def report_forecasts(replicate_count, rng):
    coverages = {
        f"{n}, {p}": [np.mean([score_forecasts(n, p, rng) for _ in range(replicate_count)])]
        for n, p in FORECAST_SHAPES
    }
    table = pd.DataFrame(coverages, ["Coverage"]).rename_axis("n, p")
    print_table(f"New observations, {replicate_count} samples for each shape", table)


# Each part, with its default count of draws.
PARTS = {
    "truths": (report_fixed_truths, 250),
    "populations": (report_populations, 12),
    "forecasts": (report_forecasts, 300),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--replicates", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.parts or PARTS:
        report, default_count = PARTS[name]
        report(options.replicates or default_count, np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
