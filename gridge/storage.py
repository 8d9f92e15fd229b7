"""Connect models and results to the saved format.

A pickle holds one call, ``gridge.storage.restore(state)``, and that name must never change.
"""

from typing import Any

from gridge.estimation.problem import Problem
from gridge.models.base import BaseModel
from gridge.models.linear import GRidge
from gridge.results.base import BaseResults, GRidgeResultsWrapper
from gridge.results.linear import GRidgeResults
lazy from gridge.estimation.glm.problem import GLMProblem
lazy from gridge.estimation.iv.problem import IVProblem
lazy from gridge.io.schema import decode_state, encode_state
lazy from gridge.models.glm import GRidgeGLM
lazy from gridge.models.iv import GRidgeIV
lazy from gridge.results.glm import GRidgeGLMResults
lazy from gridge.results.iv import GRidgeIVResults


def _find_classes(problem: Any) -> tuple[type[BaseModel], type[BaseResults]]:
    """The model and results classes for this kind of problem."""
    classes: dict[type, tuple[type[BaseModel], type[BaseResults]]] = {
        Problem: (GRidge, GRidgeResults),
        GLMProblem: (GRidgeGLM, GRidgeGLMResults),
        IVProblem: (GRidgeIV, GRidgeIVResults),
    }
    return classes[type(problem)]


def restore(state: dict[str, Any]) -> Any:
    root = decode_state(state)
    problem = getattr(root, "problem", root)
    model_class, results_class = _find_classes(problem)
    model = model_class._from_problem(problem)
    return model if root is problem else GRidgeResultsWrapper(results_class(model, root))


def reduce_object(value: Any) -> tuple[Any, ...]:
    root = value._problem if isinstance(value, BaseModel) else value._estimate
    return restore, (encode_state(root),)


# Assigned here, since the classes cannot import the module that imports them. Unlike copyreg's
# table, a method also reaches users' subclasses.
for base_class in BaseModel, BaseResults, GRidgeResultsWrapper:
    setattr(base_class, "__reduce__", reduce_object)  # noqa: B010
