"""Marginal effects and nonlinear tests: time beside statsmodels, or with --coverage, coverage."""

import argparse
from functools import partial

import numpy as np
import pandas as pd
import patsy
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.stats._delta_method import NonlinearDeltaCov
from tabulate import tabulate

from benchmarks.timing import measure_peak_megabytes, measure_seconds
from gridge import GRidge, GRidgeGLM, Ridge

ROW_COUNTS = 1_000, 1_000_000
NUMBERS = [f"x{index}" for index in range(5)]
FORMULA = "y ~ x0 * g + I(x0**2) + np.log(x1) + x2 * x3 + x4"
DRAW_COUNT = 500


def generate_data(row_count):
    rng = np.random.default_rng(row_count)
    data = pd.DataFrame(rng.uniform(1, 3, (row_count, len(NUMBERS))), columns=NUMBERS)
    data["y"] = 10 + data @ np.linspace(-0.5, 0.5, len(NUMBERS)) + rng.normal(size=row_count)
    return data.assign(g=pd.Categorical(rng.choice(list("abcd"), row_count)))


def prepare_arrays(data, is_logit, **options):
    exog = sm.add_constant(data[NUMBERS])
    if is_logit:
        endog = (data.y > 10) * 1.0
        results = GRidgeGLM(endog, exog, family=sm.families.Binomial()).fit()
        peer = sm.Logit(endog, exog).fit(disp=0)
    else:
        results, peer = GRidge(data.y, exog).fit(), sm.GLM(data.y, exog).fit()
    return [lambda fit=fit: fit.get_margeff(**options).summary_frame() for fit in (results, peer)]


def prepare_formula(data):
    """statsmodels cannot follow a formula's transforms, so its users difference the design."""
    results, peer = GRidge.from_formula(FORMULA, data).fit(), smf.ols(FORMULA, data).fit()
    design = patsy.dmatrix(FORMULA.partition("~")[2], data[:1000]).design_info

    def average_design(**columns):
        return np.asarray(patsy.dmatrix(design, data.assign(**columns))).mean(axis=0)

    def difference_design(step=1e-6):
        actual = average_design()
        rows = [(average_design(**{x: data[x] + step}) - actual) / step for x in NUMBERS]
        levels = [average_design(g=data.g.where(data.g == g, g)) for g in "abcd"]
        return peer.t_test(np.vstack([rows, np.array(levels[1:]) - levels[0]])).summary_frame()

    return lambda: results.get_margeff().summary_frame(), difference_design


def prepare_nonlinear(data):
    """The test itself reads no rows, so the fit is included."""
    exog = sm.add_constant(data[NUMBERS])

    def run_peer():
        fit = sm.OLS(data.y, exog).fit()
        params, covariance = fit.params.to_numpy(), fit.cov_params().to_numpy()
        return NonlinearDeltaCov(lambda b: b[1:2] / (1 - b[2]), params, covariance).conf_int()

    return lambda: GRidge(data.y, exog).fit().nonlinear_test("x0 / (1 - x1)").conf_int(), run_peer


CASES = {
    "Average effects, 5 columns": partial(prepare_arrays, is_logit=False),
    "Elasticities, 5 columns": partial(prepare_arrays, is_logit=False, method="eyex"),
    "Logit, 5 columns": partial(prepare_arrays, is_logit=True),
    "Through a formula, 8 effects": prepare_formula,
    "Fit and nonlinear test": prepare_nonlinear,
}


def tabulate_speed():
    rows = []
    for data in map(generate_data, ROW_COUNTS):
        for name, prepare in CASES.items():
            own, peer = prepare(data)
            own_time, peer_time = measure_seconds([own, peer], round_count=1)
            times = [f"{1e3 * own_time:.1f}", f"{1e3 * peer_time:.1f}"]
            peak = f"{measure_peak_megabytes(own):.1f}"
            rows.append([name, f"{len(data):,}", *times, f"{peer_time / own_time:.1f}", peak])
    return rows, ["Case", "Rows", "gridge, ms", "statsmodels, ms", "Ratio", "gridge's peak, MB"]


def draw_controls(rng, row_count, count=8):
    """Equicorrelated at 0.8; the first is the regressor of interest."""
    values = 0.8**0.5 * rng.normal(size=(row_count, 1))
    values = values + 0.2**0.5 * rng.normal(size=(row_count, count))
    return pd.DataFrame(values).add_prefix("z").rename(columns={"z0": "x"})


def draw_multiplier(rng, row_count, persistence):
    data = draw_controls(rng, row_count + 100)
    y = np.array(0.5 * data.x + 0.2 * (data.z1 - data.z2) + rng.normal(size=len(data)))
    for index in range(1, len(y)):
        y[index] += persistence * y[index - 1]
    exog = sm.add_constant(data.assign(ylag=np.roll(y, 1)))[100:]
    return GRidge(y[100:], exog), "x / (1 - ylag)", 0.5 / (1 - persistence)


def draw_quadratic(rng, row_count, curvature, is_average=False):
    data = draw_controls(rng, row_count)
    formula = "y ~ I(x**2) + " + " + ".join(data)
    mean = data.x - curvature * data.x**2 + 0.2 * (data.z1 - data.z2)
    model = GRidge.from_formula(formula, data.assign(y=mean + rng.normal(size=row_count)))
    if is_average:
        return model, None, 1 - 2 * curvature * data.x.mean()
    return model, "-x / (2 * I(x**2))", 0.5 / curvature


SIMULATIONS = {
    "Multiplier, persistence 0.5": partial(draw_multiplier, persistence=0.5),
    "Multiplier, persistence 0.9": partial(draw_multiplier, persistence=0.9),
    "Turning point at 1": partial(draw_quadratic, curvature=0.5),
    "Turning point at 2.5": partial(draw_quadratic, curvature=0.2),
    "Average effect": partial(draw_quadratic, curvature=0.5, is_average=True),
}


def tabulate_coverage(draw_count):
    rows = []
    for name, draw in SIMULATIONS.items():
        for row_count in 60, 400:
            rng, limits = np.random.default_rng(row_count), np.empty((draw_count, 2, 2))
            for default, least_squares in limits:
                model, hypothesis, truth = draw(rng, row_count)
                for out, fit in (default, model.fit()), (least_squares, model.fit(Ridge(0))):
                    quantity = fit.nonlinear_test(hypothesis) if hypothesis else fit.get_margeff()
                    out[:] = quantity.conf_int()[0] - truth
            coverage = ((limits[..., 0] <= 0) & (limits[..., 1] >= 0)).mean(axis=0)
            ratio = np.divide(*np.median(np.ptp(limits, axis=2), axis=0))
            rows.append([name, row_count, *(f"{c:.3f}" for c in coverage), f"{ratio:.2f}"])
    return rows, ["Quantity", "Rows", "Default", "Least squares", "Width ratio"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coverage", nargs="?", type=int, const=DRAW_COUNT, metavar="DRAWS")
    draws = parser.parse_args().coverage
    table = tabulate_coverage(draws) if draws else tabulate_speed()
    print(tabulate(*table, tablefmt="rst", disable_numparse=True))
