"""The saved records of a likelihood, a fit and its inference."""

from dataclasses import replace
from typing import Any

import numpy as np

from gridge.estimation.estimate import Estimate
from gridge.estimation.problem import Problem
from gridge.io.codec import Codec, define_record
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.priors.mixture import Hyperprior, Mixture
from gridge.priors.prior import Prior
from gridge.priors.restrictions import Restriction
from gridge.shrinkage.bias import Bias
from gridge.shrinkage.canonical_form import CanonicalForm
from gridge.shrinkage.components import ComponentEstimates
from gridge.shrinkage.fit import Risks, ShrinkageFit
from gridge.shrinkage.risk import ExplicitCurve, GeneralCurve
from gridge.shrinkage.rules.adaptive import Adaptive
from gridge.shrinkage.rules.base import Shrinkage
from gridge.shrinkage.rules.explicit import Explicit
from gridge.shrinkage.rules.linear import Fixed, Ridge
from gridge.shrinkage.rules.smooth import HoerlKennard, Laplace

# The code of a user's rule may be absent on loading, so its curve is saved as values, for plotting.
CURVE_NODES = np.geomspace(1e-3, 1e4, 500)


def _encode_fit(fit: ShrinkageFit) -> dict[str, Any]:
    """Whatever is learnt lazily is saved too, so that a later release reports the same numbers."""
    components = replace(fit.components, stored_mixture=fit.components.mixture)
    return {
        "components": components,
        "shrinkage": fit.shrinkage,
        "risks": fit.risks,
        "protected": fit.is_protected,
    }


def _decode_curve(theta: Array, shrinkage_factors: Array) -> GeneralCurve:
    return GeneralCurve(lambda size: np.interp(size, theta, shrinkage_factors))


RULE_CODECS = [
    define_record("adaptive rule", Adaptive, tau="tau"),
    define_record("explicit rule", Explicit, tau="tau", gamma="gamma"),
    define_record("fixed rule", Fixed, kappa="kappa"),
    define_record("hoerl-kennard rule", HoerlKennard),
    define_record("laplace rule", Laplace),
    define_record("ridge rule", Ridge, k="k"),
]

PROBLEM_FIELDS = {
    "design": "design",
    "likelihood": "likelihood",
    "restrictions": "restrictions",
}
ESTIMATE_FIELDS = {
    "problem": "problem",
    "fit": "fit",
    "least_squares": "least_squares",
    "inference": "inference",
    "rule": "rule",
    "cov_type": "cov_type",
    "effects": "effects",
    "bias": "stored_bias",
}

FIT_CODECS = [
    *RULE_CODECS,
    define_record("linear problem", Problem, **PROBLEM_FIELDS),
    define_record(
        "restriction",
        Restriction,
        label="label",
        matrix="matrix",
        values="values",
        comparable_rows="has_comparable_rows",
    ),
    define_record("linear estimate", Estimate, **ESTIMATE_FIELDS),
    define_record(
        "bias", Bias, means="means", variances="variances", unspanned_variance="unspanned_variance"
    ),
    define_record(
        "likelihood",
        QuadraticLikelihood,
        nobs="nobs",
        mean_weight="mean_weight",
        absorbed_rank="absorbed_rank",
        has_constant="has_constant",
        standardized="is_standardized",
        total_ss="total_ss",
        residual_ss="residual_ss",
        penalized="penalized",
        origin="origin",
        rounding_errors="rounding_errors",
        constant="constant",
        scales="scales",
        varying="is_varying",
        eigenvalues="eigenvalues",
        eigenvectors="eigenvectors",
        eigenspace_ids="eigenspace_ids",
        alpha="alpha",
        free_coordinates="free_coordinates",
        free_loadings="free_loadings",
        free_null_space="free_null_space",
        free_scales="free_scales",
        auxiliary="auxiliary",
        refinement="refinement",
        repeated_row_count="repeated_row_count",
        effective_row_count="effective_row_count",
    ),
    define_record(
        "prior",
        Prior,
        mean="mean",
        basis="basis",
        free_directions="free_directions",
        block_ids="block_ids",
        hyperprior="hyperprior",
        scale_df="scale_df",
    ),
    define_record(
        "hyperprior",
        Hyperprior,
        exponents="exponents",
        shape_weights="shape_weights",
        beta_parameters="beta_parameters",
        anchor="anchor",
    ),
    define_record(
        "canonical form",
        CanonicalForm,
        likelihood="likelihood",
        prior="prior",
        eigenvalues="eigenvalues",
        eigenvectors="eigenvectors",
        eigenspace_ids="eigenspace_ids",
        alpha="alpha",
        rotation="rotation",
        directions="directions",
    ),
    define_record(
        "mixture",
        Mixture,
        weights="weights",
        sizes="sizes",
        shape_ids="shape_ids",
        shapes="shapes",
        scale="scale",
    ),
    define_record(
        "components",
        ComponentEstimates,
        form="form",
        scale="scale",
        df="df",
        sigma="sigma",
        df_theta="df_theta",
        mixture="stored_mixture",
    ),
    define_record(
        "shrinkage",
        Shrinkage,
        name="name",
        curve="curve",
        shrinkage_factors="shrinkage_factors",
        kappa="kappa",
        threshold="threshold",
        variance="variance",
        slope="slope",
        k="k",
        k_origin="k_origin",
        least_factors="least_factors",
        scale="scale",
    ),
    define_record("risks", Risks, estimated="estimated", weighted="weighted", worst="worst"),
    define_record("explicit curve", ExplicitCurve, tau="tau", gamma="gamma"),
    Codec(
        "sampled curve",
        GeneralCurve,
        lambda curve: {
            "theta": CURVE_NODES,
            "shrinkage_factors": curve.compute_shrinkage_factors(CURVE_NODES),
        },
        _decode_curve,
    ),
    Codec(
        "fit",
        ShrinkageFit,
        _encode_fit,
        lambda components, shrinkage, risks, protected=False: ShrinkageFit(
            components, shrinkage, risks, protected
        ),
    ),
]
