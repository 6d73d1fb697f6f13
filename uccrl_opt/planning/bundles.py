"""A folder that proves a plan to anyone. docs/reference/stored-files.md has its files."""

import inspect
import json
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from .. import verifier
from .._base.errors import InputError
from .._base.files import as_path
from ..model.durations import per_step, rescaled, time_step
from ..model.exact import as_text, exact_numbers
from ..model.plan import Plan, Status
from ..model.problem import PlanningProblem, require_problem
from ..model.proof import ORDER_TERM, Content, Line, unpack
from ..verifier import checker
from ..verifier.exact import Claim, bound_claim, exact_claim, exact_model, fractions
from .certify import solution_in_fractions
from .protocol import Request
from .registry import find_backend
from .solve import SEARCH_SECONDS
from .verdicts import prove

FILES = ("problem.json", "plan.json", "proof.json", "check.py")

_ARGUMENTS = {
    Line.SPLIT: 2,
    Line.SQUEEZE: 2,
    Line.ORDER: 2,
    Line.STEP: 3,
    Line.REWEIGH: 2,
}  # any other has one


def bundle(
    problem: PlanningProblem,
    plan: Plan,
    folder: str | os.PathLike[str],
    time_limit: float | None = SEARCH_SECONDS,
) -> Path:
    """Write the problem, the plan's claim and its proof to a folder, with a script to check them.

    `python -I -S check.py` in that folder needs nothing but Python's standard library.

    Args:
        problem: what the plan is for. Its plausible sets must be L1 balls or boxes.
        plan: a plan of any formulation and status, exact or in floats.
        folder: it is made if need be. No file in it is overwritten.
        time_limit: the seconds to spend on searching for a proof that the plan lacks.

    Returns:
        The path of `check.py`.

    Raises:
        InputError: the plan is false or stays unproved, or the folder already has one of the files.

    Examples:
        >>> import uccrl_opt as uo
        >>> import tempfile
        >>> problem = uo.PlanningProblem([[[0, 1]], [[1, 0]]], [[1], [0]])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     script = uo.bundle(problem, uo.solve(problem, exact=True), folder)
        ...     sorted(file.name for file in script.parent.iterdir())
        ['check.py', 'plan.json', 'problem.json', 'proof.json']
    """
    require_problem(problem, timed=True)
    if not isinstance(plan, Plan):
        raise InputError(f"a bundle proves a Plan, not {type(plan).__name__}")
    require_bundle(problem, folder := as_path(folder, "folder"))
    stepped, step = per_step(problem), time_step(problem)
    model = exact_model(stepped)
    plan, claim = _proved(stepped, model, rescaled(plan, 1 / step), time_limit)
    stated = _plan(plan, rescaled(replace(claim, proof=None), step))
    documents = _problem(problem, model), stated, _proof(model, claim.proof)
    documents[1]["checksum"] = checker.checksum(documents)
    texts = *map(_laid_out, documents), inspect.getsource(checker)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in zip(FILES, texts, strict=True):
        with open(folder / name, "x", encoding="utf-8") as file:
            file.write(text)
    return folder / "check.py"


def require_bundle(problem: PlanningProblem, folder: Path) -> None:
    """Raise `InputError` if no plan for this problem could be bundled in this folder."""
    problem.sets.require_built_in("a bundle")
    if not problem.sets.polytope:
        raise InputError(f"a bundle is checked in fractions, and {problem.sets.title} are curved")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; a bundle needs a folder")
    if taken := [name for name in FILES if (folder / name).exists()]:
        raise InputError(f"{folder} already has {', '.join(taken)}; give another folder")


def _proved(
    problem: PlanningProblem, model: checker.Problem, plan: Plan, time_limit: float | None
) -> tuple[Plan, Claim]:
    """The plan, with any proof that it lacks, and its claim, which the checker accepts."""
    verdict = verifier.verify(problem, plan)
    if verdict.failures:
        raise InputError(f"the plan does not hold: {verdict.failures[0]}")
    request = Request.of(plan.formulation, 1e-13, time_limit)
    if verdict.unchecked:
        plan = prove(problem, plan, time_limit)
    try:
        claim = _checked(problem, model, plan, request)
    except checker.Unproved as error:
        if plan.proof is None or unpack(plan.proof).version != 1:
            raise InputError(f"the plan is unproved: {error}") from None
        # A proof about the floats need not hold for the problem as typed.
        return _proved(
            problem, model, replace(plan, proof=None, basis="branch and bound"), time_limit
        )
    if plan.refuted and verdict.unchecked:
        raise InputError(f"the plan does not hold: {plan.refuted}")
    if claim.proof is not None:
        with suppress(checker.Unproved):  # a proof that the witnesses make needless stays out
            checker.check_upper_bound(model, replace(claim, proof=None))
            return plan, replace(claim, proof=None)
    return plan, claim


def _checked(
    problem: PlanningProblem, model: checker.Problem, plan: Plan, request: Request
) -> Claim:
    if plan.exact is not None:  # which `verify` has given to the checker
        return exact_claim(plan.formulation, plan.exact, plan.proof)
    bound = -math.inf if plan.status == Status.INFEASIBLE else plan.upper_bound
    proof = plan.proof if plan.basis == "proof" else None
    claim = bound_claim(plan.formulation, bound, plan.upper_witness, plan.floor_witness, proof)
    checker.check_upper_bound(model, claim)
    if plan.bias is None or plan.gain is None:
        return claim

    bias = fractions(plan.exact_bias or plan.bias)
    if model.span_bound is not None:  # a float may pass H as typed by its rounding
        ceiling = min(bias) + model.span_bound
        bias = [min(value, ceiling) for value in bias]
    policy = np.asarray(plan.policy).tolist()
    claim = replace(claim, lower_bound=Fraction(plan.gain), bias=bias, policy=policy)
    try:
        checker.check_solution(model, claim)
    except checker.Unproved:
        # A strict plan may rest on an argument that a solution exists. The checker wants to see it.
        exact: Any = find_backend("exact")
        near = exact.nearby(problem, plan.bias, request) if plan.formulation.two_sided else None
        found = None if near is None else solution_in_fractions(problem, tuple(fractions(near)), "")
        if found is None:
            raise
        lower = Fraction(min(found.gain, plan.gain))
        return replace(
            claim, lower_bound=lower, bias=found.exact_bias, policy=found.policy.tolist()
        )
    return claim


def _problem(problem: PlanningProblem, model: checker.Problem) -> dict[str, Any]:
    pairs, step = [], Fraction(time_step(problem))
    times = {} if problem.pairs.duration is None else exact_numbers(problem, "durations")
    for pair in model.pairs:
        label = problem.action_label(pair.state, pair.action)
        ids = {"state": pair.state, "action": pair.action, "label": str(label)}
        parts = (
            "reward_low",
            "reward_high",
            "fixed",
            "budget",
            "capacities",
            "cap",
            "moved",
            "reach",
        )
        numbers = {name: getattr(pair, name) for name in parts}
        if time := times.get((pair.state, pair.action)):  # undo `per_step`; the checker redoes it
            numbers |= checker.stretched(pair, time, time / step) | {"duration": time}
        pairs.append(ids | _plain(numbers))
    return _header("problem") | {
        "rewards_are_negated_costs": problem.costs,
        "span_bound": _plain(model.span_bound and model.span_bound * step),
        **({"time_step": _plain(step)} if times else {}),
        "states": [str(problem.state_label(state)) for state in range(problem.n_states)],
        "pairs": pairs,
    }


def _plan(plan: Plan, claim: Claim) -> dict[str, Any]:
    fields = {name: _plain(value) for name, value in vars(claim).items() if name != "proof"}
    return _header("plan") | {"backend": plan.backend} | fields


def _proof(model: checker.Problem, proof: Content | None) -> dict[str, Any]:
    proof = proof or Content([], 0)
    return _header("proof") | {
        "exponent": proof.exponent,
        "origin": as_text(Fraction(proof.origin)),
        "lines": list(_lines(model, list(proof.words))),
        "exact_sums": _plain(proof.exact_sums),
    }


def _lines(model: checker.Problem, words: list[int]) -> Iterator[list[int | str]]:
    """Each line as a list that begins with its name."""
    hints = [sum(model.sets[k].hints for k in pairs) for pairs in model.pairs_of]
    hints += [rows.hints for rows in model.sets]
    begin = 0
    while begin < len(words):
        kind = Line(words[begin])
        end = begin + 1 + _ARGUMENTS.get(kind, 1)
        end += words[begin + 1] if kind == Line.REWEIGH else 0
        for _ in range(words[begin + 1] if kind == Line.SUM else 0):
            end += 4 if words[end] == ORDER_TERM else 3 + 2 * words[end + 2] + hints[words[end]]
        yield [checker.LINE_NAMES[kind], *words[begin + 1 : end]]
        begin = end


def _header(name: str) -> dict[str, Any]:
    return {"format": f"uccrl-opt bundle, {name}", "version": 1}


def _plain(item: Any) -> Any:
    """Fractions as text, and integers too if Python would refuse to print them."""
    if isinstance(item, Fraction) or (isinstance(item, int) and abs(item) >= 2**63):
        return as_text(Fraction(item))
    if isinstance(item, dict):
        return {str(key): _plain(value) for key, value in item.items()}
    return list(map(_plain, item)) if isinstance(item, list | tuple) else item


def _laid_out(document: dict[str, Any]) -> str:
    """JSON with one line for each field, or for each item of a list."""
    fields = []
    for name, value in document.items():
        if isinstance(value, list) and value:
            items = ",\n".join(f"    {json.dumps(item, ensure_ascii=False)}" for item in value)
            text = f"[\n{items}\n  ]"
        else:
            text = json.dumps(value, ensure_ascii=False)
        fields.append(f'  "{name}": {text}')
    return "{\n" + ",\n".join(fields) + "\n}\n"
