"""The command line with an empty cache of kernels, and a full one: benchmarks/first_answer.py.

Times are CPU seconds of the whole process. It exits with 1 if the two answers differ; for the hard
strict problems, whose search may take another path, by more than the tolerance.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
from strict import hard_seeds, make

import uccrl_opt as uo
from uccrl_opt.generators.families import dense, garnet, riverswim

COMPILE = """
import sys
from uccrl_opt._base import compiling
from uccrl_opt.cli import main
compiling.patience = 0
main()
"""


def tight(states, seed):
    problem = garnet(states, 2, 3, seed=seed, reward_radius=0.05, transition_radius=0.2)
    return problem.replace(span_bound=0.7 * np.ptp(uo.solve(problem).bias))


def timed(start, arguments, **variables):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, *start, *arguments, "--json"]
    answer = json.loads(subprocess.check_output(command, env=os.environ | variables))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    varying = {"stats", "proof_seconds", "proof"}  # a proof's multipliers may differ in a last bit
    return {key: answer[key] for key in answer.keys() - varying}, seconds


def cold_and_warm(problem, command, *options):
    """Each one's answer and seconds."""
    with tempfile.TemporaryDirectory() as scratch:
        uo.save(problem, path := Path(scratch, "model.json"))
        arguments, module = [command, str(path), *options], ["-m", "uccrl_opt"]
        timed(["-c", COMPILE], arguments)
        return *timed(module, arguments, NUMBA_CACHE_DIR=scratch), *timed(module, arguments)


def hard_problems(command, count=40):
    ratios, same = [], 0
    for seed in islice(hard_seeds(30, "l1"), count):
        found, cold, want, warm = cold_and_warm(make(30, seed), *command)
        if (
            found["status"] != want["status"]
            or abs((found["gain"] or 0) - (want["gain"] or 0)) > 1e-8
        ):
            sys.exit(f"seed {seed}: {found} with an empty cache, but {want} with a full one")
        ratios.append(round(cold / warm, 1))
        same += found == want
    print(f"{count} hard problems, {same} with the same bits; ratios {sorted(ratios)}")


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    strict = "solve", "--formulation", "strict"
    cases = [
        ("RiverSwim 6", riverswim(6), ["solve"]),
        ("RiverSwim 6", riverswim(6), ["gains"]),
        ("RiverSwim 30", riverswim(30, transition_radius=0.01), ["solve"]),
        ("dense 30", dense(30, transition_radius=0.2), ["solve"]),
        ("dense 30", dense(30, transition_radius=0.2), ["inspect"]),
        ("Garnet 30", garnet(30), ["gains"]),
        ("Garnet 30", garnet(30), ["inspect"]),
        ("Garnet 6, tight H", tight(6, 1), strict),
        ("Garnet 30, tight H", tight(30, 2), strict),
    ]
    print("| model | command | empty cache | full cache | ratio |\n|---|---|---|---|---|")
    for name, problem, (command, *options) in cases:
        found, cold, want, warm = cold_and_warm(problem, command, *options)
        if found != want:
            sys.exit(f"{name}: {found} with an empty cache, but {want} with a full one")
        shown = " ".join([command, *options])
        print(f"| {name} | `{shown}` | {cold:.2f} | {warm:.2f} | {cold / warm:.1f} |", flush=True)
    hard_problems(strict)


if __name__ == "__main__":
    main()
