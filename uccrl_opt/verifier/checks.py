"""Every claim of a plan, checked against the problem with what the plan itself holds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._base.arguments import positive_number
from .._base.arrays import Floats
from .._base.display import plain_fields
from .._base.errors import InputError
from ..model.durations import honours_durations
from ..model.gains import Gains
from ..model.numbers import nearest_floats
from ..model.plan import BASES, Plan, Status, order_fault
from ..model.problem import PlanningProblem, played
from .bounds import Arithmetic, Numbers, bound_on, floor_bound, reached
from .equations import rounded_gains_fault
from .exact import RationalArithmetic, exact_fault, exact_model, proof_fault
from .floats import FloatArithmetic
from .gains import gains_faults
from .solutions import (
    always_solvable,
    cut_at_span,
    encloses,
    exceeds_span,
    nearly_strict,
    strict_excess,
)

_ROUNDING = 1e-12  # of the reward scale: an inequality that misses by less may be meant to hold


@dataclass(frozen=True)
class Verdict:
    """The outcome of `verify`. It is true, and `ok`, only if every claim is proved.

    Attributes:
        failures: each claim that is false, or inequality that does not hold, with the worst state.
        unchecked: each claim that could be neither proved nor refuted.
        gap: how far the optimum is proved to lie above the gain at most; None without a solution.
        searched: whether a proof that the plan lacks was looked for.
        loose: the plan is optimal only by a tolerance of its own that is wider than 1e-6.
        rests_on: the name of the user's `transition_set` function, which was taken on trust.

    Examples:
        >>> import uccrl_opt as uo
        >>> problem = uo.PlanningProblem([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[0.5, 0], [1, 0]])
        >>> verdict = uo.verify(problem, uo.solve(problem))
        >>> verdict.ok, verdict.failures, verdict.unchecked
        (True, (), ())
    """

    failures: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    gap: float | None = field(default=None, compare=False)
    searched: bool = field(default=False, compare=False)
    loose: bool = field(default=False, compare=False)
    rests_on: str | None = field(default=None, compare=False)

    @property
    def ok(self) -> bool:
        """Whether every claim is proved."""
        return not (self.failures or self.unchecked)

    proved = ok

    def __bool__(self) -> bool:
        return self.ok

    @property
    def search(self) -> str | None:
        """Whether the search ended as "confirmed", "refuted" or "undecided"; None without one."""
        if not self.searched:
            return None
        return "refuted" if self.failures else "undecided" if self.unchecked else "confirmed"

    def to_dict(self) -> dict[str, Any]:
        """The attributes in JSON's own types."""
        outcome = {"ok": self.ok, "proved": self.ok, "search": self.search}
        return plain_fields(outcome | vars(self))

    def rows(self) -> list[dict[str, str]]:
        """One record for each claim that is not proved."""
        outcomes = {"false": self.failures, "unproved": self.unchecked}
        return [{"outcome": key, "claim": text} for key, said in outcomes.items() for text in said]


class Doubt(NamedTuple):
    """Why one side of a plan is not proved by what the plan holds."""

    text: str
    fatal: bool = True  # the inequality fails by more than rounding could explain


class Doubts(NamedTuple):
    lower: Doubt | None = None
    upper: Doubt | None = None  # or infeasibility


@honours_durations
def verify(
    problem: PlanningProblem,
    plan: Plan | Gains,
    *,
    exact: bool = False,
    tolerance: float | None = None,
) -> Verdict:
    """Check a plan, or a result of `gains`, with no help from any solver.

    Args:
        problem, plan, exact, tolerance: as for `uccrl_opt.verify`, which has the same result and
            errors, but also looks for a proof that the plan lacks.

    Examples:
        >>> import uccrl_opt as uo
        >>> from uccrl_opt.verifier import verify
        >>> problem = uo.PlanningProblem([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[0.5, 0], [1, 0]])
        >>> verify(problem, uo.solve(problem)).ok
        True
    """
    return examine(problem, plan, exact, tolerance)[0]


def examine(
    problem: PlanningProblem, plan: Plan | Gains, exact: bool, tolerance: float | None
) -> tuple[Verdict, Doubts]:
    """The verdict, and which of a plan's two bounds it leaves in doubt."""
    if not (isinstance(problem, PlanningProblem) and isinstance(plan, Plan | Gains)):
        raise InputError("verify takes a PlanningProblem and then a Plan")
    allowed = math.inf if tolerance is None else positive_number("tolerance", tolerance)
    kind = RationalArithmetic if exact else FloatArithmetic
    if exact or isinstance(plan, Gains) or plan.formulation.two_sided:
        problem.sets.require_built_in("a check of `gains`, of strict or in fractions")
    if isinstance(plan, Gains):
        return _gains_verdict(problem, plan, kind, allowed), Doubts()
    problem = plan.formulation.scaled(problem)
    if malformed := tuple(_form_faults(problem, plan)):
        return Verdict(malformed), Doubts()

    if plan.exact is not None:
        doubts = _exact_doubts(problem, plan)
    else:
        # A proof's root box needs the sharpest bound, not just one that suits the plan.
        sharp = exact or plan.formulation.two_sided
        arithmetic = kind(problem) if sharp else FloatArithmetic(problem, plan)
        doubts = Doubts(_lower_doubt(arithmetic, plan), _upper_doubt(arithmetic, plan))
    gap = None if plan.gain is None else plan.upper_bound - plan.lower_bound
    if plan.status == Status.OPTIMAL and not (doubts.upper and doubts.upper.fatal):
        doubts = doubts._replace(upper=_gap_doubt(problem, plan, allowed) or doubts.upper)
    failures = tuple(doubt.text for doubt in doubts if doubt and doubt.fatal)
    unchecked = tuple(doubt.text for doubt in doubts if doubt and not doubt.fatal)
    gap = None if any(doubts) else gap
    return Verdict(failures, unchecked, gap, rests_on=problem.sets.rests_on), doubts


def _gap_doubt(problem: PlanningProblem, plan: Plan, tolerance: float) -> Doubt | None:
    """Bounds that are a little too wide may still hold a gain that is optimal."""
    gap, scale = plan.upper_bound - plan.lower_bound, problem.scale
    if gap <= (width := scale.width(min(plan.tolerance, tolerance), plan.lower_bound)):
        return None
    return Doubt(
        f"the status is optimal, but the bounds are {gap:.3g} apart, "
        f"and the tolerance allows {width:.3g}",
        fatal=gap > 100 * width or gap > scale.width(tolerance, plan.lower_bound),
    )


def _gains_verdict(problem: PlanningProblem, found: Gains, kind: Any, tolerance: float) -> Verdict:
    if found.exact is None:
        failures = tuple(gains_faults(problem, found, kind))
    else:
        fault = rounded_gains_fault(exact_model(problem), found, found.exact)
        failures = (fault,) if fault else ()
    if failures:
        return Verdict(failures)
    gaps = found.upper_bound - found.lower_bound
    state = int(np.argmax(gaps / problem.scale.at_each(found.lower_bound)))
    width = problem.scale.width(tolerance, found.lower_bound[state])
    if gaps[state] > width:
        apart = f"the bounds are {gaps[state]:.3g} apart in state {problem.state_label(state)}"
        failures = (f"{apart}, and the tolerance allows {width:.3g}",)
    return Verdict(failures, gap=float(gaps.max()))


def _form_faults(problem: PlanningProblem, plan: Plan) -> Iterator[str]:
    """What is wrong with the plan before any arithmetic on the problem."""
    yield from filter(None, [order_fault(problem, plan)])
    for name, known in {"status": tuple(Status), "basis": BASES}.items():
        if getattr(plan, name) not in known:
            yield f"the {name} {getattr(plan, name)!r} is none of {', '.join(known)}"
    solved = plan.status in (Status.OPTIMAL, Status.FEASIBLE)
    for name in ("gain", "bias", "policy"):
        if (getattr(plan, name) is not None) != solved:
            yield f"a plan with status {plan.status} must have {'a' if solved else 'no'} {name}"
    names = ("bias", "policy", "floor_witness", "exact_bias")
    vectors = [(name, getattr(plan, name)) for name in names if getattr(plan, name) is not None]
    vectors += [("upper_witness", plan.upper_witness)]
    vectors += [("enclosure", end) for end in plan.enclosure or ()]
    for name, vector in vectors:
        if np.shape(vector) != (problem.n_states,) or not np.abs(vector).max() < 1e300:
            yield f"the {name} is not {problem.n_states} finite numbers, one for each state"
    if not 0 < plan.tolerance < math.inf:
        yield f"the tolerance {plan.tolerance} is not a positive number"
    if not math.isfinite(plan.upper_bound):
        yield f"the upper bound {plan.upper_bound} is not a finite number"
    if not plan.formulation.two_sided:
        if plan.status == Status.INFEASIBLE:
            yield f"the {plan.formulation} formulation is never infeasible"
        if plan.basis != "certificate":
            yield f"a {plan.formulation} plan always has a certificate, not {plan.basis}"
    if plan.gain is None:
        if plan.lower_bound != -math.inf or plan.exact is not None:
            yield f"the lower bound {plan.lower_bound} has no solution to rest on"
    elif not (plan.lower_bound <= plan.gain <= plan.upper_bound and math.isfinite(plan.gain)):
        yield f"the gain {plan.gain} is not between {plan.lower_bound} and {plan.upper_bound}"


def _exact_doubts(problem: PlanningProblem, plan: Plan) -> Doubts:
    """The fractions are the evidence, and the floats must be their rounding."""
    exact = plan.exact
    assert exact is not None
    assert plan.gain is not None
    if fault := exact_fault(problem, plan.formulation, exact, plan.proof):
        return Doubts(Doubt(fault))
    actions = zip(np.asarray(plan.policy).tolist(), exact.optimal_actions, strict=True)
    if not plan.gain <= exact.gain <= plan.upper_bound:
        return Doubts(Doubt(f"the bounds do not hold the exact gain {float(exact.gain)}"))
    if not all(action in optimal for action, optimal in actions):
        return Doubts(Doubt("the policy plays an action that is not among the optimal ones"))
    if plan.exact_bias not in (None, exact.bias):
        return Doubts(Doubt("the plan has two different biases in fractions"))
    return Doubts(_rounding_doubt(exact.bias, plan))


def _rounding_doubt(fractions: Any, plan: Plan) -> Doubt | None:
    same = np.array_equal(nearest_floats(fractions), np.asarray(plan.bias))
    return None if same else Doubt("the bias is not the rounding of the exact one")


def _lower_doubt(arithmetic: Arithmetic, plan: Plan) -> Doubt | None:
    if plan.bias is None or plan.gain is None:
        return None
    problem, bias = arithmetic.problem, _floats(plan.bias)
    if exceeds_span(problem, bias, _ROUNDING):
        step = problem.provenance.time_step
        top, bottom = (problem.state_label(int(end(bias))) for end in (np.argmax, np.argmin))
        span = f"h({top}) − h({bottom}) = {_text(np.ptp(bias) * step)}"
        return Doubt(f"span(h) ≤ H fails: {span} > {problem.span_bound * step}")
    chosen = played(problem, np.asarray(plan.policy))
    if len(chosen) < problem.n_states:
        state = int(np.setdiff1d(np.arange(problem.n_states), problem.pairs.state[chosen])[0])
        return Doubt(f"the policy's action in state {problem.state_label(state)} is not available")

    vector: Numbers = arithmetic.numbers(bias)
    if plan.exact_bias is not None:
        if doubt := _rounding_doubt(plan.exact_bias, plan):
            return doubt
        arithmetic, vector = RationalArithmetic(problem), np.array(plan.exact_bias, dtype=object)
    (vector, loss), gain = cut_at_span(arithmetic, vector), arithmetic.numbers(plan.gain)
    earned = reached(arithmetic, plan.formulation, vector).low
    pair = chosen[np.argmin(earned[chosen])]
    short = None
    if not earned[pair] - loss >= gain:
        short = _missed(
            f"g + h ≤ {plan.formulation.operator} h fails in {_place(problem, pair)}: "
            f"it reaches {_text(earned[pair])}, below the gain {plan.gain}",
            gain - earned[pair],
            problem,
            plan.gain,
        )
    if (short and short.fatal) or not plan.formulation.two_sided:
        return short

    if strict_excess(arithmetic, vector, earned[pair] - loss) <= 0:
        return short
    near = nearly_strict(arithmetic, vector, plan.gain)
    if near and (
        always_solvable(problem)
        or (plan.enclosure and encloses(arithmetic, vector, plan.enclosure))
    ):
        return short
    forced = arithmetic.pessimistic(vector).high
    pair = np.argmax(forced)
    return Doubt(
        f"D h ≤ g + h fails in {_place(problem, pair)}: "
        f"even at its worst it reaches {_text(forced[pair])}, above the gain {plan.gain}",
        fatal=not near,
    )


def _upper_doubt(arithmetic: Arithmetic, plan: Plan) -> Doubt | None:
    problem, infeasible = arithmetic.problem, plan.status == Status.INFEASIBLE
    if plan.basis == "proof":
        bound = -math.inf if infeasible else plan.upper_bound
        witnesses = plan.upper_witness, plan.floor_witness
        exact = isinstance(arithmetic, RationalArithmetic)
        fault = proof_fault(problem, plan.proof, bound, *witnesses, exact=exact)
        return Doubt(fault) if fault else None
    if plan.basis != "certificate":
        claim = "infeasibility" if infeasible else "the upper bound"
        return Doubt(f"{claim} rests on {plan.basis}, and has no proof", fatal=False)

    upper = bound_on(arithmetic, plan.formulation, _floats(plan.upper_witness), plan.upper_bound)
    if not upper.value <= plan.upper_bound:
        return _missed(
            f"T v − v ≤ upper bound fails in state {problem.state_label(upper.state)}: "
            f"the witness proves {_text(upper.value)}, not {plan.upper_bound}",
            upper.value - plan.upper_bound,
            problem,
            plan.upper_bound,
        )
    if not infeasible:
        return None
    if plan.floor_witness is None:
        return Doubt("the status is infeasible, but there is no floor witness")
    floor = floor_bound(arithmetic, _floats(plan.floor_witness), enough=plan.upper_bound)
    if floor.value > upper.value:
        return None
    return _missed(
        f"T⁻v − v > upper bound fails in state {problem.state_label(floor.state)}: "
        f"the floor is {_text(floor.value)}, not above {plan.upper_bound}",
        upper.value - floor.value,
        problem,
        plan.upper_bound,
    )


def _missed(text: str, by: Any, problem: PlanningProblem, gain: float) -> Doubt:
    return Doubt(text, fatal=not by <= problem.scale.width(_ROUNDING, gain))


def _floats(vector: Floats) -> Floats:
    return np.asarray(vector, dtype=np.float64)


def _place(problem: PlanningProblem, pair: Any) -> str:
    state, action = problem.pairs.state[pair], problem.pairs.action[pair]
    return f"state {problem.state_label(state)}, action {problem.action_label(state, action)}"


def _text(number: Any) -> str:
    return repr(float(number))
