"""The study: what relaxing costs, how fast `evi` converges, and how long each backend takes."""

import filecmp
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from .._base.arguments import deadline_after, whole_number
from .._base.errors import InputError
from .._base.files import as_path, set_aside
from ..formats.text import FilePath, write_table
from ..model.formulation import OPTIMISTIC
from . import study_jobs
from .comparing import OUTCOMES

Row = dict[str, Any]

PARTS = ("gaps", "sweeps", "timings", "runs")
ENDINGS = ("decided", "timed out", "gave up", "refused")

_SHARES = [0.1, 0.25, 0.5, 0.75, 0.9, 1.1]
_FAMILIES = ("garnet", "dense", "riverswim", "cycle")
_GAP_SIZES = dict.fromkeys(_FAMILIES, (3, 6, 12, 24, 50, 100, 200)) | {
    "dense": (3, 6, 12, 24),
    "three-states": (3,),
    "formula": (4, 6),
}
_TIMING_SIZES = {
    "evi": (3, 5, 10, 30, 100, 300, 1000, 10_000, 100_000),
    "highs": (3, 5, 10, 30, 100, 300, 1000, 10_000),
    "cvxpy": (3, 5, 10, 30, 100, 300, 1000, 10_000),
    "milp": (3, 5, 10, 30),
    "enumerate": (3, 5, 10),
}
_ENVIRONMENTS = ("smooth-riverswim", "cusp", "weir", "riverswim")


def run_study(
    folder: FilePath,
    *,
    parts: Sequence[str] = PARTS,
    seeds: int = 30,
    quick: bool = False,
    time_limit: float = 2.0,
    workers: int = 1,
    scheduler: str | None = None,
    progress: bool = False,
) -> dict[str, list[Row]]:
    """Run what `folder` does not hold yet, and write its tables and plots there.

    Args:
        folder: receives results/, a CSV file for each table and a plot for each part. If a
            table would change, the old tables and plots move to earlier-N/ first.
        parts: which of "gaps", "sweeps", "timings" and "runs".
        seeds: problems for each family and size; timings and runs take a tenth of that.
        quick: only the smallest sizes and short runs, to try the study out.
        time_limit: seconds on the clock for each solve. The few that leave the outcome open
            are tried again with 16 and then 128 times as long.
        workers: as for `uccrl_opt.experiments.run_jobs`.
        scheduler: likewise.
        progress: likewise.

    Returns:
        The tables by name, each a list of records.

    Examples:
        >>> import uccrl_opt as uo
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     tables = uo.lab.run_study(folder, parts=["sweeps"], seeds=1, quick=True)
        >>> list(tables)
        ['sweeps']
    """
    from ..experiments.runner import run_jobs  # its package loads Gymnasium and matplotlib
    from .study_plots import PLOTS

    if not parts or not set(parts) <= set(PARTS):
        raise InputError(f"parts must be some of {', '.join(PARTS)}; got {parts!r:.60}")
    deadline_after(time_limit)
    wanted = _jobs(whole_number("seeds", seeds, 1, 10**4), quick)
    jobs: list[Row] = [
        job | {"time_limit": float(time_limit)} for job in wanted if job["part"] in parts
    ]
    results = run_jobs(
        study_jobs.run,
        jobs,
        task=study_jobs.TASK,
        folder=as_path(folder, "folder") / "results",
        workers=workers,
        scheduler=scheduler,
        progress=progress,
    )
    records: dict[str, list[Row]] = defaultdict(list)
    for job, result in zip(jobs, results, strict=True):
        records[job["part"]] += [job | record for record in result]
    tables: dict[str, list[Row]] = {}
    for part, found in records.items():
        tables |= _tables(part, found)
    with TemporaryDirectory() as scratch:
        names = _write(tables, Path(scratch))
        if filecmp.cmpfiles(folder, scratch, names, shallow=False)[1]:
            set_aside(Path(folder), [*names, *(f"{part}.png" for part in records)])
    _write(tables, Path(folder))
    for part in records:
        PLOTS[part](tables[part], Path(folder, f"{part}.png"))
    return tables


def _write(tables: dict[str, list[Row]], folder: Path) -> list[str]:
    for name, rows in tables.items():
        write_table(folder / f"{name}.csv", list(rows[0]), (row.values() for row in rows))
    return [f"{name}.csv" for name in tables]


def _jobs(seeds: int, quick: bool) -> Iterator[Row]:
    most, few = 1 if quick else None, range(-(-seeds // 10))
    for family, sizes in _GAP_SIZES.items():
        for size, seed in product(sizes[:most], range(seeds)):
            settings = {"family": family, "size": size, "seed": seed, "shares": _SHARES}
            yield {"part": "gaps"} | settings
    for family in _FAMILIES:
        yield {"part": "sweeps", "family": family, "size": 8 if quick else 200}
    for backend, sizes in _TIMING_SIZES.items():
        for formulation, size, seed in product(OPTIMISTIC, sizes[:most], few):
            settings = {"backend": backend, "formulation": formulation, "size": size, "seed": seed}
            yield {"part": "timings"} | settings
    for env, radii, share, seed in product(
        _ENVIRONMENTS[:most], ("paper", "tight"), (1, 0.25), few
    ):
        settings = {"env": env, "radii": radii, "share": share, "seed": seed}
        yield {"part": "runs", "steps": 100 if quick else 10**6} | settings


def _tables(part: str, records: list[Row]) -> dict[str, list[Row]]:
    if part == "gaps":
        return {
            "gaps": _grouped(records, ("family", "size", "share"), _gaps),
            "gaps-by-size": _grouped(records, ("family", "size"), _gaps),
            "gaps-by-share": _grouped(records, ("share",), _gaps),
        }
    if part == "timings":
        return {part: _grouped(records, ("backend", "formulation", "size"), _timings)}
    if part == "runs":
        return {part: _grouped(records, ("env", "cells", "radii", "share"), _runs)}
    dropped = ("part", "time_limit")
    return {part: [{key: row[key] for key in row if key not in dropped} for row in records]}


def _grouped(records: list[Row], keys: Sequence[str], summary: Any) -> list[Row]:
    groups = defaultdict(list)
    for record in records:
        groups[tuple(record[key] for key in keys)].append(record)
    return [dict(zip(keys, key, strict=True)) | summary(group) for key, group in groups.items()]


def _gaps(group: list[Row]) -> Row:
    outcomes = Counter(record["outcome"] for record in group)
    gaps = [record["gap"] for record in group if record["outcome"] == "below"]
    return {
        "problems": len(group),
        **{outcome: outcomes[outcome] for outcome in OUTCOMES},
        "unfinished": sum(record["basis"] is None for record in group),
        "by_search": sum(record["basis"] not in (None, "certificate") for record in group),
        "by_proof": sum(record["basis"] == "proof" for record in group),
        "median_gap": median(gaps) if gaps else None,
        "largest_gap": max(gaps, default=None),
    }


def _timings(group: list[Row]) -> Row:
    endings = Counter(record["ending"] for record in group)
    # A solve without a verdict counts as the slowest, so leaving it out flatters nobody.
    seconds = median(
        row["seconds"] if row["ending"] == "decided" else float("inf") for row in group
    )
    return {
        **{ending.replace(" ", "_"): endings[ending] for ending in ENDINGS},
        "infeasible": sum(record["status"] == "infeasible" for record in group),
        "median_cpu_seconds": seconds if seconds < float("inf") else None,
    }


def _runs(group: list[Row]) -> Row:
    outcomes: Counter[str] = sum((Counter(record["outcomes"]) for record in group), Counter())
    return {
        "runs": len(group),
        "episodes": outcomes.total(),
        "binding": sum(record["binding"] for record in group),
        **{outcome: outcomes[outcome] for outcome in OUTCOMES},
        "largest_gap": max(record["gap"] for record in group) or None,
    }
