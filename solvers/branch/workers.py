"""Narrowing and splitting nodes on two cores, with the result that one core would give.

The work goes in rounds. Each worker is dealt some of the waiting nodes, and goes on with them and
their parts until it has spent a set effort. Workers share nothing that changes during a round.
"""

from bisect import insort
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest

import numba

from .nodes import Halves, Node
from .splitting import Splitter

_THREADS = numba.config.NUMBA_NUM_THREADS  # by default, the cores that this process may use
_ROUND, _BY_NODE = 400, 40  # a worker's effort in a round: at most, and for each further node
_BASES = 2**28  # bytes for the bases of the nodes that wait; beyond, the search goes depth first
_MOST_WAITING = 4096  # nodes, likewise

# Narrows a node, and returns its halves, or None if it is empty or needs other means.
Visit = Callable[[Splitter, Node], Halves | None]


@dataclass
class Round:
    waiting: list[Node]  # the last is taken first
    done: list[Node] = field(default_factory=list)  # closed or split
    stuck: list[Node] = field(default_factory=list)

    def note(self, node: Node, halves: Halves | None, room: float) -> None:
        """While there is `room`, the node that may hold the most gain is the next."""
        if not (halves or node.empty):
            self.stuck.append(node)
            return
        node.basis = None
        self.done.append(node)
        for side, half in enumerate(halves or ()):
            half.path = node.path + str(side)
            if len(self.waiting) < room:
                insort(self.waiting, half, key=_rank)
            else:
                self.waiting.append(half)


def _rank(node: Node) -> tuple[float, int, float]:
    """Among equal bounds the search dives, since only a solution may end such a plateau."""
    return node.top, len(node.path), node.reach


class Workers:
    def __init__(self, splitters: list[Splitter]) -> None:
        self.splitters = splitters
        self.room = min(_MOST_WAITING, _BASES // (8 * splitters[0].n ** 2))
        self._pool: ThreadPoolExecutor | None = None

    @contextmanager
    def started(self) -> Iterator[None]:
        with ThreadPoolExecutor(len(self.splitters), "uccrl-opt branch") as pool:
            self._pool = pool if min(_THREADS, len(self.splitters)) > 1 else None
            try:
                yield
            finally:
                for splitter in self.splitters:
                    splitter.narrower.halted = True

    def round(self, waiting: list[Node], visit: Visit, meanwhile: Callable[[], None]) -> Round:
        """This thread runs `meanwhile`, which must change nothing that `visit` reads."""
        count, effort = len(self.splitters), min(_ROUND, _BY_NODE * (len(waiting) - 1))
        if len(waiting) < self.room:
            waiting.sort(key=_rank)
        shares = [Round(waiting[::-1][k::count][::-1]) for k in range(count)]
        jobs: list[Callable[[], None]] = [
            partial(self._work, splitter, share, visit, effort)
            for splitter, share in zip(self.splitters, shares, strict=True)
        ]
        if self._pool:
            jobs = [self._pool.submit(job).result for job in jobs]
        meanwhile()
        for finish in jobs:
            finish()
        left = zip_longest(*(reversed(share.waiting) for share in shares))
        return Round(
            [node for some in left for node in some if node][::-1],
            [node for share in shares for node in share.done],
            [node for share in shares for node in share.stuck],
        )

    def _work(self, splitter: Splitter, share: Round, visit: Visit, effort: int) -> None:
        until = splitter.narrower.effort + effort
        while share.waiting and not share.stuck and splitter.narrower.effort <= until:
            node = share.waiting.pop()
            share.note(node, visit(splitter, node), self.room / len(self.splitters))
