"""What a solved relaxation proves: sums of its cuts, which close a node or narrow it.

Let ε be the height of the optimum above the node's least gain. At any solution in the node, the
rooms s ≥ 0 of the basis's cuts have dual·s ≤ ε, and each variable lies inverse·s below its value
at the optimum. So a variable that matters to the gain cannot be far from there. Once ε is small,
this settles most actions and orders at a stroke, where each would otherwise take a split.
"""

import math
from typing import NamedTuple

import numpy as np

from uccrl_opt._base.arrays import EPSILON, Bools, Floats, Ints
from uccrl_opt.model.proof import GRID_BITS, LAST_SUM, SLOPE_BITS, Line

from .arrays import Constraints, Relaxation
from .compiling import inner, outer, signed
from .relaxation import BOUND, ORDER, OWN_ENTRIES, gap

_STEP, _LEAF, _SUM, _REWEIGH = int(Line.STEP), int(Line.LEAF), int(Line.SUM), int(Line.REWEIGH)
_GRID, _SLOPE = 2.0**GRID_BITS, 2.0**SLOPE_BITS
_COARSE = 2.0**15  # multipliers with few digits make a proof pack well
_MOST_SUMS = 400  # from one basis


class Sums(NamedTuple):
    """The arrays in which sums are worked out. From `weights` on, they go by cut."""

    hints: Ints  # the number that each constraint has
    pad: float  # above the rounding error of a cut's value
    narrowed: Floats  # the ends, with what the sums so far have shown
    net: Floats  # the coefficients of the sum at hand
    weights: Floats  # a row for each sum
    used: Bools
    most: Floats  # the cut's largest room on the node
    spread: Floats  # and how far its room can lie below that

    @classmethod
    def of(cls, model: Constraints, lp: Relaxation) -> "Sums":
        n, slots = len(lp.dual) - 1, len(lp.weight)
        weights = np.zeros((min(2 * n, _MOST_SUMS) + 1, slots))
        pad = model.pad + 16 * n * EPSILON
        used = np.zeros(slots, np.bool_)
        narrowed, net, most, spread = (np.zeros(size) for size in (2 * n, n, slots, slots))
        return cls(model.hints, pad, narrowed, net, weights, used, most, spread)


@outer(fastmath={"contract", "reassoc"})
def conclude(lp: Relaxation, sums: Sums, bounds: Floats, shares: Floats, log: Ints) -> bool:
    """Return whether the cuts, added up by `lp.weight`, leave the node no solution.

    If they do not, narrow each variable that can lose its share in `shares` of its width.
    """
    n, weights = len(bounds) // 2, sums.weights
    for i in range(len(lp.weight)):
        weights[0, i], sums.used[i] = lp.weight[i], False
        _measure(lp, sums, i, bounds)
    slack = _slack(lp, sums, weights[0], bounds)
    empty, count = slack < 0, 1
    _prune(lp, sums, weights[0], abs(slack) * (0.9 if empty else 0.02))
    budget = max(gap(lp, bounds), 0.0) + sums.pad
    for end in range(0 if empty else 2 * n):
        if count < len(weights) and shares[end % n] < 1:
            count += _weigh(lp, sums, weights[count], bounds, end, shares[end % n], budget)
    if count == 1 and not empty:
        return False

    # Every sum reads the bounds as they are now, so that `trimming` may drop any of the steps.
    for end in range(2 * n):
        sums.narrowed[end] = bounds[end]
    at = log[0]
    for k in range(count):
        slack = _slack(lp, sums, weights[k], bounds)
        before, at = at, _write(lp, sums, weights[k], k == 0, log, signed(at))
        if slack < 0:
            log[at], log[at + 1], log[0] = _LEAF, LAST_SUM, at + 2
            return True
        written = at
        for j in range(n):
            net = sums.net[j]
            end, other = (n + j, j) if net > 0 else (j, n + j)
            if slack < 0.9 * abs(net) * (sums.narrowed[end] + bounds[other]):
                bound = max(slack / abs(net) - bounds[other], -sums.narrowed[other])
                sums.narrowed[end] = bound
                log[at], log[at + 1], log[at + 2] = _STEP, end, int(bound * _GRID)
                log[at + 3], log[0], at = LAST_SUM, at + 4, at + 4
        if k > 0 and at == written:
            at = before
    for end in range(2 * n):
        bounds[end] = sums.narrowed[end]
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
def _weigh(
    lp: Relaxation, sums: Sums, weights: Floats, bounds: Floats, end: int, share: float, gap: float
) -> bool:
    """Find the weights of a sum that bounds this end, and return whether it gains enough.

    The end rises by rate·s, which for any t ≥ 0 is at most t·gap + Σ most·(rate − t·dual)⁺. That
    is convex in t, and least where the cuts with rate > t·dual could just use up the gap.
    """
    n = len(bounds) // 2
    j, sign = (end, -1.0) if end < n else (end - n, 1.0)
    width = bounds[j] + bounds[n + j]
    allowed = bounds[end] - lp.point[end] - share * width
    if allowed <= 1e-11:
        return False
    t, factor = allowed / gap / 32, 32.0
    for _ in range(5):
        spent = 0.0
        for i in range(n + 1):
            spent += sums.most[i] * lp.dual[i] * (sign * lp.inverse[j, i] > t * lp.dual[i])
        factor = np.sqrt(factor)
        t = t * factor if spent > gap else t / factor
    rise = t * gap
    for i in range(n + 1):
        weight = t * lp.dual[i] - sign * lp.inverse[j, i]
        rise += sums.most[i] * max(-weight, 0.0)
        weights[i] = np.rint(max(weight, 0.0) * _COARSE) / _COARSE
    if rise >= allowed:
        return False
    _prune(lp, sums, weights, 0.05 * rise)
    return True


@inner()
def _prune(lp: Relaxation, sums: Sums, weights: Floats, spare: float) -> None:
    """Drop the lightest cuts, at a cost of `spare` at most, since each takes time to check."""
    limit = 2 * spare
    for _ in range(12):
        limit, cost = limit / 2, 0.0
        for i in range(len(weights)):
            loss = weights[i] * sums.spread[i]
            cost += loss if loss < limit and lp.constraint[i] != BOUND else 0.0
        if cost <= spare:
            break
    for i in range(len(weights)):
        if lp.constraint[i] == BOUND or (cost <= spare and weights[i] * sums.spread[i] < limit):
            weights[i] = 0.0
        sums.used[i] |= weights[i] > 0


@inner()
def _slack(lp: Relaxation, sums: Sums, weights: Floats, bounds: Floats) -> float:
    """The sum's largest value on the node. Its coefficients are left in `sums.net`.

    The weights are scaled and rounded to what a proof can hold.
    """
    n, net, largest, slack = len(bounds) // 2, sums.net, 0.0, 0.0
    for j in range(n):
        net[j] = 0.0
    for i in range(len(weights)):
        weights[i] *= lp.constraint[i] != BOUND
        largest = max(largest, weights[i])
    scale = _SLOPE / 2.0 ** math.frexp(largest)[1]
    for i in range(len(weights)):
        if weights[i] > 0:
            weights[i] = weight = int(weights[i] * scale) / _SLOPE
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


@inner()
def _write(lp: Relaxation, sums: Sums, weights: Floats, first: bool, log: Ints, start: int) -> int:
    """Write a sum's line at `start`, and return its end. Only the first states the cuts."""
    n, at, terms = len(lp.dual) - 1, start + 2, 0
    for i in range(len(weights)):
        if not sums.used[i]:
            continue
        terms, multiplier = terms + 1, int(weights[i] * _SLOPE)
        if not first:
            log[at], at = multiplier, at + 1
            continue
        log[at], log[at + 1] = lp.constraint[i], multiplier
        if lp.constraint[i] == ORDER:
            log[at + 2], log[at + 3], at = lp.end[i, 0], lp.end[i, 1], at + 4
            continue
        log[at + 2], at = lp.size[i] - OWN_ENTRIES, at + 3
        for e in range(lp.size[i] - OWN_ENTRIES):
            log[at], log[at + 1] = lp.end[i, e] % n, int(lp.slope[i, e] * _SLOPE)
            at += 2
        for r in range(sums.hints[lp.constraint[i]]):
            log[at], at = lp.hints[i, r], at + 1
    log[start], log[start + 1] = _SUM if first else _REWEIGH, terms
    return at
