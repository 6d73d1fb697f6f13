"""The protocol between `solve` and a backend."""

from __future__ import annotations  # so that `help` shows "ArrayLike", and not its expansion

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from .._base import compiling
from .._base.arguments import deadline_after, positive_number
from .._base.arrays import Floats
from .._base.errors import InputError
from ..model.exact import Exact, Fractions
from ..model.formulation import Formulation
from ..model.plan import Basis, Contribution, Plan, start_from
from ..model.problem import PlanningProblem
from .abilities import Abilities

Progress = Callable[[float, float], None]

FINE = 1e-10  # the tolerance of a solve from which something further is worked out
TIME_LIMIT = "the time limit was reached"
# A backend whose reason starts with this asks the pipeline to go on, in fractions if need be.
ROUNDING = "rounding error keeps the bounds apart"


def finer(tolerance: float, factor: float) -> float:
    """That many times tighter, as far as floats can follow."""
    return min(tolerance, max(tolerance / factor, 1e-13))


def no_progress(lower: float, upper: float) -> None:
    """The progress callback of a caller who gave none."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the caller of `solve` asked for.

    Attributes:
        formulation: "relaxed", "strict" or "robust".
        tolerance: the width allowed between the bounds, relative to `problem.reward_scale`.
        deadline: the `time.monotonic()` at which to stop.
        start: the bias of an earlier plan, as a warm start.
        progress: to be called now and then with the current lower and upper bound.

    Examples:
        >>> import uccrl_opt as uo
        >>> request = uo.Request.of("strict", time_limit=60)
        >>> request.formulation, 0 < request.time_left() <= 60
        ('strict', True)
    """

    formulation: Formulation = Formulation.RELAXED
    tolerance: float = 1e-8
    deadline: float = math.inf
    start: Floats | None = None
    progress: Progress = no_progress
    _compiled: float = field(default_factory=compiling.seconds, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.formulation, Formulation):
            object.__setattr__(self, "formulation", Formulation(self.formulation))

    @classmethod
    def of(
        cls,
        formulation: Formulation | str = "relaxed",
        tolerance: float = 1e-8,
        time_limit: float | None = None,
        *,
        start: Plan | Floats | None = None,
        progress: Progress | None = None,
    ) -> Request:
        """The request for some arguments of `solve`.

        Args:
            formulation: as for `solve`.
            tolerance: as for `solve`.
            time_limit: seconds from now.
            start: a plan or a bias to start from.
            progress: as for `solve`.
        """
        if not (progress is None or callable(progress)):
            raise InputError(f"progress must be a function of the two bounds; got {progress!r:.60}")
        if isinstance(start, Plan):
            start = start_from(start)
        return cls(
            formulation=Formulation(formulation),
            tolerance=positive_number("tolerance", tolerance),
            deadline=deadline_after(time_limit),
            start=start,
            progress=progress or no_progress,
        )

    def span_tolerance(self, problem: PlanningProblem) -> float:
        """How near to the span bound of `problem` a jump of the strict optimum is reported."""
        return min(self.tolerance, 1e-6) * max(problem.span_bound, problem.reward_scale)

    def least_jump(self, problem: PlanningProblem) -> float:
        """How high such a jump must be: far above the tolerance, below the rewards of `problem`."""
        return math.sqrt(self.span_tolerance(problem)) * math.sqrt(problem.reward_scale)

    def part(self, share: float = 1.0, start: Plan | Floats | None = None) -> Request:
        """For one of several solves: a `share` of the time that is left, and its own `start`."""
        return Request.of(self.formulation, self.tolerance, share * self.time_left(), start=start)

    def time_left(self) -> float:
        """Seconds until the deadline, which compiling puts off; 0 after it."""
        return max(self.deadline + compiling.seconds() - self._compiled - time.monotonic(), 0.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Answer:
    """What a backend found; any part may be left out. `solve` derives the plan's bounds itself.

    Attributes:
        gain: the gain that the backend believes optimal.
        bias: its solution, one value for each state.
        infeasible: the backend believes that the strict problem has no solution.
        upper_witness: a vector v with a small max(Tv − v), if `bias` is not one. T is one step
            of optimistic value iteration, cut off at the span bound.
        floor_witness: a vector v with min(T⁻v − v) above the upper bound, which proves strict
            infeasible. T⁻ is the pessimistic mirror image of T.
        search_bound: an upper bound on the strict optimum that a search found.
        search: the kind of search behind `search_bound` and `infeasible`.
        reason: why the backend stopped early, if it did. Then nothing is claimed optimal.
        stats: its own counts, copied to the plan.
        proof: a proof of `infeasible` or else of `search_bound`; see docs/theory/strict-proofs.md.
            If there is one, the claim counts only once the proof has been checked.
        policy: the position of an action for each state. With `bias` alone, it is the action that
            goes with that. Otherwise the backend believes it optimal from every start.
        gains: what it believes to be the optimal gain from each start, without the span bound.
        lower_bound: a gain that the backend believes can be reached.
        exact: the optimum in fractions.
        exact_bias: a strict solution in fractions.
        near_miss: the proof may be far from holding for a slightly larger span bound.
        contributions: the parts that it had another backend work out.
        evaluated: the two bounds are those of `bias` and `policy`, with all rounding allowed for.
            It spares `evi` a second pass over the rows, and is ignored from a plug-in.

    Examples:
        >>> import uccrl_opt as uo
        >>> problem = uo.PlanningProblem([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[0.5, 0], [1, 0]])
        >>> uo.solve(problem, lambda problem: uo.Answer(bias=[0, 1])).status
        'optimal'
        >>> uo.solve(problem, lambda problem: uo.Answer(gain=2)).refuted
        'it gives the gain 2, but the optimum is 1'
    """

    gain: float | None = None
    bias: ArrayLike | None = None
    infeasible: bool = False
    upper_witness: ArrayLike | None = None
    floor_witness: ArrayLike | None = None
    search_bound: float = math.inf
    search: Basis = "branch and bound"
    reason: str = ""
    stats: Mapping[str, float | int | str] = field(default_factory=dict)
    proof: bytes | None = field(default=None, repr=False)
    policy: ArrayLike | None = None
    gains: ArrayLike | None = None
    lower_bound: float = -math.inf
    exact: Exact | None = None
    exact_bias: Fractions | None = None
    contributions: tuple[Contribution, ...] = ()
    evaluated: bool = False
    near_miss: bool = False

    @property
    def optimal(self) -> bool:
        """What it gives is called optimal, unless there is a reason for stopping early."""
        given = self.gain, self.bias, self.gains, self.policy
        return not self.reason and any(each is not None for each in given)

    @property
    def stated_gain(self) -> float | None:
        """Its gain, or else that of its worst start."""
        if self.gain is None and self.gains is not None:
            return float(np.min(self.gains))
        return self.gain

    @property
    def policy_for_every_start(self) -> bool:
        """Whether its policy is said to be optimal from every start."""
        return self.policy is not None and (self.bias is None or self.gains is not None)

    @property
    def only_vectors(self) -> bool:
        """Whether it claims nothing that `certify` does not work out for itself."""
        unbounded = (self.lower_bound, self.search_bound) == (-math.inf, math.inf)
        stated = (self.gain, self.gains, self.policy)
        return unbounded and not self.infeasible and all(each is None for each in stated)

    @property
    def decides(self) -> bool:
        """Whether it claims an optimum, or that there is none."""
        return self.optimal or self.infeasible


class Backend(Protocol):
    """Any object with this `solve` method. It may also have a `name` and `abilities`.

    Examples:
        >>> import uccrl_opt as uo
        >>> class Myopic:
        ...     def solve(self, problem, request):
        ...         return uo.Answer(policy=problem.rewards.argmax(axis=1))
        >>> problem = uo.PlanningProblem([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[0.5, 0], [1, 0]])
        >>> uo.solve(problem, Myopic()).refuted
        'its policy earns 0.5 from state 0, where the optimum is 1'
    """

    def solve(self, problem: PlanningProblem, request: Request) -> Answer | Plan:
        """Answer `problem` as `request` asks, or raise `UnsupportedError` or `TooLargeError`."""


class Planner(Protocol):
    """A backend in the one shape that the pipeline calls. `PlugIn` gives it to any other."""

    @property
    def name(self) -> str: ...

    @property
    def abilities(self) -> Abilities: ...

    def solve(self, problem: PlanningProblem, request: Request) -> Answer: ...


# A name, a `Backend`, its class, or a function of (problem) or (problem, request).
BackendLike = str | Backend | Callable[..., Any]
