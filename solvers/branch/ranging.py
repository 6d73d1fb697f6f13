"""How far an end can rise above its value at the optimum of a solved relaxation.

Let ε be the height of the optimum above the node's least gain. At any solution in the node, the
rooms s ≥ 0 of the basis's cuts have dual·s ≤ ε, and each variable lies inverse·s below its value
at the optimum. So a variable that matters to the gain cannot be far from there. Once ε is small,
this settles most actions and orders at a stroke, where each would otherwise take a split.

Both methods return the rise, and write the changes to the duals after which the cuts add up to a
proof of it.
"""

import numpy as np

from uccrl_opt._base.arrays import Floats

from .arrays import Relaxation
from .compiling import inner, signed
from .relaxation import BOUND, bound_on, exchange, gap, swap, write_bound

_PIVOTS = 12  # at most


@inner(fastmath={"contract", "reassoc"})
def by_knapsack(
    lp: Relaxation, most: Floats, changes: Floats, end: int, guess: float, gap: float
) -> float:
    """With the basis as it is, and each room at most `most`.

    The end rises by rate·s, which for any t ≥ 0 is at most t·gap + Σ most·(rate − t·dual)⁺. That
    is convex in t, and least where the cuts with rate > t·dual could just use up the gap.
    """
    n = len(lp.dual) - 1
    j, sign = (end, -1.0) if end < n else (end - n, 1.0)
    t, factor = guess / gap / 32, 32.0
    for _ in range(5):
        spent = 0.0
        for i in range(n + 1):
            spent += most[i] * lp.dual[i] * (sign * lp.inverse[j, i] > t * lp.dual[i])
        factor = np.sqrt(factor)
        t = t * factor if spent > gap else t / factor
    rise, price = t * gap, 1 / t
    for i in range(n + 1):
        rate = sign * lp.inverse[j, i]
        rise += most[i] * max(rate - t * lp.dual[i], 0.0)
        changes[i] = -min(rate * price, lp.dual[i])
    return rise


@inner(fastmath={"contract", "reassoc"})
def by_pivots(lp: Relaxation, bounds: Floats, changes: Floats, end: int, aim: float) -> float:
    """Make the end rise by `aim`, and pivot on the bounds that this breaks. All is undone after.

    A knapsack misses that other variables, which make up for this one at first, run out of range.
    """
    size, n = len(lp.dual), len(bounds) // 2
    dual, point, left = lp.saved[0], lp.saved[1], lp.left
    for i in range(size):
        dual[i], changes[i] = lp.dual[i], -lp.dual[i]
    for k in range(len(point)):
        point[k] = lp.point[k]
    entering = end + n if end < n else end - n
    height, count, ray = lp.point[entering] - aim, 0, 0.0
    while entering >= 0 and count < min(_PIVOTS, len(lp.size) - size - 1):
        write_bound(lp, size + 1 + count, signed(entering), height)
        left[count] = exchange(lp, signed(size + 1 + count))
        if left[count] < 0:  # the duals can go on for ever, and soon leave no gap
            ray = 4 * max(gap(lp, bounds), 0.0) / (lp.point[entering] - height)
            break
        count += 1
        entering = _most_exceeded(lp.point, bounds) if gap(lp, bounds) > 0 else -1
        height = bound_on(bounds, signed(max(entering, 0)))
    rise, price = np.inf, 0.0
    for i in range(size):
        weight = lp.dual[i] + ray * max(-lp.rates[count, i], 0.0)
        changes[i] += weight * (lp.constraint[i] != BOUND)
        if count and i == left[0] and lp.end[i, 0] == (end + n if end < n else end - n):
            price = weight
    if price > 0:
        rise = aim + gap(lp, bounds) * (-3 if ray else 1) / price
    for k in range(count - 1, -1, -1):
        swap(lp, left[k], signed(size + 1 + k))
    for i in range(size):
        lp.dual[i] = dual[i]
    for k in range(len(point)):
        lp.point[k] = point[k]
    lp.pending[0] = 0
    return rise


@inner()
def _most_exceeded(point: Floats, bounds: Floats) -> int:
    """The end that lies farthest above its bound, or −1. The least gain counts in the gap."""
    worst, found, last = 1e-9, signed(-1), len(bounds) - 1
    for end in range(last):
        if point[end] - bounds[end] > worst:
            worst, found = point[end] - bounds[end], end
    return last + 2 if point[last + 2] > worst else int(found)  # the margin is not negative
