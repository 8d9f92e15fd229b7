import io
import pickle

import numpy as np
import pandas as pd
import patsy
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import gridge
import gridge.formula.api as grf
from gridge import GRidge, GRidgeError
from gridge.design.formula import builder
from tests.helpers import assert_close, make_panel, trace_memory


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + a**2", r"I\(a\*\*2\)"),
        ("y ~ np.log(c)**2", r"I\(np.log\(c\)\*\*2\)"),
        ("y ~ (a - 1)**2", r"I\(\(a - 1\)\*\*2\)"),
        ("y ~ a + a:a", r"I\(a\*a\)"),
        ("y ~ a * a", r"I\(a \* a\)"),
        ("y**2 ~ a", r"I\(y\*\*2\)"),
        ("y - b ~ a", r"I\(y - b\)"),
        ("y ~ a - b", r"I\(x - b\)"),
        ("y ~ I(firm^2)", r"I\(x\*\*2\)"),
        ("y ~ a + a^2", r"I\(x\*\*2\)"),
        ("y ~ (a + b)^2", r"with \*\*"),
        ("y ~ a + (1 | firm)", "end the formula with"),
        ("y ~ I(~firm)", "booleans only"),
        ("y ~ I((a > 0) + (b > 0))", "astype"),
        ("y ~ I(firm == '3')", "integer with text"),
        ("y ~ g.isin([1, 2])", "text with a number"),
        ("y ~ a#b", "a:b"),
        ("y ~ i.firm", r"C\(g\)"),
        ("y ~ factor(firm)", r"C\(g\)"),
        ("y ~ C(firm, Treatment(-1))", "takes -1 as its reference"),
        ("y ~ C(year, Sum(0))", "takes 0 as its reference"),
        ("y ~ C(firm.astype(str), Treatment(-1))", "takes -1 as its reference"),
    ],
)
def test_misleading_formula_raises(data, formula, message):
    with pytest.raises(GRidgeError, match=message):
        grf.gridge(formula, data)


@pytest.mark.parametrize(
    "terms",
    [
        *(
            "(a + b)**2",
            "I((a > 0) ^ (b > 0))",
            "I(~(a > 0))",
            "a * b - a:b",
            "C(g, Treatment(-1))",
        ),
        *("C(firm % 3 - 1, Treatment(-1))", "C(year, Treatment(2003))"),
    ],
)
def test_valid_operators_vs_patsy(data, terms):
    assert_close(grf.gridge(f"y ~ {terms}", data).exog, patsy.dmatrix(terms, data))


@pytest.mark.parametrize("contrast", ["Treatment(2)", "Sum(2)", "Poly", "matrix"])
def test_positions_refer_to_declared_levels(data, contrast):
    matrix = np.arange(10.0).reshape(5, 2) ** 2
    data["g"] = pd.Categorical(data.g, ["east", "absent", "north", "south", "west"])
    model = grf.gridge(f"y ~ C(g, {contrast})", data)
    if contrast == "matrix":
        assert_close(model.exog[:, 1:], matrix[data.g.cat.codes])
    elif contrast == "Poly":
        assert_close(np.corrcoef(model.exog[:, 1], data.g.cat.codes)[0, 1], 1)
    else:
        assert not any("north" in name for name in model.exog_names)


@pytest.mark.parametrize("contrast", ["Treatment(1)", "Diff", "np.eye(4)"])
def test_position_of_unused_level_raises(data, contrast):
    data["g"] = pd.Categorical(data.g, ["east", "absent", "north", "south", "west"])
    with pytest.raises(GRidgeError, match="'absent'"):
        grf.gridge(f"y ~ C(g, {contrast})", data)


def test_eval_env_forms(data):
    scale_factor = 2
    expected = scale_factor * data.a
    for eval_env in None, {"scale_factor": 2}:
        assert_close(
            grf.gridge("y ~ I(scale_factor * a)", data, eval_env=eval_env).exog[:, 1], expected
        )
    assert_close(grf.gridge("y ~ I(2 * a)", data, eval_env=-1).exog[:, 1], expected)
    for eval_env in -1, {}:
        with pytest.raises(GRidgeError, match="'scale_factor'"):
            grf.gridge("y ~ I(scale_factor * a)", data, eval_env=eval_env)


def test_predict_casts_to_fitted_types(data):
    data["size"] = pd.Categorical(data.g, ["west", "east", "south", "north"], ordered=True)
    data = data.assign(flag=data.b > 0, code=(data.firm % 3).astype(str) + "0")
    formula = "y ~ I(size > 'east') + I(a * ~flag) + I(firm.astype(str) == '3') + I(code == '10')"
    results = grf.gridge(formula, data).fit()
    new = data.astype({"size": str, "flag": int, "firm": float})
    assert_close(results.predict(new), results.fittedvalues)
    with pytest.raises(GRidgeError, match="'code' was of type text"):
        results.predict(data.astype({"code": int}))


@pytest.mark.parametrize(
    "term",
    [
        *("people.loc[person, 'age']", "person.map(ages)", "person.map(by_id)", "ages[person]"),
        *("person.map(by_id.get)", "people.age.reindex(person)", "vector[person]"),
        *("person.map(lambda key: by_id[key])", "people.age.loc[person].to_numpy()"),
    ],
)
def test_lookup_table_is_removed(data, term):
    rng = np.random.default_rng(0)
    data["person"], vector = rng.permutation(240), rng.uniform(20, 60, 240)
    people = pd.DataFrame({"age": vector, "name": "Confidential"})
    ages, by_id = people.age, people.age.to_dict()  # noqa: F841
    knots = [-0.5, 0.5]  # noqa: F841
    results = grf.gridge(f"y ~ {term} + bs(a, knots=knots)", data).fit()
    assert_close(results.model.exog[:, 1], vector[data.person])
    people.loc[:, "age"] = 0.0
    assert_close(results.predict(data[:5]), results.fittedvalues[:5])

    file = io.BytesIO()
    results.save(file, remove_data=True)
    content = file.getvalue()
    assert b"Confidential" not in content
    assert not any(vector[:1].astype(order).tobytes() in content for order in ("<f8", ">f8"))
    loaded = gridge.GRidgeResults.load(io.BytesIO(content))
    with pytest.raises(GRidgeError, match="needs a lookup table"):
        loaded.predict(data)
    supplied = data.assign(**{results.params.index[1]: vector[data.person]})
    assert_close(loaded.predict(supplied), results.fittedvalues)


@settings(max_examples=25)
@given(
    st.lists(
        st.lists(
            st.sampled_from(["a", "b", "g", "C(k)", "I(c > 1)"]),
            min_size=1,
            max_size=4,
            unique=True,
        ),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from("01"),
)
def test_column_count_vs_patsy(terms, intercept):
    formula, counts = " + ".join([intercept, *map(":".join, terms)]), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builder, "check_term_widths", lambda *args: counts.extend(args[2].values()))
        names = grf.gridge(f"y ~ {formula}", SMALL).exog_names
    assert names == patsy.dmatrix(formula, SMALL).design_info.column_names
    assert sum(counts) == len(names)


SMALL = make_panel(30).assign(k=lambda d: d.firm % 3)
LARGE = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 21))).add_prefix("x")
PRODUCT = " * ".join(LARGE.columns[1:14])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: grf.gridge("x0 ~ bs(x1, df=6000)", LARGE), "6,000 columns"),
        (lambda: grf.gridge("x0 ~ cr(x1, df=50_000)", LARGE[:99]), "50,000 columns"),
        (lambda: grf.gridge("x0 ~ np.vander(np.tanh(x1), 6000)", LARGE), "6,000 columns"),
        (lambda: grf.gridge("x0 ~ te(cr(x1, 80), cr(x2, 80))", LARGE), "6,400 columns"),
        (lambda: grf.gridge("x0 ~ " + " * ".join(LARGE.columns[1:]), LARGE), "1,048,576 columns"),
        (lambda: grf.gridge(f"x0 ~ {PRODUCT}", LARGE), "8,192 columns"),
        (lambda: GRidge(np.ones(35_000), np.broadcast_to(np.int8(1), (35_000,) * 2)), "35,000 col"),
        (lambda: GRidge(np.ones(9), np.broadcast_to(np.int8(1), (9, 10**9))), "cells"),
    ],
)
def test_limit_raises_before_allocation(build, message):
    with trace_memory() as memory, pytest.raises(GRidgeError, match=message):
        build()
    assert memory.peak < 60e6


@pytest.mark.parametrize(
    "term", ["norm.cdf(a)", "bs(a, knots=a.quantile([0.3, 0.6]))", "C(g, levels=levels)"]
)
def test_remove_data_preserves_transform_parameters(data, term):
    scope = {"norm": scipy.stats.norm, "levels": ["west", "east", "north", "south"]}
    results = grf.gridge(f"y ~ {term}", data, eval_env=scope).fit()
    loaded = pickle.loads(pickle.dumps(results))
    loaded.remove_data()
    assert_close(loaded.predict(data[:5]), results.fittedvalues[:5])
