"""Policy iteration for T h = g + h, on chains that mix too slowly for sweeps.

For a given g the equation is h = min(U h − g, ceiling): a game in which a maximiser picks the
actions, and a minimiser picks where to stop (and, for robust, the rows). The right g puts the
lowest state H below the ceiling. A linear solve finds h and g for the present choices, and
Gauss-Seidel sweeps, which carry news across the whole chain, revise them.

The iteration is nested, after Hoffman and Karp: the minimiser answers before the maximiser moves,
roughly at first. A discount towards an *anchor*, the bias of the step before, keeps every system
regular. It is tiny, unless many loops of states compete under a span bound. Then it *damps* the
steps, so that all poor loops sink together and are given up together.

No step is trusted: the bracket of `Iterate` decides.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from uccrl_opt import Request
from uccrl_opt._base.arrays import EPSILON, Bools, Floats, Ints
from uccrl_opt._base.kernels import kernel

from ..common.reasons import Stopped
from . import sweep as kernels
from .arrays import TOP, Indices, System, Work, signed
from .iterate import Iterate
from .linear import LinearSolver, gauss_seidel, multiply
from .sets import capped_box

_HASTY, _PATIENT = 3, 50  # steps without progress, before the iteration gives up
_SLOW = 8  # damped steps without progress, after which a front is taken to be on its way
_MOST_STEPS = 300  # of one loop; rounding can keep it from ending
_DISCOUNT = 1e-13
_DECAY = 1.25  # of the damping in one step; any faster, and loops are left over one by one


class PolicyIteration:
    """Its bias is 0 where the chain lives, so that huge values elsewhere cost no digits there."""

    def __init__(
        self, iterate: Iterate, request: Request, goal: float, counts: Counter[str]
    ) -> None:
        self._iterate, self._request, self._goal, self._counts = iterate, request, goal, counts
        rows, n = iterate.rows, len(iterate.bias)
        self._rows, self._work = rows, Work.unread(rows, math.inf, dense=False)
        self.bias = self._work.bias[:n]
        self.bias[:] = iterate.bias
        self.bound = self._ceiling = iterate.span_bound
        self.converged = False
        self._gain = (iterate.lower + iterate.upper) / 2
        self._aim = goal / 25
        self._discount = self._least_discount = _DISCOUNT
        self._anchor = self.bias.copy()
        self._margin = np.zeros(n)  # what each residual is to have beyond the gain
        self._rounding = np.zeros(n)  # how far floats may leave it from that
        self._stopped, self._last_step = np.zeros(n, bool), np.zeros(n)
        self._home = int(self.bias.argmax())
        self._sort_states()
        # A bound method would make a cycle, which keeps the factors in memory after the solve.
        self._solver = LinearSolver(partial(_tick, request), counts)
        longest = np.maximum.reduceat(np.diff(rows.starts), rows.first[:-1].view(np.int32))
        unlisted = len(rows.sets.runs) if isinstance(rows.sets, capped_box.Arrays) else 1
        size = int(longest.sum()) + n * unlisted
        starts, columns = np.zeros(n + 1, np.uint32), np.empty(size, np.uint32)
        self._chain = System(starts, starts[1:], columns, np.empty(size), np.zeros(n))

    def errors(self, may_steer: bool = False, hasty: bool = False) -> Iterator[float]:
        """Take steps until they converge or stall; yield the largest error beyond rounding."""
        self.converged = False
        with suppress(Stopped):
            self._start(may_steer and self._is_lost())
            start = self.bias / max(np.ptp(self.bias) / self.bound, 1), self._gain
            bounded = math.isfinite(self.bound)
            yield from self._steps(*start, _HASTY if hasty or bounded else _PATIENT, damped=False)
            if bounded and not self.converged:
                yield from self._steps(*start, _HASTY if hasty else _PATIENT, damped=True)

    def lean(self, side: int) -> None:
        """From now on keep each residual above (1) or below (−1) the gain, by its own rounding."""
        self._margin = 4 * side * self._rounding

    @property
    def played(self) -> Indices:
        return self._work.greedy

    @cached_property
    def _stays(self) -> Floats:
        return kernels.steps_in_place(self._iterate.problem)

    def _is_lost(self) -> bool:
        """Whether the greedy chain, from the lowest state, settles where it earns too little."""
        iterate, lowest = self._iterate, int(self.bias.argmin())
        self._greedy()
        self._linearise()
        end = _busiest_state(self._chain, self._stopped, lowest, lowest)
        return bool(iterate.upper - self._work.residual[end] > iterate.width / 20)

    def _start(self, steer: bool) -> None:
        """To `steer` is to head for the best state at first, which sweeps take long to find."""
        if not steer or self._rows.minimise:
            self._greedy()
            self._evaluate(self._linearise(), 1e-2)
            return
        self.bias[:] = self._hops * (-100 * self._iterate.problem.reward_scale)
        self._greedy()
        self._linearise()
        self.bias[:] = self._anchor[:] = self._rounding[:] = 0.0
        self._ceiling, self._gain, self._home = math.inf, 0.0, self._source
        self._evaluate(self._rows.sign * self._rows.rewards[self._work.greedy], 1e-4)

    def _steps(self, start: Floats, gain: float, patience: int, damped: bool) -> Iterator[float]:
        """Howard's method for the maximiser. Undamped, it gives up once a loop has run away.

        A better loop wins over only a few dozen states in a step. The error stays large while that
        *front* crosses the chain, so such steps cost no `patience`.
        """
        self.bias[:] = self._anchor[:] = start
        self._ceiling, self._gain = start.min() + self.bound, gain
        least, error, idle, stuck, settled = math.inf, math.inf, 0, 0, False
        crossing = int(self._hops.max()) if patience == _PATIENT else 0
        large = 1e-3 * self._iterate.problem.reward_scale
        # About the gain. Too much of it costs a few steps, and too little costs hundreds.
        doubt = 2.5 * (max(self._iterate.upper, gain) - min(self._iterate.lower, gain))
        for _ in range(_MOST_STEPS + crossing):
            # The new anchor takes away a pull that has stood in for a part of the gain.
            self._gain += damped * self._discount * (self.bias - self._anchor).mean()
            self._anchor[:] = self.bias
            last, error = error, self._error(self._greedy())
            self.converged = error <= self._aim
            yield error
            if error < least / 2:
                least, idle, stuck = error, 0, 0
            elif not error < 0.9 * last:  # after an overshoot, a steady descent may follow
                idle, stuck = idle + 1, stuck + (settled or not error > large)
            if self.converged or stuck >= patience or idle >= patience + crossing:
                return
            # Damped, a loop that earns the doubt more or less than the gain moves by half of H.
            doubt = min(doubt if idle > _SLOW else doubt / _DECAY, error)
            self._discount = max(2 * doubt / self.bound if damped else 0.0, self._least_discount)
            effort = min(max(idle - _SLOW * damped, 1), 4 if damped else 10)
            was_settled, settled = settled, self._improve(effort, rising=damped)
            if was_settled and settled and error > last / 100:  # only the discount holds it up
                doubt /= 100
                self._lower_least_discount(stuck=error > 0.9 * last)
            if self._discount == self._least_discount:
                self._anchor[:] = self.bias
            # A rough solve is enough, unless a loop has sunk so far that it would be garbage.
            rough = min(1e-2, 100 * self._iterate.problem.reward_scale / error)
            for _ in self._answers(min(rough, 1e-7) if settled else rough, 3 * doubt):
                if not damped and np.ptp(self.bias) > 30 * self.bound:
                    return

    def _lower_least_discount(self, stuck: bool) -> None:
        """Where it is in use, and rare transitions are not far above it."""
        if self._discount > self._least_discount:
            return
        rarest = self._chain.mass[: self._chain.ends[-1]].min(initial=1.0)
        if self._discount > rarest / 1e4:
            self._discount = self._least_discount = max(self._discount / 1e4, rarest / 2e4)
        elif stuck and not self._stopped.any():
            raise Stopped  # the chain has several gains, and no bias

    def _answers(self, share: float, allowed: float) -> Iterator[None]:
        """Yield after each solve, until the minimiser could win no more than is `allowed`."""
        ahead, over, peaks = self._linearise(), math.inf, False
        if math.isinf(self.bound) and self._rows.sign > 0:  # there is no minimiser
            self._evaluate(ahead, share)
            return
        paid = self._work.residual + multiply(self._chain, self.bias)

        def refreshed() -> Floats:
            if self._rows.sign < 0:
                return self._linearise()
            # The rows are the maximiser's choice, so they stay as they are.
            self._work.residual[:] = paid - multiply(self._chain, self.bias)
            return self._ahead()

        for _ in range(_MOST_STEPS):
            # Coming down from a huge overshoot must leave an error that is small beside H.
            overshoot = max(np.ptp(self.bias) / self.bound / 10, 1)
            self._evaluate(ahead, min(share, 1e-4) / overshoot, peaks)
            yield
            ahead, room = refreshed(), self._ceiling - self.bias
            lost = -(np.minimum(ahead, room) + self._rounding).min()
            if lost <= max(allowed, self._aim) and not self._must_stop():
                return
            before, over = over, -room.min()
            peaks = self._aim < over < before / 2
            if not peaks:
                step = np.minimum(room, 0.0)
                gauss_seidel(self._chain, self._order, ahead, step, room, 1e-3)
                self.bias += step
                ahead = refreshed()
        raise Stopped

    def _improve(self, effort: int, rising: bool) -> bool:
        """Sweep while the actions change, for a time in step with a solve's; whether none did.

        Where values fall, a state would turn to a neighbour that has yet to follow it down, and so
        close a poor loop that drags the gain with it. `rising` sweeps leave all falls to the solve.
        """
        if self._rows.minimise:
            return bool((self._evaluated == self._work.greedy).all())
        top = int(self.bias.argmax())
        if self.bias[top] < self._ceiling and self._hops[top] > 3:
            self._sort_states()
        order = self._order if self._stopped.any() else self._order[self._order != self._home]
        np.minimum(self.bias, self._ceiling, out=self.bias)
        self._work.greedy[:] = self._evaluated
        count = int(effort * self._solver.cost / self._iterate.size / 3) + 1
        most, quiet = self._relax(order, True, rising), 0
        for _ in range(count):
            if most <= self._aim or quiet == 2:
                break
            for _ in range(0 if rising else 2):  # those that keep their actions cost far less
                self._relax(order, False, rising)
            won = self._relax(order, True, rising)
            if effort > 1:  # the news may have to travel the other way
                won += self._relax(order[::-1].copy(), True, rising)
            most = max(most, won)
            quiet = quiet + 1 if won <= max(most * 1e-8**effort, self._aim) else 0
        self._greedy()
        return most <= self._aim

    def _evaluate(self, ahead: Floats, share: float, peaks: bool = False) -> None:
        """Solve for the bias and the gain of the chain, which stops where that is best.

        A loop that beats the gain lifts all that leads to it above the ceiling, but it is enough to
        stop in the loop. So with `peaks`, only states above all their successors stop anew.
        """
        bias, chain, solver = self.bias, self._chain, self._solver
        room, lowest = self._ceiling - bias, int(bias.argmin())
        stopped = ahead > room
        if peaks:
            _keep_peaks(chain, bias, self._stopped, stopped)
        if not stopped.any() and self._must_stop():
            stopped[bias.argmax()] = True
        stopped[lowest] = False
        self._stopped, stops = stopped, bool(stopped.any())
        home = self._home = _busiest_state(chain, stopped, lowest, self._home)
        leak = np.where(stopped, 1.0, self._discount)
        leak[home] += not stops  # which changes nothing, as the step will be 0 there
        ends = np.where(stopped, chain.starts[:-1], chain.ends)
        system, lift = chain._replace(ends=ends, leak=leak), np.zeros(len(bias))
        right, allowed = np.where(stopped, room, ahead), self._aim + self._rounding
        if stops:  # the lowest state is put H below the ceiling, and the others move with it
            lift += room[lowest] - self.bound
            right -= leak * lift
        with np.errstate(all="ignore"):
            solver.take(system, np.where(stopped, 0.0, 1.0), self._order)
            step, rise = solver.solve(right, lowest if stops else home, allowed, share)
            step += lift
            height = step - room + self.bound
            if stops and height.min() < (0 if solver.exact else -share * self.bound / 10):
                times = solver.times(share)
                more = (height / times).min(where=~stopped & (times > 0), initial=np.inf)
                step, rise = step - more * times, rise + more
        if not np.abs(step).max() < 1e140:
            raise Stopped
        self._counts["newton_steps"] += 1
        if isinstance(self._rows.sets, capped_box.Arrays):
            length = self._step_length(step)
            step, rise = length * step, length * rise
        self._gain += rise
        # Well inside the goal, and inside the one that this gain will lead to.
        scale = self._iterate.problem.scale.at(self._gain)
        self._aim = min(self._goal, self._request.tolerance * scale) / 25
        self._ceiling -= bias[home] + step[home]
        self._anchor -= bias[home] + step[home]
        bias -= bias[home]
        bias += step - step[home]
        self._set_ceiling()
        paid = self._rows.rewards[self._work.greedy]
        _find_rounding(chain, bias, paid, self._rows.rounding, self._rounding)

    def _step_length(self, step: Floats) -> float:
        """Stand-ins can make steps swing to and fro. Then the secant finds the point between."""
        last, self._last_step = self._last_step, step - step.mean()
        back = -float(last @ self._last_step)
        if back <= 0.99 * np.linalg.norm(last) * np.linalg.norm(self._last_step):
            return 1.0
        self._last_step[:] = 0.0  # the secant needs two whole steps
        return 1 / (1 + back / float(last @ last))

    def _must_stop(self) -> bool:
        """Whether a solve without stops has left a span above H."""
        wide = np.ptp(self.bias) > self.bound and self._ceiling < math.inf
        return bool(wide and not self._stopped.any())

    def _set_ceiling(self) -> None:
        """While no state stops, the ceiling is H above the lowest state, or at the highest."""
        if self._stopped.any():
            return
        bias, top = self.bias, int(self.bias.argmax())
        self._ceiling = max(bias.min() + self.bound, bias[top])
        if self._ceiling == bias[top]:  # from now on the discount counts from there
            drawn = bias[top] - self._anchor[top]
            self._anchor += drawn
            self._gain += self._discount * drawn

    def _error(self, ahead: Floats) -> float:
        room = self._ceiling - self.bias
        error = (np.abs(np.minimum(ahead, room)) - self._rounding).max()
        if math.isfinite(self.bound):
            excess = room.max() - self.bound
            missed = abs(excess) if self._stopped.any() else excess
            error = max(error, missed - 4 * EPSILON * self.bound)
        return float(error)

    def _greedy(self) -> Floats:
        """Play the greedy pairs; return how far their residuals are ahead of the gain."""
        self._show()
        self._evaluated = self._work.greedy.copy()
        self._work.ceilings.fill(np.inf)
        kernels.sweep(self._rows, self._work, 0, len(self.bias))
        self._counts["sweeps"] += 1
        return self._ahead()

    def _linearise(self) -> Floats:
        """Write out the chain of the pairs that are played; return as `_greedy` does."""
        self._show()
        kernels.linearise(self._rows, self._work, self._chain)
        return self._ahead()

    def _relax(self, order: Indices, choose: bool, rising: bool) -> float:
        self._show()
        self._counts["sweeps"] += 1
        gains = self._gain + self._margin - self._discount * self._anchor
        equation = self._stays, gains, self._discount, self._ceiling
        return kernels.relax(self._rows, self._work, order, *equation, choose, rising)[0]

    def _ahead(self) -> Floats:
        wanted = self._gain + self._margin + self._discount * (self.bias - self._anchor)
        return self._work.residual - wanted

    def _show(self) -> None:
        _tick(self._request)
        work = self._work
        work.bias[-1], work.scalars[TOP] = self.bias.min(), self.bias.max()
        kernels.show(self._rows, work, work.scalars[TOP])

    def _sort_states(self) -> None:
        """By their fewest transitions to the best state; with no way, one more than any."""
        rows, n = self._rows, len(self.bias)
        links = rows.mass, rows.successors.view(np.int32), rows.starts[rows.first].view(np.int32)
        backwards = sparse.csc_array(links, shape=(n, n)).tocsr()
        self._source, self._hops = int(self.bias.argmax()), np.full(n, -1, np.int32)
        order = np.empty(n, np.uint32)
        found, rising = _search(
            backwards.indptr, backwards.indices, self._source, self._hops, order
        )
        order[found:] = np.flatnonzero(self._hops < 0)
        self._hops[order[found:]] = self._hops.max() + 1
        # The states' own order reads memory in sequence, and often serves as well.
        if rising >= 0.95 * n:
            order = np.arange(n, dtype=np.uint32)
        elif rising < 0.05 * n and found > 0.95 * n:
            order = np.arange(n, dtype=np.uint32)[::-1].copy()
        self._order = order


def _tick(request: Request) -> None:
    if not request.time_left():
        raise Stopped


@kernel(_nrt=False)
def _search(starts: Ints, links: Ints, source: int, hops: Ints, queue: Indices) -> tuple[int, int]:
    """Breadth first. Counts the states found, and those found from one of a lower number."""
    queue[0], hops[source], place, found, rising = source, 0, 0, 1, 0
    while place < found:
        state, place = signed(queue[place]), place + 1
        for other in links[starts[state] : starts[state + 1]]:
            if hops[other] < 0:
                queue[found], hops[other] = other, hops[state] + 1
                found, rising = found + 1, rising + int(state < other)
    return found, rising


@kernel()
def _busiest_state(chain: System, stopped: Bools, lowest: int, start: int) -> int:
    """Where a walk settles, by choice at its `start`. As in T, a stop leads to the lowest state."""
    n, state = len(stopped), start
    visits, chance = np.zeros(n, np.int32), 1
    for step in range(2 * n + 200):
        visits[state] += step > n
        if stopped[state]:
            state = lowest
            continue
        chance = chance * 48271 % 2147483647  # the same walk every time
        left = chance / 2147483647
        for entry in range(chain.starts[state], chain.ends[state]):
            left -= chain.mass[entry]
            if left < 0:
                state = signed(chain.columns[entry])
                break
    return start if visits[start] else int(visits.argmax())


@kernel(_nrt=False)
def _keep_peaks(chain: System, bias: Floats, before: Bools, stopped: Bools) -> None:
    for state in range(len(bias)):
        if stopped[state] and not before[state]:
            for entry in range(chain.starts[state], chain.ends[state]):
                stopped[state] &= bias[chain.columns[entry]] <= bias[state]


@kernel(_nrt=False)
def _find_rounding(
    chain: System, bias: Floats, rewards: Floats, relative: float, rounding: Floats
) -> None:
    """What each residual loses by the storing of `bias`, and by a sum's `relative` error."""
    for state in range(len(bias)):
        stored, moved = 0.0, abs(rewards[state])
        for entry in range(chain.starts[state], chain.ends[state]):
            other = bias[chain.columns[entry]]
            stored += chain.mass[entry] * (abs(other) + abs(bias[state]))
            moved += chain.mass[entry] * abs(other - bias[state])
        rounding[state] = 2 * EPSILON * stored + relative * moved
