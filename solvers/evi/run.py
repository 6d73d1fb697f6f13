"""When to sweep, when to iterate policies, and when to give up."""

import math
from collections import Counter
from collections.abc import Mapping

from uccrl_opt import Request
from uccrl_opt._base.arrays import Floats
from uccrl_opt.model.graph import closed_classes

from ..common.reasons import ROUNDING, TIME_LIMIT
from .iterate import Iterate
from .policy_iteration import PolicyIteration

_CHUNK = 2 * 10**7  # row entries read between two looks at the clock and at Ctrl-C
_ROUND = 12  # sweeps
_POLICY_SWEEPS = 100  # policy iteration costs at least as much as these,
_POLICY_SETUP = 5 * 10**5  # and as reading so many entries besides
_HOPELESS = 10**6  # sweeps still to go
_TOO_SLOW = f"{ROUNDING}: the chain mixes too slowly for sweeps, and policy iteration has stalled"


class Run:
    """Narrows the bracket at an iterate to `goal`, in rounds that double in length."""

    def __init__(self, iterate: Iterate, request: Request, goal: float) -> None:
        self.iterate, self.request, self.goal = iterate, request, goal
        self.enough = -math.inf  # stop early once the upper end is below this
        self._policies: PolicyIteration | None = None
        self._counts: Counter[str] | None = None  # of policy iteration

    @property
    def stats(self) -> dict[str, float | int | str]:
        counts: Mapping[str, int] = self._counts or {}
        sweeps = self.iterate.sweeps + counts.get("sweeps", 0)
        return {"newton_steps": 0, "factorisations": 0, **counts, "sweeps": sweeps}

    def sweep_while_fast(self) -> None:
        """Undamped sweeps, for as long as a few dozen more promise to finish."""
        while self._round(_ROUND) < 8 * _ROUND and not self._over():
            pass

    def try_policies(self) -> bool:
        """Policy iteration alone, where the bracket may be unable to close; whether it did."""
        if self.iterate.size * _POLICY_SWEEPS > _POLICY_SETUP:
            before = self.iterate.bias.copy()
            # Separate classes are likely to have separate gains, and then no steps will help.
            self._iterate_policies(hasty=closed_classes(self.iterate.problem).max() > 0)
            if not self._done():
                self.iterate.jump(before)
        return self._done()

    def finish(self) -> str:
        """Run to the goal by any means; return why it was not reached, if it was not."""
        iterate = self.iterate
        iterate.damp()
        setup = _POLICY_SETUP // iterate.size
        worth, length, spent = _POLICY_SWEEPS + setup, 4 + min(setup // 4, len(iterate.bias)), 0
        while not self._over():
            remaining = self._round(length)
            spent += length
            if self._over():
                break
            if spent + remaining > worth:
                converged = self._iterate_policies()
                if self.goal < iterate.width < iterate.noise and (converged or spent > worth):
                    return ROUNDING
                if remaining > _HOPELESS and spent > 100 * worth and not self._over():
                    return _TOO_SLOW
                length *= 4
            length *= 2
        return "" if self._done() else TIME_LIMIT

    def polish(self) -> None:
        """Sweep on to the last digits, if that takes no more than twice the sweeps so far."""
        self.iterate.advance(2 * self.iterate.sweeps, self.iterate.noise / 8)

    def witnesses(self) -> list[Floats]:
        """A vector for the lower bound and one for the upper, however large the bias; or none.

        Each state's residual is moved to the safe side by its own rounding. That moves the gain
        only by the rounding of the states in which the chain lives.
        """
        policies, found = self._policies, []
        if not (policies and policies.converged and policies.bound == self.iterate.span_bound):
            policies = self._new_policies()
        for side in (0, 1, -1):
            policies.lean(side)
            if side or not policies.converged:
                for _ in policies.errors():
                    self.request.progress(self.iterate.lower, self.iterate.upper)
            if not policies.converged:
                return []
            found.append(policies.bias.copy())
        return found[1:]

    def _new_policies(self) -> PolicyIteration:
        self._counts = self._counts or Counter()
        self._policies = PolicyIteration(self.iterate, self.request, self.goal, self._counts)
        return self._policies

    def _iterate_policies(self, hasty: bool = False) -> bool:
        iterate = self.iterate
        far = self.request.start is None or iterate.width > 1e-3 * iterate.problem.reward_scale
        steer, policies = far and self._policies is None, self._new_policies()
        for error in policies.errors(steer, hasty):
            if policies.converged or error < iterate.width / 8:
                before, width = iterate.bias.copy(), iterate.width
                iterate.jump(policies.bias)
                if iterate.width > width:
                    iterate.jump(before)
            self.request.progress(iterate.lower, iterate.upper)
        return policies.converged

    def _done(self) -> bool:
        iterate = self.iterate
        return iterate.width <= self.goal or iterate.upper + iterate.noise < self.enough

    def _over(self) -> bool:
        return self._done() or not self.request.time_left()

    def _round(self, length: int) -> float:
        """Sweep `length` times; return how many more sweeps that pace would need."""
        iterate = self.iterate
        earlier, chunk = iterate.width, _CHUNK // iterate.size + 1
        for done in range(0, length, chunk):
            iterate.advance(min(chunk, length - done), self.goal)
            self.request.progress(iterate.lower, iterate.upper)
            if self._over():
                return math.inf
        if not 0 < iterate.width < earlier * (1 - 1e-12):
            return math.inf
        return length * math.log(iterate.width / self.goal) / math.log(earlier / iterate.width)
