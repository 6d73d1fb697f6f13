"""When and where local search looks for a better solution, while the tree is searched."""

import math

import numpy as np

from uccrl_opt._base.arrays import Floats, Ints

from .incumbent import Incumbent
from .nodes import Narrower, Node

_PAUSE, _GROWTH = 6, 1.4  # splits between two looks: after a success, and the factor after none
_SHAKES = 2  # in each look, until a solution is known
_SLACK = 0.02  # of the root's ranges, below two peaks


class Scout:
    """It starts climbs from nodes, from random points, and from between two peaks.

    A problem's choices are nearly independent, so a peak is often good in some and poor in others.
    The relaxation is nearly exact just above two peaks, and picks the best of both.
    """

    def __init__(self, best: Incumbent, narrower: Narrower, root: Node, unit: float) -> None:
        self._best, self._narrower, self._root, self._unit = best, narrower, root, unit
        self._next, self._pause = 2.0, float(_PAUSE)
        self._basis: list[Floats | Ints] | None = None  # of the last relaxation that it solved

    def look(self, near: Node | None, splits: int, least: float) -> None:
        """It gets rarer while it fails to improve on a solution. `least` bounds the end −g."""
        if near is None or splits < self._next:
            return
        best, goal = self._best, self._best.goal
        self._cross(best.highest, best.improve(self._bias_at(near)), least)
        for _ in range(_SHAKES if best.gain == -math.inf else 1):
            self._cross(best.highest, best.shake(), least)
        in_vain = best.goal == goal > -math.inf
        self._pause = self._pause * _GROWTH if in_vain else _PAUSE
        self._next = splits + self._pause

    def _cross(self, one: Floats, other: Floats, least: float) -> None:
        root, node, count = self._root, self._root.part(), len(one)
        lowest = np.minimum(one, other) / self._unit - _SLACK * root.widths[:count]
        node.ends[count + 1 :] = np.minimum(node.ends[count + 1 :], np.append(-lowest, least))
        node.basis = self._basis
        self._narrower.narrow(node, math.inf)
        if not node.empty:
            self._basis = node.basis
            self._best.improve(self._bias_at(node))

    def _bias_at(self, node: Node) -> Floats:
        return node.point[: self._best.problem.n_states] * self._unit
