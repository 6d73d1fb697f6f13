"""Proofs for supports, boxes and KL balls: no row is undervalued, and no forgery passes."""

import math
from dataclasses import replace
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from plausible import awkward
from proved_sets import KINDS, optima, proved_with

import uccrl_opt as uo
from uccrl_opt.model.proof import Line, pack, unpack
from uccrl_opt.model.sets import SET_NAMES
from uccrl_opt.verifier.checker import Ranges
from uccrl_opt.verifier.exact import exact_model
from uccrl_opt.verifier.exact_kl import LOG_BITS, log_below
from uccrl_opt.verifier.sets import maxima

ONE = 2**60
NOTHING = {"gain": None, "bias": None, "policy": None, "lower_bound": -math.inf}


def sets_at(problem, y):
    """Each pair's set, with the bracket on max p·y that floats give."""
    found = maxima(problem).in_floats(y)
    ends = y[problem.pairs.state] + found.low, y[problem.pairs.state] + found.high
    for rows, low, high in zip(exact_model(problem).sets, *ends, strict=True):
        yield rows, Fraction(low) * ONE - 1024, Fraction(high) * ONE + 1024


def vectors(n, rng):
    """On the checker's grid: spread out, tied, and nearly tied."""
    return rng.random(n), rng.integers(3, size=n) / 2, 0.5 + rng.integers(99, size=n) * 2.0**-40


@pytest.mark.slow
@pytest.mark.parametrize("name", SET_NAMES)
def test_a_rows_value_is_never_too_low_and_hardly_too_high(name):
    for index in range(36):
        problem, rng = awkward(name, index), np.random.default_rng(index)
        if name == "kl" and index % 2:
            factor = rng.choice([1e-300, 1e-25, 1e-12, 300, 1e200])
            problem = problem.replace(transition_radius=problem.transition_radius * factor)
        for y in vectors(problem.n_states, rng):
            h = [int(value * ONE) for value in y]
            for rows, low, high in sets_at(problem, y):
                assert rows.reaches(h, max(h), math.floor(low)), index
                assert not rows.reaches(h, max(h), math.ceil(high) + ONE // 10**14), index


@pytest.mark.slow
@pytest.mark.parametrize("name", SET_NAMES)
def test_no_hints_however_wild_give_too_low_a_height(name):
    for index in range(36):
        problem, rng = awkward(name, index), np.random.default_rng(index)
        states = range(problem.n_states)
        for y in vectors(problem.n_states, rng):
            h = [int(value * ONE) for value in y]
            for (rows, low, _), width in product(sets_at(problem, y), (0, 1e-3, 1)):
                ends = [[s * each + int(rng.random() * width * ONE) for each in h] for s in (1, -1)]
                known = {
                    (i, j) for i in states for j in states if h[i] >= h[j] and rng.random() < 0.7
                }
                slopes = {j: int(rng.integers(-(2**50), 2**52)) for j in rows.successors}
                hints = rng.integers(-1, len(states) + 1, 2).tolist()
                if rng.random() < 0.3:
                    hints[0] = int(rng.normal() * ONE)
                if rows.hints == 3:
                    hints[1] = int(rng.normal() * ONE * rng.choice([0, 0.1, 1]))
                    hints.append(int(rng.normal() * 2.0 ** rng.choice([-9, 10, 28, 30, 60])))
                height = rows.height(Ranges(*ends, max(h), known), slopes, hints, 2**52)
                plane = sum(slope * h[j] for j, slope in slopes.items())
                assert height >= (low * 2**52 - plane) * rows.total, index


def test_the_logarithm_is_rounded_down():
    rng = np.random.default_rng(0)
    numbers = [1, 2, 3, 2**60 - 1, 2**60, 2**60 + 1, 10**300, *rng.integers(1, 2**62, 15).tolist()]
    with localcontext(prec=70):
        for above, below in product(numbers, repeat=2):
            true = (Decimal(above) / below).ln() * 2**LOG_BITS
            assert 0 < true - log_below(above, below) < 2**20


def false_claims(plan):
    lower = replace(plan, status=uo.Status.UNKNOWN, upper_bound=plan.gain - 1e-7, **NOTHING)
    return lower, replace(plan, status=uo.Status.INFEASIBLE, **NOTHING)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_no_whole_borrowed_or_damaged_proof_proves_a_false_claim(kind):
    (problem, plan), rng = optima(kind)[0], np.random.default_rng(0)
    content, proofs = unpack(plan.proof), [lender.proof for _, lender in proved_with(kind)]
    for trial in range(24):
        words = np.array(content.words)
        at = rng.integers(len(words), size=3)
        if trial % 3:
            words[at] = rng.choice([0, 1, -1, 2**62, *(words[at] // 2), *-words[at]], 3)
        else:
            words = np.insert(words, at[0], [Line.LEAF, rng.integers(-1, 20)])
        proofs.append(pack(content._replace(words=words)))
    for proof, claim in product(proofs, false_claims(plan)):
        assert not uo.verify(problem, replace(claim, proof=proof))


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_proof_fails_for_slightly_larger_sets(kind):
    problem, plan = optima(kind)[0]
    if problem.transition_bounds is None:
        wider = problem.replace(transition_radius=problem.transition_radius * 1.001)
    else:
        low, high = problem.transition_bounds
        wider = problem.replace(transition_bounds=(low * 0.999, high * 1.001))
    assert uo.solve(wider, "branch", "strict").gain > plan.upper_bound
    assert "of the proof fails" in uo.verify(wider, plan).failures[0]
