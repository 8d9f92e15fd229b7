"""The saved records of an instrumental-variables model and its fit."""

from dataclasses import replace

from gridge.design.instruments import InstrumentedDesign
from gridge.design.rows import MemoryRows
from gridge.design.subdesign import SelectedRows
from gridge.estimation.iv.estimate import IVEstimate, KClassFit
from gridge.estimation.iv.problem import IVProblem
from gridge.inference.jackknife.anderson_rubin import AndersonRubin
from gridge.io.codec import define_record
from gridge.io.fit_records import ESTIMATE_FIELDS
from gridge.numerics.gram_factor import GramFactor

_PROBLEM_RECORD = define_record(
    "iv problem",
    IVProblem,
    design="design",
    likelihood="likelihood",
    instrument_names="instrument_names",
    endogenous_count="endogenous_count",
    instrumented="instrumented",
    first_stages="first_stages",
)


def _encode_problem(problem: IVProblem) -> dict:
    """Chunks and Dask partitions are not saved, and so neither is the Gram factor of their rows."""
    is_in_memory = isinstance(problem.design.rows, MemoryRows)
    return _PROBLEM_RECORD.encode(problem if is_in_memory else problem.remove_data())


IV_CODECS = [
    replace(_PROBLEM_RECORD, encode=_encode_problem),
    define_record(
        "instrumented design",
        InstrumentedDesign,
        design="design",
        gram_factor="gram_factor",
        controls="controls",
        endogenous="endogenous",
        instruments="instruments",
    ),
    define_record("gram factor", GramFactor, matrix="matrix", shift="shift", nobs="nobs"),
    define_record(
        "selected rows", SelectedRows, rows="rows", columns="columns", response="response"
    ),
    define_record(
        "iv estimate",
        IVEstimate,
        **ESTIMATE_FIELDS,
        method="method",
        first_stages="first_stages",
        k_class_fits="k_class_fits",
        anderson_rubin="anderson_rubin",
        residual_norm="residual_norm",
    ),
    define_record(
        "k-class fit", KClassFit, name="name", params="params", standard_errors="standard_errors"
    ),
    define_record(
        "anderson-rubin",
        AndersonRubin,
        form="form",
        pair_products="pair_products",
        df="df",
        largest_weight="largest_weight",
    ),
]
