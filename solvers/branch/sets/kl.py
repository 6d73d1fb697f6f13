"""KL balls. For any t and λ ≥ 0, a row is worth at most t + λ·c + Σ ψ_j(y_j − t): see `_term`.

The hints are a pivot or none, t less the pivot's y, and the root of λ. A ball of radius 0 or ∞ is
an L1 ball, and goes to `support`.
"""

import math
from typing import Any, NamedTuple, cast

import numpy as np

from uccrl_opt import PlanningProblem
from uccrl_opt._base.arrays import Floats, Ints
from uccrl_opt.model.proof import GRID_BITS
from uccrl_opt.model.sets import KLBall
from uccrl_opt.model.sets.base import for_entries, marked

from ..arrays import Constraints, Cut, SetRows
from ..compiling import inner, signed
from . import support

_GRID = 2.0**GRID_BITS
_NEAREST, _FURTHEST = 1e-18, 2e15  # of the gap in `_Best`
_NO_TOP = -4.0

# t, which is the value; λ; the y of the best nominal successor; and how far t + λ lies above that.
_Best = tuple[float, float, float, float]


class Arrays(NamedTuple):
    radius: Floats  # by row; 0 for one that goes to `support`
    top: Floats  # by row: the value of one more successor, whose mass is 0
    straight: support.Arrays
    weight: Floats  # by row, these three are of the `_Best` that `value` last found
    peak: Floats
    gap: Floats
    mass: Floats  # scratch
    level: Floats


def rows(problem: PlanningProblem, unit: float) -> SetRows:
    kl = cast(KLBall, problem.sets)
    free, curved = np.isinf(kl.radius), (kl.radius > 0) & (kl.radius < np.inf)
    at_top = free & (kl.support is None)
    listed = marked(kl.listed, for_entries(kl.listed, ~at_top))
    plain = support.rows_on(listed, free * 1.0)
    tops = [_NO_TOP] * 2 if kl.support else [problem.span_bound / unit, 0.0]
    return plain._replace(
        at_top=at_top.astype(float),
        typical=support.rows_on(listed, np.where(free, 1.0, kl.movable / 2)).typical,
        curved=curved,
        hints=np.where(curved, 3, plain.hints),
        sets=Arrays(
            np.tile(np.where(curved, kl.radius, 0.0), 2),
            np.repeat(tops, len(free)),
            plain.sets,
            *np.zeros((3, 2 * len(free))),
            *np.zeros((2, 2 * np.diff(listed.indptr).max())),
        ),
    )


def exactly(nominal: Floats) -> dict[str, Any]:
    return {"transition_set": "kl"}


@inner()
def value(sets: Arrays, model: Constraints, row: int, bounds: Floats) -> float:
    if sets.radius[row] == 0:
        return support.value(sets.straight, model, row, bounds)
    t, sets.weight[row], sets.peak[row], sets.gap[row] = _best_at(sets, model, row, bounds)
    return t


@inner()
def least(
    sets: Arrays, model: Constraints, row: int, bounds: Floats, e: int, left: float, slack: float
) -> float:
    """With ν = t + λ held, the value is ν − λ, and λ grows as (ν − y)^p."""
    if sets.radius[row] == 0:
        return support.least(sets.straight, model, row, bounds, e, left, slack)
    if not model.mass[e] * sets.weight[row] > 0:
        return -2.0
    level = bounds[model.end[e]]
    growth = math.expm1(math.log1p(slack / sets.weight[row]) / model.mass[e])
    return float(max(level - (sets.peak[row] - level + sets.gap[row]) * growth, -2.0))


@inner()
def at_point(sets: Arrays, model: Constraints, row: int, point: Floats) -> float:
    if sets.radius[row] == 0:
        return support.at_point(sets.straight, model, row, point)
    return _best_at(sets, model, row, point)[0]


@inner()
def plane(
    sets: Arrays, model: Constraints, row: int, bounds: Floats, cut: Cut, hints: Ints
) -> float:
    """t and λ are the best for the point, or for the corners of the node that average to it.

    The pivot is none, the highest successor, or the likeliest.
    """
    if sets.radius[row] == 0:
        return support.plane(sets.straight, model, row, bounds, cut, hints)
    n, point, top, count = len(bounds) // 2, cut.point, sets.top[row], 0
    sharp = _best_at(sets, model, row, point)
    highest = likeliest = signed(model.start[row])
    for e in range(model.start[row], model.start[row + 1]):
        end, mass = model.end[e], model.mass[e]
        low, high = -bounds[end + n if end < n else end - n], bounds[end]
        share = min(max((point[end] - low) / (high - low + 1e-300), 0.0), 1.0)
        sets.mass[count], sets.level[count] = mass * (1 - share), low
        sets.mass[count + 1], sets.level[count + 1] = mass * share, high
        top, count = max(top, point[end]), count + 2
        highest = signed(e) if point[end] > point[model.end[highest]] else highest
        likeliest = signed(e) if mass > model.mass[likeliest] else likeliest
    blurred = _best(sets, count, top, sets.radius[row])

    lowest, best = np.inf, 0
    for trial in range(7):  # the last repeats the best, so that its slopes stay
        choice = trial if trial < 6 else best
        if choice >= 4 and likeliest == highest:
            continue
        t, weight, _, _ = blurred if choice % 2 else sharp
        k = signed(-1) if choice < 2 else highest if choice < 4 else likeliest
        root = int(math.sqrt(weight * _GRID))
        t += weight - float(root) ** 2 / _GRID  # t + λ stays as it was
        offset = t - point[model.end[k]] if k >= 0 else t
        total = _envelope(sets, model, row, bounds, cut, k, offset, float(root) ** 2 / _GRID)
        if total < lowest:
            lowest, best = total, choice
        hints[0] = model.end[k] % n if k >= 0 else -1
        hints[1], hints[2] = int(offset * _GRID), root
    return lowest


@inner()
def height(
    sets: Arrays, model: Constraints, row: int, bounds: Floats, cut: Cut, hints: Ints
) -> float:
    radius, n, pivot = sets.radius[row], len(bounds) // 2, hints[0]
    if radius == 0:
        return support.height(sets.straight, model, row, bounds, cut, hints)
    flip, most = n if 2 * row < len(model.base) else -n, -np.inf
    offset, weight = hints[1] / _GRID, float(hints[2]) ** 2 / _GRID
    pivot += n if pivot >= 0 and flip < 0 else 0
    for side in range(2 if pivot >= 0 else 1):
        level = 0.0 if pivot < 0 else bounds[pivot] if side else -bounds[pivot + flip]
        t = level + offset
        total = t + weight * radius + _term(0.0, sets.top[row] - t, weight, radius)
        for e in range(model.start[row], model.start[row + 1]):
            end, mass = model.end[e], model.mass[e]
            low, high = (level, level) if end == pivot else (-bounds[end + flip], bounds[end])
            total += max(
                _term(mass, low - t, weight, radius) - cut.by_end[end] * low,
                _term(mass, high - t, weight, radius) - cut.by_end[end] * high,
            )
        most = max(most, total)
    return most


@inner()
def _term(mass: float, rise: float, weight: float, radius: float) -> float:
    """ψ at y − t = `rise`, for λ = `weight`. It is convex, with a slope from 0 to 1."""
    if mass == 0:
        return min(radius, 1.0) * max(rise - weight, 0.0)
    if weight == 0:
        return max(rise, 0.0)
    if rise < weight * (1 - mass):
        return -weight * mass * math.log1p(-rise / weight)
    return rise - weight * (1 - mass + mass * math.log(mass))


@inner()
def _envelope(
    sets: Arrays,
    model: Constraints,
    row: int,
    bounds: Floats,
    cut: Cut,
    k: int,
    offset: float,
    weight: float,
) -> float:
    """The bound at the point for t = y(entry k) + offset, with each term's concave envelope."""
    n, radius, stop = len(bounds) // 2, sets.radius[row], model.start[row + 1]
    flip, bottom, top, t = n if 2 * row < len(model.base) else -n, offset, offset, offset
    if k >= 0:
        pivot = model.end[k]
        bottom, top, t = (
            offset - bounds[pivot + flip],
            offset + bounds[pivot],
            offset + cut.point[pivot],
        )
    total, rate = t + weight * radius, 1.0
    for e in range(signed(model.start[row]), signed(stop) + 1):
        mass, low, high, y = 0.0, sets.top[row], sets.top[row], sets.top[row]
        if e < stop:
            end = model.end[e]
            mass, low, high, y = model.mass[e], -bounds[end + flip], bounds[end], cut.point[end]
        if e == k:
            total += _term(mass, -offset, weight, radius)
            continue
        # The envelope has two triangles, which share the corners of least and of most.
        first = (y - low) * (top - bottom) >= (top - t) * (high - low)
        smallest = _term(mass, low - top, weight, radius)
        largest = _term(mass, high - bottom, weight, radius)
        third = _term(mass, high - top if first else low - bottom, weight, radius)
        rise, fall = third - smallest, largest - third
        rise, fall = (rise, fall) if first else (fall, rise)
        rise = min(max(rise / (high - low + 1e-300), 0.0), 1.0)
        fall = min(max(fall / (top - bottom + 1e-300), 0.0), 1.0)
        total, rate = total + smallest + rise * (y - low) + fall * (top - t), rate - fall
        if e < stop:
            cut.by_entry[e] = rise
    if k >= 0:
        cut.by_entry[k] = rate
    return float(total)


@inner()
def _best_at(sets: Arrays, model: Constraints, row: int, y: Floats) -> _Best:
    top, count = sets.top[row], 0
    for e in range(model.start[row], model.start[row + 1]):
        sets.mass[count], sets.level[count] = model.mass[e], y[model.end[e]]
        top, count = max(top, y[model.end[e]]), count + 1
    return _best(sets, count, top, sets.radius[row])


@inner()
def _best(sets: Arrays, count: int, top: float, radius: float) -> _Best:
    """For the row in the scratch arrays, whose spare mass may go to `top`.

    The gap x gives a row whose divergence φ falls as x grows. Newton's method solves log φ = log c.
    """
    peak, mean, variance = -np.inf, 0.0, 0.0
    for j in range(count):
        peak = max(peak, sets.level[j] if sets.mass[j] > 0 else -np.inf)
        mean += sets.mass[j] * sets.level[j]
    for j in range(count):
        variance += sets.mass[j] * (sets.level[j] - mean) ** 2
    floor, guess = max(top - peak, _NEAREST), math.sqrt(variance / max(2 * radius, 1e-30))
    following, low, high = max(guess - (peak - mean), guess / 20, floor), 0.0, _FURTHEST
    for _ in range(100):
        x, logs, lost, kept, slope = following, 0.0, 0.0, 0.0, 0.0
        for j in range(count):
            depth = max(peak - sets.level[j], 0.0)
            logs += sets.mass[j] * math.log1p(depth / x)
            lost += sets.mass[j] * depth / (x + depth)
            kept += sets.mass[j] * x / (x + depth)
        for j in range(count):
            depth = max(peak - sets.level[j], 0.0)
            slope += sets.mass[j] * (depth / (x + depth) - lost) ** 2 / kept
        divergence = logs + (math.log1p(-lost) if lost < 0.5 else math.log(kept))
        if abs(divergence - radius) <= max(1e-7 * slope, 4e-16 * logs):
            break
        low, high = (x, high) if divergence > radius else (low, x)
        following = x * math.exp(math.log(divergence / radius) * divergence / slope)
        if not max(low, floor) < following < high:
            following = math.sqrt(low * high) if low > 0 else floor
        if not low < following < high:
            break
    return peak - x * math.expm1(logs - radius), x * math.exp(logs - radius), peak, x
