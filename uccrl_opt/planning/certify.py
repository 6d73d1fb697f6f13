"""What a backend's vectors prove, by the verifier's arithmetic and with rounding outwards."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats, Ints, frozen
from .._base.errors import BackendError
from ..model.exact import Exact, Fractions
from ..model.formulation import Formulation
from ..model.numbers import nearest_floats, rounded_down, rounded_up
from ..model.plan import DECIDED, Enclosure, Status
from ..model.problem import PlanningProblem
from ..verifier.bounds import best_pairs, bound_on, floor_bound, reached
from ..verifier.exact import RationalArithmetic, exact_fault, proof_fault
from ..verifier.floats import FloatArithmetic
from ..verifier.solutions import cut_at_span, exceeds_span, strict_excess
from .protocol import Answer, Request

_GRACE = 1.5  # seconds past the deadline, to check a proof that was finished just in time


class Solution(NamedTuple):
    """A lower bound on the optimum, and what reaches it."""

    gain: float
    bias: Floats
    policy: Ints
    by: str
    exact_bias: Fractions | None = None
    enclosure: Enclosure | None = None


class Ceiling(NamedTuple):
    """An upper bound on the optimum, or infeasibility, and what proves it."""

    bound: float
    witness: Floats
    by: str
    infeasible: bool = False
    floor_witness: Floats | None = None
    proof: bytes | None = None
    near_miss: bool = False  # the proof may be far from holding for a slightly larger H

    @property
    def value(self) -> float:
        return -math.inf if self.infeasible else self.bound


@dataclass(frozen=True)
class Evidence:
    """All that is proved of one problem's optimum."""

    solution: Solution | None
    ceiling: Ceiling
    exact: Exact | None = None
    refused: str = ""  # why a proof that came with it does not count

    @property
    def lower(self) -> float:
        return self.solution.gain if self.solution else -math.inf

    @property
    def upper(self) -> float:
        return self.ceiling.value

    @property
    def start(self) -> Floats:
        """The vector for a further solve to go on from."""
        return self.solution.bias if self.solution else self.ceiling.witness

    def status(self, problem: PlanningProblem, tolerance: float) -> Status:
        if self.solution is None:
            return Status.INFEASIBLE if self.ceiling.infeasible else Status.UNKNOWN
        gain = self.solution.gain
        meets = self.ceiling.bound - gain <= problem.scale.width(tolerance, gain)
        return Status.OPTIMAL if meets else Status.FEASIBLE

    def decides(self, problem: PlanningProblem, tolerance: float) -> bool:
        return self.status(problem, tolerance) in DECIDED

    def merged(self, other: "Evidence") -> "Evidence":
        """The better bound on each side; this one's where they are equal."""
        if self.exact or other.exact:
            return self if self.exact else other
        solution = other.solution if other.lower > self.lower else self.solution
        ceiling = other.ceiling if other.upper < self.upper else self.ceiling
        if solution and solution.gain > ceiling.bound:  # by an inaccurate function of the user's
            return self
        return Evidence(solution, ceiling, refused=self.refused or other.refused)


def certify(problem: PlanningProblem, request: Request, answer: Answer, by: str) -> Evidence:
    """Derive both bounds from the answer's vectors. Its numbers count for nothing here."""
    if answer.evaluated:
        vector, policy = np.asarray(answer.bias), np.asarray(answer.policy)
        swept = Solution(answer.lower_bound, vector, policy, by)
        return Evidence(swept, Ceiling(answer.search_bound, vector, by))
    if answer.exact is not None:
        return _of_fractions(problem, request.formulation, answer.exact, answer, by)

    formulation, arithmetic = request.formulation, FloatArithmetic(problem)
    bias, witness = _vector(answer.bias), _vector(answer.upper_witness)
    solution = None
    if answer.exact_bias is not None and formulation.two_sided:
        solution = solution_in_fractions(problem, answer.exact_bias, by)
    # Cutting a wider bias down to the bound would be solving the problem for the backend.
    elif bias is not None and not exceeds_span(problem, bias, request.tolerance):
        solution = solution_at(arithmetic, formulation, bias, by)
        if formulation.two_sided and strict_excess(arithmetic, solution.bias, solution.gain) > 0:
            solution = None
    elif bias is None and witness is not None and not formulation.two_sided:
        solution = solution_at(arithmetic, formulation, witness, by)
    if solution and witness is None:
        witness = solution.bias.view()  # one object for both means an eigenvector, as evi's is
    elif witness is None:
        witness = frozen(np.zeros(problem.n_states)) if bias is None else bias

    lower = solution.gain if solution else -math.inf
    enough = lower + 0.95 * problem.scale.width(request.tolerance, lower)
    ceiling = Ceiling(float(bound_on(arithmetic, formulation, witness, enough).value), witness, by)
    if not formulation.two_sided or ceiling.bound <= enough:
        return Evidence(solution, ceiling)

    floor = _vector(answer.floor_witness)
    if floor is not None and floor_bound(arithmetic, floor, ceiling.bound).value > ceiling.bound:
        return Evidence(None, ceiling._replace(infeasible=True, floor_witness=floor))
    bound = -math.inf if answer.infeasible and not solution else max(answer.search_bound, lower)
    if answer.proof is None or bound >= ceiling.bound:
        return Evidence(solution, ceiling)
    seconds = request.time_left() + _GRACE
    try:
        fault = proof_fault(problem, answer.proof, bound, witness, floor, seconds)
    except TimeoutError:
        late = f"the time limit was reached while the proof of {by} was being checked"
        return Evidence(solution, ceiling, refused=late)
    if fault:
        return Evidence(solution, ceiling, refused=f"the proof of {by} is refused: {fault}")
    ceiling = ceiling._replace(floor_witness=floor, proof=answer.proof, near_miss=answer.near_miss)
    if bound == -math.inf:
        return Evidence(None, ceiling._replace(infeasible=True))
    return Evidence(solution, ceiling._replace(bound=bound))


def solution_at(
    arithmetic: FloatArithmetic, formulation: Formulation, vector: Floats, by: str
) -> Solution:
    """The gain and the greedy policy at a vector, leaving aside strict's second inequality."""
    problem = arithmetic.problem

    def at(bias: Floats) -> Solution:
        bias, loss = cut_at_span(arithmetic, bias)
        earned = reached(arithmetic, formulation, bias).low
        greedy = best_pairs(problem, earned)
        policy = frozen(problem.pairs.action[greedy].astype(np.int64))
        return Solution(float(earned[greedy].min()) - loss, frozen(bias), policy, by)

    lifted = at(vector - vector.min())
    # Lifting a huge bias to minimum 0 rounds away the digits of the states that matter.
    if vector.min() < -100 * problem.scale.at(lifted.gain):
        kept = at(vector)
        if kept.gain > lifted.gain + problem.scale.width(1e-11, kept.gain):
            return kept
    return lifted


def solution_in_fractions(problem: PlanningProblem, bias: Fractions, by: str) -> Solution | None:
    """The gain and the greedy policy of a strict solution; None if it is not one."""
    arithmetic = RationalArithmetic(problem)
    vector = cut_at_span(arithmetic, np.array(bias, dtype=object))[0]
    earned = arithmetic.optimistic(vector).low
    greedy = best_pairs(problem, earned)
    if strict_excess(arithmetic, vector, gain := earned[greedy].min()) > 0:
        return None
    policy = frozen(problem.pairs.action[greedy].astype(np.int64))
    return Solution(rounded_down(gain), frozen(vector.astype(float)), policy, by, tuple(vector))


def _of_fractions(
    problem: PlanningProblem, formulation: Formulation, exact: Exact, answer: Answer, by: str
) -> Evidence:
    if fault := exact_fault(problem, formulation, exact, answer.proof):
        raise BackendError(f"the exact answer of backend {by!r} is wrong: {fault}")
    bias, witness = (
        frozen(nearest_floats(v)) for v in (exact.bias, exact.upper_witness or exact.bias)
    )
    policy = frozen(np.array([actions[0] for actions in exact.optimal_actions], dtype=np.int64))
    solution = Solution(rounded_down(exact.gain), bias, policy, by)
    ceiling = Ceiling(
        rounded_up(exact.gain),
        witness,
        by,
        proof=answer.proof,
        near_miss=answer.near_miss,
    )
    return Evidence(solution, ceiling, exact)


def _vector(value: object) -> Floats | None:
    return None if value is None else frozen(np.array(value, dtype=np.float64))
