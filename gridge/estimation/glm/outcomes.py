"""Read the family, check the outcomes against it, and sum what no coefficient changes."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp

from gridge.design.base import Design
from gridge.design.rows import get_design_rows
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.families import FAMILIES, Family
from gridge.numerics.sample import RowSource, Sample, get_weights

# A change of the null model's constant below this leaves its deviance exact to about 12 digits.
NULL_STEP_TOLERANCE = 1e-7
# Newton's method on one constant cannot diverge while its steps are shorter than this.
MAX_NULL_STEP = 1.0
MAX_NULL_ITERATION_COUNT = 200


@dataclass(frozen=True)
class Outcomes:
    mean: float
    are_counts: bool  # else the family gives only the mean, as in PPML or a fractional logit
    are_binary: bool
    saturated_kernel: float
    normalizer: float
    null_deviance: float

    def compute_llf(self, deviance: float) -> float:
        return self.normalizer + self.saturated_kernel - deviance / 2


def read_family(family: Any) -> Family:
    from statsmodels.genmod import families

    if isinstance(family, type) and issubclass(family, families.Family):
        family = family()
    name = description = "logit" if family is None else family
    if isinstance(family, families.Family):
        # By name, since every binomial link is a subclass of Logit.
        kind = type(family).__name__, type(family.link).__name__.capitalize()
        name = {(known.distribution, known.link): key for key, known in FAMILIES.items()}.get(kind)
        description = f"{kind[0]} with the {type(family.link).__name__} link"
    name = name.casefold().replace("binomial", "logit") if isinstance(name, str) else None
    if name not in FAMILIES:
        raise GRidgeError(
            f"family {description!r} is not supported. Pass sm.families.Binomial() with the logit "
            "or probit link, sm.families.Poisson(), or 'logit', 'probit' or 'poisson'. Poisson "
            "also fits overdispersed counts and positive amounts; GRidge fits the Gaussian family."
        )
    return FAMILIES[name]


def build_statsmodels_family(family: Family) -> Any:
    from statsmodels.genmod import families

    return getattr(families, family.distribution)(getattr(families.links, family.link)())


def get_offsets(sample: Sample) -> Array | float:
    return 0.0 if sample.offsets is None else sample.offsets


def summarize_outcomes(design: Design, family: Family) -> Outcomes:
    rows = get_design_rows(design.rows).raw
    parts = np.array(list(rows.map(partial(_sum_outcomes, family, design.encoder.response))))
    weight, total, saturated, normalizer, noncount_count, nonbinary_count = parts[:, 1:].sum(axis=0)
    mean = total / weight
    if not 0 < mean < family.max_outcome:
        raise GRidgeError(
            f"The response {design.encoder.response!r} is {mean:g} in every row, so there is "
            "nothing to explain. Check the response column and any subset."
        )
    # This start is the solution, unless a binomial model has offsets.
    start = family.apply_link(np.asarray(mean)) - logsumexp(parts[:, 0]) + np.log(weight)
    null_deviance = 2 * (saturated - _maximize_null_kernel(rows, family, start))
    are_binary = family.max_outcome == 1 and not nonbinary_count
    return Outcomes(mean, not noncount_count, are_binary, saturated, normalizer, null_deviance)


def _sum_outcomes(family: Family, response: str, sample: Sample) -> list[float]:
    endog, weights = sample.endog, get_weights(sample)
    invalid = endog[(endog < 0) | (endog > family.max_outcome)]
    if invalid.size:
        remedy = (
            "0 to 1. Code it as 0 and 1, pass proportions with the trials as weights=, or pass "
            "family=sm.families.Poisson() for counts"
            if family.max_outcome == 1
            else "0 or more. Correct or drop such rows, or use GRidge"
        )
        raise GRidgeError(
            f"The response {response!r} has the value {invalid[0]:g}, outside the "
            f"{family.distribution} family's range of {remedy}."
        )
    return [
        np.log(weights.sum()) if sample.offsets is None else logsumexp(sample.offsets, b=weights),
        weights.sum(),
        weights @ endog,
        weights @ family.compute_saturated_kernel(endog),
        family.compute_normalizer(endog, weights).sum(),
        np.sum(~family.flag_counts(endog, weights)),
        float(np.sum((endog != 0) & (endog != 1))),
    ]


def _maximize_null_kernel(rows: RowSource, family: Family, constant: float) -> float:
    for _ in range(MAX_NULL_ITERATION_COUNT):
        sums: Any = sum(rows.map(partial(_sum_null_derivatives, family, constant)))
        kernel, score, information = sums
        if abs(score) <= NULL_STEP_TOLERANCE * information:
            return float(kernel)
        constant += score / max(information, abs(score) / MAX_NULL_STEP)
    raise GRidgeError("offset is too large to fit. It must be on the linear predictor's scale.")


def _sum_null_derivatives(family: Family, constant: float, sample: Sample) -> Array:
    eta = np.full(len(sample.endog), constant) + get_offsets(sample)
    return np.array(family.differentiate(sample.endog, eta)) @ get_weights(sample)
