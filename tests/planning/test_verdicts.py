"""A verdict means proved: anyone's claim is confirmed with a proof, refuted, or left open."""

import math
import warnings
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from problems import BACKENDS, small_problems

import uccrl_opt as uo
from uccrl_opt import lab, verifier
from uccrl_opt.generators.closed_forms import closed_forms
from uccrl_opt.lab.families import garnet
from uccrl_solvers.branch import BranchBackend

FILES = Path(__file__).with_name("files")
BELOW = closed_forms()["strict lies below relaxed"].problem  # strict is 1/4, relaxed 5/8
UNSATISFIABLE = lab.encode(lab.Formula(2, [[1, 2], [1, -2], [-1, 2], [-1, -2]]))
SATISFIABLE = lab.encode(lab.Formula(2, [[1, 2], [1, -2], [-1, 2]]))
NOTHING = {"gain": None, "lower_bound": -math.inf, "bias": None, "policy": None}
FLOATS_ONLY = {"exact": None, "exact_bias": None}

both = pytest.mark.parametrize("exact", [False, True])


def on_a_searchs_word(problem, **changes):
    """The plan as a solver without proofs would state it."""
    plan = uo.solve(problem, formulation="strict")
    return replace(plan, **({"basis": "branch and bound", "proof": None} | FLOATS_ONLY | changes))


@pytest.mark.parametrize("problem", [BELOW, UNSATISFIABLE])
def test_with_no_backend_named_strict_is_decided_with_a_proof(problem):
    plan = uo.solve(problem, formulation="strict")
    assert (plan.status in ("optimal", "infeasible"), plan.basis) == (True, "proof")
    assert verifier.verify(problem, plan, exact=True).ok


@pytest.mark.parametrize("backend", ["highs", "cvxpy", "enumerate"])
def test_a_searchs_claim_gets_its_proof_and_the_plan_says_from_whom(backend):
    plan = uo.solve(BELOW, backend, "strict")
    assert (plan.status, plan.basis, plan.backend) == ("optimal", "proof", backend)
    assert ("branch", "the proof") in plan.contributions
    assert all(each.part != "the solution" for each in plan.contributions)
    assert 0 < plan.proof_seconds < plan.stats["seconds"]
    assert verifier.verify(BELOW, plan, exact=True).ok


@pytest.mark.parametrize(("problem", "status"), [(BELOW, "feasible"), (UNSATISFIABLE, "unknown")])
def test_without_a_proof_the_plan_is_open_and_keeps_the_claim(problem, status, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("uccrl_opt.planning.solve.SEARCH_SECONDS", 0.0)
        plan = uo.solve(problem, "highs", "strict")
    assert (plan.status, plan.basis, plan.refuted) == (status, "certificate", "")
    assert plan.claim.infeasible == (problem is UNSATISFIABLE)
    assert "which is unproved" in plan.reason
    proved = uo.prove(problem, plan)
    assert (proved.basis, proved.backend, proved.claim) == ("proof", "highs", None)
    assert uo.prove(problem, proved) is proved


@both
@pytest.mark.parametrize("problem", [BELOW, UNSATISFIABLE])
def test_verify_looks_for_a_missing_proof(problem, exact):
    plan = on_a_searchs_word(problem)
    verdict = uo.verify(problem, plan, exact=exact)
    assert (verdict.ok, verdict.searched) == (True, True)
    for unaided in (uo.verify(problem, plan, time_limit=0), verifier.verify(problem, plan)):
        assert (unaided.ok, unaided.failures) == (False, ())
        assert "rests on branch and bound" in unaided.unchecked[-1]


def test_bounds_a_little_wider_than_the_tolerance_are_narrowed_by_the_search():
    plan = uo.solve(BELOW, formulation="strict")
    wider = replace(plan, upper_bound=plan.gain + 2e-8)
    assert "bounds are 2e-08 apart" in verifier.verify(BELOW, wider).unchecked[0]
    assert uo.verify(BELOW, wider).gap <= 1.0001e-8
    poorer = replace(plan, gain=plan.gain - 3e-8, lower_bound=plan.gain - 3e-8)
    assert uo.verify(BELOW, poorer).failures


def test_a_plug_ins_bias_does_not_hide_a_better_start():
    problem = uo.PlanningProblem(np.eye(2)[:, None], [[0.25], [1]])
    with pytest.warns(uo.InputNotice, match="depends on the start"):
        assert uo.solve(problem, lambda problem: [0, 0]).other_starts


def test_a_false_claim_of_infeasibility_is_not_ok_with_or_without_a_search():
    forged = on_a_searchs_word(SATISFIABLE, status="infeasible", **NOTHING)
    assert (
        "it says that the problem is infeasible, but" in uo.verify(SATISFIABLE, forged).failures[0]
    )
    assert not uo.verify(SATISFIABLE, forged, time_limit=1e-9)


@both
@pytest.mark.parametrize(
    ("model", "plan", "failure"),
    [
        ("pen2", "pen2_opt", "the bounds are 1 apart"),
        ("pen", "pen_strict", "D h ≤ g + h fails in state 1"),
        ("leak", "leak_opt", "D h ≤ g + h fails in state 1"),
    ],
)
def test_neither_a_penalty_nor_slack_excuses_a_false_plan(model, plan, failure, exact):
    problem, forged = uo.load(FILES / f"{model}.json"), uo.load_plan(FILES / f"{plan}.json")
    assert failure in uo.verify(problem, forged, exact=exact).failures[0]


@pytest.mark.slow
@pytest.mark.parametrize("backend", [None, *BACKENDS])
def test_the_true_answers_behind_those_plans(backend):
    assert uo.solve(uo.load(FILES / "pen2.json"), backend).gain == pytest.approx(1, abs=1e-8)
    for name in ("pen", "leak"):
        assert uo.solve(uo.load(FILES / f"{name}.json"), backend, "strict").status == "infeasible"
    assert uo.verify(uo.load(FILES / "leak.json"), uo.load_plan(FILES / "leak_inf.json"))


@pytest.mark.slow
@pytest.mark.parametrize("backend", [None, *BACKENDS])
@pytest.mark.parametrize(("bound", "gain"), [(2.249999999, "0.1249999995"), (2.25, "0.5")])
def test_no_plan_excludes_the_optimum_at_a_jump(backend, bound, gain):
    problem = uo.load(FILES / "jump.json", span_bound=bound)
    plan = uo.solve(problem, backend, "strict")
    assert plan.lower_bound <= Fraction(gain) <= plan.upper_bound
    assert (plan.status == "optimal" or backend == "evi") and not plan.refuted  # noqa: PT018
    assert verifier.verify(problem, plan, exact=True).ok


@pytest.mark.slow
@pytest.mark.parametrize("backend", [None, "evi", "highs", "cvxpy", "branch"])
def test_where_floats_give_out_fractions_take_over(backend):
    problem = uo.load(FILES / "two_wells.csv")
    plan = uo.solve(problem, backend)
    assert (plan.status, plan.gain) == ("optimal", pytest.approx(0.9995, abs=1e-12))
    assert "exact" in (plan.backend, *(each.backend for each in plan.contributions))
    assert uo.verify(problem, plan)


def test_a_plan_stored_at_a_penaltys_scale_opens_and_is_judged_as_any_other():
    rows = [[[0.7, 0.3, 0], [1, 0, 0]], [[0, 0.6, 0.4], [1, 0, 0]], [[0, 0, 1], [1, 0, 0]]]
    problem = uo.PlanningProblem(rows, [[10, -1e15], [8, 5], [2, -2]])
    assert uo.verify(problem, uo.load_plan(FILES / "coarse_plan_v1.json")).failures


@pytest.mark.slow
@both
def test_a_large_equation_is_shown_solvable_by_an_enclosure(exact, tmp_path):
    problem = garnet(300, 3, 5).replace(span_bound=10)
    uo.save(uo.solve(problem, formulation="strict"), tmp_path / "plan.json")
    plan = uo.load_plan(tmp_path / "plan.json")
    assert (plan.status, plan.exact_bias) == ("optimal", None)
    assert verifier.verify(problem, plan, exact=exact).ok
    low, high = plan.enclosure
    narrow = problem.replace(span_bound=high.max() - low.min() - 1e-12)
    assert not verifier.verify(narrow, plan, exact=exact).ok
    for forged in (None, (high, low), (low, low), (low, (low + high) / 2), (low - 1, high + 1)):
        assert not verifier.verify(problem, replace(plan, enclosure=forged), exact=exact).ok


def test_what_a_plan_says_of_other_starts_is_checked():
    problem = uo.PlanningProblem(np.eye(2)[:, None], [[0.25], [1]])
    with pytest.warns(uo.InputNotice, match="depends on the start"):
        plan = uo.solve(problem)
    assert plan.other_starts.best_gain == pytest.approx(1)
    assert uo.verify(problem, plan)
    forged = replace(plan, other_starts=plan.other_starts._replace(best_gain=1.5))
    assert "better_start_gain is 1.5, but" in uo.verify(problem, forged).failures[0]


def test_a_policy_that_is_said_to_be_best_from_every_start_must_be():
    fork = uo.PlanningProblem(np.eye(3)[[[1, 2], [1, 1], [2, 2]]], [[0, 0], [0.25] * 2, [0.75] * 2])
    with pytest.warns(uo.InputNotice, match="optimal from every start"):
        plan = uo.solve(fork)
    assert uo.verify(fork, plan)
    poor = replace(plan, policy=np.zeros(3, int), bias=np.array([0, 0.25, 0]))
    assert "from state 0 it is not" in uo.verify(fork, poor).failures[0]


@pytest.mark.slow
def test_a_jump_is_found_again():
    problem = uo.load(FILES / "jump.json", span_bound=2.249999999)
    with pytest.warns(uo.InputNotice, match="jumps at H = 9/4"):
        plan = uo.solve(problem, formulation="strict")
    assert uo.verify(problem, plan)
    assert uo.verify(problem, replace(plan, jump=Fraction(7))).failures
    assert not uo.verify(problem, replace(uo.solve(problem), jump=plan.jump))
    far = problem.replace(span_bound=2.1)
    assert not uo.verify(far, replace(uo.solve(far, formulation="strict"), jump=plan.jump))


def satisfiable_by_search():
    """Its strict optimum takes branching to find, and jumps at the given span bound."""
    rng = np.random.default_rng(0)
    clauses = (rng.permuted(np.tile(np.arange(1, 7), (24, 1)), axis=1)[:, :3]).tolist()
    signed = [[v * int(rng.choice([-1, 1])) for v in clause] for clause in clauses]
    problem = lab.encode(lab.Formula(6, signed), "gain")
    with pytest.warns(uo.InputNotice, match="jumps at H = 1/2"):
        plan = uo.solve(problem, formulation="strict")
    assert (plan.gain, plan.stats["nodes"] > 0) == (0.5, True)
    return problem, plan


@pytest.mark.slow
def test_checking_a_jump_does_not_solve_the_problem_again(monkeypatch):
    problem, plan = satisfiable_by_search()
    solve, spans = BranchBackend.solve, []

    def spy(backend, problem, request):
        spans.append(problem.span_bound)
        return solve(backend, problem, request)

    monkeypatch.setattr(BranchBackend, "solve", spy)
    assert uo.verify(problem, plan, exact=True).ok
    assert problem.span_bound not in spans


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the strict optimum jumps")
@pytest.mark.parametrize("backend", [None, "branch"])
def test_an_optimal_warm_start_spares_the_search_for_one(backend):
    problem, plan = satisfiable_by_search()
    again = uo.solve(problem, backend, "strict", warm_start=plan)
    assert (again.status, again.gain, again.stats.get("nodes", 0)) == ("optimal", 0.5, 0)


def test_with_no_backend_named_only_the_time_limit_is_blamed():
    assert (
        uo.solve(BELOW, formulation="strict", time_limit=0).reason == "the time limit was reached"
    )


def test_an_exact_answer_that_the_time_limit_cuts_off_is_mentioned():
    with pytest.warns(uo.InputNotice, match="no exact answer"):
        assert uo.solve(PENALISED, exact=True, time_limit=0).exact is None


def test_without_time_the_plan_comes_back_as_it_was():
    plan = on_a_searchs_word(BELOW)
    with pytest.warns(uo.InputNotice, match="neither proved nor refuted"):
        assert uo.prove(BELOW, plan, time_limit=0) is plan


@pytest.mark.parametrize(
    "forged",
    [
        {"status": "infeasible", **NOTHING},
        {"gain": 0.2, "lower_bound": 0.2, "upper_bound": 0.2, "bias": np.array([0.4, 0, 1.2])},
        {"gain": 0.5, "lower_bound": 0.5, "upper_bound": 0.5},
    ],
)
def test_a_false_claim_is_refuted_with_the_solution(forged):
    plan = on_a_searchs_word(BELOW, **forged)
    assert uo.verify(BELOW, plan).failures
    with pytest.warns(uo.InputNotice, match="is refuted"):
        found = uo.prove(BELOW, plan)
    assert found.refuted
    assert found.gain == pytest.approx(0.25, abs=1e-8)
    assert verifier.verify(BELOW, found, exact=True).ok


@pytest.mark.slow
@given(small_problems(max_states=3))
def test_no_true_claim_is_refuted_or_left_open(problem):
    plan = uo.solve(problem, "enumerate", "strict")
    assert (plan.status in ("optimal", "infeasible"), plan.claim) == (True, None)
    assert verifier.verify(problem, plan, exact=True).ok


@pytest.mark.parametrize(
    ("problem", "answer", "status"),
    [
        (BELOW, 0.25, "optimal"),
        (BELOW, [0.5, 0, 1.25], "optimal"),
        (BELOW, 0.3, None),
        (BELOW, [0.4, 0, 1.2], None),
        (BELOW, uo.Answer(infeasible=True), None),
        (UNSATISFIABLE, uo.Answer(infeasible=True), "infeasible"),
        (UNSATISFIABLE, 0.5, None),
    ],
)
def test_a_plug_ins_claim_is_never_left_unchecked(problem, answer, status):
    plan = uo.solve(problem, lambda problem, request: answer, "strict")
    assert verifier.verify(problem, plan, exact=True).ok
    assert bool(plan.claim) == bool(plan.refuted) == (status is None)
    assert plan.status == status or (status is None and plan.status in ("feasible", "unknown"))


PENALISED = uo.PlanningProblem([[[1], [1], [1]]], [[0.5, 0.1, -1e9]])


def test_a_gap_that_only_a_penalty_excuses_is_not_proved_optimal():
    poor = replace(uo.solve(PENALISED), gain=0.1, lower_bound=0.1, policy=np.array([1]))
    with pytest.warns(uo.InputNotice, match="gives the gain 0.1, but the optimum is 0.5"):
        assert uo.prove(PENALISED, poor).refuted


def test_a_penalty_earns_a_wrong_gain_no_solution():
    plan = uo.solve(PENALISED, lambda problem: 7.0)
    assert plan.status == "unknown"
    assert "gives the gain 7, but the optimum is" in plan.refuted


def test_a_loose_lower_bound_buys_no_margin():
    trap = uo.PlanningProblem([[[1, 0], [0, 1]], [[1, 0], [1, 0]]], [[0.5, 0], [-1e12, -1e12]])
    forged = {"status": "feasible", "lower_bound": -1e12, "gain": 0.9, "upper_bound": 0.9}
    assert not uo.verify(trap, replace(uo.solve(trap), **forged)).ok


def test_a_finer_tolerance_does_not_refute_a_checked_solution():
    plan = uo.solve(BELOW, "branch", "strict")
    with warnings.catch_warnings(action="ignore"):  # it may stay undecided
        assert not uo.prove(BELOW, plan, 1, tolerance=1e-12).refuted


def test_bare_vectors_that_stay_unproved_are_not_said_to_claim_a_gain():
    problem = uo.PlanningProblem([[[0.5, 0.5]], [[0.5, 0.5]]], [[0], [1]])
    plan = uo.solve(problem, lambda problem: [0, 1 + 1e-7], time_limit=0)
    assert plan.status == "feasible"
    assert plan.claim.gain is None
    assert plan.lower_bound < 0.5 < plan.upper_bound
