"""Boxes on their listed successors. With capacities e = high − low and the budget f = 1 − Σ low,

    max_p p·v  ≤  low·v + f·t + Σ_j e_j·(v_j − t)⁺        for any threshold t.

It is an equality if the capacities below t add up to Σ e − f, the part that stays unused. So with e
as `mass` and that part as `movable`, the pivot is found and kept as for a ball.
"""

from typing import Any, NamedTuple

import numpy as np

from uccrl_opt._base.arrays import Floats, frozen
from uccrl_opt.model.sets import Box

from ..arrays import Indices, Rows, Work
from .quantile import find_pivot, trimmed


class Arrays(NamedTuple):
    low: Floats
    budget: Floats


def arrays(box: Box) -> tuple[Floats, Floats, Arrays]:
    capacities = frozen(box.listed.data - box.low)
    spare = frozen(np.maximum(box.totals(capacities) - box.movable, 0.0))
    return capacities, spare, Arrays(box.low, box.movable)


def error(longest_row: int, states: int) -> float:
    """The capacities of a row of k entries can add up to k."""
    return 4.0 * (longest_row + 4)


def best(rows: Rows, work: Work, pair: Any, own: float, top: float, to_beat: float) -> float:
    seen, spare, checked = work.seen, rows.movable[pair], False
    if top == seen[-1]:
        return float(rows.rewards[pair] + (top - own))
    # A box's pivot is seldom near the bottom, so a row that has none yet starts from the middle.
    guessed = work.pivots[pair] == len(seen) - 1 and spare > 0
    threshold = (seen[-1] + top) / 2 if guessed else seen[work.pivots[pair]]
    while True:
        total = below = through = 0.0
        for entry in range(rows.starts[pair], rows.starts[pair + np.uint32(1)]):
            value, extra = seen[rows.successors[entry]], rows.mass[entry]
            total += rows.sets.low[entry] * (value - own) + extra * max(value - threshold, 0.0)
            below += extra if value < threshold else 0.0
            through += extra if value <= threshold else 0.0
        bound = rows.rewards[pair] + rows.sets.budget[pair] * (threshold - own) + total
        if checked or bound <= to_beat or (below <= spare <= through and not guessed):
            return float(bound)
        work.pivots[pair], checked = find_pivot(rows, seen, pair, threshold, top), True
        threshold = seen[work.pivots[pair]]


def row(
    rows: Rows, work: Work, pair: Any, summit: int, columns: Indices, mass: Floats, used: int
) -> int:
    end = trimmed(rows, work, pair, columns, mass, used)
    for place in range(end - used):
        mass[used + place] += rows.sets.low[rows.starts[pair] + place]
    return end
