"""The structure of a prior on the standardised slopes."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import spsolve

from gridge.numerics.arrays import Array, compute_column_norms
from gridge.numerics.eigenspaces import RANK_TOLERANCE
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.priors.mixture import Hyperprior

type Basis = Array | sparse.csr_array

# Free directions that are dependent to this precision count once.
SPAN_TOLERANCE = 1e-10
# A p x p matrix of this order costs little, whatever the rank.
SMALL_ORDER = 200


def is_dense_affordable(shape: tuple[int, ...]) -> bool:
    """Whether p x p matrices cost about as much as the r x p coordinate map of this ``shape``."""
    return shape[1] <= 2 * shape[0] + SMALL_ORDER


@dataclass(frozen=True)
class Prior:
    """slopes = ``mean`` + ``basis`` u, with u flat along ``free_directions``, and else normal.

    A rule sets the variances of u. The defaults give the paper's model: toward zero, on the
    standardised columns.
    """

    mean: Array | None = None  # p
    basis: Basis | None = None  # p x p, invertible; sparse where a dense one would outgrow the data
    free_directions: Array | None = None  # p x f, in the coordinates of u
    block_ids: Array | None = None  # p: entries of u with one id have one scale, and no own axes
    hyperprior: Hyperprior = field(default_factory=Hyperprior)  # of the learnt mixture
    scale_df: float = np.inf  # of the blocks' scales, if they were learnt from the response

    @property
    def is_default(self) -> bool:
        return self.mean is None and self.basis is None and self.free_directions is None

    def apply_basis(self, vectors: Array) -> Array:
        """From u to standardised slopes, for each column of ``vectors``."""
        return vectors if self.basis is None else self.basis @ vectors

    def restate_rows(self, rows: Array) -> Array:
        """Combinations of the standardised slopes (m x p), as combinations of u."""
        return rows if self.basis is None else rows @ self.basis

    def scale_entries(self, multipliers: Array) -> Prior:
        """With each entry of u given ``multipliers`` times its standard deviation."""
        basis = np.diag(multipliers) if self.basis is None else self.basis * multipliers
        free = None if self.free_directions is None else self.free_directions / multipliers[:, None]
        return replace(self, basis=basis, free_directions=free)

    def add_free_slopes(self, slopes: Array) -> Prior:
        """With the directions of some standardised ``slopes`` (p x f) left unshrunk too."""
        if not slopes.size:
            return self
        if isinstance(self.basis, np.ndarray):
            slopes = np.linalg.solve(self.basis, slopes)
        elif self.basis is not None:
            slopes = spsolve(self.basis, slopes).reshape(slopes.shape)
        known = [] if self.free_directions is None else [self.free_directions]
        return replace(self, free_directions=np.hstack([*known, slopes]))


def build_coordinate_map(likelihood: QuadraticLikelihood) -> Array:
    """A (r x p): the penalised coordinates are A times the standardised slopes, plus noise."""
    return (likelihood.eigenvectors * np.sqrt(likelihood.eigenvalues)).T


def center_coordinates(likelihood: QuadraticLikelihood, prior: Prior) -> Array:
    """The r penalised coordinates, less what the prior mean predicts for them."""
    coordinates = likelihood.coordinates[likelihood.free_rank :]
    if prior.mean is None:
        return coordinates
    return coordinates - np.sqrt(likelihood.eigenvalues) * (prior.mean @ likelihood.eigenvectors)


def span_free_directions(directions: Array) -> Array:
    """An orthonormal basis of their span."""
    return linalg.orth(directions / compute_column_norms(directions), SPAN_TOLERANCE)


def separate_free_directions(mapping: Array, prior: Prior) -> tuple[Array, Array | None, Array]:
    """Split the coordinates into the f that the free directions fit, and the others.

    ``mapping`` (r x p) takes u to the coordinates. Returns orthonormal axes of both sets (None for
    the second if there are no free directions), and the u (p x f) that gives each free axis.
    """
    if prior.free_directions is None:
        return mapping[:, :0], None, mapping.T[:, :0]
    directions = span_free_directions(prior.free_directions)
    axes, values, transposed = np.linalg.svd(mapping @ directions)
    count = int(np.sum(values > RANK_TOLERANCE * np.linalg.norm(mapping)))
    return axes[:, :count], axes[:, count:], directions @ transposed[:count].T / values[:count]
