"""A node, and narrowing it by propagation and by its linear relaxation in turn."""

import math
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from uccrl_opt import Request
from uccrl_opt._base.arrays import Bools, Floats, Ints
from uccrl_opt.model.proof import Line

from ..common.reasons import TIME_LIMIT, Stopped
from . import relaxation
from .arrays import Constraints, Relaxation
from .propagation import Agenda, propagate
from .relaxation import Effort
from .sums import Sums, conclude

# The shares of a width that a forward and a backward step of propagation must gain. A cut is only
# as tight as the bounds that forward sweeps give, and those are cheap to check.
_SHARES, _TRIAL_SHARES = (0.001, 0.02), (0.02, 0.1)
_BY_SUM = 0.05, 0.02  # the shares that a sum must gain: of the range of h, and of that of g
_AGAIN = 0.985  # a node is narrowed again if its gap has fallen below this share
_CHUNK = 5 * 10**8  # entries updated between two looks at the clock and at Ctrl-C
# The cuts that matter enter first, so a little effort shows most of what a split gains.
_FULL, _TRIAL = Effort(0, 8), Effort(relaxation.MOST_PENDING, 4)
_FULL_COST = 5  # of a full solve, in trials

THIN = 1e-11  # no width below this is cut

Models = tuple[tuple[Any, Constraints], ...]  # the sets and constraints, as given and widened


@dataclass(eq=False)
class Node:
    ends: Floats
    viable: Bools  # the rows that are allowed, less some that are known to fail
    lines: list[Ints]  # what the proof has to say between the last split and these bounds
    orders: tuple[tuple[int, int], ...] = ()  # each (i, j) with h(i) ≥ h(j)
    widened: bool = False  # it is searched with a slightly larger span bound
    empty: bool = False  # it has no solution, and its lines end with a leaf
    basis: list[Floats | Ints] | None = None  # where its next solve starts
    path: str = ""  # from the root: 0 for each first half, and 1 for each second
    point: Floats = field(init=False)  # the optimum of its relaxation
    gap: float = math.inf  # how far the objective there lies above the least gain
    miss: float = field(init=False)  # the most by which it misses a constraint
    lacks: Floats = field(init=False)  # by how much it misses each, with the margin
    duals: Floats = field(init=False)  # of each constraint there

    def part(self, *line: int) -> "Node":
        lines: list[Ints] = [np.array(line, np.int64)]
        ends, viable = self.ends.copy(), self.viable.copy()
        return Node(ends, viable, lines, self.orders, self.widened, basis=self.basis)

    def close(self, *line: int) -> None:
        self.lines.append(np.array(line, np.int64))
        self.empty = True

    def choose(self, pair: int, rows: list[int]) -> "Halves":
        """The part where this pair, among the `rows` of its state, attains U h, and the rest."""
        chosen, others = self.part(Line.CHOOSE, pair), self.part()
        chosen.viable[rows] = False
        chosen.viable[pair], others.viable[pair] = True, False
        return chosen, others

    def order(self, i: int, j: int) -> "Halves":
        """The parts with h(i) ≥ h(j) and with h(j) ≥ h(i)."""
        first, second = self.part(Line.ORDER, i, j), self.part()
        first.orders, second.orders = (*self.orders, (i, j)), (*self.orders, (j, i))
        return first, second

    @property
    def top(self) -> float:
        """The bound on its gain that the lines so far prove."""
        return float(self.ends[len(self.ends) // 2 - 1])

    @property
    def reach(self) -> float:
        """The relaxation's bound on its gain; inf until one has been solved."""
        return self.gap - float(self.ends[-1])

    @property
    def widths(self) -> Floats:
        n = len(self.ends) // 2
        return self.ends[:n] + self.ends[n:]

    @property
    def weights(self) -> Floats:
        """A guess at how far the objective would fall if each constraint were met.

        One without a price may get one later, so each also counts in proportion to the gap.
        """
        return self.lacks * (self.duals + 2 * max(self.gap, 1e-9))


Halves = tuple[Node, Node]


class Narrower:
    """It has its own copy of whatever the kernels write to, so two can work at the same time."""

    def __init__(
        self, models: Models, typical: Floats, n: int, worth: float, request: Request
    ) -> None:
        self._models, self._n, self._request = deepcopy(models), n, request
        model = models[0][1]
        rows = np.repeat(np.arange(len(model.base)), np.diff(model.start))
        self._entries = model.end.astype(int) % n, rows, model.owners, np.tile(typical, 2)
        self._program = lp = relaxation.new_relaxation(model, n, worth)
        self._agenda, self._sums = Agenda.of(model, n), Sums.of(model, lp)
        self._steps = np.zeros(400 * n + 4000, np.int64)
        longest = 3 * lp.end.size + lp.hints.size + n * (n + 40) + 100
        self._log = np.zeros(longest, np.int64)
        self.count = self.effort = 0  # of nodes and trials, and of their cost in trials
        self.halted = False  # another thread may set it

    def narrow(self, node: Node, least_gap: float = -math.inf) -> None:
        """Propagate, solve the relaxation and write sums while the gap shrinks, to `least_gap`."""
        lp, last, shares = self._program, math.inf, np.repeat(_BY_SUM, [self._n - 1, 1])
        if node.basis is None:
            relaxation.restart(lp)
        else:
            _copy(node.basis, relaxation.basis(lp))
        while self._relax(node) and least_gap < node.gap < _AGAIN * last:
            last, order = node.gap, np.argsort(-self.blame(node), kind="stable")
            if not self._conclude(node, shares, order) or node.empty:
                break
        node.basis = None if node.empty else [each.copy() for each in relaxation.basis(lp)]

    def estimate(self, half: Node, parent: Node, changed: int) -> Floats | None:
        """Set the gap of a half to a quick upper bound, and return its widths; None if it is empty.

        The constraint `changed` has lost rows, if it is not negative. Nothing is written.
        """
        assert parent.basis is not None
        trial = half.part()
        if self._propagate(trial, parent.ends, changed, _TRIAL_SHARES):
            return None
        moved = trial.widths != parent.widths
        moved[[*chain(*half.orders[len(parent.orders) :])]] = True
        if changed >= 0:
            moved[self._models[0][1].own[changed] % self._n] = True
        lp = self._program._replace(
            inverse=np.asarray(parent.basis[0]), moved=np.append(moved, moved)
        )
        _copy(parent.basis[1:], relaxation.basis(lp)[1:])
        lp.futile[:] = 0.9 * parent.lacks  # the parent has tried to cut those off
        if changed >= 0:
            lp.futile[changed] = 0.0
        status = self._solve(lp, trial, _TRIAL)
        if status == relaxation.EMPTY:
            return None
        half.gap = parent.gap if status == relaxation.LOST else relaxation.gap(lp, trial.ends)
        return trial.widths

    def blame(self, node: Node) -> Floats:
        """Share out the weight of each constraint among the successors that make it lack."""
        n, widths, room = self._n, node.widths, node.ends - node.point
        variable, row, owner, typical = self._entries
        inside = room[:n] * room[n:] / np.maximum(widths, THIN)  # a cut is exact at a corner
        doubt = ((inside + 0.01 * widths) * (widths > THIN))[variable] * typical * node.viable[row]
        shares = node.weights / (np.bincount(owner, doubt, len(node.lacks)) + 1e-300)
        return np.asarray(np.bincount(variable, shares[owner] * doubt, n), float)

    def _relax(self, node: Node) -> bool:
        """Propagate and solve the relaxation, and return whether that has an optimum."""
        (sets, model), lp, n, ends = self._models[node.widened], self._program, self._n, node.ends
        node.empty = self._propagate(node, np.full(2 * n, np.inf), -1, _SHARES)
        node.lines.append(self._steps[1 : self._steps[0]].copy())
        if node.empty:
            return False

        if (status := self._solve_fully(node)) == relaxation.LOST:
            relaxation.restart(lp)
            status = self._solve_fully(node)
        if status == relaxation.EMPTY:
            self._conclude(node, np.ones(n), np.arange(0))
        node.point = np.fmax(np.fmin(lp.point[: 2 * n], ends), -np.append(ends[n:], ends[:n]))
        if node.empty:
            return False
        if status != relaxation.SOLVED:  # rounding has left it undecided, so any point has to do
            relaxation.restart(lp)
            lp.point[:] = np.append(node.point, [0, 0])
        relaxation.appraise(sets, model, lp, node.viable)
        node.gap, node.lacks, node.duals = relaxation.gap(lp, ends), lp.lack.copy(), lp.price.copy()
        node.miss = max(lp.lack[: n - 1].max(), lp.lack[n - 1 :].max() - lp.point[2 * n])
        return status == relaxation.SOLVED

    def _propagate(
        self, node: Node, seen: Floats, changed: int, shares: tuple[float, float]
    ) -> bool:
        self._require_time()
        self.count, self.effort = self.count + 1, self.effort + 1
        (sets, model), log = self._models[node.widened], self._steps
        log[0] = 1
        return propagate(
            sets, model, self._agenda, node.ends, node.viable, seen, changed, *shares, log
        )

    def _conclude(self, node: Node, shares: Floats, order: Ints) -> bool:
        """Write the sums that take these shares off the widths. Return whether there are any."""
        log = self._log
        log[0] = 1
        node.empty = conclude(self._program, self._sums, node.ends, shares, order, log)
        node.lines.append(log[1 : log[0]].copy())
        return bool(log[0] > 1)

    def _solve_fully(self, node: Node) -> int:
        """A solve that goes on too long is `LOST`."""
        lp, most = self._program, 50 * self._n
        effort = _FULL._replace(pivots=min(most, _CHUNK // self._n**2))
        lp.futile[:], self.effort = 0.0, self.effort + _FULL_COST
        for _ in range(most // effort.pivots):
            status = self._solve(lp, node, effort)
            if status == relaxation.EMPTY:
                return status
            relaxation.fold(lp)
            if status != relaxation.PAUSED:
                return status
            self._require_time()
        return relaxation.LOST

    def _solve(self, lp: Relaxation, node: Node, effort: Effort) -> int:
        sets, model = self._models[node.widened]
        orders = np.array(node.orders, np.int64).reshape(-1, 2)
        lp.above[orders[:, 0], orders[:, 1]] = True
        status = relaxation.solve(sets, model, lp, node.ends, node.viable, orders, effort)
        lp.above[orders[:, 0], orders[:, 1]] = False
        return status

    def _require_time(self) -> None:
        if self.halted or not self._request.time_left():
            raise Stopped(TIME_LIMIT)


def _copy(sources: list[Floats | Ints], targets: list[Floats | Ints]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target[:] = source
