"""L1 balls over all states: β counts at the top, and 1 − β is shared out within the nominal row.

The other polytopes add to this fractional knapsack. For any t it is worth at most
budget·t + Σ capacity(j)·(y(j) − t)⁺, and a row's hint is t itself or a *pivot*, whose y
stands for t. A successor below t lowers that bound, by the mass that it is *sure* to get because
the others have no capacity for it.
"""

from typing import Any

import numpy as np

from uccrl_opt import PlanningProblem
from uccrl_opt._base.arrays import Floats, Ints
from uccrl_opt.model.proof import GRID_BITS
from uccrl_opt.model.sets.base import for_entries, marked

from ..arrays import Constraints, Cut, SetRows
from ..compiling import inner, signed

_SHORT = 5  # successors; in a longer row, a constant t is often better than any pivot


def rows(problem: PlanningProblem, unit: float) -> SetRows:
    beta, listed = problem.sets.movable, problem.sets.listed
    capacities, ones = marked(listed, for_entries(listed, beta < 1)), np.ones(len(beta), np.int64)
    return SetRows(
        capacities, 1 - beta, 1 - (1 - beta), beta, 0 * beta, capacities.data, ones < 0, ones, None
    )


def exactly(nominal: Floats) -> dict[str, Any]:
    return {}


@inner()
def value(sets: Any, model: Constraints, row: int, bounds: Floats) -> float:
    """The entries are left sorted, the highest first."""
    ends, masses, begin = model.end, model.mass, model.start[row]
    for e in range(begin + 1, model.start[row + 1]):
        end, mass, f = ends[e], masses[e], e
        while f > begin and bounds[ends[f - 1]] < bounds[end]:
            ends[f], masses[f] = ends[f - 1], masses[f - 1]
            f -= 1
        ends[f], masses[f] = end, mass
    total, left = 0.0, model.budget[row]
    for e in range(begin, model.start[row + 1]):
        mass = min(masses[e], left)
        total += mass * bounds[ends[e]]
        left -= mass
    return float(total)


@inner()
def least(
    sets: Any, model: Constraints, row: int, bounds: Floats, e: int, left: float, slack: float
) -> float:
    return fallen(model, row, bounds, e, left, slack, 0.0)


@inner(inline="always")
def fallen(
    model: Constraints, row: int, bounds: Floats, e: int, left: float, slack: float, fixed: float
) -> float:
    """`least`, if the entry has a `fixed` mass as well."""
    level, last = bounds[model.end[e]], model.start[row + 1]
    for f in range(e + 1, last + 1):
        rate = max(min(left, model.mass[e]), 0.0) + fixed
        below = bounds[model.end[f]] if f < last else -2.0
        if rate * (level - below) > slack:
            return float(level - slack / rate)
        if f == last or rate <= 0:
            break
        slack, level, left = slack - rate * (level - below), below, left - model.mass[f]
    return -2.0


@inner()
def at_point(sets: Any, model: Constraints, row: int, point: Floats) -> float:
    total, spare, floor = 0.0, model.spare[row], -np.inf
    for e in range(model.start[row], model.start[row + 1]):
        total += model.mass[e] * point[model.end[e]]
    while spare > 0:  # take mass from the lowest successors that still have some
        lowest, mass = np.inf, 0.0
        for e in range(model.start[row], model.start[row + 1]):
            y = point[model.end[e]]
            if floor < y <= lowest:
                lowest, mass = y, model.mass[e] + (mass if y == lowest else 0.0)
        if lowest == np.inf:
            break
        total, spare, floor = total - min(mass, spare) * lowest, spare - mass, lowest
    return float(total)


@inner()
def plane(sets: Any, model: Constraints, row: int, bounds: Floats, cut: Cut, hints: Ints) -> float:
    if model.spare[row] > 0:
        budget, spare = model.budget[row], model.spare[row]
        low, hints[0] = lowest_plane(model, row, bounds, cut, model.mass, budget, spare)
        if model.start[row + 1] - model.start[row] > _SHORT:
            return _level_plane(model, row, bounds, cut, hints, low)
        return low
    total = 0.0
    for e in range(model.start[row], model.start[row + 1]):
        cut.by_entry[e] = model.mass[e]
        total += model.mass[e] * cut.point[model.end[e]]
    return total


@inner()
def _level_plane(
    model: Constraints, row: int, bounds: Floats, cut: Cut, hints: Ints, other: float
) -> float:
    """`plane` with a constant for t, if its value is below that of the `other` plane.

    Each term is then replaced by its chord, as if the successor were at one of its two ends. So
    the best t is where the budget runs out among those ends.
    """
    n, point, begin, stop = len(bounds) // 2, cut.point, model.start[row], model.start[row + 1]
    flip, spare = n if model.end[begin] < n else -n, model.spare[row]
    level, step = 0.5 if flip > 0 else -0.5, 0.25
    for _ in range(14):
        below = 0.0
        for e in range(begin, stop):
            end = model.end[e]
            low, high = -bounds[end + flip], bounds[end]
            if low < level:
                share = 1.0 if high < level else (high - point[end]) / (high - low)
                below += min(model.mass[e], spare) * share
        level, step = level + (step if below < spare else -step), step / 2
    for keep in (False, True):
        total = model.budget[row] * level
        for e in range(begin, stop):
            end, loose = model.end[e], min(model.mass[e], spare)
            low, high = -bounds[end + flip], bounds[end]
            rise = 1.0 if low >= level else max(high - level, 0.0) / (high - low + 1e-300)
            total += loose * (max(low - level, 0.0) + rise * (point[end] - low))
            total += (model.mass[e] - loose) * (point[end] - level)
            if keep:
                cut.by_entry[e] = model.mass[e] - loose * (1 - rise)
        if total >= other:
            return other
    hints[0] = int(level * 2.0**GRID_BITS)  # too far from 0 to be taken for a state
    return float(total)


@inner()
def lowest_plane(
    model: Constraints,
    row: int,
    bounds: Floats,
    cut: Cut,
    capacities: Floats,
    budget: float,
    spare: float,
) -> tuple[float, int]:
    """The value and the pivot of the best concave envelope of the knapsack's bound, at the point.

    Each pivot is tried, and the best once more, so that its slopes stay in `cut.by_entry`. A long
    row tries only those at which the budget runs out at the point.
    """
    n, point, begin, stop = len(bounds) // 2, cut.point, model.start[row], model.start[row + 1]
    lowest, best = np.inf, signed(begin)
    for trial in range(signed(begin), signed(stop) + 1 if begin < stop else 0):
        k = trial if trial < stop else best
        pivot = model.end[k]
        flip = n if pivot < n else -n
        bottom, top, at = -bounds[pivot + flip], bounds[pivot], point[pivot]
        if stop - begin > _SHORT and trial < stop:
            over = level = 0.0
            for e in range(begin, stop):
                over += capacities[e] * (point[model.end[e]] > at + 1e-12)
                level += capacities[e] * (point[model.end[e]] >= at - 1e-12)
            if over > budget + 1e-12 or level < budget - 1e-12:
                continue
        total, rate = budget * at, budget
        for e in range(begin, stop):
            end, mass = model.end[e], capacities[e]
            low, high = -bounds[end + flip], bounds[end]
            i, j = (end + 0, pivot + 0) if flip > 0 else (pivot - n, end - n)
            sure = 0.0 if e == k or cut.above[j, i] else max(mass - spare, 0.0)
            mass -= sure
            if e == k or high <= bottom or cut.above[j, i]:
                rise = fall = 0.0
            elif low >= top or cut.above[i, j]:
                rise = fall = 1.0
                total += mass * (low - top)
            elif (point[end] - low) * (top - bottom) >= (top - at) * (high - low):
                rise = max(high - top, 0.0) / (high - low + 1e-300)
                fall = (min(high, top) - bottom) / (top - bottom + 1e-300)
            else:
                rise = (high - max(low, bottom)) / (high - low + 1e-300)
                fall = max(low - bottom, 0.0) / (top - bottom + 1e-300)
            total += mass * (rise * (point[end] - low) + fall * (top - at))
            total += sure * (point[end] - at)
            cut.by_entry[e], rate = sure + mass * rise, rate - sure - mass * fall
        cut.by_entry[k] = rate
        if total < lowest:
            lowest, best = total, k
    return (lowest, model.end[best] % n) if begin < stop else (0.0, -1)


@inner()
def height(sets: Any, model: Constraints, row: int, bounds: Floats, cut: Cut, hints: Ints) -> float:
    n, slopes, pivot, rate = len(bounds) // 2, cut.by_end, hints[0], model.budget[row]
    flip = n if 2 * row < len(model.base) else -n
    if abs(pivot) > n:
        bottom = top = pivot / 2.0**GRID_BITS
        pivot = -1
    elif pivot >= 0:
        pivot += 0 if flip > 0 else n
        bottom, top, rate = -bounds[pivot + flip], bounds[pivot], rate - slopes[pivot]
    else:
        bottom = 1.0
        for e in range(model.start[row], model.start[row + 1]):
            bottom = min(bottom, -bounds[model.end[e] + flip])
        top = bottom
    at_bottom, at_top = rate * bottom, rate * top
    for e in range(model.start[row], model.start[row + 1]):
        end, mass = model.end[e], model.mass[e]
        if end != pivot:
            low, high, slope = -bounds[end + flip], bounds[end], slopes[end]
            steep = max((mass - slope) * low, (mass - slope) * high)
            i, j = (end + 0, pivot) if flip > 0 else (pivot - n, end - n)
            sure = max(mass - model.spare[row], 0.0)
            if pivot >= 0 and cut.above[j, i]:
                sure, steep = 0.0, -np.inf
            elif pivot >= 0 and cut.above[i, j]:
                sure = mass
            flat = max((sure - slope) * low, (sure - slope) * high)
            at_bottom += max(flat - sure * bottom, steep - mass * bottom)
            at_top += max(flat - sure * top, steep - mass * top)
    return float(max(at_bottom, at_top))
