"""The planes and ranges of the search's relaxation, against linear programs that SciPy solves."""

from itertools import product

import numpy as np
import pytest
from problems import binding_garnet
from scipy.optimize import linprog

import uccrl_opt as uo
from uccrl_opt._base.kernels import in_python
from uccrl_opt.generators.families import garnet
from uccrl_solvers.branch import envelope, ranging, relaxation, search, sums
from uccrl_solvers.branch.constraints import constraints_of
from uccrl_solvers.branch.incumbent import Incumbent
from uccrl_solvers.branch.sets import ball
from uccrl_solvers.programs.scaled import ScaledProblem


@pytest.mark.parametrize("seed", range(6))
def test_an_envelope_is_the_lowest_plane_above_all_corners(seed):
    rng, states = np.random.default_rng(seed), 7
    problem = garnet(states, 3, 4, seed=seed, transition_radius=0.4).replace(span_bound=1)
    model = constraints_of(problem, ball.rows(problem, 1), 0, 1)
    low, at, high = np.sort(rng.random((3, states)), axis=0)
    corners = np.array([*product(*zip(low, high, strict=True))])
    scaled = ScaledProblem(problem, 1)
    at_top = problem.sets.movable * (1 - corners.max(axis=1, keepdims=True))
    values = scaled.by_state(scaled.optimistic(corners) + at_top) + corners

    bounds, point = np.r_[high, 0, -low, 0], np.r_[at, 0, -at, 0]
    work, viable = envelope.new_corners(states + 1), np.ones(len(model.base), bool)
    for state, value in enumerate(values.T):
        slopes = np.zeros(len(bounds))
        in_python(envelope.fit)(None, model, work, state, bounds, viable, point, slopes)
        plane = (value - corners @ slopes[:states]).max() + at @ slopes[:states]
        mixture = linprog(-value, A_eq=[*corners.T, np.ones(len(value))], b_eq=[*at, 1])
        assert plane == pytest.approx(-mixture.fun, abs=1e-4)
        assert not work.place.any()


def test_no_range_is_too_narrow_and_pivots_sharpen_some_and_are_undone():
    problem = binding_garnet(60, 4)
    plan = uo.solve(problem, "branch", "strict")
    best = Incumbent(problem, uo.Request.of("strict"), uo.solve(problem).upper_bound)
    best.gain = plan.gain - 1e-4
    tree = search.BranchAndBound(best, best.goal, best.upper)
    narrower, node, n = tree._scout._narrower, tree.root, tree.n
    narrower.narrow(node, np.inf)
    lp, work = narrower._program, narrower._sums
    cuts = [i for i in range(n + 1) if lp.constraint[i] != relaxation.BOUND]
    rows = np.zeros((len(cuts), 2 * n + 2))
    for row, i in zip(rows, cuts, strict=True):
        np.add.at(row, lp.end[i, : lp.size[i]], lp.slope[i, : lp.size[i]])
    for i in range(n + 1):
        in_python(sums._measure)(lp, work, i, node.ends)
    rows, box = rows[:, :n] - rows[:, n : 2 * n], [*zip(-node.ends[n:], node.ends[:n], strict=True)]

    before, sharper = [each.copy() for each in relaxation.basis(lp)], 0
    for j in range(n - 1):
        if (room := node.ends[n + j] + lp.point[j]) < 1e-6:
            continue
        true = lp.point[j] - linprog(np.arange(n) == j, -rows, lp.height[cuts], bounds=box).fun
        quick = in_python(ranging.by_knapsack)(
            lp, work.most, work.changes[0], n + j, room, node.gap
        )
        aim = 0.7 * min(quick, room)
        slow = in_python(ranging.by_pivots)(lp, node.ends, work.changes[1], n + j, aim)
        assert min(quick, slow) >= true - 1e-7
        sharper += slow < 0.9 * min(quick, room)
    assert sharper
    assert all(map(np.array_equal, before, relaxation.basis(lp)))
