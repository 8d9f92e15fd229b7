"""Joint tests of linear restrictions, in statsmodels' terms and result classes."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from statsmodels.stats.contrast import ContrastResults, WaldTestResults

from gridge.design.formula.constraints import read_restrictions
from gridge.estimation.estimate import Estimate
from gridge.exceptions import GRidgeError, format_names
from gridge.inference.hypotheses import (
    SINGULAR,
    UNIDENTIFIED,
    JointTest,
    run_coefficient_tests,
    run_joint_test,
    run_zero_test,
)
from gridge.numerics.arrays import build_unit_rows
from gridge.report.covariance_notes import format_missing_test

REMEDIES = {
    UNIDENTIFIED: "Drop one of them, or test a combination that is identified.",
    SINGULAR: "Test fewer restrictions at once, or use another covariance type or rule.",
}


class JointTestResults(ContrastResults):
    """What ``f_test`` and ``wald_test`` return. ``reason`` says why a statistic is NaN."""

    reason = ""

    def summary(self, xname: Any = None, alpha: float = 0.05, title: Any = None) -> str:
        note = f"\nNo test: {self.reason}." if np.isnan(self.pvalue) else ""
        return super().summary(xname, alpha, title) + note


class TermTestResults(WaldTestResults):
    """What ``wald_test_terms`` returns. ``notes`` name the terms that are not fully tested."""

    notes: list[str]

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *self.notes])


def run_wald_test(
    estimate: Estimate, r_matrix: Any, use_f: bool, scalar: bool = True
) -> JointTestResults:
    test = _test_restrictions(estimate, r_matrix)
    if test.reason in REMEDIES:
        raise GRidgeError(f"This hypothesis has no test: {test.reason}. {REMEDIES[test.reason]}")
    return build_joint_result(test, use_f, scalar)


def _test_restrictions(estimate: Estimate, r_matrix: Any) -> JointTest:
    matrix, values = read_restrictions(r_matrix, estimate.encoder.names)
    return run_joint_test(estimate.infer_combinations(matrix), values)


def build_joint_result(test: JointTest, use_f: bool, scalar: bool = True) -> JointTestResults:
    statistic: Any = test.fvalue if use_f else test.chi2
    statistic = statistic if scalar else np.array([[statistic]])
    if use_f:
        results = JointTestResults(F=statistic, df_denom=test.df, df_num=test.count)
    else:
        results = JointTestResults(statistic=statistic, distribution="chi2", df_denom=test.count)
    results.reason = test.reason
    return results


def run_term_tests(
    estimate: Estimate,
    skip_single: bool,
    extra_constraints: Iterable[tuple[str, Any]],
    combine_terms: Iterable[str] | str,
) -> TermTestResults:
    extra = list(
        extra_constraints.items() if isinstance(extra_constraints, dict) else extra_constraints
    )
    if not all(isinstance(item, tuple | list) and len(item) == 2 for item in extra):
        raise GRidgeError("extra_constraints must be pairs such as [('tie', 'a = b')].")
    method, width = estimate.coefficients, len(estimate.encoder.names)
    single_tests = run_coefficient_tests(method)
    tests = [
        (label, single_tests[columns[0]])
        if len(columns) == 1
        else (label, run_zero_test(method, build_unit_rows(np.array(columns), width)))
        for label, columns in _iterate_terms(estimate, skip_single, combine_terms)
    ]
    tests += [(label, _test_restrictions(estimate, restriction)) for label, restriction in extra]

    use_f = estimate.least_squares.use_t
    values = [(test.fvalue if use_f else test.chi2, test.count, test.df) for _, test in tests]
    statistics, counts, df = np.reshape(values, (-1, 3)).T
    pvalues = special.fdtrc(counts, df, statistics) if use_f else special.chdtrc(counts, statistics)
    columns = {"statistic": statistics, "pvalue": pvalues, "df_constraint": counts.astype(int)}
    table = pd.DataFrame(
        columns | ({"df_denom": df} if use_f else {}), [label for label, _ in tests]
    )
    results = TermTestResults(None, "F" if use_f else "chi2", None, table=table)
    results.notes = list(_list_term_notes(tests, np.isnan(pvalues)))
    return results


def _iterate_terms(
    estimate: Estimate, skip_single: bool, combine_terms: Iterable[str] | str
) -> Iterator[tuple[str, list[int]]]:
    terms = estimate.encoder.terms
    yield from (item for item in terms.items() if len(item[1]) > skip_single)
    for part in [combine_terms] if isinstance(combine_terms, str) else combine_terms:
        columns = [column for term, owned in terms.items() if part in term for column in owned]
        if not columns:
            raise GRidgeError(
                f"No term contains {part!r} of combine_terms. They are {format_names(terms)}."
            )
        yield part, columns


def _list_term_notes(tests: list[tuple[str, JointTest]], is_missing: Any) -> Iterator[str]:
    labels: dict[tuple[str, bool], list[str]] = {}
    for (label, test), has_no_test in zip(tests, is_missing, strict=True):
        if test.reason:
            labels.setdefault((test.reason, has_no_test), []).append(label)
    for (reason, has_no_test), names in labels.items():
        if has_no_test:
            yield format_missing_test(names, reason)
        else:
            yield f"Only part of {format_names(names)} is tested. For the rest, {reason}."
