"""The variance that comes from learning the smoother at a pilot estimate.

Learnt shrinkage factors fit some of the first stage's noise, which pulls the solution toward the
pilot. The equations are then flatter than a fixed smoother suggests. One finite difference
measures by how much.
"""

from dataclasses import replace

import numpy as np

from gridge.inference.jackknife.form import Solution
from gridge.numerics.arrays import Array

# At most this fraction of the signal is attributed to fitted noise. It bounds the effect of a
# discontinuous rule.
MAX_FEEDBACK = 0.5
# The longest step, relative to the residual, over which the purged regressors change linearly.
MAX_RELATIVE_STEP = 0.3


def displace_solution(solution: Solution, unit_count: int) -> Solution:
    """Move by about a standard error, mostly along the least identified combination."""
    direction = solution.bread @ solution.bread @ solution.error[1:]
    if not direction.any():
        return solution
    direction /= np.linalg.norm(direction)
    length = min((unit_count * abs(solution.least_signal)) ** -0.5, MAX_RELATIVE_STEP)
    step = length * np.linalg.norm(solution.error) * direction
    return replace(solution, error=solution.error + np.append(0.0, step))


def add_feedback(solution: Solution, pilot_step: Array, solution_step: Array) -> Solution:
    """Lower the derivative by the noise that it includes, given the response to a step."""
    if not pilot_step.any() or solution.least_signal <= 0:
        return solution
    noise = pilot_step[1:] @ solution.derivative @ solution_step[1:] / (pilot_step @ pilot_step)
    noise = np.clip(noise, 0, MAX_FEEDBACK * solution.least_signal)
    return replace(solution, derivative=solution.derivative - noise * np.eye(len(solution.bread)))
