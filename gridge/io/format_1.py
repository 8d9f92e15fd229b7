"""Convert the content of a format-1 file to the records of format 2.

Format 1 holds every value but a scalar as a pair (tag, content). Arrays and indexes are converted
to the objects themselves, which the schema's decoder passes through.
"""

import zlib
from typing import Any

import numpy as np
import pandas as pd

from gridge.design.formula.locality import compute_checksum

type Record = dict[str, Any]

# For each tag of format 1, its new tag and the keys that were renamed.
RENAMED_RECORDS: dict[str, tuple[str, dict[str, str]]] = {
    "dropped": ("dropped rows", {"weightless": "zero_weight"}),
    "array design": ("array encoder", {}),
    "formula design": ("formula encoder", {}),
    "transform": ("transform", {"kind": "transform_class"}),
    "moments": ("moments", {"squares": "sum_of_squares"}),
    "deferred": ("deferred object", {}),
    "effects": ("effects", {"islands": "component_ids"}),
    "sandwich": ("robust covariance", {}),
    "shrinkage": ("shrinkage", {"factors": "shrinkage_factors"}),
    "canonical form": (
        "likelihood",
        {
            "noise": "rounding_errors",
            "varies": "varying",
            "pools": "eigenspace_ids",
            "free_null": "free_null_space",
            "polish": "refinement",
            "copies": "repeated_row_count",
        },
    ),
    **{
        name: (f"{name} rule", {})
        for name in ("adaptive", "explicit", "fixed", "hoerl-kennard", "laplace", "ridge")
    },
}
# Format 1 does not hold the learnt mixture, which follows from this prior.
PRIOR_RECORD: Record = {
    "type": "prior",
    "hyperprior": {
        "type": "hyperprior",
        "exponents": (1.0, 2.0),
        "shape_weights": (1.0, 1.0),
        "beta_parameters": (1.0, 0.25),
    },
}


def convert_format_1(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    tag, content = value
    match tag:
        case "list" | "tuple":
            return (list if tag == "list" else tuple)(map(convert_format_1, content))
        case "dict":
            return {"type": "mapping", "items": [tuple(map(convert_format_1, i)) for i in content]}
        case "array":
            dtype, shape, is_compressed, data = content
            data = zlib.decompress(data) if is_compressed else data
            return np.frombuffer(data, dtype).reshape(shape).copy()
        case "objects":
            return np.fromiter(content[0], object).reshape(content[1])
        case "range":
            return pd.RangeIndex(*content[:3], name=content[3])
        case "index":
            return _convert_index(*content)
        case "sampled curve":
            theta, shrinkage_factors = convert_format_1(content)
            return {"type": tag, "theta": theta, "shrinkage_factors": shrinkage_factors}
    new_tag, new_keys = RENAMED_RECORDS.get(tag, (tag, {}))
    record = {new_keys.get(key, key): convert_format_1(item) for key, item in content.items()}
    if tag == "sample":
        del record["absorbed_leverage"]
    if tag == "expression":
        del record["sees_missing"]
    if tag == "problem":
        return _convert_problem(record)
    return _convert_estimate(record) if tag == "estimate" else {"type": new_tag, **record}


def _convert_index(levels: list[Any], names: list[Any], has_frequency: bool) -> pd.Index:
    levels = list(map(convert_format_1, levels))
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels, names=names)
    labels = list(levels[0]) if levels[0].dtype == object else levels[0]
    index = pd.Index(labels, name=names[0], tupleize_cols=False)
    return pd.DatetimeIndex(index, freq="infer") if has_frequency else index


def _add_row_dependence(encoder: Record, exog: Any) -> None:
    """Have new rows probed. A formula factor that is a term also gives its values' checksum."""
    values, start = {}, 0
    for product in encoder["coding"]["products"]:
        stop = start + len(product["names"])
        if exog is not None and len(product["factors"]) == 1 and not product["contrasts"]["items"]:
            values[product["factors"][0]] = exog[:, start:stop]
        start = stop
    for expression in encoder["factors"]:
        checksum, tolerance = compute_checksum(values.get(expression["name"]))
        expression["row_dependence"] = {
            "type": "row dependence",
            "row_count": 0 if exog is None else len(exog),
            "checksum": checksum,
            "checksum_tolerance": tolerance,
            "max_index_step": None,
            "probed": False,
        }


def _convert_problem(old: Record) -> Record:
    if old["design"]["type"] == "formula encoder":
        has_all_rows = "sample" in old["rows"] and not any(
            old["dropped"][reason] for reason in ("missing", "zero_weight")
        )
        _add_row_dependence(old["design"], old["rows"]["sample"]["exog"] if has_all_rows else None)
    design = {
        "type": "design",
        "encoder": old["design"],
        "rows": old["rows"],
        "dropped": old["dropped"],
        "weighted": old["weighted"],
        "absorbed_level_counts": old["absorbed_levels"],
    }
    likelihood = old["form"] | {"standardized": old["standardized"]}
    return {"type": "linear problem", "design": design, "likelihood": likelihood}


def _convert_estimate(old: Record) -> Record:
    fit, likelihood = old["fit"], old["problem"]["likelihood"]
    evidence = fit["evidence"]
    form = {"type": "canonical form", "likelihood": likelihood, "prior": PRIOR_RECORD}
    form |= {
        key: likelihood[key] for key in ("eigenvalues", "eigenvectors", "eigenspace_ids", "alpha")
    }
    return {
        "type": "linear estimate",
        "problem": old["problem"],
        "fit": {
            "type": "fit",
            "components": evidence | {"type": "components", "form": form},
            "shrinkage": fit["shrinkage"],
            "risks": fit["stored_risks"],
        },
        "least_squares": {
            "type": "least squares",
            "likelihood": likelihood,
            "error_variance": {
                "type": "error variance",
                "scale": evidence["scale"],
                "df": evidence["df"],
            },
            "robust": fit["sandwich"],
            "use_t": old["use_t"],
        },
        "inference": fit["inference"],
        # Its bse was the spread alone.
        "bias": {"type": "bias", "means": 0.0, "variances": 0.0, "unspanned_variance": 0.0},
        **{key: old[key] for key in ("rule", "cov_type", "effects")},
    }
