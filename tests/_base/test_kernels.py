import errno
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llvmlite.binding import ExecutionEngine

import uccrl_opt as uo
from uccrl_opt._base import compiling
from uccrl_opt._base.kernels import SMALL, kernel

TWO_KERNELS = """
from uccrl_opt._base import compiling
from uccrl_opt._base.kernels import kernel

compiling.patience = 0

@kernel()
def one():
    return 1

@kernel()
def two():
    return 2

assert one() + two() == 3
"""


@pytest.mark.slow
def test_compiling_is_announced_once_and_only_to_someone_who_watches(tmp_path):
    (script := tmp_path / "two.py").write_text(TWO_KERNELS)

    def errors(cache, stream):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        return subprocess.run([sys.executable, script], env=environment, stderr=stream, check=True)

    assert errors("piped", subprocess.PIPE).stderr == b""
    screen, terminal = pty.openpty()
    errors("piped", terminal)  # which only loads them
    os.write(terminal, b"then ")
    errors("new", terminal)
    os.write(terminal, b"end\n")
    with open(screen) as shown, open(terminal):
        assert shown.readline().startswith("then uccrl-opt: compiling")
        assert shown.readline() == "end\n"


@pytest.mark.slow
def test_ctrl_c_in_a_callback_from_llvm_is_not_lost(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiling, "patience", 0)
    find = ExecutionEngine._find_module_ptr  # what those callbacks do first

    def interrupted(engine, pointer):
        signal.raise_signal(signal.SIGINT)
        return find(engine, pointer)

    def seven():
        return 7

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for _ in ("compile it", "load it"):
            compiled = kernel()(seven)
            with monkeypatch.context() as patch:
                patch.setattr(ExecutionEngine, "_find_module_ptr", interrupted)
                with pytest.raises(KeyboardInterrupt):
                    compiled()
            assert compiled() == 7
        assert compiled.stats.cache_hits
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)


@pytest.fixture
def total(monkeypatch, tmp_path):
    """Makes a kernel, whose cache starts empty."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiling, "patience", 10.0)

    def add_up(values):
        return values[0] + values[-1]

    return lambda: kernel()(add_up)


@pytest.mark.slow
def test_a_kernel_is_compiled_only_for_large_arrays_or_when_patience_ends(total):
    first = total()
    assert first(np.ones(SMALL)) == 2
    assert not first.signatures
    assert first(np.ones(SMALL + 1)) == 2
    assert len(first.signatures) == 1
    again = total()
    assert again(np.ones(3)) == 2
    assert again.stats.cache_hits
    compiling.patience = 0
    assert again(np.ones(3, np.float32)) == 2
    assert len(again.signatures) == 2


def test_a_full_disk_stops_nothing(total, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", full)
    assert total()(np.ones(SMALL + 1)) == 2


def test_no_time_limit_counts_compiling(total, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr(compiling, "_account", (0.0, 0.0, 0))
    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", lambda *_: now.insert(0, 60))
    request = uo.Request.of(time_limit=5)
    total()(np.ones(SMALL + 1))
    assert (now[0], request.time_left()) == (60, 5)


def test_nor_waiting_to_compile_and_two_threads_wait_only_once(total, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr(compiling, "_account", (0.0, 0.0, 0))
    monkeypatch.setattr(compiling, "patience", 3.0)
    monkeypatch.setattr("uccrl_opt._base.kernels._run_in_python", lambda *_: now.insert(0, 10))
    request = uo.Request.of(time_limit=5)
    total()(np.ones(2))
    assert (now[0], request.time_left()) == (10, 5)
    with compiling.waiting(), compiling.waiting():
        now[0] = 30
        assert request.time_left() == 5
    now[0] = 31
    assert request.time_left() == 4


ANSWERS = """
import uccrl_opt as uo
from exported import PROBLEMS
from uccrl_opt._base import compiling, kernels
from uccrl_opt.generators.families import garnet
from structured_models import walk

compiling.patience = {patience}
gap = garnet(6, 2, 3, seed=1, reward_radius=0.05, transition_radius=0.2, span_bound=0.5)
slow = walk(30, drift=0.2).replace(span_bound=20)
plans = uo.solve(slow), uo.solve(slow, formulation="robust"), uo.solve(gap, formulation="strict")
plans += (uo.solve(PROBLEMS["nominal support"], formulation="strict"),)
assert plans[3].stats["boxes"]  # its kernels call those of another module
assert plans[0].stats["newton_steps"] and plans[2].stats["boxes"]
print([(str(plan.status), plan.upper_bound) for plan in plans], uo.gains(slow).gain.tolist())
print(any(getattr(each, "signatures", None) for each in kernels._sources))
"""


@pytest.mark.slow
def test_small_models_get_the_same_bits_with_nothing_compiled(tmp_path):
    def answers(patience, **variables):
        command = [sys.executable, "-c", ANSWERS.format(patience=patience)]
        environment = os.environ | variables | {"PYTHONPATH": str(Path(__file__).parents[1])}
        return subprocess.check_output(command, env=environment, text=True).splitlines()

    want, compiled = answers(0)
    assert compiled == "True"
    assert answers(100, NUMBA_CACHE_DIR=str(tmp_path)) == [want, "False"]
    assert answers(0, NUMBA_DISABLE_JIT="1") == [want, "False"]
