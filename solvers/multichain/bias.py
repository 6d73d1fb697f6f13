"""Two biases: that of a policy that is optimal from every start, and that of the least span."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from uccrl_opt import PlanningProblem, Request
from uccrl_opt._base.arrays import Floats, Ints
from uccrl_opt._base.kernels import kernel
from uccrl_opt.model.gains import Gains
from uccrl_opt.model.parts import with_pairs
from uccrl_opt.model.problem import plainest, played
from uccrl_opt.model.scale import LAST_DIGITS
from uccrl_opt.model.sets.base import for_entries
from uccrl_opt.planning.residuals import drift

from ..evi.arrays import TOP, Rows, Work, signed
from ..evi.iterate import Iterate, rows_of
from ..evi.sweep import SOURCES, relax, steps_in_place
from .aim import Aim
from .end_components import Graph, end_components
from .gains import gains_within
from .reachability import CHUNK, run_end

_MOST_SWEEPS = 256  # of one class, unless it is small enough for more within `_CHEAP` entries
_CHEAP = 10**6


def optimal_policies(
    problem: PlanningProblem, gains: Gains, request: Request
) -> Iterator[tuple[Floats, Ints]]:
    """Biases, each with pairs that earn `gains` from every start; the likeliest to serve first.

    Among the pairs that keep the gain, and net of it, every state has the gain 0. So one solve
    gives both. The last bias, for the policy of `gains`, proves only the worst start's gain.
    """
    pairs, level, one_row = problem.pairs, gains.lower_bound, not problem.pairs.movable.any()
    problem = plainest(problem)
    aim = Aim(request, problem.scale.at(level.min()))
    slack = 100 * aim.width + 4 * LAST_DIGITS * np.abs(level)
    graph, own = end_components(problem), played(problem, gains.policy)
    if one_row:
        source = for_entries(pairs.rows, pairs.state)
        leaving = pairs.rows.data * (graph.component[source] != graph.component[pairs.rows.indices])
        change = leaving * (gains.upper_bound[pairs.rows.indices] - level[source])
        ties, surely = np.add.reduceat(change, pairs.rows.indptr[:-1]) >= 0, graph.kept.copy()
    else:  # a pair that can keep the gain may have other rows, so none is sure
        ties = drift(problem).fall(level) <= slack[pairs.state] / 100
        surely = np.zeros(len(ties), bool)
    surely[own] = True
    # Ties give the shorter ways, and so a small bias; but near ties can add up along a cycle.
    for keeps in (surely | ties, surely)[: 1 + one_row]:
        used = np.flatnonzero(keeps)
        net = with_pairs(problem, used, pairs.reward_high[used] - level[pairs.state[used]])
        start = _settled(net, graph, 0.0, gains.witness, math.inf, aim) if one_row else None
        bias = aim.part(of_width=8).solve(net, 0.0, start)[0]
        at_bias = Iterate(net, bias, threads=1)
        chosen = used[at_bias.work.greedy]
        if one_row and surely[chosen].all() and at_bias.lower >= -slack.min() / 10:
            yield bias, chosen
            continue
        earned = gains_within(with_pairs(problem, chosen, pairs.reward_high[chosen]), aim)
        if (earned.lower_bound >= level - slack).all():
            yield bias, chosen
    yield aim.solve(with_pairs(problem, own, pairs.reward_high[own]), level.min())[0], own


def least_bias(mdp: PlanningProblem, gain: float, request: Request) -> Floats:
    """The greatest h ≤ 0 that reaches `gain`, which has the least span; or a vector above that."""
    aim = Aim(request, mdp.scale.at(gain))
    return _settled(mdp, end_components(mdp), gain, np.zeros(mdp.n_states), 0.0, aim)


def _settled(
    mdp: PlanningProblem, graph: Graph, gain: float, start: Floats, ceiling: float, aim: Aim
) -> Floats:
    """Gauss-Seidel sweeps of h ← min(U h − gain, ceiling), class by class from last to first.

    evi carries news one state a sweep. In this order a model that is mostly free of cycles is done
    in one. From h = ceiling, every step stays above the greatest solution.
    """
    rows, n, place = rows_of(mdp), mdp.n_states, 0
    work, stays, gains = (
        Work.unread(rows, math.inf, dense=False),
        steps_in_place(mdp),
        np.full(n, gain),
    )
    work.bias[:n], work.bias[n], work.scalars[TOP] = start, start.min() - aim.unit, start.max()
    while place < n and aim.time_left():
        place = _settle(graph, rows, work, stays, gains, ceiling, aim.width / 4, place)
    return work.bias[:n]


@kernel((*SOURCES, Path(__file__).with_name("reachability.py")), _nrt=False)
def _settle(
    graph: Graph,
    rows: Rows,
    work: Work,
    stays: Floats,
    gains: Floats,
    ceiling: float,
    goal: float,
    begin: int,
) -> int:
    order, n, spent = graph.order, len(graph.order), 0
    while begin < n and spent < CHUNK:
        end, entries, moved = run_end(order, graph.communicating, begin, n), 0, np.inf
        alone = end == begin + 1  # then one sweep serves it, and all such states that follow
        while alone and end < n and run_end(order, graph.communicating, end, n) == end + 1:
            end += 1
        for state in order[begin:end]:
            entries += signed(rows.starts[rows.first[state + 1]] - rows.starts[rows.first[state]])
        most = min(max(_MOST_SWEEPS, _CHEAP // entries), CHUNK // entries + 1)
        for _ in range(1 if alone else most):
            spent, before = spent + entries, moved
            moved = relax(rows, work, order[begin:end], stays, gains, 0.0, ceiling, True, False)[1]
            # A gain that is off by a little moves a class for ever.
            if moved <= goal or 0.9999 * before < moved < 1000 * goal:
                break
        begin = end
    return begin
