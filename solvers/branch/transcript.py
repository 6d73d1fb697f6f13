"""The lines that a search has written, and the lowest bound on the gain that they prove."""

import math

import numpy as np

from uccrl_opt._base.arrays import Ints
from uccrl_opt.model.proof import MAX_BYTES, Line

from .nodes import Node

_MOST_WORDS = MAX_BYTES // 9  # of eight bytes, which leaves room for leaves and exact parts
_NO_GAIN = np.array([Line.LEAF, 0])  # closes a node whose gains all lie below the claim


class Transcript:
    """It keeps the first nodes, as many as a proof can hold, by their paths from the root."""

    def __init__(self) -> None:
        self._lines: dict[str, Ints] = {}
        self._tops: dict[str, float] = {}  # each node's highest gain; −inf if it is closed
        self.words, self._full = 0, False

    def add(self, node: Node) -> None:
        lines = np.concatenate([np.zeros(0, np.int64), *node.lines])
        self._full |= self.words + len(lines) > _MOST_WORDS
        if not self._full:
            self._lines[node.path], self.words = lines, self.words + len(lines)
            self._tops[node.path] = -math.inf if node.empty else node.top

    @property
    def top(self) -> float:
        """The highest gain of a node whose halves are not both here."""
        tops = self._tops
        loose = (top for path, top in tops.items() if not {path + "0", path + "1"} <= tops.keys())
        return max(loose, default=math.inf)

    def drained(self) -> Ints:
        """The words that rule out all gains above `top`. They are not kept, being so many."""
        top, parts = self.top, list[Ints]()
        for path in sorted(self._lines):
            lines = self._lines.pop(path)
            if not path or self._tops[path[:-1]] > top:  # a half's top is at most its parent's
                parts += [lines, _NO_GAIN] if -math.inf < self._tops[path] <= top else [lines]
        return np.concatenate(parts)
