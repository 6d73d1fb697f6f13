"""The checker of proofs: nothing makes it accept a false claim."""

import math
import struct
import zlib
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain, product
from pathlib import Path

import numpy as np
import pytest
from problems import binding_garnet, proved
from proved_sets import proved_with

import uccrl_opt as uo
from uccrl_opt.model import proof as packing
from uccrl_opt.model.proof import Content, Line, pack, unpack
from uccrl_opt.verifier import checker
from uccrl_opt.verifier.checker import CORNERS, Proof, Ranges, Unproved
from uccrl_opt.verifier.exact import exact_model, proof_fault

GAP = uo.load(Path(__file__).parents[2] / "examples/models/strict-below-relaxed.json")
NOTHING = {"gain": None, "bias": None, "policy": None, "lower_bound": -math.inf}
SPLIT, CHOOSE, STEP, LEAF, SUM, SQUEEZE, ORDER, EXACT, REWEIGH = Line


def optima():
    return [(problem, plan) for problem, plan in proved(8, 12) if plan.status == "optimal"]


def false_claims(plan):
    """That the optimum is a little lower than it is, and that there is no solution."""
    lower = replace(plan, status=uo.Status.UNKNOWN, upper_bound=plan.gain - 1e-7, **NOTHING)
    return lower, replace(plan, status=uo.Status.INFEASIBLE, **NOTHING)


def fault(words, bound=-0.25):
    """Of a proof for GAP, whose optimum is 0, with bounds in 64ths."""
    plan = replace(uo.solve(GAP, "evi", "strict"), status=uo.Status.UNKNOWN, **NOTHING)
    proof = words if isinstance(words, bytes) else pack(Content(np.array(words), -6))
    plan = replace(plan, basis="proof", upper_bound=bound, proof=proof)
    return "".join(uo.verify(GAP, plan, exact=True).failures)


def test_a_proof_holds_for_its_bound_and_no_lower_one():
    plan = uo.solve(GAP, "branch", "strict")
    assert (plan.basis, fault(plan.proof, plan.upper_bound)) == ("proof", "")
    assert "can be met" in fault(plan.proof, -1e-9)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "ends before every node is closed"),
        ([9], "line 1 of the proof fails: 9 is no kind of line"),
        ([STEP, 0], "line 1 of the proof is cut off"),
        ([STEP, 8, 0, 0], "8 is not between 0 and 7"),
        ([SPLIT, -1, 0], "-1 is not between 0 and 7"),
        ([CHOOSE, 3], "3 is not between 0 and 2"),
        ([SUM, 1, -1, 1, 0, 1], "an order is not known"),
        ([ORDER, 1, 0, SUM, 1, -1, 1, 0, 1], "an order is not known"),
        ([ORDER, 0, 1, SUM, 1, -1, -1, 0, 1], "a multiplier is negative"),
        ([ORDER, 0, 1, SUM, 1, -1, 1, 0, 1, REWEIGH, 1, 9, -1, LEAF, -1], "sum can be met"),
        ([REWEIGH, 1, 1, 1], "the latest sum has other terms"),
        ([REWEIGH, 0, 1, LEAF, -1], "the latest sum can be met"),
        ([LEAF, 6], "there is no constraint 6"),
        ([LEAF, -2], "there is no constraint -2"),
        ([LEAF, -1], "the latest sum can be met"),
        ([SPLIT, 0, 32, LEAF, 1], "line 2 of the proof fails: constraint 1 can be met"),
        ([SUM, 1, 0, -1, 0, -1, LEAF, -1], "a multiplier is negative"),
        ([SUM, 2**62, 0], "line 1 of the proof is cut off"),
        ([SPLIT, 3, -64, LEAF, 0], "ends before every node is closed"),
        ([CHOOSE, 0, LEAF, 0, LEAF, 0], "constraint 0 can be met"),
        ([ORDER, 0, 3], "3 is not between 0 and 2"),
        ([SQUEEZE, -1, 0], "-1 is not between 0 and 5"),
        ([SQUEEZE, 1, -1], "ends before every node is closed"),
        ([SQUEEZE, 1, -1, LEAF, 1], "line 2 of the proof fails: constraint 1 can be met"),
        (b"", "cut off"),
        (b"no zlib", "damaged"),
        (zlib.compress(struct.pack("<qqd", 1, 0, 0)) + b"x", "stray bytes"),
        (zlib.compress(struct.pack("<qqd", 4, 0, 0)), "version is 4"),
        (zlib.compress(struct.pack("<qqd", 2, 0, 0)), "cut off"),
        (zlib.compress(struct.pack("<qqdq", 2, 0, 0, 0) + b"1/0"), "not a fraction"),
        ([EXACT, 0], "0 is not between 0 and -1"),
        (zlib.compress(struct.pack("<qqd", 1, 2**62, 0)), "out of range"),
        (zlib.compress(struct.pack("<qqd", 1, 0, math.nan)), "out of range"),
    ],
)
def test_a_malformed_proof_gets_a_clear_message(words, message):
    assert message in fault(words)


@pytest.mark.slow
def test_so_do_lines_after_the_end_a_missing_proof_and_an_endless_box():
    plan = uo.solve(GAP, "branch", "strict")
    content = unpack(plan.proof)
    longer = pack(content._replace(words=[*content.words, LEAF, 0]))
    assert "more lines follow" in fault(longer, plan.upper_bound)
    problem, plan = proved(8, 12)[0]
    assert "there is none" in uo.verify(problem, replace(plan, proof=None)).failures[-1]
    assert "is bytes, not str" in uo.verify(problem, replace(plan, proof="0")).failures[-1]
    assert "finite span" in uo.verify(problem.replace(span_bound=None), plan).failures[-1]


def test_unpacking_stops_at_the_size_limit(monkeypatch):
    monkeypatch.setattr(packing, "MAX_BYTES", 2**20)
    assert "up to 1 MiB" in fault(zlib.compress(bytes(2**21)))


@pytest.mark.slow
def test_no_damage_proves_a_false_claim():
    rng = np.random.default_rng(0)
    for problem, plan in optima():
        content = unpack(plan.proof)
        for trial in range(16):
            words = np.array(content.words)
            at = rng.integers(len(words), size=rng.integers(1, 4))
            words = [
                words,
                words[: at[0]],
                np.delete(words, slice(at[0], at[0] + 4)),
                np.insert(words, at[0], [LEAF, rng.integers(-1, 20)]),
            ][trial % 4]
            if trial % 4 == 0:
                words[at] = rng.choice([0, 1, -1, 2**62, *(words[at] // 2), *-words[at]], len(at))
            proof = pack(
                Content(words, content.exponent - (trial == 4), content.origin + 0.1 * (trial == 8))
            )
            for claim in false_claims(plan):
                assert not uo.verify(problem, replace(claim, proof=proof))


@pytest.mark.slow
def test_nor_does_any_whole_or_borrowed_proof():
    for problem, plan in optima():
        for _, lender in proved(8, 12):
            for claim in false_claims(plan):
                borrowed = replace(claim, proof=lender.proof, floor_witness=lender.floor_witness)
                assert not uo.verify(problem, borrowed)


def test_the_root_box_comes_from_the_witnesses_not_from_the_claim():
    problem, plan = optima()[0]
    for claim in false_claims(plan):
        forged = replace(claim, proof=pack(Content(np.array([LEAF, 0]), -60)), upper_bound=-9.0)
        assert "constraint 0 can be met" in uo.verify(problem, forged).failures[0]


def walker(problem, words, low):
    # Wider radii make the plan a solution with room to spare.
    model = exact_model(problem.replace(reward_radius=0.0301))
    return Proof(model, Content(words, -40), Fraction(low), Fraction(1), None)


@pytest.mark.slow
@pytest.mark.parametrize("exact", [False, True])
def test_no_sum_or_step_however_wild_loses_a_solution(exact):
    """Line by line, since damage to a whole proof is mostly caught by a later line."""
    rng, steps = np.random.default_rng(1), 0
    for problem, plan in optima():
        point = [Fraction(value) * 2**40 for value in (*plan.bias, plan.gain)]
        proof = walker(problem, [], 0)
        for _ in range(150):
            room = rng.random((2, 9)) * 2.0 ** rng.integers(20, 40)
            bounds = [
                [math.ceil(sign * y) + int(r) for y, r in zip(point, side, strict=True)]
                for sign, side in zip((1, -1), room, strict=True)
            ]
            drawn = rng.integers(8, size=(rng.integers(30), 2)).tolist()
            known = {(i, j) for i, j in drawn if point[i] >= point[j]}
            orders = known, {(j, i) for i, j in known}
            proof.node = proof.node._replace(bounds=bounds, orders=orders)
            constraint = int(rng.integers(24))
            slopes = rng.integers([0, -(2**50)], [9, 2**52], (rng.integers(5), 2)).tolist()
            if exact:
                slopes = [[j, Fraction(slope, 2**52)] for j, slope in slopes]
            pivots = rng.integers(-1, 8, 2 if constraint < 8 else 1).tolist()
            words = [1, constraint, 3, len(slopes), *chain(*slopes), *pivots]
            constant, weights = proof.add_up(*proof.terms(iter(words), proof.node, exact))
            assert constant + sum(w * y for w, y in zip(weights, point, strict=True)) >= 0
            assert proof.viable(constraint)
            with suppress(Unproved):
                bounds[0][constraint % 8] -= 2**38
                proof.refute(constraint)
                steps += 1
    assert steps  # the same constraints do fail on nodes that have left the solution


def test_no_run_of_squeezes_loses_a_solution():
    """Each run lowers every state's bound to about the solution, and some to below it."""
    rng, accepted = np.random.default_rng(2), 0
    for problem, plan in optima():
        words, top = [], (plan.upper_witness + 1 - plan.upper_witness.max()) * 2**40
        proof = walker(problem, words, plan.gain)
        root = proof.node
        for _ in range(100):
            bounds = (top - rng.uniform(-0.5, 1.5) * 2**40 + rng.normal(0, 2**30, 8)).astype(int)
            words[:] = [word for s in range(8) for word in (SQUEEZE, s, int(bounds[s]))]
            words += SPLIT, 0, 0
            proof.node = root.copy()
            with pytest.raises(Unproved, match=r"can be met|ends before") as error:
                proof.check()
            if "ends before" in str(error.value):
                accepted += 1
                assert (bounds >= plan.bias * 2**40).all()
    assert accepted


@pytest.mark.slow
def test_deep_proofs_need_no_recursion():
    """Each split leaves an empty range of gains waiting."""
    plan = uo.solve(GAP, "branch", "strict")
    content = unpack(plan.proof)
    words = [*[SPLIT, 3, 2**62] * 20_000, *content.words, *[LEAF, 0] * 20_000]
    assert fault(pack(content._replace(words=words)), plan.upper_bound) == ""


def test_a_proof_of_version_1_speaks_of_the_floats_themselves():
    """Twice constraint 0 plus constraint 5 is g + 1 + h(0) ≤ h(2), so g ≤ H − 1."""
    words = [SUM, 2, *(0, 2, 2, 0, 2**51, 1, 2**51, -1), *(5, 1, 1, 1, 2**52, -1), LEAF, -1]
    old = zlib.compress(struct.pack(f"<qqd{len(words)}q", 1, -60, 0.0, *words))
    problem, plan = GAP.replace(span_bound=1.15), uo.solve(GAP, "evi", "strict")
    between = (Fraction(1.15) + Fraction(115, 100)) / 2 - 1  # the float is the smaller
    faults = [
        proof_fault(problem, proof, between, plan.upper_witness, None)
        for proof in (old, pack(Content(words, -60)))
    ]
    assert faults == ["", "line 2 of the proof fails: the latest sum can be met"]


def test_a_sum_can_be_weighed_anew_but_only_where_its_terms_hold():
    """Constraint 0 alone proves nothing, but twice it plus constraint 5 is g ≤ 0."""
    weak = [SUM, 2, *(0, 1, 2, 0, 2**51, 1, 2**51, -1), *(5, 0, 1, 1, 2**52, -1)]
    closing = [REWEIGH, 1, 1, 1 + 2**16, LEAF, -1]
    assert "the latest sum can be met" in fault([*weak, LEAF, -1], 0.1)
    assert fault([*weak, *closing], 0.1) == ""
    assert "the latest sum can be met" in fault([*weak, *closing], -0.1)
    assert fault([*weak, SPLIT, 0, 32, *closing, *closing], 0.1) == ""
    assert "has other terms" in fault([SPLIT, 0, 32, *weak, *closing, *closing], 0.1)


def test_a_word_moves_four_multipliers_either_way_but_none_below_zero():
    steps = [-(2**15), 2**15 - 1, -1, 3, -7]
    words = [sum(step << 16 * k for k, step in enumerate(steps[at:][:4])) for at in (0, 4)]
    moved = checker._moved([10**6, 5, 5, 0, 69], iter([2, 10, *words]))
    assert moved == [10**6 - 327680, 5 + 327670, 0, 30, 0]


@pytest.mark.parametrize("kind", ["l1", "support", "box"])
def test_a_true_height_is_that_of_the_highest_corner_and_no_pivot_beats_it(kind):
    rng, sharper = np.random.default_rng(0), 0
    problem = binding_garnet(6, 0) if kind == "l1" else proved_with(kind)[0][0]
    n = problem.n_states
    for rows in exact_model(problem).sets * 3:
        low, width = rng.integers(50, size=(2, n)).tolist()
        y = Ranges([a + b for a, b in zip(low, width, strict=True)], [-a for a in low], 100, ())
        mean = np.mean([*rows.vertices], axis=0)
        slopes = {j: int(100 * m / rows.total) for j, m in zip(rows.successors, mean, strict=True)}
        corners = product(*([low[j], y.high[j]] if j in slopes else [0] for j in range(n)))
        highest = max(
            100 * rows.worth(corner, 100) - rows.total * sum(slopes[j] * corner[j] for j in slopes)
            for corner in corners
        )
        by_pivots = min(rows.height(y, slopes, [j, j], 100) for j in range(n))
        found = rows.height(y, slopes, [CORNERS] * 2, 100)
        assert found == highest <= by_pivots
        sharper += found < by_pivots
    assert sharper


def test_a_known_order_is_a_term_of_a_sum():
    """With h(0) ≥ h(1), constraint 0 gives g ≤ 0. The other half needs constraint 5."""
    slow, rich = (0, 2, 2, 0, 2**51, 1, 2**51, -1), (5, 1, 1, 1, 2**52, -1)
    ordered = [SUM, 2, *slow, *(-1, 1, 0, 1), LEAF, -1]
    assert fault([ORDER, 0, 1, *ordered, SUM, 2, *slow, *rich, LEAF, -1], 0.1) == ""
    assert "line 4 of the proof fails: an order" in fault([ORDER, 0, 1, *ordered, *ordered], 0.1)


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_proof_keeps_checking(version):
    folder = Path(__file__).with_name("files")
    problem = uo.load(folder / "garnet.json")
    plan = uo.load_plan(folder / f"proof_v{version}.json")
    assert (plan.basis, unpack(plan.proof).version) == ("proof", version)
    assert uo.verify(problem, plan, exact=True, time_limit=0) == uo.Verdict()


def test_a_leaf_closes_an_empty_range_but_not_a_single_point():
    """H is 64, and the first half has h(2) at least the bound."""
    assert "ends before every node" in fault([SPLIT, 6, -65, LEAF, 2])
    assert "constraint 2 can be met" in fault([SPLIT, 6, -64, LEAF, 2])


def test_a_check_that_the_deadline_cuts_short_proves_nothing(monkeypatch):
    folder = Path(__file__).with_name("files")
    problem, plan = uo.load(folder / "garnet.json"), uo.load_plan(folder / "proof_v3.json")
    parts = "bias", "upper_witness", "floor_witness", "proof"
    answer = uo.Answer(search_bound=plan.upper_bound, **{k: getattr(plan, k) for k in parts})
    monkeypatch.setattr("uccrl_opt.verifier.exact._PIECE", 5)
    monkeypatch.setattr("uccrl_opt.planning.certify._GRACE", 0.0)
    assert uo.solve(problem, lambda problem, request: answer, "strict").basis == "proof"
    late = uo.solve(problem, lambda problem, request: answer, "strict", time_limit=0)
    assert (late.basis, late.proof) == ("certificate", None)
    assert late.upper_bound > plan.upper_bound
    assert "the time limit was reached while the proof" in late.reason
