"""The four kinds of job in the study. Each takes and gives what JSON can hold."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pkgutil import resolve_name
from typing import Any, TypeVar

from .._base.errors import TooLargeError
from ..generators.families import random_state
from ..model.formulation import STRICT, Formulation
from ..model.plan import DECIDED
from ..model.problem import PlanningProblem
from ..planning.protocol import Request
from ..planning.solve import plan_for
from ..planning.warm_up import warm_up
from . import families
from .comparing import MARGIN, Contrast, contrast, solve_from
from .curve import unconstrained_span
from .reduction import encode

TASK = "lab study 5"  # a new number whenever the same settings would give another result

_Result = TypeVar("_Result")
_PATIENCE = 1, 16, 128  # times the time limit, while the outcome is open
_TOLERANCES = [10 ** (-power / 2) for power in range(21)]


def run(part: str, **settings: Any) -> Any:
    _load("branch")
    jobs: dict[str, Any] = {"gaps": gaps, "sweeps": sweeps, "timings": timing, "runs": learning}
    return jobs[part](**settings)


def gaps(family: str, size: int, seed: int, shares: list[float], time_limit: float) -> list[Any]:
    """One problem at several shares of its unconstrained span; a formula at its own H."""
    if family == "formula":
        problem = encode(families.random_formula(size, seed=seed), "gain")
        return [{"share": None} | _outcome(_contrast(problem, time_limit, None))]
    problem = _nominal(family, size, seed, actions=2, successors=min(3, size))
    # Another stream than the rows', or the radii would be a function of them.
    reward, transition = random_state(2**32 - 1 - seed).rand(2, *problem.available.shape) ** 2
    problem = problem.replace(reward_radius=reward / 2, transition_radius=transition)
    last = contrast(problem, "evi")
    span, records = unconstrained_span(last), []
    for share in shares:
        last = _contrast(problem.replace(span_bound=share * span), time_limit, last)
        records.append({"share": share} | _outcome(last))
    return records


def sweeps(family: str, size: int, time_limit: float) -> list[Any]:
    """`evi` from a cold start at each tolerance, against the value that `highs` proves."""
    problem = _binding(family, size, 0)
    exact = plan_for(problem, "highs", Request.of(tolerance=1e-10, time_limit=time_limit))
    records = []
    for tolerance in _TOLERANCES:
        plan = plan_for(problem, "evi", Request.of(tolerance=tolerance, time_limit=time_limit))
        record = {
            "tolerance": tolerance,
            "sweeps": plan.stats["sweeps"],
            "newton_steps": plan.stats["newton_steps"],
            "error": exact.upper_bound - plan.lower_bound,
            "certified": plan.upper_bound - plan.lower_bound,
            "reference_width": exact.upper_bound - exact.lower_bound,
            "status": plan.status.value,
        }
        records.append(record)
    return records


def timing(
    backend: str, formulation: Formulation, size: int, seed: int, time_limit: float
) -> list[Any]:
    problem = _binding("garnet", size, seed)
    _load(backend)
    planner = _planner(backend)
    try:
        plan, seconds, late = _fairly(
            lambda limit: plan_for(problem, planner, Request.of(formulation, time_limit=limit)),
            lambda plan: plan.status in DECIDED,
            time_limit,
        )
    except TooLargeError:
        return [{"ending": "refused", "seconds": 0.0, "status": None}]
    ending = "decided" if plan.status in DECIDED else "timed out" if late else "gave up"
    return [{"ending": ending, "seconds": seconds, "status": plan.status.value}]


def learning(
    env: str, radii: str, share: float, steps: int, seed: int, time_limit: float
) -> list[Any]:
    """Every episode of a run that plays relaxed plans, with H a share of the true bias span."""
    from ..environments import make

    made: Any = make(env)
    bound = share * made.unwrapped.span_bound
    outcomes: Counter[str] = Counter()
    binding, largest, last = 0, 0.0, None
    for problem in families.episodes(made, steps, radii=radii, span_bound=bound, seed=seed):
        last = _contrast(problem, time_limit, last)
        free = plan_for(problem.replace(span_bound=math.inf), "evi", Request.of(start=last.relaxed))
        outcomes[last.outcome] += 1
        binding += free.lower_bound > last.relaxed.upper_bound
        largest = max(largest, last.gap or 0.0)
    cells = problem.n_states
    return [{"cells": cells, "outcomes": dict(outcomes), "binding": binding, "gap": largest}]


def _fairly(
    attempt: Callable[[float], _Result], decided: Callable[[_Result], bool], time_limit: float
) -> tuple[_Result, float, bool]:
    """A result, its CPU seconds, and whether the clock ran out.

    Backends go by the clock, so on a busy machine an easy solve may time out having hardly run.
    """
    for limit in (time_limit, 4 * time_limit, 16 * time_limit):
        clock, started = time.monotonic(), time.process_time()
        result = attempt(limit)
        seconds, late = time.process_time() - started, time.monotonic() - clock >= limit
        if decided(result) or not late or seconds >= time_limit / 4:
            break
    return result, seconds, late


def _contrast(problem: PlanningProblem, time_limit: float, last: Contrast | None) -> Contrast:
    both = _fairly(
        lambda limit: contrast(problem, None, limit, warm_start=last),
        lambda both: both.strict.status in DECIDED,
        time_limit,
    )[0]
    for factor in _PATIENCE:
        if both.outcome == "undecided" and both.strict.gain is None and factor > 1:
            both = contrast(problem, None, factor * time_limit, warm_start=last)
        if both.outcome == "undecided" and both.strict.gain is not None:
            # To rule out the gains near the relaxed optimum is far easier than to find strict's.
            relaxed = both.relaxed.lower_bound
            above = relaxed - problem.scale.width(MARGIN / 2, relaxed)
            search = resolve_name("uccrl_solvers.branch:BranchBackend")(above)
            strict = solve_from(problem, STRICT, search, factor * time_limit, both.strict)
            both = replace(both, strict=strict)
    return both


def _outcome(both: Contrast) -> dict[str, Any]:
    strict = both.strict
    return {
        "outcome": both.outcome,
        "gap": both.gap,
        "status": strict.status.value,
        "basis": strict.basis if strict.status in DECIDED else None,
    }


def _nominal(family: str, size: int, seed: int, actions: int, successors: int) -> PlanningProblem:
    if family == "garnet":
        return families.garnet(size, actions, successors, seed=seed)
    if family == "riverswim":
        return families.riverswim(size)
    if family == "three-states":
        return families.three_states()
    return {"dense": families.dense, "cycle": families.cycle}[family](size, actions, seed=seed)


def _binding(family: str, size: int, seed: int) -> PlanningProblem:
    """The benchmark's kind of instance, with H at half of the unconstrained span."""
    radius = {"riverswim": 0.01, "cycle": 0.0}.get(family, 0.2)
    problem = _nominal(family, size, seed, 4, min(10, size)).replace(transition_radius=radius)
    return problem.replace(span_bound=unconstrained_span(contrast(problem, "evi")) / 2)


def _planner(backend: str) -> Any:
    if backend == "milp":
        return resolve_name("uccrl_solvers.highs:HighsBackend")(pure_milp=True)
    if backend == "evi":  # idle threads spin, which would count as CPU time
        return resolve_name("uccrl_solvers.evi:EviBackend")(threads=1)
    return backend


@cache
def _load(backend: str) -> None:
    warm_up("evi")
    warm_up(_planner(backend))
