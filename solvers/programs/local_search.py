"""Local search for strict solutions.

Freezing each state's greedy action with its optimistic row, and every pessimistic row, leaves a
linear program whose solutions are all strict-feasible. Slacks with a penalty let it start from a
vector that is not. Solving it and freezing again never lowers the penalised gain.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from uccrl_opt import PlanningProblem, Request
from uccrl_opt._base.arrays import EPSILON, Floats
from uccrl_opt.model.problem import with_bonus

from ..common.linear_program import LinearProgram
from ..common.reasons import Stopped
from .scaled import ScaledProblem

_MOST_ROUNDS = 40
_MANY_STATES, _PULL = 50, 1e-6
# By which HiGHS may miss a row. Each try starts from the last basis, which also refines that.
_LP_ERRORS = 0.0, 4e-12, 4e-11, 4e-10, 4e-9, 4e-8


def strict_gain(model: ScaledProblem, bias: Floats, slack: float) -> float:
    """The gain of `bias` as a strict solution; -inf if it is none."""
    bias = np.minimum(bias - bias.min(), model.span)
    gain = float(model.by_state(model.optimistic(bias)).min())
    return gain if model.pessimistic(bias).max() <= gain + slack else -math.inf


class Peak(NamedTuple):
    """The optimum of a frozen program."""

    value: float  # the gain, less the penalties
    bias: Floats
    program: LinearProgram | None = None  # its basis is a good start for a climb nearby


def climb(
    model: ScaledProblem,
    request: Request,
    bias: Floats,
    penalty: float,
    strict: bool = True,
    last: LinearProgram | None = None,
) -> Peak:
    """Freeze and solve until that stops helping."""
    best, found = -math.inf, Peak(-math.inf, bias, last)
    for _ in range(_MOST_ROUNDS):
        found = _frozen_optimum(model, request, found.bias, penalty, strict, last=found.program)
        if found.value <= best + 1e-11:
            break
        best = found.value
    return found


def strict_gain_within(problem: PlanningProblem, request: Request, bias: Floats) -> float:
    """The gain of the program that is frozen at `bias`; -inf unless floats find it a solution."""
    model = centred_model(problem)
    with suppress(Stopped):
        bias = _frozen_optimum(model, request, bias / model.unit, 1e6, True).bias
        slack = max(1e-12, min(request.tolerance, 1e-6) / 1000) * np.ptp(bias)
        return strict_gain(model, bias, slack) * model.unit + problem.scale.offset
    return -math.inf


def centred_model(problem: PlanningProblem) -> ScaledProblem:
    """With `problem.scale.offset` taken off the rewards."""
    offset = problem.scale.offset
    return ScaledProblem(with_bonus(problem, -offset) if offset else problem)


def step_inside(
    problem: PlanningProblem, request: Request, bias: Floats
) -> tuple[Floats | None, float]:
    """A strict solution near `bias` with room for any rounding, or None, and the gain it gives up.

    There is none where D h ≤ g + h ≤ U h is an equation, as it is for a pair without radii.
    """
    offset, model = problem.scale.offset, centred_model(problem)
    bias = bias / model.unit
    greedy = model.greedy(best := model.optimistic(bias))
    gain, room = best[greedy].min(), (best - model.pessimistic(bias))[greedy].min()
    sizes = abs(offset / model.unit) + np.abs(model.high[greedy]).max() + abs(gain)
    rounding = 32 * EPSILON * (sizes + (problem.pairs.longest_row + 12) * np.ptp(bias))
    last = None
    with suppress(Stopped):
        for margin in (rounding + error for error in _LP_ERRORS):
            if room <= 2 * margin:
                break
            _, bias, last = _frozen_optimum(model, request, bias, 1e6, True, margin, last)
            if (reached := strict_gain(model, bias, -margin / 2)) > -math.inf:
                return bias * model.unit, float(gain - reached) * model.unit
    return None, math.inf


def _frozen_optimum(
    model: ScaledProblem,
    request: Request,
    bias: Floats,
    penalty: float,
    strict: bool,
    margin: float = 0.0,
    last: LinearProgram | None = None,
) -> Peak:
    """The `last` round's program gives a start."""
    n, every = model.n, np.arange(len(model.state))
    greedy = model.greedy(model.optimistic(bias))
    # Columns: h, g, and each state's slack in g + h ≤ U h (negative) and in D h ≤ g + h.
    cost = np.repeat([0.0, -1.0, -penalty, penalty], [n, 1, n, n])
    lower = np.repeat([0.0, -np.inf, -np.inf, 0.0], [n, 1, n, n])
    upper = np.repeat([model.span, np.inf, 0.0, np.inf], [n, 1, n, n])
    program = LinearProgram(cost, lower, upper)
    rows = model.drops(bias, greedy, plus=(n, n + 1 + np.arange(n)))
    program.add_rows(rows, -np.inf, model.high[greedy])
    if strict:
        rows = model.drops(-bias, every, plus=(n, 2 * n + 1 + model.state))
        program.add_rows(rows, model.low + margin, np.inf)
    if last:
        program.start_like(last)
    elif model.span < math.inf and n >= _MANY_STATES:
        # Every h is free of cost, and the simplex method wanders unless it is drawn upwards first.
        program.set_cost(cost - _PULL * (np.arange(len(cost)) < n))
        program.solve(request)
        program.set_cost(cost)
        program.start_like(program)
    if (solution := program.solve(request)) is None:
        return Peak(-math.inf, bias, program)
    return Peak(float(-cost @ solution), solution[:n], program)
