"""The strict optimum as a fraction, or a proof that there is no solution.

The relaxed optimum comes first, since it is often strict as it stands. Without a span bound, the
robust optimum decides the rest. With one, `branch` searches, and `leaves` ends what floats cannot.
"""

import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np

from uccrl_opt import Answer, PlanningProblem, Request, TooLargeError
from uccrl_opt._base.arrays import Floats
from uccrl_opt.model.exact import Exact, ExactProblem, Fractions
from uccrl_opt.model.plan import Contribution
from uccrl_opt.model.proof import Content, pack

from ..branch.incumbent import Gain, Incumbent
from ..branch.search import TOO_LONG, BranchAndBound
from ..common.reasons import TIME_LIMIT, Stopped
from .chains import ONE
from .leaves import Leaves
from .optimum import optimum
from .simplex import maximise
from .solutions import LOWER, MAX_STATES, UPPER, Inequalities, climb, unit_of

_WIDE = 100  # times the reward scale: a span bound from which it pays to try without it


def solve_strict(problem: PlanningProblem, exact: ExactProblem, request: Request) -> Answer:
    """Raises `TimeoutError` if the deadline comes before even the relaxed optimum is known."""
    relaxed = optimum(exact, request, request.start)
    model = Inequalities(exact, problem.scale.offset, unit_of(problem, np.zeros(1)))
    best = ExactIncumbent(problem, request, model, relaxed)
    best.take(relaxed.bias)
    try:
        wide = problem.span_bound > _WIDE * problem.reward_scale
        if wide and best.gain < relaxed.gain and (floor := _without_span_bound(exact, best)):
            proof = Content([], 0, upper_witness=best.witness, floor_witness=floor)
            return replace(best.answer(), infeasible=True, proof=pack(proof))
        return best.answer() if best.gain == relaxed.gain else _search(exact, best)
    except TimeoutError:
        return best.answer(TIME_LIMIT)
    except (Stopped, TooLargeError) as error:
        return best.answer(str(error))


class ExactIncumbent(Incumbent):
    """It keeps every candidate as the optimum of its program in fractions, and has no tolerance."""

    def __init__(
        self, problem: PlanningProblem, request: Request, model: Inequalities, relaxed: Exact
    ) -> None:
        super().__init__(problem, request, float(relaxed.gain))
        self.model, self.relaxed = model, relaxed
        self.witness = relaxed.upper_witness or relaxed.bias

    @property
    def goal(self) -> Gain:
        return self.gain

    def adopt(self, candidate: Floats | Fractions) -> None:
        if found := climb(self.model, self.model.bias_in(candidate), self.request):
            self.take(found)

    def take(self, bias: Fractions) -> None:
        gain = self.model.gain_of(self.model.bias_in(bias))
        if gain is not None and self.model.gain_out(gain) > self.gain:
            self.gain, self.exact_bias = self.model.gain_out(gain), bias

    def answer(self, reason: str = "") -> Answer:
        """It calls the solution optimal unless there is a `reason` not to."""
        if reason or self.exact_bias is None:
            witness = np.array(self.witness, float)
            return Answer(exact_bias=self.exact_bias, upper_witness=witness, reason=reason)
        model = self.model
        values = model.lookahead(UPPER, model.bias_in(self.exact_bias)).values
        actions = []
        for pairs in model.pairs_of:
            most = max(values[k] for k in pairs)
            actions.append(tuple(model.sets[k].action for k in pairs if values[k] == most))
        found = Exact(
            gain=Fraction(self.gain), bias=self.exact_bias, optimal_actions=tuple(actions)
        )
        if self.gain == self.relaxed.gain:
            found = replace(found, upper_witness=self.witness, trap=self.relaxed.trap)
        return Answer(exact=found)


def _search(exact: ExactProblem, best: ExactIncumbent) -> Answer:
    problem, high = best.problem, best.relaxed.gain
    _require_few_states(problem)
    if problem.reward_scale < sys.float_info.min:
        raise Stopped("the rewards have too few digits for a search; use larger units")
    for bias in (best.request.start, np.array(best.relaxed.bias, float)):
        if bias is not None and best.gain < high:
            best.improve(bias)
    if best.gain == high:
        return best.answer()

    search = BranchAndBound(best, max(best.floor(np.zeros(problem.n_states)), best.gain), high)
    leaves = Leaves(exact, search, best.adopt)
    search.run(leaves.settle)
    helped = (Contribution("branch", "the search"),)
    answer = replace(best.answer(), stats=search.stats, contributions=helped)
    if best.gain == high:
        return answer
    bound, proof = search.proof(exact_sums=leaves.sums, upper_witness=best.witness)
    if bound > search.low:
        raise Stopped(TOO_LONG)
    infeasible = best.exact_bias is None
    return replace(answer, proof=proof, infeasible=infeasible, near_miss=search.near_miss)


def _without_span_bound(exact: ExactProblem, best: ExactIncumbent) -> Fractions | None:
    """Look for a solution at the relaxed gain g, and return a floor witness if there is none.

    The robust bias b has D b − b equal to each start's robust gain. If one of those is above g, it
    is a floor. Otherwise D b ≤ g + b, and the least such vector above the relaxed bias is strict.
    """
    model, request = best.model, best.request
    floor = optimum(replace(exact, span_bound=None), request, robust=True).bias
    gain, bias = model.gain_in(best.relaxed.gain), model.bias_in(floor)
    worst = model.lookahead(LOWER, bias)
    if -min(worst.values) > gain * worst.scale:
        return floor
    _require_few_states(best.problem)
    lows = model.bias_in(best.relaxed.bias)
    bias = [value + max(lows) for value in bias]
    lowering = dict.fromkeys(range(model.n), -ONE)
    while True:
        ranges = [*zip(lows, bias, strict=True), (gain, gain)]
        point = maximise(lowering, model.frozen(bias)[1], ranges, request).point
        assert point is not None  # the last vector is a solution
        if point[:-1] == bias:
            best.take(model.bias_out(bias))
            return None
        bias = point[:-1]


def _require_few_states(problem: PlanningProblem) -> None:
    if problem.n_states > MAX_STATES:
        raise TooLargeError(
            f"the relaxed optimum is not strict, and an exact search takes up to {MAX_STATES:,} "
            f"states, not {problem.n_states:,}"
        )
