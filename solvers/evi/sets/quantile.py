"""The successor at which the mass `movable`, taken from the lowest values of a row, runs out."""

from typing import Any

import numpy as np

from uccrl_opt._base.arrays import Floats
from uccrl_opt._base.kernels import kernel

from ..arrays import LEAN, Indices, Rows, Work


@kernel(**LEAN)
def find_pivot(rows: Rows, bias: Floats, pair: Any, threshold: float, top: float) -> Any:
    """Walk from `threshold` to the quantile; after three steps, bisect."""
    entries = range(rows.starts[pair], rows.starts[pair + np.uint32(1)])
    movable, low, high = rows.movable[pair], bias[-1], top
    steps = 3 if threshold == low and len(entries) > 32 else 0  # a long row's first pivot is far up
    while True:
        below = through = 0.0
        previous, following = -np.inf, np.inf
        for entry in entries:
            value, mass = bias[rows.successors[entry]], rows.mass[entry]
            below += mass if value < threshold else 0.0
            through += mass if value <= threshold else 0.0
            # A comparison that served two choices would be compiled to a branch.
            previous = max(previous, value if value - threshold < 0 else -np.inf)
            following = min(following, value if value - threshold > 0 else np.inf)
        steps += 1
        if below > movable:
            high = previous
            threshold = high if steps <= 3 else (low + high) / 2
        elif through < movable and following < np.inf:
            low = following
            threshold = low if steps <= 3 else (low + high) / 2
        else:
            break
    if through == below:  # no mass lies at the threshold, so the successor on either side will do
        threshold = previous if previous > -np.inf else following
    pivot = rows.successors[rows.starts[pair]]
    for entry in entries:
        successor = rows.successors[entry]
        pivot = successor if bias[successor] == threshold else pivot
    return pivot


@kernel(**LEAN)
def trimmed(rows: Rows, work: Work, pair: Any, columns: Indices, mass: Floats, used: int) -> int:
    """Write out every entry of the row, with what is left of it above the pivot."""
    entries, threshold = (
        range(rows.starts[pair], rows.starts[pair + 1]),
        work.seen[work.pivots[pair]],
    )
    below = tied = 0.0
    for entry in entries:
        value = work.seen[rows.successors[entry]]
        below += rows.mass[entry] * (value < threshold)
        tied += rows.mass[entry] * (value == threshold)
    kept = max(1 - (rows.movable[pair] - below) / tied, 0.0) if tied else 0.0
    for entry in entries:
        value = work.seen[rows.successors[entry]]
        columns[used] = rows.successors[entry]
        mass[used] = rows.mass[entry] * (kept if value == threshold else 1.0 * (value > threshold))
        used += 1
    return used
