"""The hypothesis tests that all results offer."""

from typing import Any

from statsmodels.stats.contrast import ContrastResults, MultiCompResult, WaldTestResults

from gridge.results.base import BaseResults
from gridge.results.contrast_tests import run_pairwise_tests, run_t_test
from gridge.results.hypothesis_tests import run_term_tests, run_wald_test
lazy from gridge.results.nonlinear_tests import run_nonlinear_test


class TestableResults(BaseResults):
    def t_test(self, r_matrix: Any, *, use_t: bool | None = None) -> ContrastResults:
        """Test each of some linear restrictions, such as ``"x1 = x2, x3 = 1"``."""
        return run_t_test(self._estimate, r_matrix, use_t)

    def nonlinear_test(self, hypotheses: Any, *, use_t: bool | None = None) -> ContrastResults:
        """Test functions of the coefficients by the delta method, returning what ``t_test`` does.

        ``hypotheses`` is text such as ``"x / (1 - ylag) = 1"``, where the value defaults to 0.
        Separate several by commas, or pass a list.
        """
        return run_nonlinear_test(self._estimate, hypotheses, use_t)

    def f_test(self, r_matrix: Any) -> ContrastResults:
        """Test linear restrictions jointly, against the F distribution."""
        return run_wald_test(self._estimate, r_matrix, use_f=True)

    def wald_test(
        self, r_matrix: Any, *, use_f: bool | None = None, scalar: bool = True
    ) -> ContrastResults:
        """Test linear restrictions jointly: against F if ``use_t``, else against chi-square."""
        use_f = self.use_t if use_f is None else use_f
        return run_wald_test(self._estimate, r_matrix, use_f, scalar)

    def wald_test_terms(
        self,
        skip_single: bool = False,
        extra_constraints: Any = None,
        combine_terms: Any = None,
        scalar: bool = True,
    ) -> WaldTestResults:
        """Test each term's testable part jointly. The table holds scalars, whatever ``scalar``."""
        return run_term_tests(
            self._estimate, skip_single, extra_constraints or (), combine_terms or ()
        )

    def t_test_pairwise(
        self, term_name: str, method: Any = "hs", alpha: float = 0.05, factor_labels: Any = None
    ) -> MultiCompResult:
        """Compare each two levels of a categorical term, correcting for the number of tests."""
        return run_pairwise_tests(self._estimate, term_name, method, alpha, factor_labels)
