"""The best-first search of a tree of nodes, which writes the proof as it goes."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from typing import Any

import numpy as np

from uccrl_opt import PlanningProblem, Request, TooLargeError
from uccrl_opt.model.formulation import STRICT
from uccrl_opt.model.proof import GRID_BITS, MAX_BYTES, Content, Line, pack

from ..common.reasons import ROUNDING, TIME_LIMIT, Stopped
from .constraints import constraints_of
from .incumbent import Gain, Incumbent
from .nodes import Halves, Narrower, Node
from .scouting import Scout
from .sets import kind_named
from .splitting import Splitter
from .transcript import Transcript
from .workers import Round, Workers

UNSETTLED = f"{ROUNDING}: a part of the search is too narrow for floats to decide"
TOO_LONG = f"the search has ended, but its proof would take more than {MAX_BYTES >> 20} MiB"

_MET = 3e-11  # units; a point that lacks no more is a solution, as far as floats can tell
_NEAR = 1e-7  # units; floats leave a node to fractions once it comes this near to being decided
_SHARED_ENTRIES = 1000  # from here on, nodes take long enough to be shared between two threads
# Of the relaxation's margin, for each unit by which the root's gains differ: before a solution is
# known, when the question is whether there is any, and afterwards.
_WORTH = 100, 4

# Closes a node in fractions and returns None, or returns its two parts.
Settle = Callable[[Node], Halves | None]


class BranchAndBound:
    """Shows that no strict solution has a gain above `low` and up to `high`.

    It raises `low` to the incumbent's goal as that rises. Nodes are first searched with a slightly
    larger span bound, whose proof holds for H too. So the search finds out, at no extra cost,
    whether the optimum may jump just above H.
    """

    def __init__(self, best: Incumbent, low: Gain, high: Gain) -> None:
        problem, self.best, self.low, self.high = best.problem, best, low, high
        self.origin, self._margin = problem.scale.offset, best.request.span_tolerance(problem)
        wider = problem.replace(span_bound=problem.span_bound + self._margin)
        reach = max(abs(low - self.origin), abs(high - self.origin)) + self._margin
        self.exponent = math.frexp(max(wider.span_bound, reach))[1]
        self.unit, self.n = math.ldexp(1.0, self.exponent), problem.n_states + 1

        rows, wide = (
            kind_named(problem.sets.name).rows(each, self.unit) for each in (problem, wider)
        )
        self.model = model = constraints_of(problem, rows, self.origin, self.unit)
        raised = model.base + np.append(rows.at_top, 0 * rows.at_top) * (self._margin / self.unit)
        self._rows = rows
        self._models = (rows.sets, model), (wide.sets, model._replace(base=raised))

        ends = [problem.span_bound / self.unit, self._above(high), 0.0, self._above(low, -1)]
        self._limits = np.repeat(ends, [self.n - 1, 1, self.n - 1, 1])
        margins = np.repeat(
            [self._margin / self.unit, 0.0, self._margin / self.unit], [self.n, self.n - 1, 1]
        )
        self._widest = self._limits + margins
        self._floor, self._highest_miss, self._step = low, -math.inf, 2 * _MET
        self._least_jump = best.request.least_jump(problem) / self.unit
        self.nodes = 0
        self._begin()

    def _begin(self) -> None:
        """Set up the root, for the gains that are still open."""
        self._began_with_solution = self.best.gain > -math.inf
        worth = _WORTH[self._began_with_solution] * float(self.high - self.low) / self.unit + 1e-7
        count = 2 if len(self.model.end) >= _SHARED_ENTRIES else 1
        narrower = partial(
            Narrower, self._models, self._rows.typical, self.n, worth, self.best.request
        )
        self._workers = Workers(
            [Splitter(narrower(), self.model, self._rows) for _ in range(count)]
        )
        viable = np.ones(len(self.model.base), np.bool_)
        self.root = Node(self._widest.copy(), viable, [], widened=True)
        self._scout = Scout(self.best, narrower(), self.root, self.unit)
        self._transcript, self._waiting = Transcript(), [self.root]

    def run(self, settle: Settle | None = None, rate: float = math.inf) -> None:
        """Close every node, or reach `high`, or raise `Stopped`.

        Once it has lowered the bound, it leaves time to check that at `rate` words a second.
        """
        while not self._explore(settle, rate):
            self._begin()

    def _explore(self, settle: Settle | None, rate: float) -> bool:
        """Return False on finding the first solution, which calls for quite another tree."""
        near, best = None, self.best
        with self._workers.started():
            while self._waiting and best.goal < self.high:
                due = best.request.time_left() < self._transcript.words / rate
                if due and self._transcript.top < self._limits[self.n - 1]:
                    raise Stopped(TIME_LIMIT)
                solved = best.gain > -math.inf
                if solved and not self._began_with_solution:
                    return False
                visit = partial(self._visit, solved=solved, exact=settle is not None)
                look = partial(self._scout.look, near, self.nodes, self._above(self.low, -1))
                result = self._workers.round(self._waiting, visit, look)
                self._take_stock(result, settle)
                self._waiting = result.waiting
                near = next((node for node in reversed(result.done) if not node.empty), None)
        return True

    def _visit(self, splitter: Splitter, node: Node, solved: bool, exact: bool) -> Halves | None:
        """A node that is very near to being decided is not split, but left to `_free`."""
        least = self._above(self.low, -1)
        if self.low > self._floor:  # the lines so far still hold whenever `low` rises
            node.ends[-1] = min(node.ends[-1], least)
        # Fractions start from a basis of HiGHS, to which much narrower ranges would be points.
        splitter.narrower.narrow(node, _NEAR if exact else -math.inf)
        if node.empty or node.miss <= _MET:
            return None
        excess = self._top(node) + least
        if solved and node.widened and excess <= self._least_jump:  # it can hide no jump
            self._unwiden(node)
            return None if node.empty else self._visit(splitter, node, solved, exact)
        return None if exact and min(node.miss, excess) <= _NEAR else splitter.split(node)

    def _take_stock(self, result: Round, settle: Settle | None) -> None:
        while result.stuck:
            node = result.stuck.pop()
            if (halves := self._free(node, settle)) or node.empty:
                result.note(node, halves, self._workers.room)
            else:
                result.waiting.append(node)
        self.low = max(self.low, self.best.goal)
        for node in result.done:
            self.nodes += not node.empty
            self._transcript.add(node)

    def _free(self, node: Node, settle: Settle | None) -> Halves | None:
        """Close or split a node that a worker could not, or else change things so that it can."""
        if node.miss <= _MET:
            self.best.improve(node.point[: self.n - 1] * self.unit)
        if self.best.goal > self.low:
            return None
        if node.widened:
            self._highest_miss = max(self._highest_miss, self._top(node))
            self._unwiden(node)
        elif settle:
            return settle(node)
        elif node.miss <= _MET:  # no proof in floats can rule this point out, so it is left open
            found = self.origin + node.point[self.n - 1] * self.unit
            passed = max(found, self.low) + self._step * self.unit
            self.low, self._step = math.nextafter(passed, math.inf), 2 * self._step
        else:
            raise Stopped(UNSETTLED)
        return None

    def _unwiden(self, node: Node) -> None:
        node.ends, node.widened = np.minimum(node.ends, self._limits), False
        if (least := node.ends[self.n : -1]).min() + self._limits[0] < -self.model.pad:
            node.close(Line.LEAF, least.argmin())  # that state's range lies above H

    def _top(self, node: Node) -> float:
        return min(node.reach, node.top)

    def _above(self, gain: Gain, sign: int = 1) -> float:
        """A bound on the end of that sign, for this gain."""
        nearest = float(sign * (Fraction(gain) - Fraction(self.origin)) / Fraction(self.unit))
        return math.nextafter(nearest, math.inf)

    @property
    def near_miss(self) -> bool:
        """Whether a slightly larger span bound may allow a much higher gain, or a first one."""
        if self.best.gain == -math.inf:
            return self._highest_miss > -math.inf
        return self._highest_miss > self._above(self.low) + self._least_jump

    @property
    def stats(self) -> dict[str, int]:
        boxes = sum(splitter.narrower.count for splitter in self._workers.splitters)
        return {"nodes": self.nodes, "boxes": boxes}

    def proof(self, **exact_parts: Any) -> tuple[Gain, bytes | None]:
        """The lowest bound that the nodes so far prove within the size limit, and its proof.

        That bound is `low` if every node is closed and the whole proof fits.
        """
        for node in self._waiting:
            self._transcript.add(node)
        if (top := self._transcript.top) == math.inf:
            return top, None
        words = self._transcript.drained()
        try:
            proof = pack(Content(words, self.exponent - GRID_BITS, self.origin, **exact_parts))
        except TooLargeError:
            return math.inf, None
        bound = self.origin + (top + self.model.pad) * self.unit
        return max(self.low, math.nextafter(bound, math.inf)), proof


@cache
def compile_for(sets: str) -> None:
    """By a problem whose strict optimum is below the relaxed one."""
    rows = np.array([[[0.5, 0.5, 0.0]], [[0.0, 1.0, 0.0]], [[0.0, 1.0, 0.0]]])
    given = kind_named(sets).exactly(rows) | {
        "reward_radius": [[0.0], [0.5], [0.0]],
        "span_bound": 1,
    }
    gap = PlanningProblem(rows, [[0.0], [0.5], [1.0]], **given)
    best = Incumbent(gap, Request(formulation=STRICT), 1.0)
    search = BranchAndBound(best, -0.001, 1.0)
    search.run()
    search.proof()
