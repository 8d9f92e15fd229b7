import copy
import dataclasses
import io
import os
import pickle
import pickletools
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import gridge
import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge, Rule, storage
from gridge.io.schema import FORMAT, SCHEMA
from tests.helpers import assert_close, make_collinear, make_panel, trace_memory
from tests.reference.record_release import build_models, collect_outputs, make_data

DATA = make_data()
MODELS = build_models(DATA)
FORMULA = "y ~ standardize(a) + cr(b, df=3) + np.log(c) + C(g, Treatment('south'))"


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, copy.copy, lambda r: pickle.loads(pickle.dumps(r))]
)
def test_copy_preserves_results(name, duplicate):
    results = MODELS[name].fit(cov_type="nonrobust" if name == "wide" else "HC1")
    copied = duplicate(duplicate(results))
    assert (type(copied), copied.rule) == (type(results), results.rule)
    assert copied is not results
    assert str(copied.summary()) == str(results.summary())
    actual, expected = collect_outputs(copied, DATA), collect_outputs(results, DATA)
    assert actual.keys() == expected.keys()
    assert ("resid" in expected) == (name != "chunks")
    for key in expected:
        np.testing.assert_allclose(actual[key], expected[key], 1e-9, 1e-12, err_msg=key)
    assert_close(copied.model.fit(Ridge(3)).params, results.model.fit(Ridge(3)).params)
    if name != "chunks":
        pd.testing.assert_index_equal(copied.resid.index, results.resid.index, exact=True)
        copied.remove_data()
        assert len(results.resid) == results.nobs


def test_deep_copy_does_not_share_the_array():
    y, exog = make_collinear(40, 3)
    results = GRidge(y, exog).fit()
    copied, expected = copy.deepcopy(results), results.resid
    exog[:] = 0
    assert_close(copied.resid, expected)


def test_schema_saves_every_dataclass_field():
    """A field that the schema lacks would load with its default."""
    unsaved = {"table", "kept", "structure", "absorbed_leverage", "absorbed_codes"}
    # Only a GLM's iteration sets these.
    unsaved |= {"reference", "direction"}
    for codec in SCHEMA.codecs.values():
        if (
            dataclasses.is_dataclass(codec.python_type)
            and "define_record" in codec.encode.__qualname__
        ):
            names = {field.name for field in dataclasses.fields(codec.python_type)}
            probe = SimpleNamespace(**{name: name for name in names})
            assert set(codec.encode(probe).values()) == names - unsaved, codec.tag


def test_load_in_new_process(tmp_path, data):
    class Soft(Rule):
        def factor(self, theta):
            return np.maximum(1 - 1 / theta, 0)

    results = grf.gridge(FORMULA, data).fit(Soft())
    results.save(tmp_path / "fit", remove_data=True)
    data.to_csv(tmp_path / "new")
    program = (
        "import pickle, sys, pandas; fit = pickle.load(open(sys.argv[1], 'rb')); fit.summary();"
        "print(*fit.predict(pandas.read_csv(sys.argv[2])))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program, tmp_path / "fit", tmp_path / "new"], text=True
    )
    assert_close(printed.split(), results.fittedvalues)


def assert_plain_state(results):
    content = pickle.dumps(results, protocol=2)
    named = {argument for code, argument, _ in pickletools.genops(content) if code.name == "GLOBAL"}
    assert (
        {"gridge.storage restore"}
        <= named
        <= {"gridge.storage restore", "_codecs encode", "__builtin__ bytes"}
    )


def test_remove_data_removes_rows_of_one_result():
    def save_without_rows(rows):
        data = make_panel(rows).assign(secret="confidential")
        larger = make_panel(2 * rows)  # noqa: F841
        model = grf.gridge(FORMULA + " + I(w - larger.w.mean())", data, weights="w")
        results, other = (
            model.fit(cov_type="cluster", cov_kwds={"groups": data.firm}) for _ in range(2)
        )
        results.remove_data()
        assert len(other.resid) == rows
        assert_close(results.predict(data), other.fittedvalues)
        assert str(results.summary()) == str(other.summary())
        with pytest.raises(GRidgeError, match="remove_data"):
            _ = results.resid
        with pytest.raises(GRidgeError, match="removed"):
            results.model.fit(Ridge("loo"))
        return pickle.dumps(results)

    assert len(save_without_rows(20_000)) < len(save_without_rows(200)) + 100
    assert b"confidential" not in save_without_rows(200)


def test_save_and_load_take_paths_and_files(tmp_path):
    results, stream = MODELS["weights"].fit(), io.BytesIO()
    results.save(stream, remove_data=True)
    results.save(tmp_path / "fit")
    stream.seek(0)
    for loaded in (
        gridge.load(stream),
        results.load(tmp_path / "fit"),
        sm.load(str(tmp_path / "fit")),
    ):
        assert_close(loaded.params, results.params)
    assert len(results.resid) == 90


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2001", periods=240, tz="Europe/Paris", name="day"),
        pd.period_range("1950", periods=240, freq="Q"),
        pd.Index([f"row {i // 2}" for i in range(240)]),
        pd.date_range("2001", periods=240, freq=pd.DateOffset(months=3)),
        pd.date_range("2001", periods=240, freq="h", tz="+05:30", unit="s"),
        pd.timedelta_range("1D", periods=240),
        pd.interval_range(0, 240, closed="left", name="bin"),
        pd.CategoricalIndex(pd.cut(np.arange(240), 3)),
        pd.Index([*range(239), None], dtype="Int64"),
        pd.Index(list(pd.date_range("2001", periods=240).date)),
        pd.MultiIndex.from_product([list("ab"), pd.period_range("1950", periods=120, freq="M")]),
    ],
)
def test_index_round_trip(data, index):
    results = GRidge(data.y.set_axis(index), data[["a"]].set_axis(index)).fit()
    loaded = pickle.loads(pickle.dumps(results)).resid.index
    pd.testing.assert_index_equal(loaded, index, exact=True)
    assert getattr(loaded, "freq", None) == getattr(index, "freq", None)
    assert_plain_state(results)


@pytest.mark.parametrize("name", MODELS)
def test_state_holds_only_plain_values(name):
    assert_plain_state(MODELS[name].fit())


def test_failed_write_keeps_earlier_file(tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "fit"
    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space left.*fit"):
        MODELS["formula"].fit().save(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


def test_save_keeps_permissions_and_symbolic_links(tmp_path):
    target, link, results = tmp_path / "target", tmp_path / "link", MODELS["formula"].fit()
    target.touch(0o600)
    link.symlink_to(target)
    results.save(link)
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
    assert_close(gridge.load(target).params, results.params)


def test_dummies_are_saved_and_loaded_in_blocks():
    data = make_panel(60_000).assign(firm=np.arange(60_000) % 300)
    results = grf.gridge("y ~ a + C(firm)", data).fit(Ridge(1))
    with trace_memory() as memory:
        residuals = pickle.loads(pickle.dumps(results)).resid
    assert memory.peak < 60_000 * 300 * 8 / 2
    assert_close(residuals, results.resid)


def test_unpicklable_function_raises_and_keeps_file(tmp_path, data):
    def double(x):
        return 2 * x

    results, path = grf.gridge("y ~ double(a)", data).fit(), tmp_path / "fit"
    path.write_text("earlier")
    with pytest.raises(GRidgeError, match="'double', which cannot be saved"):
        results.save(path)
    assert path.read_text() == "earlier"
    assert_close(copy.deepcopy(results).predict(data), results.fittedvalues)


def test_missing_function_fails_only_predict(monkeypatch, data):
    content = pickle.dumps(grf.gridge("y ~ halve(a)", data).fit())
    monkeypatch.delattr(sys.modules[__name__], "halve")
    loaded = pickle.loads(content)
    assert "halve(a)" in str(loaded.summary())
    with pytest.raises(GRidgeError, match="needs 'halve'"):
        loaded.predict(data)


def halve(x):
    return x / 2


def test_newer_format_raises():
    with pytest.raises(GRidgeError, match="Upgrade gridge"):
        storage.restore({"format": FORMAT + 1})
