"""The one way from a problem to a plan.

1. Check that the backend takes the problem.
2. Run it, and again at a finer reward scale if its answer reveals one.
3. Certify its vectors. Whatever else it says is a claim.
4. Have the referee, which is the default chain of backends, prove or refute a claim that is open.
5. Build the plan from what is proved.

Built-in backends and plug-ins take the same steps.
"""

from __future__ import annotations  # so that `help` shows "ArrayLike", and not its expansion

import math
import time
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.arguments import deadline_after
from .._base.arrays import state_vector
from .._base.errors import InputError, warn
from ..model.durations import honours_durations
from ..model.formulation import Formulation
from ..model.frames import by_label
from ..model.plan import DECIDED, Claim, Contribution, Plan, Status, start_from
from ..model.problem import PlanningProblem, require_problem, with_scale
from .certify import Evidence, certify
from .claims import Bounds, refutation
from .every_start import Ruling, evidence_of_policy, rule_on
from .exact_gains import EXACT_STATES, NO_FRACTIONS
from .existence import true_solution
from .jumps import nearby_jump
from .notices import notices_of
from .protocol import (
    ROUNDING,
    TIME_LIMIT,
    Answer,
    BackendLike,
    Planner,
    Progress,
    Request,
    finer,
    no_progress,
)
from .registry import find_backend, is_built_in
from .starts import across_starts, has_one_gain

SEARCH_SECONDS = 10.0  # for the proof of a claim where there is no time limit: it may never end
_ASIDE_SECONDS = 5.0  # beyond the solve's own, for a question that only a warning hangs on


@honours_durations
def solve(
    problem: PlanningProblem,
    backend: BackendLike | None = None,
    formulation: Formulation | str = "relaxed",
    tolerance: float = 1e-8,
    time_limit: float | None = None,
    *,
    exact: bool = False,
    warm_start: Plan | ArrayLike | None = None,
    progress: Progress | None = None,
) -> Plan:
    """Find the best plausible gain whose bias has a span of at most `problem.span_bound`.

    Args:
        problem: what to solve.
        backend: by default, the built-in ones in turn until one decides the problem. Otherwise
            "evi", "highs", "cvxpy", "enumerate", "branch", "exact", an installed plug-in's name,
            "module:name", a function, or an object or class with a `solve` method.
        formulation: "relaxed" or "strict"; or "robust", for the best gain that a policy is sure of
            in every plausible MDP.
        tolerance: the width allowed between the bounds, relative to the reward scale.
        time_limit: seconds, after which the plan holds the bounds reached so far.
        exact: also find the optimum in fractions, as `plan.exact`.
        warm_start: a plan or bias for a similar problem on the same states.
        progress: called now and then with the solver's two bounds, which are not yet checked.

    Returns:
        A plan whose status and bounds are proved, whatever the backend.

    Raises:
        UnsupportedError: the backend does not take this kind of problem.
        TooLargeError: the problem is past one of the backend's limits.
        BackendError: it crashed, or returned something that is no answer.

    Examples:
        >>> import uccrl_opt as uo
        >>> problem = uo.PlanningProblem([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[0.5, 0], [1, 0]])
        >>> plan = uo.solve(problem)
        >>> print(plan.status, round(plan.gain, 6), dict(plan))
        optimal 1.0 {0: 1, 1: 0}
        >>> uo.solve(problem.replace(span_bound=0.75), exact=True).exact.gain
        Fraction(3, 4)
    """
    require_problem(problem)
    planner = None if backend is None else find_backend(backend)  # before the clock starts
    started = time.monotonic()
    start = _start(problem, warm_start)
    request = Request.of(formulation, tolerance, time_limit, start=start, progress=progress)
    if exact:
        problem.sets.require_built_in("exact=True")
    fractions = exact and problem.sets.polytope
    plan = plan_for(problem, planner, request, exact=fractions, jumps=True)
    free_gain = -math.inf
    if plan.formulation.pessimistic:
        free_gain = _robust_gain_without_bound(problem, plan, _aside(request, started))
    elif not (plan.formulation.two_sided or plan.refuted or has_one_gain(problem, plan)):
        own = planner is None or is_built_in(planner)  # a plug-in's policy is left as it is
        keep = exact or plan.exact or plan.rests_on  # fractions hold only for their own bias
        improve = own and not keep and problem.span_bound == math.inf
        plan = across_starts(
            problem, plan, request if improve else _aside(request, started), improve
        )
    for notice in notices_of(problem, plan, free_gain, exact):
        warn(notice)
    if fractions and plan.exact is None and plan.status == Status.OPTIMAL:
        warn(NO_FRACTIONS)
    return plan


def plan_for(
    problem: PlanningProblem,
    backend: BackendLike | None,
    request: Request,
    *,
    exact: bool = False,
    jumps: bool = False,
) -> Plan:
    """The five steps. `solve` adds checks of its arguments, and care for the other start states."""
    started, problem = time.monotonic(), request.formulation.scaled(problem)
    if request.formulation.two_sided:
        problem.sets.require_built_in("the strict formulation")
    if exact:
        find_backend("exact").abilities.require("exact", problem, request.formulation)
    if backend is None:
        outcome = Outcome(decide(problem, request))
    else:
        planner = find_backend(backend)
        planner.abilities.require(planner.name, problem, request.formulation)
        outcome = judge(problem, request, _run(problem, request, planner))
    if exact and not (outcome.claim and outcome.claim.refutation):
        outcome = _in_fractions(problem, request, outcome)
    plan = build_plan(problem, request, outcome, time.monotonic() - started)
    if jumps and request.formulation.two_sided and plan.status in DECIDED:
        jump = jump_near(problem, _aside(request, started), outcome.attempt.evidence)
        return replace(plan, jump=jump)
    return plan


def jump_near(problem: PlanningProblem, request: Request, known: Evidence) -> Fraction | None:
    return nearby_jump(problem, request, known, lambda *asked: decide(*asked).evidence)


class Attempt(NamedTuple):
    """A backend's answer, and what is proved after it."""

    backend: str
    answer: Answer
    evidence: Evidence
    accuracy: float  # the tolerance that it was asked for, or promised, at the final scale


class Outcome(NamedTuple):
    attempt: Attempt
    claim: Claim | None = None
    referee: Evidence | None = None
    proof_seconds: float = 0.0


def _run(problem: PlanningProblem, request: Request, planner: Planner) -> Attempt:
    """Most problems need one pass. A trap or a jackpot makes the first too coarse."""
    asked, evidence = problem, None
    while True:
        answer = planner.solve(asked, request)
        found = evidence_of(problem, request, answer, planner.name)
        evidence = found.merged(evidence) if evidence else found
        accuracy = max(request.tolerance, planner.abilities.tolerance)
        if evidence.decides(problem, request.tolerance):
            return Attempt(planner.name, answer, evidence, accuracy)
        gain = _likely_gain(answer, evidence)
        scale = problem.scale.at(gain)
        if scale >= asked.reward_scale or _out_of_time(request, answer):
            accuracy *= max(asked.reward_scale / scale, 1.0)
            return Attempt(planner.name, answer, evidence, accuracy)
        asked = with_scale(problem, problem.scale.narrowed(scale / 2, gain))
        request = replace(request, start=evidence.start)


def _out_of_time(request: Request, answer: Answer) -> bool:
    """A search stops early, and what its proof's check leaves over is of no use to another."""
    return answer.reason == TIME_LIMIT or not request.time_left()


def _likely_gain(answer: Answer, evidence: Evidence) -> float:
    if evidence.solution:
        return evidence.lower
    if answer.stated_gain is not None:
        return answer.stated_gain
    has_vector = answer.bias is not None or answer.upper_witness is not None
    return evidence.ceiling.bound if has_vector else math.inf


def evidence_of(problem: PlanningProblem, request: Request, answer: Answer, by: str) -> Evidence:
    """`certify`, with a true strict solution put in the place of one that misses by rounding."""
    evidence = certify(problem, request, answer, by)
    lacking = evidence.solution is None and not evidence.ceiling.infeasible
    if request.formulation.two_sided and lacking and answer.bias is not None:
        bias = np.asarray(answer.bias, dtype=float)
        if solution := true_solution(problem, request, bias, by):
            return replace(evidence, solution=solution)
    if not request.formulation.two_sided and answer.policy_for_every_start:
        played = evidence_of_policy(problem, request, np.asarray(answer.policy))
        return replace(evidence, solution=played.solution) if played else evidence
    return evidence


def decide(
    problem: PlanningProblem,
    request: Request,
    enough: Callable[[Evidence], bool] | None = None,
    above: float = -math.inf,
) -> Attempt:
    """The built-in backends, cheapest first, until the evidence is `enough` or decides.

    A search looks only for solutions `above` a gain.
    """
    best = _run(problem, request, find_backend("evi"))
    for name in ("branch", "exact") if request.formulation.two_sided else ("exact",):
        evidence = best.evidence
        if enough(evidence) if enough else evidence.decides(problem, request.tolerance):
            break
        if _out_of_time(request, best.answer):
            return best._replace(answer=replace(best.answer, reason=TIME_LIMIT))
        planner: Any = find_backend(name)
        too_large = name == "exact" and problem.n_states > EXACT_STATES
        if too_large or planner.abilities.unmet(problem, request.formulation):
            continue
        if name == "branch":
            planner = replace(planner, above=above)
        # evi's witness is no strict solution, and the caller's start may be one.
        start = evidence.start if evidence.solution or request.start is None else request.start
        later = _run(problem, replace(request, start=start), planner)
        best = later._replace(evidence=later.evidence.merged(evidence))
    return best


def judge(problem: PlanningProblem, request: Request, attempt: Attempt) -> Outcome:
    """Prove or refute what the backend claims beyond its vectors.

    The referee supplies what is missing, but only to a claim that it does not refute. So a plan is
    optimal or infeasible only if its own backend was right, or said that floats had given out.
    """
    name, answer, own, accuracy = attempt
    if answer.evaluated:
        return Outcome(attempt)
    if answer.only_vectors and own.status(problem, request.tolerance) == Status.OPTIMAL:
        return Outcome(attempt)

    def fault(known: Evidence) -> str:
        bounds = Bounds(known.lower, known.upper)
        return refutation(problem, request.formulation, accuracy, answer, bounds)

    def decides(evidence: Evidence) -> bool:
        return evidence.decides(problem, request.tolerance)

    started, known, referee = time.monotonic(), own, None
    wants_help = answer.decides or answer.reason.startswith(ROUNDING)
    if wants_help and not decides(own):

        def settled(found: Evidence) -> bool:
            return decides(own.merged(found)) or bool(fault(own.merged(found)))

        above = own.lower + 0.9 * problem.scale.width(request.tolerance, own.lower)
        referee = decide(problem, refereeing(request, own), settled, above).evidence
        known = own.merged(referee)

    def ruling(tolerance: float) -> Ruling:
        asked = replace(request, tolerance=tolerance)
        return rule_on(problem, asked, answer, Bounds(known.lower, known.upper))

    false, reason = ruling(accuracy)
    seconds = time.monotonic() - started

    claimed = own.lower if answer.stated_gain is None else answer.stated_gain
    # Bare vectors name no gain, and the one that they prove has been rounded down.
    named = answer.optimal and not answer.only_vectors and claimed > -math.inf
    claim = Claim(claimed if named else None, answer.infeasible)
    if false:
        return Outcome(attempt, claim._replace(refutation=false), referee, seconds)
    if referee is None:
        return Outcome(attempt)
    if accuracy > request.tolerance and ruling(request.tolerance).false:
        reason = f"{name} is accurate to {accuracy:.2g} only"
    if reason:
        return Outcome(attempt._replace(answer=replace(answer, reason=reason)), None, None, seconds)
    # The backend's own solution stays wherever it is good enough.
    proved = replace(known, solution=own.solution, exact=None)
    if known.exact and own.solution:  # the exact bound has no certificate in floats
        proved = known
    if not decides(proved) and decides(known):
        proved = known
    still_open = answer.decides and not decides(proved)
    return Outcome(
        attempt._replace(evidence=proved), claim if still_open else None, referee, seconds
    )


def refereeing(request: Request, own: Evidence) -> Request:
    """Tight enough to leave the backend's solution nearly all of the tolerance."""
    deadline = request.deadline if request.deadline < math.inf else deadline_after(SEARCH_SECONDS)
    tolerance = finer(request.tolerance, 16)
    start = own.solution.bias if own.solution else None
    return replace(request, tolerance=tolerance, deadline=deadline, start=start)


def _in_fractions(problem: PlanningProblem, request: Request, outcome: Outcome) -> Outcome:
    attempt = outcome.attempt
    known = attempt.evidence
    if known.exact or known.ceiling.infeasible:
        return outcome
    found = _run(problem, replace(request, start=known.start), find_backend("exact"))
    answer = replace(attempt.answer, reason=found.answer.reason)
    attempt = attempt._replace(answer=answer, evidence=found.evidence.merged(known))
    if attempt.evidence.exact or attempt.evidence.ceiling.infeasible:
        return outcome._replace(attempt=attempt, claim=None)
    return outcome._replace(attempt=attempt)


def build_plan(
    problem: PlanningProblem, request: Request, outcome: Outcome, seconds: float
) -> Plan:
    name, answer, evidence, _ = outcome.attempt
    solution, ceiling, claim = evidence.solution, evidence.ceiling, outcome.claim
    status = evidence.status(problem, request.tolerance)
    if problem.sets.rests_on and evidence.lower > ceiling.bound:
        raise InputError(
            f"transition_set: {problem.sets.rests_on} contradicts itself: by its rows, the gain is "
            f"at least {evidence.lower} and at most {ceiling.bound}"
        )
    if claim and claim.refutation and status in DECIDED:
        status = Status.FEASIBLE if solution else Status.UNKNOWN
    return Plan(
        status=status,
        formulation=request.formulation,
        gain=solution.gain if solution else None,
        lower_bound=evidence.lower,
        upper_bound=ceiling.bound,
        bias=solution.bias if solution else None,
        policy=solution.policy if solution else None,
        basis="proof" if ceiling.proof else "certificate",
        upper_witness=ceiling.witness,
        floor_witness=ceiling.floor_witness,
        tolerance=request.tolerance,
        backend=name,
        reason=_reason(problem, request, outcome, status),
        stats={**answer.stats, "seconds": seconds},
        proof=ceiling.proof,
        costs=problem.costs,
        state_labels=problem.state_labels,
        action_labels=problem.action_labels,
        exact=evidence.exact,
        exact_bias=solution.exact_bias if solution else None,
        enclosure=solution.enclosure if solution else None,
        contributions=_contributions(name, answer, evidence),
        claim=claim,
        rests_on=problem.sets.rests_on,
        proof_seconds=outcome.proof_seconds,
    )


def _contributions(name: str, answer: Answer, evidence: Evidence) -> tuple[Contribution, ...]:
    found, solution, ceiling = list(answer.contributions), evidence.solution, evidence.ceiling
    if solution and solution.by != name:
        found.append(Contribution(solution.by, "the solution"))
    if solution and solution.exact_bias and name != "exact":
        found.append(Contribution("exact", "the solution's last digits"))
    if ceiling.by != name:
        proved = ceiling.proof or ceiling.infeasible
        found.append(Contribution(ceiling.by, "the proof" if proved else "the upper bound"))
    return tuple(found)


def _reason(problem: PlanningProblem, request: Request, outcome: Outcome, status: Status) -> str:
    (name, answer, evidence, _), claim = outcome.attempt, outcome.claim
    if status == Status.OPTIMAL:
        return ""
    if status == Status.INFEASIBLE:
        if math.isinf(problem.span_bound):
            return "no plausible MDP has one gain for all states; widen the radii, or use relaxed"
        return (
            "no plausible MDP has a bias span within the bound; "
            "raise the span bound, widen the radii, or use the relaxed formulation"
        )
    if claim and claim.refutation:
        return f"{name} is refuted: {claim.refutation}"
    if claim:
        said = "that its solution is optimal"
        if claim.infeasible or claim.gain is not None:
            said = "infeasibility" if claim.infeasible else f"the gain {claim.gain:.10g}"
        why = "no proof was found" if request.time_left() else "the time ran out"
        return f"{name} claims {said}, which is unproved: {evidence.refused or why}"
    if reason := evidence.refused or answer.reason:
        return reason
    if not answer.decides:
        return f"{name} gave neither a gain nor a bias"
    if not request.time_left():
        return TIME_LIMIT
    if evidence.solution is None:
        return f"{ROUNDING}: no strict solution was found to exist near the one in floats"
    return ROUNDING


def _start(problem: PlanningProblem, warm_start: Plan | ArrayLike | None) -> Any:
    if warm_start is None:
        return None
    if isinstance(warm_start, Plan):
        vector: Any = start_from(warm_start)
    else:
        vector = by_label("warm_start", warm_start, problem.state_labels or range(problem.n_states))
    what = f"warm_start must be a plan or {problem.n_states} finite numbers, but it"
    return state_vector(what, vector, problem.n_states)


def _aside(request: Request, started: float) -> Request:
    now = time.monotonic()
    return replace(request, deadline=min(request.deadline, now + _ASIDE_SECONDS + now - started))


def _robust_gain_without_bound(problem: PlanningProblem, plan: Plan, request: Request) -> float:
    """What a robust policy is sure of without H, if H may be what holds it down."""
    if plan.bias is None or np.ptp(plan.upper_witness) < 0.999 * problem.span_bound:
        return -math.inf
    asked = replace(request, tolerance=1e-6, start=plan.bias, progress=no_progress)
    return plan_for(problem.replace(span_bound=None), "evi", asked).lower_bound
