"""The saved records of logit, probit and Poisson models."""

from gridge.estimation.glm.estimate import DeferredMaximum, GLMEstimate, MaximumLikelihood
from gridge.estimation.glm.outcomes import Outcomes
from gridge.estimation.glm.predictor import Predictor
from gridge.estimation.glm.problem import GLMProblem
from gridge.estimation.glm.separation import Separation
from gridge.estimation.glm.working_model import Linearization
from gridge.io.codec import Codec, define_record
from gridge.io.fit_records import ESTIMATE_FIELDS, PROBLEM_FIELDS
from gridge.numerics.families import FAMILIES

GLM_CODECS = [
    *(define_record(f"{name} family", type(family)) for name, family in FAMILIES.items()),
    define_record(
        "glm problem",
        GLMProblem,
        **PROBLEM_FIELDS,
        family="family",
        outcomes="outcomes",
        offset_columns="offset_columns",
    ),
    define_record(
        "outcomes",
        Outcomes,
        mean="mean",
        counts="are_counts",
        binary="are_binary",
        saturated_kernel="saturated_kernel",
        normalizer="normalizer",
        null_deviance="null_deviance",
    ),
    define_record(
        "glm estimate",
        GLMEstimate,
        **ESTIMATE_FIELDS,
        linearization="linearization",
        deviance="deviance",
        iteration_count="iteration_count",
        frozen="is_frozen",
        maximum="deferred_maximum",
    ),
    define_record(
        "linearization",
        Linearization,
        family="family",
        mean_outcome="mean_outcome",
        point="point",
        weight_point="weight_point",
    ),
    define_record("predictor", Predictor, params="params", effects="effects"),
    Codec(
        "resolved maximum",
        DeferredMaximum,
        lambda deferred: {"value": deferred.resolve()},
        DeferredMaximum,
    ),
    define_record(
        "maximum likelihood",
        MaximumLikelihood,
        estimate="estimate",
        deviance="deviance",
        separation="separation",
    ),
    define_record(
        "separation", Separation, terms="terms", infinite="is_infinite", complete="is_complete"
    ),
]
