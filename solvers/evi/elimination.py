"""Sparse Gaussian elimination for Markov chains, in the manner of Grassmann, Taksar and Heyman.

Each row is kept as its off-diagonal mass and its *leak*, the excess of the diagonal over that mass.
Elimination then only adds non-negative numbers, so it needs no pivoting and keeps its relative
accuracy with probabilities of 1e-13. Unlike SuperLU, it can be stopped after any row, and the cost
of its order is known before any work is done.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from uccrl_opt._base.arrays import Bools, Floats, Ints
from uccrl_opt._base.kernels import kernel

from .arrays import Indices, System

_MOST_OPERATIONS = 1e11  # a minute or two, and some gigabytes
_CHUNK = 3 * 10**8  # operations between two looks at the clock and at Ctrl-C
_TINY = 1e-150  # keeps an entry that is in use from being 0, and its products from turning denormal
_PLACED = -1


class Ordering(NamedTuple):
    states: Indices
    operations: float  # infinite once past the limit, and then there is no order
    entries: float


def nested_dissection(system: System) -> Ordering:
    """An order of elimination with little fill, and an estimate of what it costs.

    Trees are peeled from their leaves, and states with very many neighbours come last. In between,
    a level of a breadth-first search comes after the parts into which it cuts the graph.
    """
    states, cost = np.empty(len(system.leak), np.uint32), np.zeros(2)
    _order(system, states, cost)
    return Ordering(states, cost[0] if cost[0] <= _MOST_OPERATIONS else np.inf, cost[1])


class _Triangles(NamedTuple):
    """Row i has L in starts[i]:middles[i], and then U divided by the diagonal."""

    states: Indices
    starts: Indices
    middles: Indices
    columns: Indices
    mass: Floats
    diagonal: Floats
    leak: Floats
    joined: Bools  # U has the columns of the row before, less this row's own: a supernode


class Factors:
    """The inverse of a system. `tick` is called now and then, and may raise to stop the work."""

    def __init__(self, system: System, ordering: Ordering, tick: Callable[[], None]) -> None:
        n = len(system.leak)
        room = int(ordering.entries) + 2 * n
        starts, middles = np.zeros((2, n + 1), np.int64)
        columns, mass, joined = np.empty(room, np.uint32), np.empty(room), np.zeros(n + 1, bool)
        diagonal, leak = np.empty((2, n))
        lu = _Triangles(ordering.states, starts, middles, columns, mass, diagonal, leak, joined)
        position = np.empty(n, np.uint32)
        position[ordering.states] = np.arange(n)
        earlier, later = np.empty((2, n), np.uint32)
        row = _Row(np.zeros(n), earlier, later, np.zeros(2, np.int64), np.empty(n))
        done = 0
        while (done := _eliminate(system, position, lu, row, done)) < n:
            tick()
            if starts[done] + n > room:
                room += room // 2
                lu = lu._replace(columns=np.resize(lu.columns, room), mass=np.resize(lu.mass, room))
        self._lu, self.entries = lu, int(starts[n])

    def __call__(self, right: Floats) -> Floats:
        values = np.empty(len(right))
        _substitute(self._lu, right, np.empty(len(right)), values)
        return values


class _Row(NamedTuple):
    """The row in hand."""

    mass: Floats  # by position
    earlier: Indices  # a heap of its columns before the diagonal
    later: Indices  # and those after it
    counts: Ints  # of the two
    dense: Floats


@kernel(_nrt=False, forceinline=True)
def _push(row: _Row, column: Any) -> None:
    place = row.counts[0]
    row.counts[0] += 1
    while place and row.earlier[(place - 1) >> 1] > column:
        row.earlier[place] = row.earlier[(place - 1) >> 1]
        place = (place - 1) >> 1
    row.earlier[place] = column


@kernel(_nrt=False, forceinline=True)
def _pop(row: _Row) -> int:
    row.counts[0] -= 1
    heap, size = row.earlier, row.counts[0]
    least, moving, place = np.int64(heap[0]), heap[size], 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= moving:
            break
        heap[place], place = heap[child], child
    heap[place] = moving
    return int(least)


@kernel(_nrt=False, forceinline=True)
def _add(row: _Row, number: int, column: Any, mass: float) -> None:
    if row.mass[column] == 0 and column < number:
        _push(row, column)
    elif row.mass[column] == 0:
        row.later[row.counts[1]] = column
        row.counts[1] += 1
    row.mass[column] += mass + _TINY


@kernel(_nrt=False, forceinline=True)
def _add_supernode(lu: _Triangles, row: _Row, number: int, first: int, last: int, used: int) -> int:
    """Eliminate columns `first` to `last`, whose rows have one pattern and so add up densely."""
    size, tail = last + 1 - first, lu.columns[lu.middles[last] : lu.starts[last + 1]]
    for place in range(size + len(tail)):
        row.dense[place] = row.mass[first + place] if place < size else 0.0
    for other in range(first, last + 1):
        weight = max(row.dense[other - first], _TINY)
        lu.columns[used], lu.mass[used], row.mass[other] = other, weight, 0.0
        used += 1
        lu.leak[number] += weight * lu.leak[other]
        upper = lu.mass[lu.middles[other] : lu.starts[other + 1]]
        total = row.dense[other - first + 1 :]
        for place in range(len(upper)):
            total[place] += weight * upper[place]
    for place in range(len(tail)):
        _add(row, number, tail[place], row.dense[size + place])
    return (size + 4) * (len(tail) + size + 4)


@kernel(_nrt=False)
def _eliminate(system: System, position: Indices, lu: _Triangles, row: _Row, begin: int) -> int:
    """Finish rows from `begin` on, while work and room last; return the next one."""
    n, spent, starts, middles, columns = len(position), 0, lu.starts, lu.middles, lu.columns
    for number in range(begin, n):
        used, state, last = starts[number], lu.states[number], -1
        if spent > _CHUNK or used + n > len(columns):
            return number
        lu.leak[number], row.counts[1] = system.leak[state], 0
        row.mass[number] = 1.0  # mass that comes back to this state drops out
        for entry in range(system.starts[state], system.ends[state]):
            _add(row, number, position[system.columns[entry]], system.mass[entry])
        while row.counts[0]:
            first = _pop(row)
            if first > last:
                last = first
                while lu.joined[last + 1]:
                    last += 1
                spent += _add_supernode(lu, row, number, first, last, used)
                used += last + 1 - first
        count, diagonal, row.mass[number] = row.counts[1], lu.leak[number], 0.0
        if last == number - 1 >= 0 and starts[number] - middles[last] == count + 1:
            lu.joined[number] = columns[middles[last]] == number
        joined = lu.joined[number]
        for place in range(0 if joined else count):  # to sort them
            _push(row, row.later[place])
        for place in range(count):
            columns[used + place] = columns[middles[last] + place + 1] if joined else _pop(row)
            diagonal += row.mass[columns[used + place]]
        for entry in range(used, used + count):
            lu.mass[entry] = row.mass[columns[entry]] / diagonal + _TINY
            row.mass[columns[entry]] = 0.0
        middles[number], starts[number + 1] = used, used + count
        lu.diagonal[number], lu.leak[number] = diagonal, lu.leak[number] / diagonal
    return n


@kernel(_nrt=False)
def _substitute(lu: _Triangles, right: Floats, ordered: Floats, values: Floats) -> None:
    for row in range(len(right)):
        total = right[lu.states[row]]
        for entry in range(np.uint64(lu.starts[row]), np.uint64(lu.middles[row])):
            total += lu.mass[entry] * ordered[lu.columns[entry]]
        ordered[row] = total / lu.diagonal[row]
    for row in range(len(right) - 1, -1, -1):
        total = ordered[row]
        for entry in range(np.uint64(lu.middles[row]), np.uint64(lu.starts[row + 1])):
            total += lu.mass[entry] * ordered[lu.columns[entry]]
        ordered[row] = values[lu.states[row]] = total


class _Graph(NamedTuple):
    starts: Indices
    ends: Indices
    links: Indices


@kernel()
def _undirected(system: System) -> _Graph:
    """Each state's neighbours in either direction, once each."""
    n = len(system.leak)
    starts, ends = np.zeros(n, np.uint32), np.zeros(n, np.uint32)
    for state in range(n):
        for entry in range(system.starts[state], system.ends[state]):
            ends[state] += 1
            ends[system.columns[entry]] += 1
    size = 0
    for state in range(n):
        starts[state] = size
        size, ends[state] = size + ends[state], size
    links, last_seen = np.empty(size, np.uint32), np.zeros(n, np.uint32)
    for state in range(n):
        for entry in range(system.starts[state], system.ends[state]):
            other = system.columns[entry]
            links[ends[state]], links[ends[other]] = other, state
            ends[state] += 1
            ends[other] += 1
    for state in range(n):
        end, ends[state] = ends[state], starts[state]
        for link in range(starts[state], end):
            if last_seen[links[link]] != state + 1:
                last_seen[links[link]], links[ends[state]] = state + 1, links[link]
                ends[state] += 1
    return _Graph(starts, ends, links)


@kernel(_nrt=False)
def _peel(graph: _Graph, seen: Ints, degree: Ints, states: Indices) -> int:
    """Put first the states that have one neighbour left, which cause no fill; count them."""
    size = 0
    for state in range(len(seen)):
        degree[state] = 0
        for link in range(graph.starts[state], graph.ends[state]):
            degree[state] += seen[graph.links[link]] == 0
        if degree[state] <= 1 and seen[state] == 0:
            states[size], size = state, size + 1
    place = 0
    while place < size:
        state, place = states[place], place + 1
        seen[state] = _PLACED
        for link in range(graph.starts[state], graph.ends[state]):
            other = graph.links[link]
            degree[other] -= 1
            if degree[other] == 1 and seen[other] == 0:
                states[size], size = other, size + 1
    for place in range(size):  # they border on nothing any more
        seen[states[place]] = 2**31 - 1
    return size


@kernel(_nrt=False)
def _search(
    graph: _Graph, root: Any, seen: Ints, stamp: int, queue: Indices, levels: Ints
) -> tuple[int, int]:
    """Queue the part around `root`; return its number of levels and of neighbours outside it."""
    queue[0], seen[root], levels[0], levels[1] = root, stamp, 0, 1
    depth, size, border = 0, 1, 0
    while levels[depth] < size:
        for place in range(levels[depth], levels[depth + 1]):
            for link in range(graph.starts[queue[place]], graph.ends[queue[place]]):
                other = graph.links[link]
                if seen[other] < 0:  # already in a separator
                    border += seen[other] != -stamp
                    seen[other] = -stamp
                elif seen[other] < stamp:
                    seen[other], queue[np.uint32(size)] = stamp, other
                    size += 1
        depth += 1
        levels[depth + 1] = size
    return depth, border


@kernel()
def _order(system: System, states: Indices, cost: Floats) -> None:
    graph, n = _undirected(system), len(states)
    seen, queue, levels = np.zeros(n, np.int32), np.empty(n, np.uint32), np.empty(n + 2, np.int64)
    free, stamp, usual = n, 1, len(graph.links) / n
    for state in range(n):
        if graph.ends[state] - graph.starts[state] > 3 * usual + 16:
            free -= 1
            states[free], seen[state] = state, _PLACED
    cost[0], cost[1] = float(n - free) ** 3, float(n - free) ** 2
    cost[1] += 4 * _peel(graph, seen, levels, states)
    roots = [np.uint32(state) for state in range(n) if seen[state] == 0]
    while roots and cost[0] <= _MOST_OPERATIONS:
        root = roots.pop()
        if seen[root] < 0:
            continue
        for _ in range(2):  # the second search starts from a far end
            stamp += 1
            depth, border = _search(graph, root, seen, stamp, queue, levels)
            size = levels[depth]
            root = queue[size - 1]
            if size <= 8:
                break
        begin, end, least, widest = 0, size, np.inf, 0
        for level in range(depth):
            before, after = levels[level], size - levels[level + 1]
            width = size - before - after
            widest = max(widest, width)
            # Cutting slivers off a random graph would take quadratic time.
            if 8 * max(before, after) <= 7 * size and width < least * (before + 1) * (after + 1):
                begin, end, least = before, before + width, width / (before + 1) / (after + 1)
        front = border + (end - begin) / 2
        if size <= 8 or (widest <= 2 * usual and border <= widest):  # a band needs no cut
            begin, end, front = 0, size, border + widest
        cost[0] += (end - begin) * front**2
        cost[1] += 2.0 * (end - begin) * front
        for place in range(begin, end):
            free -= 1
            states[free], seen[queue[place]] = queue[place], _PLACED
        if end - begin < size:
            roots.append(queue[0])
            for place in range(end, min(size, end + widest)):
                roots.append(queue[place])
