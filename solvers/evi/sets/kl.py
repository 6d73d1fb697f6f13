"""KL balls, with the radius c as `movable`.

Let a_j ≥ 0 be how far v_j lies below the best nominal successor, and x₀ how far the best allowed
state lies above it. Relative to that successor, max_p p·v is the least value over x ≥ x₀ of

    f(x) = x − e^(−c)·Π_j (x + a_j)^p_j

which is convex. Each pair keeps its x between sweeps. Any x gives an upper bound, and the search
ends once that is proved to be within the sweep's slack of the least. "The last sweep" in
docs/theory/certificates.md has the argument, which every `return` below must fit.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from uccrl_opt._base.arrays import Floats
from uccrl_opt._base.kernels import kernel
from uccrl_opt.model.sets import KLBall

from ..arrays import LEAN, SLACK, Indices, Rows, Work

_NEAREST, _FURTHEST = 1e-100, 1e17  # x, in units of the row's spread
LOOSENESS = 1e-3


class Arrays(NamedTuple):
    offsets: Floats  # x in units of the spread; 0 before the first reading
    on_support: bool


def arrays(ball: KLBall) -> tuple[Floats, Floats, Arrays]:
    return ball.listed.data, ball.radius, Arrays(np.zeros(len(ball.radius)), bool(ball.support))


def error(longest_row: int, states: int) -> float:
    return 1024.0


def best(rows: Rows, work: Work, pair: Any, own: float, top: float, to_beat: float) -> float:
    reward, radius = rows.rewards[pair], rows.movable[pair]
    peak, spread, mean, summit = _extent(rows, work, pair, own, top)
    if radius == 0.0:
        return float(reward + mean)
    if radius == np.inf:
        return float(reward + (summit - own))
    base = reward + (peak - own)
    if spread == 0.0:
        return float(base - (summit - peak) * math.expm1(-radius))
    pinsker = reward + mean + math.sqrt(radius / 2) * (summit - peak + spread)
    if pinsker <= to_beat:
        return float(pinsker)
    unit = max(spread, summit - peak)
    least = max((summit - peak) / unit, _NEAREST)
    return float(
        base + unit * _minimum(rows, work, pair, peak, unit, least, (to_beat - base) / unit)
    )


def row(
    rows: Rows, work: Work, pair: Any, summit: int, columns: Indices, mass: Floats, used: int
) -> int:
    seen, radius, end = work.seen, rows.movable[pair], used + 1
    peak, spread, _, top = _extent(rows, work, pair, 0.0, seen[summit])
    x = rows.sets.offsets[pair] * max(spread, top - peak)
    logs = total = 0.0
    for entry in range(rows.starts[pair], rows.starts[pair + 1]):
        columns[end], mass[end] = rows.successors[entry], rows.mass[entry]
        if rows.sets.on_support and seen[columns[end]] == top:
            summit = columns[end]
        if mass[end] > 0 and x > 0 and spread > 0 and radius < np.inf:
            ratio = 1 + (peak - seen[columns[end]]) / x
            logs += mass[end] * math.log(ratio)
            mass[end] /= ratio
        total += mass[end]
        end += 1
    kept = min(math.exp(logs - radius) * total, 1.0) if top > peak else 1.0
    kept *= radius < np.inf
    for place in range(used + 1, end):
        mass[place] *= kept / total
    columns[used], mass[used] = summit, 1 - kept
    return end


@kernel(**LEAN, forceinline=True)
def _extent(
    rows: Rows, work: Work, pair: Any, own: float, top: float
) -> tuple[float, float, float, float]:
    """The nominal successors' largest value, spread and mean less `own`; the best allowed value."""
    peak, bottom, listed, mean = -np.inf, np.inf, -np.inf, 0.0
    for entry in range(rows.starts[pair], rows.starts[pair + np.uint32(1)]):
        value, mass = work.seen[rows.successors[entry]], rows.mass[entry]
        listed, mean = max(listed, value), mean + mass * (value - own)
        peak = max(peak, value if mass > 0 else -np.inf)
        bottom = min(bottom, value if mass > 0 else np.inf)
    return peak, peak - bottom, mean, listed if rows.sets.on_support else top


@kernel(_nrt=False)
def _minimum(
    rows: Rows, work: Work, pair: Any, peak: float, unit: float, least: float, enough: float
) -> float:
    """Of f, in units of `unit`. Here f′ = 1 − e^(φ − c), and 1/√φ is nearly linear in x."""
    radius, x = rows.movable[pair], rows.sets.offsets[pair]
    x, low, high = min(max(x or 0.2 / math.sqrt(radius), least), _FURTHEST), 0.0, _FURTHEST
    allowed = work.scalars[SLACK] / unit + 1e-15
    for count in range(100):
        logs, kept, lost, kept_squares, lost_squares = 0.0, 0.0, 0.0, 0.0, 0.0
        inverse = 1 / x  # not of x·unit, which could overflow
        for entry in range(rows.starts[pair], rows.starts[pair + np.uint32(1)]):
            mass = rows.mass[entry]
            depth = (peak - work.seen[rows.successors[entry]]) * (mass > 0) / unit
            ratio = depth * inverse
            rounded = 1 + ratio
            weight = 1 / rounded
            # log1p(ratio), by the faster log and a correction for the rounding of its argument.
            logs += mass * (math.log(rounded) + (ratio - (rounded - 1)) * weight)
            kept += mass * weight
            lost += mass * ratio * weight
            kept_squares += mass * weight * weight
            lost_squares += mass * (ratio * weight) ** 2
        value = float(-x * math.expm1(logs - radius))
        rows.sets.offsets[pair] = x
        if value <= enough:
            return value
        small = lost < 0.5
        divergence = logs + (math.log1p(-lost) if small else math.log(kept))
        slope = (lost_squares - lost * lost if small else kept_squares - kept * kept) / kept
        miss = divergence - radius
        if miss <= 0 and x <= least + 1e-17:
            return value
        doubt = 2 * rows.rounding * logs  # in the miss, and in the slope
        far, steep = abs(miss) + doubt, slope - doubt
        if 10 * far < steep and 1.5 * x * far * far <= allowed * steep:
            rows.sets.offsets[pair] = x * (1 + miss / slope)
            return value
        if abs(miss) <= 2e-16 * logs:
            return value
        low, high = (x, high) if miss > 0 else (low, x)
        step = 2 * (math.sqrt(divergence / radius) - 1) * divergence / slope  # Newton's
        x = max(x * (1 + step if step > -0.5 else math.exp(step)), least)
        if count >= 30 or not low < x < high:  # 70 bisections reach the last digit
            x = math.sqrt(low * high) if low else least
        if not low < x < high:
            break
    return value
