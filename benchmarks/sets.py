"""The other plausible sets, and the robust planner: python benchmarks/sets.py [SECTION ...].

The method is that of planners.py, but the times are CPU seconds, apart from those beside RPPI.
"""

import planners  # isort: skip (first, as it sets the number of threads)

import multiprocessing
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import peers
from planners import ONE_THREAD, TOLERANCE, best_times, faults, ms, row, short, table, times

import uccrl_opt as uo
from uccrl_opt.lab.families import dense, garnet
from uccrl_solvers.evi.iterate import Iterate

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import structured_models as structured


def _box(mdp, width, **more):
    rows = mdp.transitions
    return mdp.replace(transition_bounds=((1 - width) * rows, (1 + width) * rows), **more)


# Each lets about `mass` move.
SETS = {
    "L1": lambda mdp, mass: mdp.replace(transition_radius=2 * mass),
    "support": lambda mdp, mass: mdp.replace(transition_radius=2 * mass, support="nominal"),
    "box": lambda mdp, mass: _box(mdp, 2 * mass),
    "box with a cap": lambda mdp, mass: _box(mdp, 2 * mass, unseen_cap=mass / mdp.n_states),
    "KL": lambda mdp, mass: mdp.replace(transition_set="kl", transition_radius=2 * mass**2),
    "KL on a support": lambda mdp, mass: mdp.replace(
        transition_set="kl", transition_radius=2 * mass**2, support="nominal"
    ),
}


def solver(problem, formulation):
    return partial(uo.solve, problem, ONE_THREAD, formulation, TOLERANCE)


def certified(problem, plan):
    if plan.status != "optimal" or not uo.verify(problem, plan).ok:
        faults.append(f"{problem}: no certified {plan.formulation} optimum")
    return plan


def _sweeps(problem):
    """The fifth sweep and on, and one that may skip no action."""
    iterate = Iterate(problem, None, threads=1)
    iterate.advance(4, 0.0)

    def unskipped():
        iterate.work.ceilings.fill(np.inf)
        iterate.advance(1, -1.0)

    return partial(iterate.advance, 1, -1.0), unskipped


def sweep():
    columns = ("sweep", "sweep that skips nothing", "relaxed solve", "robust solve")
    table("Garnet 3000, each against L1", "set", *columns)
    calls = []
    for make in SETS.values():
        problem = make(garnet(3000), 0.1)
        solvers = [solver(problem, each) for each in ("relaxed", "robust")]
        for solve in solvers:
            certified(problem, solve())
        calls += [*_sweeps(problem), *solvers]
    seconds = best_times(*calls, seconds=0.05, clock=time.process_time)
    seconds = np.reshape(seconds, (len(SETS), -1))
    row("L1", *map(ms, seconds[0]))
    for name, own in list(zip(SETS, seconds, strict=True))[1:]:
        row(name, *map(times, own / seconds[0]))


def _timed(call):
    started = time.process_time()
    return call(), time.process_time() - started


def _large_run(formulation):
    solver(SETS["box"](garnet(100), 0.1), formulation)()  # loads the kernels
    problem = SETS["box"](garnet(10**6), 0.1)
    plan, seconds = _timed(solver(problem, formulation))
    verdict, checking = _timed(partial(uo.verify, problem, plan))
    ok = plan.status == "optimal" and verdict.ok
    return ok, plan.stats["sweeps"], seconds, checking, planners.peak_memory()


def large():
    table("Boxes on Garnet 1,000,000", "formulation", "sweeps", "solve, s", "verify, s", "peak, GB")
    for formulation in ("relaxed", "robust"):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            ok, sweeps, *seconds, peak = pool.apply(_large_run, (formulation,))
        if not ok:
            faults.append(f"a million states: no certified {formulation} optimum")
        row(formulation, sweeps, *map(short, seconds), short(peak / 1e9))


def slow():
    models = {"room 100²": structured.room(100), "admission 5,000": structured.admission(5000)}
    models["tree 1,500, H = 5.4"] = structured.tree(1500).replace(span_bound=5.4)
    kinds = [(name, each) for name in models for each in ("relaxed", "robust")]
    warnings.simplefilter("ignore", uo.InputNotice)  # that H lowers the robust gain
    table("Slow mixing, in CPU seconds", "set", *map(", ".join, kinds))
    for name, make in SETS.items():
        solver(make(structured.room(30), 0.005), "robust")()  # loads the kernels
        cells = []
        for model, formulation in kinds:
            problem = make(models[model], 0.005)
            plan, seconds = _timed(partial(solver(problem, formulation), 30))
            cells.append(short(seconds) + ("" if plan.status == "optimal" else ", open"))
            if not uo.verify(problem, plan).ok:
                faults.append(f"{problem}: a false {formulation} plan")
        row(name, *cells)


def rppi():
    table("Robust, with 40% of each row free", "states × actions", "evi", "RPPI", "faster by")
    for states in (10, 20, 40):
        mdp = dense(states, states + 10)
        rows = mdp.transitions.toarray().reshape(states, -1, states)
        problem = mdp.replace(transition_bounds=(0.6 * rows, np.ones_like(rows)))
        plan = certified(problem, (solve := solver(problem, "robust"))())
        ours, theirs = best_times(solve, planners.prepared(peers.rppi, problem, plan), seconds=0.1)
        row(f"{states} × {states + 10}", ms(ours), ms(theirs), times(theirs / ours))


if __name__ == "__main__":
    planners.main(__doc__, sweep, large, slow, rppi)
