"""statsmodels' ``cov_type`` and ``cov_kwds``, checked and turned into a covariance estimator."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridge.data.clusters import GroupNumbering
from gridge.data.groups import split_groups
from gridge.design.base import Design
from gridge.design.rows import MemoryRows
from gridge.estimation.hac_options import create_hac_estimator
from gridge.exceptions import GRidgeError
from gridge.inference.covariance.base import CovarianceEstimator
from gridge.inference.covariance.cluster_sums import Groupings
from gridge.inference.covariance.clustered import ClusteredCovariance
from gridge.inference.covariance.heteroskedastic import HeteroskedasticCovariance
from gridge.inference.least_squares import LeastSquaresInference
from gridge.numerics.error_variance import estimate_error_variance
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.validation import check_between, check_choice, check_flag
lazy from gridge.inference.covariance.cluster_adjusted import AdjustedClusterCovariance

HAC_KEYWORDS = ("maxlags", "kernel", "weights_func", "use_correction", "time")
CLUSTER_KEYWORDS = ("groups", "use_correction", "df_correction")
ALLOWED_KEYWORDS = {
    "nonrobust": (),
    "HC0": (),
    "HC1": (),
    "HC2": (),
    "HC3": (),
    "HAC": HAC_KEYWORDS,
    "hac-panel": (*HAC_KEYWORDS, "groups", "df_correction"),
    "hac-groupsum": (*HAC_KEYWORDS, "groups", "df_correction"),  # it has no use for groups
    "cluster": CLUSTER_KEYWORDS,
    "cluster-crv3": CLUSTER_KEYWORDS,
    "cluster-jk": CLUSTER_KEYWORDS,
    "cluster-cr2": ("groups", "df_correction"),
}
# statsmodels' older names.
ALIASES = {"nw-panel": "hac-panel", "nw-groupsum": "hac-groupsum"}


@dataclass(frozen=True)
class CovarianceOptions:
    cov_type: str
    keywords: dict[str, Any]
    use_t: bool
    scale: float | None  # a known error variance


def read_covariance_options(
    cov_type: str, cov_kwds: Any, use_t: bool | None, scale: float | None = None
) -> CovarianceOptions:
    if not isinstance(cov_kwds or {}, Mapping):
        raise GRidgeError("cov_kwds must be a dict, such as {'groups': 'firm'}.")
    names = {name.casefold(): name for name in ALLOWED_KEYWORDS} | ALIASES
    cov_type, keywords = names.get(str(cov_type).casefold(), cov_type), dict(cov_kwds or {})
    check_choice("cov_type", cov_type, ALLOWED_KEYWORDS)
    use_t = keywords.pop("use_t", use_t)
    check_flag("use_t", use_t or False)
    for key, value in keywords.items():
        check_choice(
            f"A key of cov_kwds for cov_type={cov_type!r}", key, ALLOWED_KEYWORDS[cov_type]
        )
        if key == "use_correction" and isinstance(value, str) and cov_type.startswith("hac-"):
            check_choice(key, value, ("hac", "cluster"))
        elif key.endswith("correction") and value is not None:
            check_flag(key, value)
    if scale is not None:
        check_between("scale", scale, 0, np.inf)
        if cov_type != "nonrobust":
            raise GRidgeError("scale and a robust cov_type both set the variance. Pass only one.")
    if use_t is None:
        use_t = scale is None
    return CovarianceOptions(cov_type, keywords, bool(use_t), scale)


def infer_least_squares(
    design: Design, likelihood: QuadraticLikelihood, options: CovarianceOptions
) -> LeastSquaresInference:
    """Estimate the error variance and, in further passes over the rows, a robust covariance."""
    robust = None
    if options.cov_type != "nonrobust":
        if not likelihood.df_resid:
            raise GRidgeError(
                f"cov_type={options.cov_type!r} needs residuals, but the model fits all "
                f"{likelihood.nobs} rows exactly. Use cov_type='nonrobust', or fewer columns."
            )
        estimator = create_covariance_estimator(design, likelihood, options)
        robust = estimator.estimate(likelihood, design.rows)
    noise = estimate_error_variance(likelihood, options.scale)
    return LeastSquaresInference(likelihood, noise, robust, options.use_t)


def create_covariance_estimator(
    design: Design, likelihood: QuadraticLikelihood, options: CovarianceOptions
) -> CovarianceEstimator:
    cov_type, keywords = options.cov_type, options.keywords
    if cov_type.startswith("HC"):
        return HeteroskedasticCovariance(cov_type)
    if not cov_type.startswith("cluster"):
        return create_hac_estimator(design, likelihood, cov_type, keywords)

    groups = {} if keywords.get("groups") is None else split_groups(keywords["groups"], "groups")
    groupings = Groupings(groups, GroupNumbering)
    corrections = [
        keywords.get(key) is None or bool(keywords[key])
        for key in ("use_correction", "df_correction")
    ]
    if cov_type == "cluster":
        if len(groups) not in (1, 2):
            raise GRidgeError(
                "cov_type='cluster' needs one or two groupings, as in "
                "cov_kwds={'groups': 'firm'} or cov_kwds={'groups': ['firm', 'year']}."
            )
        return ClusteredCovariance(groupings, *corrections)
    if len(groups) != 1:
        raise GRidgeError(
            f"cov_type={cov_type!r} needs one grouping, as in cov_kwds={{'groups': 'firm'}}. "
            "For two, use cov_type='cluster'."
        )
    is_single_part = isinstance(design.rows, MemoryRows)
    kind = cov_type.removeprefix("cluster-")
    return AdjustedClusterCovariance(kind, groupings, is_single_part, *corrections)
