"""The saved records of least squares' inference."""

from gridge.inference.covariance.base import RobustCovariance
from gridge.inference.covariance.satterthwaite import SatterthwaiteMoments
from gridge.inference.least_squares import LeastSquaresInference
from gridge.io.codec import define_record
from gridge.numerics.error_variance import ErrorVariance

INFERENCE_CODECS = [
    define_record(
        "least squares",
        LeastSquaresInference,
        likelihood="likelihood",
        error_variance="noise",
        robust="robust",
        use_t="use_t",
    ),
    define_record("error variance", ErrorVariance, scale="scale", df="df"),
    define_record(
        "robust covariance",
        RobustCovariance,
        matrix="matrix",
        description="description",
        df="df",
        unestimated="unestimated",
        unit="unit",
        zero_variance="zero_variance",
        moments="moments",
    ),
    define_record(
        "satterthwaite moments",
        SatterthwaiteMoments,
        own="own",
        cross="cross",
        cross_squares="cross_squares",
        influential="influential",
        basis="basis",
    ),
]
