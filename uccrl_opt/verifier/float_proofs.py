"""A compiled pass over a long proof about polytopes. Importing this module loads numba.

It makes the checks of `checker.Proof` in floats, and adds a bound on the rounding error to each
number that has to be negative. So the checker accepts whatever passes here. What does not pass is
left to the checker, as are exact sums and a sum that is used after a split.
docs/theory/strict-proofs.md derives the bounds.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .._base.arrays import EPSILON, Bools, Floats, Ints
from .._base.kernels import kernel
from ..model.numbers import rounded_up
from ..model.proof import GRID_BITS
from .checker import (
    CHOOSE,
    CORNERS,
    LATEST_SUM,
    LEAF,
    MOST_CORNERED,
    ORDER,
    ORDER_TERM,
    REWEIGH,
    SLOPE_ONE,
    SPLIT,
    SQUEEZE,
    STEP,
    SUM,
    Proof,
)

_GRID = 2**GRID_BITS  # a bound of this size counts as 1, and no bound may be much larger
_LARGEST = _GRID + _GRID // 100
_ROOM = 2**21  # for the entries of one sum
_FAILED = -1  # in place of a position among the words

_outer = kernel(_nrt=False, no_cfunc_wrapper=True)
_inner = kernel(_nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True)


class _Rows(NamedTuple):
    """The pairs, with the parts of a `checker.Polytope` as probabilities."""

    first: Ints  # state s has the pairs first[s]:first[s + 1]
    state: Ints
    start: Ints  # pair k has the entries start[k]:start[k + 1]
    successor: Ints
    masses: Floats  # of each entry: fixed, least, most, and `moved` if that can go there
    ranked: Ints  # for each side, a pair's entries in the order of their latest bounds
    budget: Floats
    hints: Ints
    reward: Floats  # for each side, with a mass that may go anywhere and the row's rounding error
    corner: Floats  # scratch, by state


class _Node(NamedTuple):
    bounds: Floats  # for each side
    banned: Bools
    above: Bools  # whether h(i) ≥ h(j) is known


class _Sum(NamedTuple):
    """The latest sum. Its term t has the entries start[t]:start[t + 1]."""

    start: Ints
    variable: Ints
    slope: Floats
    height: Floats
    size: Floats  # of a term: its height and its slopes, without their signs
    stated: Ints  # the multipliers in the sum's own line
    multiplier: Floats
    weights: Floats  # of each variable, and then the constant with the sum's rounding error
    by_variable: Floats  # the slopes of the term at hand, and otherwise zero


def passes(proof: Proof, words: Ints, late: Callable[[], bool]) -> bool:
    """Whether the proof was found to hold before it was too `late`."""
    n, pairs, root = proof.problem.n_states + 1, proof.problem.pairs, proof.node.bounds
    largest = max(abs(number) for side in (*root, *proof.rewards) for number in side)
    if largest > _GRID << 500 or max(abs(bound) for side in root for bound in side) > _LARGEST:
        return False
    rows, above = _rows_of(proof), np.zeros((n, n), np.bool_)
    start, variable, stated = np.zeros((3, _ROOM), np.int64)
    slope, height, size, multiplier = np.zeros((4, _ROOM))
    weights, by_variable = np.zeros(n + 1), np.zeros(n)
    latest = _Sum(start, variable, slope, height, size, stated, multiplier, weights, by_variable)
    bounds = np.array([[rounded_up(Fraction(bound, _GRID)) for bound in side] for side in root])
    banned, at = np.zeros(len(pairs), np.bool_), 0
    waiting: list[tuple[Floats, Bools, list[int], list[int]]] = [(bounds, banned, [], [])]
    while waiting and not late():
        bounds, banned, highs, lows = waiting.pop()
        above[highs, lows] = True
        at = _replay(rows, _Node(bounds, banned, above), latest, words, at)
        above[highs, lows] = False
        if at == _FAILED:
            return False
        kind, i, j = [*words[at : at + 3].tolist(), -1][:3]
        at += 2 if kind in (LEAF, CHOOSE) else 3
        if kind == SPLIT and 0 <= i < 2 * n and _is_bound(j):
            (side, i), other = divmod(i, n), bounds.copy()
            bounds[side, i] = min(bounds[side, i], j / _GRID)
            other[1 - side, i] = min(other[1 - side, i], -j / _GRID)
            waiting += [(other, banned, highs, lows), (bounds, banned, highs, lows)]
        elif kind == CHOOSE and 0 <= i < len(pairs):
            this = np.arange(len(pairs)) == i
            for out in (this, (rows.state == rows.state[i]) & ~this):
                waiting.append((bounds.copy(), banned | out, highs, lows))
        elif kind == ORDER and min(i, j) >= 0 and max(i, j) < n - 1:
            for high, low in ((j, i), (i, j)):
                waiting.append((bounds.copy(), banned, [*highs, high], [*lows, low]))
        elif kind != LEAF:
            return False
    return not waiting and at == len(words)


def _rows_of(proof: Proof) -> _Rows:
    problem, entries, starts, rewards = proof.problem, [], [0], []
    for rows, *both in zip(problem.sets, *proof.rewards, strict=True):
        moved = rounded_up(Fraction(rows.moved, rows.total))  # so it is 0 only if there is none
        for j, *masses in rows.entries:
            entries.append([j, *(m / rows.total for m in masses), moved * (j in rows.reach)])
        starts.append(len(entries))
        free = Fraction(rows.moved * rows.anywhere, rows.total)
        size = 3 + 2 * sum(most for *_, most in rows.entries) / rows.total
        values = (float((r + free * top) / _GRID) for r, top in zip(both, proof.tops, strict=True))
        rewards.append([r + (len(rows.entries) + 8) * EPSILON * (abs(r) + size) for r in values])
    table = np.array(entries, float).reshape(-1, 5)
    return _Rows(
        first=np.cumsum([0, *map(len, problem.pairs_of)]),
        state=np.array([pair.state for pair in problem.pairs], np.int64),
        start=np.array(starts),
        successor=table[:, 0].astype(np.int64),
        masses=table[:, 1:].copy(),
        ranked=np.tile(np.arange(len(table)), (2, 1)),
        budget=np.array([rows.budget / rows.total for rows in problem.sets]),
        hints=np.array([rows.hints for rows in problem.sets]),
        reward=np.array(rewards).T.copy(),
        corner=np.zeros(problem.n_states),
    )


@_outer
def _is_bound(word: int) -> bool:
    return -_LARGEST <= word <= _LARGEST and int(float(word)) == word


@_outer
def _replay(rows: _Rows, node: _Node, latest: _Sum, words: Ints, at: int) -> int:
    """Check one node's lines, and return where its last is: a split, or a leaf that holds."""
    bounds, n, count = node.bounds, len(node.above), len(rows.first) - 1 + len(rows.state)
    terms: int = np.int64(-1)  # type: ignore[assignment]  # none yet; a literal would compile twice
    _add_up(latest, terms)
    while 0 <= at < len(words) - 1:
        kind, word, left = words[at], words[at + 1], len(words) - at
        if kind == SQUEEZE:
            begin = at
            while at + 2 < len(words) and words[at] == SQUEEZE:
                if not (0 <= words[at + 1] < count and _is_bound(words[at + 2])):
                    return _FAILED
                side, state, _, _ = _constraint(rows, words[at + 1])
                bounds[side, state], at = min(bounds[side, state], words[at + 2] / _GRID), at + 3
            if at == begin:
                return _FAILED
            for line in range(begin, at, 3):
                side, state, _, _ = _constraint(rows, words[line + 1])
                end, bound = side * n + state, words[line + 2] / _GRID
                if not _refuted_beyond(rows, node, latest, end, bound, words[line + 1]):
                    return _FAILED
        elif kind == STEP:
            if not (left > 3 and 0 <= word < 2 * n and _is_bound(words[at + 2])):
                return _FAILED
            bound = words[at + 2] / _GRID
            if not _refuted_beyond(rows, node, latest, word, bound, words[at + 3]):
                return _FAILED
            bounds[word // n, word % n], at = min(bounds[word // n, word % n], bound), at + 4
        elif kind == SUM and word >= 0:
            terms, at = word, at + 2
            for term in range(terms):
                at = _read_term(rows, node, latest, term, words, at)
                if at == _FAILED:
                    return _FAILED
            _add_up(latest, terms)
        elif kind == REWEIGH and terms >= 0 and word == (terms + 3) // 4 <= left - 3:
            if not _move_multipliers(latest, terms, words[at + 2], words[at + 3 :]):
                return _FAILED
            at += 3 + word
            _add_up(latest, terms)
        elif kind == LEAF:
            state = _constraint(rows, word)[1] if 0 <= word < count else n - 1
            empty = 0 <= word < count and bounds[0, state] + bounds[1, state] < 0
            return at if empty or _refuted(rows, node, latest, word) else _FAILED
        else:
            return at
    return _FAILED


@_inner
def _constraint(rows: _Rows, number: int) -> tuple[int, int, int, int]:
    """Its side, its state, and the range of its pairs."""
    pair = number - (len(rows.first) - 1)
    if pair < 0:
        return 0, number, rows.first[number], rows.first[number + 1]
    return 1, rows.state[pair], pair, pair + 1


@_inner
def _refuted_beyond(
    rows: _Rows, node: _Node, latest: _Sum, end: int, bound: float, constraint: int
) -> bool:
    side, j = divmod(end, len(node.above))
    before, node.bounds[1 - side, j] = node.bounds[1 - side, j], -bound
    refuted = _refuted(rows, node, latest, constraint)
    node.bounds[1 - side, j] = before
    return refuted


@_inner
def _refuted(rows: _Rows, node: _Node, latest: _Sum, constraint: int) -> bool:
    bounds, n = node.bounds, len(node.above)
    if not LATEST_SUM <= constraint < n - 1 + len(rows.state):
        return False
    if bounds[0, n - 1] + bounds[1, n - 1] < 0:
        return True
    if constraint == LATEST_SUM:
        most = latest.weights[n]
        for j in range(n):
            most += _top(latest.weights[j], bounds[0, j], bounds[1, j])
        return bool(most < 0)
    side, _, first, last = _constraint(rows, constraint)
    viable = False
    for pair in range(first, last):
        viable = viable or _is_viable(rows, node, side, pair)
    return not viable


@_inner
def _top(slope: float, high: float, depth: float) -> float:
    return slope * (high if slope > 0 else -depth)


@_inner
def _is_viable(rows: _Rows, node: _Node, side: int, pair: int) -> bool:
    if side == 0 and node.banned[pair]:
        return False
    depth = node.bounds[1 - side]
    room = rows.reward[side, pair] + depth[rows.state[pair]] + depth[len(depth) - 1]
    return not room + _worth(rows, side, pair, node.bounds[side]) < 0


@_inner
def _worth(rows: _Rows, side: int, pair: int, high: Floats) -> float:
    """For any threshold t, the budget earns at most budget·t + Σ most(j)·(y(j) − t)⁺."""
    ranked, begin, stop = rows.ranked[side], rows.start[pair], rows.start[pair + 1]
    for place in range(begin + 1, stop):
        e = ranked[place]
        while place > begin and high[rows.successor[ranked[place - 1]]] < high[rows.successor[e]]:
            ranked[place], place = ranked[place - 1], place - 1
        ranked[place] = e
    threshold, left = 0.0, rows.budget[pair]
    for place in range(begin, stop):
        threshold, left = high[rows.successor[ranked[place]]], left - rows.masses[ranked[place], 2]
        if left <= 0:
            break
    worth = rows.budget[pair] * threshold
    summit = -np.inf if rows.hints[pair] > 1 else 0.0
    for e in range(begin, stop):
        y = high[rows.successor[e]]
        worth += rows.masses[e, 0] * y + rows.masses[e, 2] * max(y - threshold, 0.0)
        if rows.masses[e, 3] > 0:
            summit = max(summit, rows.masses[e, 3] * y)
    return float(worth + summit)


@_inner
def _read_term(rows: _Rows, node: _Node, latest: _Sum, term: int, words: Ints, at: int) -> int:
    """Store the term's plane, and return where the term ends."""
    n, begin = len(node.above), latest.start[term]
    if at + 4 > len(words) or words[at + 1] < 0 or begin + n + 2 > _ROOM:
        return _FAILED
    constraint, count = words[at], words[at + 2]
    latest.stated[term] = latest.multiplier[term] = words[at + 1]
    if constraint == ORDER_TERM:
        i, j = words[at + 2], words[at + 3]
        if not (0 <= i < n and 0 <= j < n and node.above[i, j]):
            return _FAILED
        latest.variable[begin], latest.variable[begin + 1] = i, j
        latest.slope[begin], latest.slope[begin + 1] = 1.0, -1.0
        latest.start[term + 1], latest.height[term], latest.size[term] = begin + 2, 0.0, 2.0
        return at + 4
    if not (0 <= constraint < n - 1 + len(rows.state) and 0 <= count < n):
        return _FAILED
    side, state, first, last = _constraint(rows, constraint)
    high, depth, sign = node.bounds[side], node.bounds[1 - side], 1.0 - 2 * side
    stop, hint, size, outside = begin + count, at + 3 + 2 * count, 0.0, 0.0
    if hint > len(words):
        return _FAILED
    for e in range(begin, stop):
        j, slope = words[at + 3 + 2 * (e - begin)], words[at + 4 + 2 * (e - begin)] / SLOPE_ONE
        if not 0 <= j < n or latest.by_variable[j] != 0:
            return _FAILED
        latest.variable[e], latest.slope[e], latest.by_variable[j] = j, sign * slope, slope
        size, outside = size + abs(slope), outside + max(slope * depth[j], -slope * high[j])

    height = -16.0  # without a viable pair, any height will do
    for pair in range(first, last):
        hint += rows.hints[pair]
        if hint > len(words):
            return _FAILED
        if last - first == 1 or _is_viable(rows, node, side, pair):
            pivot, summit = words[hint - rows.hints[pair]], words[hint - 1]
            if not _is_bound(pivot):
                return _FAILED
            most = outside + _height(rows, node, latest.by_variable, side, pair, pivot, summit)
            length = rows.start[pair + 1] - rows.start[pair] + count + 8
            height = max(height, rows.reward[side, pair] + most + 2 * length * EPSILON * size)
    for e in range(begin, stop):
        latest.by_variable[latest.variable[e]] = 0.0
    latest.variable[stop], latest.variable[stop + 1] = state, n - 1
    latest.slope[stop] = latest.slope[stop + 1] = -sign
    latest.start[term + 1], latest.height[term] = stop + 2, height
    latest.size[term] = abs(height) + size + 2
    return int(hint)


@_inner
def _height(
    rows: _Rows, node: _Node, slopes: Floats, side: int, pair: int, pivot: int, summit: int
) -> float:
    """`Polytope.height`, less the most that the slopes alone can give at the successors."""
    high, depth = node.bounds[side], node.bounds[1 - side]
    above = node.above.T if side else node.above[:, :]
    begin, stop = rows.start[pair], rows.start[pair + 1]
    first, inside, has_pivot, has_summit = np.inf if begin < stop else 0.0, 0.0, False, False
    for e in range(begin, stop):
        j = rows.successor[e]
        first, has_pivot = min(first, -depth[j]), has_pivot or j == pivot
        has_summit |= j == summit and rows.masses[e, 3] > 0
        inside += max(slopes[j] * depth[j], -slopes[j] * high[j])
    if pivot == CORNERS and stop - begin <= MOST_CORNERED:
        return _true_height(rows, node, slopes, side, pair) - inside
    first = pivot / _GRID if abs(pivot) > len(high) else first
    first, last = (-depth[pivot], high[pivot]) if has_pivot else (first, first)

    height, moves = -np.inf, rows.hints[pair] > 1
    for place in range(begin, stop if moves else begin + 1):
        if moves:
            j = rows.successor[place]
            below = has_summit and j != summit and (high[j] <= -depth[summit] or above[summit, j])
            if below or rows.masses[place, 3] == 0:
                continue
        rate, at_first, at_last = rows.budget[pair], 0.0, 0.0
        for e in range(begin, stop):
            j, least, most = rows.successor[e], rows.masses[e, 1], rows.masses[e, 2]
            slope = rows.masses[e, 0] + (rows.masses[e, 3] if e == place else 0.0) - slopes[j]
            if j == pivot:
                rate += slope
                continue
            if has_pivot and above[pivot, j]:
                least = most = 0.0
            elif has_pivot and above[j, pivot]:
                least = most
            small = _top(slope + least, high[j], depth[j])
            large = _top(slope + most, high[j], depth[j])
            at_first += max(small - least * first, large - most * first)
            at_last += max(small - least * last, large - most * last)
        height = max(height, at_first + rate * first, at_last + rate * last)
    return float(height - inside)


@_inner
def _true_height(rows: _Rows, node: _Node, slopes: Floats, side: int, pair: int) -> float:
    """A convex function is highest at a corner of the node."""
    begin, stop, height = rows.start[pair], rows.start[pair + 1], -np.inf
    for corner in range(1 << stop - begin):
        plane = 0.0
        for e in range(begin, stop):
            j, low = rows.successor[e], corner >> e - begin & 1
            rows.corner[j] = -node.bounds[1 - side, j] if low else node.bounds[side, j]
            plane += slopes[j] * rows.corner[j]
        height = max(height, _worth(rows, side, pair, rows.corner) - plane)
    return height


@_inner
def _move_multipliers(latest: _Sum, terms: int, step: int, words: Ints) -> bool:
    """As the checker does for a reweigh line. Return False if that could overflow."""
    for term in range(terms):
        if max(latest.stated[term], abs(float(step)) * 2**15) > 2**61:
            return False
        if term % 4 == 0:
            digits = words[term // 4]
        steps = (digits & 0x7FFF) - (digits & 0x8000)
        digits = (digits >> 16) + (steps < 0)
        latest.multiplier[term] = max(latest.stated[term] + steps * step, 0)
    return True


@_inner
def _add_up(latest: _Sum, terms: int) -> None:
    n, weights, constant, size = len(latest.by_variable), latest.weights, 0.0, 0.0
    for j in range(n):
        weights[j] = 0.0
    for term in range(terms):
        multiplier = latest.multiplier[term]
        constant += multiplier * latest.height[term]
        size += multiplier * latest.size[term]
        for e in range(latest.start[term], latest.start[term + 1] if multiplier else 0):
            weights[latest.variable[e]] += multiplier * latest.slope[e]
    weights[n] = constant + (1.02 * terms + 0.51 * n + 8) * EPSILON * size
