"""Boxes in which every unlisted state has the capacity c.

The bound of `box` then has the term c·Σ_j (v_j − t)⁺ over all states, less the listed ones' share.
That sum is kept for each t = v_j, so a row still costs only its listed entries. The states are
ranked once for a sweep. Within a Gauss-Seidel sweep the ranks go stale, and values are estimates.

A pair's pivot is the rank at which its budget runs out. If a listed state has that rank, the pivot
is likely to move with that state. Otherwise it is likely to stay, and is kept as a rank.
"""

from typing import Any, NamedTuple

import numpy as np

from uccrl_opt._base.arrays import Floats, Ints, frozen
from uccrl_opt._base.kernels import kernel
from uccrl_opt.model.sets import Box

from ..arrays import LEAN, Indices, Rows, Work, signed

_RUNS = 10  # into which the rows of policy iteration group the unlisted states,
_EXACT_UP_TO = 64  # unless there are this few states


class Arrays(NamedTuple):
    low: Floats
    cap: Floats
    runs: Ints  # the rank at which each begins, and then n
    ranked: Indices  # the states, best first
    rank: Indices  # by pivot: each state, one entry for a row not yet read, and each rank
    values: Floats  # by rank
    excess: Floats  # by rank: Σ_j (v_j − value)⁺


def arrays(box: Box) -> tuple[Floats, Floats, Arrays]:
    n = box.listed.shape[1]
    ranked = np.arange(n, dtype=np.uint32)
    rank = np.concatenate([ranked, ranked[:1], ranked])
    growing = [n * run**2 // _RUNS**2 for run in range(_RUNS + 1)]
    runs = np.array(range(n + 1) if n <= _EXACT_UP_TO else growing)
    found = Arrays(box.low, box.cap, runs, ranked, rank, *np.zeros((2, n)))
    return frozen(box.listed.data - box.low), box.movable, found


def error(longest_row: int, states: int) -> float:
    """That of a box, and that of a sum over all states."""
    return 4.0 * (longest_row + 4) + states / 4


def prepare(rows: Rows, work: Work, top: float) -> None:
    _rank(rows.sets, work.seen, top)


def best(rows: Rows, work: Work, pair: Any, own: float, top: float, to_beat: float) -> float:
    sets, budget, cap = rows.sets, rows.movable[pair], rows.sets.cap[pair]
    if top == work.seen[-1]:
        return float(rows.rewards[pair] + (top - own))
    pivot = sets.rank[work.pivots[pair]]
    checked = budget == 0.0
    while True:
        threshold = sets.values[pivot]
        forced = free = ahead = through = 0.0
        for entry in range(rows.starts[pair], rows.starts[pair + np.uint32(1)]):
            value, more = work.seen[rows.successors[entry]], rows.mass[entry] - cap
            forced += sets.low[entry] * (value - own)
            free += more * max(value - threshold, 0.0)
            ahead += more if value > threshold else 0.0
            through += more if value >= threshold else 0.0
        free += budget * (threshold - own) + cap * sets.excess[pivot]
        # Otherwise stale ranks could make the values grow from state to state.
        free = min(max(free, budget * (work.seen[-1] - own)), budget * (top - own))
        bound = rows.rewards[pair] + forced + free
        if checked or bound <= to_beat or ahead <= budget - cap * pivot <= through + cap:
            return float(bound)
        work.pivots[pair], checked = _find_pivot(rows, pair, float(pivot)), True
        pivot = sets.rank[work.pivots[pair]]


def row(
    rows: Rows, work: Work, pair: Any, summit: int, columns: Indices, mass: Floats, used: int
) -> int:
    """One state stands in for a run of unlisted ones. Rows share these, so factors stay sparse."""
    sets, left, cap = rows.sets, rows.movable[pair], rows.sets.cap[pair]
    pivot = signed(sets.rank[_find_pivot(rows, pair, float(sets.rank[work.pivots[pair]]))])
    end = used + np.searchsorted(sets.runs, pivot, side="right")
    for place in range(used, end):
        begin, beyond = sets.runs[place - used], sets.runs[place - used + 1]
        columns[place] = sets.ranked[(begin + beyond) // 2]
        mass[place] = cap * (min(beyond, pivot) - begin)
    last, left = end - 1, left - cap * pivot  # where the budget runs out, and what is left there
    for entry in range(rows.starts[pair], rows.starts[pair + 1]):
        columns[end], mass[end] = rows.successors[entry], sets.low[entry]
        rank = signed(sets.rank[rows.successors[entry]])
        if rank < pivot:
            mass[end] += rows.mass[entry]
            mass[used + np.searchsorted(sets.runs, rank, side="right") - 1] -= cap
            left -= rows.mass[entry] - cap
        elif rank == pivot:
            last = end
        end += 1
    mass[last] += left
    return int(end)


@kernel(**LEAN, forceinline=True)
def _find_pivot(rows: Rows, pair: Any, pivot: float) -> int:
    """Jump over the unlisted states towards the rank; after eight steps, bisect."""
    sets, budget, cap = rows.sets, rows.movable[pair], rows.sets.cap[pair]
    low, high, steps = 0.0, len(sets.values) - 1.0, 0
    while True:
        ahead, through, previous, following = 0.0, 0.0, low, high
        for entry in range(rows.starts[pair], rows.starts[pair + np.uint32(1)]):
            rank, more = float(sets.rank[rows.successors[entry]]), rows.mass[entry] - cap
            ahead += more if rank < pivot else 0.0
            through += more if rank <= pivot else 0.0
            previous = max(previous, rank if rank - pivot < 0 else 0.0)
            following = min(following, rank if rank - pivot > 0 else np.inf)
        left, steps = budget - cap * pivot, steps + 1
        if ahead > left and pivot > low:
            high = pivot = max(pivot - np.floor((ahead - left) / cap + 1), previous)
        elif through + cap < left and pivot < high:
            low = pivot = min(pivot + np.floor((left - through - cap) / cap + 1), following)
        elif ahead == through:
            return len(sets.values) + 1 + int(pivot)
        else:
            return int(sets.ranked[int(pivot)])
        if steps > 8:
            pivot = np.floor((low + high) / 2)


@kernel(**LEAN)
def _rank(sets: Arrays, seen: Floats, top: float) -> None:
    """By insertion: from the last order or else from buckets, and failing that in Shell's way."""
    ranked, values, n = sets.ranked, sets.values, len(sets.values)
    for place in range(n):
        values[place] = seen[ranked[place]]
    if not _insert(ranked, values, 1, 1):
        _into_buckets(sets, seen, top)
        gap = 1 if _insert(ranked, values, 1, 8) else n
        while gap > 1:
            gap = max(int(gap / 2.25), 1)
            _insert(ranked, values, gap, n)
    total = 0.0
    for place in range(n):
        total += place * (values[max(place - 1, 0)] - values[place])
        sets.rank[ranked[place]], sets.excess[place] = place, total
    sets.rank[n] = n // 2


@kernel(**LEAN)
def _into_buckets(sets: Arrays, seen: Floats, top: float) -> None:
    n = len(sets.values)
    counts, per_unit = sets.rank[: n + 1], (n - 1) / (top - seen[-1] + 1e-290)
    counts[:] = 0
    for state in range(n):
        counts[np.uint32((top - seen[state]) * per_unit) + np.uint32(1)] += 1
    for bucket in range(1, n):
        counts[bucket] += counts[bucket - 1]
    for state in range(n):
        own = np.uint32((top - seen[state]) * per_unit)
        sets.ranked[counts[own]], sets.values[counts[own]] = state, seen[state]
        counts[own] += 1


@kernel(**LEAN)
def _insert(ranked: Indices, values: Floats, gap: int, moves: int) -> bool:
    """Sort the entries that lie `gap` apart, unless that takes over so many `moves` for each."""
    left = 64 * moves
    for start in range(gap, len(values)):
        place, state, value, left = start, ranked[start], values[start], left + moves
        while place >= gap and values[place - gap] < value:
            ranked[place], values[place] = ranked[place - gap], values[place - gap]
            place -= gap
            left -= 1
        ranked[place], values[place] = state, value
        if left < 0:
            return False
    return True
