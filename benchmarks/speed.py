"""Time gridge and its peers on the same work, in one run, and print ratios and peak memory."""

import argparse
import compileall
import platform
import subprocess
import sys
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import linear_model

import gridge
import gridge.formula.api as grf
from benchmarks.timing import measure_peak_megabytes, measure_seconds
from gridge import Explicit, GRidge, Ridge

PENALTIES = np.geomspace(1e-2, 1e4, 13)


def make_arrays(rows, columns, condition=None):
    """Regressors off the origin: correlated at 0.5, or with the given condition number."""
    rng = np.random.default_rng(rows + columns)
    x = rng.normal(size=(rows, columns))
    if condition:
        x = (
            x
            * np.geomspace(1, 1 / condition, columns)
            @ np.linalg.qr(rng.normal(size=(columns,) * 2))[0]
        )
    else:
        x += rng.normal(size=(rows, 1))
    x += rng.normal(size=columns)
    return (
        x @ rng.normal(size=columns) + rng.normal(size=rows),
        x,
        np.column_stack([np.ones(rows), x]),
    )


def make_frame(rows, columns, levels):
    y, x, _ = make_arrays(rows, columns)
    rng, data = np.random.default_rng(0), pd.DataFrame(x).add_prefix("x")
    formula = "y ~ g + " + " + ".join(data)
    names = np.array([f"level {number}" for number in range(levels)], object)
    return formula, data.assign(y=y, g=names[rng.integers(levels, size=rows)])


def fit_with_errors(model, *rule, **options):
    results = model.fit(*rule, **options)
    return results.params, results.bse


def build_array_case(rows, columns, condition=None, container=np.asarray):
    y, x, exog = make_arrays(rows, columns, condition)
    peer_exog, own_exog = container(x), container(exog)
    return lambda: fit_with_errors(GRidge(y, own_exog)), {
        "sm.OLS": lambda: fit_with_errors(sm.OLS(y, own_exog)),
        "RidgeCV": lambda: linear_model.RidgeCV(PENALTIES).fit(peer_exog, y),
        "BayesianRidge": lambda: linear_model.BayesianRidge().fit(peer_exog, y),
        "Ridge()": lambda: linear_model.Ridge().fit(peer_exog, y),
    }


def build_wide_case(rows, columns):
    y, x, exog = make_arrays(rows, columns)
    peer = linear_model.RidgeCV(PENALTIES)
    return lambda: fit_with_errors(GRidge(y, exog)), {"RidgeCV": lambda: peer.fit(x, y)}


def build_formula_case(rows, columns, levels):
    formula, data = make_frame(rows, columns, levels)

    def render_summary(make):
        return str(make(formula, data).fit().summary())

    return partial(render_summary, grf.gridge), {"smf.ols": partial(render_summary, smf.ols)}


def build_robust_case(cov_type, rows=1_000_000):
    y, _, exog = make_arrays(rows, 50)
    groups = np.random.default_rng(0).integers(5000, size=rows)
    options = {
        "cov_type": cov_type,
        "cov_kwds": {"cluster": {"groups": groups}, "HAC": {"maxlags": 8}}.get(cov_type),
    }
    return lambda: fit_with_errors(GRidge(y, exog), **options), {
        "sm.OLS": lambda: fit_with_errors(sm.OLS(y, exog), **options)
    }


def build_rule_case(rule, rows=200_000):
    y, x, exog = make_arrays(rows, 50)
    peer = linear_model.RidgeCV(PENALTIES) if rule == Ridge("loo") else linear_model.Ridge()
    peers = {type(peer).__name__: lambda: peer.fit(x, y)}
    return lambda: fit_with_errors(GRidge(y, exog), rule), peers


def build_predict_case(rows, method):
    formula, data = make_frame(20_000, 20, 30)
    new = data.sample(rows, replace=True, random_state=0, ignore_index=True)
    subject, peer = (getattr(make(formula, data).fit(), method) for make in (grf.gridge, smf.ols))
    return partial(subject, new), {"smf.ols": partial(peer, new)}


def build_summary_case():
    y, _, exog = make_arrays(1000, 20)
    subject, peer = GRidge(y, exog), sm.OLS(y, exog)
    return lambda: str(subject.fit().summary()), {"sm.OLS": lambda: str(peer.fit().summary())}


def build_path_case():
    y, x, exog = make_arrays(20_000, 50)
    penalties = np.geomspace(1e-2, 1e6, 100)
    peer = partial(
        linear_model.ridge_regression, x, np.tile(y, (100, 1)).T, penalties, solver="svd"
    )
    return lambda: GRidge(y, exog).fit().path(penalties), {"ridge_regression": peer}


def build_parts_case(on_dask):
    formula, data = make_frame(500_000, 20, 30)
    chunks, lazy = (
        [data[start : start + 100_000] for start in range(0, len(data), 100_000)],
        dd.from_pandas(data, 5),
    )
    make = (
        partial(grf.gridge, formula, lazy)
        if on_dask
        else partial(GRidge.from_chunks, formula, lambda: chunks)
    )
    return lambda: fit_with_errors(make()), {
        "smf.ols in memory": lambda: fit_with_errors(smf.ols(formula, data))
    }


def build_import_case():
    # An installed package has its bytecode, as the peer's has.
    compileall.compile_dir(gridge.__path__[0], quiet=1)

    def build_import(module):
        return partial(subprocess.run, [sys.executable, "-c", f"import {module}"], check=True)

    return build_import("gridge"), {name: build_import(name) for name in ("statsmodels.api",)}


RULES = [Explicit(), Ridge("gcv"), Ridge("loo")]
CASES = {
    "arrays 250 x 12": partial(build_array_case, 250, 12),
    "arrays 1,000 x 40": partial(build_array_case, 1000, 40),
    "arrays 20,000 x 30": partial(build_array_case, 20_000, 30),
    "arrays 15,000 x 35": partial(build_array_case, 15_000, 35),
    "arrays 700,000 x 60": partial(build_array_case, 700_000, 60),
    "arrays 700,000 x 60, condition 1e8": partial(build_array_case, 700_000, 60, 1e8),
    "frame 700,000 x 60": partial(build_array_case, 700_000, 60, container=pd.DataFrame),
    "arrays 3,000,000 x 5": partial(build_array_case, 3_000_000, 5),
    "arrays 40,000 x 250, condition 1e6": partial(build_array_case, 40_000, 250, 1e6),
    "wide 100 x 300": partial(build_wide_case, 100, 300),
    "wide 250 x 6,000": partial(build_wide_case, 250, 6000),
    "wide 120 x 25,000": partial(build_wide_case, 120, 25_000),
    "formula 500,000 rows, summary": partial(build_formula_case, 500_000, 20, 30),
    "formula 200 rows, 20 + 30 levels, summary": partial(build_formula_case, 200, 20, 30),
    "formula 200 rows, 5 + 3 levels, summary": partial(build_formula_case, 200, 5, 3),
    **{
        f"{name} 1,000,000 x 50": partial(build_robust_case, name)
        for name in ("HC1", "HC3", "cluster", "HAC")
    },
    **{f"{rule!r} 200,000 x 50": partial(build_rule_case, rule) for rule in RULES},
    "predict 500,000 rows": partial(build_predict_case, 500_000, "predict"),
    "predict 1 row": partial(build_predict_case, 1, "predict"),
    "get_prediction 200,000 rows": partial(build_predict_case, 200_000, "get_prediction"),
    "summary alone, 20 columns": build_summary_case,
    "path, 100 values": build_path_case,
    "chunks 500,000 rows": partial(build_parts_case, False),
    "dask 500,000 rows": partial(build_parts_case, True),
    "import": build_import_case,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the cases whose names contain one of these")
    only = parser.parse_args().only
    print(
        f"Python {platform.python_version()}, {platform.machine()}. Ratios: peer's time/gridge's."
    )
    for name, make in CASES.items():
        if not only or any(part in name for part in only):
            subject, peers = make()
            own, *others = measure_seconds([subject, *peers.values()])
            ratios = "; ".join(
                f"{peer} {other / own:.2f}" for peer, other in zip(peers, others, strict=True)
            )
            peak = measure_peak_megabytes(subject)
            print(f"{name:44}{own * 1000:9.2f} ms {peak:7.1f} MB   {ratios}", flush=True)


if __name__ == "__main__":
    main()
