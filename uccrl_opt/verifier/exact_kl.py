"""KL balls for `checker`. Their maxima are irrational, so each is bounded from the safe side.

In a proof, for any t and any λ ≥ 0, and with the convex terms ψ of docs/theory/strict-proofs.md,

    max p·y  ≤  t + λ·c + Σ_j ψ_j(y_j − t).

That bound is rounded upwards in integers. A solution needs a bound from below too, and gets the
bracket of `sets.kl`, in decimals. Floats only choose where to look, so nothing rests on them.
"""

import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np

from ..model.exact import ExactPair, exact_numbers, exact_problem, kl_radii, with_l1_balls
from ..model.problem import PlanningProblem
from .checker import SLOPE_ONE, Number, Problem, Ranges, Vector, integers, require
from .sets.kl import KLMaxima

LOG_BITS = 128
_DIGITS, _SLACK = 70, Decimal("1e-55")  # of `decimal`, and far above what its rounding can lose


class KLProblem(Problem):
    """A ball of radius 0 or ∞ stays the polytope that it is: the L1 ball of that radius."""

    def __init__(self, problem: PlanningProblem) -> None:
        radii = kl_radii(problem)
        curved = (radii > 0) & (radii < math.inf)
        exact = exact_problem(with_l1_balls(problem))
        typed = list(exact_numbers(problem, "transition_radius").values())
        super().__init__(exact.n_states, exact.span_bound, exact.pairs)
        for k in np.flatnonzero(curved).tolist():
            self.sets[k] = KLBall(exact.pairs[k], typed[k])
        self._label, self.maxima = problem.state_label, KLMaxima(problem)

    def name(self, state: int) -> str:
        return f"state {self._label(state)}"

    def means(self, y: list[int], round_up: bool = True) -> list[Number]:
        top = max(y)
        return [
            rows.bracket(y, top, gap)[round_up]
            if isinstance(rows, KLBall)
            else Fraction(rows.worth(y, top), rows.total)
            for rows, gap in zip(self.sets, self.gaps(y), strict=True)
        ]

    def gaps(self, y: list[int]) -> list[Fraction]:
        """For each pair, a guess at the `gap` of its bracket. A poor one only widens that."""
        unit = 1 << max(map(abs, y)).bit_length()
        gaps = self.maxima.gaps(np.array([entry / unit for entry in y]))
        return [Fraction(gap) * unit for gap in gaps.tolist()]


class KLBall:
    """Stands in for a `checker.Polytope`. Without a support, the top is one more successor."""

    total, cap, hints = 1, 0, 3

    def __init__(self, pair: ExactPair, radius: Fraction) -> None:
        self.radius, self.anywhere = radius, pair.reach is None
        self.whole, masses = integers(pair.capacities.values())
        self.masses = dict.fromkeys(pair.reach or (), 0) | dict(
            zip(pair.capacities, masses, strict=True)
        )
        self.successors = self.listed = set(self.masses)

    def best_row(self, y: Vector) -> list[tuple[int, int]]:
        """Positive masses at the states that the best row may reach."""
        return [*self.masses.items(), (max(self.masses, key=y.__getitem__), 1)]

    def bracket(self, y: list[int], top: int, gap: Fraction) -> tuple[Fraction, Fraction]:
        """Bounds on max p·y, given how far ν should lie above the best nominal successor."""
        atoms = [(Fraction(mass, self.whole), y[j]) for j, mass in self.masses.items() if mass]
        peak = max(value for _, value in atoms)
        least = (top if self.anywhere else max(y[j] for j in self.masses)) - peak
        depths = [(p, peak - value) for p, value in atoms]
        deepest = max(depth for _, depth in depths)
        if not least and not deepest:
            return Fraction(peak), Fraction(peak)
        low, high = _bracket(
            depths, least, max(gap, Fraction(least)) or Fraction(deepest), self.radius
        )
        return peak + low, peak + high

    def reaches(self, y: Vector, top: int, level: int) -> bool:
        atoms = [(mass, y[j]) for j, mass in self.masses.items()]
        short = level * self.whole - sum(mass * value for mass, value in atoms)
        if short <= 0:
            return True
        # By Pinsker's inequality, a mass of at most √(c/2) moves. That settles most pairs.
        values = [value for _, value in atoms] + [top] * self.anywhere
        spread = (max(values) - min(values)) * self.whole
        if 2 * short**2 * self.radius.denominator > spread**2 * self.radius.numerator:
            return False
        t, weight = self._best([*atoms, (0, top)] if self.anywhere else atoms)
        value = sum(self._term(mass, value - t, weight) for mass, value in atoms)
        return value + self._rest(top, t, weight) >= level

    def height(self, y: Ranges, slopes: dict[int, int], hints: list[int], one: int) -> int:
        require(one == SLOPE_ONE, "a KL ball has no exact sum")
        pivot, offset, weight = hints[0], hints[1], hints[2] ** 2
        heights = []
        for at in {-y.depth[pivot], y.high[pivot]} if pivot in self.masses else {0}:
            t = at + offset
            height = self._rest(y.top, t, weight) * one
            for j, mass in self.masses.items():
                height += max(
                    self._term(mass, end - t, weight) * one - slopes.get(j, 0) * end
                    for end in ({at} if j == pivot else {-y.depth[j], y.high[j]})
                )
            heights.append(height)
        return max(heights)

    def _rest(self, top: int, t: int, weight: int) -> int:
        at_top = self._term(0, top - t, weight) if self.anywhere else 0
        return t + at_top - (-weight * self.radius.numerator // self.radius.denominator)

    def _term(self, mass: int, rise: int, weight: int) -> int:
        """ψ at y − t = `rise`, for λ = `weight`."""
        if not mass:
            return (
                math.ceil(min(self.radius, Fraction(1)) * (rise - weight)) if rise > weight else 0
            )
        if not weight:
            return max(rise, 0)
        one, room = self.whole << LOG_BITS, weight - rise
        if room * self.whole >= weight * mass:
            return -(weight * mass * log_below(room, weight) // one)
        return -(weight * mass * (log_below(mass, self.whole) - (1 << LOG_BITS)) // one) - room

    def _best(self, atoms: list[tuple[int, int]]) -> tuple[int, int]:
        peak = max(y for mass, y in atoms if mass)
        summit = max(y for _, y in atoms)
        unit = summit - min(y for mass, y in atoms if mass) or 1
        depths = [(mass / self.whole, (peak - y) / unit) for mass, y in atoms if mass]
        t, weight = _minimum(depths, max((summit - peak) / unit, 1e-18), float(self.radius))
        return peak + (int(t * 2.0**64) * unit >> 64), int(weight * 2.0**64) * unit >> 64


def log_below(above: int, below: int) -> int:
    """A little less than 2^128 · log(above / below). `decimal` takes several times as long."""
    twos = above.bit_length() - below.bit_length()
    above, below = above << max(-twos, 0), below << max(twos, 0)
    rest = _series(above, below) if above > below else -_series(below, above)
    return rest + twos * _LOG_2 - 256 * (1 + abs(twos))


def _series(above: int, below: int) -> int:
    """2^128 · 2·(z + z³/3 + …), which is the log of a ratio from 1 to 2.

    As z ≤ 1/3 there are at most 41 terms, each too small by less than 2, so this misses under 256.
    """
    power = ((above - below) << LOG_BITS) // (above + below)
    square, total, odd = power * power >> LOG_BITS, 0, 1
    while power:
        total, power, odd = total + power // odd, power * square >> LOG_BITS, odd + 2
    return 2 * total


_LOG_2 = _series(2, 1)


def _minimum(depths: list[tuple[float, float]], least: float, radius: float) -> tuple[float, float]:
    """The best t and λ. Newton's method finds x = t + λ, as in `verifier.sets.kl`."""
    mean = sum(p * depth for p, depth in depths)
    guess = math.sqrt(sum(p * (depth - mean) ** 2 for p, depth in depths) / max(2 * radius, 1e-32))
    x, low, high = max(guess - mean, guess / 20, least), 0.0, 1e17
    for _ in range(100):
        logs = lost = kept = 0.0
        for p, depth in depths:
            logs += p * math.log1p(depth / x)
            lost, kept = lost + p * depth / (x + depth), kept + p * x / (x + depth)
        found = -x * math.expm1(logs - radius), x * math.exp(logs - radius)
        divergence = logs + (math.log1p(-lost) if lost < 0.5 else math.log(kept))
        slope = sum(p * (depth / (x + depth) - lost) ** 2 for p, depth in depths) / kept
        if abs(divergence - radius) <= max(1e-9 * slope, 4e-16 * logs):
            break
        low, high = (x, high) if divergence > radius else (low, x)
        if divergence > 0 and slope > 0:
            step = (math.log(divergence) - math.log(radius)) * divergence / slope
            x = max(x * math.exp(min(step, 99)), least)
        if not low < x < high and not low < (x := math.sqrt(low * high) or least) < high:
            break
    return found


def _bracket(
    depths: list[tuple[Fraction, int]], least: int, x: Fraction, radius: Fraction
) -> tuple[Fraction, Fraction]:
    """The bounds of `sets.kl`, for m at the best nominal successor."""

    def rounded(number: Fraction) -> Decimal:
        return Decimal(number.numerator) / number.denominator

    with localcontext(prec=_DIGITS):
        terms = [(rounded(p), rounded(x / (x + a))) for p, a in depths]
        logs = -sum((p * w.ln() for p, w in terms), Decimal(0))
        divergence = logs + sum((p * w for p, w in terms), Decimal(0)).ln()
        # A smaller exponent changes nothing that the slack does not cover.
        power, kept = (
            max(each - rounded(radius), Decimal(-200)).exp() for each in (logs, divergence)
        )
    slack = Fraction(_SLACK) * (1 + Fraction(power) + Fraction(kept))
    upper, mean = x * (1 - Fraction(power)), sum(p * a for p, a in depths)
    inside = (1 - Fraction(kept) + slack) * (x - least)
    share = min(radius / (abs(Fraction(divergence)) + Fraction(_SLACK)), Fraction(1))
    outside = (1 - share) * (upper + x * slack + mean)
    return upper - x * slack - max(inside, outside, Fraction(0)), upper + x * slack
