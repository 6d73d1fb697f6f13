"""The current vector of a run, and the sweeps that move it."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from types import ModuleType

import numpy as np

from uccrl_opt import PlanningProblem
from uccrl_opt._base.arrays import EPSILON, Floats, frozen
from uccrl_opt._base.kernels import SMALL

from . import sweep as kernels
from .arrays import ERROR, LOOSENESS, LOWER, SPAN_BOUND, STEP_SIZE, TOP, UPPER, Rows, Work
from .sets import kind_of

_DENSE_FROM = 24  # states; shorter rows gain nothing from vector instructions


def rows_of(
    problem: PlanningProblem,
    kind: ModuleType | None = None,
    mirrored: bool = False,
    robust: bool = False,
) -> Rows:
    """For the kernels of the problem's own `kind` of set, unless another is given."""
    pairs, matrix = problem.pairs, problem.sets.listed
    mass, movable, arrays = (kind or kind_of(problem)).arrays(problem.sets)
    return Rows(
        pairs.first.view(np.uint32),
        matrix.indptr.view(np.uint32),
        matrix.indices.view(np.uint32),
        mass,
        frozen(-pairs.reward_low) if mirrored or robust else pairs.reward_high,
        movable,
        pairs.largest_best,
        4 * (pairs.longest_row + 4) * EPSILON,
        mirrored,
        -1.0 if robust else 1.0,
        arrays,
    )


class Iterate:
    """A vector h with T h − h evaluated at it.

    With `mirrored`, the operator is v ↦ −T⁻(−v), which has the same form as T.
    With `robust`, it is T with D for U.
    """

    def __init__(
        self,
        problem: PlanningProblem,
        start: Floats | None,
        threads: int,
        mirrored: bool = False,
        robust: bool = False,
    ) -> None:
        pairs, n = problem.pairs, problem.n_states
        kind = kind_of(problem)
        self.problem, self.rows = problem, rows_of(problem, kind, mirrored, robust)
        count, nonzeros = len(pairs.state), len(self.rows.mass)
        # Sums over dense rows are reordered, so no kernel that may run in Python takes that path.
        full = _DENSE_FROM <= n == pairs.longest_row and 4 * nonzeros >= n * n
        dense = self.rows.sets is None and full and nonzeros > SMALL
        self.work = Work.unread(self.rows, problem.span_bound, dense)
        self._error = kind.error(pairs.longest_row, n) if "error" in vars(kind) else 1.99
        self.work.scalars[ERROR] = self._error * self.rows.rounding
        self.work.scalars[LOOSENESS] = vars(kind).get("LOOSENESS", 0.0)
        self.bias = self.work.bias[:n]
        self.size = nonzeros + count + 8 * n + 200  # the work of one full sweep
        self.sweeps = 0
        self._threads = threads
        self.jump(self.bias if start is None else start.copy())

    @property
    def lower(self) -> float:
        return self.work.scalars.item(LOWER)

    @property
    def upper(self) -> float:
        return self.work.scalars.item(UPPER)

    @property
    def width(self) -> float:
        return self.upper - self.lower

    @property
    def span_bound(self) -> float:
        return self.work.scalars.item(SPAN_BOUND)

    @property
    def noise(self) -> float:
        """The rounding of one row's sum, which for an L1 ball is that of `lower` and `upper`."""
        rows = self.rows
        return rows.rounding * (rows.largest_best + 2 * self.work.scalars.item(TOP))

    @property
    def error(self) -> float:
        """What covers the rounding of `lower` and `upper`, and the verifier's, for any set."""
        return self._error * self.noise

    def damp(self) -> None:
        """Average from now on, which periodic chains need and fast-mixing ones do not."""
        self.work.scalars[STEP_SIZE] = 0.875

    def set_span_bound(self, bound: float, target: Floats | None = None) -> None:
        self.work.scalars[SPAN_BOUND] = bound
        self.jump(self.bias if target is None else target)

    def jump(self, target: Floats) -> None:
        self.sweeps += 1
        if self._threads == 1:
            kernels.jump(self.rows, self.work, target)
        else:
            kernels.move(self.rows, self.work, target)
            self._sweep_in_parallel()

    def advance(self, count: int, goal: float) -> None:
        """Sweep `count` times, or until the bracket is within `goal`."""
        if self._threads == 1:
            self.sweeps += kernels.iterate(self.rows, self.work, count, goal)
            return
        for _ in range(count):
            if self.width <= goal:
                return
            self.sweeps += 1
            kernels.advance(self.rows, self.work)
            self._sweep_in_parallel()

    def _sweep_in_parallel(self) -> None:
        # Plain threads that end with the sweep: unlike an OpenMP pool, they survive a fork.
        cuts = np.linspace(0, len(self.bias), self._threads + 1).astype(int).tolist()
        own, *others = pairwise(cuts)
        with ThreadPoolExecutor(len(others)) as pool:
            jobs = [pool.submit(kernels.sweep, self.rows, self.work, *part) for part in others]
            kernels.sweep(self.rows, self.work, *own)
        for job in jobs:
            job.result()
        kernels.measure(self.work)
