"""The linear relaxation of a node: cuts, and a dual simplex method over them.

A constraint's right side is convex, so on a node it lies below a plane. A *cut* is such a plane's
slopes, with hints for each row; its height is worked out anew for each node. A basis therefore
stays valid and dual feasible in the node's parts, and every solve starts hot.

The basis's inverse is dense, since the factors of a random graph's basis fill in. A pivot does not
rewrite it, but adds a pending term of rank one. So a short trial costs O(n) for each pending term,
and can read its parent's inverse without a copy.

Beside h and g there is one more variable, the *margin* by which D h ≤ g + h holds, with the ends
2n and 2n + 1. The objective rewards it a little. So where the relaxation does not lower the gain
at all, its duals still show which constraints come nearest to doing so.
"""

from typing import Any, NamedTuple

import numpy as np

from uccrl_opt._base.arrays import Bools, Floats, Ints
from uccrl_opt.model.proof import CORNERS, ORDER_TERM

from . import envelope
from .arrays import Constraints, Cut, Relaxation
from .compiling import inner, outer, signed
from .sets import at_point, height, plane

SOLVED, EMPTY, PAUSED, LOST = range(4)  # how a solve ends; LOST is by rounding error
BOUND = -2  # in place of a constraint's number, for a cut that is one end's bound
ORDER = ORDER_TERM  # and for one that is a known order
OWN_ENTRIES = 3  # a cut ends with its own state, the gain and the margin
_FEASIBLE = 1e-11
MOST_PENDING = 40  # pivots; a multiple of 4
# A constraint's *stake* is its price plus `_PRICED` if it has a cut in the basis, and `_UNPRICED`
# if not. Its *weight* is its lack times its stake.
_PRICED, _UNPRICED = 0.003, 0.3
_BOUND_STAKE = 0.1  # that of a bound or an order
_MINOR = 0.002  # a constraint with less than this share of the largest weight gets no new cut


class Effort(NamedTuple):
    """How hard a solve tries."""

    pivots: int
    rounds: int  # of new cuts


def new_relaxation(model: Constraints, n: int, worth: float) -> Relaxation:
    """The objective is the gain plus `worth` times the margin."""
    size, slots = n + 1, 3 * n + 2
    width = min(int(np.diff(model.start[model.first]).max()), n) + OWN_ENTRIES
    ties = 1e-10 * (1 + np.random.default_rng(0).random(n - 1))  # or the method would stall on them
    program = Relaxation(
        inverse=np.zeros((size, size)),
        constraint=np.zeros(slots, np.int64),
        size=np.zeros(slots, np.int64),
        end=np.zeros((slots, width), np.uint32),
        slope=np.zeros((slots, width)),
        hints=np.zeros((slots, model.hints.max()), np.int64),
        height=np.zeros(slots),
        columns=np.zeros((MOST_PENDING, size)),
        rates=np.zeros((MOST_PENDING, size)),
        pending=np.zeros(1, np.int64),
        above=np.zeros((n, n), np.bool_),
        moved=np.ones(2 * n, np.bool_),
        objective=np.append(ties, [1.0, worth]),
        dual=np.zeros(size),
        weight=np.zeros(size + 1),
        point=np.zeros(2 * size),
        lack=np.zeros(len(model.own)),
        price=np.zeros(len(model.own)),
        stake=np.zeros(len(model.own)),
        futile=np.zeros(len(model.own)),
        saved=np.zeros((2, 2 * size)),
        left=np.zeros(MOST_PENDING, np.int64),
        by_end=np.zeros(2 * n),
        by_entry=np.zeros(len(model.end)),
        filled=np.zeros(len(model.end)),
        by_row=np.zeros(len(model.base)),
        corners=envelope.new_corners(n),
    )
    restart(program)
    return program


def restart(program: Relaxation) -> None:
    """Make the upper bounds the basis."""
    size = len(program.dual)
    program.inverse[:], program.dual[:], program.point[:] = np.eye(size), program.objective, 0.0
    program.constraint[:size], program.size[:size] = BOUND, 1
    program.end[:size, 0], program.slope[:size, 0] = [*range(size - 1), 2 * size - 2], -1.0


def basis(program: Relaxation) -> list[Floats | Ints]:
    """The arrays that a solve starts from, to be saved and restored. The first is the inverse."""
    return [*(array[: len(program.dual)] for array in program[:7]), program.dual, program.point]


@outer(fastmath={"contract", "reassoc"})
def solve(
    sets: Any,
    model: Constraints,
    lp: Relaxation,
    bounds: Floats,
    viable: Bools,
    orders: Ints,
    effort: Effort,
) -> int:
    """Maximise, and leave the multipliers in `weight`.

    Up to `MOST_PENDING` pivots leave `inverse` untouched. They are lost unless `fold` follows.
    """
    size, (pivots, rounds), lp.pending[0] = len(lp.dual), effort, 0
    for i in range(size):
        if _has_moved(model, lp, lp.constraint[i]):
            lp.height[i] = _height(sets, model, lp, i, bounds, viable)
    if not _place(lp):
        return LOST
    count, matters = signed(size), 0.0
    while True:
        entering = _most_violated(lp, bounds, orders, count, matters)
        if entering >= 0:
            pivots -= 1
            if pivots < 0:
                return PAUSED
            if lp.pending[0] == MOST_PENDING:
                fold(lp)
            if exchange(lp, entering) < 0:
                for i in range(size):
                    lp.weight[i] = max(-lp.rates[lp.pending[0], i], 0.0)
                lp.weight[size] = 1.0
                swap(lp, size, entering)
                return EMPTY
            continue

        count, rounds = size, rounds - 1
        if rounds >= 0:
            matters = _MINOR * min(appraise(sets, model, lp, viable), gap(lp, bounds))
        for c in range(len(model.own) if rounds >= 0 else 0):
            enough = max(matters / lp.stake[c], _FEASIBLE)
            if lp.lack[c] > enough + lp.futile[c] and count < len(lp.size) - 1:
                room = _cut(sets, model, lp, count, c, bounds, viable, matters)
                lp.futile[c] = max(lp.lack[c] + room, 0.0)
                if room < -max(0.02 * lp.lack[c], enough):
                    count += 1
        if count == size:
            for i in range(len(lp.weight)):
                lp.weight[i] = lp.dual[i] if i < size else 0.0
            return SOLVED


@outer(fastmath={"contract", "reassoc"})
def fold(lp: Relaxation) -> None:
    """Bring the pending pivots into the inverse, four in each pass over it, and renew the duals."""
    size, inverse, columns, rates = len(lp.dual), lp.inverse, lp.columns, lp.rates
    for t in range(lp.pending[0], (lp.pending[0] + 3) // 4 * 4):
        for j in range(size):
            columns[t, j] = rates[t, j] = 0.0
    for t in range(0, lp.pending[0], 4):
        p, q, r, s = rates[t], rates[t + 1], rates[t + 2], rates[t + 3]
        for j in range(size):
            a, b, c, d = columns[t, j], columns[t + 1, j], columns[t + 2, j], columns[t + 3, j]
            if abs(a) + abs(b) + abs(c) + abs(d) > 1e-15:
                for i in range(size):
                    inverse[j, i] -= a * p[i] + b * q[i] + c * r[i] + d * s[i]
    lp.pending[0] = 0
    for i in range(size):
        lp.dual[i] = 0.0
    for j in range(size):
        weight = lp.objective[j]
        for i in range(size):
            lp.dual[i] += weight * inverse[j, i]
    for i in range(size):
        lp.dual[i] = max(lp.dual[i], 0.0)


@outer()
def appraise(sets: Any, model: Constraints, lp: Relaxation, viable: Bools) -> float:
    """Find each constraint's lack, price and stake, and return the largest lack times stake."""
    for c in range(len(model.own)):
        lp.lack[c] = max(_lack(sets, model, c, lp.point, viable), 0.0)
        lp.price[c], lp.stake[c] = 0.0, _UNPRICED
    for i in range(len(lp.dual)):
        c = lp.constraint[i]
        if c >= 0:
            lp.price[c] += lp.dual[i]
            lp.stake[c] = lp.price[c] + _PRICED
    heaviest = 0.0
    for c in range(len(model.own)):
        heaviest = max(heaviest, lp.lack[c] * lp.stake[c])
    return heaviest


@inner(inline="always")
def _has_moved(model: Constraints, lp: Relaxation, c: int) -> bool:
    moved = c < 0 or lp.moved[model.own[c]]
    for e in range(model.start[model.first[c]], 0 if moved else model.start[model.first[c + 1]]):
        moved |= lp.moved[model.end[e]]
    return bool(moved)


@inner()
def _most_violated(lp: Relaxation, bounds: Floats, orders: Ints, count: int, matters: float) -> int:
    """The slot of the cut to enter, or −1. A bound or an order is written to the slot `count`."""
    point, worst, entering = lp.point, -_FEASIBLE, signed(-1)
    for i in range(len(lp.dual), count):
        room = _room(lp, i)
        c = lp.constraint[i]
        if c >= 0 and room < -_FEASIBLE:
            if -room * lp.stake[c] <= matters:
                continue
            room = min(room * lp.stake[c] / _BOUND_STAKE, -1.1 * _FEASIBLE)
        if room < worst:
            worst, entering = room, i
    for end in range(len(point)):
        bound = bound_on(bounds, end)
        if bound - point[end] < worst:
            worst, entering = bound - point[end], count
            write_bound(lp, count, signed(end), bound)
    for k in range(len(orders)):
        high, low = orders[k, 0], orders[k, 1]
        if point[high] - point[low] < worst:
            worst, entering = point[high] - point[low], count
            lp.constraint[count], lp.size[count], lp.height[count] = ORDER, 2, 0.0
            lp.end[count, 0], lp.slope[count, 0] = high, 1.0
            lp.end[count, 1], lp.slope[count, 1] = low, -1.0
    return int(entering)


@inner(inline="always")
def write_bound(lp: Relaxation, slot: int, end: int, bound: float) -> None:
    lp.constraint[slot], lp.size[slot], lp.height[slot] = BOUND, 1, bound
    lp.end[slot, 0], lp.slope[slot, 0] = end, -1.0


@outer()
def gap(lp: Relaxation, bounds: Floats) -> float:
    """How far the objective at the point lies above the node's least gain."""
    n = len(bounds) // 2
    return float(lp.point[n - 1] + lp.objective[n] * lp.point[2 * n] + bounds[2 * n - 1])


@inner()
def bound_on(bounds: Floats, end: int) -> float:
    """The margin lies between 0 and 1."""
    if end < len(bounds):
        return float(bounds[end])
    return 1.0 if end == len(bounds) else 0.0


@inner()
def _move(point: Floats, direction: Floats, length: float) -> None:
    n = len(direction) - 1
    negatives = point[n:]
    for j in range(n):
        point[j] += length * direction[j]
    for j in range(n):
        negatives[j] = -point[j]
    point[2 * n] += length * direction[n]
    point[2 * n + 1] = -point[2 * n]


@inner(fastmath={"contract", "reassoc"})
def _place(lp: Relaxation) -> bool:
    """Move the point to where the basis's cuts meet, and return whether that succeeds."""
    size, rooms, steps = len(lp.dual), lp.weight, lp.columns[0]
    for _ in range(4):  # each pass corrects the error of the last
        error = 0.0
        for i in range(size):
            rooms[i] = _room(lp, i)
            error += abs(rooms[i])
        if error < _FEASIBLE:
            return True
        for j in range(size):
            step = 0.0
            for i in range(size):
                step += lp.inverse[j, i] * rooms[i]
            steps[j] = step
        _move(lp.point, steps, 1.0)
    return False


@inner(inline="always")
def _room(lp: Relaxation, i: int) -> float:
    room = lp.height[i]
    for e in range(lp.size[i]):
        room += lp.slope[i, e] * lp.point[lp.end[i, e]]
    return float(room)


@inner(fastmath={"contract", "reassoc"})
def exchange(lp: Relaxation, entering: int) -> int:
    """Bring a violated cut into the basis, and return its place there.

    If no cut can leave, that is −1, and the next row of `rates`, negated, proves the node empty.
    """
    size, inverse, pending = len(lp.dual), lp.inverse, lp.pending[0]
    room, rate, column = _room(lp, entering), lp.rates[pending], lp.columns[pending]
    for i in range(size):
        rate[i] = 0.0
    for e in range(lp.size[entering]):
        j, slope = _entry(lp, entering, e)
        for i in range(size):
            rate[i] -= slope * inverse[j, i]
    for t in range(pending):
        share = 0.0
        for e in range(lp.size[entering]):
            j, slope = _entry(lp, entering, e)
            share += slope * lp.columns[t, j]
        for i in range(size):
            rate[i] += share * lp.rates[t, i]
    least, leaving = np.inf, signed(-1)
    for i in range(size):
        if rate[i] > 1e-9 and lp.dual[i] + 1e-14 < least * rate[i]:
            least, leaving = (lp.dual[i] + 1e-14) / rate[i], i
    if leaving < 0:
        return -1

    scale = 1 / rate[leaving]
    step = lp.dual[leaving] * scale
    for i in range(size):
        lp.dual[i] = max(lp.dual[i] - step * rate[i], 0.0)
    lp.dual[leaving] = step
    for j in range(size):
        column[j] = inverse[j, leaving] * scale
    for t in range(pending):
        share = lp.rates[t, leaving] * scale
        for j in range(size):
            column[j] -= share * lp.columns[t, j]
    _move(lp.point, column, room)
    rate[leaving] -= 1
    lp.pending[0] += 1
    swap(lp, leaving, entering)
    return int(leaving)


@inner(inline="always")
def _entry(lp: Relaxation, i: int, e: int) -> tuple[int, float]:
    """The variable of a cut's entry, and its coefficient."""
    n, end, slope = len(lp.dual) - 1, signed(lp.end[i, e]), lp.slope[i, e]
    if end < 2 * n:
        return (end, slope) if end < n else (end - n, -slope)
    return n, slope if end == 2 * n else -slope


@inner()
def swap(lp: Relaxation, a: int, b: int) -> None:
    for e in range(max(lp.size[a], lp.size[b])):
        lp.end[a, e], lp.end[b, e] = lp.end[b, e], lp.end[a, e]
        lp.slope[a, e], lp.slope[b, e] = lp.slope[b, e], lp.slope[a, e]
    for r in range(lp.hints.shape[1]):
        lp.hints[a, r], lp.hints[b, r] = lp.hints[b, r], lp.hints[a, r]
    lp.constraint[a], lp.constraint[b] = lp.constraint[b], lp.constraint[a]
    lp.size[a], lp.size[b] = lp.size[b], lp.size[a]
    lp.height[a], lp.height[b] = lp.height[b], lp.height[a]


@inner()
def _lack(sets: Any, model: Constraints, c: int, point: Floats, viable: Bools) -> float:
    """By how much the point misses the constraint, with its margin, if it does."""
    n, own, lack = len(point) // 2 - 1, model.own[c], np.inf
    needed = point[own] + (point[n - 1] if own < n else point[2 * n - 1] + point[2 * n])
    for r in range(model.first[c], model.first[c + 1]):
        if viable[r] and lack > 0:
            lack = min(lack, needed - model.base[r] - at_point(sets, model, r, point))
    return lack


@inner()
def _cut(
    sets: Any,
    model: Constraints,
    lp: Relaxation,
    slot: int,
    c: int,
    bounds: Floats,
    viable: Bools,
    matters: float,
) -> float:
    """Write a cut that is low at the point, and return its room there.

    Planes are quick and know the orders. An envelope is tried if they leave a lack that `matters`.
    """
    _blend_planes(sets, model, lp, slot, c, bounds, viable)
    room = _write_cut(sets, model, lp, slot, c, bounds, viable)
    left = lp.lack[c] + room
    if model.short[c] and left * lp.price[c] > 2 * matters:
        envelope.fit(sets, model, lp.corners, c, bounds, viable, lp.point, lp.by_end)
        for at in range(lp.hints.shape[1]):
            lp.hints[slot + 1, at] = CORNERS
        other = _write_cut(sets, model, lp, slot + 1, c, bounds, viable)
        if other < room - 0.02 * left - 1e-9:  # its height takes longer to find
            swap(lp, slot, slot + 1)
            return other
    return room


@inner()
def _blend_planes(
    sets: Any, model: Constraints, lp: Relaxation, slot: int, c: int, bounds: Floats, viable: Bools
) -> None:
    """Find a plane for each viable row, and leave slopes that are low at the point in `by_end`."""
    n, point, slopes, own = len(bounds) // 2, lp.point, lp.by_entry, model.own[c]
    flip, first, last = n if own < n else -n, model.first[c], model.first[c + 1]
    options, cut = 0, Cut(point, lp.above, lp.by_end, slopes)
    for at in range(lp.hints.shape[1]):
        lp.hints[slot, at] = -1
    for r in range(first, last):
        if not viable[r]:
            continue
        options, at = options + 1, model.hint[r] - model.hint[first]
        top = model.base[r] + plane(sets, model, r, bounds, cut, lp.hints[slot, at:])
        for e in range(model.start[r], model.start[r + 1]):
            end = model.end[e]
            top += slopes[e] * (
                (bounds[end] if slopes[e] > 0 else -bounds[end + flip]) - point[end]
            )
        lp.by_row[r] = top
    if options > 1:
        _blend(model, cut, lp.by_row, lp.filled, c, bounds, viable)

    for r in range(first, last):
        for e in range(model.start[r], model.start[r + 1] if viable[r] else 0):
            lp.by_end[model.end[e]] += slopes[e]


@inner()
def _write_cut(
    sets: Any, model: Constraints, lp: Relaxation, slot: int, c: int, bounds: Floats, viable: Bools
) -> float:
    """Take the slopes out of `by_end`, and return the cut's room at the point."""
    n, own, size = len(bounds) // 2, model.own[c], 0
    for e in range(model.start[model.first[c]], model.start[model.first[c + 1]]):
        end = model.end[e]
        if lp.by_end[end] != 0:
            lp.end[slot, size], lp.slope[slot, size], lp.by_end[end] = end, lp.by_end[end], 0.0
            size += 1
    lp.end[slot, size], lp.end[slot, size + 1] = own, n - 1 if own < n else 2 * n - 1
    lp.slope[slot, size] = lp.slope[slot, size + 1] = -1.0
    lp.end[slot, size + 2], lp.slope[slot, size + 2] = 2 * n, 0.0 if own < n else -1.0
    lp.constraint[slot], lp.size[slot] = c, size + OWN_ENTRIES
    lp.height[slot] = _height(sets, model, lp, slot, bounds, viable)
    return _room(lp, slot)


@inner()
def _blend(
    model: Constraints,
    cut: Cut,
    tops: Floats,
    filled: Floats,
    c: int,
    bounds: Floats,
    viable: Bools,
) -> None:
    """Scale the slopes of the rows' planes so that their sum is low at the point.

    A level sinks from the highest plane's top. Each plane above it spends its excess on slope,
    first where the point is farthest from the plane's best corner, for as long as that pays.
    """
    n, slopes = len(bounds) // 2, cut.by_entry
    flip, first, last = n if model.own[c] < n else -n, model.first[c], model.first[c + 1]
    level = -np.inf
    for r in range(first, last):
        level = max(level, tops[r] if viable[r] else -np.inf)
    for e in range(model.start[first], model.start[last]):
        filled[e] = 0.0
    for turn in range(2 * (last - first + model.start[last] - model.start[first])):
        if turn % 2 == 0:  # an even turn finds the step, and an odd one takes it
            cost, step = 0.0, np.inf
        for r in range(first, last):
            if not viable[r]:
                continue
            if tops[r] < level - 1e-14:
                step = min(step, level - tops[r])
                continue
            nearest, best, capacity = 3.0, -1, 0.0
            for e in range(model.start[r], model.start[r + 1]):
                end = model.end[e]
                width = bounds[end] + bounds[end + flip]
                if filled[e] < 1 - 1e-9 and slopes[e] != 0 and width > 0:
                    far = end + flip if slopes[e] > 0 else end
                    near = (bounds[far] - cut.point[far]) / width
                    if near < nearest:
                        nearest, best, capacity = near, signed(e), abs(slopes[e]) * width
            if turn % 2 == 0:
                cost += nearest
                step = min(step, capacity * (1 - filled[best]) if best >= 0 else 0.0)
            else:
                filled[best] += step / capacity
        if cost > 1 + 1e-9:
            break
        level -= step * (turn % 2)
    for e in range(model.start[first], model.start[last]):
        slopes[e] *= filled[e]


@inner()
def _height(
    sets: Any, model: Constraints, lp: Relaxation, slot: int, bounds: Floats, viable: Bools
) -> float:
    """A little more than the checker will find."""
    c, n, slopes = lp.constraint[slot], len(bounds) // 2, lp.by_end
    if c < 0:
        return bound_on(bounds, signed(lp.end[slot, 0])) if c == BOUND else 0.0
    cut = Cut(lp.point, lp.above, slopes, lp.by_entry)
    flip, outside, most = n if model.own[c] < n else -n, 0.0, -16.0
    for e in range(lp.size[slot] - OWN_ENTRIES):
        end, slope = lp.end[slot, e], lp.slope[slot, e]
        slopes[end] = slope
        outside += max(slope * bounds[end + flip], -slope * bounds[end])
    for r in range(model.first[c], model.first[c + 1]):
        if not viable[r]:
            continue
        value, at = model.base[r] + outside, model.hint[r] - model.hint[model.first[c]]
        for e in range(model.start[r], model.start[r + 1]):
            end = model.end[e]
            value -= max(slopes[end] * bounds[end + flip], -slopes[end] * bounds[end])
        if lp.hints[slot, at] == CORNERS:
            most = max(most, value + envelope.height(sets, model, lp.corners, r, bounds, slopes))
        else:
            most = max(most, value + height(sets, model, r, bounds, cut, lp.hints[slot, at:]))
    for e in range(lp.size[slot] - OWN_ENTRIES):
        slopes[lp.end[slot, e]] = 0.0
    return float(most + model.pad * (model.first[c + 1] - model.first[c]))
