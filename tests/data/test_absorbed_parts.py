"""Absorbed effects from chunks and on Dask."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge
from gridge.data import parts
from gridge.numerics import pair_table
from tests.helpers import assert_close, make_panel, trace_memory

DATA = make_panel().sort_values("firm", ignore_index=True)
DATA.loc[30:59, "a"] = np.nan  # a whole chunk, with some firms that occur nowhere else
DATA.loc[100, "g"], DATA.loc[101, "w"] = None, 0.0
NEW_ROWS = DATA.dropna().tail(20).assign(b=1.0)
OPTIONS = [
    {},
    {"cov_type": "HC3"},
    {"rule": Ridge("loo")},
    {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}},
    {"cov_type": "cluster", "cov_kwds": {"groups": ["firm", "year"]}},
]


def split_rows(data, size=30):
    return lambda: (data[start : start + size] for start in range(0, len(data), size))


def assert_equal_fits(model, expected_model, options):
    actual, expected = model.fit(**options), expected_model.fit(**options)
    for name in "params", "bse", "pvalues", "df_resid", "rsquared", "rsquared_within":
        assert_close(getattr(actual, name), getattr(expected, name), 1e-7)
    for name, effects in expected.absorbed_effects.items():
        pd.testing.assert_series_equal(actual.absorbed_effects[name], effects, rtol=1e-7)
    frames = (fit.get_prediction(NEW_ROWS).summary_frame() for fit in (actual, expected))
    assert_close(*frames, 1e-7)


@pytest.mark.parametrize("sets", ["firm", "firm + g:year", "year + firm + g"])
def test_chunks_vs_memory(sets):
    formula = f"y ~ center(a) + b + c | {sets}"
    model = GRidge.from_chunks(formula, split_rows(DATA, 60), weights="w")
    for options in OPTIONS:
        assert_equal_fits(model, grf.gridge(formula, DATA, weights="w"), options)


def test_spilled_pairs_vs_memory(monkeypatch):
    monkeypatch.setattr(pair_table, "MAX_BLOCK_ENTRY_COUNT", 40)
    model = GRidge.from_chunks("y ~ a + b", split_rows(DATA), absorb=["firm", "year"])
    assert model._design.rows.absorption.system.cross.spill
    assert_equal_fits(model, grf.gridge("y ~ a + b | firm + year", DATA), OPTIONS[1])


def test_dask_batches_vs_memory(monkeypatch):
    monkeypatch.setattr(parts, "FIRST_BATCH_SIZE", 1)
    monkeypatch.setattr(parts, "MAX_BATCH_BYTES", 1)
    formula = "y ~ a + b | firm + year"
    model = grf.gridge(formula, dd.from_pandas(DATA, 5))
    assert_equal_fits(model, grf.gridge(formula, DATA), OPTIONS[3])


def test_group_column_may_be_float_in_one_chunk():
    data = DATA.assign(firm=DATA.firm.mask(DATA.index == 200))
    chunks = [data[:150].astype({"firm": int}), data[150:]]
    model = GRidge.from_chunks("y ~ a + b | firm", lambda: chunks)
    assert_equal_fits(model, grf.gridge("y ~ a + b | firm", data), {})


@pytest.mark.parametrize(
    ("second", "message"), [("east ", "look like one level"), (7, "numeric in one part")]
)
def test_inconsistent_levels_across_chunks_raise(second, message):
    chunks = [DATA.assign(g="east"), DATA.assign(g=second)]
    with pytest.raises(GRidgeError, match=message):
        GRidge.from_chunks("y ~ a | g", lambda: chunks)


def test_clustered_fit_takes_four_passes():
    passes = []
    model = GRidge.from_chunks(
        "y ~ a + b | firm + year", lambda: passes.append(1) or [make_panel(3000)]
    )
    model.fit(cov_type="cluster", cov_kwds={"groups": "firm"}).summary()
    assert len(passes) == 4


def test_memory_does_not_grow_with_distinct_pairs(monkeypatch):
    monkeypatch.setattr(pair_table, "MAX_BLOCK_ENTRY_COUNT", 20_000)
    monkeypatch.setattr(pair_table, "SPILL_RANGE_COUNT", 16)

    def generate_chunks(count):
        rng = np.random.default_rng(0)
        for _ in range(count):
            columns = {name: rng.integers(3000, size=10_000) for name in "fg"}
            yield pd.DataFrame(columns | {name: rng.normal(size=10_000) for name in "xy"})

    def measure_peak(count):
        with trace_memory() as memory:
            GRidge.from_chunks("y ~ x | f + g", lambda: generate_chunks(count), progress=False)
        return memory.peak

    small_peak = measure_peak(6)
    assert measure_peak(30) < 1.3 * small_peak


def test_misspelt_dask_column_error_suggests_name():
    with pytest.raises(GRidgeError, match="Did you mean 'firm'"):
        grf.gridge("y ~ a | frm", dd.from_pandas(DATA, 2))
