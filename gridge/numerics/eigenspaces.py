"""Eigenvalues and eigenvectors of Z'Z, from Z: rank, ties and signs."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from gridge.numerics.arrays import Array, compute_column_norms
from gridge.numerics.cholesky import SAFE_EIGENVALUE_RATIO

# Singular values below this share of the largest are rounding error.
RANK_TOLERANCE = 1e-13
# Above this ratio of eigenvalues, a first pass through the Gram matrix leaves vectors that are
# orthonormal to three digits. A second pass beats LAPACK's SVD from the aspect ratio below.
MIN_TWO_PASS_RATIO = 1e-12
MIN_TWO_PASS_ASPECT = 4
# Closer singular values leave their vectors with under half of float64's digits.
TIE_TOLERANCE = 1e-8
# A unit vector with less than this squared length outside a block lies in it but for rounding.
AXIS_TOLERANCE = 1e-12
# Entries of an eigenvector that agree this closely are equal at the precision that ties allow.
EQUAL_ENTRY_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Spectrum:
    """Z = left diag(values) right', without the directions that Z does not span."""

    left: Array
    values: Array
    right: Array

    def solve(self, matrix: Array, target: Array) -> Array:
        """Least squares of ``target`` on Z = ``matrix``, in the basis ``right``, refined once."""
        solution = self.left.T @ target / self.values
        if len(self.right) > 2 * len(matrix):
            # No coefficient is identified, so more digits would not repay two passes.
            return solution
        residual = target - matrix @ (self.right @ solution)
        return solution + self.left.T @ residual / self.values


def compute_svd(matrix: Array) -> Spectrum:
    """The thin SVD, from the eigenvectors of the smaller Gram matrix where that loses no digits."""
    is_wide = matrix.shape[0] < matrix.shape[1]
    tall = matrix.T if is_wide else matrix
    gram = tall.T @ tall
    squares, short = (gram[0], np.ones((1, 1))) if len(gram) == 1 else np.linalg.eigh(gram)
    ratio = squares[0] / squares[-1] if squares.size and squares[-1] > 0 else 0.0
    is_safe = ratio > 1 / SAFE_EIGENVALUE_RATIO
    if is_safe or (ratio > MIN_TWO_PASS_RATIO and len(tall) > MIN_TWO_PASS_ASPECT * len(gram)):
        values, short = np.sqrt(squares[::-1]), short[:, ::-1]
        long = (np.ascontiguousarray((short / values).T) @ tall.T).T
        if not is_safe:
            # ``long`` is nearly orthonormal, so its own Gram matrix loses no digits.
            root = np.linalg.cholesky(long.T @ long).T
            axes, values, transposed = np.linalg.svd(root * values)
            long, short = (np.linalg.solve(root, axes).T @ long.T).T, short @ transposed.T
    else:
        long, values, transposed = np.linalg.svd(tall, full_matrices=False)
        short = transposed.T
    return Spectrum(short, values, long) if is_wide else Spectrum(long, values, short)


def compute_spectrum(matrix: Array, rounding_errors: Array) -> Spectrum:
    """The SVD of columns of equal length, cut to their rank given each one's rounding error."""
    spectrum = compute_svd(matrix)
    left, values, right = spectrum.left, spectrum.values, spectrum.right
    if not values.size or values[-1] > max(RANK_TOLERANCE * values[0], rounding_errors.max()):
        return spectrum
    kept = values > RANK_TOLERANCE * values[0]
    near_noise = np.flatnonzero(values <= rounding_errors.max())
    kept[near_noise] &= values[near_noise] > compute_column_norms(
        rounding_errors[:, None] * right[:, near_noise]
    )
    return spectrum if kept.all() else Spectrum(left[:, kept], values[kept], right[:, kept])


def rescale_spectrum(spectrum: Spectrum, scales: Array) -> Spectrum:
    """The spectrum of Z diag(scales). Jacobi's method keeps the small values accurate."""
    if not spectrum.values.size:
        return spectrum
    graded = scales[:, None] * spectrum.right * spectrum.values
    values, right, rotation, work, *_ = lapack.dgejsv(graded, joba=2, jobu=0, jobv=0)
    return Spectrum(spectrum.left @ rotation, values * (work[0] / work[1]), right)


def canonicalize_eigenvectors(
    values: Array, vectors: Array, companion: Array, block_ids: Array | None = None
) -> tuple[Array, Array]:
    """Fix the rotation of tied ``vectors`` (p x r), in place; ``companion`` (... x r) follows.

    ``block_ids`` groups the p axes, and by default each is a block. A space of tied values is split
    into its parts that lie within one block, and the remainder. Each part is an *eigenspace*, whose
    components will share a theta. Returns the values with ties made exact, and for each component
    the index of the first one in its eigenspace.
    """
    values, eigenspace_ids = values.copy(), np.arange(len(values))
    is_tied = values[:-1] - values[1:] <= TIE_TOLERANCE * values[1:]
    if is_tied.any():
        block_ids = np.arange(len(vectors)) if block_ids is None else block_ids
        starts = np.flatnonzero(np.concatenate([[True], ~is_tied, [True]]))
        for index in np.flatnonzero(np.diff(starts) > 1):
            tied = slice(starts[index], starts[index + 1])
            rotation, first_indices = _split_tied_space(vectors[:, tied], block_ids)
            vectors[:, tied] = vectors[:, tied] @ rotation
            companion[..., tied] = companion[..., tied] @ rotation
            values[tied], eigenspace_ids[tied] = values[tied].mean(), tied.start + first_indices
    return values, eigenspace_ids


def _split_tied_space(space: Array, block_ids: Array) -> tuple[Array, Array]:
    """The rotation that separates the eigenspaces, and the first index of each vector's own."""
    # A vector within one block is an eigenvector of any operator that is constant on each block,
    # restricted to the space. Irregular constants keep it from mixing with other vectors.
    diagonal = np.log(np.pi + block_ids)
    rotation = np.linalg.eigh(space.T @ (diagonal[:, None] * space))[1]
    squares = (space @ rotation) ** 2
    owners = block_ids[squares.argmax(axis=0)]
    is_within_block = np.sum(squares, axis=0, where=block_ids[:, None] != owners) < AXIS_TOLERANCE
    owners = np.where(is_within_block, owners, block_ids.max() + 1)
    order = np.argsort(owners, kind="stable")
    return rotation[:, order], np.searchsorted(owners[order], owners[order])


def choose_signs(vectors: Array) -> Array:
    """The sign of each column's largest entry; of the first, if several are as large."""
    highest, lowest = vectors.max(axis=0, initial=0.0), vectors.min(axis=0, initial=0.0)
    signs = np.sign(highest + lowest)
    for column in np.flatnonzero(np.abs(highest + lowest) <= EQUAL_ENTRY_TOLERANCE / 10 * highest):
        entries = vectors[:, column]
        signs[column] = np.sign(
            entries[np.abs(entries) >= (1 - EQUAL_ENTRY_TOLERANCE) * highest[column]][0]
        )
    return signs


def average_within_eigenspaces(values: Array, eigenspace_ids: Array) -> Array:
    """One value for each component, replaced by the mean over its eigenspace."""
    totals, counts = np.bincount(eigenspace_ids, values), np.bincount(eigenspace_ids)
    return totals[eigenspace_ids] / counts[eigenspace_ids]
