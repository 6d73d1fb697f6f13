"""The `branch` backend: what it decides, it proves."""

import math
import signal
import threading
import time
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from problems import binding_garnet, optimum, proved

import uccrl_opt as uo
from uccrl_opt import lab
from uccrl_opt.environments import make
from uccrl_opt.generators.awkward import FAMILIES, draw
from uccrl_opt.model.proof import unpack
from uccrl_opt.planning.certify import certify
from uccrl_solvers.branch import BranchBackend, nodes, search, transcript, workers
from uccrl_solvers.branch.constraints import constraints_of
from uccrl_solvers.branch.incumbent import Incumbent
from uccrl_solvers.branch.scouting import Scout
from uccrl_solvers.branch.sets import ball
from uccrl_solvers.common.linear_program import LinearProgram
from uccrl_solvers.programs.local_search import step_inside


def optima(states=8):
    return [(problem, plan) for problem, plan in proved(states, 12) if plan.status == "optimal"]


def assert_proved(problem, plan):
    assert uo.verify(problem, plan, exact=True) == uo.Verdict()


@pytest.mark.slow
def test_the_milp_agrees_with_each_proof():
    assert {plan.status for _, plan in proved(8, 12)} == {"optimal", "infeasible"}
    for problem, plan in proved(8, 12):
        assert_proved(problem, plan)
        assert optimum(plan) == pytest.approx(optimum(uo.solve(problem, "highs", "strict")), 1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_highs_agrees_on_awkward_problems(family):
    for index in range(8):
        problem = draw(family, 5, index, uo.Abilities(formulations=("strict",)))
        plan, other = (uo.solve(problem, name, "strict") for name in ("branch", "highs"))
        assert_proved(problem, plan)
        if other.status in ("optimal", "infeasible"):
            assert optimum(plan) == pytest.approx(optimum(other), abs=2e-8 * problem.reward_scale)


@pytest.mark.parametrize("unit", [1e-150, 1e-7, 3e9, 1e90])
def test_units_do_not_matter(unit):
    problem, plan = optima()[0]
    problem = problem.replace(
        rewards=problem.rewards * unit,
        reward_radius=problem.reward_radius * unit,
        span_bound=problem.span_bound * unit,
    )
    scaled = uo.solve(problem, "branch", "strict")
    assert_proved(problem, scaled)
    assert (scaled.basis, optimum(scaled) / unit) == ("proof", pytest.approx(plan.gain, 1e-7))


def test_nor_do_penalised_masked_or_worthless_untried_actions():
    problem, plan = optima()[0]
    rows = problem.transitions.toarray().reshape(8, 2, 8)
    wider = uo.PlanningProblem(
        np.concatenate([rows, rows[::-1], 0 * rows[:, :1]], axis=1),
        np.column_stack([problem.rewards, np.tile([-1e15, 9.0, -5.0], (8, 1))]),
        reward_radius=0.03,
        transition_radius=np.tile([0.2, 0.2, 0.2, 0.2, 2], (8, 1)),
        available=np.tile([True, True, True, False, True], (8, 1)),
        span_bound=problem.span_bound,
    )
    found = uo.solve(wider, "branch", "strict")
    assert_proved(wider, found)
    assert (found.basis, optimum(found)) == ("proof", pytest.approx(plan.gain, 1e-7))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "gain"), [("feasibility", -math.inf), ("history", -math.inf), ("gain", 3 / 8)]
)
def test_an_unsatisfiable_formula_gets_a_proof(variant, gain):
    problem = lab.encode(lab.Formula(2, [[1, 2], [1, -2], [-1, 2], [-1, -2]]), variant)
    plan = uo.solve(problem, "branch", "strict", time_limit=100)
    assert_proved(problem, plan)
    assert (plan.basis, optimum(plan)) == ("proof", pytest.approx(gain))


@pytest.mark.slow
def test_long_rows_get_planes_that_decide_a_nearly_feasible_episode():
    """With a pivot in every plane, thousands of splits leave it open."""
    span = make("weir").unwrapped.span_bound / 4
    problem = lab.families.episodes("weir", 10**6, radii="tight", span_bound=span, seed=2)[54]
    plan = uo.solve(problem, "branch", "strict", time_limit=300)
    assert_proved(problem, plan)
    assert (plan.status, 10 < plan.stats["nodes"] < 1000) == ("infeasible", True)


def test_above_proves_a_bound_or_finds_a_solution_that_breaks_it():
    problem, plan = optima()[0]
    bound = plan.gain + 1e-5
    held = uo.solve(problem, BranchBackend(above=bound), "strict")
    assert_proved(problem, held)
    assert (held.basis, held.upper_bound <= bound) == ("proof", True)
    broken = uo.solve(problem, BranchBackend(above=plan.gain - 1e-5), "strict")
    assert optimum(broken) == pytest.approx(plan.gain, 1e-7)


@pytest.mark.slow
def test_a_search_that_is_stopped_anywhere_keeps_true_bounds(monkeypatch):
    left, endings, problems = [], set(), optima()
    monkeypatch.setattr(uo.Request, "time_left", lambda _: left.pop() if left else 0.0)
    for (problem, plan), looks in product(problems, (0, 10, 25, 35, 50, 1000)):
        left[:] = [1e6] * looks
        stopped = uo.solve(problem, "branch", "strict")
        assert_proved(problem, stopped)
        assert stopped.lower_bound - 1e-8 <= plan.gain <= stopped.upper_bound
        assert stopped.status == "optimal" or stopped.reason == "the time limit was reached"
        endings.add((stopped.status, stopped.basis))
    assert {("unknown", "certificate"), ("feasible", "proof"), ("optimal", "proof")} <= endings


def test_past_the_size_limit_the_plan_keeps_its_solution_and_stays_open(monkeypatch):
    problem, plan = optima()[0]
    monkeypatch.setattr(transcript, "_MOST_WORDS", 8)
    bare = uo.solve(problem, "branch", "strict")
    assert (bare.status, bare.proof, bare.gain) == ("feasible", None, plan.gain)
    assert "its proof would take more than" in bare.reason


@pytest.mark.slow
def test_the_more_of_a_search_is_kept_the_lower_the_bound_that_it_proves(monkeypatch):
    problem = binding_garnet(60, 4)
    whole, bounds = uo.solve(problem, "branch", "strict"), []
    for share in (0.2, 0.5, 0.8):
        monkeypatch.setattr(transcript, "_MOST_WORDS", share * len(unpack(whole.proof).words))
        plan = uo.solve(problem, "branch", "strict")
        assert_proved(problem, plan)
        bounds.append(plan.upper_bound)
    assert uo.solve(problem).gain > bounds[0] > bounds[1] > bounds[2] > whole.upper_bound


@pytest.mark.parametrize("backend", ["branch", None])
def test_a_search_stops_while_there_is_time_to_check_its_proof(backend, monkeypatch):
    problem, whole = max(optima(), key=lambda both: both[1].stats["nodes"])
    monkeypatch.setattr("uccrl_solvers.branch.backend._FLOAT_RATE", 1e-6)
    plan = uo.solve(problem, backend, "strict", time_limit=1000)
    assert_proved(problem, plan)
    assert (plan.reason, plan.backend) == ("the time limit was reached", "branch")
    assert plan.stats["nodes"] < whole.stats["nodes"]
    assert whole.upper_bound < plan.upper_bound < uo.solve(problem).gain


def test_a_backend_is_not_believed_when_its_proof_fails():
    class Hasty(BranchBackend):
        __module__ = BranchBackend.__module__

        def solve(self, problem, request):
            return replace(
                super().solve(problem, request), bias=None, exact_bias=None, infeasible=True
            )

    plan = uo.solve(optima()[0][0], Hasty(), "strict")
    assert (plan.status, plan.basis, plan.proof) == ("unknown", "certificate", None)
    assert "it says infeasible, but the optimum is" in plan.refuted


def test_why_a_proof_was_refused_outlasts_a_later_attempt():
    problem, plan = optima()[0]
    request, vectors = uo.Request.of("strict"), uo.Answer(upper_witness=plan.upper_witness)
    false = replace(vectors, proof=plan.proof, search_bound=plan.gain - 1e-3)
    earlier, later = (certify(problem, request, answer, "branch") for answer in (false, vectors))
    assert "the proof of branch is refused" in later.merged(earlier).refused


def test_progress_brackets_the_optimum():
    problem, plan = optima()[0]
    reports = []
    uo.solve(problem, "branch", "strict", progress=lambda *bounds: reports.append(bounds))
    assert reports[-1][0] == pytest.approx(plan.gain)
    assert all(upper >= plan.gain for _, upper in reports)


def test_ctrl_c_ends_the_search(monkeypatch):
    problem, plan = max(optima(), key=lambda both: both[1].stats["boxes"])
    calls, propagate = [], nodes.propagate

    def interrupted(*arguments):
        calls.append(signal.raise_signal(signal.SIGINT) if len(calls) == 3 else None)
        return propagate(*arguments)

    monkeypatch.setattr(nodes, "propagate", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        uo.solve(problem, "branch", "strict")
    signal.signal(signal.SIGINT, handler)
    assert len(calls) == 3 < plan.stats["boxes"]


def test_threads_change_nothing_in_the_answer_and_leave_nothing_running(monkeypatch):
    problem, _ = max(optima(), key=lambda both: both[1].stats["boxes"])
    monkeypatch.setattr(search, "_SHARED_ENTRIES", 1)
    before, plans, used = threading.enumerate(), [], []
    narrow, pauses = nodes.Narrower.narrow, np.random.default_rng(0)

    def unsteady(*arguments):
        used[-1].add(threading.get_ident())
        time.sleep(pauses.random() / 1000)
        return narrow(*arguments)

    monkeypatch.setattr(nodes.Narrower, "narrow", unsteady)
    for threads in (1, 2, 2):
        monkeypatch.setattr(workers, "_THREADS", threads)
        used.append(set())
        plans.append(uo.solve(problem, "branch", "strict"))
    assert_proved(problem, plans[0])
    assert len({(plan.status, plan.gain, plan.proof) for plan in plans}) == 1
    assert ([*map(len, used)], threading.enumerate()) == ([1, 3, 3], before)  # with the scout


def test_climbs_from_random_points_find_true_solutions_and_no_false_ones():
    for problem, plan in proved(8, 12)[:4]:
        best = Incumbent(problem, uo.Request.of("strict"), plan.upper_bound)
        for _ in range(10):
            best.shake()
        assert (best.gain > -math.inf) == (plan.status == "optimal")
        assert best.gain <= plan.upper_bound


@pytest.mark.parametrize("status", ["optimal", "infeasible"])
def test_local_search_gets_rarer_only_once_there_is_a_solution(status, monkeypatch):
    problem, plan = next(both for both in proved(8, 12) if both[1].status == status)
    best, climbs = Incumbent(problem, uo.Request.of("strict"), plan.upper_bound), []
    best.gain = plan.lower_bound
    monkeypatch.setattr(best, "improve", climbs.append)
    monkeypatch.setattr(best, "shake", lambda: None)
    monkeypatch.setattr(Scout, "_cross", lambda *_: None)
    tree = search.BranchAndBound(best, 0.0, 1.0)
    tree.root.point = np.zeros(18)
    for splits in range(602):
        tree._scout.look(tree.root, splits, 0.0)
    assert len(climbs) == {"optimal": 11, "infeasible": 100}[status]


def test_two_peaks_give_a_higher_one_with_the_best_of_both():
    problem, gains = binding_garnet(60, 4), []
    for seed in range(12):
        best = Incumbent(problem, uo.Request.of("strict"), uo.solve(problem).upper_bound)
        best._random = np.random.default_rng(seed)
        best.improve(uo.solve(problem).bias)
        one, other = best.highest, best.shake()
        before, tree = best.gain, search.BranchAndBound(best, best.goal, best.upper)
        tree._scout._narrower.narrow(tree.root)
        tree._scout._cross(one, other, tree.root.ends[-1])
        gains.append(best.gain - before)
    assert max(gains) > 1e-6


def test_a_search_that_is_short_of_memory_finds_the_same_optimum(monkeypatch):
    problem, plan = max(optima(), key=lambda both: both[1].stats["boxes"])
    monkeypatch.setattr(workers, "_BASES", 0)
    assert optimum(uo.solve(problem, "branch", "strict")) == pytest.approx(plan.gain, 1e-7)


def test_a_simplex_method_that_pauses_goes_on_to_the_same_answer(monkeypatch):
    problem, plan = optima()[0]
    monkeypatch.setattr(nodes, "_CHUNK", 5 * 9**2)
    assert optimum(uo.solve(problem, "branch", "strict")) == pytest.approx(plan.gain, 1e-7)


@pytest.mark.slow
def test_too_wide_a_span_bound_is_left_to_fractions(monkeypatch):
    problem, plan = optima()[0]
    monkeypatch.setattr("uccrl_solvers.branch.backend.SOUND_SPAN", 0.01)
    found = uo.solve(problem, "branch", "strict")
    assert plan.gain <= found.exact.gain <= plan.upper_bound


def test_rewards_that_have_lost_their_digits_leave_the_plan_open():
    problem = optima()[0][0]
    tiny = problem.replace(
        rewards=problem.rewards * 1e-312,
        reward_radius=problem.reward_radius * 1e-312,
        span_bound=problem.span_bound * 1e-312,
    )
    assert "too few digits for a" in uo.solve(tiny, "branch", "strict").reason


@pytest.mark.slow
@pytest.mark.parametrize("offset", [1000, -1e6, 1e8, 1e11])
def test_nor_does_an_offset(offset):
    for problem, plan in proved(8, 12):
        shifted = problem.replace(rewards=problem.rewards + offset)
        found = uo.solve(shifted, "branch", "strict")
        assert_proved(shifted, found)
        assert (found.status, found.exact) == (plan.status, None)
        assert optimum(found) - offset == pytest.approx(
            optimum(plan), abs=1e-7 + 1e-14 * abs(offset)
        )


def test_a_node_whose_ranges_rule_out_its_order_is_closed():
    """The order is the whole sum, and must not be dropped as a term that varies little."""
    problem = uo.PlanningProblem([[[1, 0]], [[0, 1]]], [[0.5], [0.5]], span_bound=1)
    model = constraints_of(problem, ball.rows(problem, 1), 0, 1)
    narrower = nodes.Narrower(((None, model),), np.ones(2), 3, 1.0, uo.Request())
    ends = np.array([0.11, 0.91, 0.6, -0.1, -0.9, -0.4])
    node = nodes.Node(ends, np.ones(4, bool), [], orders=((0, 1),))
    narrower.narrow(node)
    assert node.empty


def test_relaxed_is_answered_too():
    problem = binding_garnet(8, 0)
    plan = uo.solve(problem, "branch")
    assert (plan.backend, plan.gain) == ("branch", uo.solve(problem).gain)


def test_a_solution_gets_room_in_floats_even_if_highs_misses_rows_by_much(monkeypatch):
    """Otherwise fractions take over, which need half a minute at 500 states."""
    (problem, plan), exact = optima()[0], LinearProgram.incumbent
    noise = 3e-9 * np.random.default_rng(0).uniform(-1, 1, 3 * problem.n_states + 1)
    monkeypatch.setattr(LinearProgram, "incumbent", lambda program: exact(program) + noise)
    inside, _ = step_inside(problem, request := uo.Request.of("strict"), plan.bias)
    found = certify(problem, request, uo.Answer(bias=inside), "test")
    assert found.lower == pytest.approx(plan.gain, abs=1e-6)
