"""Accuracy, coverage and speed of logit and Poisson fits.

Each data set is a population whose truth is maximum likelihood on all complete rows. Samples are
drawn from it with replacement, and each fit's loss is measured on the whole population.
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegressionCV, PoissonRegressor
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.populations import HELD_OUT, MAIN, ROWS_PER_COLUMN, load_population
from benchmarks.timing import measure_seconds
from gridge import GRidgeGLM, Ridge
from gridge.exceptions import ConvergenceError

BINARY = {
    "wooldridge/mroz": "inlf ~ nwifeinc + educ + exper + I(exper**2) + age + kidslt6 + kidsge6"
    " + huseduc + husage + motheduc + fatheduc",
    "wooldridge/loanapp": "approve ~ white + hrat + obrat + loanprc + unem + male + married + dep"
    " + sch + chist + mortperf",
    "wooldridge/401ksubs": "pira ~ e401k + inc + I(inc**2) + age + I(age**2) + marr + male + fsize",
    "AER/SwissLabor": "I(1 * (participation == 'yes')) ~ income + age + I(age**2) + education"
    " + youngkids + oldkids + foreign",
    "MASS/Pima.te": "I(1 * (type == 'Yes')) ~ npreg + glu + bp + skin + bmi + ped + age",
    "ISLR/OJ": "I(1 * (Purchase == 'CH')) ~ PriceCH + PriceMM + DiscCH + DiscMM + SpecialCH"
    " + SpecialMM + LoyalCH + Store7 + WeekofPurchase",
}
COUNTS = {
    "wooldridge/fertil2": "children ~ educ + age + I(age**2) + heduc + urban + electric + radio"
    " + bicycle + agefm + usemeth",
    "wooldridge/fertil1": "kids ~ educ + meduc + feduc + age + I(age**2) + east + northcen + west"
    " + farm + year",
    "wooldridge/crime1": "narr86 ~ pcnv + qemp86 + inc86 + durat + black + hispan + born60",
    "AER/NMES1988": "visits ~ hospital + chronic + adl + age + gender + married + school + income"
    " + insurance",
    "AER/PhDPublications": "articles ~ gender + married + kids + prestige + mentor",
    "AER/DoctorVisits": "visits ~ gender + age + income + illness + reduced + health + private"
    " + nchronic",
}
# For each group: the family, whether to cut the response at its median, and the formulas.
GROUPS = {
    "Main, cut at the median": ("logit", True, MAIN),
    "Held out, cut at the median": ("logit", True, HELD_OUT),
    "Binary": ("logit", False, BINARY),
    "Counts": ("poisson", False, COUNTS),
}
FAMILIES = {"logit": sm.families.Binomial(), "poisson": sm.families.Poisson()}
FOLD_COUNT = 5


def load_outcomes(name, formula, family, is_cut):
    population = load_population(name, formula)
    endog = population.endog
    endog = (endog > np.median(endog)).astype(float) if is_cut else endog
    norms = np.linalg.norm(population.exog, axis=0)
    params = sm.GLM(endog, population.exog / norms, FAMILIES[family]).fit().params / norms
    if GRidgeGLM(endog, population.exog, family).fit(Ridge(1)).separating_terms:
        print(f"{name} is separated, so it has no true coefficients and counts only in Loss.")
        params = params * np.nan
    return replace(population, endog=endog, params=params)


def draw_sample(population, rows_per_column, rng):
    """Indices with enough zeros and positive outcomes for each fold of the cross-validation."""
    while True:
        indices = population.draw_indices(rows_per_column, rng)
        endog = population.endog[indices]
        if min(np.sum(endog > 0), np.sum(endog < endog.max())) >= FOLD_COUNT:
            return indices


def fit_sklearn(family, endog, exog):
    """Standardised columns, ten penalties and five folds, scored by the deviance."""
    scaler = StandardScaler().fit(exog[:, 1:])
    x = scaler.transform(exog[:, 1:])
    if family == "logit":
        model = LogisticRegressionCV(scoring="neg_log_loss", cv=FOLD_COUNT).fit(x, endog)
    else:
        penalties = np.geomspace(1e4, 1e-4, 10)
        losses = np.zeros(len(penalties))
        for train, test in KFold(FOLD_COUNT).split(x):
            model = PoissonRegressor(solver="newton-cholesky", warm_start=True)
            for index, alpha in enumerate(penalties):
                model.set_params(alpha=alpha).fit(x[train], endog[train])
                losses[index] += FAMILIES[family].deviance(endog[test], model.predict(x[test]))
        model = PoissonRegressor(alpha=penalties[np.nanargmin(losses)], solver="newton-cholesky")
        model.fit(x, endog)
    slopes = model.coef_.ravel() / scaler.scale_
    return np.append(model.intercept_ - slopes @ scaler.mean_, slopes)


def compute_loss(population, family, params):
    eta = population.exog @ params
    if family == "logit":
        return np.mean(np.logaddexp(0, eta) - population.endog * eta)
    return FAMILIES[family].deviance(population.endog, np.exp(eta)) / len(eta)


def measure_draw(population, family, indices):
    model = GRidgeGLM.from_formula(
        "outcome ~" + population.formula.partition("~")[2],
        population.data.assign(outcome=population.endog).iloc[indices],
        family=family,
    )
    result, truth = model.fit(), population.params
    peer = fit_sklearn(family, population.endog[indices], population.exog[indices])
    limits, deviations = result.conf_int().to_numpy(), population.exog.std(axis=0)
    measures = {
        "loss": compute_loss(population, family, result.params.to_numpy()),
        "peer_loss": compute_loss(population, family, peer),
    }
    if np.isnan(truth).any():
        return measures
    measures["true_loss"] = compute_loss(population, family, truth)
    measures["coverage"] = np.mean(((limits[:, 0] <= truth) & (truth <= limits[:, 1]))[1:])
    try:
        maximum = model.fit(Ridge(0))
    except ConvergenceError:
        return measures
    return measures | {
        name: np.sum(((fit.params - truth) * deviations) ** 2)
        for name, fit in [("error", result), ("ml_error", maximum)]
    }


def measure_group(group, draw_count):
    """The mean measures of each population and sample size."""
    family, is_cut, formulas = GROUPS[group]
    records = []
    for name, formula in formulas.items():
        population = load_outcomes(name, formula, family, is_cut)
        for size in ROWS_PER_COLUMN:
            rng = np.random.default_rng([size, *name.encode()])
            records += [
                {"name": name, "size": size}
                | measure_draw(population, family, draw_sample(population, size, rng))
                for _ in range(draw_count)
            ]
    return pd.DataFrame(records).groupby(["name", "size"]).mean()


def summarize_group(cells):
    def compute_geometric_mean(ratios):
        return np.exp(np.log(ratios.dropna()).mean())

    ratios = cells.loss / cells.peer_loss
    errors = (cells.error / cells.ml_error).xs(8, level="size")
    return {
        "Loss": compute_geometric_mean(ratios),
        **{
            f"at {size}": compute_geometric_mean(ratios.xs(size, level="size"))
            for size in ROWS_PER_COLUMN
        },
        "Truth's loss": compute_geometric_mean(cells.true_loss / cells.peer_loss),
        "Error at 8": compute_geometric_mean(errors),
        "Median": errors.median(),
        "Coverage": cells.coverage.mean(),
    }


def time_fits(row_count, column_count):
    rng = np.random.default_rng(row_count)
    x = rng.normal(size=(row_count, column_count)) + rng.normal(size=(row_count, 1))
    eta = x @ rng.normal(size=column_count) / np.sqrt(column_count)
    y, exog = (eta + rng.logistic(size=row_count) > 0).astype(float), sm.add_constant(x)
    fits = {
        "gridge": lambda: GRidgeGLM(y, exog).fit().bse,
        "LogisticRegressionCV": lambda: LogisticRegressionCV(scoring="neg_log_loss").fit(x, y),
        "sm.GLM": lambda: sm.GLM(y, exog, FAMILIES["logit"]).fit().bse,
    }
    seconds = dict(zip(fits, measure_seconds(fits.values()), strict=True))
    own = seconds.pop("gridge")
    return {"Seconds": own} | {f"Over {name}'s": own / peer for name, peer in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", choices=["accuracy", "speed"], default="accuracy")
    parser.add_argument("--draws", type=int, default=4, help="for each population and size")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn|statsmodels|scipy")
    if arguments.case == "speed":
        shapes = [(100, 10), (1_000, 20), (1_000_000, 50)]
        rows = {f"{n:,} x {p}": time_fits(n, p) for n, p in shapes}
    else:
        with threadpool_limits(1):
            rows = {name: summarize_group(measure_group(name, arguments.draws)) for name in GROUPS}
    print(pd.DataFrame(rows).T.to_markdown(tablefmt="rst", floatfmt=".3f"))


if __name__ == "__main__":
    main()
