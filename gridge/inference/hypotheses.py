"""Joint tests of linear restrictions."""

from dataclasses import dataclass, replace

import numpy as np

from gridge.exceptions import GRidgeError
from gridge.inference.coordinate_covariance import CoordinateCovariance
from gridge.inference.intervals.base import IntervalMethod
from gridge.inference.least_squares import LeastSquaresInference
from gridge.numerics.arrays import Array, compute_row_norms
from gridge.numerics.eigenspaces import RANK_TOLERANCE
from gridge.numerics.likelihood import SPAN_TOLERANCE, Contrasts

# Redundant restrictions must agree on their values to half of float64's digits.
CONSISTENCY_TOLERANCE = 1e-8

UNIDENTIFIED = "the data cannot identify what is restricted, because its columns depend on others"
SINGULAR = (
    "the covariance of the restrictions is singular, as happens with fewer clusters than "
    "restrictions, or a posterior that is a point mass"
)
TOO_FEW_DF = "the Bell-McCaffrey df are too few for so many restrictions"


@dataclass(frozen=True)
class JointTest:
    chi2: float  # NaN if there is no test
    count: int  # of independent restrictions
    df: float  # the F test's denominator
    f_multiplier: float = 1.0  # Hotelling's, under CR2
    reason: str = ""  # why there is no test, or why only some of the restrictions are tested

    @property
    def fvalue(self) -> float:
        return self.f_multiplier * self.chi2 / self.count


def run_joint_test(method: IntervalMethod, values: Array) -> JointTest:
    """The Wald test that the combinations equal ``values``.

    The restrictions are made orthonormal in the coordinates first, so that the covariance
    to be inverted does not inherit the regressors' collinearity.
    """
    least_squares = method.least_squares
    contrasts, coordinate_covariance, estimates = method.joint_test_inputs
    if reason := _explain_missing_test(method):
        return JointTest(np.nan, len(values), least_squares.df, reason=reason)
    loadings, rank = contrasts.loadings, contrasts.loadings.shape[1]
    if contrasts.unspanned_squares.any() and contrasts.unspanned is not None:
        loadings = np.hstack([loadings, contrasts.unspanned])
    left, sizes, right, lengths = _orthonormalize_rows(loadings)

    targets = values / lengths
    if not len(sizes) or not np.allclose(
        left @ (left.T @ targets),
        targets,
        rtol=0,
        atol=CONSISTENCY_TOLERANCE * np.abs(targets).max(),
    ):
        raise GRidgeError("The restrictions are empty or contradict each other. Check r_matrix.")
    differences = left.T @ (estimates / lengths - targets) / sizes
    inside, outside = right[:, :rank], right[:, rank:]
    covariance = coordinate_covariance.multiply(inside) @ inside.T
    if outside.size:
        covariance += coordinate_covariance.unspanned_variance * (outside @ outside.T)
    if least_squares.robust and contrasts is not method.ols_contrasts:
        inside = _orthonormalize_rows(method.ols_contrasts.loadings)[2]
    return _build_joint_test(least_squares, differences, covariance, inside)


def run_zero_test(method: IntervalMethod, matrix: Array) -> JointTest:
    """The test that ``matrix`` beta = 0, reduced to the part of its row space that is testable."""
    method = replace(method, matrix=matrix)
    test = run_joint_test(method, np.zeros(len(matrix)))
    if test.reason and 0 < len(testable := _restrict_to_testable(method, matrix)) < len(matrix):
        partial = run_joint_test(replace(method, matrix=testable), np.zeros(len(testable)))
        return replace(partial, reason=partial.reason or test.reason)
    return test


def run_coefficient_tests(method: IntervalMethod) -> list[JointTest]:
    """What ``run_zero_test`` gives for each combination alone, in one product."""
    least_squares = method.least_squares
    contrasts, covariance, estimates = method.joint_test_inputs
    variances = covariance.compute_variances(contrasts)
    reasons = np.where(variances > 0, "", SINGULAR).astype(object)
    for flags, reason in least_squares.explain_untestable(method.ols_contrasts):
        reasons[flags] = reason
    reasons[_flag_unidentified(contrasts, covariance)] = UNIDENTIFIED
    statistics = estimates**2 / np.where(reasons == "", variances, np.nan)
    df = np.broadcast_to(method.df, len(reasons))
    return [JointTest(statistics[j], 1, df[j], reason=reason) for j, reason in enumerate(reasons)]


def compute_overall_statistic(least_squares: LeastSquaresInference) -> JointTest | None:
    """Least squares' test that only the constant matters, if the data allow one."""
    likelihood, matrix = least_squares.likelihood, least_squares.covariance.matrix
    coordinates = likelihood.coordinates
    count = len(coordinates) - bool(likelihood.constant.any())
    if not count or not least_squares.noise.df:
        return None
    ones = likelihood.compute_constant_direction()
    if matrix.ndim == 1:
        differences = coordinates - ones * (ones @ coordinates)
        return JointTest(float(differences @ differences / matrix[0]), count, least_squares.df)
    others = np.linalg.qr(ones[:, None], mode="complete")[0].T[-count:]
    contrasts = Contrasts(others, np.zeros(count), np.zeros(count, bool), None)
    if least_squares.flag_untestable(contrasts).any():
        return None
    test = _build_joint_test(
        least_squares, others @ coordinates, others @ matrix @ others.T, others
    )
    return None if np.isnan(test.chi2) else test


def _flag_unidentified(contrasts: Contrasts, covariance: CoordinateCovariance) -> Array:
    """A posterior covers the directions that the data do not span; least squares does not."""
    if np.isfinite(covariance.unspanned_variance):
        return contrasts.is_nonestimable
    return ~contrasts.is_identified


def _explain_missing_test(method: IntervalMethod) -> str:
    if _flag_unidentified(*method.joint_test_inputs[:2]).any():
        return UNIDENTIFIED
    reasons = method.least_squares.explain_untestable(method.ols_contrasts)
    return next((reason for _, reason in reasons), "")


def _restrict_to_testable(method: IntervalMethod, matrix: Array) -> Array:
    """Combine the rows of ``matrix`` so as to cancel each kind of component that bars a test."""
    likelihood, robust = method.fit.likelihood, method.least_squares.robust
    shifted = matrix - np.outer(matrix @ likelihood.constant, likelihood.origin[:-1])
    components = shifted[:, ~likelihood.penalized] @ likelihood.free_null_space
    matrix = _cancel_components(matrix, components, method.ols_contrasts.is_nonestimable)

    contrasts = likelihood.build_contrasts(matrix)
    if contrasts.unspanned is not None:
        flags = _flag_unidentified(contrasts, method.joint_test_inputs[1])
        matrix = _cancel_components(matrix, contrasts.unspanned, flags)

    if robust and robust.unestimated is not None:
        contrasts = likelihood.build_contrasts(matrix)
        flags = method.least_squares.flag_unestimated(contrasts)
        matrix = _cancel_components(matrix, contrasts.loadings @ robust.unestimated.T, flags)
    return matrix


def _cancel_components(matrix: Array, components: Array, flags: Array) -> Array:
    """The unflagged rows, and the combinations of the flagged ones whose components vanish."""
    if not flags.any():
        return matrix
    lengths = compute_row_norms(components[flags])
    triangle = np.linalg.qr((components[flags] / lengths[:, None]).T, mode="r")
    _, sizes, right = np.linalg.svd(triangle)
    combinations = right[np.sum(sizes > SPAN_TOLERANCE) :] / lengths
    return np.vstack([matrix[~flags], combinations @ matrix[flags]])


def _orthonormalize_rows(loadings: Array) -> tuple[Array, Array, Array, Array]:
    """The reduced SVD of the rows divided by their lengths, and those lengths."""
    lengths = compute_row_norms(loadings)
    lengths[lengths == 0] = 1.0
    left, sizes, right = np.linalg.svd(loadings / lengths[:, None], full_matrices=False)
    kept = sizes > RANK_TOLERANCE * sizes.max(initial=0.0)
    return left[:, kept], sizes[kept], right[kept], lengths


def _build_joint_test(
    least_squares: LeastSquaresInference, differences: Array, covariance: Array, directions: Array
) -> JointTest:
    """``directions`` are the orthonormal restrictions, on the likelihood's coordinates."""
    count, robust = len(differences), least_squares.robust
    variances, axes = np.linalg.eigh(covariance)
    min_variance = max(RANK_TOLERANCE * variances[-1], robust.zero_variance if robust else 0.0)
    is_singular = np.abs(variances).min() <= min_variance
    # The two-way clusters of a format-1 file can make the statistic negative.
    chi2 = np.nan if is_singular else float((axes.T @ differences) ** 2 @ (1 / variances))
    if not chi2 >= 0:
        return JointTest(np.nan, count, least_squares.df, reason=SINGULAR)
    if not (robust and robust.moments):
        return JointTest(chi2, count, least_squares.df)
    wishart_df = float(robust.moments.compute_df(directions[None])[0])
    if (df := wishart_df - count + 1) <= 0:
        return JointTest(chi2, count, np.nan, np.nan, TOO_FEW_DF)
    return JointTest(chi2, count, df, df / wishart_df)
