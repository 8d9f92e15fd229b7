"""Generalized ridge regression for econometricians, with the feel of statsmodels."""

from gridge import storage as storage
from gridge.estimation.restriction_options import Smooth
from gridge.exceptions import GRidgeError
from gridge.models.linear import GRidge
from gridge.results import table_packages as _table_packages  # noqa: F401
from gridge.results.linear import GRidgeResults
from gridge.shrinkage.rules.adaptive import Adaptive
from gridge.shrinkage.rules.base import Rule
from gridge.shrinkage.rules.explicit import Explicit
from gridge.shrinkage.rules.linear import Fixed, Ridge
from gridge.shrinkage.rules.smooth import HoerlKennard, Laplace
lazy from gridge.models.glm import GRidgeGLM
lazy from gridge.models.iv import GRidgeIV
lazy from gridge.report.efficiency import efficiency_table
lazy from gridge.report.plots import plot_risk
lazy from gridge.results.glm import GRidgeGLMResults
lazy from gridge.results.iv import GRidgeIVResults

__version__ = "0.2.0"

load = GRidgeResults.load

__all__ = [
    "Adaptive",
    "Explicit",
    "Fixed",
    "GRidge",
    "GRidgeError",
    "GRidgeGLM",
    "GRidgeGLMResults",
    "GRidgeIV",
    "GRidgeIVResults",
    "GRidgeResults",
    "HoerlKennard",
    "Laplace",
    "Ridge",
    "Rule",
    "Smooth",
    "efficiency_table",
    "load",
    "plot_risk",
]
