"""Compiled sweeps of T h = min(U h, min U h + H), over sparse rows; with the sign −1, D for U.

No action's value rises by more than the largest rise of h. So each pair keeps a *ceiling* from when
it was last read, and is skipped while that, plus the rises since (the *drift*), is below its
state's best. That makes a sweep cheaper than reading every row once.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from uccrl_opt import PlanningProblem
from uccrl_opt._base.arrays import EPSILON, Floats
from uccrl_opt._base.kernels import kernel
from uccrl_opt.model.sets.base import for_entries

from .arrays import (
    CAP,
    DRIFT,
    ERROR,
    LEAN,
    LOOSENESS,
    LOWER,
    SLACK,
    SPAN_BOUND,
    STEP_SIZE,
    TOP,
    UPPER,
    Indices,
    Rows,
    System,
    Work,
)
from .sets import FILES, best, prepare, row

_CACHED = 250_000  # states whose bias a core's own cache may hold
_COMPILED = not config.DISABLE_JIT

SOURCES = (*FILES, Path(__file__))  # of all that these kernels call

_compiled = kernel(FILES, **LEAN)
_inlined = kernel(FILES, **LEAN, forceinline=True)


@_inlined
def _value(rows: Rows, work: Work, pair: Any, own: float, top: float, to_beat: float) -> float:
    """Q − h(s) for one pair, or a bound on it that is at most `to_beat`."""
    sign, best_row = rows.sign, rows.sign > 0
    summit = top if best_row else -work.bias[-1]
    return float(
        sign * best(rows, work, pair, sign * own, summit, to_beat if best_row else -np.inf)
    )


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask the processor to load array[index] into its cache, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        place = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = cgutils.int32_t
        kind = cgutils.ir.FunctionType(cgutils.ir.VoidType(), [place.type, word, word, word])
        call = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
        builder.call(call, [place, word(0), word(3), word(1)])

    return types.void(array, types.int64), emit


@_inlined
def _look_ahead(rows: Rows, work: Work, state: Any) -> None:
    """Fetch the values that a later state's most promising pairs will read."""
    level = work.ceilings[work.greedy[state]]
    for pair in range(rows.first[state], rows.first[state + np.uint32(1)]):
        if work.ceilings[pair] >= level:
            for entry in range(rows.starts[pair], rows.starts[pair + np.uint32(1)]):
                _prefetch(work.seen, rows.successors[entry])


@_compiled
def sweep(rows: Rows, work: Work, begin: int, end: int) -> None:
    """Fill in the residual and the greedy pair of these states. Ranges can run side by side."""
    top, drift = work.scalars[TOP], work.scalars[DRIFT]
    margin = work.scalars[ERROR] * (rows.largest_best + 2 * top + abs(drift))
    margin += work.scalars[SLACK] * (rows.sign < 0)  # a worst row's value errs downwards
    far = len(work.bias) > _CACHED and _COMPILED
    for state in range(np.uint32(begin), np.uint32(end)):
        if far and state + 4 < end:
            _look_ahead(rows, work, state + np.uint32(4))
        own, incumbent = work.bias[state], work.greedy[state]
        offset = own - drift
        most, winner = _value(rows, work, incumbent, own, top, -np.inf), incumbent
        work.ceilings[incumbent] = most + offset + margin
        for pair in range(rows.first[state], rows.first[state + np.uint32(1)]):
            if not rows.minimise and (pair == incumbent) | (work.ceilings[pair] <= most + offset):
                continue
            value = _value(rows, work, pair, own, top, -np.inf if rows.minimise else most)
            work.ceilings[pair] = value + offset + margin
            if value < most if rows.minimise else value > most:
                most, winner = value, pair
        work.residual[state], work.greedy[state] = most, winner


def steps_in_place(problem: PlanningProblem) -> Floats:
    """For `relax`: the steps that each pair surely stays in its state, up to a thousand."""
    pairs = problem.pairs
    entries = np.flatnonzero(pairs.rows.indices == for_entries(pairs.rows, pairs.state))
    pair = np.searchsorted(pairs.rows.indptr, entries, side="right") - 1
    leaving = np.ones(len(pairs.state))
    leaving[pair] = 1 - pairs.rows.data[entries] + pairs.movable[pair]
    return np.asarray(1 / np.clip(np.where(leaving > 0, leaving, 1.0), 1e-3, 1.0))


@_compiled
def relax(
    rows: Rows,
    work: Work,
    order: Indices,
    stays: Floats,
    gains: Floats,
    discount: float,
    ceiling: float,
    choose: bool,
    rising: bool,
) -> tuple[float, float]:
    """A Gauss-Seidel sweep of h ← min(U h − gains − discount·h, ceiling), after `show`.

    A pair is played for the steps that it `stays` in its state. No value falls in a `rising` sweep.
    Returns what the new choices won, if it may `choose` actions, and the largest change of h.
    """
    bias, top, won, moved = work.bias, work.scalars[TOP], 0.0, 0.0
    for state in order:
        own, incumbent = bias[state], work.greedy[state]
        gain = gains[state] + discount * own
        most = kept = (_value(rows, work, incumbent, own, top, -np.inf) - gain) * stays[incumbent]
        for pair in range(rows.first[state], rows.first[state + np.uint32(1)]):
            if choose and pair != incumbent:
                value = _value(rows, work, pair, own, top, gain + most / stays[pair])
                if (value - gain) * stays[pair] > most:
                    most, work.greedy[state] = (value - gain) * stays[pair], pair
        bias[state] = value = min(own + (max(most, 0.0) if rising else most), ceiling)
        won += ceiling - value if own >= ceiling else most - kept
        top, bias[-1], moved = max(top, value), min(bias[-1], value), max(moved, abs(value - own))
        if rows.sign < 0:
            work.seen[state], work.seen[-1] = -value, -top
    return won, moved


@_compiled
def linearise(rows: Rows, work: Work, chain: System) -> None:
    """Write out the best row and the residual of each state's greedy pair, after `show`."""
    summit, used = 0, 0
    for state in range(len(work.residual)):
        if work.seen[state] > work.seen[summit]:
            summit = state
    for state in range(len(work.residual)):
        pair, own = work.greedy[state], work.bias[state]
        work.residual[state] = _value(rows, work, pair, own, work.scalars[TOP], -np.inf)
        for entry in range(used, row(rows, work, pair, summit, chain.columns, chain.mass, used)):
            if chain.mass[entry] > 0 and chain.columns[entry] != state:
                chain.columns[used], chain.mass[used] = chain.columns[entry], chain.mass[entry]
                used += 1
        chain.ends[state] = used


@_compiled
def measure(work: Work) -> None:
    """After a sweep, record the state that sets the cap and the bracket min, max of T h − h."""
    bias, residual, scalars = work.bias, work.residual, work.scalars
    lowest, least, lower = 0, np.inf, np.inf
    for state in range(len(residual)):
        lower = min(lower, residual[state])
        if residual[state] + bias[state] < least:
            lowest, least = state, residual[state] + bias[state]
    upper, bound = -np.inf, scalars[SPAN_BOUND]
    for state in range(len(residual)):
        upper = max(upper, min(residual[state], bound - bias[state] + least))
    slack = scalars[SLACK]
    scalars[LOWER], scalars[UPPER], scalars[CAP] = lower - slack, upper + slack, lowest


@_compiled
def move(rows: Rows, work: Work, target: Floats) -> None:
    """Set the bias to `target`, shifted to minimum 0 and cut at H."""
    bias, scalars = work.bias, work.scalars
    shift, bound = np.inf, scalars[SPAN_BOUND]
    for state in range(len(work.residual)):
        shift = min(shift, target[state])
    rise, top = -np.inf, 0.0
    for state in range(len(work.residual)):
        value = min(target[state] - shift, bound)
        rise, top = max(rise, value - bias[state]), max(top, value)
        bias[state] = value
    scalars[DRIFT] += rise + 4 * EPSILON * (abs(scalars[DRIFT]) + abs(rise))
    scalars[TOP], scalars[SLACK] = top, 0.0
    show(rows, work, top)


@_compiled
def show(rows: Rows, work: Work, top: float) -> None:
    """Bring all that follows from the bias up to date, for a sweep."""
    seen, order = work.seen, work.order
    if rows.sign < 0:
        for state in range(len(work.residual)):
            seen[state] = -work.bias[state]
        seen[-1], top = -top, -work.bias[-1]
    prepare(rows, work, top)
    for position in range(1, len(order)):  # insertion sort: the order hardly changes
        moving = order[position]
        while position and seen[order[position - 1]] > seen[moving]:
            order[position] = order[position - 1]
            position -= 1
        order[position] = moving


@_compiled
def advance(rows: Rows, work: Work) -> None:
    """h ← h + τ·(T h − h). The residual buffer is used up."""
    bias, residual, scalars = work.bias, work.residual, work.scalars
    lowest, bound, step_size = int(scalars[CAP]), scalars[SPAN_BOUND], scalars[STEP_SIZE]
    least, gain = residual[lowest] + bias[lowest], residual[lowest]
    for state in range(len(residual)):
        change = min(residual[state], bound - bias[state] + least) - gain
        residual[state] = bias[state] + step_size * change
    move(rows, work, residual)
    scalars[SLACK] = scalars[LOOSENESS] * (scalars[UPPER] - scalars[LOWER])


@_compiled
def iterate(rows: Rows, work: Work, count: int, goal: float) -> int:
    """Advance and sweep `count` times, or until the bracket is within `goal`; return how often."""
    for done in range(count):
        if work.scalars[UPPER] - work.scalars[LOWER] <= goal:
            return done
        advance(rows, work)
        sweep(rows, work, 0, len(work.residual))
        measure(work)
    return count


@_compiled
def jump(rows: Rows, work: Work, target: Floats) -> None:
    """Move to `target` and sweep there."""
    move(rows, work, target)
    sweep(rows, work, 0, len(work.residual))
    measure(work)
