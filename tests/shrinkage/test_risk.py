import itertools
from dataclasses import dataclass

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

import gridge
from gridge import Explicit, GRidge, GRidgeError, HoerlKennard, Laplace, Rule
from gridge.shrinkage.risk import ExplicitCurve, GeneralCurve
from tests.helpers import assert_close, make_collinear

# The integrals behind de Boer and Hafner's Table 1, evaluated with mpmath.
TABLE_1 = [
    [0.47095015, 0.55147909, 0.70487238, 0.90556508, 1.01668322, 1.04851131],
    [0.16330540, 0.38774981, 0.84270079, 1.34922601, 1.41705080, 1.30273381],
    [0.34135556, 0.42763700, 0.62890415, 0.93526035, 1.08452604, 1.10273381],
    [0.89019060, 0.86639604, 0.84270079, 0.89762711, 0.99255111, 1.03606715],
    [0.01106910, 0.25324969, 0.99532227, 2.88731441, 3.73899444, 3.12888747],
    [0.25327276, 0.31543159, 0.51832812, 1.13227824, 1.57089972, 1.52888747],
    [0.99985931, 0.99943242, 0.99532227, 0.97272950, 0.97121395, 0.99555414],
    [1.00000000, 0.99999987, 0.99997791, 0.99718900, 0.98528019, 0.98639057],
    [1.00000000, 1.00000000, 0.99999998, 0.99986431, 0.99438745, 0.98265755],
    [1.00000000, 1.00000000, 1.00000000, 0.99999695, 0.99831044, 0.99099132],
]
THETAS = np.array([0, 0.3, 1, 2, 3.7, 6, 15])


@dataclass(frozen=True)
class Pretest(Rule):
    critical: float = 1.96

    def factor(self, theta):
        return np.where(theta > self.critical, 1.0, 0.0)


def test_risks_vs_published_table_1():
    assert_close(gridge.efficiency_table(), TABLE_1, 0, atol=1e-7)


@pytest.mark.parametrize(("tau", "gamma"), [(2, 0), (2, 0.5), (2.001, 1), (4, 0.3)])
def test_explicit_risk_vs_mpmath(tau, gamma):
    def compute_expected(theta):
        a, b, normal = -tau - theta, tau - theta, stats.norm
        mass = normal.cdf(b) - normal.cdf(a)
        first = (
            theta**2 * (gamma - 1) ** 2 * mass
            + 2 * theta * gamma * (gamma - 1) * (normal.pdf(a) - normal.pdf(b))
            + gamma**2 * (mass + a * normal.pdf(a) - b * normal.pdf(b))
        )

        def compute_tail_integrand(t):
            return (t * (1 + mpmath.sqrt(1 - 4 / t**2)) / 2 - theta) ** 2 * mpmath.npdf(t - theta)

        upper = np.linspace(tau, tau + theta + 12, 8).tolist()
        return first + float(
            mpmath.quad(compute_tail_integrand, upper)
            + mpmath.quad(compute_tail_integrand, [-tau - 12, -tau])
        )

    assert_close(
        Explicit(tau, gamma).risk(THETAS), [compute_expected(theta) for theta in THETAS], 1e-8
    )


@pytest.mark.parametrize("rule", [Explicit(), Explicit(4, 0), HoerlKennard(), Laplace(), Pretest()])
def test_risk_vs_simulation(rule):
    t = THETAS + np.random.default_rng(0).normal(size=(400_000, 1))
    losses = (t * rule.factor(np.abs(t)) - THETAS) ** 2
    margin = 4 * losses.std(axis=0) / np.sqrt(len(t)) + 1e-4
    assert (np.abs(rule.risk(-THETAS) - losses.mean(axis=0)) < margin).all()


def test_general_curve_vs_explicit_curve():
    explicit = ExplicitCurve(2.0, np.array(0.2))
    general = GeneralCurve(explicit.compute_shrinkage_factors)
    assert_close(general.compute_moments(THETAS), explicit.compute_moments(THETAS), 1e-7, atol=1e-8)
    assert_close(general.compute_normal_risk(THETAS), explicit.compute_normal_risk(THETAS), 1e-7)
    assert_close(general.compute_worst_risk(), explicit.compute_worst_risk(), 1e-5)


def test_slope_vs_finite_difference():
    curve, step = ExplicitCurve(3.0, np.array(0.1)), 1e-4
    difference = curve.compute_moments(THETAS + 2 * step).bias - curve.compute_moments(THETAS).bias
    assert_close(curve.compute_moments(THETAS + step).slope, 1 + difference / (2 * step), 1e-5)


@pytest.mark.parametrize(
    ("rule", "at_zero", "worst"),
    [
        (HoerlKennard(), 0.467, 1.252),
        (Explicit(2, 0), 0.153, 2.43),
        (Explicit(2, 0.5), 0.338, 1.55),
        (Laplace(), 0.445, 1.480),
    ],
)
def test_least_and_worst_risk(rule, at_zero, worst):
    assert_close(rule.risk(0), at_zero, atol=6e-4)
    assert_close(rule.worst_risk(), worst, 3e-3)
    assert_close(rule.worst_risk(), rule.risk(np.r_[np.arange(0, 8, 0.004), 1e3]).max(), 1e-5)


@pytest.mark.parametrize("prior", [stats.norm(0, 2), stats.laplace(1, 2), stats.uniform(-3e3, 1e4)])
def test_weighted_risk_for_any_distribution(prior):
    rule, cuts = HoerlKennard(), [-3e3, -30, 1, 30, 7e3]
    expected = sum(
        integrate.quad(lambda theta: rule.risk(theta) * prior.pdf(theta), a, b)[0]
        for a, b in itertools.pairwise(cuts)
    )
    assert_close(rule.weighted_risk(prior), expected, 1e-7)


def test_best_rule_vs_bayes_rule():
    best = Explicit.best(2)
    assert best.tau == np.inf
    assert_close([best.gamma, best.weighted_risk(2)], [0.8, 0.8])


@pytest.mark.parametrize("prior", [stats.t(2), stats.uniform(0, 10)])
def test_best_rule_vs_grid_search(prior):
    grid = [Explicit(tau, gamma) for tau in (2, 2.5, 3, 5, 8, 12) for gamma in (0, 0.5, 0.9, 1)]
    assert Explicit.best(prior).weighted_risk(prior) <= min(r.weighted_risk(prior) for r in grid)


def test_laplace_vs_posterior_mean():
    def compute_moment(x, power):
        def integrand(t):
            return t**power * mpmath.npdf(x - t) * 2 ** -abs(t)

        return mpmath.quad(integrand, [-15, 0, x, x + 15])

    points = np.array([0.01, 0.8, 3, 12])
    assert_close(
        points * Laplace().factor(points),
        [compute_moment(x, 1) / compute_moment(x, 0) for x in points],
        1e-8,
    )
    assert_close(Laplace().factor(np.array([1e300])), [1])


def test_custom_rule_from_factor():
    results = GRidge(*make_collinear(40, 4)).fit(Pretest())
    kept = results.components.theta.abs() > 1.96
    assert 0 < kept.sum() < 4
    assert_close(results.components.shrinkage, kept)
    assert np.isfinite(results.bse).all()
    assert "Pretest(critical=1.96)" in str(results.summary())
    assert_close(results.worst_mse, Pretest().worst_risk())


def test_constant_factor_has_unbounded_risk():
    class Half(Rule):
        def factor(self, theta):
            return 0.5

    assert_close(Half().risk(THETAS), 0.25 + 0.25 * THETAS**2)
    assert Half().worst_risk() == np.inf


def test_invalid_factors_and_priors_raise():
    class JamesStein(Rule):
        def factor(self, theta):
            return 1 - 1 / theta**2

    with pytest.raises(GRidgeError, match="between 0 and 1"):
        JamesStein().risk(1)
    for prior in -1, "normal", np.nan:
        with pytest.raises(GRidgeError, match="prior must be"):
            Explicit().weighted_risk(prior)
