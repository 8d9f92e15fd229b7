import io
import itertools
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge
from gridge.data import parts
from tests.helpers import assert_close, make_panel, trace_memory

FORMULA = "y ~ standardize(a) + I(center(b) ** 2) + bs(np.log(c), df=4)"
FORMULA += " + C(g, Treatment('north')) * w + C(year)"
OPTIONS = [
    {},
    {"rule": Ridge("loo")},
    {"cov_type": "HC1"},
    {"cov_type": "HC3"},
    {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}},
    {"cov_type": "cluster", "cov_kwds": {"groups": ["firm", "g"]}},
]


def make_irregular_parts():
    """The whole, and its parts: some empty, one all missing, one with a level of its own."""
    data = make_panel(600)
    data.loc[590:, "g"] = "abroad"
    data.loc[[3, 250], "a"] = data.loc[100:104, "y"] = data.loc[300, "g"] = np.nan
    data.loc[7, "w"] = 0
    cuts = [0, 0, 1, 100, 105, 105, 400, 600]
    return data, [data.iloc[a:b] for a, b in itertools.pairwise(cuts)]


def assert_equals_memory(model, data, formula=FORMULA):
    in_memory = grf.gridge(formula, data, weights="w")
    for option in OPTIONS:
        actual, expected = model.fit(**option), in_memory.fit(**option)
        assert list(actual.params.index) == list(expected.params.index)
        for name in "params", "bse", "pvalues", "rsquared", "nobs":
            assert_close(getattr(actual, name), getattr(expected, name), 1e-9, atol=1e-12)
    assert_close(
        pickle.loads(pickle.dumps(actual)).predict(data.dropna()[:5]),
        expected.predict(data.dropna()[:5]),
    )
    assert actual.summary().tables[0].as_text() == expected.summary().tables[0].as_text()


def test_chunks_vs_memory():
    data, frames = make_irregular_parts()
    assert_equals_memory(GRidge.from_chunks(FORMULA, lambda: frames, weights="w"), data)


def test_dask_cluster_vs_memory():
    data, frames = make_irregular_parts()
    frame = dd.from_delayed([dask.delayed(part) for part in frames], meta=data)
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):
        assert_equals_memory(grf.gridge(FORMULA, frame, weights="w"), data)
        absorbed = [grf.gridge("y ~ a + b | firm + g:year", rows) for rows in (frame, data)]
        assert_close(*(model.fit(cov_type="HC3").bse for model in absorbed))


def test_dask_result_size(monkeypatch):
    sizes, compute = [], dask.compute

    def compute_and_measure(*tasks):
        results = compute(*tasks)
        sizes.append(len(pickle.dumps(results)))
        return results

    monkeypatch.setattr(dask, "compute", compute_and_measure)
    frame = dd.from_pandas(make_panel(40_000), npartitions=2)
    grf.gridge("y ~ standardize(a) + b + g", frame).fit(
        cov_type="cluster", cov_kwds={"groups": "firm"}
    )
    assert 0 < max(sizes) < 10_000


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast:RuntimeWarning:pandas")
@pytest.mark.parametrize("kind", ["csv", "stata", "parquet"])
def test_file_readers_vs_memory(tmp_path, kind):
    data, path = make_irregular_parts()[0], tmp_path / "file"
    data.loc[500, "year"] = np.nan
    data = data.astype({"year": "Int64"}) if kind == "csv" else data.assign(g=data.g.fillna(""))
    getattr(data, f"to_{kind}")(path)
    chunks = {
        "csv": lambda: pd.read_csv(path, chunksize=70),
        "stata": lambda: pd.read_stata(path, chunksize=70),
        "parquet": lambda: pq.ParquetFile(path).iter_batches(70),
    }[kind]
    formula = "y ~ a + g + C(year)"
    assert_equals_memory(
        GRidge.from_chunks(formula, chunks, weights="w"), getattr(pd, f"read_{kind}")(path), formula
    )


def test_peak_memory_vs_row_count():
    chunk = make_panel(20_000)

    def measure_peak(count):
        with trace_memory() as memory:
            GRidge.from_chunks(
                "y ~ center(a) + b + g", lambda: (chunk.copy() for _ in range(count))
            ).fit(cov_type="HC1")
        return memory.peak

    measure_peak(1)
    assert measure_peak(30) < 1.1 * measure_peak(3)


def test_exhausted_iterator_raises(data):
    shared = iter([data, data, data])
    with pytest.raises(GRidgeError, match="720 rows and another 0"):
        GRidge.from_chunks("y ~ a", lambda: (frame for frame in shared))
    reader = pd.read_csv(io.StringIO(data.to_csv()), chunksize=100)
    with pytest.raises(GRidgeError, match="same iterator twice"):
        GRidge.from_chunks("y ~ a", lambda: reader)
    with pytest.raises(GRidgeError, match="hold no rows"):
        GRidge.from_chunks("y ~ a", lambda: shared)
    with pytest.raises(GRidgeError, match="must be a function"):
        GRidge.from_chunks("y ~ a", iter([data]))
    with pytest.raises(GRidgeError, match="chunksize"):
        GRidge.from_chunks("y ~ a", lambda: data)


@pytest.mark.parametrize("column", ["a", "g"])
def test_nondeterministic_chunks_raise(data, column):
    rng = np.random.default_rng(0)
    with pytest.raises(GRidgeError, match="changed between passes"):
        GRidge.from_chunks(
            "y ~ a + g", lambda: [data.assign(**{column: rng.permutation(data[column])})]
        )


def test_modified_chunks_raise(data):
    model = GRidge.from_chunks("y ~ a", lambda: [data])
    data.loc[0, "a"] += 1
    for option in OPTIONS[1:]:
        with pytest.raises(GRidgeError, match="changed"):
            model.fit(**option)


@pytest.mark.parametrize(
    "term",
    [
        "a.shift(1)",
        "a.diff()",
        "I(a - a.mean())",
        "I(a / a.max())",
        "a.cumsum()",
        "a.rank()",
        "C(pd.qcut(a, 3))",
        "I(a > a.median())",
        "center(a.shift(1))",
        "a.fillna(a.mean())",
        "a.ffill()",
        "a.shift(110)",
    ],
)
def test_nonlocal_term_raises(data, term):
    data.loc[[50, 200], "a"] = np.nan
    with pytest.raises(GRidgeError, match="depends on other rows"):
        GRidge.from_chunks(f"y ~ {term}", lambda: [data[:120], data[120:]])


def test_inconsistent_columns_raise(data):
    mistyped = data.assign(a=data.a.astype(str).mask(data.index == 5, "n/a"))
    with pytest.raises(GRidgeError, match="'a' holds numbers as text.*n/a"):
        GRidge.from_chunks("y ~ a", lambda: [data, mistyped])
    with pytest.raises(GRidgeError, match="no column 'a'"):
        GRidge.from_chunks("y ~ a", lambda: [data, data.drop(columns="a")])


def test_memory_only_features_raise(data):
    model = GRidge.from_chunks("y ~ a", lambda: [data])
    for attempt, message in (
        (lambda: model.fit().resid, "not in memory"),
        (lambda: model.fit(cov_type="HAC"), "HAC"),
        (lambda: model.fit(cov_type="cluster", cov_kwds={"groups": data.firm}), "names of columns"),
        (lambda: GRidge.from_chunks("y ~ a", lambda: [data], absorb=data.firm), "name of a column"),
        (lambda: GRidge.from_chunks("y ~ a", lambda: [data], weights=data.w), "name of a column"),
        (lambda: grf.gridge("y ~ a", dd.from_pandas(data, 2), data.a > 0), "subset"),
    ):
        with pytest.raises(GRidgeError, match=message):
            attempt()


def test_progress_delay(data, capsys, monkeypatch):
    GRidge.from_chunks("y ~ a", lambda: [data])
    assert not capsys.readouterr().err
    monkeypatch.setattr(parts, "PROGRESS_DELAY", 0)
    GRidge.from_chunks("y ~ a", lambda: [data])
    assert "pass 2: 240 rows" in capsys.readouterr().err


def test_aggregate_constant_within_parts_raises(data):
    with pytest.raises(GRidgeError, match="depends on other rows"):
        GRidge.from_chunks("y ~ I(year - year.min())", lambda: (p for _, p in data.groupby("year")))


def test_nonlocal_user_function_raises(data):
    def lag(column):
        return column.shift()

    with pytest.raises(GRidgeError, match="depends on other rows"):
        GRidge.from_chunks("y ~ lag(a)", lambda: [data[:120], data[120:]])


def test_inconsistent_cluster_dtype_raises(data):
    model = GRidge.from_chunks("y ~ a", lambda: [data, data.astype({"firm": str})])
    with pytest.raises(GRidgeError, match="numeric in one part"):
        model.fit(cov_type="cluster", cov_kwds={"groups": "firm"})
