"""The pass in floats takes the search's proofs, and nothing that the checker refuses."""

import math
from fractions import Fraction

import numpy as np
import pytest
from problems import proved
from proved_sets import KINDS, proved_with

import uccrl_opt as uo
from uccrl_opt.model.proof import Content, Line, unpack
from uccrl_opt.planning.bundles import _lines
from uccrl_opt.verifier import checker, exact, float_proofs

pytestmark = pytest.mark.slow
POLYTOPES = ["l1", *(kind for kind in KINDS if "kl" not in kind)]


def plans(kind):
    return proved(8, 12) if kind == "l1" else proved_with(kind)


class Judges:
    """Both ways to check other words in place of a plan's proof."""

    def __init__(self, problem, plan):
        bound = -math.inf if plan.status == "infeasible" else plan.upper_bound
        witnesses = plan.upper_witness, plan.floor_witness
        claim, found = exact.bound_claim("strict", bound, *witnesses, plan.proof), []
        checker.check_upper_bound(exact.exact_model(problem), claim, found.append)
        [self.proof], self.words = found, np.array(claim.proof.words)
        self.root = self.proof.node
        lines = list(_lines(self.proof.problem, self.words.tolist()))
        self.starts = np.cumsum([0, *map(len, lines)])[:-1]

    def in_floats(self, words):
        self.proof.node = self.root.copy()
        return float_proofs.passes(self.proof, words, lambda: False)

    def exactly(self, words):
        self.proof.node = self.root.copy()
        self.proof.proof = self.proof.proof._replace(words=words.tolist())
        try:
            self.proof.check()
        except checker.Unproved:
            return False
        return True

    def with_word(self, at, word):
        words = self.words.copy()
        words[at] = word
        return words


@pytest.mark.parametrize("kind", POLYTOPES)
def test_the_searchs_proofs_pass(kind):
    for problem, plan in plans(kind):
        judges = Judges(problem, plan)
        assert judges.in_floats(judges.words)


@pytest.mark.parametrize("kind", POLYTOPES)
def test_the_checker_accepts_whatever_damage_passes(kind):
    rng, outcomes = np.random.default_rng(0), set()
    for problem, plan in plans(kind)[:4]:
        judges = Judges(problem, plan)
        for trial in range(150):
            at = rng.integers(len(judges.words))
            word = judges.words[at]
            others = [0, -1, 2**62, -(2**63), word // 2, -word, word + 1, rng.integers(-2, 20)]
            words = [
                judges.words[:at],
                np.delete(judges.words, slice(at, at + rng.integers(1, 5))),
                np.insert(judges.words, rng.choice(judges.starts), rng.integers(9, size=3)),
                judges.with_word(at, rng.choice(others)),
            ][min(trial % 8, 3)]
            outcomes.add(passed := judges.in_floats(words))
            assert not passed or judges.exactly(words)
    assert outcomes == {False, True}


@pytest.mark.parametrize("kind", POLYTOPES)
def test_the_tightest_bound_that_passes_holds_and_is_nearly_the_tightest(kind):
    rng, seen = np.random.default_rng(1), set()
    for problem, plan in plans(kind)[:4]:
        judges = Judges(problem, plan)
        steps = judges.starts[np.isin(judges.words[judges.starts], [Line.STEP, Line.SQUEEZE])]
        for start in rng.permutation(steps)[:10]:
            fails, holds = -1.0, judges.words[start + 2] / 2**60
            for _ in range(56):
                middle = (fails + holds) / 2
                if judges.in_floats(judges.with_word(start + 2, int(middle * 2**60))):
                    holds = middle
                else:
                    fails = middle
            assert judges.exactly(judges.with_word(start + 2, int(holds * 2**60)))
            if holds > -0.99:
                assert not judges.exactly(judges.with_word(start + 2, int((holds - 1e-9) * 2**60)))
                seen.add(judges.words[start])
    assert seen == {Line.STEP, Line.SQUEEZE}


def test_a_variable_that_has_two_slopes_counts_once():
    """The claim is false, but a slope on the gain that lowered the height twice would prove it."""
    problem = uo.PlanningProblem([np.eye(3)[:1]] * 3, [[0.75]] * 3, span_bound=1)
    words = np.array([Line.SUM, 1, 0, 1, 3, 0, 2**52, 3, 0, 3, 2**52, -1, Line.LEAF, -1])
    gains = Fraction(5, 8), Fraction(3, 4)
    proof = checker.Proof(exact.exact_model(problem), Content(words, -60), *gains, None)
    assert not float_proofs.passes(proof, words, lambda: False)


def test_only_a_long_proof_is_tried_in_floats_and_only_if_floats_may_be_used(monkeypatch):
    (problem, plan), calls, passes = proved(8, 12)[0], [], float_proofs.passes
    monkeypatch.setattr(float_proofs, "passes", lambda *given: calls.append(1) or passes(*given))
    assert (uo.verify(problem, plan).ok, calls) == (True, [])
    monkeypatch.setattr(exact, "_LONG", len(unpack(plan.proof).words))
    assert (uo.verify(problem, plan, exact=True).ok, calls) == (True, [])
    assert (uo.verify(problem, plan).ok, calls) == (True, [1])


def test_a_long_proof_that_fails_gets_the_checkers_message(monkeypatch):
    monkeypatch.setattr(exact, "_LONG", 0)
    problem, plan = next(both for both in proved(8, 12) if both[1].status == "optimal")
    fault = exact.proof_fault(problem, plan.proof, plan.gain - 1e-6, plan.upper_witness, None)
    assert "of the proof fails" in fault


def test_a_pass_that_is_late_proves_nothing():
    judges = Judges(*proved(8, 12)[0])
    assert not float_proofs.passes(judges.proof, judges.words, lambda: True)
