"""The product's door to `checker`, which does all exact arithmetic on the problem as typed."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from typing import Any

import numpy as np

from .._base import compiling
from .._base.arrays import Bools, Floats
from .._base.errors import InputError, TooLargeError
from ..model.exact import Exact, exact_problem, stored_numbers
from ..model.parts import diverted
from ..model.problem import PlanningProblem
from ..model.proof import Content, require_short_rows, unpack
from . import checker
from .bounds import Numbers, Residuals
from .checker import LOWER, UPPER, Unproved, integers
from .exact_kl import KLBall, KLProblem
from .sets.kl import KLMaxima

MAX_NONZEROS = 2_000_000
MAX_CAPPED_ENTRIES = 10**8  # pairs × states, where an unseen cap makes every state a successor
_PIECE = 20_000  # words of a proof between two looks at the clock
_LONG = 50_000  # words, which take the checker a few tenths of a second

Vector = Numbers | Sequence[Fraction]


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A plan as the checker reads it. An `upper_bound` of None claims that there is no solution."""

    formulation: str
    lower_bound: Fraction | None = None
    upper_bound: Fraction | None
    bias: Sequence[Fraction] | None = None
    policy: Sequence[int] | None = None
    optimal_actions: Sequence[Sequence[int]] | None = None
    upper_witness: Sequence[Fraction]
    trap: Sequence[int] | None = None
    floor_witness: Sequence[Fraction] | None = None
    proof: Content | None = None


class _Labelled(checker.Problem):
    def __init__(self, problem: PlanningProblem) -> None:
        exact = exact_problem(problem)
        super().__init__(exact.n_states, exact.span_bound, exact.pairs)
        self._label = problem.state_label

    def name(self, state: int) -> str:
        return f"state {self._label(state)}"


def exact_model(problem: PlanningProblem) -> checker.Problem:
    """The problem as the checker reads it. Raises `TooLargeError` past the size limits."""
    sets = problem.sets
    sets.require_built_in("arithmetic in fractions")
    if sets.listed.nnz > MAX_NONZEROS:
        raise TooLargeError(
            f"exact verification takes up to {MAX_NONZEROS:,} nonzeros and this problem has "
            f"{sets.listed.nnz:,}; verify it in floats, which bounds its own rounding"
        )
    capped = np.count_nonzero(sets.caps)
    if capped * problem.n_states > MAX_CAPPED_ENTRIES:
        raise TooLargeError(
            f"with an unseen_cap, exact verification takes up to {MAX_CAPPED_ENTRIES:,} for pairs "
            f"× states, not {capped:,} × {problem.n_states:,}; verify it in floats"
        )
    return (_Labelled if sets.polytope else KLProblem)(problem)


def exact_fault(
    problem: PlanningProblem, formulation: str, exact: Exact, proof: bytes | None
) -> str:
    """Why `exact` is not the optimum, with `proof` if it is strict's and below relaxed; else ""."""
    model = exact_model(problem)
    try:
        claim = exact_claim(formulation, exact, proof)
        checker.check_solution(model, claim)
        _check_upper_bound(problem, model, claim)
    except (Unproved, InputError) as error:
        return str(error)
    return ""


def proof_fault(
    problem: PlanningProblem,
    proof: bytes | None,
    bound: float,
    upper_witness: Floats,
    floor_witness: Floats | None,
    seconds: float = math.inf,
    exact: bool = False,
) -> str:
    """Why `proof` does not rule out gains above `bound`; else "".

    Raises `TimeoutError` after `seconds`. Unless the check is to be `exact`, a long proof is first
    tried in floats.
    """
    if proof is None:
        return "the basis is a proof, but there is none"
    try:
        claim = bound_claim("strict", bound, upper_witness, floor_witness, proof)
        if claim.proof is not None and claim.proof.version == 1:
            problem = _in_binary(problem)
        _check_upper_bound(problem, exact_model(problem), claim, seconds, exact)
    except (Unproved, InputError) as error:
        return str(error)
    return ""


def exact_claim(formulation: str, exact: Exact, proof: bytes | None) -> Claim:
    witness = exact.upper_witness or exact.bias
    return replace(
        bound_claim(formulation, exact.gain, witness, None, proof),
        lower_bound=exact.gain,
        bias=exact.bias,
        policy=[min(actions, default=-1) for actions in exact.optimal_actions],
        optimal_actions=exact.optimal_actions,
        trap=exact.trap,
    )


def bound_claim(
    formulation: str,
    bound: float | Fraction,
    upper_witness: Vector,
    floor_witness: Vector | None,
    proof: bytes | None,
) -> Claim:
    """That no solution has a gain above `bound`, which is -inf if there is to be none at all."""
    content = None if proof is None else unpack(proof)
    floor = None if floor_witness is None else fractions(floor_witness)
    return Claim(
        formulation=str(formulation),
        upper_bound=None if bound == -math.inf else Fraction(bound),
        upper_witness=(content and content.upper_witness) or fractions(upper_witness),
        floor_witness=(content and content.floor_witness) or floor,
        proof=content,
    )


def fractions(vector: Vector) -> list[Fraction]:
    """Each float of a vector is the binary fraction that it is."""
    return list(map(Fraction, vector.tolist() if isinstance(vector, np.ndarray) else vector))


def _in_binary(problem: PlanningProblem) -> PlanningProblem:
    """The problem that a proof of version 1 speaks of: each float is the fraction that it is."""
    names = ["span_bound", "reward_bounds", "rewards", "reward_radius"]
    is_box = problem.sets.bounds is not None
    names += ["low", "high", "unseen_cap"] if is_box else ["transitions", "transition_radius"]
    binary = {}
    for name in names:
        floats, places = stored_numbers(problem, name)
        both = zip(places, floats.tolist(), strict=True)
        binary[name] = {place: Fraction(each) for place, each in both if math.isfinite(each)}
    return problem.replace(fractions=binary)


def _check_upper_bound(
    problem: PlanningProblem,
    model: checker.Problem,
    claim: Claim,
    seconds: float = math.inf,
    exact: bool = True,
) -> None:
    deadline = time.monotonic() - compiling.seconds() + seconds

    def late() -> bool:
        return time.monotonic() - compiling.seconds() > deadline

    def check(proof: checker.Proof) -> None:
        words = proof.proof.words
        if len(words) >= _LONG and problem.sets.polytope and not exact:
            from .float_proofs import passes

            if passes(proof, np.asarray(words), late):
                return
        proof.proof = proof.proof._replace(words=chain.from_iterable(_in_pieces(words, late)))
        proof.check()

    if claim.proof and len(claim.proof.words) and problem.sets.caps.any():
        require_short_rows(len(problem.sets.caps), problem.n_states)
    checker.check_upper_bound(model, claim, check)


def _in_pieces(words: Any, late: Callable[[], bool]) -> Iterator[Any]:
    """The checker knows no clock, so it is stopped from the side of its input."""
    for begin in range(0, len(words), _PIECE):
        if begin and late():
            raise TimeoutError
        yield words[begin : begin + _PIECE]


class RationalArithmetic:
    """Residuals as arrays of fractions. Only a KL ball, whose maximum is irrational, errs."""

    rounding = span_doubt = 0

    def __init__(self, problem: PlanningProblem) -> None:
        self.problem, self._model = problem, exact_model(problem)
        self.span = math.inf if self._model.span_bound is None else self._model.span_bound

    def numbers(self, values: Any) -> Any:
        return np.frompyfunc(Fraction, 1, 1)(values)

    def optimistic(self, vector: Vector) -> Residuals:
        return self._residuals(UPPER, vector)

    def pessimistic(self, vector: Vector) -> Residuals:
        return self._residuals(LOWER, vector)

    def diverted(self, lost: Bools) -> "RationalArithmetic":
        """The successors are replaced after reading, as typed numbers are kept by their place."""
        other, model, apart = copy(self), copy(self._model), diverted(self.problem, lost)
        old, new = self.problem.sets.listed, apart.sets.listed
        other.problem, other._model = apart, model
        model.n_states, model.sets = new.shape[1], list(model.sets)
        for k, (pair, rows) in enumerate(zip(model.pairs, self._model.sets, strict=True)):
            if lost[own := slice(*old.indptr[k : k + 2])].any():
                targets = zip(old.indices[own].tolist(), new.indices[own].tolist(), strict=True)
                moved = pair.leading_to(dict(targets))
                model.sets[k] = (
                    KLBall(moved, rows.radius)
                    if isinstance(rows, KLBall)
                    else checker.Polytope(moved, model.n_states)
                )
        if isinstance(model, KLProblem):
            model.maxima = KLMaxima(apart)
        return other

    def _residuals(self, side: int, vector: Vector) -> Residuals:
        scale, v = integers(fractions(vector))
        high = np.array(self._model.residuals(side, scale, v, round_up=True), object)
        if not isinstance(self._model, KLProblem):
            return Residuals(high / scale, np.zeros(len(high), object))
        low = np.array(self._model.residuals(side, scale, v, round_up=False), object)
        return Residuals((high + low) / (2 * scale), (high - low) / (2 * scale))
