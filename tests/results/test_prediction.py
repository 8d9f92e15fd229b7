import numpy as np
import pandas as pd
import pyarrow
import pytest

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError
from tests.helpers import assert_close, make_panel

DATA = make_panel()
RESULTS = grf.gridge("y ~ standardize(a) + bs(c, df=4) + g + C(year)", DATA).fit()


@pytest.mark.parametrize(
    "row",
    [
        DATA.iloc[[8]],
        DATA.iloc[8],
        DATA.iloc[8].to_dict(),
        [DATA.iloc[8].to_dict()],
        DATA.iloc[[8], ::-1].astype({"g": "category", "year": float}),
    ],
)
def test_predict_single_row_in_any_container(row):
    assert_close(RESULTS.predict(row), RESULTS.fittedvalues[[8]])


def test_incomplete_rows_predict_nan():
    new = (
        DATA.head(4)
        .assign(a=lambda d: d.a.mask(d.index == 1), g=lambda d: d.g.mask(d.index == 2))
        .set_axis(list("xxzz"))
    )
    expected = pd.Series(RESULTS.fittedvalues[:4].to_numpy() * [1, np.nan, np.nan, 1], new.index)
    pd.testing.assert_series_equal(RESULTS.predict(new), expected)
    frame = RESULTS.get_prediction(new).summary_frame()
    assert frame.isna().all(axis=1).equals(expected.isna())
    assert RESULTS.predict(new.iloc[[1]]).isna().all()
    assert RESULTS.predict(new[:0]).empty


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (DATA.assign(g="abroad"), "'g' has the level 'abroad'"),
        (DATA.assign(year=1999), "has the level 1999"),
        (DATA.drop(columns="a"), "no column 'a'"),
        (DATA.assign(a="1,5"), "numbers as text"),
        (DATA.assign(a=np.inf), "is inf in row 0"),
        (DATA.assign(c=1e6), "'bs.c, df=4.' cannot be evaluated"),
    ],
)
def test_invalid_new_data_raise(new, message):
    with pytest.raises(GRidgeError, match=message):
        RESULTS.predict(new)


def test_predict_without_transform():
    assert_close(RESULTS.predict(RESULTS.model.exog, transform=False), RESULTS.fittedvalues)
    assert_close(RESULTS.model.predict(RESULTS.params), RESULTS.predict())


def test_array_models_match_columns_by_name():
    exog = DATA[["a", "b", "c"]].assign(const=1)
    results = GRidge(DATA.y, exog).fit()
    assert_close(results.predict(DATA.assign(const=1).iloc[:, ::-1]), results.fittedvalues)
    assert_close(results.predict(exog.to_numpy()[3]), results.fittedvalues[[3]])
    with pytest.raises(GRidgeError, match="no column 'const'"):
        results.predict(DATA)
    with pytest.raises(GRidgeError, match="3 columns, but the model has 4"):
        results.predict(np.ones((2, 3)))


def test_predict_arrow_batch(data):
    results = grf.gridge("y ~ a + g", data).fit()
    assert_close(results.predict(pyarrow.RecordBatch.from_pandas(data)), results.fittedvalues)
    results = GRidge(data.y, pyarrow.table(data[["a", "b"]])).fit()
    assert_close(results.predict(pyarrow.table(data[["b", "a"]])), results.fittedvalues)


def test_values_outside_spline_knots_raise(data):
    with pytest.raises(GRidgeError, match="outside the spline's knots.*lower_bound="):
        grf.gridge("y ~ bs(a, df=4)", data).fit().predict({"a": [99.0]})
