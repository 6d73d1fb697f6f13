"""The best strict solution so far, and local search for a better one."""

import math
from contextlib import suppress
from fractions import Fraction

import numpy as np

from uccrl_opt import Answer, PlanningProblem, Request
from uccrl_opt._base.arrays import EPSILON, Floats
from uccrl_opt.model.exact import Fractions
from uccrl_opt.planning.certify import Solution
from uccrl_opt.planning.solve import evidence_of

from ..common.reasons import Stopped
from ..common.soundness import candidate_slack
from ..programs.local_search import Peak, centred_model, climb, strict_gain

Gain = float | Fraction
_PENALTY = 1e3  # for each unit by which a vector misses a constraint


class Incumbent:
    """Local search gives candidates in floats. Only a solution that surely exists is kept."""

    def __init__(self, problem: PlanningProblem, request: Request, upper: float) -> None:
        self.problem, self.request, self.upper = problem, request, upper
        self._offset, self._model = problem.scale.offset, centred_model(problem)
        self._doubt = 8 * EPSILON * abs(self._offset)  # between the rewards as floats and as typed
        self._slack = 0.9 * candidate_slack(problem, request.tolerance) + self._doubt
        self.gain: Gain = -math.inf
        self.bias: Floats | None = None
        self.exact_bias: Fractions | None = None
        self._random = np.random.default_rng(0)
        self._highest = Peak(-math.inf, np.zeros(problem.n_states))

    @property
    def goal(self) -> Gain:
        """No solution with a gain below this is worth finding."""
        return self.gain + 0.9 * self._width()

    def offer(self, bias: Floats) -> None:
        unit = self._model.unit
        gain = strict_gain(self._model, bias / unit, self._slack / unit) * unit + self._offset
        if gain > self.gain + self._width() / 10:
            self.adopt(bias)
        self.request.progress(float(self.gain), self.upper)

    def adopt(self, candidate: Floats) -> None:
        self.keep(
            evidence_of(self.problem, self.request, Answer(bias=candidate), "branch").solution
        )

    def keep(self, found: Solution | None) -> None:
        if found and found.gain > self.gain:
            self.gain, self.bias, self.exact_bias = found.gain, found.bias, found.exact_bias

    @property
    def highest(self) -> Floats:
        """The best peak of local search so far, which may be no solution yet."""
        return self._highest.bias * self._model.unit

    def improve(self, bias: Floats) -> Floats:
        """Climb from `bias`, and return the peak."""
        peak = self._climb(bias / self._model.unit, _PENALTY)
        self.offer(bias)
        return peak

    def shake(self) -> Floats:
        """Likewise from a random point around the highest peak: near it, if it is a solution."""
        span, random, solved = self._model.span, self._random, self.gain > -math.inf
        size = span * (0.1 * 0.15 ** random.random() if solved else 0.25)
        bias = np.clip(random.normal(self._highest.bias, size), 0, span)
        penalties = [_PENALTY] if solved else [random.choice([1, 30, _PENALTY]), _PENALTY]
        return self._climb(bias, *penalties)

    def _climb(self, bias: Floats, *penalties: float) -> Floats:
        found = self._highest._replace(bias=bias)
        with suppress(Stopped):  # the search looks at the clock itself, and needs no LP to succeed
            for penalty in penalties:
                found = climb(self._model, self.request, found.bias, penalty, last=found.program)
            if found.value > self._highest.value:
                self._highest = found
            self.offer(found.bias * self._model.unit)
        return found.bias * self._model.unit

    def floor(self, witness: Floats) -> float:
        """A little less than min(T⁻v − v), which no strict solution's gain is below."""
        model = self._model
        vector = witness / model.unit
        worst = model.by_state(model.pessimistic(vector)) + vector
        floor = float((np.maximum(worst, worst.max() - model.span) - vector).min())
        floor -= 1e-10 * (abs(floor) + float(np.abs(vector).max()) + model.span + 1)
        return floor * model.unit + self._offset - self._doubt

    def _width(self) -> float:
        return self.problem.scale.width(self.request.tolerance, float(self.gain))
