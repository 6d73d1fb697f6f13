"""Closing the nodes of `branch` that floats cannot, by linear programs in fractions.

A constraint is linear on a node once its action is chosen and it is known which successors lie
above the one at which its best row runs out of mass. The duals of the program of those constraints
bound the gain with no tolerance. If that bound is too high, the program's optimum is either a
better solution, or shows which action or order to fix next.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from flint import fmpq

from uccrl_opt.model.exact import ExactPair, ExactProblem, Fractions
from uccrl_opt.model.proof import GRID_BITS, Line

from ..branch.nodes import Halves, Node
from ..branch.search import UNSETTLED, BranchAndBound
from ..common.reasons import Stopped
from .chains import ONE, ZERO, Row, Vector
from .polytopes import to_flint, to_fraction
from .simplex import Inequality, maximise
from .solutions import LOWER, UPPER, Inequalities

Ranges = list[tuple[fmpq, fmpq]]
Words = list[Fraction | int]


class Cut(NamedTuple):
    """A plane above one pair's max p·y on the node, with the hints that show the checker so."""

    constraint: int
    side: int
    pair: int
    slopes: Row
    hints: list[int]


class Leaves:
    """`adopt` is given each solution of the constraints that beats the incumbent."""

    def __init__(
        self, problem: ExactProblem, search: BranchAndBound, adopt: Callable[[Fractions], None]
    ) -> None:
        pairs = tuple(_with_fixed_ends(pair, problem.span_bound) for pair in problem.pairs)
        self.model = Inequalities(replace(problem, pairs=pairs), search.origin, search.unit)
        self.search, self.adopt = search, adopt
        self._boxes = search.best.problem.sets.bounds is not None
        self.sums: list[Words] = []

    def settle(self, node: Node) -> Halves | None:
        """Close the node, or split it."""
        model, n, best = self.model, self.model.n, self.search.best
        ranges, orders = self._ranges(node), [_ordered(i, j) for i, j in node.orders]
        point = [to_flint(Fraction(value)) for value in node.point[: n + 1].tolist()]
        cuts = self._separate(node, ranges, point, every=True)[0]
        while True:
            if best.gain > -math.inf:
                reached = model.gain_in(Fraction(best.gain))
                if ranges[n][1] <= reached:
                    self._close(node, [], {})
                    return None
                ranges[n] = max(ranges[n][0], reached), ranges[n][1]
            rows = [model.inequality(cut.side, cut.pair, cut.slopes) for cut in cuts]
            found = maximise({n: ONE}, rows + orders, ranges, best.request)
            if found.point is None or (gain := model.gain_out(found.point[n])) <= best.gain:
                self._close(node, cuts, found.multipliers)
                return None
            more, halves = self._separate(node, ranges, found.point, every=False)
            if more:
                cuts += more
            elif halves:
                return halves
            else:
                self.adopt(model.bias_out(found.point[:n]))
                if best.gain < gain:
                    raise Stopped(UNSETTLED)

    def _ranges(self, node: Node) -> Ranges:
        """They hold the checker's, whose bounds are on a grid and within the exact root."""
        model, search = self.model, self.search
        assert model.span is not None
        grid = [fmpq(math.ceil(math.ldexp(end, GRID_BITS)), 2**GRID_BITS) for end in node.ends]
        highs, lows = grid[: model.n + 1], [-end for end in grid[model.n + 1 :]]
        root = search.best.problem.span_bound / search.unit  # which may be below H as typed
        for j in range(model.n):
            highs[j] = model.span if node.ends[j] >= root else min(highs[j], model.span)
        highs[-1] = min(highs[-1], model.gain_in(Fraction(search.high)))
        return [(min(low, high), high) for low, high in zip(lows, highs, strict=True)]

    def _separate(
        self, node: Node, ranges: Ranges, point: Vector, every: bool
    ) -> tuple[list[Cut], Halves | None]:
        """The cuts of the constraints that the point misses, or of `every` one, where they are
        linear. And a split for the one that matters most among those that are not.
        """
        model, n = self.model, self.model.n
        ahead = {side: model.lookahead(side, point[:n]) for side in (UPPER, LOWER)}
        known = {side: _Known(node, ranges, side, point) for side in (UPPER, LOWER)}
        constraints = [(UPPER, [k for k in pairs if node.viable[k]]) for pairs in model.pairs_of]
        constraints += [(LOWER, [k]) for k in range(len(model.sets))]
        cuts: list[Cut] = []
        splits: list[tuple[float, Callable[[], Halves]]] = []
        for constraint, (side, pairs) in enumerate(constraints):
            _, values, scale = ahead[side]
            pair = max(pairs, key=values.__getitem__)
            lack = side * point[n] - values[pair] / scale
            if lack <= 0 and not every:
                continue
            urgency = float(min(max(lack, ZERO), ONE)) * (node.duals[constraint] + 1e-6)
            if len(pairs) > 1:
                splits.append((urgency, partial(node.choose, pair, pairs)))
                continue
            found = self._plane(pair, known[side])
            if isinstance(found[0], int):
                splits.append((urgency, partial(node.order, *found)))
            else:
                cuts.append(Cut(constraint, side, pair, *found))
        if every or not splits:
            return cuts, None
        split = max(splits, key=lambda each: each[0])[1]
        return cuts, split()

    def _plane(self, pair: int, known: "_Known") -> tuple[Row, list[int]] | tuple[int, int]:
        """The slopes and hints of a plane that touches at the point, or two states to order."""
        polytope, y = self.model.sets[pair], known.y
        slopes, pivot = dict(polytope.fixed), -1
        if polytope.budget:
            states = range(self.model.n) if polytope.cap else polytope.capacities
            most = polytope.budget if self._boxes else ONE  # as the checker has it
            capacities = {j: min(polytope.capacities.get(j, polytope.cap), most) for j in states}
            order = sorted(
                (j for j in capacities if capacities[j]), key=y.__getitem__, reverse=True
            )
            left = polytope.budget
            for last in order:
                if (left := left - capacities[last]) <= 0:
                    break
            pivot, unknown = known.pivot(order, last)
            if unknown:
                return pivot, max(unknown, key=capacities.__getitem__)
            budget = {j: capacities[j] for j in order if j != pivot and known.above(j, pivot)}
            budget[pivot] = polytope.budget - sum(budget.values(), ZERO)
            for j, mass in budget.items():
                slopes[j] = slopes.get(j, ZERO) + mass
        if not polytope.moved:
            return slopes, [pivot]
        summit, unknown = known.summit(list(polytope.reach or ()))
        if unknown:
            return summit, unknown[0]
        slopes[summit] = slopes.get(summit, ZERO) + polytope.moved
        return slopes, [pivot, summit]

    def _close(self, node: Node, cuts: list[Cut], multipliers: Row) -> None:
        """Write the exact line, in the layout of docs/reference/stored-files.md."""
        terms = [(cuts[i], weight) for i, weight in multipliers.items() if i < len(cuts)]
        words: Words = [len(terms)]
        for cut, weight in terms:
            words += [cut.constraint, to_fraction(weight), len(cut.slopes)]
            for j, slope in cut.slopes.items():
                words += [j, to_fraction(slope)]
            for pair in self.model.pairs_of[cut.constraint] if cut.side == UPPER else [cut.pair]:
                unused = [-1, -1] if self.model.sets[pair].moved else [-1]
                words += cut.hints if pair == cut.pair else unused
        words.append(len(multipliers) - len(terms))
        for i, weight in multipliers.items():
            if i >= len(cuts):
                words += [*node.orders[i - len(cuts)], to_fraction(weight)]
        node.close(Line.EXACT, len(self.sums))
        self.sums.append(words)


class _Known:
    """How the entries of one side's vector y are known to be ordered, and y at a point."""

    def __init__(self, node: Node, ranges: Ranges, side: int, point: Vector) -> None:
        self.y = [side * value for value in point]
        orders = self._orders = {order[::side] for order in node.orders}
        for k in {i for i, _ in orders}:  # the orders that follow from those, too
            orders |= {(i, j) for i, m in orders if m == k for n, j in orders if n == k}
        self._ranges = [(side * low, side * high)[::side] for low, high in ranges]

    def at_least(self, i: int, j: int) -> bool:
        return (i, j) in self._orders or self._ranges[i][0] >= self._ranges[j][1]

    def above(self, j: int, pivot: int) -> bool:
        """As the checker counts it: a stated order comes first, and a tie counts as below."""
        if (pivot, j) in self._orders or (j, pivot) in self._orders:
            return (pivot, j) not in self._orders
        return not self.at_least(pivot, j)

    def pivot(self, states: list[int], last: int) -> tuple[int, list[int]]:
        """Of the states that tie with `last`, the one with the fewest unknown orders, and those."""
        tied = [k for k in states if self.y[k] == self.y[last]]
        return min(((k, self._unknown(k, states)) for k in tied), key=lambda both: len(both[1]))

    def summit(self, states: list[int]) -> tuple[int, list[int]]:
        """A state that is known to be the highest, or else one to order against others."""
        for k in states:
            if all(j == k or self.at_least(k, j) for j in states):
                return k, []
        by_height = sorted(states, key=self.y.__getitem__, reverse=True)
        return next((k, unknown) for k in by_height if (unknown := self._unknown(k, by_height)))

    def _unknown(self, k: int, states: list[int]) -> list[int]:
        return [j for j in states if not (j == k or self.at_least(k, j) or self.at_least(j, k))]


def _with_fixed_ends(pair: ExactPair, span: Fraction | None) -> ExactPair:
    """A proof counts a mass that may go anywhere at H in U h, and at 0 in D h."""
    if pair.reach is not None or span is None:
        return pair
    return replace(pair, reward_high=pair.reward_high + pair.moved * span, moved=Fraction(0))


def _ordered(i: int, j: int) -> Inequality:
    return Inequality({j: ONE, i: -ONE}, ZERO)
