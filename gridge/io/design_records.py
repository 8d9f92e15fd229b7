"""The saved records of a design and its encoder."""

from gridge.data.columns import Labels
from gridge.design.arrays import ArrayEncoder, DefaultNames
from gridge.design.base import Design, DroppedRowCounts
from gridge.design.formula.coding import Coding, Product
from gridge.design.formula.encoder import FormulaEncoder
from gridge.design.formula.expression import Expression, RowDependence, Transform
from gridge.design.formula.partitioned import PartitionedRows
from gridge.design.formula.patsy_internals import PatsyObjectState
from gridge.design.formula.portable import DeferredObject
from gridge.design.formula.transforms import Moments
from gridge.design.formula.variables import FormulaVariables
from gridge.design.rows import MemoryRows, RemovedRows, remove_rows
from gridge.io.codec import Codec, define_record
from gridge.numerics.sample import Sample

DESIGN_CODECS = [
    define_record(
        "design",
        Design,
        encoder="encoder",
        rows="rows",
        dropped="dropped",
        weighted="is_weighted",
        absorbed_level_counts="absorbed_level_counts",
        precisions="precisions",
    ),
    define_record(
        "dropped rows",
        DroppedRowCounts,
        missing="missing",
        zero_weight="zero_weight",
        separated="separated",
    ),
    Codec(
        "rows",
        MemoryRows,
        lambda rows: {
            key: getattr(rows, key)
            for key in ("sample", "index", "absorbed", "variables", "given_rows")
        },
        lambda given_rows=None, **entries: MemoryRows(**entries, stored_given_rows=given_rows),
    ),
    define_record("formula variables", FormulaVariables, values="values", columns="columns"),
    define_record("no rows", RemovedRows, group_means="group_means"),
    Codec("partitioned rows", PartitionedRows, lambda rows: vars(remove_rows(rows)), RemovedRows),
    define_record(
        "sample", Sample, exog="exog", endog="endog", weights="weights", offsets="offsets"
    ),
    define_record(
        "labels", Labels, codes="codes", levels="levels", ordered="ordered", declared="declared"
    ),
    define_record(
        "array encoder",
        ArrayEncoder,
        response="response",
        names="column_names",
        named_by_user="named_by_user",
    ),
    define_record("default names", DefaultNames, count="count", constant="constant"),
    define_record(
        "formula encoder",
        FormulaEncoder,
        formula="formula",
        response="response",
        factors="formula_factors",
        coding="coding",
    ),
    define_record("coding", Coding, products="products", levels="levels", widths="widths"),
    define_record(
        "product", Product, term="term", factors="factors", contrasts="contrasts", names="names"
    ),
    define_record(
        "expression",
        Expression,
        name="name",
        code="code",
        columns="columns",
        constants="constants",
        transforms="transforms",
        keeps_integers="keeps_integers",
        column_types="column_types",
        row_dependence="row_dependence",
        removed="is_removed",
    ),
    define_record(
        "row dependence",
        RowDependence,
        row_count="row_count",
        checksum="checksum",
        checksum_tolerance="checksum_tolerance",
        max_index_step="max_index_step",
        probed="is_probed",
    ),
    define_record(
        "transform",
        Transform,
        variable="variable",
        transform_class="kind",
        call="call",
        depth="depth",
        state="state",
    ),
    define_record(
        "moments",
        Moments,
        count="count",
        mean="mean",
        sum_of_squares="sum_of_squares",
        rescale="rescale",
    ),
    define_record(
        "patsy object", PatsyObjectState, module="module", name="name", attributes="attributes"
    ),
    define_record("deferred object", DeferredObject, name="name", pickled="pickled"),
]
