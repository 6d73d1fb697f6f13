"""Checks a claim about optimistic planning under a span constraint, in exact arithmetic.

It needs only Python's standard library. As a script it reads problem.json, plan.json and
proof.json from its own folder, prints the claim, and exits with 0 if that is proved, or else 1.

Each pair of a state s and an action a has a reward interval [r⁻, r⁺] and a set of plausible
transition rows p. For a vector h over the states, let

    U h(s) = max over a of (r⁺ + max over p of p·h)
    D h(s) = max over a of (r⁻ + min over p of p·h)

The optimum is the highest gain g for which some h with max h − min h ≤ H has

    relaxed: g + h ≤ U h        strict: D h ≤ g + h ≤ U h        robust: g + h ≤ D h

Where a pair has a duration τ, read g·τ for g in its inequality: the gain is per unit of time.

A lower bound rests on such a solution. An upper bound rests on a witness vector or, for strict,
on a branch-and-bound proof. The docstrings below say why each check is sound.
"""

import hashlib
import json
import math
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import chain, permutations
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

Number = Any  # an int or a Fraction, never a float
Vector = Sequence[Number]
UPPER, LOWER = 0, 1  # the two sides: U works on h, and D, negated, works on −h
CORNERS, MOST_CORNERED = -2, 6  # a hint that asks for a row's true height, and the longest such row


class Unproved(Exception):
    """A check has failed."""


def require(condition: object, failure: str) -> None:
    if not condition:
        raise Unproved(failure)


def integers(numbers: Collection[Number]) -> tuple[int, list[int]]:
    """The numbers' common denominator, and their numerators over it."""
    scale = math.lcm(*{number.denominator for number in numbers})
    return scale, [number.numerator * (scale // number.denominator) for number in numbers]


# Part 1. The problem.


class Ranges(NamedTuple):
    """What a proof knows of a vector y, which is h or −h."""

    high: Vector  # y ≤ high
    depth: Vector  # −y ≤ depth
    top: Number  # max y ≤ top
    orders: Collection[tuple[int, int]]  # each (i, j) has y(i) ≥ y(j)


class Polytope:
    """A pair's plausible rows, with all masses as integers out of `total`.

    A row is the sum of three parts: `fixed`; the mass `budget`, shared out so that no state gets
    more than its capacity (`cap`, if it is not in `capacities`); and the mass `moved`, shared out
    freely among `reach`, or among all states if that is None. An L1 ball of radius d around a row p
    has moved = d/2 and capacities = p. A box has fixed = low and capacities = high − low.
    """

    def __init__(self, pair: Any, n_states: int) -> None:
        masses = pair.budget, pair.cap, pair.moved, *pair.fixed.values(), *pair.capacities.values()
        self.total, (self.budget, self.cap, self.moved, *rest) = integers(masses)
        self.fixed = dict(zip(pair.fixed, rest, strict=False))
        self.capacities = dict(zip(pair.capacities, rest[len(self.fixed) :], strict=True))
        self.anywhere = self.moved > 0 and pair.reach is None
        self.reach = pair.reach if self.moved and not self.anywhere else ()
        self.listed = {*self.fixed, *self.capacities, *self.reach}
        self.successors = range(n_states) if self.cap else self.listed
        self.hints = 2 if self.reach else 1  # the words that `height` takes

        capacity = sum(self.capacities.values()) + self.cap * (n_states - len(self.capacities))
        require(all(j in range(n_states) for j in self.listed), "a successor is no state")
        require(min(self.budget, self.cap, self.moved, *rest) >= 0, "a mass is negative")
        whole = sum(self.fixed.values()) + self.budget + self.moved == self.total
        placed = self.budget <= capacity and (self.anywhere or self.reach or not self.moved)
        require(whole and placed, "a pair's rows do not sum to 1")

    def best_row(self, y: Vector | dict[int, int]) -> list[tuple[int, int]]:
        """The row that maximises p·y, as (state, mass), but for a mass that may go anywhere."""
        row, left = list(self.fixed.items()), self.budget
        if self.reach:
            row.append((max(self.reach, key=y.__getitem__), self.moved))
        if left:
            for j in sorted(self.successors, key=y.__getitem__, reverse=True):
                capacity = self.capacities.get(j, self.cap)
                if capacity >= left:
                    row.append((j, left))
                    break
                row.append((j, capacity))
                left -= capacity
        return row

    def worth(self, y: Vector, top: Number) -> Number:
        """`total` times the maximum of p·y, where a mass that may go anywhere earns `top`."""
        worth = self.moved * top if self.anywhere else 0
        for j, mass in self.best_row(y):
            worth += mass * y[j]
        return worth

    def reaches(self, y: Vector, top: Number, level: Number) -> bool:
        return bool(self.worth(y, top) >= level * self.total)

    def height(self, y: Ranges, slopes: dict[int, Number], hints: list[int], one: int) -> Number:
        """`total` times a bound on one · max p·y − Σ slope(j)·y(j), over the successors j.

        The hints, a pivot and a summit, only affect how sharp it is. The mass `moved` is tried
        at each state of `reach` that is not known to lie at or below the summit.
        """
        if hints[0] == CORNERS and len(self.successors) <= MOST_CORNERED:
            return self._true_height(y, slopes, one)
        if not self.reach:
            return self.moved * one * y.top + self._height(y, slopes, hints[0], None, one)
        summit, places = hints[1], self.reach
        if summit in places:
            rivals = [j for j in places if j != summit and y.high[j] > -y.depth[summit]]
            places = [summit, *(j for j in rivals if (summit, j) not in y.orders)]
        return max(self._height(y, slopes, hints[0], place, one) for place in places)

    def _true_height(self, y: Ranges, slopes: dict[int, Number], one: int) -> Number:
        """For any y, some vertex is a best row. For that row, each y(j) is best at one end."""

        def most(j: int, mass: int) -> Number:
            rate = mass * one - slopes.get(j, 0) * self.total
            return rate * (y.high[j] if rate > 0 else -y.depth[j])

        best = max(sum(map(most, self.successors, row)) for row in self.vertices)
        return best + self.anywhere * self.moved * one * y.top

    @cached_property
    def vertices(self) -> set[tuple[int, ...]]:
        """The best row for each order of the successors, as their masses."""
        found = set()
        for ranks in permutations(range(len(self.successors))):
            row = dict.fromkeys(self.successors, 0)
            for j, mass in self.best_row(dict(zip(row, ranks, strict=True))):
                row[j] += mass
            found.add(tuple(row.values()))
        return found

    def _height(
        self, y: Ranges, slopes: dict[int, Number], pivot: int, place: int | None, one: int
    ) -> Number:
        """For any t, the mass `budget` earns budget·t + Σ share(j)·(y(j) − t).

        Each share lies between the least that `entries` gives and the capacity, so one of those
        two bounds its term. With t = y(pivot), the total is convex in t, and for a given t it is a
        sum of convex terms in one variable each. So it is enough to try the ends of each range.
        A pivot that is too far from 0 to name a variable is a constant t.
        """
        high, depth, _, orders = y
        if pivot in self.successors:
            first, last = -depth[pivot], high[pivot]
        else:
            lowest = min((-depth[j] for j in self.successors), default=0)
            first = last = pivot if abs(pivot) > len(high) else lowest
            orders = ()
        rate, at_first, at_last = self.budget * one, 0, 0
        for j, fixed, least, most in self.entries:
            slope = (fixed + self.moved if j == place else fixed) * one
            slope -= slopes.get(j, 0) * self.total
            if j == pivot:
                rate += slope
                continue
            if orders and (pivot, j) in orders:  # the term is at most 0
                least = most = 0
            elif orders and (j, pivot) in orders:
                least = most
            least, most = least * one, most * one
            small = (slope + least) * (high[j] if slope + least > 0 else -depth[j])
            large = (slope + most) * (high[j] if slope + most > 0 else -depth[j])
            at_first += max(small - least * first, large - most * first)
            at_last += max(small - least * last, large - most * last)
        return max(at_first + rate * first, at_last + rate * last)

    @cached_property
    def entries(self) -> list[tuple[int, int, int, int]]:
        """Each successor with its fixed mass, and its least and largest share of `budget`.

        The least is what the others have no capacity for.
        """
        limit = self.total if self.moved else self.budget
        most = {j: min(self.capacities.get(j, self.cap), limit) for j in self.successors}
        spare = sum(most.values()) - self.budget
        return [(j, self.fixed.get(j, 0), max(most[j] - spare, 0), most[j]) for j in most]


class Problem:
    """`span_bound` is H, or None for no bound. Each pair has a state, an action, `reward_low`,
    `reward_high`, and the parts of a `Polytope`.
    """

    def __init__(self, n_states: int, span_bound: Number, pairs: Sequence[Any]) -> None:
        self.n_states, self.span_bound, self.pairs = n_states, span_bound, pairs
        self.sets: list[Any] = [Polytope(pair, n_states) for pair in pairs]
        require({pair.state for pair in pairs} == set(range(n_states)), "a state has no action")
        require(all(pair.reward_low <= pair.reward_high for pair in pairs), "r⁻ is above r⁺")
        require(span_bound is None or span_bound >= 0, "H is negative")
        self.pairs_of: list[list[int]] = [[] for _ in range(n_states)]
        for k, pair in enumerate(pairs):
            self.pairs_of[pair.state].append(k)

    def name(self, state: int) -> str:
        return f"state {state}"

    def means(self, y: list[int], round_up: bool = True) -> list[Number]:
        """max p·y for each pair. Only sets that are no polytopes would have to round it."""
        top = max(y)
        return [Fraction(rows.worth(y, top), rows.total) for rows in self.sets]

    def residuals(self, side: int, scale: int, v: list[int], round_up: bool) -> list[Number]:
        """For each pair, r + p·v − v(s) at its best or its worst, all multiplied by `scale`."""
        require(len(v) == self.n_states, "a vector does not have one entry for each state")
        if side == UPPER:
            means = zip(self.pairs, self.means(v, round_up), strict=True)
            return [pair.reward_high * scale + mean - v[pair.state] for pair, mean in means]
        means = zip(self.pairs, self.means([-entry for entry in v], not round_up), strict=True)
        return [pair.reward_low * scale - mean - v[pair.state] for pair, mean in means]

    def by_state(self, values: Vector) -> list[Number]:
        return [max(values[k] for k in pairs) for pairs in self.pairs_of]


# Part 2. Solutions and witnesses.


def check_solution(problem: Problem, claim: Any) -> None:
    """The bias is a solution, and the policy's actions attain a gain of `lower_bound` or more."""
    scale, h = integers(claim.bias)
    robust = claim.formulation == "robust"
    earned = problem.residuals(LOWER if robust else UPPER, scale, h, round_up=False)
    within = problem.span_bound is None or max(h) - min(h) <= problem.span_bound * scale
    require(within, f"span(h) ≤ H fails in {problem.name(h.index(max(h)))}")

    best, needed = problem.by_state(earned), claim.lower_bound * scale
    inequality = "g + h ≤ D h" if robust else "g + h ≤ U h"
    require(len(claim.policy) == len(h), "the policy does not have one action for each state")
    for state, pairs in enumerate(problem.pairs_of):
        values, place = {problem.pairs[k].action: earned[k] for k in pairs}, problem.name(state)
        action = claim.policy[state]
        require(action in values, f"the policy's action in {place} is not available")
        require(values[action] >= needed, f"{inequality} fails in {place}")
        if claim.optimal_actions is not None:
            optimal = {action for action, value in values.items() if value == best[state]}
            require(optimal == set(claim.optimal_actions[state]), f"{place} has other best actions")

    if claim.formulation == "strict":
        forced = problem.by_state(problem.residuals(LOWER, scale, h, round_up=True))
        place = problem.name(forced.index(max(forced)))
        require(max(forced) <= min(best), f"D h ≤ g + h fails in {place}")


def witness_bound(problem: Problem, robust: bool, witness: Vector, trap: Collection[int]) -> Number:
    """A bound above the gain of every solution (g, h), from any vector v.

    T v = min(U v, min U v + H) is monotone and commutes with constants, and g + h ≤ T h. So at a
    state where h − v is largest, g ≤ T v − v. In the same way, g ≤ U v − v at some state of any
    set that no plausible row leaves. For robust, read D for U. There it is enough that one worst
    row for v of each pair stays in the set; `trap` only breaks ties between such rows.
    """
    scale, v = integers(witness)
    residuals = problem.residuals(LOWER if robust else UPPER, scale, v, round_up=True)
    edges = _edges(problem)
    if robust:
        trapped = set(trap)
        y = [(-v[j], j in trapped, -j) for j in range(len(v))]
        lowest = y.index(max(y))
        edges = [
            [j for j, mass in rows.best_row(y) if mass] + ([lowest] if rows.anywhere else [])
            for rows in problem.sets
        ]
    truncated = _truncated_maximum(problem, problem.by_state(residuals), scale, v)
    closed = _closed_set_bound(problem, residuals, edges, [1] * len(v))
    return Fraction(min(truncated, closed), scale)


def floor_bound(problem: Problem, witness: Vector) -> Number:
    """A bound below the gain of every strict solution: the mirror image of `witness_bound`.

    It uses T⁻v = max(D v, max D v − H), and sets that one action in each state never leaves.
    """
    scale, v = integers(witness)
    residuals = problem.residuals(LOWER, scale, v, round_up=False)
    mirrored = [-residual for residual in problem.by_state(residuals)]
    truncated = _truncated_maximum(problem, mirrored, scale, [-entry for entry in v])
    lives = [len(pairs) for pairs in problem.pairs_of]
    closed = _closed_set_bound(problem, [-each for each in residuals], _edges(problem), lives)
    return -Fraction(min(truncated, closed), scale)


def _truncated_maximum(problem: Problem, residuals: Vector, scale: int, v: list[int]) -> Number:
    """max(T v − v), given U v − v."""
    if problem.span_bound is None:
        return max(residuals)
    values = [residual + entry for residual, entry in zip(residuals, v, strict=True)]
    ceiling = min(values) + problem.span_bound * scale
    return max(min(value, ceiling) - entry for value, entry in zip(values, v, strict=True))


def _edges(problem: Problem) -> list[Any]:
    """For each pair, the states that a plausible row may reach; None for all states."""
    return [None if rows.anywhere or rows.cap else rows.listed for rows in problem.sets]


def _closed_set_bound(
    problem: Problem, values: Vector, edges: list[Any], lives: list[int]
) -> Number:
    """The least b for which the pairs of value b or less hold a closed set of states.

    Pairs are struck out from the highest value down. A state falls once it has lost `lives`
    pairs, and every pair that leads to it is then struck out too. What stands is a closed set.
    """
    leading_to: list[list[int]] = [[] for _ in lives]
    for k, targets in enumerate(edges):
        for target in targets or ():
            leading_to[target].append(k)
    to_all = [k for k, targets in enumerate(edges) if targets is None]
    struck = set()
    for highest in sorted(range(len(values)), key=values.__getitem__, reverse=True):
        if highest not in struck and lives[problem.pairs[highest].state] > 0:
            bound, due = values[highest], [highest]
            while due:
                if (k := due.pop()) not in struck:
                    struck.add(k)
                    state = problem.pairs[k].state
                    lives[state] -= 1
                    if lives[state] == 0:
                        due += leading_to[state] + to_all
                        to_all = []
    return bound


# Part 3. Proofs that strict has no solution above a bound.

SPLIT, CHOOSE, STEP, LEAF, SUM, SQUEEZE, ORDER, EXACT, REWEIGH = range(9)
LINE_NAMES = "split", "choose", "step", "leaf", "sum", "squeeze", "order", "exact", "reweigh"
LATEST_SUM = -1  # stands in for a constraint's number
ORDER_TERM = -1  # likewise, in a term of a sum that says h(i) − h(j) ≥ 0
SLOPE_ONE = 2**52  # a slope of 1, in a sum that is not exact


# A linear inequality: its constant, and each variable with its coefficient. The total is ≥ 0.
Plane = tuple[Number, list[tuple[int, Number]]]


class Node(NamedTuple):
    """A part of the search space. Variable j < S is h(j), and variable S is g − origin."""

    bounds: list[list[Number]]  # upper bounds on the variables (UPPER) and their negatives (LOWER)
    banned: frozenset[int]  # the pairs that may not be the one that attains g + h ≤ U h
    orders: tuple[frozenset[tuple[int, int]], ...]  # for each side, as in `Ranges`
    terms: tuple[list[Plane], list[Number]]  # of the last sum line; each plane holds here
    latest_sum: tuple[Number, list[Number]]  # constant + Σ weight·variable ≥ 0 holds here

    def copy(self, **changes: Any) -> "Node":
        return self._replace(bounds=[side[:] for side in self.bounds], **changes)


class Proof:
    """Walks a tree of nodes, depth first, and checks that no leaf holds a strict solution.

    Shift a solution into 0 ≤ h ≤ H. With y for the variables of one side, it then meets

        y(s) + y(S) ≤ reward + max p·y   for one of the constraint's pairs,

    where constraint s is g + h ≤ U h in state s, and constraint S + k is D h ≤ g + h for pair k,
    negated. A mass that may go anywhere is counted at H, or at 0 for −h, which only weakens this.
    Numbers are in units of 2^exponent, and are rounded up to integers except in an exact line.
    """

    def __init__(self, problem: Problem, proof: Any, low: Number, high: Number, above: Number):
        """Solutions are known to have low ≤ g ≤ high. None may have g > `above`, if not None."""
        require(problem.span_bound is not None, "a proof needs a finite span bound")
        self.problem, self.proof, states = problem, proof, problem.n_states
        self.open = above is not None and above >= low  # whether the root's least g is excluded
        low, origin = above if self.open else low, Fraction(proof.origin)
        unit = Fraction(2) ** int(proof.exponent)
        span = problem.span_bound / unit
        self.exact_rewards = [
            [(pair.reward_high - origin) / unit for pair in problem.pairs],
            [(origin - pair.reward_low) / unit for pair in problem.pairs],
        ]
        self.root = [
            [span] * states + [(high - origin) / unit],
            [0] * states + [(origin - low) / unit],
        ]
        self.rewards = [list(map(math.ceil, side)) for side in self.exact_rewards]
        self.tops = math.ceil(span), 0
        self.constraints = [(UPPER, s, pairs) for s, pairs in enumerate(problem.pairs_of)]
        self.constraints += [(LOWER, pair.state, [k]) for k, pair in enumerate(problem.pairs)]
        bounds = [list(map(math.ceil, side)) for side in self.root]
        no_orders: tuple[frozenset[tuple[int, int]], ...] = frozenset(), frozenset()
        self.node = Node(bounds, frozenset(), no_orders, ([], []), self.add_up([], []))

    def check(self) -> None:
        """The checks of a run of squeezes are made together, once all its bounds are lowered.

        That is sound. Suppose that a solution exceeds the new bounds of one side by d > 0 at most,
        and by d at some squeeze. Its p·y is at most d above that at the new bounds, so the
        constraint would not have been refuted there.
        """
        words, n, number = iter(self.proof.words), self.problem.n_states + 1, 0
        waiting: list[Node] = []
        owed = []
        try:
            for number, kind in enumerate(words, 1):  # noqa: B007
                if kind == SQUEEZE:  # lower the bound on a constraint's own state
                    constraint, bound = _index(words, len(self.constraints)), next(words)
                    side, j, _ = self.constraints[constraint]
                    _lower(self.node, side, j, bound)
                    owed.append((side, j, bound, constraint))
                    continue
                while owed:
                    self.refute_beyond(*owed.pop())
                if kind == STEP:  # lower any bound
                    (side, j), bound = divmod(_index(words, 2 * n), n), next(words)
                    self.refute_beyond(side, j, bound, next(words))
                    _lower(self.node, side, j, bound)
                elif kind == SUM:
                    terms = self.terms(words, self.node, exact=False)
                    self.node = self.node._replace(terms=terms, latest_sum=self.add_up(*terms))
                elif kind == REWEIGH:  # add up the same terms with other multipliers
                    planes, multipliers = self.node.terms
                    latest = self.add_up(planes, _moved(multipliers, words))
                    self.node = self.node._replace(latest_sum=latest)
                elif kind in (SPLIT, CHOOSE, ORDER):
                    self.node, other = self.halves(kind, words)
                    waiting.append(other)
                elif kind in (LEAF, EXACT):
                    if kind == LEAF:
                        self.close(next(words))
                    else:
                        sums = self.proof.exact_sums
                        self.refute_exactly(iter(sums[_index(words, len(sums))]))
                    if not waiting:
                        require(next(words, None) is None, "more lines follow the last leaf")
                        return
                    self.node = waiting.pop()
                else:
                    raise Unproved(f"{kind} is no kind of line")
        except StopIteration:
            raise Unproved(f"line {number} of the proof is cut off") from None
        except Unproved as error:
            raise Unproved(f"line {number} of the proof fails: {error}") from None
        raise Unproved("the proof ends before every node is closed")

    def halves(self, kind: int, words: Iterator[Number]) -> tuple[Node, Node]:
        """Two nodes that together hold all solutions of the present one."""
        node, states = self.node, self.problem.n_states
        if kind == SPLIT:  # y(j) ≤ bound, or y(j) ≥ bound
            (side, j), bound = divmod(_index(words, 2 * states + 2), states + 1), next(words)
            first, second = node.copy(), node.copy()
            _lower(first, side, j, bound)
            _lower(second, 1 - side, j, -bound)
            return first, second
        if kind == CHOOSE:  # this pair attains g + h ≤ U h, or another does
            k = _index(words, len(self.problem.pairs))
            rivals = set(self.problem.pairs_of[self.problem.pairs[k].state]) - {k}
            return node.copy(banned=node.banned | rivals), node.copy(banned=node.banned | {k})
        i, j = _index(words, states), _index(words, states)  # h(i) ≥ h(j), or h(j) ≥ h(i)
        upper, lower = node.orders
        first = node.copy(orders=(upper | {(i, j)}, lower | {(j, i)}))
        return first, node.copy(orders=(upper | {(j, i)}, lower | {(i, j)}))

    def close(self, constraint: int) -> None:
        """Refute the constraint, unless the range of its own state is empty."""
        if constraint in range(len(self.constraints)):
            state = self.constraints[constraint][1]
            if self.node.bounds[UPPER][state] + self.node.bounds[LOWER][state] < 0:
                return
        self.refute(constraint)

    def refute_beyond(self, side: int, j: int, bound: Number, constraint: int) -> None:
        """Refute the constraint on the part of the node where y(j) ≥ `bound`."""
        opposite = self.node.bounds[1 - side]
        before, opposite[j] = opposite[j], -bound
        self.refute(constraint)
        opposite[j] = before

    def refute(self, constraint: int) -> None:
        """Raise unless no point of the node meets the constraint."""
        bounds = self.node.bounds
        if constraint not in range(LATEST_SUM, len(self.constraints)):
            raise Unproved(f"there is no constraint {constraint}")
        if bounds[UPPER][-1] + bounds[LOWER][-1] < 0:  # no gain is left
            return
        if constraint == LATEST_SUM:
            require(_maximum(*self.node.latest_sum, bounds) < 0, "the latest sum can be met")
        elif self.viable(constraint):
            raise Unproved(f"constraint {constraint} can be met")

    def viable(self, constraint: int) -> list[int]:
        """The pairs that meet the constraint with each variable at its most favourable bound."""
        side, state, pairs = self.constraints[constraint]
        high, depth = self.node.bounds[side], self.node.bounds[1 - side]
        least, rewards, sets = -depth[state] - depth[-1], self.rewards[side], self.problem.sets
        allowed = pairs if side == LOWER else [k for k in pairs if k not in self.node.banned]
        return [k for k in allowed if sets[k].reaches(high, self.tops[side], least - rewards[k])]

    def terms(
        self, words: Iterator[Number], node: Node, exact: bool
    ) -> tuple[list[Plane], list[Number]]:
        """Read a sum, and bound the right side of each of its constraints by a plane."""
        n, sets = self.problem.n_states + 1, self.problem.sets
        one, rewards = (1, self.exact_rewards) if exact else (SLOPE_ONE, self.rewards)
        tops = (self.root[UPPER][0], 0) if exact else self.tops
        sides = [
            Ranges(node.bounds[s], node.bounds[1 - s], tops[s], node.orders[s]) for s in (0, 1)
        ]
        planes, multipliers = [], []
        for _ in range(_index(words, 2**63)):
            constraint = _index(words, len(self.constraints), ORDER_TERM)
            multipliers.append(next(words))
            if constraint == ORDER_TERM:
                i, j = _index(words, n), _index(words, n)
                require((i, j) in node.orders[UPPER], "an order is not known")
                planes.append((0, [(i, one), (j, -one)]))
                continue
            side, state, pairs = self.constraints[constraint]
            slopes = {_index(words, n): next(words) for _ in range(_index(words, n))}
            hints = {k: [next(words) for _ in range(sets[k].hints)] for k in pairs}
            y, heights = sides[side], []
            for k in self.viable(constraint) if len(pairs) > 1 else pairs:
                most, total = sets[k].height(y, slopes, hints[k], one), sets[k].total
                height = Fraction(most, total) if exact else -(-most // total)
                height += rewards[side][k] * one
                for j in slopes.keys() - sets[k].successors:
                    height += max(slopes[j] * y.depth[j], -slopes[j] * y.high[j])
                heights.append(height)
            entries = [*slopes.items(), (state, -one), (n - 1, -one)]
            if side == LOWER:
                entries = [(j, -slope) for j, slope in entries]
            # Without a viable pair the node has no solution, and any height will do.
            planes.append((max(heights, default=-(2**256)), entries))
        return planes, multipliers

    def add_up(self, planes: list[Plane], multipliers: Vector) -> tuple[Number, list[Number]]:
        require(min(multipliers, default=0) >= 0, "a multiplier is negative")
        constant, weights = 0, [0] * (self.problem.n_states + 1)
        for (height, entries), multiplier in zip(planes, multipliers, strict=True):
            if multiplier:
                constant += multiplier * height
                for j, slope in entries:
                    weights[j] += multiplier * slope
        return constant, weights

    def refute_exactly(self, words: Iterator[Number]) -> None:
        """A sum without rounding, plus multiples of known orders, that no solution can meet."""
        bounds = [list(map(min, *both)) for both in zip(self.node.bounds, self.root, strict=True)]
        if self.open and bounds[UPPER][-1] + self.root[LOWER][-1] <= 0:  # no gain is left
            return
        known = self.node.orders[UPPER]
        for k in {i for i, _ in known}:  # orders are transitive
            known |= {(i, j) for i, m in known if m == k for n, j in known if n == k}
        orders = known, frozenset((j, i) for i, j in known)
        node = self.node._replace(bounds=bounds, orders=orders)
        constant, weights = self.add_up(*self.terms(words, node, exact=True))
        for _ in range(_index(words, 2**63)):
            i, j, multiplier = next(words), next(words), next(words)
            require(multiplier >= 0, "a multiplier is negative")
            require((i, j) in known, "an order is not known")
            weights[i] += multiplier
            weights[j] -= multiplier
        most = _maximum(constant, weights, bounds)
        # It may be met at the root's least gain, if that gain is excluded.
        excluded = self.open and weights[-1] < 0 and bounds[LOWER][-1] == self.root[LOWER][-1]
        require(most < 0 or (most == 0 and excluded), "the exact sum can be met")


def _lower(node: Node, side: int, j: int, bound: Number) -> None:
    node.bounds[side][j] = min(node.bounds[side][j], bound)


def _moved(multipliers: Vector, words: Iterator[Number]) -> list[Number]:
    """Each multiplier plus some steps, but not below 0. A word has the steps of four as digits."""
    require(next(words) == (len(multipliers) + 3) // 4, "the latest sum has other terms")
    step, word, moved = next(words), 0, []
    for place, multiplier in enumerate(multipliers):
        word, digit = divmod((word if place % 4 else next(words)) + 2**15, 2**16)
        moved.append(max(multiplier + (digit - 2**15) * step, 0))
    return moved


def _maximum(constant: Number, weights: list[Number], bounds: list[list[Number]]) -> Number:
    terms = zip(weights, *bounds, strict=True)
    return constant + sum([w * high if w > 0 else -w * depth for w, high, depth in terms if w])


def _index(words: Iterator[Number], count: int, least: int = 0) -> int:
    word = next(words)
    if type(word) is not int or not least <= word < count:
        raise Unproved(f"{word} is not between {least} and {count - 1}")
    return word


# Part 4. A whole claim, and the script.


def check_upper_bound(problem: Problem, claim: Any, check: Any = Proof.check) -> None:
    """No solution has a gain above `upper_bound`. If that is None, there is no solution at all."""
    robust = claim.formulation == "robust"
    high = witness_bound(problem, robust, claim.upper_witness, claim.trap or ())
    if claim.upper_bound is not None and high <= claim.upper_bound:
        return
    failure = "T v − v ≤ upper bound fails for the upper witness"
    require(claim.formulation == "strict", failure)
    low = floor_bound(problem, claim.floor_witness or [0] * problem.n_states)
    if low > high:
        return
    if claim.upper_bound is None:
        failure = "T⁻v − v > upper bound fails for the floor witness"
    require(claim.proof is not None, f"{failure}, and there is no proof")
    check(Proof(problem, claim.proof, low, high, claim.upper_bound))


def statement(claim: Any) -> str:
    name, low, high = claim.formulation, claim.lower_bound, claim.upper_bound
    require(name in ("relaxed", "strict", "robust"), "the formulation is unknown")
    if high is None:
        return f"the {name} problem has no solution"
    if low is None:
        return f"no solution of the {name} problem has a gain above {_shown(high)}"
    bounds = f"at least {_shown(low)} and at most" if low != high else "exactly"
    return f"the optimal gain of the {name} problem is {bounds} {_shown(high)}"


def _shown(number: Number) -> str:
    return f"{number} (about {float(number):.15g})"


def checksum(documents: Iterable[dict[str, Any]]) -> str:
    """Shows that the files belong together and are unchanged. The mathematics does not use it."""
    contents = [{key: each[key] for key in each if key != "checksum"} for each in documents]
    return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()


def _read(item: Any) -> Any:
    """JSON with its numbers as integers or fractions, and its keys as states."""
    if isinstance(item, list):
        return list(map(_read, item))
    if isinstance(item, dict):
        return {int(state): _read(mass) for state, mass in item.items()}
    return item if item is None or type(item) is int else Fraction(item)


def _record(document: dict[str, Any], names: str, **others: Any) -> Any:
    return SimpleNamespace(**{name: _read(document[name]) for name in names.split()}, **others)


def stretched(pair: Any, pay: Number, share: Number) -> dict[str, Any]:
    """The pair with its rewards times `pay`, and each row p as share·p + (1 − share)·e_s."""
    fixed = {state: share * mass for state, mass in pair.fixed.items()}
    fixed[pair.state] = fixed.get(pair.state, 0) + 1 - share
    return {
        "reward_low": pay * pair.reward_low,
        "reward_high": pay * pair.reward_high,
        "fixed": {state: fixed[state] for state in sorted(fixed) if fixed[state]},
        "capacities": {state: share * capacity for state, capacity in pair.capacities.items()},
        **{name: share * getattr(pair, name) for name in ("budget", "cap", "moved")},
    }


def _in_steps(model: dict[str, Any], pairs: list[Any], claim: Any) -> Number:
    """Take the durations out, and give the time step c by which H is to be divided too.

    Divided by τ, g·τ + h(s) ≤ r + p·h is the inequality without durations for the vector h/c,
    the reward r/τ and the row (c/τ)·p + (1 − c/τ)·e_s, and likewise with ≥.
    """
    step = Fraction(model["time_step"])
    for pair, given in zip(pairs, model["pairs"], strict=True):
        require(0 < step <= (time := Fraction(given["duration"])), "a duration is below the step")
        vars(pair).update(stretched(pair, 1 / time, step / time))
    for name in ("bias", "upper_witness", "floor_witness"):
        if vector := getattr(claim, name):
            setattr(claim, name, [value / step for value in vector])
    return step


def check_folder(folder: Path) -> None:
    documents = model, plan, tree = [
        json.loads((folder / f"{name}.json").read_bytes()) for name in ("problem", "plan", "proof")
    ]
    require(all(each["version"] == 1 for each in documents), "the version is not 1")
    proof = None
    if tree["lines"]:
        lines = ([LINE_NAMES.index(kind), *_read(words)] for kind, *words in tree["lines"])
        proof = _record(tree, "exponent origin exact_sums", words=chain.from_iterable(lines))
    names = "lower_bound upper_bound bias policy optimal_actions upper_witness trap floor_witness"
    claim = _record(plan, names, formulation=plan["formulation"], proof=proof)
    print(f"Claim: {statement(claim)}.")
    if model["rewards_are_negated_costs"]:
        print("The model has costs, so a gain is minus an average cost.")

    names = "state action reward_low reward_high fixed budget capacities cap moved reach"
    pairs = [_record(pair, names) for pair in model["pairs"]]
    span = _read(model["span_bound"])
    if "time_step" in model:
        print("The steps have durations, so a gain is per unit of time.")
        step = _in_steps(model, pairs, claim)
        span = span and span / step
    problem = Problem(len(model["states"]), span, pairs)
    if claim.lower_bound is not None:
        check_solution(problem, claim)
    check_upper_bound(problem, claim)
    require(plan["checksum"] == checksum(documents), "the claim holds, but a file was changed")


if __name__ == "__main__":
    sys.set_int_max_str_digits(0)  # by default, Python reads no integer of over 4,300 digits
    try:
        check_folder(Path(__file__).parent)
    except Exception as error:  # a damaged file proves nothing, whatever it raises
        cause = error if isinstance(error, Unproved) else f"the files are damaged: {error!r}"
        sys.exit(f"NOT PROVED: {cause}")
    print("Proved.")
