"""Records a release: its saved files, and the numbers and summaries that it reported.

Run ``python -m tests.reference.record_release FORMAT`` once, with that release installed. Never
record a release again: its file stands for the files that users hold.
"""

import lzma
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import gridge.formula.api as grf
from gridge import Adaptive, Explicit, Fixed, GRidge, HoerlKennard, Laplace, Ridge, Rule
from tests.helpers import make_panel

FORMULA = "y ~ standardize(a) + bs(b, df=3) + np.log(c) + C(g, Sum) + I(a * b)"
ATTRIBUTES = [
    *("params", "bse", "tvalues", "pvalues", "prior_cov", "eigenvectors", "scale", "rsquared"),
    *("rsquared_adj", "df_resid", "df_model", "df_effective", "threshold", "condition_number"),
    *("relative_mse", "weighted_mse", "worst_mse", "fvalue", "f_pvalue", "resid", "nobs"),
]


class SoftThreshold(Rule):
    def factor(self, theta):
        return np.maximum(1 - 1 / theta, 0)


def make_data():
    data = make_panel(90).assign(const=1.0)
    data["total"] = data.a + data.b
    wide = np.random.default_rng(1).normal(size=(90, 110)) + data[["a"]].to_numpy()
    return pd.concat([data, pd.DataFrame(wide).add_prefix("z")], axis=1)


def build_models(data):
    wide = ["const", *data.filter(regex="^z")]
    incomplete = data.assign(a=data.a.mask(data.index % 11 == 0))
    periods = pd.period_range("1990", periods=len(data), freq="Q")
    days = pd.date_range("2001", periods=len(data), tz="Europe/Paris", name="day")
    return {
        "formula": grf.gridge(FORMULA, data),
        "weights": grf.gridge(FORMULA, data, weights="w"),
        "unpenalized": grf.gridge("y ~ a + b + c + g", data, unpenalized=["a"]),
        "absorb": grf.gridge("y ~ a + b + c", data, absorb=["g", "year"], weights="w"),
        "missing": grf.gridge("y ~ center(a) + cr(b, df=3, constraints='center')", incomplete),
        "no constant": grf.gridge("y ~ 0 + g + a + b", data),
        "dependent": grf.gridge("y ~ a + b + total + c", data),
        "periods": grf.gridge("y ~ a + b + c", data.set_axis(periods)),
        "time zone": grf.gridge("y ~ a + b + I(c > 1)", data.set_axis(days)),
        "multiindex": grf.gridge("y ~ a * b", data.set_index(["g", "year"], drop=False)),
        "chunks": GRidge.from_chunks(FORMULA, lambda: [data[:40], data[40:]], weights="w"),
        "arrays": GRidge(data.y, data[["a", "b", "c", "const"]]),
        "literal": GRidge(data.y, data[["const", "a", "b"]], standardize=False, hasconst=False),
        "wide": GRidge(data.y[:20], data[wide[:31]][:20]),
    }


def list_fit_options(model_name):
    """The keywords of each recorded fit of a model, by case name."""
    rules = [Adaptive(), Ridge("gcv"), Ridge(2.5)]
    if model_name == "wide":
        return {repr(rule): {"rule": rule} for rule in rules} | {
            "scale": {"rule": Laplace(), "scale": 2.0}
        }
    if model_name == "weights":
        rules += [Explicit(3, 0), HoerlKennard(), Laplace(), SoftThreshold(), Ridge(0)]
        rules += [Fixed(np.arange(9.0)), *map(Ridge, ["loo", "reml", "hkb", "lw", "kibria"])]
    options = {repr(rule): {"rule": rule} for rule in rules}
    options["posterior"] = {"rule": Explicit(), "inference": "posterior"}
    covariances = {"HC1": None, "cluster": {"groups": "firm"}}
    if model_name in ("arrays", "literal"):
        del covariances["cluster"]
    if model_name == "formula":
        covariances |= {"HC0": None, "HC2": None, "HC3": None, "HAC": {"maxlags": 3}}
        options["scale"] = {"rule": Explicit(), "scale": 2.0}
        options["default, HC1"] = {"rule": Adaptive(), "cov_type": "HC1"}
    for cov_type, keywords in covariances.items():
        options[cov_type] = {"rule": Explicit(), "cov_type": cov_type, "cov_kwds": keywords}
    return options


def collect_outputs(results, data):
    """Everything numeric that the results report, as nested lists."""
    outputs = {name: getattr(results, name) for name in ATTRIBUTES if hasattr(results, name)}
    outputs |= {
        "conf_int": results.conf_int(0.1),
        "cov_params": results.cov_params(),
        "components": results.components.drop(columns="regime"),
        "compare_ols": results.compare_ols().coefficients,
        "vif": results.collinearity().vif,
        "path": results.path([0.1, 10])[["df_effective", "gcv", "variance", "params"]],
        "predict": results.predict(data[30:36]),
    }
    if "Absorbed" not in str(results.summary()):
        outputs["get_prediction"] = results.get_prediction(data[30:36]).summary_frame()
    return {name: np.asarray(value, float).tolist() for name, value in outputs.items()}


def record_release():
    data, cases, models = make_data(), {}, {}
    for model_name, model in build_models(data).items():
        models[model_name] = pickle.dumps(model, protocol=4)
        for option_name, options in list_fit_options(model_name).items():
            results = model.fit(**options)
            outputs, saved = collect_outputs(results, data), pickle.dumps(results, protocol=4)
            results.remove_data()
            cases[model_name, option_name] = outputs, saved, pickle.dumps(results, protocol=4)
    return {"data": data.to_dict("list"), "cases": cases, "models": models}


if __name__ == "__main__":
    with lzma.open(
        Path(__file__).with_name(f"release-format-{sys.argv[1]}.pickle.xz"), "xb"
    ) as file:
        pickle.dump(record_release(), file, protocol=4)
