"""`gains` and `inspect` against Storm's Rmax=? [LRA], on DRN files.

    python benchmarks/protocols.py FOLDER [--no-inspect]

Each time is the least CPU time of a few runs on one thread, without reading the file.
Storm needs `stormpy`.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import argparse
import lzma
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from planners import best_times

import uccrl_opt as uo

timed = partial(best_times, seconds=0.1, clock=time.process_time)


def measure(path, with_inspect):
    import stormpy  # here, so that --help works without it

    problem, model = uo.load(path), stormpy.build_model_from_drn(str(path))
    question = stormpy.parse_properties("Rmax=? [LRA]")[0]
    check = partial(stormpy.model_checking, model, question, only_initial_states=False)
    answer, found = check(), uo.gains(problem)
    storm, ours = timed(check, partial(uo.gains, problem))
    assert uo.verify(problem, found).ok
    assert np.allclose(
        found.gain, [answer.get_value(s) for s in range(problem.n_states)], rtol=1e-4, atol=1e-6
    )
    cells = [
        path.stem,
        f"{problem.n_states:,}",
        f"{storm:.3f}",
        f"{ours:.3f}",
        f"{storm / ours:.1f}×",
    ]
    cells.append(f"{(found.upper_bound - found.lower_bound).max():.0e}")
    if with_inspect:
        assert uo.inspect(problem).policy is not None
        (seconds,) = timed(partial(uo.inspect, problem))
        cells += [f"{seconds:.2f}", f"{seconds / storm:.0f}×"]
    print(f"| {' | '.join(cells)} |", flush=True)
    return storm / ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds .drn or .drn.xz files")
    parser.add_argument("--no-inspect", action="store_true")
    options = parser.parse_args()
    print(
        "| model | states | Storm, s | gains, s | lead | widest bounds | inspect, s | of Storm's |"
    )
    leads = []
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted(options.folder.glob("*.drn*")):
            if path.suffix == ".xz":  # Storm reads only plain text
                text, path = lzma.decompress(path.read_bytes()), Path(scratch, path.stem)
                path.write_bytes(text)
            leads.append(measure(path, not options.no_inspect))
    print(f"geometric mean of the lead: {geometric_mean(leads):.1f}×")


if __name__ == "__main__":
    main()
