"""What the rows identify of their absorbed effects. It does not depend on the weights.

Within a connected component of two sets, a constant can move from one set's effects to the
other's. With two sets that is the whole null space. With more, random null vectors show the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph

from gridge.numerics.arrays import Array
from gridge.numerics.effect_system import EffectSystem, iterate_column_batches

# Null vectors have entries of order 1, and the solver's error in them is far below this.
NULL_TOLERANCE = 1e-5
# Each null vector misses an unidentified sum with a probability of about NULL_TOLERANCE.
NULL_VECTOR_COUNT = 3
# The dimension of the null space counts as found once this many further vectors add nothing.
OVERSAMPLING = 3
# Bounds on the time and the memory of that search.
MAX_PROBE_COUNT, MAX_PROBE_CELL_COUNT = 512, 20_000_000


@dataclass(frozen=True)
class SetLink:
    """The connected components that the levels of two sets form."""

    parent: int
    child: int
    count: int
    parent_ids: Array
    child_ids: Array


@dataclass(frozen=True)
class EffectStructure:
    rank: int
    component_ids: list[Array]  # for each set, the connected part of the data that each level is in
    links: list[SetLink]  # a spanning tree of the sets, from the first one outward
    null_vectors: list[Array] | None  # for each of three or more sets, levels x NULL_VECTOR_COUNT


def normalize_effects(
    effects: Sequence[Array], links: list[SetLink], orders: Sequence[Array]
) -> list[Array]:
    """Equivalent effects in which each later set is 0 at its first level in each component.

    ``orders`` lists each set's levels from first to last.
    """
    effects = list(effects)
    for link in reversed(links):
        order = orders[link.child]
        references = effects[link.child][
            order[np.unique(link.child_ids[order], return_index=True)[1]]
        ]
        effects[link.child] = effects[link.child] - references[link.child_ids]
        effects[link.parent] = effects[link.parent] + references[link.parent_ids]
    return effects


def analyze_structure(system: EffectSystem) -> EffectStructure:
    level_counts = system.level_counts
    links = _build_spanning_tree(system)
    rank = sum(level_counts) - sum(link.count for link in links)
    if len(level_counts) == 1:
        return EffectStructure(rank, [np.zeros(rank, np.int32)], links, None)
    if len(level_counts) == 2:
        return EffectStructure(rank, [links[0].parent_ids, links[0].child_ids], links, None)

    rng = np.random.default_rng(0)
    null_vectors = system.draw_null_vectors(NULL_VECTOR_COUNT, rng)
    nullity = None
    if not system.is_direct:
        nullity = _count_further_redundancies(system, links, null_vectors, rng)
    rank = max(level_counts) + system.half_inverse.shape[1] if nullity is None else rank - nullity
    return EffectStructure(rank, _merge_components(level_counts, links), links, null_vectors)


def _label_components(first: Array, second: Array, node_count: int) -> tuple[int, Array]:
    """The components of a graph whose edges join ``first`` to ``second``."""
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), (node_count,) * 2)
    return csgraph.connected_components(graph, directed=False)


def _link_sets(system: EffectSystem, first: int, second: int) -> SetLink:
    """Join the levels of ``second`` that share a level of ``first``, a block at a time."""
    count = system.level_counts[second]
    ids, neighbors = np.arange(count), np.empty(system.level_counts[first], np.intp)
    for rows, block in system.iterate_pair_matrices(first, second):
        neighbors[rows] = block.indices[block.indptr[:-1]]
        if count > 1:
            starts = np.repeat(ids[neighbors[rows]], np.diff(block.indptr))
            count, merged = _label_components(starts, ids[block.indices], count)
            ids = merged[ids]
    return SetLink(first, second, count, ids[neighbors], ids)


def _build_spanning_tree(system: EffectSystem) -> list[SetLink]:
    """The tree with the most components. Each is a redundancy, and a tree counts none twice."""
    candidates = [_link_sets(system, *sets) for sets in system.list_set_pairs()]
    candidates += [
        SetLink(link.child, link.parent, link.count, link.child_ids, link.parent_ids)
        for link in candidates
    ]
    reached, tree = {0}, []
    while outward := [c for c in candidates if c.parent in reached and c.child not in reached]:
        tree.append(max(outward, key=lambda link: (link.count, -link.parent, -link.child)))
        reached.add(tree[-1].child)
    return tree


def _merge_components(level_counts: list[int], links: list[SetLink]) -> list[Array]:
    """Treat each link's components as further nodes, joined to their levels."""
    offsets = np.cumsum([0, *level_counts, *(link.count for link in links)])
    levels, component_nodes = [], []
    for offset, link in zip(offsets[len(level_counts) :], links, strict=False):
        for index, ids in (link.parent, link.parent_ids), (link.child, link.child_ids):
            levels.append(offsets[index] + np.arange(len(ids)))
            component_nodes.append(offset + ids)
    ids = _label_components(np.concatenate(levels), np.concatenate(component_nodes), offsets[-1])[1]
    return np.split(ids, offsets[1:])[: len(level_counts)]


def _count_further_redundancies(
    system: EffectSystem, links: list[SetLink], null_vectors: list[Array], rng: np.random.Generator
) -> int | None:
    """The dimension of the null space beyond ``links``; None if a factorisation is cheaper."""
    orders = [np.arange(count) for count in system.level_counts]

    def remove_links(vectors: list[Array]) -> Array:
        vectors = normalize_effects(vectors, links, orders)
        return np.concatenate([vectors[index] for index in system.other_columns])

    max_count = min(MAX_PROBE_COUNT, MAX_PROBE_CELL_COUNT // system.other_count)
    probes = remove_links(null_vectors)
    while True:
        nullity = int(np.sum(linalg.svdvals(probes) > NULL_TOLERANCE * np.sqrt(len(probes))))
        if nullity + OVERSAMPLING <= probes.shape[1]:
            return nullity
        if system.has_half_inverse and probes.shape[1] > OVERSAMPLING**2:
            return None
        if 2 * probes.shape[1] > max_count:
            return nullity
        indices = range(probes.shape[1])
        counts = [
            len(indices[b]) for b in iterate_column_batches(max(system.level_counts), len(indices))
        ]
        probes = np.hstack(
            [probes, *(remove_links(system.draw_null_vectors(c, rng)) for c in counts)]
        )
