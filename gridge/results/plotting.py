"""The coefficient plot that all results offer."""

from typing import Any

from gridge.results.testing import TestableResults
lazy from gridge.report.coefficient_plots import plot_coefficients


class PlottableResults(TestableResults):
    def plot_coefficients(
        self,
        ax: Any = None,
        *,
        alpha: float = 0.05,
        terms: Any = None,
        standardize: bool = True,
        path: Any = None,
        reference: Any = None,
        labels: Any = None,
        ols: bool = True,
    ) -> Any:
        """Plot the slopes and their intervals beside least squares'.

        Parameters
        ----------
        terms : str or list, optional
            The terms or columns to show, in order. By default the 40 largest slopes.
        standardize : bool
            Per standard deviation, or in the data's units. Dummies are never standardised.
        path : str, list or dict, optional
            Draw an ordered path in the data's units, such as an event study: a term, a list of
            columns, or a dict from columns to their positions.
        reference : optional
            The level, column or position that the path is measured from. It may be an omitted
            one. By default, the term's own reference level.
        labels : dict, optional
            Text to show for the names of columns, levels or the response.
        ols : bool
            Whether to show the unshrunk estimates, if the fit shrinks its coefficients.
        """
        return plot_coefficients(
            self._estimate, ax, alpha, terms, standardize, path, reference, labels, ols
        )
