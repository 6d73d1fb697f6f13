"""The one way in which the project compiles a function. Importing this module loads numba.

Compiling takes seconds, and a small model milliseconds. So a kernel that is not in the cache runs
as plain Python while its arrays are small, until the process has spent a few seconds on that.
"""

import math
import os
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cache, partial, wraps
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache

from . import compiling
from .interrupts import deferred_interrupt

_Function = TypeVar("_Function", bound=Callable[..., Any])

SMALL = 5000  # floats in a vector, or a quarter of those in a matrix
_sources: dict[object, Callable[..., Any]] = {}


def kernel(callees: Iterable[Path] = (), **options: Any) -> Callable[[_Function], _Function]:
    """`numba.njit`, cached on disk where that can be written.

    numba notices edits to the function's own file only, so name the files of any other `callees`.
    A kernel that Python calls must not return a named tuple: numba crashes on that after Ctrl-C.
    """
    stamp = zlib.crc32(b"".join(path.read_bytes() for path in sorted(callees)))

    def compile_lazily(function: _Function) -> _Function:
        if numba.config.DISABLE_JIT:
            compiled = wraps(function)(partial(_run_in_python, function))
        else:
            function.__qualname__ += f"_{stamp:x}" * bool(stamp)  # part of the cache file's name
            compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
            with suppress(RuntimeError):  # numba found no writable folder
                compiled._cache = _Cache(function)
            compiled._compile_for_args = partial(_choose, compiled, compiled._compile_for_args)
        _sources[compiled] = function
        return cast(_Function, compiled)

    return compile_lazily


class _Cache(FunctionCache):  # type: ignore[misc]
    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # as on a full disk
            super().save_overload(signature, compiled)

    def holds(self, signature: Any) -> bool:
        return any(key[0] == signature for key in self._cache_file._load_index())


def _choose(compiled: Any, compile_for: Callable[..., Any], *arguments: Any) -> Any:
    """What numba is to call, when it has no machine code for these arguments yet."""
    with compiling.waiting():
        if compiling.patience > 0 and _is_small(arguments):
            started, stored = time.thread_time(), compiled._cache
            signature = tuple(map(numba.typeof, arguments))
            if not (isinstance(stored, _Cache) and stored.holds(signature)):
                compiling.patience -= time.thread_time() - started
                return compiling.waiting()(partial(_run_in_python, compiled.py_func))
        return compile_for(*arguments)


def _is_small(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_small, value))
    floats = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return not floats or value.size <= SMALL * value.ndim**2


def _run_in_python(function: Callable[..., Any], *arguments: Any) -> Any:
    started = time.thread_time()
    with np.errstate(all="ignore"):
        result = in_python(function)(*map(_forgiving, arguments))
    compiling.patience -= time.thread_time() - started
    return result.item() if isinstance(result, np.generic) else result


def _forgiving(value: Any) -> Any:
    """In types that, like compiled ones, may be divided by 0 or added to a negative number."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_forgiving, value))
    if isinstance(value, np.ndarray) and value.dtype == np.uint32:
        return value.view(np.int32)
    return np.float64(value) if isinstance(value, float) else value


@cache
def in_python(function: Any) -> Callable[..., Any]:
    """A kernel as plain Python, with its callees likewise and floats that raise no errors."""
    function = _sources.get(function, function)
    names = function.__globals__ | {"math": _MATH, "float": np.float64}
    used = function.__code__.co_names
    names |= {name: _as_python(names[name], used) for name in used if name in names}
    return FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)


def _as_python(item: Any, used: tuple[str, ...]) -> Any:
    """A kernel, or a module of kernels. Python must never call one that is compiled for kernels."""
    if isinstance(item, ModuleType) and item.__name__.startswith("uccrl_"):
        own = {name: _as_python(value, ()) for name, value in vars(item).items() if name in used}
        return SimpleNamespace(**own)
    return partial(_call_in_python, item) if callable(item) and item in _sources else item


def _call_in_python(function: Any, *arguments: Any) -> Any:
    return in_python(function)(*arguments)


def _total(name: str, x: float) -> Any:
    """The bits of the C library's function, which gives NaN or infinity where Python raises."""
    try:
        return np.float64(getattr(math, name)(x))
    except (ValueError, OverflowError):
        return getattr(np, name)(x)


_MATH = SimpleNamespace(
    **vars(math)
    | {name: partial(_total, name) for name in ("exp", "expm1", "log", "log1p", "sqrt")}
)


class _HoldCtrlC(event.Listener, threading.local):  # type: ignore[misc]
    """While numba loads or compiles anything, since llvmlite's callbacks would swallow it."""

    def __init__(self) -> None:
        self._holds: list[ExitStack] = []

    def on_start(self, _: Any) -> None:
        self._holds.append(hold := ExitStack())
        hold.enter_context(deferred_interrupt())

    def on_end(self, _: Any) -> None:
        if self._holds:  # empty if this module was imported in the middle of a compilation
            self._holds.pop().close()


class _Announce(event.Listener):  # type: ignore[misc]
    """Once, at a terminal or in a notebook, and not for a kernel that is loaded from the cache."""

    done = False

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] in _sources and not self.done:
            self.done = True
            if os.isatty(2) or "ipykernel" in sys.modules:
                print("uccrl-opt: compiling on first use; this takes some seconds", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compiler_lock", _HoldCtrlC())
event.register("numba:compile", _Announce())
