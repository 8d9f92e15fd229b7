import io
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statsmodels.formula.api as smf

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge
from tests.helpers import assert_close


def make_ages():
    rng = np.random.default_rng(0)
    person, year = np.repeat(np.arange(40), 6), np.tile(np.arange(2000, 2006), 40)
    age = (year - rng.uniform(1950, 1980, 40)[person]).astype("float32")
    data = pd.DataFrame({"person": person, "year": year, "age": age, "x": rng.normal(size=240)})
    return data.assign(y=data.x + rng.normal(size=240))


@pytest.mark.parametrize(
    "container", [pd.DataFrame, pl.from_pandas, lambda d: dd.from_pandas(d, 3)]
)
@pytest.mark.parametrize("terms", ["age", "center(age)", "age + I(age**2)"])
def test_float32_age_is_dependent(container, terms):
    data = make_ages()
    absorbed = grf.gridge(f"y ~ x + {terms} | person + year", container(data)).fit(Ridge(0))
    dummies = grf.gridge(f"y ~ x + {terms} + C(person) + C(year)", container(data)).fit(Ridge(0))
    square = "+ I(age**2)" * ("**" in terms)
    expected = smf.ols(f"y ~ x {square} + C(person) + C(year)", data.astype({"age": float})).fit()
    for results in absorbed, dummies:
        assert results.df_resid == expected.df_resid
        assert_close(results.params["x"], expected.params["x"], 1e-4)
        assert np.abs(results.params.filter(like="age")).max() < 10


def test_float32_array_is_dependent():
    data = make_ages()
    for exog in data[["age", "x"]], data[["age", "x"]].to_numpy("float32"):
        results = GRidge(data.y, exog, absorb=[data.person, data.year]).fit(Ridge(0))
        assert results.params.iloc[0] == 0


@pytest.mark.parametrize("term", ["k", "center(k)", "I(k - 0.1)", "np.log(k)"])
def test_float32_last_bit_is_constant(data, term):
    value = np.float32(0.1)
    data["k"] = np.where(data.b > 0, value, np.nextafter(value, np.float32(1)))
    results = grf.gridge(f"y ~ a + {term}", data).fit(Ridge(0))
    assert_close(results.params, [*smf.ols("y ~ a", data).fit().params, 0])


@pytest.mark.parametrize("step", [1, 1 / 12])
def test_float32_trend_powers_keep_full_rank(data, step):
    data["t"] = (2000 + step * (data.index % 60)).astype("float32")
    assert grf.gridge("y ~ t + I(t**2) + I(t**3)", data).fit().df_model == 3


@pytest.mark.parametrize("offset", [2**60, 2**63])
@pytest.mark.parametrize("kind", ["arrow", "arrow dtype", "polars", "Int128", "list", "decimal"])
def test_long_ids_are_exact(data, kind, offset):
    ids = [None, *(int(firm) + offset for firm in data.firm[1:])]
    columns, array = {"y": data.y.to_numpy(), "a": data.a.to_numpy()}, pa.array(ids, pa.uint64())
    table = {
        "arrow": lambda: pa.table(columns | {"id": array}),
        "arrow dtype": lambda: data.assign(id=pd.arrays.ArrowExtensionArray(array)),
        "polars": lambda: pl.DataFrame(columns | {"id": pl.Series(ids, dtype=pl.UInt64)}),
        "Int128": lambda: pl.DataFrame(columns | {"id": pl.Series(ids, dtype=pl.Int128)}),
        "list": lambda: columns | {"id": ids},
        "decimal": lambda: data.assign(id=[i and Decimal(i) for i in ids]),
    }[kind]()
    expected = grf.gridge("y ~ a | firm", data[1:]).fit(Ridge(0)).fittedvalues
    for formula in "y ~ a | id", "y ~ a + C(id)", "y ~ a + C(id + 1)":
        assert_close(grf.gridge(formula, table).fit(Ridge(0)).predict(table)[1:], expected)


def test_rounded_ids_raise(data):
    with pytest.raises(GRidgeError, match="too long for a float"):
        grf.gridge("y ~ a | id", data.assign(id=data.firm * 100 + 2.0**60))


def test_string_view_vs_text(data):
    expected = grf.gridge("y ~ a + g", data).fit().params
    view = pa.array(data.g.tolist(), pa.string_view())
    for table in (
        pa.table({"y": data.y, "a": data.a, "g": view}),
        data.assign(g=pd.arrays.ArrowExtensionArray(view)),
    ):
        pd.testing.assert_series_equal(grf.gridge("y ~ a + g", table).fit().params, expected)


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda d: d.to_records(), lambda d: dict(d)])
def test_mutating_input_has_no_effect(data, convert):
    options = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}
    table = convert(data[["y", "a", "firm"]])
    model = grf.gridge("y ~ a", table)
    for name in "a", "firm":
        if isinstance(table, pl.DataFrame):
            table[list(range(50)), name] = 0
        else:
            table[name][:50] = 0
    assert_close(model.fit(**options).bse, grf.gridge("y ~ a", data).fit(**options).bse)


def test_dask_frame_is_matched_by_name(data):
    frame = dd.from_pandas(data, 3)
    results = GRidge(frame.y, frame[["a", "b"]], weights=frame.w).fit()
    expected = GRidge(data.y, data[["a", "b"]], weights=data.w).fit()
    pd.testing.assert_series_equal(results.params, expected.params)
    assert_close(expected.predict(frame[["b", "a"]]), expected.fittedvalues)


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2", "3+"],
        ["5 mg", "10 mg"],
        ["2010-11", "2011-12"],
        ["K", "1", "2"],
        ["<5", "5", "6"],
    ],
)
def test_enumerated_text_gives_dummies(data, values):
    data = data.assign(x=np.resize(values, 240))
    assert len(grf.gridge("y ~ x", data).exog_names) == len(values)
    parts = [data[:2], data[2:]]
    assert len(GRidge.from_chunks("y ~ x", lambda: parts).exog_names) == len(values)


@pytest.mark.parametrize("term", ["a", "k", "np.exp(a)"])
@pytest.mark.parametrize("response_unit", ["", "kg"])
def test_units_row_is_quoted(data, term, response_unit):
    header, rows = data.assign(k=data.firm % 3)[["y", "a", "k"]].to_csv(index=False).split("\n", 1)
    frame = pd.read_csv(io.StringIO(f"{header}\n{response_unit},USD,USD\n{rows}"))
    with pytest.raises(GRidgeError, match="numbers as text.*'(USD|kg)'"):
        grf.gridge(f"y ~ {term}", frame)
    with pytest.raises(GRidgeError, match="'USD'"):
        grf.gridge(f"{term} ~ y", frame.assign(y=pd.to_numeric(frame.y, errors="coerce")))


def test_subset_labels_on_duplicated_index(data):
    data = data.set_index("firm", drop=False)
    whole_groups = data.firm < 10
    actual = grf.gridge("y ~ a", data, data.index[whole_groups])
    assert_close(actual.endog, data.y[whole_groups])
    for labels in data.index[data.a > 0], [3, 4]:
        with pytest.raises(GRidgeError, match="ambiguous"):
            grf.gridge("y ~ a", data, labels)
    with pytest.raises(GRidgeError, match="repeats the row label 2"):
        grf.gridge("y ~ a", data.reset_index(drop=True), [1, 2, 2, 3])


@pytest.mark.filterwarnings("ignore::pandas.errors.CategoricalConversionWarning")
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast:RuntimeWarning:pandas")
@pytest.mark.parametrize("source", ["stata", "parquet", "dask", "text dictionary"])
def test_category_order_in_parts_vs_memory(data, tmp_path, source):
    data = data.sort_values("g", ignore_index=True)
    data["g"] = pd.Categorical(data.g, ["west", "east", "south", "north"], ordered=True)
    data.loc[0, "g"] = None
    data.loc[1:3, "g"], path = ["north", "south", "west"], tmp_path / "file"
    if source == "stata":
        data.to_stata(path)
        model = GRidge.from_chunks("y ~ g", lambda: pd.read_stata(path, chunksize=30))
    elif source == "text dictionary":
        pq.write_table(
            pa.Table.from_pandas(
                data.astype({"g": "str"}), preserve_index=False
            ).replace_schema_metadata(),
            path,
            50,
        )
        data = pq.read_table(path, read_dictionary=["g"]).to_pandas()
        model = GRidge.from_chunks(
            "y ~ g", lambda: pq.ParquetFile(path, read_dictionary=["g"]).iter_batches(50)
        )
    elif source == "parquet":
        data.to_parquet(path, row_group_size=50)
        model = GRidge.from_chunks("y ~ g", lambda: pq.ParquetFile(path).iter_batches(50))
    else:
        frame = dd.from_pandas(data, 5)
        model = grf.gridge("y ~ g", frame.assign(g=frame.g.cat.as_unknown()))
    pd.testing.assert_series_equal(model.fit().params, grf.gridge("y ~ g", data).fit().params)


def test_csv_chunk_types_vs_memory(data):
    data["k"] = (data.firm % 3).astype("Int64").mask(data.index == 200)
    data["code"] = np.where(data.index > 200, "V10", np.where(data.a > 0, "250", "401"))
    text = data.to_csv()

    def fit_chunks(formula):
        return GRidge.from_chunks(formula, lambda: pd.read_csv(io.StringIO(text), chunksize=50))

    expected = grf.gridge("y ~ C(k.astype(str))", pd.read_csv(io.StringIO(text))).fit().params
    pd.testing.assert_series_equal(fit_chunks("y ~ C(k.astype(str))").fit().params, expected)
    with pytest.raises(GRidgeError, match="'code' is of type integer in one part"):
        fit_chunks("y ~ I(code == '250')")


def test_float32_shares_span_the_constant(data):
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 240)
    actual, expected = (
        GRidge(data.y + 10, np.c_[data.a, shares].astype(dtype)).fit(Ridge(50))
        for dtype in ("float32", "float64")
    )
    assert_close(actual.params, expected.params, 1e-5)


def test_polars_struct_raises(data):
    frame = pl.DataFrame({"y": data.y.to_numpy(), "v": [{"key": 1}] * 240})
    with pytest.raises(GRidgeError, match="lists or other containers"):
        grf.gridge("y ~ v", frame)
