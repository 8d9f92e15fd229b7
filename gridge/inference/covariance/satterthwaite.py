"""The degrees of freedom of CR2: Bell and McCaffrey (2002), and Tipton and Pustejovsky (2015).

With A_g = (I - H_gg)^(-1/2), the regressors' basis Q and the whole design's basis U, define
C_g = Q_g' A_g (I - H_gg) A_g Q_g and B_g = U_g' A_g Q_g. For q orthonormal contrasts L, the
variances of the entries of their estimated covariance sum, under spherical normal errors, to

    sum_g f(L' C_g L) + sum_(g != h) f(L' B_g' B_h L),    f(X) = tr(X X) + tr(X)^2,

and the df is q (q + 1) over that. Each sum is quadratic in the stack of the clusters' matrices, so
any stack with the same Gram matrix gives the same result, and its height need not exceed its width.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import BLOCK_CELL_COUNT

# Of each of three stacks: 270 MB.
MAX_STACK_CELL_COUNT = 2**25
# The terms g = h are removed by subtraction, which amplifies rounding by the fourth power of
# B_g's norm. A cluster with a larger norm, such as a leverage above 0.9999 gives, is kept apart.
MAX_CROSS_NORM = 100.0


@dataclass(frozen=True)
class SatterthwaiteMoments:
    own: Array  # stands for the stack of C_g
    cross: Array  # stands for the stack of B_g
    cross_squares: Array  # stands for the stack of B_g' B_g
    influential: Array  # B_g of the clusters that ``cross`` omits
    basis: Array  # rank x m: the orthonormal directions, spanning all testable ones, that Q holds

    def compute_df(self, loadings: Array) -> Array:
        """For each of m sets of q orthonormal contrasts (m x q x rank)."""
        loadings, (count, size) = loadings @ self.basis, loadings.shape[:2]
        height = max(len(stack) * stack.shape[1] for stack in (self.own, self.cross))
        step = max(4 * BLOCK_CELL_COUNT // max(height * size, 1), 1)
        variances = np.empty(count)
        for start in range(0, count, step):
            variances[start : start + step] = self._sum_variances(loadings[start : start + step])
        # The estimate is a sum of squares, which has at least the df of one of them.
        with np.errstate(divide="ignore"):
            return np.maximum(size * (size + 1) / variances, 1.0)

    def _sum_variances(self, loadings: Array) -> Array:
        own, cross, squares, influential = (
            _apply_contrasts(stack, loadings)
            for stack in (self.own, self.cross, self.cross_squares, self.influential)
        )
        total = _sum_forms(_multiply_left(loadings, own))
        total += _sum_pairwise_forms(cross) - _sum_forms(_multiply_left(loadings, squares))
        for index in range(influential.shape[1]):
            for others in cross, influential[:, :index]:
                total += 2 * _sum_forms(_multiply_left(influential[:, index].mT, others))
        return total


def _apply_contrasts(stack: Array, loadings: Array) -> Array:
    """m x height x rows x q, from a stack (height x rows x rank)."""
    count, size, rank = loadings.shape
    height, row_count = stack.shape[:2]
    products = loadings.reshape(count * size, rank) @ stack.reshape(height * row_count, rank).T
    return np.moveaxis(products.reshape(count, size, height, row_count), 1, 3)


def _multiply_left(matrices: Array, stacks: Array) -> Array:
    return np.einsum("msa,mgat->mgst", matrices, stacks, optimize=True)


def _sum_forms(matrices: Array) -> Array:
    """The sum of f over each stack (m x height x q x q)."""
    traces = np.einsum("mgss->mg", matrices)
    return np.einsum("mgst,mgts->m", matrices, matrices) + np.sum(traces**2, axis=1)


def _sum_pairwise_forms(stacks: Array) -> Array:
    """The sum of f(X_g' X_h) over all g and h, for stacks (m x height x rows x q)."""
    count, height, row_count, size = stacks.shape
    flat = stacks.reshape(count, height, row_count * size)
    gram = flat @ flat.mT if height < row_count * size else flat.mT @ flat
    total = np.einsum("mij,mij->m", gram, gram)
    if size == 1:
        return 2 * total
    # The sum of tr(X X) is symmetric in the two middle axes, so the longer one is contracted.
    stacks = stacks if height > row_count else stacks.swapaxes(1, 2)
    for index in range(size):
        products = np.einsum("mga,mgbt->mabt", stacks[..., index], stacks, optimize=True)
        total += np.einsum("mabt,mbat->m", products, products)
    return total


class _Stack:
    """Matrices of one shape, kept as their flattened Gram matrix if that is smaller."""

    def __init__(self, max_height: int) -> None:
        self._max_height = max_height
        self._shape: tuple[int, ...] = ()
        self._rows: list[Array] = []
        self._gram: Any = 0.0

    def add_matrices(self, matrices: Array) -> None:
        self._shape = matrices.shape[1:]
        rows = matrices.reshape(len(matrices), self._shape[0] * self._shape[1])
        if self._max_height <= rows.shape[1] or not rows.size:
            self._rows.append(rows)
        else:
            self._gram += rows.T @ rows

    def build_stack(self) -> Array:
        if self._rows:
            # The factor mixes the clusters, so that a saved result holds no cluster's own rows.
            factor = np.linalg.qr(np.concatenate(self._rows), mode="r")
        else:
            triangle, pivots, rank, _ = lapack.dpstrf(self._gram)
            factor = np.triu(triangle[:rank])[:, np.argsort(pivots)]
        return np.ascontiguousarray(factor).reshape(len(factor), *self._shape)


class MomentAccumulator:
    def __init__(self, cluster_count: int, width: int, basis: Array) -> None:
        """``width`` bounds the number of U's columns. ``basis`` spans the testable contrasts."""
        rank, size = len(basis), width * basis.shape[1]
        if min(cluster_count, size) * size > MAX_STACK_CELL_COUNT:
            raise GRidgeError(
                f"The Bell-McCaffrey df for {rank:,} columns, {width - rank:,} crossed effects and "
                f"{cluster_count:,} clusters need over {MAX_STACK_CELL_COUNT:,} numbers. Move "
                "dummies to absorb, or use cov_type='cluster-crv3'."
            )
        self._basis = basis
        self._stacks = [_Stack(cluster_count) for _ in range(3)]
        self._influential: list[Array] = []

    def add_clusters(self, basis: Array, adjusted: Array) -> None:
        """A batch of U_g, without the directions of leverage 1, and of A_g Q_g."""
        rank, count = self._basis.shape
        step = max(4 * BLOCK_CELL_COUNT // max(basis.shape[2] * count, 1), 1)
        for start in range(0, len(basis), step):
            full_basis, right = basis[start : start + step], adjusted[start : start + step]
            regressors = full_basis[..., :rank]
            if count < rank:
                regressors, right = regressors @ self._basis, right @ self._basis
            own, cross = regressors.mT @ regressors, full_basis.mT @ right
            is_influential = np.einsum("gij,gij->g", cross, cross) > MAX_CROSS_NORM**2
            self._influential.append(cross[is_influential])
            cross[is_influential] = 0.0
            for stack, matrices in zip(self._stacks, (own, cross, cross.mT @ cross), strict=True):
                stack.add_matrices(matrices)

    def build_moments(self) -> SatterthwaiteMoments:
        own, cross, squares = (stack.build_stack() for stack in self._stacks)
        return SatterthwaiteMoments(
            own, cross, squares, np.concatenate(self._influential), self._basis
        )
