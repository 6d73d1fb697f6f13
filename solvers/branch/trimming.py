"""Dropping the lines of a proof that no leaf depends on."""

from typing import NamedTuple

import numpy as np

from uccrl_opt._base.arrays import Bools, Ints
from uccrl_opt.model.proof import LAST_SUM, ORDER_TERM, Line

from .arrays import Constraints
from .compiling import inner, outer, signed

_SPLIT, _CHOOSE, _STEP, _LEAF, _SUM, _SQUEEZE, _ORDER, _EXACT, _REWEIGH = map(int, Line)


class _Outline(NamedTuple):
    """By constraint. Each array that a kernel is given lengthens its compilation."""

    own: Ints
    start: Ints  # of its rows' entries in `end`
    end: Ints
    hints: Ints


def trimmed(whole: Constraints, words: Ints, depth: int) -> Ints:
    """`words` is a whole proof, with at most `depth` nodes waiting at once. It is overwritten."""
    n = len(whole.own) - len(whole.base) // 2 + 1
    model = _Outline(whole.own, whole.start[whole.first], whole.end, whole.hints)
    starts = np.empty(len(words) // 2 + 1, np.int64)
    starts = starts[: _find_lines(model, words, starts) + 1]
    kept = np.ones(len(starts) - 1, np.bool_)
    needs = np.empty((depth + 4, 3 * n + 1), np.bool_)
    _mark(model, words, starts, kept, needs, np.empty(depth + 2, np.int64))
    return words[: _close_up(words, starts, kept)]


@outer()
def _close_up(words: Ints, starts: Ints, kept: Bools) -> int:
    length = 0
    for line in range(len(kept)):
        for at in range(starts[line], starts[line + 1] if kept[line] else 0):
            words[length], length = words[at], length + 1
    return length


@outer()
def _find_lines(model: _Outline, words: Ints, starts: Ints) -> int:
    count = at = starts[0] = signed(0)
    while at < len(words):
        kind, terms = words[at], words[at + 1]
        at += 4 if kind == _STEP else 3 if kind in (_SPLIT, _SQUEEZE, _ORDER) else 2
        at += terms if kind == _REWEIGH else 0
        for _ in range(terms if kind == _SUM else 0):
            at = _after_term(model, words, at)
        count += 1
        starts[count] = at
    return int(count)


@inner()
def _after_term(model: _Outline, words: Ints, at: int) -> int:
    if words[at] == ORDER_TERM:
        return at + 4
    return int(at + 3 + 2 * words[at + 2] + model.hints[words[at]])


@outer()
def _mark(
    model: _Outline, words: Ints, starts: Ints, kept: Bools, needs: Bools, stops: Ints
) -> None:
    """Walk backwards, with a stack of finished subtrees: what each needs, and where it stops.

    A subtree may need the bound on an end, the choices in a state (at 2n + s), the latest sum,
    and last, the orders.
    """
    n, top = needs.shape[1] // 3, signed(-1)
    the_sum, reweighed = 3 * n - 1, False
    for line in range(len(kept) - 1, -1, -1):
        at = starts[line]
        kind, word = words[at], words[at + 1]
        if kind == _LEAF:
            top += 1
            stops[top] = line + 1
            for slot in range(3 * n + 1):
                needs[top, slot] = slot == n - 1 or slot == 2 * n - 1
            _read(model, word, needs, top, signed(-1))
        elif kind == _EXACT:  # a leaf that may read everything but the latest sum
            top += 1
            stops[top] = line + 1
            for slot in range(3 * n + 1):
                needs[top, slot] = slot != the_sum
        elif kind == _STEP:
            kept[line] = needs[top, word]
            if kept[line]:
                needs[top, word] = False
                _read(model, words[at + 3], needs, top, (word + n) % (2 * n))
        elif kind == _SQUEEZE:
            if words[starts[line + 1]] != _SQUEEZE:
                _mark_run(model, words, starts, kept, needs, top, line + 1)
        elif kind == _REWEIGH:  # no split comes between it and its sum
            kept[line], needs[top, the_sum] = needs[top, the_sum], False
            reweighed |= kept[line]
        elif kind == _SUM:
            kept[line] = needs[top, the_sum] or reweighed
            needs[top, the_sum] = reweighed = False
            needs[top, 3 * n] |= kept[line]
            at += 2
            for _ in range(word if kept[line] else 0):
                c, term, at = words[at], at, _after_term(model, words, at)
                if c == ORDER_TERM:
                    for j in (words[term + 2], words[term + 3]):
                        needs[top, j] = needs[top, j + n] = True
                    continue
                for end in (model.own[c], n - 1):
                    needs[top, end % n] = needs[top, end % n + n] = True
                for e in range(model.start[c], model.start[c + 1]):
                    needs[top, model.end[e] % n] = needs[top, model.end[e] % n + n] = True
                _read(model, c, needs, top, signed(-1))
        else:
            first = second = n + model.own[n - 1 + word] if kind == _CHOOSE else 3 * n
            if kind == _SPLIT:
                first, second = word, (word + n) % (2 * n)
            top -= 1  # the second half; the first is above it
            if not needs[top + 1, first]:
                for dropped in range(stops[top + 1], stops[top]):
                    kept[dropped] = False
                kept[line] = False
                for slot in range(3 * n + 1):
                    needs[top, slot] = needs[top + 1, slot]
            elif not needs[top, second]:
                for dropped in range(line, stops[top + 1]):
                    kept[dropped] = False
            else:
                if kind == _SPLIT:
                    needs[top + 1, first] = needs[top, second] = False
                for slot in range(3 * n + 1):
                    needs[top, slot] |= needs[top + 1, slot]


@inner()
def _mark_run(
    model: _Outline, words: Ints, starts: Ints, kept: Bools, needs: Bools, top: int, stop: int
) -> None:
    """Of the squeezes that end at `stop`, keep the last of each end that anything needs."""
    begin, n, settled, passed = stop, needs.shape[1] // 3, needs[-1], needs[-2]
    while begin > 0 and words[starts[begin - 1]] == _SQUEEZE:
        begin -= 1
        kept[begin] = False
    for end in range(2 * n):
        settled[end] = False
    grown = True
    while grown:
        grown = False
        for end in range(2 * n):
            passed[end] = settled[end]
        for line in range(stop - 1, begin - 1, -1):
            c = words[starts[line] + 1]
            own = model.own[c]
            if needs[top, own] and not passed[own]:
                kept[line] = settled[own] = grown = True
                _read(model, c, needs, top, (own + n) % (2 * n))
            passed[own] = True
    for end in range(2 * n):
        needs[top, end] &= not settled[end]


@inner()
def _read(model: _Outline, c: int, needs: Bools, top: int, replaced: int) -> None:
    """Note what refuting the constraint reads, but for the end that a step has `replaced`."""
    n = needs.shape[1] // 3
    if c == LAST_SUM:  # the sum's own line notes the ends, so nothing may narrow them in between
        needs[top, 3 * n - 1] = True
        return
    before, own = needs[top, replaced], model.own[c]
    needs[top, (own + n) % (2 * n)] = needs[top, 2 * n - 1 if own < n else n - 1] = True
    for e in range(model.start[c], model.start[c + 1]):
        needs[top, model.end[e]] = True
    if own < n:
        needs[top, 2 * n + own] = True
    needs[top, replaced] = before
