"""The `branch` backend."""

import math
import sys
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from uccrl_opt import Abilities, Answer, InputError, PlanningProblem, Request, TooLargeError
from uccrl_opt._base.arguments import as_number
from uccrl_opt.model.plan import DECIDED, Contribution
from uccrl_opt.model.sets.registry import names_defined_in
from uccrl_opt.planning.solve import evidence_of

from ..common.reasons import ROUNDING, TIME_LIMIT, Stopped
from ..common.soundness import SOUND_SPAN
from ..evi import EviBackend
from .incumbent import Incumbent
from .search import TOO_LONG, UNSETTLED, BranchAndBound, compile_for

MAX_STATES = 1000
_FLOAT_RATE, _KL_RATE = 6e6, 1e5  # a little under the words of a proof checked in a second
_NONE_ABOVE = "no solution reaches the upper bound, and lower gains were not searched"


@dataclass(frozen=True)
class BranchBackend:
    """`evi`, and for a strict problem that it leaves open, a search that proves its answer.

    Args:
        above: look only for strict solutions whose gain is at least this. If there is none, the
            plan's upper bound is proved to be this or less.

    Examples:
        >>> import uccrl_opt as uo
        >>> from uccrl_solvers.branch import BranchBackend
        >>> problem = uo.PlanningProblem([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[0.5, 0], [1, 0]])
        >>> round(uo.solve(problem, BranchBackend(above=0.9), "strict").gain, 6)
        1.0
    """

    above: float = -math.inf
    name: ClassVar[str] = "branch"
    abilities: ClassVar[Abilities] = Abilities(
        max_states=MAX_STATES, sets=names_defined_in(f"{__package__}.sets")
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "above", as_number("above", self.above))
        if math.isnan(self.above):
            raise InputError("above must be a gain, not nan")

    def load(self, sets: str = "l1") -> None:
        """Compile the search for the kind of set that `sets` names."""
        compile_for(sets)

    def solve(self, problem: PlanningProblem, request: Request) -> Answer:
        """The unchecked answer to `problem` and `request`. Call `uccrl_opt.solve` instead."""
        first = EviBackend().solve(problem, request)
        by_evi = replace(first, contributions=(Contribution("evi", "the whole answer"),))
        if not request.formulation.two_sided:
            return by_evi
        quick = evidence_of(problem, request, first, self.name)
        upper, witness, found = quick.ceiling.bound, quick.ceiling.witness, quick.solution
        if found:
            by_evi = replace(
                by_evi, bias=found.bias, exact_bias=found.exact_bias, upper_witness=witness
            )
        if quick.status(problem, request.tolerance) in DECIDED:
            return replace(by_evi, reason="")

        floor_witness = np.zeros(problem.n_states)
        if first.floor_witness is not None:
            floor_witness = np.asarray(first.floor_witness)
        best = Incumbent(problem, request, upper)
        best.keep(found)
        if request.start is not None:
            best.offer(request.start)
        for bias in (witness, floor_witness):
            if best.goal < upper:
                best.improve(bias)
        answer = Answer(upper_witness=witness, floor_witness=floor_witness, stats=first.stats)
        if best.goal < upper:
            answer = self._search(best, answer)
        return replace(answer, bias=best.bias, exact_bias=best.exact_bias)

    def _search(self, best: Incumbent, answer: Answer) -> Answer:
        if not best.request.time_left():
            return replace(answer, reason=TIME_LIMIT)
        if reason := _out_of_range(best.problem):
            return replace(answer, reason=f"{ROUNDING}: {reason}")
        floor = best.floor(np.asarray(answer.floor_witness))
        try:
            search = BranchAndBound(
                best, max(floor, best.goal, min(self.above, best.upper)), best.upper
            )
        except TooLargeError as error:
            return replace(answer, reason=str(error))
        reason = ""
        try:
            search.run(rate=_FLOAT_RATE if best.problem.sets.polytope else _KL_RATE)
        except Stopped as stop:
            reason = str(stop)
        bound, proof = search.proof() if best.goal < best.upper else (search.low, None)
        if bound > search.low:
            reason = reason or TOO_LONG
        elif bound > max(floor, best.goal):
            reason = reason or (_NONE_ABOVE if bound <= self.above else UNSETTLED)
        return replace(
            answer,
            infeasible=bound <= floor,
            search_bound=float(bound),
            proof=proof,
            near_miss=search.near_miss,
            reason=reason,
            stats={**answer.stats, **search.stats},
        )


def _out_of_range(problem: PlanningProblem) -> str:
    """Why floats cannot carry a search, if they cannot."""
    scale, span = problem.reward_scale, problem.span_bound
    if scale < sys.float_info.min:
        return f"rewards of size {scale:.3g} have too few digits for a proof; use larger units"
    if span <= SOUND_SPAN * scale:
        return ""
    return (
        f"a search in floats needs a span bound of at most {SOUND_SPAN * scale:.3g}, as the "
        f"rewards that matter differ by {scale:.3g}, and "
        + ("there is none" if math.isinf(span) else f"{span:.3g} is more")
    )
