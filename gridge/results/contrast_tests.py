"""Tests of single contrasts, with every number from an interval method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats.contrast import ContrastResults, MultiCompResult
from statsmodels.stats.multitest import multipletests

from gridge.design.formula.builder import FormulaEncoder
from gridge.design.formula.constraints import read_restrictions
from gridge.estimation.estimate import Estimate
from gridge.exceptions import GRidgeError
from gridge.inference.intervals.base import IntervalMethod
from gridge.inference.intervals.exact import ExactIntervals
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import iterate_row_blocks
from gridge.report.covariance_notes import list_untestable_notes
from gridge.validation import check_between, check_choice, check_flag


class ContrastTestResults(ContrastResults):
    """What ``t_test`` returns. Its intervals need not be symmetric about ``effect``."""

    def __init__(self, method: IntervalMethod, null_values: Array | float) -> None:
        if isinstance(method, ExactIntervals):
            effect, deviation = method.ols_estimates, method.ols_standard_errors
        else:
            effect, deviation = method.estimates, method.standard_errors
        statistic = method.compute_statistics(null_values)
        if method.least_squares.use_t:
            super().__init__(t=statistic, effect=effect, sd=deviation, df_denom=method.df)
        else:
            super().__init__(statistic=statistic, distribution="norm", effect=effect, sd=deviation)
        self.pvalue = np.squeeze(method.compute_pvalues(null_values))
        self._method = method

    def __str__(self) -> str:
        names = np.array(self.c_names, object)
        notes = list_untestable_notes(self._method.least_squares, self._method.ols_contrasts, names)
        return "\n".join([super().__str__(), *notes])

    def conf_int(self, alpha: float = 0.05) -> Array:
        """The m x 2 limits for the contrasts themselves, whatever their null values."""
        return self._method.compute_intervals(alpha)


def build_contrast_results(
    method: IntervalMethod, null_values: Array | float = 0.0, names: Sequence[str] | None = None
) -> ContrastTestResults:
    """Test that each combination of ``method`` equals its null value. ``names`` label the rows."""
    results = ContrastTestResults(method, null_values)
    if names is not None:
        results.c_names = list(names)
    return results


def replace_use_t(estimate: Estimate, use_t: bool | None) -> Estimate:
    if use_t is None or use_t == estimate.least_squares.use_t:
        return estimate
    check_flag("use_t", use_t)
    return replace(estimate, least_squares=replace(estimate.least_squares, use_t=use_t))


def run_t_test(estimate: Estimate, r_matrix: Any, use_t: bool | None) -> ContrastTestResults:
    matrix, values = read_restrictions(r_matrix, estimate.encoder.names)
    method = replace_use_t(estimate, use_t).infer_combinations(matrix)
    results = build_contrast_results(method, values)
    is_unidentified = np.isnan(results.statistic) & ~method.ols_contrasts.is_identified
    if is_unidentified.any():
        raise GRidgeError(
            f"The data cannot identify restriction {is_unidentified.argmax() + 1}, because its "
            "columns depend on others. Drop one of them, or test a combination that is identified."
        )
    return results


@dataclass(frozen=True)
class _LevelPairs:
    """The differences between each two levels of a term."""

    coding: Array  # levels x the term's columns
    columns: Any  # the term's columns in the design
    column_count: int
    first: Array
    second: Array

    def build_matrix(self, pairs: slice) -> Array:
        matrix = np.zeros((len(self.first[pairs]), self.column_count))
        matrix[:, self.columns] = self.coding[self.second[pairs]] - self.coding[self.first[pairs]]
        return matrix


class PairwiseResults(MultiCompResult):
    """What ``t_test_pairwise`` returns."""

    def __init__(self, result_frame: pd.DataFrame, term: str, pairs: _LevelPairs) -> None:
        self.result_frame, self.contrast_labels = result_frame, list(result_frame.index)
        self.term, self.term_encoding_matrix, self._pairs = term, pairs.coding, pairs

    @cached_property
    def contrasts(self) -> Array:
        """Pairs x coefficients. It is cubic in the level count, so it is built on request."""
        return self._pairs.build_matrix(slice(None))


def run_pairwise_tests(
    estimate: Estimate, term_name: str, methods: Any, alpha: float, level_names: Any
) -> PairwiseResults:
    check_between("alpha", alpha, 0, 1)
    pairs, labels = _list_level_pairs(estimate, term_name, level_names)
    frame = pd.concat(
        build_contrast_results(
            estimate.infer_combinations(pairs.build_matrix(block)), names=labels[block]
        ).summary_frame()
        for block in iterate_row_blocks((len(labels), pairs.column_count))
    )
    pvalues = frame.iloc[:, 3].to_numpy()
    is_tested = ~np.isnan(pvalues)  # the others do not count toward the correction
    for method in [methods] if isinstance(methods, str) else methods:
        corrected, is_rejected = pvalues.copy(), np.zeros(len(frame), bool)
        if is_tested.any():
            try:
                adjustment = multipletests(pvalues[is_tested], alpha, method)
            except ValueError as error:
                raise GRidgeError(f"method cannot be {method!r}: {error}") from error
            is_rejected[is_tested], corrected[is_tested] = adjustment[:2]
        frame[f"pvalue-{method}"], frame[f"reject-{method}"] = corrected, is_rejected
    return PairwiseResults(frame, term_name, pairs)


def _list_level_pairs(
    estimate: Estimate, term_name: str, level_names: Any
) -> tuple[_LevelPairs, list[str]]:
    encoder = estimate.encoder
    if not isinstance(encoder, FormulaEncoder):
        raise GRidgeError("t_test_pairwise needs a formula's terms. With arrays, use t_test.")
    simple = {
        product.term: (product, columns)
        for product, columns in encoder.coding.iterate_products()
        if len(product.factors) == len(product.contrasts) == 1
    }
    check_choice("term_name", term_name, simple)
    product, columns = simple[term_name]
    levels, coding = list(encoder.coding.levels[term_name]), product.contrasts[term_name].copy()
    if level_names is not None:
        if len(level_names) != len(levels):
            raise GRidgeError(f"factor_labels must hold {len(levels)} names, one for each level.")
        levels = list(level_names)
    first, second = np.triu_indices(len(levels), 1)
    labels = [f"{levels[j]}-{levels[i]}" for i, j in zip(first, second, strict=True)]
    return _LevelPairs(coding, columns, len(encoder.names), first, second), labels
