"""Strict planning where it is hard. docs/results/strict.md has the results.

    python benchmarks/strict.py seeds 200:20          list that many hard problems of a size
    python benchmarks/strict.py speed 200:20 50:20:5  states : problems : those the MILP gets too
    python benchmarks/strict.py agreement 10000       small awkward problems
    python benchmarks/strict.py regret 5              UCCRL as the paper states it, with 5 seeds

`speed` goes by the clock, so run it on an idle machine. `--sets` takes any of l1, support, box and
kl. No MILP states a KL ball, so there the judges are boxes inside and around the balls, which are
the balls themselves where a row has two successors.
"""

import argparse
import math
import resource
import time
import warnings
from collections import Counter
from contextlib import suppress
from itertools import count, islice, product
from statistics import mean, median, stdev

import numpy as np
from numpy.random import RandomState
from scipy.special import rel_entr

import uccrl_opt as uo
from uccrl_opt.environments import make as make_environment
from uccrl_opt.generators.awkward import FAMILIES, draw
from uccrl_opt.generators.plausible import with_sets
from uccrl_opt.lab.families import garnet
from uccrl_opt.model.sets import SET_NAMES
from uccrl_opt.model.sets.given import NO_SETS
from uccrl_opt.planning.claims import disagreement
from uccrl_opt.planning.protocol import Request
from uccrl_opt.planning.solve import plan_for
from uccrl_opt.planning.warm_up import warm_up
from uccrl_solvers.branch import BranchBackend
from uccrl_solvers.programs.cuts import CutPrograms
from uccrl_solvers.programs.milp import Search
from uccrl_solvers.programs.scaled import ScaledProblem
from uccrl_solvers.programs.strict_search import Stages

DECIDED = ("optimal", "infeasible")
FIRST_SEED = 1000  # the search was tuned on lower ones
TOLERANCE = 1e-6
# What `seeds` prints for L1 balls, which takes minutes at these sizes.
HARD = {
    200: [1006, 1008, 1010, 1012, 1013, 1014, 1017, 1019, 1020, 1029,
          1032, 1037, 1041, 1043, 1048, 1051, 1054, 1056, 1060, 1061,
          1063, 1070, 1073, 1082, 1084, 1085, 1086, 1091, 1096, 1109,
          1112, 1117, 1118, 1122, 1126, 1128, 1131, 1133, 1137, 1141],
    500: [1001, 1002, 1004, 1005, 1007, 1012, 1014, 1016, 1017, 1019,
          1022, 1034, 1045, 1047, 1049, 1056, 1059, 1068, 1072, 1076,
          1080, 1090, 1096, 1099, 1108, 1112, 1115, 1116, 1132, 1134,
          1136, 1140, 1145, 1146, 1147, 1148, 1149, 1156, 1158, 1174],
}  # fmt: skip
CONTINUOUS = ("smooth-riverswim", "cusp", "weir", "lake", "lower-bound")


def make(states, seed, sets="l1"):
    """A Garnet problem with radii, and a span bound of 0.3 to 0.9 of its free span."""
    rng = RandomState(seed + 1000 * states)
    actions, successors = int(rng.choice([2, 3, 4])), int(rng.choice([3, 5]))
    radii = {
        "transition_radius": rng.uniform(0.1, 0.5),
        "reward_radius": rng.choice([0, 0.02, 0.05]),
    }
    problem = garnet(states, actions, successors, seed=seed, **radii)
    if sets != "l1":
        problem = problem.replace(
            **NO_SETS | alike(problem, sets, radii["transition_radius"], seed)
        )
    return problem.replace(span_bound=rng.uniform(0.3, 0.9) * np.ptp(uo.solve(problem).bias))


def alike(problem, sets, radius, seed):
    """Sets of about the L1 ball's size. Odd seeds let boxes and KL balls leave the support."""
    rows, known = dense_rows(problem), None if seed % 2 else "nominal"
    if sets == "box":
        width, cap = radius / 2 * np.sqrt(rows * (1 - rows)), radius / 4 * (not known)
        return {"transition_bounds": (rows - width, rows + width), "unseen_cap": cap}
    if sets == "kl":
        return {"transition_set": "kl", "transition_radius": radius**2 / 2, "support": known}
    return {"transition_radius": radius, "support": "nominal"}


def dense_rows(problem):
    return problem.transitions.toarray().reshape(problem.n_states, problem.n_actions, -1)


def solve_within(problem, backend, limit, exact=False):
    """The plan and its seconds, with the check of its proof; inf unless it is decided in time."""
    started = time.monotonic()
    plan = uo.solve(problem, backend, "strict", TOLERANCE, limit, exact=exact)
    seconds = time.monotonic() - started
    decided = plan.status == "infeasible" or (plan.exact if exact else plan.status == "optimal")
    return plan, seconds if decided and seconds <= limit else math.inf


def is_open(problem):
    """Whether the first three stages of `highs` leave it to the MILP; for KL, those of `branch`."""
    if uo.solve(problem, "evi", "strict", TOLERANCE).status in DECIDED:
        return False
    if problem.sets.name == "kl":  # no gain is above inf, so a search ends at once
        return "nodes" in uo.solve(problem, BranchBackend(math.inf), "strict", TOLERANCE).stats
    model, request = ScaledProblem(problem), uo.Request(formulation="strict", tolerance=TOLERANCE)
    stages = Stages(model, CutPrograms(model, request), request)
    return stages.run(lambda *_: Search(None, math.inf)).stats["stage"] == 4


def hard_seeds(states, sets):
    return (seed for seed in count(FIRST_SEED) if is_open(make(states, seed, sets)))


def speed(size, limit, sets, exact):
    states, wanted, raced = [*map(int, size.split(":")), 0][:3]
    listed = HARD.get(states, ()) if sets == "l1" else ()
    ours, theirs = [], []
    solve_within(make(200, 46), "branch", limit)  # its proof is long, so this loads that check too
    for seed in islice(listed if wanted <= len(listed) else hard_seeds(states, sets), wanted):
        problem = make(states, seed, sets)
        plan, seconds = solve_within(problem, "branch", limit, exact)
        ours.append(seconds)
        assert uo.verify(problem, plan, time_limit=300) == uo.Verdict()
        print(
            f"  seed {seed}: {plan.status}, {seconds:.2f} s, {plan.stats.get('nodes', 0)} splits, "
            f"proof {len(plan.proof or b'') / 1e6:.2f} MB, "
            f"gain from {plan.lower_bound:.6f} to {plan.upper_bound:.6f}, "
            f"relaxed {uo.solve(problem).gain:.6f}",
            flush=True,
        )
        if len(theirs) < raced and sets != "kl":
            other, seconds = solve_within(problem, "highs", limit)
            theirs.append(seconds)
            assert not disagreement(problem, plan, other)
            assert not disagreement(problem, other, plan)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{sets}, {states} states: branch {summary(ours)}; at most {megabytes:.0f} MB so far")
    if theirs:
        print(f"  the first {raced}: branch {summary(ours[:raced])}; MILP {summary(theirs)}")


def summary(seconds):
    return f"{np.isfinite(seconds).sum()} of {len(seconds)}, median {median(seconds):.2f} s"


def paper_run(name, share, formulation, seed):
    """10⁶ steps with the paper's radii, and how each episode's plan ended, once it is verified."""
    env, endings = make_environment(name), Counter()

    def verify(episode, problem, plan):
        verdict = uo.verify(problem, plan)
        assert verdict == uo.Verdict(), verdict
        endings[plan.status.value] += 1

    options = {"radii": "paper", "span_bound": share * env.unwrapped.span_bound, "seed": seed}
    if formulation == "strict":  # the paper has no rule for an episode without a solution
        options |= {"formulation": formulation, "fallback": share < 1, "on_episode": verify}
    return uo.learn(env, 10**6, **options).gap_regret, endings


def regret(seeds):
    print("| environment | H / true span | strict | relaxed | strict's episodes |")
    for share, name in product((1, 0.25), CONTINUOUS):
        strict, relaxed = (
            [paper_run(name, share, formulation, seed) for seed in range(seeds)]
            for formulation in ("strict", "relaxed")
        )
        regrets = [[regret for regret, _ in runs] for runs in (strict, relaxed)]
        cells = [f"{mean(each):,.0f} ± {stdev(each) / seeds**0.5:,.0f}" for each in regrets]
        endings = sum((endings for _, endings in strict), Counter())
        print("", name, share, *cells, dict(endings), "", sep=" | ", flush=True)


def awkward(sets, number):
    """One of the families of `check-backend`; for odd numbers, one that `evi` leaves open."""
    (index, family), rng = divmod(number // 2, len(FAMILIES)), RandomState(number)
    if number % 2 == 0:
        strict = uo.Abilities(formulations=("strict",))
        return with_sets(draw(list(FAMILIES)[family], FIRST_SEED, index, strict), sets, rng)
    while True:
        family = rng.choice(["sparse", "tied", "masked", "multichain", "binding-span", "garnet"])
        if family == "garnet":
            radii = {"reward_radius": 0.05, "transition_radius": 0.2}
            base = garnet(rng.randint(4, 7), 2, rng.randint(2, 4), seed=rng.randint(2**31), **radii)
        else:
            base = draw(family, FIRST_SEED, rng.randint(2**31), uo.Abilities())
        free = with_sets(base, sets, rng).replace(span_bound=4.0)
        span = np.ptp(plan_for(free, "evi", Request()).upper_witness) * rng.uniform(0.3, 1)
        problem = free.replace(span_bound=float(f"{span:.2g}"))
        if plan_for(problem, "evi", Request.of("strict")).status not in DECIDED:
            return problem


def kl_boxes(problem):
    """The problems with a box inside each KL ball, and with the least box around it."""
    rows, radius = dense_rows(problem), problem.transition_radius[..., None]
    allowed = np.ones(rows.shape, bool)
    if problem.support is not None:
        allowed = problem.support.toarray().reshape(rows.shape) > 0
    ends = []
    for limit in (0.0, 1.0):  # one probability's range is that of the ball for two successors
        near, far = rows, np.full(rows.shape, limit)
        for _ in range(60):
            p = (near + far) / 2
            fits = rel_entr(rows, p) + rel_entr(1 - rows, 1 - p) <= radius
            near, far = np.where(fits, p, near), np.where(fits, far, p)
        ends.append(np.where(radius > 0, np.where(np.isinf(radius), limit, near), rows) * allowed)
    two = allowed.sum(axis=2, keepdims=True) <= 2
    inner = np.where(two, ends[0], rows * np.exp(-radius)), np.where(two, ends[1], allowed)
    return [problem.replace(**NO_SETS | {"transition_bounds": box}) for box in (inner, ends)]


def judge(problem):
    """The plan of `branch`, the others' by name, and what is wrong with any of them."""
    plan = plan_for(problem, "branch", Request.of("strict", time_limit=20))
    verdict = uo.verify(problem, plan, exact=True)
    faults = [*verdict.failures, *verdict.unchecked]
    if "is refused" in plan.reason:
        faults.append(plan.reason)
    if problem.sets.name == "kl":
        inner, outer = (
            plan_for(box, "highs", Request.of("strict", time_limit=20)) for box in kl_boxes(problem)
        )
        faults += [disagreement(problem, inner, plan), disagreement(problem, plan, outer)]
        pinned = {inner.status, outer.status} <= {*DECIDED} and not disagreement(
            problem, outer, inner
        )
        return (
            plan,
            {"boxes": inner, **({"boxes that agree": outer} if pinned else {})},
            [*filter(None, faults)],
        )
    small = "nodes" in plan.stats and problem.n_states <= 4
    others = {}
    for name in ("highs", "enumerate")[: 1 + small]:
        with suppress(uo.TooLargeError):
            others[name] = other = plan_for(problem, name, Request.of("strict", time_limit=20))
            faults += [disagreement(problem, plan, other), disagreement(problem, other, plan)]
    return plan, others, [*filter(None, faults)]


def agreement(numbers, sets):
    """`highs` judges every answer, and `enumerate` those that needed a search, if it can."""
    tally = Counter({"faults": 0})
    for number in numbers:
        plan, others, faults = judge(awkward(sets, number))
        tally.update([f"{plan.status} by {plan.basis}", *(f"judged by {name}" for name in others)])
        tally["faults"] += bool(faults)
        if faults or plan.status not in DECIDED:
            said = [f"{name} says {other.status}" for name, other in others.items()]
            print(f"{sets} {number}: {'; '.join([*faults, plan.reason, *said])}", flush=True)
    print(sets, len(numbers), dict(sorted(tally.items())), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["seeds", "speed", "agreement", "regret"])
    parser.add_argument("sizes", nargs="+")
    parser.add_argument("--limit", type=float, default=20.0)
    parser.add_argument("--sets", nargs="+", choices=SET_NAMES, default=["l1"])
    parser.add_argument("--exact", action="store_true", help="time the optimum as a fraction")
    parser.add_argument("--first", type=int, default=0, help="the first awkward problem's number")
    options = parser.parse_args()
    warnings.simplefilter("ignore", uo.InputNotice)
    for backend in ("branch", "highs"):
        warm_up(backend)
    for sets, size in product(options.sets, options.sizes):
        BranchBackend().load(sets)
        if options.part == "seeds":
            states, wanted = map(int, size.split(":"))
            print(f"{states}: {list(islice(hard_seeds(states, sets), wanted))}", flush=True)
        elif options.part == "speed":
            speed(size, options.limit, sets, options.exact)
        elif options.part == "agreement":
            agreement(range(options.first, options.first + int(size)), sets)
        else:
            regret(int(size))
