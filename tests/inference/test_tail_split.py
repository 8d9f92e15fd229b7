import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

from gridge.inference.intervals.tail_split import MIN_INTERPOLATED_SIZE, MIN_VARIANCE, TailSplit
from tests.helpers import assert_close


def compute_limits(estimates, variance, damping, alpha, df):
    """For s = 1 and a prior mean of 0."""
    split = TailSplit(np.atleast_1d(estimates), variance, damping)
    lower = estimates - split.compute_critical_values(alpha, df)
    return lower, estimates + split.multiply(-1.0).compute_critical_values(alpha, df)


def test_limits_vs_hoff_and_yu():
    """Their delta, for a prior of variance 1, is the one without damping."""
    lower, upper = compute_limits(np.array([0.0, 1, 3, 6]), 1.0, 1e-14, 0.05, np.inf)
    assert_close(lower, [-1.6448575, -0.6591158, 0.4343427, 1.4517067], 0, atol=1e-7)
    assert_close(upper, [1.6448575, 2.6448536, 4.6448536, 7.6448536], 0, atol=1e-7)


@pytest.mark.parametrize("df", [3, np.inf])
@pytest.mark.parametrize("truth", [0, 0.4, 2, 4.5, 9])
def test_coverage_vs_nominal_level(truth, df):
    def find_estimate(side):
        return optimize.brentq(
            lambda b: compute_limits(b, MIN_VARIANCE, 0.25, 0.1, df)[side][0] - truth, -30, 30
        )

    coverage = integrate.quad(stats.t(df, truth).pdf, find_estimate(1), find_estimate(0))[0]
    assert_close(coverage, 0.9, 1e-7)


def test_distant_estimate_vs_symmetric_interval():
    assert_close(
        np.ravel(compute_limits(1e4, 1.0, 0.25, 0.05, 8)), stats.t.interval(0.95, 8, 1e4), 0, 1e-3
    )


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.floats(0, 6),
    st.sampled_from([1e-12, 1e-4, 0.05, 0.5, 0.999]),
    st.sampled_from([1, 2.5, 30, np.inf]),
    st.sampled_from([141, MIN_INTERPOLATED_SIZE + 1]),
)
@example(0.0, 0.999, 30, 4001)  # plain Newton steps cycle
def test_critical_values_invert_pvalues(log_variance, alpha, df, count):
    split = TailSplit(np.sinh(np.linspace(-7, 7, count)), MIN_VARIANCE * 10**log_variance)
    t = split.compute_critical_values(alpha, df)
    margin = 1e-8 * (1 + np.abs(t))
    assert (split.compute_pvalues(t - margin, df) >= alpha).all()
    assert (split.compute_pvalues(t + margin, df) <= alpha).all()
