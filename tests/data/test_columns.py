from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError
from tests.helpers import assert_close, make_panel

FORMULA = "y ~ a + np.log(c) + flag + g + C(era) + firm"


def make_frames():
    """Values that every container keeps exactly, with a missing value in each kind of column."""
    data = make_panel(80)
    data = data.assign(flag=data.b > 0, era=data.year // 5)[
        ["y", "a", "c", "flag", "g", "era", "firm"]
    ]
    data[["y", "a", "c"]] = (data[["y", "a", "c"]] * 64).apply(np.ceil) / 64
    incomplete = data.astype(object)
    for row, name in enumerate(incomplete):
        incomplete.loc[row, name] = None
    return data.iloc[7:], incomplete


COMPLETE, INCOMPLETE = make_frames()
NULLABLE = INCOMPLETE.infer_objects().convert_dtypes()


def make_round_trip(writer, reader, frame=NULLABLE):
    def round_trip(directory):
        getattr(frame, writer)(directory / "file.xlsx")
        return reader(directory / "file.xlsx")

    return round_trip


CONTAINERS = {
    "objects": lambda _: INCOMPLETE,
    "nullable": lambda _: NULLABLE,
    "arrow": lambda _: NULLABLE.convert_dtypes(dtype_backend="pyarrow"),
    "narrow": lambda _: COMPLETE.astype({"a": "float32", "firm": "uint8", "era": "int16"}),
    "sparse": lambda _: COMPLETE.astype(
        {"a": pd.SparseDtype(float, 0), "firm": pd.SparseDtype(int)}
    ),
    "decimals": lambda _: INCOMPLETE.assign(c=INCOMPLETE.c.map(Decimal, na_action="ignore")),
    "unused levels": lambda _: INCOMPLETE.assign(
        g=pd.Categorical(INCOMPLETE.g, ["absent", "east", "north", "south", "west"])
    ),
    "blank text": lambda _: INCOMPLETE.assign(g=INCOMPLETE.g.fillna("")),
    "polars": lambda _: pl.from_pandas(NULLABLE),
    "polars enum": lambda _: pl.from_pandas(NULLABLE).cast(
        {"g": pl.Enum(["east", "north", "south", "west"]), "c": pl.Decimal(12, 6)}
    ),
    "dict": lambda _: INCOMPLETE.to_dict("list") | {"unused": [1, 2]},
    "records": lambda _: COMPLETE.to_records(),
    "duplicated index": lambda _: INCOMPLETE.set_axis([0, 1] * 40),
    "multi-level index": lambda _: INCOMPLETE.set_index(["firm", "era"], drop=False),
    "columns in the index": lambda _: COMPLETE.set_index(["firm", "g"]),
    "parquet": make_round_trip("to_parquet", pd.read_parquet),
    "parquet as arrow": make_round_trip(
        "to_parquet",
        lambda p: pd.read_parquet(p, dtype_backend="pyarrow"),
        NULLABLE.astype({"g": "category"}),
    ),
    "excel": make_round_trip("to_excel", pd.read_excel),
    "stata": make_round_trip("to_stata", pd.read_stata, COMPLETE.astype({"g": "category"})),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers_vs_clean_frame(name, tmp_path):
    expected, container = grf.gridge(FORMULA, COMPLETE).fit(), CONTAINERS[name](tmp_path)
    results = grf.gridge(FORMULA, container).fit()
    assert_close(np.sort(results.params), np.sort(expected.params))
    assert_close(results.fittedvalues, expected.fittedvalues)
    assert_close(results.predict(container).dropna().tail(len(COMPLETE)), expected.fittedvalues)
    assert_close(expected.predict(container).dropna().tail(len(COMPLETE)), expected.fittedvalues)


def test_input_frame_is_not_modified():
    def overwrite(column):
        column.iloc[:] = 1.5
        return column.cumsum()

    data = make_panel().assign(a=lambda d: d.a.mask(d.index == 3))
    before = data.copy(deep=True)
    results = grf.gridge("y ~ center(a) + overwrite(b) + g", data, weights="w", absorb="firm").fit()
    results.predict(data)
    pd.testing.assert_frame_equal(data, before)


def test_boolean_response_vs_float(data):
    assert_close(
        grf.gridge("I(y > 1) ~ a", data).fit().params,
        grf.gridge("I(1.0 * (y > 1)) ~ a", data).fit().params,
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["12", "2,705", "310"], "numbers as text.*'2,705'"),
        (["1,5", "2,25", "-0,5"], "numbers as text.*'1,5'"),
        (["1.5", "n/a", "2"], "numbers as text.*'n/a'"),
        ([1.5, ".", 2], r"numbers as text.*'\.'"),
        (["0", "1", "Don't know"], "numbers as text"),
        (["0", "1", "NA "], "numbers as text"),
        (["$1,200", "(300)", "12%"], "numbers as text"),
        (["1 234,5", "\u22123", "4e-2"], "numbers as text"),
        (["1", "2", "3"], "numbers as text"),
        (["2020-01-31", "2020-02-29", "2020-03-31"], "dates as text.*2020-01-31"),
        (["31/01/2020", "1.2.2020", "01mar2020"], "dates as text"),
        (["01/Apr/2001", "01Apr2001:00:00:00", "20000201T0000"], "dates as text"),
        (["1999Q1", "1999Q2", "Jan 2000"], "dates as text"),
        (pd.date_range("2020", periods=3), "holds dates.*2020-01-01"),
        (pd.date_range("2020", periods=3, tz="UTC"), "holds dates"),
        (pd.date_range("2020", periods=3).date, "holds dates"),
        (pd.period_range("2020", periods=3, freq="Q"), "holds dates"),
        (pd.to_timedelta([1, 2, 3], "D"), "holds dates"),
    ],
)
def test_numeric_and_date_text_raises(data, values, message):
    data["x"] = pd.Series(values).take(np.arange(240) % 3).array
    with pytest.raises(GRidgeError, match=f"'x'.*{message}.*C.x."):
        grf.gridge("y ~ a + x", data)
    assert len(grf.gridge("y ~ a + C(x)", data).exog_names) == 4


def test_numeric_text_in_expression_raises(data):
    with pytest.raises(GRidgeError, match="'x' holds numbers as text"):
        grf.gridge("y ~ np.log(x)", data.assign(x=data.c.astype(str)))


@pytest.mark.parametrize(
    "values",
    [
        ["18-24", "25-34", "65+"],
        ["1st", "2nd", "3rd"],
        ["A1", "B2", "10"],
        ["Jan", "May", "n/a"],
        ["Market 10", "Market 11", "Decile 10"],
        ["<25", "25-34", "35-50"],
    ],
)
def test_categorical_text_gives_dummies(data, values):
    assert len(grf.gridge("y ~ x", data.assign(x=values * 80)).exog_names) == 3


def test_invalid_table_raises(data):
    with pytest.raises(GRidgeError, match="not a numpy ndarray"):
        grf.gridge("y ~ a", data.to_numpy())
    with pytest.raises(GRidgeError, match="'a' has 2 rows"):
        grf.gridge("y ~ a + b", {"y": [1, 2, 4], "a": [1, 2], "b": [3, 1, 2]})


@pytest.mark.parametrize("pattern", ["{:.2f} kr", "{:.0f}K", "{:.2f} (p)", '"{:.2f}"'])
def test_suffixed_numbers_raise(data, pattern):
    with pytest.raises(GRidgeError, match="numbers as text"):
        grf.gridge("y ~ x", data.assign(x=(data.c * 50).map(pattern.format)))


def test_mixed_type_labels_raise(data):
    firm = data.firm.astype(object).where(data.index < 100, data.firm.astype(str))
    with pytest.raises(GRidgeError, match="both as a number and as text"):
        grf.gridge("y ~ a", data.assign(firm=firm), absorb="firm")


@pytest.mark.parametrize("variant", ["east ", " east", "East", "east.", "\uff45ast"])
def test_spelling_variants_raise(data, variant):
    data = data.assign(g=data.g.mask(data.index == 7, variant))
    with pytest.raises(GRidgeError, match=r"'g' holds both .* write C\(g\)"):
        grf.gridge("y ~ a + g", data)
    with pytest.raises(GRidgeError, match="'g' holds both"):
        GRidge.from_chunks("y ~ a + g", lambda: [data[:7], data[7:8], data[8:]])
    assert grf.gridge("y ~ a + C(g)", data).fit().df_model == 5
