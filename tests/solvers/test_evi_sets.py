import math

import numpy as np
import pytest
from plausible import awkward, violation
from problems import bare_solve

import uccrl_opt as uo
from uccrl_opt.generators.families import garnet
from uccrl_opt.generators.plausible import with_sets
from uccrl_opt.model.sets import SET_NAMES
from uccrl_opt.verifier.floats import FloatArithmetic
from uccrl_solvers.evi.arrays import SLACK
from uccrl_solvers.evi.iterate import Iterate


@pytest.mark.slow
@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("name", SET_NAMES)
def test_a_sweep_is_the_verifiers_wherever_the_last_one_was(name, robust):
    for index in range(24):
        rng = np.random.RandomState(index)
        base = garnet(70, 3, rng.choice([1, 4, 40, 70]), seed=index)
        problem = with_sets(base.replace(transition_radius=0.3), name, rng)
        if name == "box" and index % 2:
            problem = problem.replace(unseen_cap=problem.unseen_cap / 100)
        iterate, arithmetic = Iterate(problem, None, 1, robust=robust), FloatArithmetic(problem)
        side = arithmetic.pessimistic if robust else arithmetic.optimistic
        for target in (rng.rand(70), rng.randint(3, size=70) / 2, rng.rand(70) ** 40, None):
            iterate.jump(iterate.bias + rng.rand(70) * 1e-7 if target is None else target)
            wanted = np.maximum.reduceat(side(iterate.bias.copy()).middle, problem.pairs.first[:-1])
            assert iterate.work.residual == pytest.approx(wanted, abs=1e-12), index


@pytest.mark.slow
@pytest.mark.parametrize("formulation", ["relaxed", "robust"])
@pytest.mark.parametrize("name", SET_NAMES)
def test_awkward_problems_get_a_certificate(name, formulation):
    for index in range(120):
        problem = awkward(name, index)
        plan = bare_solve(problem, formulation=formulation, tolerance=1e-7)
        assert plan.status == "optimal", index
        assert uo.verify(problem, plan, exact=True).proved, index


@pytest.mark.slow
@pytest.mark.parametrize("name", SET_NAMES)
def test_the_mdp_behind_a_plan_is_plausible_and_has_its_gain(name):
    for index in range(40):
        problem = awkward(name, index).replace(span_bound=math.inf)
        for formulation in ("relaxed", "robust"):
            plan = bare_solve(problem, formulation=formulation, tolerance=1e-7)
            mdp = uo.optimistic_mdp(problem, plan)
            assert violation(problem, mdp.pairs.rows.toarray()) < 1e-9, index
            reached = uo.action_values(mdp, plan.bias).max(axis=1).min()
            assert reached == pytest.approx(plan.gain, abs=1e-6 * problem.reward_scale), index


def extreme(name, seed):
    """Radii, caps and probabilities over many orders of magnitude."""
    rng = np.random.RandomState(seed)
    base = garnet(40, 2, rng.choice([2, 5, 30]), seed=seed)
    rows = base.transitions.toarray().reshape(40, 2, 40) ** rng.choice([1, 4, 12])
    base = uo.PlanningProblem(rows / rows.sum(axis=2, keepdims=True), base.rewards)
    sizes = 10.0 ** rng.uniform(-14, 2, (40, 2))
    if name == "kl":
        support = "nominal" if seed % 2 else None
        return base.replace(transition_set="kl", transition_radius=sizes, support=support)
    low = rng.rand() * base.transitions
    return base.replace(transition_bounds=(low, 2 * base.transitions), unseen_cap=sizes / 100)


@pytest.mark.parametrize("name", ["kl", "capped box"])
def test_a_sweep_that_is_a_certificate_leaves_room_for_the_verifier(name):
    for seed in range(20):
        problem, rng = extreme(name, seed), np.random.RandomState(seed)
        iterate, first = Iterate(problem, None, 1), problem.pairs.first[:-1]
        for target in (rng.rand(40), 1e4 * rng.rand(40) ** 30, rng.randint(2, size=40) / 3, None):
            iterate.jump(iterate.bias + rng.rand(40) * 1e-6 if target is None else target)
            found = FloatArithmetic(problem).optimistic(iterate.bias.copy())
            for end in (found.low, found.high):
                missed = np.abs(np.maximum.reduceat(end, first) - iterate.work.residual).max()
                assert missed <= iterate.error / 2, seed


def test_a_kl_ball_over_values_that_differ_by_next_to_nothing_keeps_its_reward():
    rows = [[[1, 0, 0], [0.5, 0.5, 0]], [[0, 1, 0]] * 2, [[0, 0, 1]] * 2]
    problem = uo.PlanningProblem(rows, [[0, 0.5], [1, 1], [1, 1]])
    problem = problem.replace(transition_set="kl", transition_radius=0.01, support="nominal")
    assert Iterate(problem, np.array([0, 1e-310, 1]), 1).work.residual[0] == pytest.approx(0.5)


@pytest.mark.parametrize("robust", [False, True])
def test_a_loose_sweep_over_kl_balls_still_brackets_what_the_verifier_finds(robust):
    loosest = 0.0
    for seed in range(12):
        problem = extreme("kl", seed)
        iterate, arithmetic = Iterate(problem, None, 1, robust=robust), FloatArithmetic(problem)
        side = arithmetic.pessimistic if robust else arithmetic.optimistic
        for _ in range(4):
            iterate.advance(1, 0.0)
            found = np.maximum.reduceat(side(iterate.bias.copy()).middle, problem.pairs.first[:-1])
            missed = np.abs(found - iterate.work.residual).max()
            assert missed <= iterate.work.scalars[SLACK] + iterate.error / 2, seed
            assert iterate.lower - iterate.error <= found.min(), seed
            assert iterate.upper + iterate.error >= found.max(), seed
            loosest = max(loosest, missed)
    assert loosest > 1e-6


def test_a_robust_pair_is_not_skipped_for_the_slack_of_an_earlier_sweep():
    def loose_sweeps(problem):
        iterate = Iterate(problem, None, 1, robust=True)
        iterate.advance(2, 0.0)
        return iterate, FloatArithmetic(problem).pessimistic(iterate.bias.copy()).middle

    problem = garnet(6, 2, 4, seed=115).replace(transition_set="kl", transition_radius=0.05)
    values = loose_sweeps(problem)[1].reshape(6, 2)
    behind = values.max(axis=1, keepdims=True) - values
    nearly = 1e-7 * np.random.RandomState(115).rand(6, 2)
    iterate, values = loose_sweeps(problem.replace(rewards=problem.rewards + behind - nearly))
    iterate.jump(iterate.bias.copy())
    assert iterate.work.residual == pytest.approx(values.reshape(6, 2).max(axis=1), abs=1e-12)
