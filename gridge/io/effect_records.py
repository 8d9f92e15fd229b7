"""The saved records of absorbed effects."""

from gridge.estimation.effects import FittedEffects
from gridge.io.codec import define_record
from gridge.numerics.demeaning import GroupMeans
from gridge.numerics.effect_structure import EffectStructure, SetLink

EFFECT_CODECS = [
    define_record("group means", GroupMeans, effects="effects", variances="variances"),
    define_record(
        "effects",
        FittedEffects,
        name="name",
        levels="levels",
        values="values",
        component_ids="component_ids",
        ordered="is_ordered",
        structure="shared_structure",
        separated="has_separated_rows",
    ),
    define_record(
        "effect structure",
        EffectStructure,
        rank="rank",
        component_ids="component_ids",
        links="links",
        null_vectors="null_vectors",
    ),
    define_record(
        "set link",
        SetLink,
        parent="parent",
        child="child",
        count="count",
        parent_ids="parent_ids",
        child_ids="child_ids",
    ),
]
