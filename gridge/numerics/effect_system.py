"""The normal equations D'WD a = D'Wz of absorbed effects, where D holds their dummies.

The *swept* set, which has the most levels, is eliminated by its group means. For the m levels of
the *other* sets that leaves the Schur complement S = G - C' T^-1 C, where T holds the swept levels'
weights, C the weights of the pairs (swept, other), and G those of the pairs (other, other). Each
other level is scaled by the root of its weight, which gives G a unit diagonal.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from math import prod
from typing import Any

import numpy as np
from scipy import linalg, sparse

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array, compute_row_norms
from gridge.numerics.blocks import iterate_row_blocks
from gridge.numerics.conjugate_gradients import run_conjugate_gradients
from gridge.numerics.pair_table import PairTable

# Up to this m, factorising S costs less than iterating.
MAX_DIRECT_LEVELS = 1_000
# Up to this m, S is factorised on demand, for leverages. It then takes 200 MB.
MAX_DENSE_LEVELS = 5_000
# Beyond that each variance takes a solve. This bounds their number times the entries of C.
MAX_ITERATIVE_WORK = 500_000_000
# Dense products are about this many times as fast as sparse ones, for each multiplication.
DENSE_SPEEDUP = 50
# Well-connected effects converge sooner under the diagonal preconditioner.
MAX_DIAGONAL_ITERATIONS = 50
MAX_GRAPH_ITERATIONS = 2_000
# Columns are solved together in work arrays of this many entries, or 16 MB.
BATCH_ENTRY_COUNT = 2_000_000
# The relative error of a sum of few terms, with a margin.
MIN_PRECISION = 1e-13
# How far a factorisation of S, and an iteration on it, may amplify an error of that size.
DIRECT_AMPLIFICATION, ITERATIVE_AMPLIFICATION = 1e2, 1e4


def find_swept_set(level_counts: Sequence[int]) -> int:
    return int(np.argmax(level_counts))


def stack_other_codes(codes: Sequence[Array], level_counts: Sequence[int]) -> list[Array]:
    """For each other set, the rows' indices among the m other levels."""
    stacked, offset, swept = [], 0, find_swept_set(level_counts)
    for index, levels in enumerate(codes):
        if index != swept:
            stacked.append(levels + offset)
            offset += level_counts[index]
    return stacked


@dataclass(frozen=True)
class EffectSystem:
    nobs: int
    totals: list[Array]  # for each set, the weight of each level
    cross: PairTable | None  # C; None if there is one set
    other_pairs: Any  # G above its diagonal, in CSR; None unless there are three sets

    @cached_property
    def level_counts(self) -> list[int]:
        return [len(totals) for totals in self.totals]

    @cached_property
    def swept(self) -> int:
        return find_swept_set(self.level_counts)

    @cached_property
    def other_columns(self) -> dict[int, slice]:
        """The range of each other set among the m levels."""
        others = [index for index in range(len(self.totals)) if index != self.swept]
        bounds = np.cumsum([0, *(self.level_counts[index] for index in others)]).tolist()
        return {index: slice(*pair) for index, pair in zip(others, pairwise(bounds), strict=True)}

    @property
    def other_count(self) -> int:
        return sum(self.level_counts) - self.level_counts[self.swept]

    @property
    def is_direct(self) -> bool:
        return self.other_count <= MAX_DIRECT_LEVELS

    @property
    def is_orthogonal(self) -> bool:
        """Whether there is one set, or two whose weights are proportional, as in a full panel."""
        if not self.cross:
            return True
        if len(self.totals) > 2 or self.cross.entry_count < prod(self.level_counts):
            return False
        shares = self.totals[1 - self.swept] / self.totals[0].sum()
        return all(
            np.allclose(block.toarray(), totals * shares, rtol=self.precision, atol=0)
            for _, block, totals in self.iterate_cross()
        )

    @cached_property
    def sum_precision(self) -> float:
        """The relative error of a level's sum. Equal terms round alike, so it grows with them."""
        share = max(totals.max() for totals in self.totals) / self.totals[0].sum()
        return float(MIN_PRECISION + np.finfo(float).eps * share * self.nobs / 4)

    @property
    def precision(self) -> float:
        """The error left in a demeaned column, relative to its length beforehand."""
        amplification = DIRECT_AMPLIFICATION if self.is_direct else ITERATIVE_AMPLIFICATION
        return self.sum_precision + (MIN_PRECISION * amplification if self.cross else 0.0)

    @cached_property
    def _scales(self) -> Array:
        return np.concatenate([self.totals[index] for index in self.other_columns])[:, None] ** -0.5

    def iterate_cross(self) -> Iterator[tuple[slice, Any, Array]]:
        """Each block of swept levels, its rows of C, and its weights as a column."""
        for rows, block in self.cross.iterate_blocks() if self.cross else ():
            yield rows, block, self.totals[self.swept][rows, None]

    def iterate_pair_matrices(self, first: int, second: int) -> Iterator[tuple[slice, Any]]:
        """Blocks of the pairs of two sets: ``first`` is the swept set, or else the earlier one."""
        columns = self.other_columns[second]
        if first == self.swept:
            for rows, block, _ in self.iterate_cross():
                yield rows, block if self.other_pairs is None else block[:, columns]
        else:
            block = self.other_pairs[self.other_columns[first]][:, columns]
            yield slice(0, block.shape[0]), block

    def list_set_pairs(self) -> list[tuple[int, int]]:
        return list(combinations([self.swept, *self.other_columns], 2))

    def solve(self, sums: Sequence[Array], norms: Array) -> list[Array]:
        """Effects (levels x columns, for each set) from the weighted sums of columns by level.

        ``norms`` are the weighted lengths of the columns.
        """
        means = sums[self.swept] / self.totals[self.swept][:, None]
        if not self.cross:
            return [means]
        target = np.concatenate([sums[index] for index in self.other_columns])
        for rows, block, _ in self.iterate_cross():
            target -= block.T @ means[rows]
        return self._expand_solution(means, self._solve_reduced(target, norms))

    def _expand_solution(self, means: Array, solution: Array) -> list[Array]:
        for rows, block, totals in self.iterate_cross():
            means[rows] -= block @ solution / totals
        effects = [solution[columns] for columns in self.other_columns.values()]
        effects.insert(self.swept, means)
        return effects

    def draw_null_vectors(self, count: int, rng: np.random.Generator) -> list[Array]:
        """Random effects, with entries of order 1, whose sum is zero in every row."""
        draws = rng.normal(size=(self.other_count, count))
        scaled = draws / self._scales
        target = self._multiply_schur(scaled) / self._scales
        draws -= self._solve_reduced(target, np.linalg.norm(scaled, axis=0))
        return self._expand_solution(np.zeros((self.level_counts[self.swept], count)), draws)

    def _solve_reduced(self, target: Array, norms: Array) -> Array:
        """Solve the unscaled S x = ``target``."""
        if self.is_direct:
            return self.half_inverse @ (self.half_inverse.T @ target)
        problem = target * self._scales, self.sum_precision * norms
        solution = None
        if "_graph_preconditioners" not in vars(self):
            solution = run_conjugate_gradients(
                self._multiply_schur, self._divide_by_diagonal, *problem, MAX_DIAGONAL_ITERATIONS
            )
        if solution is None:
            solution = run_conjugate_gradients(
                self._multiply_schur, self._apply_graph_inverse, *problem, MAX_GRAPH_ITERATIONS
            )
        if solution is None and self.has_half_inverse:
            return self.half_inverse @ (self.half_inverse.T @ target)
        if solution is None:
            raise GRidgeError(
                "The effects in absorb are too weakly connected to be separated. "
                "Absorb fewer sets, or drop groups that share few rows with the rest."
            )
        return solution * self._scales

    def _multiply_schur(self, columns: Array) -> Array:
        unscaled, product = columns * self._scales, np.zeros_like(columns)
        if self.other_pairs is not None:
            product += self.other_pairs @ unscaled + self.other_pairs.T @ unscaled
        for _, block, totals in self.iterate_cross():
            product -= block.T @ (block @ unscaled / totals)
        return columns + product * self._scales

    @cached_property
    def _schur_diagonal(self) -> Array:
        swept = sum(block.power(2).T @ (1 / totals) for _, block, totals in self.iterate_cross())
        diagonal = 1 - swept * self._scales**2
        # A level that the swept set spans has a zero row, and needs no correction.
        return np.where(diagonal > self.sum_precision, diagonal, 1.0)

    def _divide_by_diagonal(self, columns: Array) -> Array:
        return columns / self._schur_diagonal

    @cached_property
    def _graph_preconditioners(self) -> dict[tuple[int, int], Any]:
        """For each two sets, an approximate Cholesky factor of the graph of their pairs."""
        import within

        preconditioners = {}
        for sets in self.list_set_pairs():
            pairs = sparse.vstack([block for _, block in self.iterate_pair_matrices(*sets)]).tocoo()
            preconditioners[sets] = within.Solver(
                np.array(pairs.coords, np.uint32).T,
                pairs.data,
                within.PreconditionerConfig.Additive(),
            ).preconditioner
        return preconditioners

    def _apply_graph_inverse(self, columns: Array) -> Array:
        unscaled, total = columns / self._scales, np.zeros_like(columns)
        for (first, second), preconditioner in self._graph_preconditioners.items():
            indices = np.r_[self.other_columns.get(first, slice(0)), self.other_columns[second]]
            padded = np.zeros(preconditioner.nrows)
            for column in range(columns.shape[1]):
                padded[-len(indices) :] = unscaled[indices, column]
                total[indices, column] += preconditioner.apply(padded)[-len(indices) :]
        return total / self._scales

    def _build_schur_complement(self) -> Array:
        matrix = np.zeros((self.other_count,) * 2)
        if self.other_pairs is not None:
            matrix += (self.other_pairs + self.other_pairs.T).toarray()
        for _, block, totals in self.iterate_cross():
            sparse_work = np.sum(np.diff(block.indptr).astype(float) ** 2)
            if DENSE_SPEEDUP * sparse_work < len(totals) * matrix.size:
                matrix -= (block.T @ (sparse.diags_array(1 / totals[:, 0]) @ block)).toarray()
                continue
            for rows in iterate_row_blocks(block.shape):
                dense = block[rows].toarray() / np.sqrt(totals[rows])
                matrix -= dense.T @ dense
        matrix *= self._scales
        matrix *= self._scales.T
        matrix[np.diag_indices_from(matrix)] += 1
        return matrix

    @property
    def has_half_inverse(self) -> bool:
        return self.other_count <= MAX_DENSE_LEVELS

    @cached_property
    def half_inverse(self) -> Array:
        """H (m x rank of S), with H H' a generalised inverse of the unscaled S."""
        if not self.cross:
            return np.zeros((0, 0))
        matrix = self._build_schur_complement()
        # A pivot gathers the errors of all entries in a null vector.
        tolerance = self.sum_precision * np.sqrt(len(matrix)) * len(self.totals)
        if matrix.diagonal().max() <= tolerance:
            return matrix[:, :0].copy()
        factor, pivots, rank, _ = linalg.lapack.dpstrf(matrix.T, tolerance, overwrite_a=True)
        inverse = np.triu(linalg.lapack.dtrtri(factor[:rank, :rank], overwrite_c=True)[0])
        dependence = inverse @ factor[:rank, rank:]
        matrix[:] = 0.0
        matrix[pivots[:rank] - 1, :rank] = inverse
        half = matrix[:, :rank]
        if self.other_pairs is not None:
            # Ties among pivots break by rounding. The shortest solution is the same for any pivots.
            null_space = np.vstack([-dependence, np.eye(len(matrix) - rank)])
            basis = np.linalg.qr(null_space)[0][np.argsort(pivots)]
            half -= basis @ (basis.T @ half)
        half *= self._scales
        return half

    def build_reduced_rows(self, codes: Sequence[Array]) -> sparse.csr_array:
        """The rows' dummies for the m other levels, less their means in the swept levels.

        Times ``half_inverse`` and the roots of the weights, the fitted rows are orthonormal.
        """
        levels = codes[self.swept]
        shape = len(levels), self.other_count
        total = sparse.csr_array(shape)
        for columns in stack_other_codes(codes, self.level_counts):
            total += sparse.csr_array((np.ones(shape[0]), columns, np.arange(shape[0] + 1)), shape)
        for rows, block, totals in self.iterate_cross():
            inside = np.flatnonzero((levels >= rows.start) & (levels < rows.stop))
            local = levels[inside] - rows.start
            selector = (1 / totals[local, 0], (inside, local))
            total -= sparse.csr_array(selector, (shape[0], len(totals))) @ block
        return total

    @cached_property
    def inverse(self) -> Array:
        """A generalised inverse of the unscaled S."""
        return self.half_inverse @ self.half_inverse.T

    def compute_variances(self, codes: Sequence[Array]) -> Array:
        """d' (D'WD)^- d for each row's dummies d: its leverage, divided by its weight."""
        levels = codes[self.swept]
        variances = 1 / self.totals[self.swept][levels]
        if not self.cross:
            return variances
        if not self.has_half_inverse:
            return variances + self._solve_variances(codes)
        others = stack_other_codes(codes, self.level_counts)
        variances += sum(self.inverse[first, second] for first in others for second in others)
        order = np.argsort(levels, kind="stable")
        ordered = levels[order]
        for rows, block, totals in self.iterate_cross():
            present = np.unique(ordered[slice(*np.searchsorted(ordered, [rows.start, rows.stop]))])
            for batch in iterate_row_blocks((len(present), self.other_count)):
                local = present[batch] - rows.start
                means = sparse.diags_array(1 / totals[local, 0]) @ block[local]
                products = means @ self.inverse
                indices = order[slice(*np.searchsorted(ordered, present[batch][[0, -1]] + [0, 1]))]
                positions = np.searchsorted(present[batch], levels[indices])
                variances[indices] += means.multiply(products).sum(axis=1)[positions] - 2 * sum(
                    products[positions, columns[indices]] for columns in others
                )
        return variances

    def _solve_variances(self, codes: Sequence[Array]) -> Array:
        row_count = len(codes[0])
        max_row_count = max(MAX_ITERATIVE_WORK // self.cross.entry_count, 1) if self.cross else 0
        if row_count > max_row_count:
            raise GRidgeError(
                f"The smaller sets in absorb have over {MAX_DENSE_LEVELS:,} levels, so each row's "
                f"leverage takes a solve; the limit here is {max_row_count:,} rows, not "
                f"{row_count:,}. Instead of HC2, HC3 or 'loo', use HC1, clusters or 'gcv'. "
                "Give get_prediction fewer rows, or use predict."
            )
        reduced, variances = self.build_reduced_rows(codes), np.empty(row_count)
        for batch in iterate_column_batches(max(self.level_counts), row_count):
            target = reduced[batch].toarray()
            norms = compute_row_norms(target * self._scales.T) + self._scales.min()
            variances[batch] = np.einsum("ij,ji->i", target, self._solve_reduced(target.T, norms))
        return variances


def iterate_column_batches(level_count: int, column_count: int) -> Iterator[slice]:
    """Slices of the columns that are solved together."""
    step = max(BATCH_ENTRY_COUNT // level_count, 1)
    return (slice(start, start + step) for start in range(0, column_count, step))
