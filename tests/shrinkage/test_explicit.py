import dataclasses

import numpy as np
import pytest

from gridge import Adaptive, Explicit, Fixed, GRidge, GRidgeError, Ridge
from tests.helpers import assert_close, make_collinear


def test_explicit_root_solves_quadratic():
    results = GRidge(*make_collinear(40, 6)).fit(Explicit(2, 0.3))
    table = results.components
    root, shrunk = table[table.regime == "root"], table[table.regime == "shrink"]
    assert 0 < len(root) < len(table)
    assert_close(root.alpha**2 + root.sigma**2, root.alpha * root.alpha_ols)
    assert_close(root.kappa, results.scale / root.alpha**2)
    assert (root.shrinkage >= 0.5).all()
    assert (shrunk.theta.abs() < 2).all()
    assert_close(shrunk.alpha, 0.3 * shrunk.alpha_ols)


def test_total_risks_are_variance_weighted():
    rule = Explicit(3, 0.4)
    results = GRidge(*make_collinear(40, 6)).fit(rule)
    table = results.components
    assert_close(table.relative_mse, rule.risk(table.theta))
    assert_close(results.relative_mse, np.average(table.relative_mse, weights=table.sigma**2))
    assert_close(results.worst_mse, rule.worst_risk())
    assert rule.risk(0) < results.weighted_mse < results.worst_mse


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Explicit(tau=1.9), "tau must be"),
        (lambda: Adaptive(tau=np.nan), "tau must be"),
        (lambda: Explicit(gamma=1.1), "gamma must be"),
        (lambda: Explicit(gamma=-0.1), "gamma must be"),
        (lambda: Ridge(-1), "not negative"),
        (lambda: Ridge([1, 2]), "use Fixed"),
        (lambda: Ridge("gvc"), "Did you mean 'gcv'"),
        (lambda: Fixed([1, -1]), "kappa must not be negative"),
        (lambda: Fixed(3), "use Ridge"),
        (
            lambda: GRidge(*make_collinear(20, 3)).fit(Fixed([1, 2])),
            "length 2, but the model has 3",
        ),
    ],
)
def test_invalid_rule_parameters_raise(make, message):
    with pytest.raises(GRidgeError, match=message):
        make()


def test_rules_are_immutable_values():
    assert len({Fixed(np.array([1, 2])), Fixed([1.0, 2.0]), Explicit(), Explicit(2, 0.5)}) == 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        Explicit().tau = 3
