"""The lowest plane above a constraint with short rows, from its values at the node's corners.

A convex function is highest, against any plane, at a corner of a box. So the lowest plane at a
point comes from the best mixture of corners that has the point as its mean. That is a small linear
program, whose duals are the slopes. Corner v of a row has its entry i low if v has the bit i.
"""

from typing import Any

import numpy as np

from uccrl_opt._base.arrays import Bools, Floats, Ints
from uccrl_opt.model.proof import MOST_CORNERED

from .arrays import Constraints, Corners
from .compiling import inner, signed
from .sets import at_point

_ROWS, _SIZE = 8, 32  # of a constraint; and its successors, plus one


def new_corners(n: int) -> Corners:
    tables = np.zeros((_ROWS + 1, 1 << MOST_CORNERED))
    shares, duals, column = np.zeros((3, _SIZE))
    point, inverse, places = np.zeros(2 * n), np.zeros((_SIZE, _SIZE)), np.zeros(2 * n, np.int64)
    return Corners(point, tables[1:], tables[0], inverse, shares, duals, column, places)


def are_short(lengths: Ints, curved: Bools, first: Ints) -> Bools:
    """Which constraints can have an envelope, given their rows."""
    unfit = np.add.reduceat((lengths > MOST_CORNERED) | curved, first[:-1])
    entries = np.add.reduceat(lengths, first[:-1])
    return np.asarray((unfit == 0) & (np.diff(first) <= _ROWS) & (entries < _SIZE))


@inner()
def height(
    sets: Any, model: Constraints, work: Corners, row: int, bounds: Floats, slopes: Floats
) -> float:
    """The most by which the row exceeds the `slopes` of its successors, which go by end."""
    n, begin, most = len(bounds) // 2, signed(model.start[row]), -np.inf
    work.sums[0] = 0.0
    for i in range(model.start[row + 1] - begin):
        end = signed(model.end[begin + i])
        rise = slopes[end] * (bounds[end] + bounds[end + n if end < n else end - n])
        for v in range(1 << i):
            work.sums[v] -= slopes[end] * bounds[end]
            work.sums[v + (1 << i)] = work.sums[v] + rise
    for v in range(_tabulate(sets, model, row, bounds, work.point, work.values[0])):
        most = max(most, work.values[0, v] + work.sums[v])
    return float(most)


@inner()
def fit(
    sets: Any,
    model: Constraints,
    work: Corners,
    c: int,
    bounds: Floats,
    viable: Bools,
    point: Floats,
    slopes: Floats,
) -> None:
    """Write the slopes of the lowest plane at the point, by end.

    Equation 0 says that the corners' shares add up to 1. Each successor has an inequality, which
    limits the share of the corners where it is high. At first, all of them are low.
    """
    n, first, last, size = len(bounds) // 2, model.first[c], model.first[c + 1], signed(1)
    flip, shares, duals = n if model.own[c] < n else -n, work.shares, work.duals
    shares[0], duals[0] = 1.0, -np.inf
    for r in range(first, last):
        if not viable[r]:
            continue
        count = _tabulate(sets, model, r, bounds, work.point, work.values[r - first])
        duals[0] = max(duals[0], model.base[r] + work.values[r - first, count - 1])
        for e in range(model.start[r], model.start[r + 1]):
            end = signed(model.end[e])
            if work.place[end] == 0:
                high = (point[end] + bounds[end + flip]) / (
                    bounds[end] + bounds[end + flip] + 1e-300
                )
                shares[size] = min(max(high, 0.0), 0.9999) + 1e-9 * size  # or it could cycle
                work.place[end], duals[size], size = size, 0.0, size + 1
    for i in range(size):
        for j in range(size):
            work.inverse[i, j] = i == j
    for _ in range(4 * size):
        gain = _price(model, work, c, viable, size)
        if gain <= 0 or not _pivot(work, size, gain):
            break
    for e in range(model.start[first], model.start[last]):
        end = signed(model.end[e])
        place, width = work.place[end], bounds[end] + bounds[end + flip]
        if place and duals[place] > 0 and width > 0:
            slopes[end] = min(duals[place] / width, 1.0)
        work.place[end] = 0


@inner()
def _tabulate(
    sets: Any, model: Constraints, row: int, bounds: Floats, point: Floats, values: Floats
) -> int:
    """Find the row's value at each of its corners, and return their number."""
    n, begin = len(bounds) // 2, signed(model.start[row])
    length = signed(model.start[row + 1]) - begin
    for v in range(1 << length):
        for i in range(length):
            end = signed(model.end[begin + i])
            point[end] = -bounds[end + n if end < n else end - n] if v >> i & 1 else bounds[end]
        values[v] = at_point(sets, model, row, point)
    return int(1 << length)


@inner()
def _price(model: Constraints, work: Corners, c: int, viable: Bools, size: int) -> float:
    """Find the slack or the corner that gains most. Return that gain, and leave its column."""
    duals, sums, column = work.duals, work.sums, work.column
    for j in range(1, size):
        if duals[j] < -1e-9:
            for i in range(size):
                column[i] = work.inverse[j, i]
            return float(-duals[j])
    gain, row, corner = 1e-9, signed(-1), signed(0)
    for r in range(model.first[c], model.first[c + 1]):
        if not viable[r]:
            continue
        begin, values, sums[0] = signed(model.start[r]), work.values[r - model.first[c]], 0.0
        length, rest = model.start[r + 1] - begin, model.base[r] - duals[0]
        for i in range(length):
            dual = duals[work.place[model.end[begin + i]]]
            rest -= dual
            for v in range(1 << i):
                sums[v + (1 << i)] = sums[v] + dual
        for v in range(1 << length):
            if rest + sums[v] + values[v] > gain:
                gain, row, corner = rest + sums[v] + values[v], r, v
    if row < 0:
        return 0.0
    for i in range(size):
        column[i] = work.inverse[0, i]
    for k in range(model.start[row + 1] - signed(model.start[row])):
        j = work.place[model.end[signed(model.start[row]) + k]]
        for i in range(size * (1 - (corner >> k & 1))):
            column[i] += work.inverse[j, i]
    return float(gain)


@inner(fastmath={"contract"})
def _pivot(work: Corners, size: int, gain: float) -> bool:
    """A step of the primal simplex method. Return whether there is one."""
    shares, column, leaving, ratio = work.shares, work.column, -1, np.inf
    for i in range(size):
        if column[i] > 1e-9 and shares[i] < ratio * column[i]:
            leaving, ratio = i, shares[i] / column[i]
    if leaving < 0:
        return False
    for i in range(size):
        shares[i] = max(shares[i] - ratio * column[i], 0.0)
    shares[leaving], scale = ratio, 1 / column[leaving]
    column[leaving] -= 1
    for j in range(size):
        rate = work.inverse[j, leaving] * scale
        work.duals[j] += gain * rate
        for i in range(size * (rate != 0)):
            work.inverse[j, i] -= rate * column[i]
    return True
