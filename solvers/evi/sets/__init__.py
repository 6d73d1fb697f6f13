"""The inner problem for the sweeps: one module for each kind of set. Each of them has

- `arrays(sets)`: the `mass`, `movable` and `sets` of `Rows`;
- `best(rows, work, pair, own, top, to_beat)`: r + max_p p·v − own for v = `work.seen`, whose
  largest entry is `top`, or a bound on that which is at most `to_beat`;
- `row(rows, work, pair, summit, columns, mass, used)`: writes out the maximiser that `best` last
  found, from the place `used` on, and returns the next free place;
- optionally `prepare(rows, work, top)`, for when v has moved;
- optionally `error(longest_row, states)`: how many times `Iterate.noise` covers the rounding of
  `best` and of the verifier together, if twice does not;
- optionally `LOOSENESS`: the share of the bracket that becomes the next sweep's *slack*, by which
  `best` may be too high.

Kernels call the functions of these names below, and numba puts in those for the type of `sets`.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from numba.extending import overload

from uccrl_opt import PlanningProblem
from uccrl_opt._base.arrays import Floats
from uccrl_opt._base.kernels import in_python
from uccrl_opt.model.sets.registry import definition

from ..arrays import LEAN, Indices, Rows, Work
from . import ball

FILES = tuple(Path(__file__).parent.glob("*.py"))


def kind_of(problem: PlanningProblem) -> ModuleType:
    return definition(__name__, problem.sets.modules)


def _module_of(arrays: Any) -> ModuleType:
    """From the class of `Rows.sets`, which is None for L1 balls."""
    return sys.modules[arrays.__module__] if hasattr(arrays, "_fields") else ball


def _by_kind(function: Callable[..., Any]) -> Callable[..., Any]:
    def choose(rows: Any, *_: Any) -> Any:
        kind = _module_of(getattr(rows.types[-1], "instance_class", None))
        return getattr(kind, function.__name__, function)

    def uncompiled(rows: Rows, *rest: Any) -> Any:
        kind = _module_of(type(rows.sets))
        return in_python(getattr(kind, function.__name__, function))(rows, *rest)

    options = LEAN | {"forceinline": True, "error_model": "numpy"}
    overload(uncompiled, jit_options=options, strict=False)(choose)
    return uncompiled


@_by_kind
def best(rows: Rows, work: Work, pair: Any, own: float, top: float, to_beat: float) -> float:
    raise NotImplementedError


@_by_kind
def row(
    rows: Rows, work: Work, pair: Any, summit: int, columns: Indices, mass: Floats, used: int
) -> int:
    raise NotImplementedError


@_by_kind
def prepare(rows: Rows, work: Work, top: float) -> None:
    return
