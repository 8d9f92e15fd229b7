"""The covariance arguments of the fit, under the names of statsmodels or linearmodels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gridge.data.groups import split_groups
from gridge.estimation.covariance_options import CovarianceOptions, read_covariance_options
from gridge.exceptions import GRidgeError
from gridge.validation import check_choice

# Each accepted name, and the one that ``results.cov_type`` reports.
COV_TYPES = {
    **{name: name for name in ("robust", "nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster")},
    "heteroskedastic": "robust",
    "unadjusted": "nonrobust",
    "homoskedastic": "nonrobust",
    "clustered": "cluster",
}


def read_iv_covariance_options(
    cov_type: str | None, cov_kwds: Any, use_t: bool | None, clusters: Any
) -> CovarianceOptions:
    if clusters is not None:
        if cov_kwds:
            raise GRidgeError("Pass the grouping as clusters or in cov_kwds, not both.")
        cov_kwds = {"groups": clusters}
    if cov_type is None:
        cov_type = "cluster" if isinstance(cov_kwds, Mapping) and "groups" in cov_kwds else "robust"
    names = {name.casefold(): name for name in COV_TYPES}
    cov_type = names.get(str(cov_type).casefold(), cov_type)
    if str(cov_type).casefold().startswith(("hac", "nw-", "kernel", "cluster-")):
        raise GRidgeError(
            f"GRidgeIV has no cov_type={cov_type!r}. Use cov_type='cluster', which leaves out each "
            "cluster; for serial correlation, cluster by panel unit or by blocks of time."
        )
    check_choice("GRidgeIV's cov_type", cov_type, COV_TYPES)
    cov_type = COV_TYPES[cov_type]
    options = read_covariance_options(
        "HC2" if cov_type == "robust" else cov_type, cov_kwds, True if use_t is None else use_t
    )
    if cov_type != "cluster":
        return replace(options, cov_type=cov_type)
    for key in options.keywords:
        check_choice("A key of GRidgeIV's cov_kwds", key, ["groups"])
    groups = options.keywords.get("groups")
    groupings = {} if groups is None else split_groups(groups, "groups")
    if len(groupings) != 1:
        raise GRidgeError(
            "GRidgeIV leaves out whole clusters, so it needs exactly one grouping, as in "
            "cov_kwds={'groups': 'firm'}."
        )
    return replace(options, keywords={"groups": groupings})
