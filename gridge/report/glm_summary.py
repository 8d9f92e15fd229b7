"""What a GLM's summary and comparison say beyond the linear model's."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gridge.estimation.glm.dispersion import is_overdispersed
from gridge.estimation.glm.estimate import GLMEstimate
from gridge.exceptions import format_names
from gridge.report.comparison import Comparison, compare_with_ols
from gridge.report.summary import build_summary
from gridge.report.tables import Report, format_decimals, format_number


def build_glm_summary(
    estimate: GLMEstimate, title: str | None, alpha: float, max_rows: int | None, slim: bool
) -> Report:
    family, outcomes = estimate.problem.family, estimate.problem.outcomes
    return build_summary(
        estimate,
        title or f"Generalized Ridge {family.name.capitalize()} Results",
        alpha,
        max_rows,
        slim,
        model_rows=[
            ["Family, link", f"{family.distribution}, {family.link.lower()}"],
            ["Dispersion", format_number(estimate.scale, 4)],
        ],
        fit_rows=[
            ["Log-likelihood", format_decimals(outcomes.compute_llf(estimate.deviance), 2)],
            ["Deviance", format_decimals(estimate.deviance, 2)],
            ["Deviance of ML", format_decimals(estimate.maximum.deviance, 2)],
            ["Null deviance", format_decimals(outcomes.null_deviance, 2)],
        ],
        model_notes=[*_list_maximum_notes(estimate), *_list_model_notes(estimate, slim)],
    )


def _list_maximum_notes(estimate: GLMEstimate) -> Iterator[str]:
    maximum = estimate.maximum
    if separation := maximum.separation:
        yield (
            f"Separation: {separation.describe()}, so maximum likelihood (ML) has no finite "
            "estimate where its cells are blank. The sizes of those coefficients rest on the prior."
        )
    elif not maximum.estimate:
        yield "Maximum likelihood (ML) did not converge, so its cells are blank."


def _list_model_notes(estimate: GLMEstimate, slim: bool) -> Iterator[str]:
    problem, least_squares = estimate.problem, estimate.least_squares
    if problem.offset_columns:
        parts = [
            f"{'log ' * (argument == 'exposure')}{argument}"
            + (f" {format_names([column])}" if column else "")
            for argument, column in problem.offset_columns.items()
        ]
        yield f"The linear predictor includes the {' and the '.join(parts)}."
    if least_squares.noise.df < np.inf:
        yield (
            "The dispersion is estimated, as in quasi-likelihood. It sets theta"
            + (", and scales every standard error" if not least_squares.robust else "")
            + "; fit(scale=1) imposes the family's variance."
        )
    elif not least_squares.robust and is_overdispersed(
        problem.outcomes, estimate.likelihood, estimate.scale
    ):
        yield (
            "The outcomes are overdispersed, so these standard errors are too small. Pass "
            "cov_type='HC1' or scale='X2'."
        )
    if problem.family.max_outcome == 1 and estimate.effects:
        yield "Effects of groups with few rows bias a logit's or probit's slopes away from zero."
    if estimate.is_frozen and not slim:
        yield (
            "The rule's factors kept changing between iterations, so they were frozen. They may "
            "differ from the rule's values at these thetas."
        )
    if not (slim or estimate.fit.is_least_squares):
        yield (
            "The components are those of the likelihood's quadratic approximation at coef: ML "
            "alpha is one Newton step from there. Under the full likelihood, coef is the "
            "posterior mode."
        )


def compare_with_maximum(estimate: GLMEstimate) -> Comparison:
    """As ``compare_with_ols``, whose ``ols`` labels here mean maximum likelihood."""
    likelihood, coefficients = estimate.likelihood, compare_with_ols(estimate).coefficients
    slopes = coefficients[["coef", "ols_coef"]].to_numpy()[likelihood.penalized].T
    measures = {
        "deviance": [estimate.deviance, estimate.maximum.deviance],
        "df_effective": [estimate.fit.df_effective, likelihood.rank],
        "slope_norm": np.linalg.norm(slopes * likelihood.scales, axis=1),
    }
    return Comparison(coefficients, pd.DataFrame(measures, ["gridge", "ols"]).T)
