import csv
import io
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from statsmodels.iolib.summary import Summary

import gridge.formula.api as grf
from gridge import Explicit, GRidge, Ridge
from tests.helpers import LONGLEY, RULES, assert_close, load_longley, make_collinear

SPECIAL_NAMES = [
    "<script>alert(1)</script>",
    "=SUM(A1)",
    "-2+3",
    "@x",
    'a,"b"',
    r"\input{x}_$&%#^~",
    "[0]*|",
    "café\nbar",
    "n" * 130,
]


def build_special_name_summary():
    y, exog = make_collinear(40, len(SPECIAL_NAMES))
    frame = pd.DataFrame(exog, columns=["const", *SPECIAL_NAMES])
    return (
        GRidge(pd.Series(y, name=SPECIAL_NAMES[0] * 3), frame, unpenalized=SPECIAL_NAMES[5:6])
        .fit()
        .summary(title=SPECIAL_NAMES[5])
    )


def assert_well_formed(summary):
    text = summary.as_text()
    assert max(map(len, text.splitlines())) <= 100
    for form in text, summary.as_html(), summary.as_latex(), summary.as_csv():
        assert not re.search(r"\bnan\b", form, re.IGNORECASE)
    return text


@pytest.mark.parametrize("rule", RULES, ids=repr)
@pytest.mark.parametrize("inference", ["exact", "posterior"])
def test_summary_is_well_formed_for_every_rule(rule, inference):
    summary = grf.gridge(LONGLEY, load_longley()).fit(rule, inference=inference).summary()
    assert isinstance(summary, Summary)
    assert repr(rule).split("(")[0] in assert_well_formed(summary)


def test_printed_values_vs_results():
    y, exog = make_collinear(60, 3)
    results = GRidge(y, exog * [1, 1e9, 1e-9, 1]).fit()
    text = assert_well_formed(results.summary(alpha=0.1))
    expected = np.column_stack([results.params, results.bse, results.conf_int(0.1)])
    rows = [line.split() for line in text.splitlines() if re.match(r"(const|x\d) ", line)]
    np.testing.assert_allclose(np.array(rows)[:, [1, 2, 5, 6]].astype(float), expected, 6e-4)
    exported = list(csv.reader(io.StringIO(results.summary().tables[1].as_csv())))[2:]
    assert_close([row[1] for row in exported], results.params, 1e-14)


def test_sigma_is_printed_in_panels():
    results = GRidge(*make_collinear(60, 8)).fit()
    first, second = (
        list(csv.reader(io.StringIO(t.as_csv()))) for t in results.summary().tables[3:]
    )
    assert_close(first[-1][2:] + second[-1][2:], results.prior_cov.iloc[-1], 1e-12)
    assert_close([row[1] for row in first[2:]], np.sqrt(np.diag(results.prior_cov)))


def test_zero_prior_covariance_prints_as_zero():
    table = GRidge(*make_collinear(60, 4)).fit(Ridge(3)).summary().tables[3]
    assert list(csv.reader(io.StringIO(table.as_csv())))[-1][2:5] == ["0", "0", "0"]


def test_flat_priors_and_point_masses_are_named():
    model = grf.gridge(LONGLEY, load_longley())
    assert "flat prior" in assert_well_formed(model.fit(Explicit(2, 1)).summary())
    assert "point mass" in assert_well_formed(model.fit(Explicit(2, 0)).summary())


def test_names_can_be_replaced():
    results = GRidge(*make_collinear(30, 2)).fit()
    header, coefficients, _, prior = results.summary("wage", ["one", "age", "tenure"]).tables
    assert "wage" in str(header)
    assert [line.split()[0] for line in str(coefficients).splitlines()[4:7]] == [
        "one",
        "age",
        "tenure",
    ]
    assert "(2) tenure" in str(prior)


def test_summary_names_selector():
    assert "leave-one-out" in str(GRidge(*make_collinear(30, 3)).fit(Ridge("loo")).summary())


def test_long_tables_are_abridged():
    results = GRidge(*make_collinear(300, 200)).fit()
    text = assert_well_formed(results.summary())
    assert len(text.splitlines()) < 180
    assert "(161 more)" in text
    assert "max_rows=None" in text
    assert "more)" not in assert_well_formed(results.summary(max_rows=None))


def test_html_escapes_names():
    class Reader(HTMLParser):
        tags, text = frozenset(), ""

        def handle_starttag(self, tag, attributes):
            self.tags |= {tag}

        def handle_data(self, data):
            self.text += data

    reader = Reader()
    reader.feed(build_special_name_summary()._repr_html_())
    assert reader.tags <= {"table", "caption", "tr", "th", "td", "p", "span"}
    assert all(name in reader.text for name in SPECIAL_NAMES)


def test_csv_escapes_names():
    summary = build_special_name_summary()
    assert_well_formed(summary)
    rows = list(csv.reader(io.StringIO(summary.tables[1].as_csv())))[3:]
    assert {len(row) for row in rows} == {9}
    assert [row[0] for row in rows[:6]] == [
        SPECIAL_NAMES[0],
        "'=SUM(A1)",
        "'-2+3",
        "'@x",
        *SPECIAL_NAMES[4:6],
    ]


def test_latex_escapes_names():
    latex = build_special_name_summary().as_latex()
    assert r"\input" not in latex
    assert not re.search(r"(?<!\\)[%#_^~<>|]", latex)
    rows = [line for line in latex.split(r"\bottomrule")[1].splitlines() if line.endswith(r"\\")]
    assert {len(re.findall(r"(?<!\\)&", row)) for row in rows} == {8}
