"""What the kernels read and write, numbered as in docs/theory/strict-proofs.md.

With n = S + 1, end j < n is h(j), or g for j = S, and end n + j is its negative. A node of the
search has an upper bound on each end. Rows 0 to K−1 are the pairs at their best, over the first n
ends, and rows K to 2K−1 are the pairs at their worst, over the others. So each constraint reads

    y(g) + y(s) ≤ base + (the best mean of y that the set allows), for one of its rows.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from uccrl_opt._base.arrays import Bools, Floats, Ints


class SetRows(NamedTuple):
    """What a kind of set says of each pair."""

    capacities: sparse.csr_array  # the successors, and how much of the budget each can take
    budget: Floats
    spare: Floats  # the room that stays empty
    at_top: Floats  # the mass that is counted at H or at 0
    at_summit: Floats  # the mass that goes to the best successor
    typical: Floats  # some plausible row, by entry; only splitting reads it
    curved: Bools  # no order of the successors makes the row linear
    hints: Ints  # the words that the row takes in a sum
    sets: Any  # further arrays, whose type selects the kernels


class Constraints(NamedTuple):
    """Every bound on h and g is at most 1 in size, in the units used here."""

    own: Ints  # each constraint's end y(s)
    first: Ints  # its rows are first[c]:first[c + 1]
    start: Ints  # the entries of row r are start[r]:start[r + 1]
    end: Ints  # of each entry; propagation reorders a row's entries
    mass: Floats  # the entry's room
    base: Floats
    budget: Floats
    spare: Floats
    hint: Ints  # the hints of all rows, one after another, have row r's at hint[r]:hint[r + 1]
    short: Bools  # the constraints that can have an envelope
    pad: float  # above the rounding error of a row's value

    @property
    def hints(self) -> Ints:
        """How many each constraint has."""
        return self.hint[self.first[1:]] - self.hint[self.first[:-1]]

    @property
    def owners(self) -> Ints:
        """The constraint that each entry belongs to."""
        return np.repeat(np.arange(len(self.own)), np.diff(self.start[self.first]))


class Cut(NamedTuple):
    """What a row's kernels need of a `Relaxation`: each further array slows compiling."""

    point: Floats
    above: Bools
    by_end: Floats
    by_entry: Floats


class Corners(NamedTuple):
    """Scratch arrays for the small linear program of an envelope."""

    point: Floats
    values: Floats  # of each row of the constraint, at each corner
    sums: Floats  # of some numbers, over each corner's low entries
    inverse: Floats  # by column
    shares: Floats
    duals: Floats
    column: Floats
    place: Ints  # each end's inequality, left at zero


class Relaxation(NamedTuple):
    """Cuts `height + Σ slope·end ≥ 0`. The first n + 1 are the basis, and the others wait."""

    inverse: Floats  # row j: how variable j moves with the height of each cut
    constraint: Ints
    size: Ints
    end: Ints
    slope: Floats
    hints: Ints
    height: Floats
    columns: Floats  # the true inverse is `inverse` − Σ column·rateᵀ, over the pending pivots
    rates: Floats
    pending: Ints  # their number
    above: Bools  # whether h(i) ≥ h(j) is known in the node at hand
    moved: Bools  # by end: whether the heights that depend on its variable are out of date
    objective: Floats
    dual: Floats
    weight: Floats  # of each cut in the sum that bounds the gain, or shows that there is none
    point: Floats  # the value of each end
    lack: Floats  # by how much the point misses each constraint
    price: Floats  # the duals of each constraint's cuts, added up
    stake: Floats  # a guess at what each unit of its lack would cost the objective
    futile: Floats  # a lack at which no new cut of the constraint would help
    saved: Floats  # the duals and the point, during pivots that will be undone
    left: Ints  # the places of those pivots
    by_end: Floats  # scratch, left at zero
    by_entry: Floats
    filled: Floats
    by_row: Floats
    corners: Corners
