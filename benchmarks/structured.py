"""Models that mix slowly, beside policy iteration: python benchmarks/structured.py [SECTION ...].

Times are CPU seconds of a warm call on one thread. It exits with 1 if a plan is not a verified
optimum or the baseline's gain differs.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import multiprocessing
import signal
import sys
import threading
import time
import tracemalloc
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from planners import faults, main, peak_memory, row, row_bytes, short, table
from scipy import sparse
from scipy.sparse.linalg import splu

import uccrl_opt as uo
from uccrl_opt._base import compiling
from uccrl_solvers.evi.elimination import Factors

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import structured_models as structured
from structured_models import admission, queues, ring, room, shuffled, stock

# Each with the action from which the baseline starts; from others it may meet a singular system.
MODELS = {
    "room 300 × 300": (partial(room, 300), 0),
    "two queues, 300 × 300": (partial(queues, 300), 3),
    "admission 50,000": (partial(admission, 50_000), 0),
    "stock 5,000": (partial(stock, 5000), 0),
    "ring 50,000": (partial(ring, 50_000), 0),
}
VARIANTS = {
    "room 150 × 150, slip 0.6": (partial(room, 150, slip=0.6), 0),
    "room 150 × 150, random tolls": (partial(room, 150, toll=0.004), 0),
    "room 150 × 150, shuffled": (lambda: shuffled(room(150)), 0),
    "two queues, 150 × 150, load 0.97": (partial(queues, 150, speeds=(0.2, 0.31)), 3),
    "three queues, 25 × 25 × 25": (partial(queues, 25, 3, 0.2, (0.17, 0.25)), 7),
}


def policy_iteration(problem, action):
    """Bounds on the gain, if Howard's method ends in time; SuperLU has its defaults."""
    n, rows, rewards = problem.n_states, problem.transitions, problem.rewards.ravel()
    first = np.arange(n) * problem.n_actions
    played, deadline = first + action, time.process_time() + n / 2000 + 10
    while time.process_time() < deadline:
        # The bias of state 0 is 0, which frees its column for the gain.
        matrix = (sparse.eye_array(n) - rows[played]).tocsc()[:, 1:]
        matrix = sparse.hstack([np.ones((n, 1)), matrix], format="csc")
        solve = splu(matrix).solve
        bias = solve(rewards[played])
        bias += solve(rewards[played] - matrix @ bias)
        bias[0] = 0
        values = rewards + rows @ bias - np.repeat(bias, problem.n_actions)
        greedy = first + values.reshape(n, -1).argmax(axis=1)
        improves = values[greedy] - values[played] > 1e-13 * (1 + np.abs(bias))
        if not improves.any():
            return values[greedy].min(), values[greedy].max()
        played[improves] = greedy[improves]
    return -np.inf, np.inf


def timed(function, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def require_optimum(problem, plan):
    if plan.status != "optimal" or not uo.verify(problem, plan).ok:
        faults.append(f"{problem}: no certified optimum")


def solved(problem, **options):
    plan, seconds = timed(partial(uo.solve, problem, **options))
    require_optimum(problem, plan)
    return plan, seconds


def warm_up():
    """Loads every kernel, so that no time includes that."""
    compiling.patience = 0
    for problem in (room(40), queues(12, 3, 0.2, (0.17, 0.25)), structured.blocks(3000, 1e-5)):
        uo.solve(problem)
    walk = structured.walk(2000)
    uo.solve(walk.replace(span_bound=1000))
    uo.solve(walk.replace(transition_radius=0.04, support="nominal"), formulation="robust")


def compare(title, models):
    settings = "evi", "binding H", "radius 0.01", "both"
    table(title, "model", "gain", "baseline", *settings, "faster by", "widest gap")
    warm_up()
    for name, (make, action) in models.items():
        nominal, runs = make(), []
        for free in (nominal, nominal.replace(transition_radius=0.01)):
            runs.append(solved(free))
            runs.append(solved(free.replace(span_bound=np.ptp(runs[-1][0].bias) / 2)))
        plans, seconds = zip(*runs, strict=True)
        (lower, upper), baseline = timed(policy_iteration, nominal, action)
        for _ in range(8 if baseline < 1 else 0):  # short times are noisy, so take turns
            seconds = min(seconds[0], solved(make())[1]), *seconds[1:]
            baseline = min(baseline, timed(policy_iteration, nominal, action)[1])
        if lower - plans[0].upper_bound > 1e-9 or plans[0].lower_bound - upper > 1e-9:
            faults.append(f"{name}: the baseline's gain is from {lower} to {upper}")
        gap = max((plan.upper_bound - plan.lower_bound) / abs(plan.gain) for plan in plans)
        times = map(short, (baseline, *seconds))
        ratio = f"{baseline / seconds[0]:.1f}×" if upper < np.inf else "baseline stopped"
        row(name, f"{plans[0].gain:.8g}", *times, ratio, f"{gap:.0e}")


def models():
    compare("Structured models; the gap is relative to the gain", MODELS)


def variants():
    compare("Variants", VARIANTS)


def stubborn_models():
    """Each with its formulation and its plain twin: no H, not robust, or more strongly coupled."""
    walk, tree, field = structured.walk, structured.tree(100_000), structured.field(100)
    for name, free, bound in (
        ("walk 5,000", walk(5000), 11_000),
        ("walk 10,000", walk(10_000), 22_000),
        ("tree 100,000", tree, 13.7),
        ("field 100 × 100", field, 20),
    ):
        yield f"{name}, H = {bound:,}", free.replace(span_bound=bound), "relaxed", free
    unsure = walk(10_000).replace(transition_radius=0.04, support="nominal")
    yield "walk 10,000, robust", unsure, "robust", unsure
    weak, stronger = (structured.blocks(10_000, leak) for leak in (1e-9, 1e-7))
    yield "blocks 10,000, leak 1e-9", weak, "relaxed", stronger


def beside(problem, twin, formulation="relaxed"):
    """A verified plan, and the least of three times for it and for its twin, taken in turns."""
    options = {"tolerance": 1e-6, "time_limit": 30}
    turns = [
        (*solved(problem, formulation=formulation, **options), solved(twin, **options)[1])
        for _ in range(3)
    ]
    plans, seconds, plain = zip(*turns, strict=True)
    return plans[0], min(seconds), min(plain)


def stubborn():
    table("Stubborn models, at tolerance 1e-6", "model", "seconds", "solves", "plain twin", "ratio")
    warm_up()
    for name, problem, formulation, twin in stubborn_models():
        plan, seconds, plain = beside(problem, twin, formulation)
        solves = plan.stats["newton_steps"]
        row(name, short(seconds), solves, short(plain), f"{seconds / plain:.1f}")


def memory():
    """The factors count 12 bytes for an entry, and 28 for a row's place, diagonal and offsets."""
    table("The most that a solve allocates, in MB", "model", "rows", "factors", "peak", "ratio")
    warm_up()
    factorise, sizes = Factors.__init__, []

    def watched(factors, system, *rest):
        factorise(factors, system, *rest)
        sizes.append(12 * factors.entries + 28 * len(system.leak))

    for name, problem, formulation, _ in stubborn_models():
        sizes[:] = [0]
        with mock.patch.object(Factors, "__init__", watched):
            tracemalloc.start()
            plan = uo.solve(problem, formulation=formulation, tolerance=1e-6)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        require_optimum(problem, plan)
        parts = row_bytes(problem), max(sizes)
        row(name, *(short(each / 1e6) for each in (*parts, peak)), f"{peak / sum(parts):.1f}")


def overrun(call, problem, interrupt, after=4):
    """The CPU seconds that a call still takes once its time limit has passed, or Ctrl-C came."""
    marks = []

    def mark():
        marks.append(time.process_time())
        if interrupt:
            os.kill(os.getpid(), signal.SIGINT)

    timer = threading.Timer(after, mark)
    timer.start()
    with suppress(KeyboardInterrupt), warnings.catch_warnings(action="ignore"):
        try:
            call(problem, time_limit=None if interrupt else after)
        finally:
            timer.cancel()
    return short(time.process_time() - marks[0]) if marks else "ended before"


def stopping():
    calls = uo.solve, uo.gains, uo.inspect
    header = (f"{call.__name__}, {how}" for call in calls for how in ("limit", "Ctrl-C"))
    table("CPU seconds from a time limit of 4 s, or from Ctrl-C, to the return", "model", *header)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    warm_up()
    for small in room(60), structured.leaky(3000, 1e-3):
        uo.inspect(small)
    for name, problem in {
        "field 600 × 600": structured.field(600),
        "three queues, 60 × 60 × 60": queues(60, 3, 0.2, (0.17, 0.25)),
        "leaky graph 500,000": structured.leaky(500_000, 1e-4),
    }.items():
        row(name, *(overrun(call, problem, ctrl_c) for call in calls for ctrl_c in (False, True)))


def spans():
    """H from 0.05 to 0.95 of the free span, on three members of each family."""
    families = {
        "walk 5,000": lambda k: structured.walk(5000, (0.01, 0.1, 0.2)[k], seed=k + 1),
        "tree 10,000": lambda k: structured.tree(10_000, (0.2, 0.4, 0.05)[k], seed=k + 1),
        "field 50 × 50": lambda k: structured.field(50, (0.1, 0.4, 0.05)[k], seed=k + 1),
        "blocks 3,000": lambda k: structured.blocks(3000, (1e-3, 1e-6, 1e-2)[k], seed=k + 1),
        "room 50 × 50": lambda k: room(50, (0.1, 0.5, 0.3)[k], toll=0.01 * k),
        "two queues, 50 × 50": lambda k: queues(50, arrival=(0.2, 0.29, 0.25)[k]),
        "admission": lambda k: admission((2000, 10_000, 5000)[k]),
        "stock": lambda k: stock((500, 2000, 1000)[k]),
        "ring 10,000": lambda k: ring(10_000, seed=k + 1),
    }
    header = "family", "slowest, s", "most solves", "median ratio to no H", "worst", "at the share"
    table("Span bounds from 0.05 to 0.95 of the free span, at tolerance 1e-6", *header)
    warm_up()
    for name, make in families.items():
        runs = []
        for problem in map(make, range(3)):
            free = uo.solve(problem, tolerance=1e-6)
            for share in np.arange(0.05, 1, 0.1):
                bounded = problem.replace(span_bound=share * np.ptp(free.bias))
                plan, seconds, plain = beside(bounded, problem)
                runs.append((seconds / plain, share, seconds, plan.stats["newton_steps"]))
        (ratio, share, *_), (*_, seconds, solves) = max(runs), np.max(runs, axis=0)
        median = np.median(runs, axis=0)[0]
        row(name, short(seconds), int(solves), f"{median:.1f}", f"{ratio:.1f}", f"{share:.2f}")


def _room_run(side):
    warm_up()
    plan, seconds = solved(room(side))
    return plan.stats["factorisations"], seconds, peak_memory(), faults


def growth():
    table("Rooms; the peak is the whole process's", "side", "factorisations", "seconds", "peak, MB")
    for side in (300, 1000):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            count, seconds, peak, found = pool.apply(_room_run, (side,))
        faults.extend(found)
        row(side, count, short(seconds), f"{peak / 1e6:,.0f}")


if __name__ == "__main__":
    main(__doc__, models, variants, stubborn, spans, memory, stopping, growth)
