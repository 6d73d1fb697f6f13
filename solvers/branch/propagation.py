"""Shrinking a node by one constraint at a time, with a line of proof for each step."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from uccrl_opt._base.arrays import Bools, Floats, Ints
from uccrl_opt.model.proof import GRID_BITS, Line

from .arrays import Constraints
from .compiling import inner, outer, signed
from .sets import least, value

_STEP, _LEAF, _SQUEEZE = int(Line.STEP), int(Line.LEAF), int(Line.SQUEEZE)
_GRID = 2.0**GRID_BITS
_LEAST_STEP = 1e-11
_MOST_SWEEPS = 100  # with radius 0 the bounds may creep for ever


class Agenda(NamedTuple):
    forward: Bools  # the constraints that may narrow their own end
    backward: Bools  # those that may narrow another
    written: Ints  # where in the log each end was last squeezed
    reader_start: Ints  # the constraints that read end e are at reader_start[e]:reader_start[e + 1]
    reader: Ints

    @classmethod
    def of(cls, model: Constraints, n: int) -> "Agenda":
        own, numbers = model.own, np.arange(len(model.own))
        read = np.concatenate([model.end, (own + n) % (2 * n), np.where(own < n, 2 * n, n) - 1])
        index = read, np.concatenate([model.owners, numbers, numbers])
        readers = sparse.csr_array((np.ones(len(read)), index), shape=(2 * n, len(own)))
        forward, backward = np.zeros((2, len(own)), np.bool_)
        lists = readers.indptr.astype(np.uint32), readers.indices.astype(np.uint32)
        return cls(forward, backward, np.zeros(2 * n, np.int64), *lists)


@outer()
def propagate(
    sets: Any,
    model: Constraints,
    agenda: Agenda,
    bounds: Floats,
    viable: Bools,
    seen: Floats,
    changed: int,
    fine: float,
    coarse: float,
    log: Ints,
) -> bool:
    """Narrow `bounds` in place, and return whether it has no solution.

    It starts from the ends that differ from `seen`, and from the constraint `changed`, if there is
    one. Forward sweeps run until they gain less than the share `fine` of a width, and however
    many there are, they cost one line for each end. A backward sweep follows, where each step is a
    line and must gain the share `coarse`. The first word of `log` is its length.
    """
    n, count, run = len(bounds) // 2, len(model.own), log[0]
    for c in range(count):
        agenda.forward[c] = agenda.backward[c] = c == changed
    for end in range(2 * n):
        agenda.written[end] = 0
        if bounds[end] != seen[end]:
            _wake(agenda, end)
    failed, forwards = 0 if bounds[n - 1] + bounds[2 * n - 1] < 0 else -1, True
    for _ in range(_MOST_SWEEPS):
        moved, due = False, agenda.forward if forwards else agenda.backward
        for c in range(count):
            if not due[c] or failed >= 0 or log[0] + 4 * n + 16 > len(log):
                continue
            due[c], own = False, model.own[c]
            gain, flip = (n - 1, n) if own < n else (2 * n - 1, -n)
            rest = bounds[own + flip] + bounds[gain + flip] + model.pad
            slack, options, row = -1.0, 0, signed(0)
            for r in range(model.first[c], model.first[c + 1]):
                if viable[r]:
                    room = model.base[r] + value(sets, model, r, bounds) + rest
                    viable[r] = room >= 0
                    if room >= 0:
                        slack, options, row = max(slack, room), options + 1, r
            if options == 0:
                failed = c
            elif forwards:
                if slack < (1 - fine) * (bounds[own] + bounds[own + flip]) - _LEAST_STEP:
                    bounds[own], moved = slack - bounds[own + flip], True
                    if agenda.written[own] < run:
                        agenda.written[own], log[0] = log[0], log[0] + 3
                    at = agenda.written[own]
                    log[at], log[at + 1], log[at + 2] = _SQUEEZE, c, int(bounds[own] * _GRID)
                    _wake(agenda, own)
            else:
                # The gain, and if one row is left, its successors.
                last, left = model.start[row + 1], model.budget[row]
                for e in range(model.start[row] if options == 1 else last, last + 1):
                    if e == last:
                        end, bound = gain, slack - bounds[gain + flip]
                    else:
                        end = model.end[e] + flip
                        bound = -least(sets, model, row, bounds, signed(e), left, slack)
                        left -= model.mass[e]
                    width = bounds[end] + bounds[end + n if end < n else end - n]
                    if bounds[end] - bound > coarse * width + _LEAST_STEP:
                        bounds[end], moved, at = bound, True, log[0]
                        log[at], log[at + 1], log[at + 2] = _STEP, end, int(bound * _GRID)
                        log[at + 3], log[0], run = c, at + 4, at + 4
                        _wake(agenda, end)
        if failed >= 0:
            log[log[0]], log[log[0] + 1] = _LEAF, failed
            log[0] += 2
            return True
        if not (moved or forwards):
            break
        forwards = moved
    return False


@inner()
def _wake(agenda: Agenda, end: int) -> None:
    for at in range(agenda.reader_start[end], agenda.reader_start[end + 1]):
        agenda.forward[agenda.reader[at]] = agenda.backward[agenda.reader[at]] = True
