"""What the jackknife needs from the rows, whichever units it leaves out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from gridge.inference.jackknife.scan import InstrumentBlock
from gridge.numerics.arrays import Array


@dataclass(frozen=True)
class KClassEquations:
    """Estimators to compare with: each has m equations, instruments' times residual."""

    fitted: Array  # r x m: the unshrunk first stage on U
    errors: Array  # (m + 1) x 3: the residuals of OLS, 2SLS and LIML on V

    def compute_scores(self, block: InstrumentBlock) -> Array:
        """Rows x 3m."""
        fitted = block.instruments @ self.fitted
        instruments = np.stack([block.variables[:, 1:], fitted, fitted], axis=1)
        return (instruments * (block.variables @ self.errors)[:, :, None]).reshape(len(fitted), -1)


@dataclass(frozen=True)
class JackknifeEquations:
    """The estimating equations of the fit."""

    smoother: Array  # C
    fitted: Array  # r x m: C z times ``regressors``
    regressors: Array  # (m + 1) x m, on V
    error: Array  # m + 1, on V


@dataclass(frozen=True)
class ScoreSums:
    meat: Array  # of the equations of the controls, then of the endogenous regressors
    # Entry [a, b, c, d] is sum_g (s_ga' C s_gb)(s_gc' C s_gd).
    own_products: Array
    reference_own_products: Array  # the same under the reference smoother
    reference_leakage: Array | float = 0.0  # of all rows; see the module leakage

    def __add__(self, other: ScoreSums) -> ScoreSums:
        return ScoreSums(
            self.meat + other.meat,
            self.own_products + other.own_products,
            self.reference_own_products + other.reference_own_products,
        )

    @classmethod
    def from_units(cls, scores: Array, own_terms: Array, reference_own_terms: Array) -> ScoreSums:
        """Each argument has one entry for each unit along its first axis."""
        products = (
            np.tensordot(terms, terms, (0, 0)) for terms in (own_terms, reference_own_terms)
        )
        return cls(scores.T @ scores, *products)


class JackknifeUnits(ABC):
    moments: Array  # (m + 1) x (m + 1) x r x r: sum_g s_ga s_gb'
    k_class_meat: Array  # 3m x 3m
    description: str
    count: int
    df: float  # of the scores' sum of squares

    @abstractmethod
    def sum_scores(self, equations: JackknifeEquations, reference: Array) -> ScoreSums: ...
