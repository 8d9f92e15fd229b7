"""The names that statsmodels' tables and tools expect of the results of every model."""

from collections.abc import Callable
from typing import Any

from gridge.exceptions import GRidgeError
lazy from gridge.report.frame_report import FrameReport, build_frame_report


class CompatibleResults:
    """A base of ``BaseResults``. It reads the results' public names, and the model's design."""

    model: Any

    @property
    def k_constant(self) -> int:
        """1 if the model has a constant, explicit or implied, or absorbed effects; else 0."""
        return self.model.k_constant

    @property
    def _absorbed_names(self) -> list[str]:
        return list(map(str, self.model._design.absorbed_level_counts))

    @property
    def _ols_results(self) -> Any:
        raise GRidgeError(
            "This statsmodels function assumes least squares, so it cannot take the results of "
            f"{type(self.model).__name__}. Use t_test, wald_test or wald_test_terms."
        )

    @property
    def default_model_infos(self) -> dict[str, Callable[[Any], str]]:
        """The rows that ``summary_col`` adds: one for each set of absorbed effects."""
        return {f"{name} FE": lambda _: "Yes" for name in self._absorbed_names}

    def summary2(
        self,
        yname: str | None = None,
        xname: list[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
        float_format: str = "%.4f",
    ) -> FrameReport:
        """statsmodels' second kind of summary, whose ``tables`` are DataFrames."""
        return build_frame_report(self, yname, xname, title, alpha, float_format)
