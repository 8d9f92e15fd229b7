"""From a problem and a rule to a shrunk fit, for every model."""

from dataclasses import replace

from gridge.estimation.problem import Problem
from gridge.estimation.terms import list_terms
from gridge.inference.covariance.base import RobustCovariance
from gridge.numerics.error_variance import ErrorVariance
from gridge.priors.prior import Prior
from gridge.priors.scales import learn_block_scales
from gridge.priors.terms import build_term_prior
from gridge.shrinkage.canonical_form import build_canonical_form
from gridge.shrinkage.components import estimate_components
from gridge.shrinkage.fit import ShrinkageFit, apply_rule
from gridge.shrinkage.protection import estimate_first_stages
from gridge.shrinkage.rules.adaptive import Adaptive
from gridge.shrinkage.rules.base import BaseRule


def build_literal_prior(problem: Problem) -> Prior:
    """The paper's prior on the standardised columns, moved toward any restrictions."""
    return build_term_prior(problem.likelihood, [], problem.restrictions)


def shrink_problem(
    problem: Problem,
    rule: BaseRule,
    noise: ErrorVariance,
    robust: RobustCovariance | None = None,
    protect: bool = True,
) -> ShrinkageFit:
    """``robust`` sets each theta. Without ``protect``, unpenalised columns are only partialled."""
    likelihood, restrictions = problem.likelihood, problem.restrictions
    is_protected = protect and isinstance(rule, Adaptive)
    if isinstance(rule, Adaptive):
        terms = list_terms(problem.design.encoder, likelihood)
        prior = build_term_prior(problem.reference or likelihood, terms, restrictions)
        if is_protected:
            prior = prior.add_free_slopes(estimate_first_stages(likelihood, rule, terms))
        prior = learn_block_scales(likelihood, noise, prior, len(restrictions))
    else:
        prior = build_literal_prior(problem)
    form = build_canonical_form(likelihood, prior)
    components = estimate_components(form, noise, *((robust.matrix, robust.df) if robust else ()))
    return replace(apply_rule(components, rule, problem.design.rows), is_protected=is_protected)
