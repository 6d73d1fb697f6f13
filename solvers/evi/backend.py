"""The `evi` backend: every formulation, from the runs of T and of its mirror image."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numba
import numpy as np

from uccrl_opt import Abilities, Answer, PlanningProblem, Request
from uccrl_opt._base.arguments import whole_number
from uccrl_opt._base.arrays import Floats, frozen
from uccrl_opt.model.formulation import Formulation
from uccrl_opt.model.graph import closed_classes
from uccrl_opt.model.problem import reward_doubt
from uccrl_opt.model.scale import HUGE_SPAN
from uccrl_opt.model.sets.registry import names_defined_in
from uccrl_opt.planning.certify import certify

from ..common.centring import centred
from ..common.reasons import ROUNDING, TIME_LIMIT
from ..common.soundness import candidate_slack, clearly_strict
from ..common.span_ladder import Bracket, Point, is_wide, needs_ladder, widen
from .floor import find_floor
from .iterate import Iterate
from .own_sets import RowGeneration
from .run import Run

_PARALLEL_FROM = 10**6  # nonzeros; see docs/results/speed.md
_POLISH_UP_TO = 32  # states; up to here the last digits cost next to nothing
_UNDECIDED = "value iteration alone finds neither a strict optimum nor a proof of infeasibility"


@dataclass(frozen=True)
class EviBackend:
    """Span-truncated extended value iteration; a strict problem may stay undecided.

    Args:
        threads: how many to sweep with. By default, large problems use NUMBA_NUM_THREADS, which is
            all cores, or a worker's share under joblib. The answer does not depend on it.

    Examples:
        >>> import uccrl_opt as uo
        >>> from uccrl_solvers.evi import EviBackend
        >>> problem = uo.PlanningProblem([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[0.5, 0], [1, 0]])
        >>> round(uo.solve(problem.replace(span_bound=0.75), EviBackend(threads=1)).gain, 6)
        0.75
    """

    threads: int | None = None
    name: ClassVar[str] = "evi"
    abilities: ClassVar[Abilities] = Abilities(
        formulations=tuple(Formulation), sets=names_defined_in(f"{__package__}.sets"), own_sets=True
    )

    def __post_init__(self) -> None:
        if self.threads is not None:
            object.__setattr__(self, "threads", whole_number("threads", self.threads, most=1024))

    @centred
    def solve(self, problem: PlanningProblem, request: Request) -> Answer:
        """The unchecked answer to `problem` and `request`. Call `uccrl_opt.solve` instead."""
        if problem.sets.rests_on:
            return RowGeneration(problem, request).solve()
        strict = request.formulation.two_sided
        width = request.tolerance * problem.reward_scale
        goal = 0.9 * (candidate_slack(problem, request.tolerance) / 2 if strict else width)
        robust = request.formulation.pessimistic
        iterate = Iterate(problem, request.start, self._threads(problem), robust=robust)
        run = Run(iterate, request, goal)
        if strict:
            return self._narrow(run, width)
        if request.start is not None and _is_coarse(run):
            return _from_witnesses(run) or self._narrow(run, width)
        result = self._narrow(run, width)
        if result.evaluated or not _is_coarse(run):
            return result
        # The ladder may have gone on past the rung that gave its answer.
        huge = np.ptp(np.asarray(result.bias)) > HUGE_SPAN * problem.reward_scale
        if not (huge and (leaning := _from_witnesses(run))):
            return result
        # Where the bias is huge between states that are all visited, leaning only widens the gap.
        return min(leaning, result, key=partial(_proved_gap, problem, request))

    def _narrow(self, run: Run, width: float) -> Answer:
        iterate, goal, strict = run.iterate, run.goal, run.request.formulation.two_sided
        problem, formulation = iterate.problem, run.request.formulation
        run.sweep_while_fast()

        if iterate.width > goal and needs_ladder(problem, formulation) and not run.try_policies():
            lower, upper, reason = widen(problem, formulation, goal, partial(_run_within, run))
            answer = Answer(
                bias=lower.bias, upper_witness=upper.bias, reason=reason, stats=run.stats
            )
            return self._strict(run, lower, goal, answer) if strict else answer

        reason = run.finish() if iterate.width > goal else ""
        if problem.n_states <= _POLISH_UP_TO and not reason and iterate.width > iterate.noise:
            run.polish()
        if not strict:
            doubt = reward_doubt(problem.pairs, problem.pairs.reward_high)
            margin = iterate.error + 2 * (doubt if isinstance(doubt, float) else doubt.max())
            if iterate.width + 2.01 * margin > width:
                reason = reason or ROUNDING  # the verifier may yet find that the bounds meet
            elif not formulation.pessimistic:
                return _evaluated(run, float(margin))
        answer = Answer(bias=iterate.bias.copy(), reason=reason, stats=run.stats)
        return self._strict(run, _point(iterate), iterate.width, answer) if strict else answer

    def _threads(self, problem: PlanningProblem) -> int:
        if self.threads:
            return self.threads
        large = len(problem.sets.listed.indices) >= _PARALLEL_FROM
        return int(numba.config.NUMBA_NUM_THREADS) if large else 1

    def _strict(self, run: Run, relaxed: Point, width: float, answer: Answer) -> Answer:
        """Keep the relaxed optimum if it is strict too; else look for the floor witness."""
        problem, iterate = run.iterate.problem, run.iterate
        gain, slack = relaxed.residual.min(), candidate_slack(problem, run.request.tolerance)
        threads = self._threads(problem)
        mirror = Iterate(problem, -relaxed.bias, threads, mirrored=True)
        if clearly_strict(problem, -mirror.lower - gain, min(width, run.goal)):
            return answer
        floor = find_floor(problem, run.request, relaxed.bias, gain + width, threads)
        bias = None if floor.proves else _blend(iterate, mirror, relaxed.bias, floor.witness, slack)
        return Answer(
            bias=bias,
            upper_witness=relaxed.bias if answer.upper_witness is None else answer.upper_witness,
            floor_witness=floor.witness,
            infeasible=floor.proves and not answer.reason,
            reason=answer.reason or (_UNDECIDED if run.request.time_left() else TIME_LIMIT),
            stats=run.stats | {"floor_sweeps": floor.sweeps},
        )


def _evaluated(run: Run, margin: float) -> Answer:
    """The last sweep is the certificate, and its worst-case rounding fits the tolerance."""
    iterate = run.iterate
    actions = iterate.problem.pairs.action.take(iterate.work.greedy)
    return Answer(
        bias=frozen(iterate.bias.copy()),
        policy=frozen(np.asarray(actions, np.int64)),
        lower_bound=iterate.lower - margin,
        search_bound=iterate.upper + margin,
        evaluated=True,
        stats=run.stats,
    )


def _is_coarse(run: Run) -> bool:
    """Whether the bias is so large that its rounding takes a good part of the tolerance."""
    iterate = run.iterate
    scale, span = iterate.problem.reward_scale, iterate.bias.max()
    return bool(40 * iterate.noise > run.request.tolerance * scale and span > HUGE_SPAN * scale)


def _from_witnesses(run: Run) -> Answer | None:
    problem = run.iterate.problem
    if not run.request.time_left() or (is_wide(problem) and closed_classes(problem).max() > 0):
        return None
    run.iterate.set_span_bound(problem.span_bound)
    found = run.witnesses()
    if not found:
        return None
    return Answer(bias=found[0], upper_witness=found[1], reason=ROUNDING, stats=run.stats)


def _proved_gap(problem: PlanningProblem, request: Request, answer: Answer) -> float:
    evidence = certify(problem, request, answer, EviBackend.name)
    return evidence.upper - evidence.lower


def _point(iterate: Iterate) -> Point:
    return Point(iterate.bias.copy(), iterate.work.residual.copy(), iterate.work.greedy.copy())


def _run_within(run: Run, span_bound: float) -> Bracket:
    run.iterate.set_span_bound(span_bound)
    reason = run.finish()
    point = _point(run.iterate)
    return Bracket(point, point, reason)


def _blend(
    iterate: Iterate, mirror: Iterate, high: Floats, low: Floats, slack: float
) -> Floats | None:
    """The first strict solution on the way from the eigenvector of T to that of T⁻, if any."""
    for share in (0.0, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0):
        bias = (1 - share) * high + share * low
        iterate.jump(bias)
        mirror.jump(-bias)
        if -mirror.lower <= iterate.lower + slack:
            return bias
    return None
