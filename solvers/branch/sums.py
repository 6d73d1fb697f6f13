"""Writing sums of a relaxation's cuts, which close a node or narrow it.

The first sum is weighted by the duals. Each further one changes those weights, so as to bound one
variable; `ranging` finds the changes.
"""

import math
from typing import NamedTuple

import numpy as np

from uccrl_opt._base.arrays import EPSILON, Floats, Ints
from uccrl_opt.model.proof import GRID_BITS, LAST_SUM, SLOPE_BITS, Line

from .arrays import Constraints, Relaxation
from .compiling import inner, outer, signed
from .ranging import by_knapsack, by_pivots
from .relaxation import BOUND, ORDER, OWN_ENTRIES, gap

_STEP, _LEAF, _SUM, _REWEIGH = int(Line.STEP), int(Line.LEAF), int(Line.SUM), int(Line.REWEIGH)
_GRID, _SLOPE = 2.0**GRID_BITS, 2.0**SLOPE_BITS
_FIRST, _LARGEST = 2.0**48, 2.0**58  # above the first sum's multipliers, and above any change
_MOST_STEPS = 2**15 - 1  # by which a line can change a multiplier
_BY_PIVOTS = 100  # variables that get the slower method
_AIM = 0.7  # of the rise that the faster one allows


class Sums(NamedTuple):
    """The arrays in which sums are worked out. From `first` on, they go by cut."""

    hints: Ints  # the number that each constraint has
    pad: float  # above the rounding error of a cut's value
    net: Floats  # the coefficients of the sum at hand
    first: Floats  # the multipliers of the first sum
    weights: Floats  # and of the sum at hand
    changes: Floats  # a row for each method of `ranging`
    most: Floats  # the cut's largest room on the node
    spread: Floats  # and how far its room can lie below that

    @classmethod
    def of(cls, model: Constraints, lp: Relaxation) -> "Sums":
        n, slots = len(lp.dual) - 1, len(lp.weight)
        pad, net, changes = model.pad + 16 * n * EPSILON, np.zeros(n), np.zeros((2, slots))
        first, weights, most, spread = np.zeros((4, slots))
        return cls(model.hints, pad, net, first, weights, changes, most, spread)


@outer(fastmath={"contract", "reassoc"})
def conclude(
    lp: Relaxation, sums: Sums, bounds: Floats, shares: Floats, order: Ints, log: Ints
) -> bool:
    """Return whether the cuts, added up by `lp.weight`, leave the node no solution.

    If they do not, narrow each variable in `order` that can lose its share in `shares` of its
    width. The first ones get the most care.
    """
    n, largest = len(bounds) // 2, 0.0
    for i in range(len(lp.weight)):
        _measure(lp, sums, i, bounds)
        largest = max(largest, lp.weight[i] * (lp.constraint[i] != BOUND))
    scale = _FIRST / 2.0 ** math.frexp(largest)[1]
    for i in range(len(lp.weight)):
        sums.first[i] = np.floor(lp.weight[i] * scale) * (lp.constraint[i] != BOUND)
    slack = _add_up(lp, sums, sums.first, bounds)
    _prune(sums, abs(slack) * (0.9 if slack < 0 else 0.005))
    slack, at = _add_up(lp, sums, sums.first, bounds), _write_first(lp, sums, log, log[0])
    if _write_steps(sums, slack, bounds, shares, log, at):
        return True
    budget, changes = max(gap(lp, bounds), 0.0) + sums.pad, sums.changes
    for k in range(2 * len(order)):
        j, at = order[k // 2], max(at, log[0])
        end, width = j if k % 2 else n + j, bounds[j] + bounds[n + j]
        room = bounds[end] - lp.point[end]
        enough = room - shares[j] * width
        if enough < 1e-11 or at + 5 * n + 8 > len(log):
            continue
        rise, less = by_knapsack(lp, sums.most, changes[0], end, enough, budget), np.inf
        if k < 2 * _BY_PIVOTS and 2 * room > width:
            less = by_pivots(lp, bounds, changes[1], end, _AIM * min(rise, room))
        if min(rise, less) < enough:
            after = _write_changes(sums, changes[int(less < rise)], scale, log, at)
            slack = _add_up(lp, sums, sums.weights, bounds)
            if _write_steps(sums, slack, bounds, shares, log, after):
                return True
    return False


@inner()
def _measure(lp: Relaxation, sums: Sums, i: int, bounds: Floats) -> None:
    n, most, spread = len(bounds) // 2, lp.height[i], 0.0
    for e in range(lp.size[i]):
        end, slope = lp.end[i, e], lp.slope[i, e]
        if end >= 2 * n:  # the margin is 0 in a proof
            continue
        high, depth = bounds[end], bounds[end + n if end < n else end - n]
        most += max(slope * high, -slope * depth)
        spread += abs(slope) * (high + depth)
    sums.most[i], sums.spread[i] = max(most, 0.0), spread - min(most, 0.0)


@inner(fastmath={"contract", "reassoc"})
def _add_up(lp: Relaxation, sums: Sums, weights: Floats, bounds: Floats) -> float:
    """The sum's largest value on the node. Its coefficients are left in `sums.net`."""
    n, net, slack = len(bounds) // 2, sums.net, 0.0
    for j in range(n):
        net[j] = 0.0
    for i in range(len(weights)):
        weight = weights[i]
        if weight > 0:
            slack += weight * (lp.height[i] + sums.pad)
            for e in range(lp.size[i]):
                end = lp.end[i, e]
                if end < n:
                    net[end] += weight * lp.slope[i, e]
                elif end < 2 * n:
                    net[end - n] -= weight * lp.slope[i, e]
    for j in range(n):
        slack += max(net[j] * bounds[j], -net[j] * bounds[n + j])
    return slack


@inner(fastmath={"contract", "reassoc"})
def _prune(sums: Sums, spare: float) -> None:
    """Drop the lightest cuts, at a cost of `spare` at most, since each takes time to check."""
    limit, cost, first = 2 * spare, np.inf, sums.first
    for _ in range(12):
        if cost > spare:
            limit, cost = limit / 2, 0.0
            for i in range(len(first)):
                loss = first[i] * sums.spread[i]
                cost += loss * (loss < limit)
    for i in range(len(first)):
        first[i] *= cost > spare or first[i] * sums.spread[i] >= limit


@inner()
def _write_first(lp: Relaxation, sums: Sums, log: Ints, start: int) -> int:
    """Write the line at `start`, and return its end."""
    n, at, terms = len(lp.dual) - 1, start + 2, 0
    for i in range(len(sums.first)):
        if sums.first[i] == 0:
            continue
        log[at], log[at + 1], terms = lp.constraint[i], int(sums.first[i]), terms + 1
        if lp.constraint[i] == ORDER:
            log[at + 2], log[at + 3], at = lp.end[i, 0], lp.end[i, 1], at + 4
            continue
        log[at + 2], at = lp.size[i] - OWN_ENTRIES, at + 3
        for e in range(lp.size[i] - OWN_ENTRIES):
            log[at], log[at + 1] = lp.end[i, e] % n, int(lp.slope[i, e] * _SLOPE)
            at += 2
        for r in range(sums.hints[lp.constraint[i]]):
            log[at], at = lp.hints[i, r], at + 1
    log[start], log[start + 1] = _SUM, terms
    return at


@inner()
def _write_changes(sums: Sums, changes: Floats, scale: float, log: Ints, start: int) -> int:
    """Likewise. What a line can say of these changes is left in `sums.weights`."""
    largest, term = 0.0, 0
    for i in range(len(changes)):
        changes[i] = min(max(changes[i] * scale, -sums.first[i]), _LARGEST) * (sums.first[i] > 0)
        largest = max(largest, abs(changes[i]))
    step = np.floor(largest / _MOST_STEPS) + 1
    for i in range(len(changes)):
        steps, at = np.rint(changes[i] / step), start + 3 + term // 4
        sums.weights[i] = sums.first[i] + steps * step
        if sums.first[i] > 0:
            log[at] = (log[at] if term % 4 else 0) + (signed(steps) << 16 * (term % 4))
            term += 1
    log[start], log[start + 1], log[start + 2] = _REWEIGH, (term + 3) // 4, int(step)
    return start + 3 + (term + 3) // 4


@inner()
def _write_steps(
    sums: Sums, slack: float, bounds: Floats, shares: Floats, log: Ints, at: int
) -> bool:
    """Write what follows from the sum at hand, and return whether that is a leaf.

    The sum's own line ends at `at`, and becomes part of the log only if something follows.
    """
    n = len(bounds) // 2
    if slack < 0:
        log[at], log[at + 1], log[0] = _LEAF, LAST_SUM, at + 2
        return True
    for j in range(n):
        net = sums.net[j]
        end, other = (n + j, j) if net > 0 else (j, n + j)
        if slack < (1 - shares[j]) * abs(net) * (bounds[end] + bounds[other]):
            bounds[end] = slack / abs(net) - bounds[other]
            log[at], log[at + 1], log[at + 2] = _STEP, end, int(bounds[end] * _GRID)
            log[at + 3], log[0], at = LAST_SUM, at + 4, at + 4
    return False
