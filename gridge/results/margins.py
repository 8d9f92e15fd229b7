"""What ``get_margeff`` returns."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gridge.estimation.estimate import Estimate
from gridge.exceptions import UnavailableError, format_names
from gridge.inference.intervals.base import IntervalMethod
from gridge.margins.averages import (
    METHOD_LABELS,
    LinearizedEffects,
    MarginOptions,
    linearize_effects,
)
from gridge.margins.variables import FactorKey
from gridge.numerics.arrays import Array
from gridge.numerics.demeaning import Absorption
from gridge.report.tables import Report, ReportTable, format_decimals, format_number
from gridge.validation import check_between


class MarginalEffects:
    """Marginal effects, with the standard errors, tests and intervals of the fit's inference.

    Attributes
    ----------
    margeff : ndarray
        One value for each of ``names``; with ``at="all"``, a row of them for each fitted row.
    names : list
        A column's name for a derivative, and ``g[T.level]`` for a change from the reference level.
    margeff_options : dict
        ``at`` and ``method``.
    """

    def __init__(
        self, estimate: Estimate, options: MarginOptions, linearized: LinearizedEffects
    ) -> None:
        self.margeff = linearized.effects.copy()
        self.names = [label for v in linearized.variables for label in v.list_effect_labels()]
        self.margeff_options = {"method": options.method, "at": options.at}
        self._response, self._use_t = estimate.encoder.response, estimate.least_squares.use_t
        self._notes = list(_list_notes(estimate, options, linearized))
        self._inference = f"{estimate.inference}, {estimate.cov_type}"
        self._interval_method: IntervalMethod | None = None
        if options.at != "all":
            absorbed = linearized.absorbed_covariance
            self._absorbed_covariance = 0.0 if absorbed is None else estimate.scale * absorbed
            self._interval_method = estimate.infer_combinations(
                linearized.gradients,
                linearized.effects - linearized.gradients @ estimate.fit.params,
                0.0 if absorbed is None else np.diag(self._absorbed_covariance),
            )

    @property
    def _method(self) -> IntervalMethod:
        if self._interval_method is None:
            raise UnavailableError("Only margeff is available with at='all'. Use at='overall'.")
        return self._interval_method

    @cached_property
    def margeff_se(self) -> Array:
        """By the delta method, in the sense of ``bse``."""
        return self._method.standard_errors.copy()

    @cached_property
    def margeff_cov(self) -> Array:
        """The covariance matrix behind ``margeff_se``."""
        return self._method.compute_covariance() + self._absorbed_covariance

    @cached_property
    def tvalues(self) -> Array:
        """Test statistics for zero effects."""
        return self._method.compute_statistics()

    @cached_property
    def pvalues(self) -> Array:
        """Two-sided p-values for zero effects."""
        return self._method.compute_pvalues()

    def conf_int(self, alpha: float = 0.05) -> Array:
        """The lower and upper limits, with a row for each effect."""
        check_between("alpha", alpha, 0, 1)
        return self._method.compute_intervals(alpha)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each effect, under statsmodels' column names."""
        values = [self.margeff_se, self.tvalues, self.pvalues, self.conf_int(alpha)]
        # The last is spelt as in statsmodels.
        columns = ["Std. Err.", "z", "Pr(>|z|)", "Conf. Int. Low", "Cont. Int. Hi."]
        return pd.DataFrame(
            np.column_stack([self.margeff, *values]),
            pd.Index(self.names, tupleize_cols=False),
            [METHOD_LABELS[self.margeff_options["method"]], *columns],
        )

    def summary(self, alpha: float = 0.05) -> Report:
        """The table, as a statsmodels ``Summary``: text, HTML, LaTeX or CSV."""
        frame, statistic = self.summary_frame(alpha), "t" if self._use_t else "z"
        header = [
            ["Dep. variable", self._response, "Method", self.margeff_options["method"]],
            ["Inference", self._inference, "At", self.margeff_options["at"]],
        ]
        heading = ["", frame.columns[0], "std err", statistic, f"P>|{statistic}|"]
        heading += [f"[{alpha / 2:.4g}", f"{1 - alpha / 2:.4g}]"]
        body = [
            [
                str(name),
                *map(format_number, row[:2]),
                format_decimals(row[2], 2),
                format_decimals(row[3]),
                *map(format_number, row[4:]),
            ]
            for name, row in zip(self.names, frame.to_numpy(), strict=True)
        ]
        tables = [
            ReportTable("Marginal Effects", [], header, left=(0, 2)),
            ReportTable("Effects", heading, body),
        ]
        return Report(tables, [f"[{index}] {note}" for index, note in enumerate(self._notes, 1)])


def _list_notes(
    estimate: Estimate, options: MarginOptions, linearized: LinearizedEffects
) -> Iterator[str]:
    variables, response = linearized.variables, "log(y)" if options.is_logged else "y"
    if fixed := [
        f"{getattr(key, 'name', key)} = {'the values given' if np.ndim(value) else value}"
        for key, value in linearized.fixed.items()
    ]:
        yield f"Evaluated at {', '.join(fixed)}."
    if changes := [
        f"{v.label} = {v.levels[0]}" for v in variables if v.is_discrete and len(v.levels) > 1
    ]:
        yield f"Discrete changes in {response} from: {format_names(changes)}."
    if counts := [v.label for v in variables if v.kind == "count"]:
        yield f"Half of the change in {response} from x - 1 to x + 1: {format_names(counts)}."
    if separate := dict.fromkeys(v.key.name for v in variables if isinstance(v.key, FactorKey)):
        yield f"Treated as separate variables, fixed in the derivatives: {format_names(separate)}."
    if options.is_logged and "log" in estimate.encoder.response.partition("(")[0][-5:]:
        yield "The response looks like a logarithm already. If so, 'dyex' gives the elasticities."
    if linearized.least_mean <= 0:
        yield (
            f"The least fitted value is {linearized.least_mean:.4g}. Relative changes in y are "
            "unstable near 0 and have no meaning below it; consider at='mean'."
        )


def compute_marginal_effects(
    estimate: Estimate,
    at: str = "overall",
    method: str = "dydx",
    atexog: Any = None,
    dummy: bool = False,
    count: bool = False,
    link: Any = None,
    has_offsets: bool = False,
    absorption: Absorption | None = None,
) -> MarginalEffects:
    """The last three are a GLM's; its ``absorption`` has the working weights."""
    options = MarginOptions(at, method, atexog, dummy, count)
    linearized = linearize_effects(estimate, options, link, has_offsets, absorption)
    return MarginalEffects(estimate, options, linearized)
