"""What the results of all models have in common: coefficients, their covariance, and saving."""

from dataclasses import replace
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.iolib.smpickle import load_pickle

from gridge.design.arrays import ArrayEncoder
from gridge.design.formula.constraints import read_restrictions
from gridge.design.formula.portable import resolve_object
from gridge.design.rows import MemoryRows
from gridge.estimation.effects import label_effects
from gridge.estimation.estimate import Estimate
from gridge.exceptions import GRidgeError, UnavailableError, suggest_choice
from gridge.io.files import write_pickle
from gridge.numerics.arrays import Array, build_unit_rows
from gridge.results.adapters import AdaptingWrapper
from gridge.results.compatibility import CompatibleResults
from gridge.results.positional import PositionalFrame, PositionalSeries
from gridge.results.unavailable import LINEAR_ONLY_REASONS, UNAVAILABLE_REASONS


class _HiddenAttribute:
    """Hides an inherited name, so that the lookup goes on to ``__getattr__``."""

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise AttributeError


class BaseResults(CompatibleResults, LikelihoodModelResults):
    llf: Any = _HiddenAttribute()
    normalized_cov_params = initialize = _HiddenAttribute()

    def __init__(self, model: Any, estimate: Estimate) -> None:
        self.model, self._estimate = model, estimate

    def __getattr__(self, name: str) -> NoReturn:
        if name in UNAVAILABLE_REASONS:
            raise UnavailableError(f"gridge has no {name}. {UNAVAILABLE_REASONS[name]}")
        # A property that raised AttributeError arrives here too; evaluate it for its message.
        attribute = getattr(type(self), name, None)
        if isinstance(attribute, property):
            attribute.__get__(self)
        if name in LINEAR_ONLY_REASONS:
            reason = LINEAR_ONLY_REASONS[name]
            raise UnavailableError(f"{type(self).__name__} has no {name}. {reason}")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @property
    def _has_generated_names(self) -> bool:
        encoder = self._estimate.encoder
        return isinstance(encoder, ArrayEncoder) and not encoder.named_by_user

    def _label_coefficients(self, values: Array) -> pd.Series:
        """A new Series, so that a caller who edits it changes nothing here."""
        series_type = PositionalSeries if self._has_generated_names else pd.Series
        return series_type(values, self._estimate.index.copy(), copy=True)

    def _label_matrix(self, values: Array, rows: pd.Index, columns: Any = None) -> pd.DataFrame:
        frame_type = PositionalFrame if self._has_generated_names else pd.DataFrame
        return frame_type(values, rows, columns)

    @property
    def params(self) -> pd.Series:
        """The coefficients, in the data's own units."""
        return self._label_coefficients(self._estimate.fit.params)

    @property
    def bse(self) -> pd.Series:
        """Each estimate's root mean squared error, bias included; or the posterior's deviation."""
        return self._label_coefficients(self._estimate.coefficients.standard_errors)

    @property
    def sampling_se(self) -> pd.Series:
        """Each estimate's standard deviation over repeated samples, without the bias."""
        return self._label_coefficients(self._estimate.coefficients.sampling_errors)

    @property
    def tvalues(self) -> pd.Series:
        """``params/bse``, or least squares' if inference is exact; NaN where there is no test."""
        return self._label_coefficients(self._estimate.coefficients.compute_statistics())

    @property
    def pvalues(self) -> pd.Series:
        """For zero coefficients: each is below alpha just when ``conf_int(alpha)`` excludes 0."""
        return self._label_coefficients(self._estimate.coefficients.compute_pvalues())

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence or credible intervals, with the limits in columns 0 and 1."""
        limits = self._estimate.coefficients.compute_intervals(alpha)
        return self._label_matrix(limits, self._estimate.index.copy())

    def cov_params(self, r_matrix: Any = None, column: Any = None) -> Any:
        """The matrix behind ``bse``: of all coefficients, of R beta, or of some columns."""
        estimate, labels = self._estimate, self._estimate.index
        if r_matrix is not None:
            if column is not None:
                raise GRidgeError("Pass either r_matrix or column, not both.")
            matrix = read_restrictions(r_matrix, estimate.encoder.names)[0]
            return estimate.infer_combinations(matrix).compute_covariance()
        indices = np.arange(len(labels))
        if column is not None:
            indices = np.array(
                list(map(self._find_column, np.atleast_1d(np.array(column, object))))
            )
        matrix = build_unit_rows(indices, len(labels))
        covariance = estimate.infer_combinations(matrix).compute_covariance()
        if column is not None and not np.ndim(column):
            return float(covariance[0, 0])
        return self._label_matrix(covariance, labels[indices], labels[indices])

    def _find_column(self, column: Any) -> int:
        names = self._estimate.encoder.names
        if column in names:
            return names.index(column)
        if isinstance(column, int | np.integer) and 0 <= column < len(names):
            return int(column)
        raise GRidgeError(f"The model has no column {column!r}. {suggest_choice(column, names)}")

    @property
    def absorbed_effects(self) -> dict[Any, pd.Series]:
        """The estimated effects of each absorbed set by level, on the linear predictor's scale.

        The first set holds the constant. Each later set is 0 at its first level, or at the first
        in each connected group of levels if there are several.
        """
        return label_effects(self._estimate.effects)

    @property
    def rule(self) -> Any:
        """The rule that was fitted; with instruments, that of the first stage."""
        return resolve_object(self._estimate.rule)

    @property
    def inference(self) -> str:
        """``"adaptive"``, ``"exact"`` or ``"posterior"``."""
        return self._estimate.inference

    @property
    def cov_type(self) -> str:
        """As passed to ``fit``."""
        return self._estimate.cov_type

    @property
    def use_t(self) -> bool:
        """Whether tests use Student's t and F, rather than the normal and chi-square."""
        return self._estimate.least_squares.use_t

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._estimate.likelihood.nobs

    @property
    def df_resid(self) -> float:
        """n minus the rank and absorbed effects; 0 if only repeated rows would supply any."""
        return np.float64(self._estimate.likelihood.df_resid)

    @property
    def df_model(self) -> float:
        """The rank, without the constant and absorbed effects."""
        likelihood = self._estimate.likelihood
        return np.float64(len(likelihood.coordinates) - likelihood.constant.any())

    def remove_data(self) -> None:
        """Discard the rows. Other results of the same model keep theirs."""
        problem = self._estimate.problem.remove_data()
        self.model = self.model._from_problem(problem)
        self._estimate = replace(self._estimate, problem=problem)

    def save(self, fname: Any, remove_data: bool = False) -> None:
        """Pickle to a path or an open file. ``remove_data`` affects the file only."""
        saved = type(self)(self.model, self._estimate)
        if remove_data:
            saved.remove_data()
        write_pickle(saved, fname)

    @classmethod
    def load(cls, fname: Any) -> GRidgeResultsWrapper:
        """Open a saved result. It is a pickle: open only one that you trust."""
        return load_pickle(fname)

    def __deepcopy__(self, memo: Any) -> Self:
        # All else is immutable, and a formula's own functions need not be picklable.
        design = self._estimate.design
        if isinstance(design.rows, MemoryRows) and isinstance(design.rows.sample.exog, np.ndarray):
            design = replace(design, rows=design.rows.replace_exog(design.rows.sample.exog.copy()))
        estimate = self._estimate.replace_design(design)
        return type(self)(self.model._from_problem(estimate.problem), estimate)


class GRidgeResultsWrapper(AdaptingWrapper):
    """Table packages recognise results by this base class. The labels are already attached."""

    def save(self, fname: Any, remove_data: bool = False) -> None:
        self._results.save(fname, remove_data)

    def __deepcopy__(self, memo: Any) -> Self:
        return type(self)(self._results.__deepcopy__(memo))
