"""The linear systems of policy iteration: one Krylov method, with one of two preconditioners.

A system changes little from one policy to the next, so its factors are kept as a preconditioner
for as long as that is cheaper than new ones. Where they would fill in, sweeps take their place.
Costs are in entries read, as `Iterate.size` is.
"""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy import sparse

from uccrl_opt._base.arrays import Floats
from uccrl_opt._base.kernels import kernel
from uccrl_opt.model.graph import strong_components

from .arrays import Indices, System
from .elimination import Factors, Ordering, nested_dissection

_MOST_STEPS = 1000
_RESTART = 16
_FEW, _MANY = 12, 100  # the steps that kept factors, and sweeps, may be expected to take
_WEAK = 0.03  # a smaller share of its row's likeliest move does not hold a block together
_STUCK = 1e-3  # a state that is left less often is not only passed through


class LinearSolver:
    """Solves A·x + c·timed = right, where c is the change of the gain and x is 0 at a pin.

    Without a pin, c is 0.

    `tick` is called now and then, and may raise to stop the work.
    """

    def __init__(self, tick: Callable[[], None], counts: Counter[str]) -> None:
        self._tick, self._counts = tick, counts
        self._inverse: Factors | _Sweeps | None = None
        self._price = 0.0  # of the last order of elimination
        self.exact = False  # the factors are this system's own
        self.cost = 0.0  # of the last solve from scratch

    def take(self, system: System, timed: Floats, order: Indices) -> None:
        """Solve this system from now on. `order` is that of the sweeps."""
        self._system, self._timed, self._order, self.exact = system, timed, order, False
        self._step_cost = int(system.starts[-1]) + 16 * len(timed) + 20_000
        ordering = None if self._price else self._dissect()
        kept = isinstance(self._inverse, Factors)
        if self._price <= (_FEW if kept else _MANY) * self._step_cost:
            self._prepare(ordering or self._dissect())
        elif not kept:
            self._inverse = None
            self._prepare(None)

    def solve(
        self, right: Floats, pin: int | None, allowed: Floats, share: float
    ) -> tuple[Floats, float]:
        """x and c. The residual is cut to a `share` of itself, or to what each row is `allowed`."""
        unknowns = None if self.exact else self._krylov(right, pin, 1 / allowed, share)
        if unknowns is None:
            unknowns = self._precondition(right, pin)
        return unknowns[:-1], float(unknowns[-1])

    def times(self, share: float) -> Floats:
        """The x that stands for c = 1: the expected steps until the chain stops."""
        if not self.exact:
            unknowns = self._krylov(self._timed, None, np.full(len(self._timed), 1 / share), share)
            if unknowns is not None:
                return unknowns[:-1]
        return self._times

    def _dissect(self) -> Ordering:
        self._inverse = None  # it is about to be replaced, and its memory is needed
        ordering = nested_dissection(self._system)
        self._price = ordering.operations / 4 + 10 * ordering.entries + 60 * len(ordering.states)
        return ordering

    def _prepare(self, ordering: Ordering | None) -> None:
        if ordering and math.isfinite(ordering.operations):
            self._inverse = Factors(self._system, ordering, self._tick)
            self._counts["factorisations"] += 1
            self.exact, self.cost = True, self._price
        else:
            self._inverse = _Sweeps(self._system, self._order, self._tick)
        self._times = self._inverse(self._timed)

    def _precondition(self, right: Floats, pin: int | None) -> Floats:
        """x followed by c, which is 0 without a `pin`."""
        assert self._inverse is not None
        values = self._inverse(right)
        if pin is None:
            return np.append(values, 0.0)
        rise = values[pin] / self._times[pin]
        values -= rise * self._times
        values[pin] = 0.0
        return np.append(values, rise)

    def _krylov(
        self, right: Floats, pin: int | None, weights: Floats, share: float
    ) -> Floats | None:
        """Generalised conjugate residuals, which unlike GMRES allow a preconditioner its rounding.

        Once new factors promise to be cheaper, it makes those and returns nothing.
        """
        assert self._inverse is not None
        n, sweeping = len(right), isinstance(self._inverse, _Sweeps)
        unknowns, left = np.zeros(n + 1), weights * right
        source = left
        steps, images = np.empty((_RESTART, n + 1)), np.empty((_RESTART, n))
        first = error = float(np.linalg.norm(left))
        enough, step_cost = max(share * first, 0.5), self._step_cost + self._inverse.entries
        most = max(int(min(self._price / step_cost, _MOST_STEPS)), 3)
        patience = most if math.isinf(self._price) else max(3, most // 4 * sweeping)
        for count in range(most):
            if error <= enough or np.abs(left).max() <= 0.5:
                self.cost = count * step_cost if sweeping else self.cost
                return unknowns
            if count >= patience and first * min(error / first, 1) ** (2 * most / count) > enough:
                break
            self._tick()
            self._counts["krylov_steps"] += 1
            step, used = self._precondition(source / weights, pin), count % _RESTART
            image = weights * (multiply(self._system, step[:-1]) + step[-1] * self._timed)
            overlaps = images[:used] @ image
            image -= overlaps @ images[:used]
            step -= overlaps @ steps[:used]
            if not 0 < (size := np.linalg.norm(image)) < math.inf:
                break
            steps[used], images[used] = step / size, image / size
            length = images[used] @ left
            unknowns += length * steps[used]
            left -= length * images[used]
            before, error = error, float(np.linalg.norm(left))
            # A residual that has hardly moved would only give the same direction again.
            source = left if error < 0.9 * before else images[used]
        if math.isfinite(self._price):
            self._prepare(self._dissect())
        return None if self.exact else unknowns


class _Sweeps:
    """A rough inverse: one unknown for each block of states, and then Gauss-Seidel both ways.

    Sweeps mix a block quickly, but hardly move it against the blocks that it seldom reaches.
    """

    def __init__(self, system: System, order: Indices, tick: Callable[[], None]) -> None:
        n, size = len(system.leak), int(system.starts[-1])
        source = np.repeat(np.arange(n, dtype=np.int32), np.diff(system.starts))
        target = system.columns[:size].view(np.int32)
        mass = system.mass[:size] * (system.ends > system.starts[:-1])[source]
        leaving, likeliest = np.bincount(source, mass, n), np.zeros(n)
        np.maximum.at(likeliest, source, mass)
        strong = mass > _WEAK * likeliest[source]
        block = strong_components(n, source[strong], target[strong])[1]
        # SciPy numbers a block after those that it leads to, so a chain without cycles is solved.
        self._system, self._order = system, order[block[order].argsort(kind="stable")]
        self.entries, self._coarse = 3 * size, None
        # If a block for each state that is only passed through costs too much, they share one.
        passed = (np.bincount(block)[block] == 1) & (leaving + system.leak > _STUCK)
        shared = np.unique(np.where(passed, -1, block), return_inverse=True)[1]
        for self._block in block, shared:
            out = np.flatnonzero(self._block[source] != self._block[target])
            links = mass[out], (self._block[source[out]], self._block[target[out]])
            leak = self._by_block(system.leak)
            rows = sparse.csr_array(links, shape=(len(leak), len(leak)))
            rows.eliminate_zeros()
            starts, columns = rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32)
            coarse = System(starts, starts[1:], columns, rows.data, leak)
            ordering = nested_dissection(coarse)
            if len(leak) > 1 and ordering.operations <= 30 * size:
                self._coarse = Factors(coarse, ordering, tick)
                return

    def __call__(self, right: Floats) -> Floats:
        values = np.zeros(len(right))
        if self._coarse:
            values = self._coarse(self._by_block(right))[self._block]
        gauss_seidel(self._system, self._order, right, values, np.full(len(right), np.inf), 0.0)
        return values

    def _by_block(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._block, values), np.float64)


def multiply(system: System, values: Floats) -> Floats:
    image = np.empty(len(values))
    _product(system, values, image)
    return image


@kernel(_nrt=False, forceinline=True)
def _row_times(system: System, values: Floats, state: int) -> float:
    total = system.leak[state] * values[state]
    for entry in range(system.starts[state], system.ends[state]):
        total += system.mass[entry] * (values[state] - values[system.columns[entry]])
    return float(total)


@kernel(_nrt=False)
def _product(system: System, values: Floats, image: Floats) -> None:
    for state in range(np.uint32(len(values))):
        image[state] = _row_times(system, values, state)


@kernel(_nrt=False)
def gauss_seidel(
    system: System, order: Indices, right: Floats, values: Floats, most: Floats, least_rate: float
) -> None:
    """A sweep each way. No value passes its `most`, and no state is left below the `least_rate`."""
    for place in range(1 - len(order), len(order)):
        state = order[abs(place)]
        rate = system.leak[state]
        for entry in range(system.starts[state], system.ends[state]):
            rate += system.mass[entry]
        change = (right[state] - _row_times(system, values, state)) * (1 / max(rate, least_rate))
        values[state] = min(values[state] + change, most[state])
