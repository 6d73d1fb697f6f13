"""From a problem and its sets' rows to the constraints that the kernels read."""

from fractions import Fraction

import numpy as np

from uccrl_opt import PlanningProblem
from uccrl_opt._base.arrays import EPSILON
from uccrl_opt.model.exact import exact_rewards

from .arrays import Constraints, SetRows
from .envelope import are_short


def constraints_of(
    problem: PlanningProblem, rows: SetRows, origin: float, unit: float
) -> Constraints:
    """Gains are counted from `origin`."""
    pairs, states = problem.pairs, problem.n_states
    n, count = states + 1, len(pairs.state)
    lengths = np.tile(np.diff(rows.capacities.indptr), 2)
    successors = rows.capacities.indices.astype(np.int64)
    end = np.append(successors, successors + n)
    first = np.append(pairs.first, count + 1 + np.arange(count))
    own = np.append(np.arange(states), pairs.state + n)
    # As typed: a float with a large offset is further from its reward than `pad` allows.
    low, high = (np.array(exact_rewards(problem), dtype=object) - Fraction(origin)).astype(float).T
    base = np.append(high + rows.at_top * problem.span_bound, -low)
    size = max((rows.budget + rows.spare + 3 * rows.curved).max(), 1.0)  # of the terms of a row
    return Constraints(
        own=own,
        first=first,
        start=np.append(0, np.cumsum(lengths)).astype(np.uint32),  # unsigned indices are faster
        end=end.astype(np.uint32),
        mass=np.tile(rows.capacities.data, 2),
        base=np.maximum(np.minimum(base, 8 * unit), -8 * unit) / unit,  # beyond, all is decided
        budget=np.tile(rows.budget, 2),
        spare=np.tile(rows.spare, 2),
        hint=np.append(0, np.cumsum(np.tile(rows.hints, 2))),
        short=are_short(lengths, np.tile(rows.curved, 2), first),
        pad=float(16 * (lengths.max() + 4) * size * EPSILON),
    )
