"""The path that large, slowly mixing problems take."""

import gc
import threading
import warnings

import numpy as np
import pytest
from scipy import sparse
from structured_models import (
    blocks,
    field,
    leaky,
    queues,
    ring,
    room,
    shuffled,
    stock,
    tree,
    walk,
)

import uccrl_opt as uo
from uccrl_opt.lab.families import garnet
from uccrl_solvers.evi import elimination
from uccrl_solvers.evi.arrays import System
from uccrl_solvers.evi.elimination import Factors, nested_dissection

MODELS = {
    "room": lambda: room(36),
    "shuffled room with tolls": lambda: shuffled(room(36, slip=0.5, toll=0.01)),
    "two queues": lambda: queues(36),
    "three queues": lambda: queues(11, 3, 0.2, (0.17, 0.25)),
    "stock": lambda: stock(1100),
    "ring": lambda: ring(2600),
}


def certified(problem):
    plan = uo.solve(problem)
    assert plan.status == "optimal"
    assert uo.verify(problem, plan).ok
    return plan


def system_of(problem, leak=1.0):
    """The chain of the first actions, and the matrix that it stands for."""
    rows = problem.pairs.rows[problem.pairs.first[:-1]]
    rows = sparse.csr_array(sparse.triu(rows, 1) + sparse.tril(rows, -1))
    starts, leaks = rows.indptr.astype(np.uint32), np.full(problem.n_states, leak)
    system = System(starts, starts[1:], rows.indices.astype(np.uint32), rows.data, leaks)
    return system, sparse.diags_array(leaks + rows.sum(axis=1)) - rows


@pytest.mark.slow
@pytest.mark.parametrize("radius", [0.0, 0.01])
@pytest.mark.parametrize("model", MODELS)
def test_few_steps_close_the_bracket_with_and_without_a_binding_bound(model, radius):
    problem = MODELS[model]().replace(transition_radius=radius)
    free = certified(problem)
    bound = certified(problem.replace(span_bound=np.ptp(free.bias) / 2))
    assert bound.upper_bound < free.lower_bound
    for plan in (free, bound):
        assert plan.stats["factorisations"] <= plan.stats["newton_steps"] <= 20
        assert plan.stats["sweeps"] < 1000
        assert plan.bias.min() == 0


def even_queue(states):
    """Service is barely slower or barely faster than the arrivals, and a ball can turn either."""
    rewards = -np.arange(states)[:, None] / states - [0, 0.3]
    return queues(states, 1, 0.3, (0.29, 0.31)).replace(rewards=rewards)


def test_an_even_queue_is_closed_under_a_binding_bound():
    plan = certified(even_queue(2000).replace(span_bound=12_000))
    assert plan.gain == pytest.approx(-0.92212465, abs=1e-7)
    assert plan.stats["sweeps"] < 5000


# The longer chain lives all over a bias of 3e7, whose rounding leaves a gap of 6e-8.
@pytest.mark.parametrize(
    ("states", "tolerance", "gain"), [(2000, 1e-8, -0.79809876), (10_000, 1e-7, -0.79962031)]
)
def test_a_robust_queue_is_closed_though_its_steps_overshoot(states, tolerance, gain):
    problem = even_queue(states).replace(transition_radius=0.01, support="nominal")
    plan = uo.solve(problem, formulation="robust", tolerance=tolerance)
    assert plan.status == "optimal"
    assert uo.verify(problem, plan).ok
    assert plan.gain == pytest.approx(gain, abs=1e-7)
    assert plan.stats["sweeps"] < 50_000


def test_factors_are_used_again():
    stats = certified(queues(80)).stats
    assert 0 < stats["factorisations"] < stats["newton_steps"]


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
@pytest.mark.parametrize(("family", "size"), [(walk, 2000), (tree, 3000), (field, 30)])
def test_many_rewarding_spots_under_a_binding_bound(family, size, share):
    free = certified(problem := family(size))
    plan = certified(problem.replace(span_bound=share * np.ptp(free.bias)))
    assert plan.gain <= free.upper_bound
    assert plan.stats["newton_steps"] < (100 if family is walk else 40)


@pytest.mark.slow
@pytest.mark.parametrize(("slip", "seed"), [(0.05, 24), (0.2, 11)])
def test_poor_loops_are_not_given_up_one_by_one(slip, seed):
    free = certified(problem := tree(10_000, slip, seed))
    plan = certified(problem.replace(span_bound=0.55 * np.ptp(free.bias)))
    assert plan.stats["newton_steps"] < 60


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::uccrl_opt.InputNotice")
@pytest.mark.parametrize(
    ("seed", "sets", "formulation", "bound", "most"),
    [
        (4, {}, "relaxed", 8289, 250),
        (1, {"transition_radius": 0.05, "support": "nominal"}, "robust", 3034, 450),
    ],
)
def test_a_front_may_cross_a_long_walk(seed, sets, formulation, bound, most):
    problem = walk(6000, 0.1, seed).replace(span_bound=bound, **sets)
    plan = uo.solve(problem, "evi", formulation, time_limit=60)
    assert plan.status == "optimal"
    assert uo.verify(problem, plan).ok
    assert plan.stats["newton_steps"] < most


@pytest.mark.slow
def test_the_steps_for_capped_boxes_do_not_swing_for_ever():
    rows = (nominal := walk(3000, 0.1)).transitions
    bounds = 0.95 * rows, 1.05 * rows
    problem = nominal.replace(transition_bounds=bounds, unseen_cap=1e-4 / 3000, span_bound=580.43)
    plan = uo.solve(problem, "evi", time_limit=60)
    assert plan.status == "optimal"
    assert uo.verify(problem, plan).ok
    assert plan.stats["newton_steps"] < 100


@pytest.mark.slow
@pytest.mark.parametrize("formulation", ["relaxed", "robust"])
def test_the_rows_of_capped_boxes_do_not_fill_the_factors(formulation):
    rows = (nominal := tree(1500)).transitions
    bounds = 0.99 * rows, 1.01 * rows
    problem = nominal.replace(transition_bounds=bounds, unseen_cap=3e-6, span_bound=5.4)
    with warnings.catch_warnings(action="ignore", category=uo.InputNotice):
        plan = uo.solve(problem, formulation=formulation)
    assert plan.status == "optimal"
    assert uo.verify(problem, plan).ok
    assert plan.stats["newton_steps"] < 40
    assert plan.stats.get("krylov_steps", 0) < 300


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.15, 0.55, 0.75, 0.85])
@pytest.mark.parametrize(("leak", "seed"), [(1e-6, 4), (1e-3, 11)])
def test_stops_inside_a_block_do_not_make_it_need_factors(leak, seed, share):
    free = uo.solve(problem := blocks(3000, leak, seed), tolerance=1e-6)
    plan = uo.solve(problem.replace(span_bound=share * np.ptp(free.bias)), tolerance=1e-6)
    assert plan.status == "optimal"
    assert plan.stats["factorisations"] == 0


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::uccrl_opt.InputNotice")
def test_separate_fields_are_soon_found_to_have_separate_gains():
    parts = [field(18, seed=seed) for seed in range(3)]
    rows = sparse.block_diag([part.transitions for part in parts])
    rewards = np.vstack([part.rewards * (1 - k / 4) for k, part in enumerate(parts)])
    assert certified(uo.PlanningProblem(rows, rewards)).stats["newton_steps"] < 40


def test_a_stopping_player_who_is_still_moving_is_not_taken_for_several_gains():
    plan = certified(stock(5000).replace(transition_radius=0.01, span_bound=20_000))
    assert plan.stats["sweeps"] < 200


def test_a_solve_frees_its_factors_without_the_garbage_collector():
    gc.collect()
    gc.disable()
    try:
        assert certified(ring(2600)).stats["factorisations"]
        assert not [each for each in gc.get_objects() if type(each) is Factors]
    finally:
        gc.enable()


def test_nature_cancels_the_drift_of_a_walk():
    problem = walk(3000).replace(transition_radius=0.04, support="nominal")
    plan = uo.solve(problem, formulation="robust")
    assert plan.status == "optimal"
    assert uo.verify(problem, plan).ok
    assert plan.stats["newton_steps"] < 150


@pytest.mark.slow
def test_blocks_that_hardly_reach_each_other_take_few_krylov_steps():
    plan = uo.solve(problem := blocks(10_000, 1e-9), tolerance=1e-6)
    assert plan.status == "optimal"
    assert uo.verify(problem, plan).ok
    assert plan.stats["factorisations"] == 0
    assert plan.stats["krylov_steps"] < 100


@pytest.mark.filterwarnings("error::uccrl_opt.InputNotice")
@pytest.mark.slow
def test_a_random_graph_that_drains_slowly_is_pinned_down():
    found = uo.gains(problem := leaky(8000, 0.001))
    assert uo.verify(problem, found).ok
    assert problem.transitions @ found.gain == pytest.approx(found.gain, abs=1e-12)


def test_weakly_linked_random_graphs_are_not_factorised():
    part, link = garnet(3000, actions=1), 1e-6
    rows = sparse.kron([[1 - link, link], [link, 1 - link]], part.transitions)
    plan = certified(uo.PlanningProblem(rows, np.vstack([part.rewards, part.rewards + 1e-3])))
    assert plan.gain == pytest.approx(uo.solve(part).gain + 5e-4, abs=1e-7)
    assert plan.stats["factorisations"] == 0


@pytest.mark.slow
def test_two_rooms_with_no_door_have_the_gain_of_the_poorer():
    one = room(30)
    rows = sparse.block_diag([one.transitions] * 2)
    with pytest.warns(uo.InputNotice, match="depends on the start"):
        plan = certified(uo.PlanningProblem(rows, np.vstack([2 * one.rewards, one.rewards])))
    assert plan.gain == pytest.approx(uo.solve(one).gain, abs=2e-8)


@pytest.mark.parametrize("model", MODELS)
def test_a_dissection_foresees_the_size_of_the_factors(model):
    system, matrix = system_of(MODELS[model]())
    ordering, n = nested_dissection(system), matrix.shape[0]
    assert sorted(ordering.states) == list(range(n))
    factors = Factors(system, ordering, lambda: None)
    assert factors.entries <= ordering.entries
    right = np.random.default_rng(0).random(n)
    assert matrix @ factors(right) == pytest.approx(right)


def test_factors_outgrow_a_wrong_forecast_and_keep_their_digits_with_a_tiny_leak():
    system, _ = system_of(garnet(200), leak=1e-30)
    factors = Factors(system, nested_dissection(system)._replace(entries=0), lambda: None)
    assert factors(np.ones(200)) == pytest.approx(1e30, rel=1e-13)


def test_a_dissection_knows_a_random_graph_from_a_room_and_a_tree():
    assert nested_dissection(system_of(garnet(20_000))[0]).operations == np.inf
    assert nested_dissection(system_of(room(45))[0]).operations < 1e7
    assert nested_dissection(system_of(tree(5000))[0]).operations < 1e5


def test_the_time_limit_ends_a_factorisation_and_leaves_nothing_running(monkeypatch):
    """The deadline passes with the first part of the first factorisation."""
    eliminate, ends, threads = elimination._eliminate, [], threading.active_count()

    def watched(*arguments):
        ends.append(eliminate(*arguments))
        return ends[-1] // 2

    monkeypatch.setattr(elimination, "_eliminate", watched)
    monkeypatch.setattr(uo.Request, "time_left", lambda _: 0.0 if ends else 1e6)
    plan = uo.solve(problem := ring(2600))
    assert (len(ends), threading.active_count()) == (1, threads)
    assert plan.reason == "the time limit was reached"
    assert uo.verify(problem, plan).ok


def test_a_span_bound_that_does_not_bind_stops_no_state():
    problem = ring(34, 172).replace(transition_radius=0.01, support="nominal")
    plan = uo.solve(problem, "evi", "robust")
    assert plan.status == "optimal"
    assert plan.stats["newton_steps"] < 20


def test_optimistic_rows_wait_for_the_answer_of_the_stopping_player():
    wide = room(32, toll=0.01).replace(transition_radius=0.3, support="nominal")
    assert certified(wide.replace(span_bound=0.146842)).stats["newton_steps"] < 250


@pytest.mark.slow
def test_rows_of_very_different_rounding_do_not_stall_the_krylov_method():
    one_action = blocks(10_000, 1e-9).replace(available=np.tile([True, False, False], (10_000, 1)))
    with pytest.warns(uo.InputNotice, match="rounding"):
        plan = uo.solve(one_action, "evi", tolerance=1e-10)
    assert plan.upper_bound - plan.lower_bound < 1e-6
    assert plan.stats["factorisations"] == 0
