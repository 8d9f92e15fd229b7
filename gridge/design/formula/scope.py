"""The caller's variables, as a formula sees them."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import patsy
import patsy.builtins

from gridge.exceptions import GRidgeError

_PATSY_BUILTINS = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}


def capture_scope(eval_env: Any) -> Mapping[str, Any]:
    """The namespace ``eval_env`` frames above the caller of the function that calls this one.

    As in statsmodels, None is the caller's own, -1 is empty, and a mapping is the namespace.
    """
    if isinstance(eval_env, Mapping):
        environment = patsy.EvalEnvironment([eval_env])
    elif isinstance(eval_env, Integral) and eval_env == -1:
        environment = patsy.EvalEnvironment([])
    else:
        try:
            environment = patsy.EvalEnvironment.capture(eval_env or 0, reference=2)
        except (TypeError, ValueError) as error:
            raise GRidgeError(
                f"eval_env must be a call depth, -1, a dict or an EvalEnvironment: {error}"
            ) from error
    return environment.with_outer_namespace(_PATSY_BUILTINS).namespace
