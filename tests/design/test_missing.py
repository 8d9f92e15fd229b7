import numpy as np
import pandas as pd
import pytest

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge
from tests.helpers import assert_close, make_panel

DATA = make_panel().assign(flag=lambda d: (d.b > 0).astype("boolean"), k=lambda d: d.firm % 3)
DATA["k"] = DATA.k.astype("Int64")
DATA.loc[[4, 9], ["a", "g", "flag", "k"]] = None
DATA.loc[9, "g"] = "  "
COMPLETE = DATA.drop([4, 9])


def flag_east(column):
    return 1.0 * (column == "east")


def fill_zero(column):
    return column.fillna(0)


def impute(column):
    return fill_zero(column) if len(column) > 0 else column


@pytest.mark.parametrize(
    "term",
    [
        *("g.eq('east').astype(int)", "g.isin(['east']).astype(float)", "I(b * g.eq('east'))"),
        *("a.between(0, 1).astype(int)", "g.str.startswith('e').astype(int)", "flag.astype(int)"),
        *("np.where(g.eq('east'), b, 0)", "np.where(flag, 1, 0)", "np.digitize(a, [0, 1])"),
        *("g.map(lambda g: int(g[0] == 'e'))", "flag_east(g)", "np.greater(a, 0).astype(int)"),
        *("I(c.fillna(0) * g.ne('east'))", "center(b * g.eq('east'))", "I(center(b) * a.gt(0))"),
        *("np.select([a < 0, a < 1], [1, 2], 3)", "a.astype(int)", "I(k.astype(str) == '1')"),
        *("C(k.astype(str))", "np.isin(a.round(), [0]) * 1", "a.where(a > 0, 0)"),
    ],
)
def test_missing_input_drops_row(term):
    formula = f"y ~ I({term})" if "* 1" in term else f"y ~ {term}"
    actual, expected = (grf.gridge(formula, data).fit(Ridge(0)) for data in (DATA, COMPLETE))
    pd.testing.assert_series_equal(actual.resid, expected.resid)
    assert actual.predict(DATA).isna().to_numpy().nonzero()[0].tolist() == [4, 9]
    chunked = GRidge.from_chunks(formula, lambda: [DATA[:4], DATA[4:5], DATA[5:]]).fit(Ridge(0))
    assert_close(chunked.params, expected.params)


@pytest.mark.parametrize(
    ("term", "value"),
    [
        ("g.fillna('east').eq('east').astype(int)", 1),
        ("g.eq('east').fillna(True).astype(int)", 1),
        ("g.isna().astype(int)", 1),
        ("np.where(a.isna(), 5, a > 0)", 5),
        ("I(1.0 * (a.notna() & (a > 0)))", 0),
        ("np.nan_to_num(np.exp(a))", 0),
        ("g.str.contains('e', na=False).astype(int)", 0),
        ("a.map(lambda v: 7 if pd.isna(v) else v)", 7),
        ("impute(a)", 0),
    ],
)
def test_filled_input_keeps_row(term, value):
    assert grf.gridge(f"y ~ {term}", DATA).exog[[4, 9], 1].tolist() == [value, value]
    assert len(grf.gridge(f"y ~ {term}", DATA).endog) == len(DATA)


@pytest.mark.parametrize("term", ["pd.get_dummies(g)", "pd.factorize(g)[0]", "flag_high(a)"])
def test_nonlocal_encoding_drops_row(term):
    def flag_high(column):
        return 1.0 * (column > column.median())

    assert list(grf.gridge(f"y ~ {term}", DATA).fit().resid.index) == list(COMPLETE.index)


def test_lagged_comparison_drops_following_row():
    results = grf.gridge("y ~ a.gt(0).astype(int).shift()", DATA).fit()
    assert DATA.index.difference(results.resid.index).tolist() == [0, 5, 10]


def test_intermediate_missing_value_drops_row(data):
    model = grf.gridge("y ~ I(g.map({'east': 1, 'west': 2}) == 1)", data)
    assert len(model.endog) == data.g.isin(["east", "west"]).sum()


@pytest.mark.parametrize("blank", ["", "  ", "\t", "\u00a0", "\u200b", b"", b"  "])
def test_blank_text_vs_dropped_rows(data, blank):
    labels = data.g.str.encode("ascii") if isinstance(blank, bytes) else data.g
    data["g"] = labels.astype(object).mask(data.index < 9, blank)
    for formula in "y ~ a + g", "y ~ a + C(g)", "y ~ a | g", "y ~ a | g:year":
        assert_close(*(grf.gridge(formula, d).fit().params for d in (data, data[9:])))
    with pytest.raises(GRidgeError, match="missing in row 0"):
        grf.gridge("y ~ a", data).fit(cov_type="cluster", cov_kwds={"groups": "g"})


@pytest.mark.parametrize("argument", ["weights", "absorb"])
def test_series_without_dropped_labels(argument):
    values = DATA.firm + 2**60 * (argument == "absorb") + 1
    expected = grf.gridge("y ~ center(a)", COMPLETE, **{argument: values}).fit().params
    options = {argument: values.drop([4, 9])[::-1]}
    assert_close(grf.gridge("y ~ center(a)", DATA, **options).fit().params, expected)
    actual = GRidge(DATA.y, DATA[["a", "b"]], missing="drop", **options)
    assert_close(
        actual.fit().params, GRidge(COMPLETE.y, COMPLETE[["a", "b"]], **options).fit().params
    )
    with pytest.raises(GRidgeError, match=f"{argument}.* lacks the label 4"):
        grf.gridge("y ~ b", DATA, **options)


@pytest.mark.parametrize("argument", ["weights", "absorb"])
def test_empty_attribute_is_named(data, argument):
    data, options = data.assign(empty=np.nan), {argument: "empty"}
    for build in (
        lambda: grf.gridge("y ~ a", data, **options),
        lambda: GRidge.from_chunks("y ~ a", lambda: [data[:9], data[9:]], **options),
        lambda: GRidge(data.y, data[["a", "empty"]], missing="drop", **options),
    ):
        with pytest.raises(GRidgeError, match="'empty' is missing in every row"):
            build()


def test_blank_among_numbers_is_missing(data):
    blanks = data.assign(w=data.w.astype(object).mask(data.index < 9, " "))
    for formula, weights in ("y ~ w", None), ("y ~ a", "w"):
        fits = (grf.gridge(formula, d, weights=weights).fit() for d in (blanks, data[9:]))
        assert_close(*(results.params for results in fits))


def test_single_level_term_is_noted(data):
    summary = str(grf.gridge("y ~ a + g", data, data.g == "east").fit().summary())
    assert "only one level in the rows used: 'g'" in " ".join(summary.split())
