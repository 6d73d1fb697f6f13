"""`verify` and `prove`: anyone's plan, with a search for whatever proof it lacks."""

import math
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from .. import verifier
from .._base.arguments import as_number, deadline_after, positive_number
from .._base.display import cost_fields, plain_fields
from .._base.errors import InputError, InputNotice, warn
from ..model.durations import honours_durations
from ..model.exact import brief
from ..model.gains import Gains
from ..model.labels import label_fields
from ..model.numbers import as_typed
from ..model.plan import DECIDED, Plan, Status
from ..model.problem import PlanningProblem
from ..verifier.checks import Doubt, Doubts, Verdict, examine
from .certify import Ceiling, Evidence, Solution
from .claims import Bounds
from .context import without_span_bound
from .protocol import Answer, Progress, Request, no_progress
from .solve import SEARCH_SECONDS, Attempt, build_plan, decide, evidence_of, judge, jump_near
from .starts import gains, plausible_part, playing

_USUAL = 1e-6  # of the reward scale: a wider gap is not what a reader takes "optimal" for


@honours_durations
def verify(
    problem: PlanningProblem,
    plan: Plan | Gains,
    *,
    exact: bool = False,
    tolerance: float | None = None,
    time_limit: float | None = SEARCH_SECONDS,
) -> Verdict:
    """Check all that a plan, or a result of `gains`, claims.

    Args:
        problem: what the plan is for.
        plan: from any backend or file. None of its claims is trusted.
        exact: check in fractions, and not in floats with their rounding bounded.
        tolerance: hold an optimal plan to this as well as to its own.
        time_limit: seconds to search for a proof that the plan lacks; 0 for no search.

    Returns:
        A verdict that is `ok` only if every claim is proved.

    Raises:
        TooLargeError: `exact` was asked for a problem with over 2,000,000 transitions.

    Examples:
        >>> import uccrl_opt as uo
        >>> problem = uo.PlanningProblem([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[0.5, 0], [1, 0]])
        >>> plan = uo.solve(problem)
        >>> uo.verify(problem, plan).ok
        True
        >>> uo.verify(problem.replace(span_bound=0.75), plan).failures
        ('span(h) ≤ H fails: h(1) − h(0) = 1.0 > 0.75',)
    """
    deadline = deadline_after(time_limit)
    verdict, doubts = examine(problem, plan, exact, tolerance)
    if verdict.failures or isinstance(plan, Gains):
        return verdict
    if verdict.unchecked and time_limit != 0:
        verdict = _after_search(plan.formulation.scaled(problem), plan, doubts, deadline)
    if verdict.ok:
        # These are worked out again, which is no search, so they are given time in any case.
        deadline = deadline_after(SEARCH_SECONDS) if time_limit == 0 else deadline
        checks = (_start_doubts, _span_doubts, _jump_doubts)
        doubted = [doubt for check in checks for doubt in check(problem, plan, deadline)]
        failures = (*_file_faults(problem, plan), *(each.text for each in doubted if each.fatal))
        unchecked = tuple(each.text for each in doubted if not each.fatal)
        verdict = replace(verdict, failures=failures, unchecked=unchecked)
    if tolerance is None and plan.status == Status.OPTIMAL:
        usual = plan.formulation.scaled(problem).scale.width(_USUAL, plan.lower_bound)
        verdict = replace(verdict, loose=bool(plan.upper_bound - plan.lower_bound > usual))
    return replace(verdict, rests_on=problem.sets.rests_on)


def _after_search(problem: PlanningProblem, plan: Plan, doubts: Doubts, deadline: float) -> Verdict:
    claimed = Bounds.of(plan)._replace(lower=-math.inf if plan.gain is None else plan.gain)
    if plan.status == Status.OPTIMAL:
        most = plan.lower_bound + problem.scale.width(plan.tolerance, plan.lower_bound)
        claimed = claimed._replace(upper=min(claimed.upper, most))

    def known(evidence: Evidence) -> Bounds:
        if evidence.exact:  # a typed gain such as 0.1 stands for the fraction nearest to it
            return Bounds(float(evidence.exact.gain), float(evidence.exact.gain))
        return Bounds(evidence.lower, evidence.upper)

    def unproved(evidence: Evidence) -> list[str]:
        lower, upper = known(evidence)
        holds = lower >= claimed.lower, upper <= claimed.upper
        return [doubt.text for doubt, held in zip(doubts, holds, strict=True) if doubt and not held]

    def settled(evidence: Evidence) -> bool:
        return claimed.contradicts(known(evidence), 0.0) or not unproved(evidence)

    room = (plan.upper_bound - plan.lower_bound) / problem.scale.at(plan.lower_bound)
    request = Request(
        formulation=plan.formulation,
        tolerance=max(min(room, plan.tolerance) / 16, 1e-13),
        deadline=deadline,
        start=plan.bias,
    )
    above = -math.inf if doubts.lower else claimed.upper
    evidence = decide(problem, request, settled, above).evidence
    if claimed.contradicts(known(evidence), 0.0):
        fault = f"it says that {claimed.statement(0.0)}, but {known(evidence).statement(0.0)}"
        return Verdict((fault,), searched=True)
    if texts := unproved(evidence):
        return Verdict(unchecked=tuple(texts), searched=True)
    gap = None if plan.gain is None else claimed.upper - plan.lower_bound
    return Verdict(gap=gap, searched=True)


def _file_faults(problem: PlanningProblem, plan: Plan) -> Iterator[str]:
    """The ids and the costs that a reader sees in the file must be those that are verified."""
    stated = plan.remarks
    if plan.costs and not problem.costs:
        yield "the plan is for a model of costs, and this one has rewards"
    for key, cost in cost_fields(problem.costs, plan.gain, plan.gain, plan.upper_bound).items():
        if stated.get(key, cost) != cost:
            yield f"{key} is {stated[key]}, but the plan gives {cost}"
    if not stated.keys() & {"states", "policy"}:
        return
    labelled = problem if "states" in stated else None
    own = plain_fields(label_fields(labelled, problem.n_states, plan.policy))
    same_states = stated.get("states") == own["states"]
    if not same_states and problem.state_labels is None:
        return  # bare arrays may be the same model, without its ids
    if not same_states:
        yield "the plan's states are not the model's"
    elif stated.get("policy", own["policy"]) != own["policy"]:
        bare = labelled and problem.action_labels is None and not _are_positions(stated["policy"])
        if not bare:
            yield "the actions in `policy` are not those at the positions in `policy_index`"


def _are_positions(actions: object) -> bool:
    return isinstance(actions, list) and all(isinstance(action, int) for action in actions)


def _span_doubts(problem: PlanningProblem, plan: Plan, deadline: float) -> Iterator[Doubt]:
    if (stated := plan.remarks.get("span_bound_binds")) is None:
        return
    _, binds = without_span_bound(problem, plan, deadline)
    if binds is None:
        yield Doubt(f"span_bound_binds is {stated}", fatal=False)
    elif binds is not stated:
        yield Doubt(f"span_bound_binds is {stated}, but H {'binds' if binds else 'does not bind'}")


def _jump_doubts(problem: PlanningProblem, plan: Plan, deadline: float) -> Iterator[Doubt]:
    if plan.jump is None:
        return
    request = Request(formulation=plan.formulation, tolerance=plan.tolerance, deadline=deadline)
    text = f"the optimum jumps at H = {brief(plan.jump * Fraction(problem.provenance.time_step))}"
    found = None
    if plan.formulation.two_sided:
        found = jump_near(problem, request, _evidence_in(problem, plan))
    if found != plan.jump:
        yield Doubt(f"it says that {text}, which was not borne out", fatal=found is not None)


def _evidence_in(problem: PlanningProblem, plan: Plan) -> Evidence:
    """The bounds of a plan that has been verified, so that no search need be repeated."""
    solution, by = None, plan.backend
    if plan.gain is not None:
        bias, policy = np.asarray(plan.bias), np.asarray(plan.policy)
        solution = Solution(plan.gain, bias, policy, by, plan.exact_bias)
    span = problem.span_bound
    rises = plan.jump is not None and span < math.inf and plan.jump > as_typed(span)
    infeasible = plan.status == Status.INFEASIBLE
    ceiling = Ceiling(plan.upper_bound, plan.upper_witness, by, infeasible, near_miss=rises)
    return Evidence(solution, ceiling)


def _start_doubts(problem: PlanningProblem, plan: Plan, deadline: float) -> Iterator[Doubt]:
    """What a plan says of the other starts has no certificate, so it is found again."""
    starts: dict[str, Any] = {
        "better_start_gain": slice(None),
        "initial_state_gain": [*problem.initial_states[:1]],
    }
    stated = [(key, plan.remarks.get(key)) for key in starts]
    stated += zip(starts, plan.other_starts or (), strict=False)
    claims = [(key, gain) for key, gain in stated if gain is not None]
    if not claims:
        return
    part = plausible_part(problem, plan)
    found, proved = _proved_gains(part, plan, deadline)
    if plan.other_starts and plan.other_starts.policy_is_best:
        yield from _policy_doubts(
            problem, plan, found if proved and part is problem else None, deadline
        )
    for key, gain in dict.fromkeys((key, as_number(key, gain)) for key, gain in claims):
        lower = found.lower_bound[starts[key]].max(initial=-math.inf)
        upper = found.upper_bound[starts[key]].max(initial=-math.inf)
        width, text = problem.scale.width(plan.tolerance, gain), f"{key} is {gain:.10g}"
        if upper == -math.inf:
            yield Doubt(f"{text}, but the model names no initial state")
        elif proved and part is problem and gain > upper + width:
            yield Doubt(f"{text}, but no such start earns over {upper:.10g}")
        elif not (proved and gain <= lower + width):
            yield Doubt(text, fatal=False)


def _policy_doubts(
    problem: PlanningProblem, plan: Plan, best: Gains | None, deadline: float
) -> Iterator[Doubt]:
    """Against the proved gains of the best policies, if there are any."""
    text = "the policy is optimal from every start"
    chain = None if plan.policy is None else playing(problem, np.asarray(plan.policy))
    if best is None or chain is None:
        yield Doubt(text, fatal=False)
        return
    earned, proved = _proved_gains(chain, plan, deadline)
    widths = problem.scale.widths(plan.tolerance, best.lower_bound)
    if proved and (short := earned.upper_bound < best.lower_bound - widths).any():
        state = problem.state_label(int(short.argmax()))
        yield Doubt(f"it says that {text}, but from state {state} it is not")
    elif not (proved and (earned.lower_bound >= best.upper_bound - 2 * widths).all()):
        yield Doubt(text, fatal=False)


def _proved_gains(problem: PlanningProblem, plan: Plan, deadline: float) -> tuple[Gains, bool]:
    seconds = max(deadline - time.monotonic(), 0.0)
    with warnings.catch_warnings(action="ignore", category=InputNotice):
        found = gains(problem, tolerance=min(plan.tolerance, 1e-8) / 10, time_limit=seconds)
    return found, verifier.verify(problem, found).ok


@honours_durations
def prove(
    problem: PlanningProblem,
    plan: Plan,
    time_limit: float | None = SEARCH_SECONDS,
    *,
    tolerance: float | None = None,
    progress: Progress | None = None,
) -> Plan:
    """The plan with a proof of its claim, so that `verify` needs no search.

    Args:
        problem: what the plan is for.
        plan: from any backend or file. If it is open, its `claim` is what is to be proved.
        time_limit: seconds to search for.
        tolerance: to prove it optimal to, in place of its own.
        progress: as for `solve`.

    Returns:
        The proved plan. If the claim is false, it is the plan that shows so, and its `refuted`
        says how. If neither is found in time, it is the plan as it was. Both come with a warning.

    Raises:
        InputError: the plan is for another number of states, or lacks the gain that it claims.

    Examples:
        >>> import uccrl_opt as uo
        >>> problem = uo.PlanningProblem([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[0.5, 0], [1, 0]])
        >>> plan = uo.prove(problem, uo.solve(problem, formulation="strict"))
        >>> uo.verify(problem, plan, time_limit=0).ok
        True
    """
    # No limit is one of years, or else the referee would set its own.
    started, deadline = time.monotonic(), deadline_after(1e9 if time_limit is None else time_limit)
    if not (isinstance(problem, PlanningProblem) and isinstance(plan, Plan)):
        raise InputError("prove takes a PlanningProblem and then a Plan")
    if any(v is not None and len(v) != problem.n_states for v in (plan.upper_witness, plan.bias)):
        raise InputError("prove takes a plan for a problem with these states")
    solved = plan.status in (Status.OPTIMAL, Status.FEASIBLE)
    if solved and (plan.gain is None or not math.isfinite(plan.gain)):
        raise InputError(f"a plan with status {plan.status} needs a finite gain, not {plan.gain}")
    if plan.status in DECIDED and verifier.verify(problem, plan, tolerance=tolerance):
        return plan

    problem, answer = plan.formulation.scaled(problem), _claim_of(plan)
    request = Request(
        formulation=plan.formulation,
        tolerance=positive_number("tolerance", plan.tolerance if tolerance is None else tolerance),
        deadline=deadline,
        progress=progress or no_progress,
    )
    own = evidence_of(problem, request, answer, plan.backend)
    attempt = Attempt(plan.backend, answer, own, max(request.tolerance, plan.tolerance))
    outcome = judge(problem, request, attempt)
    if outcome.claim and outcome.claim.refutation:
        truth = own.merged(outcome.referee or own)
        outcome = outcome._replace(attempt=attempt._replace(evidence=truth))
    elif not answer.decides:  # nothing was claimed, so any optimum will do
        truth = own.merged(decide(problem, replace(request, start=own.start)).evidence)
        outcome = outcome._replace(attempt=attempt._replace(evidence=truth))
    found = build_plan(problem, request, outcome, time.monotonic() - started)
    if found.refuted:
        warn(found.reason)
        status = outcome.attempt.evidence.status(problem, request.tolerance)
        return replace(found, status=status)
    if found.status in DECIDED:
        return found
    warn("the plan was neither proved nor refuted")
    return plan


def _claim_of(plan: Plan) -> Answer:
    """The plan as the answer of a backend, less its witnesses, which have not sufficed."""
    answer = Answer(bias=plan.bias, exact_bias=plan.exact_bias, stats=plan.stats)
    if plan.status in DECIDED:
        return replace(answer, gain=plan.gain, infeasible=plan.status == Status.INFEASIBLE)
    if plan.claim and not plan.refuted:
        return replace(answer, gain=plan.claim.gain, infeasible=plan.claim.infeasible)
    return replace(answer, reason=plan.reason or "it is open")
