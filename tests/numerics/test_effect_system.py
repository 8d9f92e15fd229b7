"""Each solver for the absorbed effects, against least squares on their dummies."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge
from gridge.numerics import effect_system, pair_table
from gridge.numerics.demeaning import compute_absorption
from gridge.numerics.effect_structure import NULL_TOLERANCE
from gridge.numerics.sample import Sample
from tests.helpers import assert_close, make_panel, trace_memory

SOLVER_SETTINGS = {
    "direct": {},
    "diagonal": {"MAX_DIRECT_LEVELS": 0, "MAX_DENSE_LEVELS": 0, "MAX_DIAGONAL_ITERATIONS": 500},
    "graph": {"MAX_DIRECT_LEVELS": 0, "MAX_DENSE_LEVELS": 0, "MAX_DIAGONAL_ITERATIONS": 0},
}


class SampleList(list):
    def map(self, work, groups=None):
        return map(work, self)


@pytest.mark.parametrize("solver", SOLVER_SETTINGS)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 2**32),
    sizes=st.lists(st.integers(1, 25), min_size=1, max_size=4),
    row_count=st.integers(3, 70),
    part_count=st.integers(1, 3),
)
def test_projection_vs_least_squares_on_dummies(solver, seed, sizes, row_count, part_count):
    rng = np.random.default_rng(seed)
    codes = [pd.factorize(rng.integers(size, size=row_count))[0] for size in sizes]
    counts = [levels.max() + 1 for levels in codes]
    data, weights = rng.normal(size=(row_count, 3)) + 50, rng.lognormal(size=row_count)
    dummies = np.hstack([np.eye(n)[levels] for n, levels in zip(counts, codes, strict=True)])
    inverse = np.linalg.pinv(dummies * np.sqrt(weights)[:, None], rtol=1e-10)
    parts = SampleList(
        Sample(data[rows, :2], data[rows, 2], weights[rows], None, tuple(c[rows] for c in codes))
        for rows in np.array_split(np.arange(row_count), part_count)
    )
    with pytest.MonkeyPatch.context() as patch:
        for name, value in SOLVER_SETTINGS[solver].items():
            patch.setattr(effect_system, name, value)
        patch.setattr(pair_table, "MAX_BLOCK_ENTRY_COUNT", 10)
        patch.setattr(pair_table, "SPILL_RANGE_COUNT", 3)
        absorption = compute_absorption(parts, counts)
        variances = absorption.compute_variances(codes)

    expected = data - dummies @ (inverse @ (data * np.sqrt(weights)[:, None]))
    assert_close(absorption.demean_matrix(data[:, :2], codes)[:], expected[:, :2], atol=1e-8)
    assert_close(variances, np.sum((dummies @ inverse) ** 2, axis=1), 1e-7)
    assert absorption.structure.rank == np.linalg.matrix_rank(dummies)
    if len(sizes) > 2:
        new = np.hstack([np.eye(count)[rng.integers(count, size=20)] for count in counts])
        is_spanned = np.abs(new - new @ np.linalg.pinv(dummies, rtol=1e-10) @ dummies).max(1) < 1e-8
        sums = new @ np.vstack(absorption.structure.null_vectors)
        assert (np.abs(sums).max(axis=1) <= NULL_TOLERANCE).tolist() == is_spanned.tolist()


def test_chain_of_effects_vs_closed_form():
    """Each (a, b) cell joins the chain by its own link, so the effects fit the cell means."""
    rng, index = np.random.default_rng(0), np.arange(40_000)
    data = pd.DataFrame({"a": index // 4, "b": (index + 2) // 4, "x": rng.normal(size=len(index))})
    data["y"] = data.x + np.sqrt(index) + rng.normal(size=len(index))
    expected = grf.gridge("y ~ x", data, absorb=index // 2).fit(Ridge(0))
    results = grf.gridge("y ~ x | a + b", data).fit(Ridge(0))
    assert_close(results.resid, expected.resid, atol=1e-8)
    assert results.df_resid == expected.df_resid


def test_gravity_effects_rank_vs_closed_form(monkeypatch):
    monkeypatch.setattr(effect_system, "MAX_DENSE_LEVELS", 0)
    size, years = 30, 20
    data = pd.DataFrame(np.indices((size, size, years)).reshape(3, -1).T, columns=[*"ijt"])
    data[["x", "y"]] = np.random.default_rng(0).normal(size=(len(data), 2))
    results = grf.gridge("y ~ x | i:t + j:t + i:j", data).fit()
    assert results.df_resid == (size - 1) ** 2 * (years - 1) - 1


def test_column_constant_in_large_groups_is_dependent():
    rng, group = np.random.default_rng(0), np.arange(400_000) % 2
    exog = np.column_stack([rng.normal(size=len(group)), np.array([0.1, 0.7])[group]])
    results = GRidge(rng.normal(size=len(group)), exog, absorb=group).fit(Ridge(0))
    assert results.params["x2"] == 0


def test_peak_memory_of_dummies_with_absorbed_effects(tmp_path):
    rng, row_count, width = np.random.default_rng(0), 150_000, 60
    data = pd.DataFrame({name: rng.integers(width, size=row_count) for name in "gfy"})
    with trace_memory() as memory:
        grf.gridge("y ~ C(g) | f", data).fit().save(tmp_path / "fit")
    assert memory.peak < 8 * row_count * width / 2


def test_extreme_magnitude_error_names_column():
    data = make_panel().assign(a=lambda rows: rows.a * 1e200)
    with pytest.raises(GRidgeError, match="Column 'a'"):
        grf.gridge("y ~ a + b | firm + year", data)
