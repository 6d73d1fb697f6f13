"""What the compiled sweeps read and write."""

from typing import Any, NamedTuple

import numpy as np

from uccrl_opt._base.arrays import Floats

Indices = Any  # unsigned, which spares numba the test for negative indices
signed: Any = np.int64  # for an index that enters arithmetic

# Slots of Work.scalars.
SPAN_BOUND, TOP, DRIFT, LOWER, UPPER, CAP, STEP_SIZE, ERROR, LOOSENESS, SLACK = range(10)

# The kernels allocate nothing, so they run without reference counting. No value is ever NaN, and
# saying so turns each min and max into one instruction.
LEAN: dict[str, Any] = {"_nrt": False, "fastmath": {"nnan", "nsz"}}


class Rows(NamedTuple):
    """Each kind of set gives `mass` and `movable` its own meaning."""

    first: Indices
    starts: Indices
    successors: Indices
    mass: Floats
    rewards: Floats
    movable: Floats
    largest_best: float  # no action that can win pays more, or less by over twice the span
    rounding: float  # the relative error of one row's sum
    minimise: bool  # take the worst action: this is T⁻ seen in a mirror
    sign: float  # −1 takes each pair's worst row, as the best one for −h and negated `rewards`
    sets: Any  # the further arrays of the kind of set, whose type selects its kernels


class Work(NamedTuple):
    bias: Floats  # one extra entry, above no other, is the pivot of a row not yet read
    seen: Floats  # likewise sign·h, for which rows are chosen; the same array if the sign is 1
    residual: Floats  # U h − h
    greedy: Indices
    pivots: Indices
    ceilings: Floats
    order: Indices  # the states by `seen`, kept only when rows are dense
    scalars: Floats

    @classmethod
    def unread(cls, rows: Rows, span_bound: float, dense: bool) -> "Work":
        n, count = len(rows.first) - 1, len(rows.rewards)
        bias = np.zeros(n + 1)
        return cls(
            bias,
            bias if rows.sign > 0 else np.zeros(n + 1),
            np.empty(n),
            rows.first[:-1].copy(),
            np.full(count, n, np.uint32),
            np.full(count, np.inf),
            np.arange(n if dense else 0, dtype=np.uint32),
            np.array([span_bound, 0, 0, 0, 0, 0, 1.0, rows.rounding, 0, 0]),
        )


class System(NamedTuple):
    """A chain's linear system. Row s reads leak_s·x_s + Σ_j mass_sj·(x_s − x_j), with j ≠ s."""

    starts: Indices
    ends: Indices  # the next row's start, or the row's own where the chain stops
    columns: Indices
    mass: Floats
    leak: Floats
