"""Choosing how to split a node, by trying the most promising ways.

A *choice* j < n cuts variable j in two. Choice n + c singles out an action of constraint c or, if
it has one row left, orders two of that row's successors. The constants were tuned on the problems
of benchmarks/strict.py, with other seeds.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from uccrl_opt._base.arrays import Floats
from uccrl_opt.model.proof import GRID_BITS, Line

from .arrays import Constraints, SetRows
from .nodes import THIN, Halves, Narrower, Node

_TRIES, _PATIENCE = 40, 4  # choices tried: at most, and after the best so far
_STEEPNESS = 8  # the work at a node is taken to grow as this power of its gap
_FINAL = 0.3  # the discount on a split that makes a constraint linear, and so is never repeated
_SMALL = 0.5  # halves of this size together end the trials
_POOR = 1.2  # while the best halves are this large, patience does not run out


class Splitter:
    """It learns which choices pay, so each narrower has its own."""

    def __init__(self, narrower: Narrower, model: Constraints, rows: SetRows) -> None:
        self.narrower, self.model = narrower, model
        self.n = rows.capacities.shape[1] + 1
        self.merit = np.ones(self.n + len(model.own))  # how much each choice lately shrank a node
        self.lengths = np.diff(model.start)
        self.constraint = np.repeat(np.arange(len(model.own)), np.diff(model.first))  # of each row
        self.typical = np.tile(rows.typical, 2)
        self.listed = np.tile(1 - rows.at_top, 2)
        self.summit, self.curved = np.tile(rows.at_summit > 0, 2), np.tile(rows.curved, 2)
        self.linear = (((model.spare == 0) & ~self.summit) | (self.lengths < 2)) & ~self.curved

    def split(self, node: Node) -> Halves | None:
        """Both halves, the first with the line that splits; None if nothing can be split."""
        best, least, since = None, np.inf, 0
        for choice, halves, discount in islice(self._trials(node), _TRIES):
            size, since = self._try(node, choice, halves, discount, least), since + 1
            if size < least:
                best, least, since = halves, size, 1
            self.merit[choice] = (self.merit[choice] + max(2 - size, 0.01)) / 2
            if least <= _SMALL or (since > _PATIENCE and least < _POOR):
                break
        return best

    def _trials(self, node: Node) -> Iterator[tuple[int, Halves, float]]:
        """The choices that can be made, the most promising first."""
        weights, options = node.weights, np.bincount(self.constraint, node.viable)
        scores = np.append(self.narrower.blame(node), weights * np.where(options > 1, 1.0, 1.2))
        # A chosen linear row raises its successors only as far as the least gain asks.
        if node.widths[-1] > THIN and weights[self.constraint[self.linear & node.viable]].any():
            scores[self.n - 1] = scores.max()
        scores *= self.merit
        for choice in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)].tolist():
            halves, final = self._halves(node, choice)
            if halves:
                yield choice, halves, _FINAL if final else 1.0

    def _try(self, node: Node, choice: int, halves: Halves, discount: float, least: float) -> float:
        """The size of both halves together, or a guess once it is sure to be `least` or more."""
        n, sizes = self.n, []
        for half in halves:
            # A split of the gain narrows the gap by itself, which is no progress.
            gap = node.gap * (half.widths[-1] / node.widths[-1] if choice == n - 1 else 1.0)
            widths = self.narrower.estimate(half, node, choice - n)
            sizes.append(0.0 if widths is None else discount * _size(half, widths, node, gap))
            if sizes[0] >= least:
                return 2 * sizes[0]
        # A sliver can be shaved off again and again.
        return sum(sizes) if all(sizes) else max(sizes) + max(sizes) ** 4

    def _halves(self, node: Node, choice: int) -> tuple[Halves | None, bool]:
        """The halves, if there are any, and whether they make a constraint linear."""
        if choice < self.n:
            return self._cut(node, choice), False
        first, last = self.model.first[choice - self.n :][:2]
        rows = (first + np.flatnonzero(node.viable[first:last])).tolist()
        if len(rows) > 1:
            return self._choose(node, rows), bool(self.linear[rows].all())
        if not rows or self.linear[rows[0]] or self.curved[rows[0]]:
            return None, False
        return self._order(node, rows[0]), self.lengths[rows[0]] == 2

    def _cut(self, node: Node, j: int) -> Halves:
        n = self.n
        cut = 0.25 * node.point[j] + 0.75 * (node.ends[j] - node.ends[n + j]) / 2
        upper, lower = node.part(Line.SPLIT, n + j, int(-cut * 2.0**GRID_BITS)), node.part()
        upper.ends[n + j], lower.ends[j] = -cut, cut
        return upper, lower

    def _choose(self, node: Node, rows: list[int]) -> Halves:
        """The action that looks best at the point, and the rest."""
        model = self.model

        def worth(row: int) -> float:
            own = slice(model.start[row], model.start[row + 1])
            mean = self.typical[own] @ node.point[model.end[own]]
            return float(model.base[row] + self.listed[row] * mean)

        return node.choose(max(rows, key=worth), rows)

    def _order(self, node: Node, row: int) -> Halves | None:
        """The successor at which a knapsack ends, and one whose range overlaps it."""
        model, n = self.model, self.n
        entries = np.arange(model.start[row], model.start[row + 1])
        entries = entries[np.argsort(-node.point[model.end[entries]])]
        ends, masses = model.end[entries].astype(int), model.mass[entries]
        last = min(int(np.searchsorted(masses.cumsum(), model.budget[row])), len(ends) - 1)
        high, low = node.ends[ends], -node.ends[ends - n]
        knapsacks = [(last, masses)] * bool(model.spare[row] > 0)
        for k, capacities in knapsacks + [(0, np.ones(len(ends)))] * bool(self.summit[row]):
            overlap = np.minimum(high - low[k], high[k] - low) * (capacities > 0)
            for at in np.argsort(-capacities * overlap).tolist():
                i, j = int(ends[at] % n), int(ends[k] % n)
                if at != k and overlap[at] > 0 and {(i, j), (j, i)}.isdisjoint(node.orders):
                    return node.order(i, j)
        return None


def _size(half: Node, widths: Floats, node: Node, gap: float) -> float:
    """A guess at the share of the node's work that is left in a half, which started with `gap`.

    The volume decides where no split lowers the gap.
    """
    left = min((max(half.gap, 0) + 1e-10) / (max(gap, 0) + 1e-10), 1.0)
    before = np.abs(node.widths)
    floor = 0.01 * before.sum() / len(before) + 1e-10
    volume = np.log((np.abs(widths) + floor) / (before + floor)).sum()
    return float(left**_STEEPNESS * np.exp(0.02 * volume))
