"""From the two LPs and the MILP to an answer.

The strict problem goes through four stages, and most never reach the last:

1. the relaxed optimum may be a strict solution as it stands;
2. a floor above it proves infeasibility;
3. local search may find a strict solution that is as good;
4. branch and bound.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from uccrl_opt import Answer, InputError, Request
from uccrl_opt._base.arrays import Floats
from uccrl_opt.model.plan import Contribution

from ..common.reasons import ILL_SCALED, ROUNDING, Stopped
from ..common.soundness import (
    SOUND_SPAN,
    candidate_slack,
    clearly_strict,
    rounded_up,
    search_is_sound,
)
from .local_search import climb, strict_gain
from .milp import Search, check_size, largest_constant, smallest_coefficient
from .relaxed_lps import solve_relaxed
from .robust_lps import retiring, solve_robust
from .scaled import ScaledProblem
from .sequence import Programs

# Given the range in which the optimal gain lies and the best solution so far, if any.
Searcher = Callable[[float, float, Floats | None], Search]

_RANDOM_STARTS = 3
_PENALTIES = (3.0, 1e3)  # a low one lets the search cross infeasible ground; a high one ends on it
_LEAKED = f"{ROUNDING}: branch and bound ended, but only within its integrality tolerance"


class Stages:
    """One solve. All numbers are in the model's units until `_answer` scales them back."""

    def __init__(self, model: ScaledProblem, programs: Programs, request: Request) -> None:
        self.model, self.programs, self.request = model, programs, request
        problem = model.problem
        self.slack = 0.9 * candidate_slack(problem, request.tolerance) / model.unit
        self.width = 0.9 * request.tolerance * problem.reward_scale / model.unit
        # An exact backend goes to the vertex, however loose the tolerance.
        sequence = solve_robust if request.formulation.pessimistic else solve_relaxed
        self.relaxed = sequence(model, programs, request, self.slack / 2)
        self.most = float(self.relaxed.lower.residual.min())
        self.bias: Floats | None = None
        self.gain = self.least = self.bound = -math.inf
        self.floor_witness: Floats | None = None
        self.floored = False  # the floor proves infeasibility
        self.searched, self.reason = False, self.relaxed.reason
        self.stats: dict[str, float | int | str] = {}

    def run(self, searcher: Searcher) -> Answer:
        if not self.request.formulation.two_sided:
            self.bias = self.relaxed.lower.bias
            return self._answer()
        try:
            for number, stage in enumerate((self._eigenvector, self._floor, self._local_search), 1):
                self.stats["stage"] = number
                if stage():
                    return self._answer()
            self.stats["stage"] = 4
            check_size(self.model)
            # If the relaxed bounds have not met, `most` is no upper bound.
            most = float(self.model.high.max()) if self.relaxed.reason else self.most + self.slack
            self._take(searcher(max(self.least, self.gain), most, self.bias))
        except (Stopped, InputError) as stop:
            self.reason = str(stop)
        return self._answer()

    def certify(self, search: Search) -> Answer:
        """The answer of a MILP that ran without the other stages, with certificates added."""
        if not self.request.formulation.two_sided:
            self.bias, self.reason = search.bias, search.reason
            self.stats["nodes"] = search.nodes
            if self.bias is not None and not self.request.formulation.pessimistic:
                with suppress(Stopped):
                    self.bias = climb(self.model, self._grace(), self.bias, 1e6, strict=False).bias
        else:
            self._take(search)
            if self.bias is None:
                self._floor()
        return self._answer()

    def _grace(self) -> Request:
        """A solution found just before the deadline still needs its last LP."""
        return replace(self.request, deadline=self.request.deadline + 0.5)

    def _floor(self) -> bool:
        from ..evi.floor import find_floor  # loads numba, which relaxed problems never need

        unit, start = self.model.unit, self.relaxed.upper.bias
        request = self.request
        request = replace(request, deadline=request.deadline - min(request.time_left(), 1e9) / 2)
        floor = find_floor(self.model.problem, request, start * unit, self.most * unit)
        self.floor_witness, self.least = floor.witness / unit, floor.value / unit
        self.floored = floor.proves and not self.relaxed.reason
        return self._reached() or self.floored

    def _take(self, search: Search) -> None:
        """Adopt the result of branch and bound, as far as it can be trusted."""
        self.stats["nodes"] = search.nodes
        if search.bias is not None:
            # Solving again with the binaries fixed removes what their tolerance let through.
            with suppress(Stopped):
                self._offer(climb(self.model, self._grace(), search.bias, 1e6).bias)
            if self.gain == -math.inf:
                self._offer(search.bias)
        self.searched = search_is_sound(
            smallest_coefficient(self.model), largest_constant(self.model)
        )
        self.bound = search.bound
        closed = search.bound <= self.gain + self.width
        self.reason = search.reason or (_LEAKED * (not closed) if self.searched else ILL_SCALED)

    def _answer(self) -> Answer:
        unit = self.model.unit
        bound = self.bound if self.searched and self.bound > -math.inf else math.inf
        infeasible = self.floored or (self.searched and self.bound == self.gain == -math.inf)
        return Answer(
            bias=None if self.bias is None or infeasible else self.bias * unit,
            upper_witness=self.relaxed.upper.bias * unit,
            floor_witness=None if self.floor_witness is None else self.floor_witness * unit,
            infeasible=infeasible,
            search_bound=rounded_up(bound, self.request.tolerance) * unit,
            reason=self.reason,
            stats=self.stats,
            contributions=(Contribution("evi", "the proof"),) if self.floored else (),
        )

    def _eigenvector(self) -> bool:
        model = self.model
        for bias in (self.relaxed.lower.bias, self.relaxed.upper.bias):
            excess = (model.pessimistic(bias).max() - self.most) * model.unit
            if self._offer(bias) and clearly_strict(model.problem, excess, 0.0):
                return True
        return False

    def _local_search(self) -> bool:
        assert self.floor_witness is not None
        high, low = self.relaxed.upper.bias, self.floor_witness
        shares = np.random.default_rng(0).random((_RANDOM_STARTS, self.model.n))
        span = min(self.model.span, np.ptp(high))
        for bias in (high, low, (high + low) / 2, self.relaxed.lower.bias, *(span * shares)):
            for penalty in _PENALTIES:
                bias = climb(self.model, self.request, bias, penalty).bias
                if strict_gain(self.model, bias, self.slack) > -math.inf:
                    break
            if self._offer(bias):
                return True
        return self.model.span > SOUND_SPAN and self._offer(self._lifted())

    def _lifted(self) -> Floats:
        """The least h with D h ≤ g + h above the relaxed optimum; it keeps g + h ≤ U h.

        Without a span bound it is a strict optimum whenever there is one, so no MILP is needed.
        """
        bias = self.relaxed.lower.bias
        return retiring(self.model, self.programs, self.most, bias, bias.max() + SOUND_SPAN)[1]

    def _offer(self, bias: Floats) -> bool:
        """Keep `bias` if it is the best strict solution so far; True if that reaches relaxed."""
        gain = strict_gain(self.model, bias, self.slack)
        if gain > self.gain:
            self.gain, self.bias = gain, bias
            self.request.progress(gain * self.model.unit, self.most * self.model.unit)
        return self._reached()

    def _reached(self) -> bool:
        return self.gain >= self.most - self.width / 2
