"""The regressions of an instrumental-variables model, all from one reduction of its rows."""

from dataclasses import dataclass, replace

import numpy as np

from gridge.design.instruments import InstrumentedDesign
from gridge.design.roles import find_constant_combination
from gridge.design.rows import get_design_rows
from gridge.design.subdesign import select_encoder, select_regression
from gridge.estimation.problem import PenaltyOptions, Problem
from gridge.exceptions import GRidgeError, format_names
from gridge.numerics.arrays import Array, build_unit_rows, compute_column_norms
from gridge.numerics.decomposition import AbsorbedVariation, decompose_gram_factor
from gridge.numerics.gram_factor import GramFactor
from gridge.numerics.repeated_rows import discount_repeated_rows

# Columns whose cosine is this close to 1 are copies of each other, but for rounding.
COPY_TOLERANCE = 1e-13
# A first stage that leaves less than this fraction unexplained is an identity.
EXACT_FIT_FRACTION = 1e-20
# The jackknife holds (m + 1)^2 matrices of r x r, and two temporary copies of them.
MAX_MOMENT_CELL_COUNT = 100_000_000
# The variance of the Anderson-Rubin statistic has (m + 1)^4 terms.
MAX_ENDOGENOUS_COUNT = 30


@dataclass(frozen=True, kw_only=True)
class IVProblem(Problem):
    """``design`` and ``likelihood`` are least squares' of y on controls and endogenous columns."""

    instrument_names: list
    endogenous_count: int
    # Both are dropped with the rows, which the Gram factor of a wide design would reveal.
    instrumented: InstrumentedDesign | None = None
    first_stages: tuple[Problem, ...] = ()

    @property
    def endogenous_names(self) -> list:
        return self.design.encoder.names[-self.endogenous_count :]

    def remove_data(self) -> IVProblem:
        design = super().remove_data().design
        return replace(self, design=design, instrumented=None, first_stages=())


def build_iv_problem(instrumented: InstrumentedDesign, options: PenaltyOptions) -> IVProblem:
    _check_order_condition(instrumented)
    _check_copies(instrumented)
    design, controls = instrumented.design, instrumented.controls
    count = len(design.encoder.names)
    response = build_unit_rows(np.array([count]), count + 1)[0]
    constant = np.zeros(len(controls))
    if len(controls) and not design.absorbed_level_counts:
        constant = find_constant_combination(
            _select_gram_factor(instrumented.gram_factor, controls, response),
            select_encoder(design.encoder, controls, ""),
            options.hasconst,
        )
    structural = _build_regression(
        instrumented, instrumented.endogenous, response, design.encoder.response, constant, True
    )
    names = instrumented.get_names(instrumented.endogenous)
    _check_regressors(structural, names)
    first_stages = tuple(
        _build_regression(
            instrumented, instrumented.instruments, row, str(name), constant, options.standardize
        )
        for row, name in zip(
            build_unit_rows(instrumented.endogenous, count + 1), names, strict=True
        )
    )
    _check_first_stages(first_stages)
    return IVProblem(
        structural.design,
        structural.likelihood,
        instrument_names=instrumented.get_names(instrumented.instruments),
        endogenous_count=len(names),
        instrumented=instrumented,
        first_stages=first_stages,
    )


def replace_response(
    instrumented: InstrumentedDesign, first_stage: Problem, response: Array
) -> Problem:
    """The first stage of the combination of [X y] with the coefficients ``response``."""
    likelihood = first_stage.likelihood
    return _build_regression(
        instrumented,
        instrumented.instruments,
        response,
        first_stage.design.encoder.response,
        likelihood.constant[: len(instrumented.controls)],
        likelihood.is_standardized,
    )


def _select_gram_factor(gram_factor: GramFactor, columns: Array, response: Array) -> GramFactor:
    matrix, shift = gram_factor.matrix, gram_factor.shift
    return GramFactor(
        np.column_stack([matrix[:, np.append(0, 1 + columns)], matrix[:, 1:] @ response]),
        np.append(shift[columns], shift @ response),
        gram_factor.nobs,
    )


def _build_regression(
    instrumented: InstrumentedDesign,
    penalized: Array,
    response: Array,
    name: str,
    constant: Array,
    standardize: bool,
) -> Problem:
    """Of a combination of [X y] on the controls, which are free, and the ``penalized`` columns."""
    columns = np.concatenate([instrumented.controls, penalized])

    def select_bounds(bounds: Array) -> Array:
        return np.append(bounds[columns], bounds @ np.abs(response))

    design, absorbed = select_regression(instrumented.design, columns, response, name), None
    if instrumented.design.absorbed_level_counts:
        variation = get_design_rows(instrumented.design.rows).absorption.describe_variation(
            instrumented.design.precisions
        )
        absorbed = AbsorbedVariation(
            variation.rank, select_bounds(variation.norms), select_bounds(variation.rounding_errors)
        )
    try:
        likelihood = decompose_gram_factor(
            _select_gram_factor(instrumented.gram_factor, columns, response),
            np.pad(constant, (0, len(penalized))),
            np.arange(len(columns)) < len(constant),
            bool(standardize),
            absorbed,
            design.precisions,
        )
    except GRidgeError as error:
        raise GRidgeError(f"In the regression of {name!r}: {error}") from None
    return Problem(design, discount_repeated_rows(likelihood, design.rows))


def _check_order_condition(instrumented: InstrumentedDesign) -> None:
    endogenous, instruments = instrumented.endogenous, instrumented.instruments
    if not 0 < len(endogenous) <= MAX_ENDOGENOUS_COUNT:
        raise GRidgeError(
            f"The model has {len(endogenous)} endogenous columns, and must have from 1 to "
            f"{MAX_ENDOGENOUS_COUNT}. Constant columns do not count."
        )
    if len(instruments) < len(endogenous):
        raise GRidgeError(
            f"The model is under-identified: it has {len(instruments)} instrument columns for the "
            f"{len(endogenous)} endogenous ones, {format_names(instrumented.get_names(endogenous))}"
            ". Add instruments, or treat fewer regressors as endogenous."
        )


def _check_copies(instrumented: InstrumentedDesign) -> None:
    """Refuse an instrument that is a regressor or the response under another name."""
    encoder, gram_factor = instrumented.design.encoder, instrumented.gram_factor
    names = [*encoder.names, encoder.response]
    # One dummy of a factor may coincide with a control by accident. It then counts as redundant.
    single = [columns[0] for columns in encoder.terms.values() if len(columns) == 1]
    instruments = np.intersect1d(instrumented.instruments, single)
    others = np.append(instrumented.regressor_columns, len(names) - 1)
    matrix = gram_factor.shift_origin(np.zeros(len(names))).matrix[:, 1:]
    norms = compute_column_norms(matrix)
    matrix /= np.where(norms > 0, norms, np.inf)
    cosines = np.abs(matrix[:, instruments].T @ matrix[:, others])
    for row, column in np.argwhere(cosines > 1 - COPY_TOLERANCE):
        pair = matrix[:, [instruments[row], others[column]]]
        # A cosine cannot resolve small variation about a large mean, which a difference can.
        if np.linalg.svd(pair, compute_uv=False)[-1] < COPY_TOLERANCE:
            role = "the response" if others[column] == len(names) - 1 else "the regressor"
            raise GRidgeError(
                f"The instrument {names[instruments[row]]!r} is a copy of {role} "
                f"{names[others[column]]!r}. Remove it from the instruments: exogenous regressors "
                "are their own instruments."
            )


def _check_regressors(structural: Problem, names: list) -> None:
    likelihood = structural.likelihood
    if likelihood.df_resid <= 0:
        raise GRidgeError(
            f"The regressors and absorbed effects fit all {likelihood.nobs} rows exactly. Only "
            "instruments are shrunk, so use more rows or fewer regressors."
        )
    is_identified = likelihood.coefficient_contrasts.is_identified[likelihood.penalized]
    if not likelihood.spans_all_slopes:
        dependent = [name for name, flag in zip(names, is_identified, strict=True) if not flag]
        raise GRidgeError(
            f"The model is under-identified: the endogenous {format_names(dependent)} cannot be "
            "separated from the other regressors or the absorbed effects. Drop one of them."
        )


def _check_first_stages(first_stages: tuple[Problem, ...]) -> None:
    rank, count = len(first_stages[0].likelihood.eigenvalues), len(first_stages)
    if rank < count:
        raise GRidgeError(
            f"The model is under-identified: given the exogenous regressors and absorbed effects, "
            f"the instruments have rank {rank}, for {count} endogenous columns. Add instruments "
            "that are not combinations of the regressors or of each other."
        )
    for stage in first_stages:
        likelihood = stage.likelihood
        explained = likelihood.eigenvalues @ likelihood.alpha**2
        if likelihood.df_resid and likelihood.residual_ss <= EXACT_FIT_FRACTION * explained:
            raise GRidgeError(
                "The instruments and exogenous regressors reproduce "
                f"{stage.design.encoder.response!r} exactly, so it is its own instrument. Remove "
                "it from the instruments, or list it as exogenous."
            )
    if ((count + 1) * rank) ** 2 > MAX_MOMENT_CELL_COUNT:
        raise GRidgeError(
            f"With {count} endogenous columns the instruments may have rank "
            f"{int(MAX_MOMENT_CELL_COUNT**0.5) // (count + 1):,} at most, not {rank:,}."
        )
