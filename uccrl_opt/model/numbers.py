"""Numbers as they were typed, and those that no float stands for.

A float stands for the number that was most plausibly typed, so 0.1 is 1/10 and 1/3 is 1/3. Where
that reading would be wrong, a problem keeps the true value beside the float: for a long fraction,
or for a mean or a quotient that a reader worked out.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from numbers import Rational
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, as_floats
from .._base.errors import InputError

Numbers = NDArray[Any]  # of floats, or of objects if some are fractions
Place = tuple[int, ...]  # a position in an argument, such as (state, action)
ByPlace = dict[Place, Fraction]
# For each argument of a problem, its true values, or a function that works them out when asked.
TrueValues = Mapping[str, ByPlace | Callable[[], ByPlace]]


@lru_cache(maxsize=1 << 16)
def as_typed(number: float) -> Fraction:
    """The shorter of a finite float's shortest decimal and the simplest fraction that rounds to it.

    A decimal's length is its significant digits, and a fraction's is that of its text, "1/3".
    """
    size = abs(float(number))
    decimal = Decimal(repr(size))
    digits = len("".join(map(str, decimal.as_tuple().digits)).rstrip("0"))
    sign = -1 if number < 0 else 1
    # A fraction that is shorter than the decimal is a convergent of the continued fraction.
    rest, divisor = size.as_integer_ratio()
    above, below, last_above, last_below = 1, 0, 0, 1
    while divisor:
        whole, remainder = divmod(rest, divisor)
        rest, divisor = divisor, remainder
        above, last_above = whole * above + last_above, above
        below, last_below = whole * below + last_below, below
        if len(f"{above}/{below}") >= digits:
            break
        if above / below == size:
            return Fraction(sign * above, below)
    return sign * Fraction(decimal)


def nearest_floats(numbers: Iterable[Fraction], largest: float = 1e199) -> Floats:
    """An exact bias may be past every float, so it is cut off where vectors are still safe."""
    end = Fraction(largest)
    return np.array([min(max(number, -end), end) for number in numbers], dtype=float)


def as_text(number: Fraction) -> str:
    """Such as "43/70", at any length: `str` refuses integers of over 4,300 digits."""
    above, below = Decimal(number.numerator), Decimal(number.denominator)
    return str(above) if below == 1 else f"{above}/{below}"


def from_text(text: str) -> Fraction:
    """The inverse of `as_text`. Raises `InputError` for any other text."""
    above, slash, below = text.partition("/")
    below = below if slash else "1"
    if not (above.removeprefix("-").isdecimal() and below.isdecimal() and below.strip("0")):
        raise InputError(f"{text[:40]!r} is not a fraction such as '43/70'")
    return Fraction(int(Decimal(above)), int(Decimal(below)))


def as_numbers(name: str, value: object) -> Numbers:
    """`value` as an array of floats, or of objects if floats would not name all its numbers."""
    floats = as_floats(name, value)
    if floats is value:
        return floats
    array = np.asarray(value)
    if array.dtype.kind in "iu" and np.abs(floats).max(initial=0) >= 2**53:
        array = array.astype(object)
    if array.dtype == object and any(map(_is_unnamed, array.flat)):
        return np.where(np.isnan(floats), floats, array)
    return floats


def _is_unnamed(item: Any) -> bool:
    exact = not isinstance(item, float) and isinstance(item, Rational | Decimal)
    return exact and math.isfinite(item) and as_typed(float(item)) != item


def unnamed_in(numbers: Numbers) -> ByPlace:
    """Those of `as_numbers` that floats do not name."""
    if numbers.dtype != object:
        return {}
    return {place: Fraction(item) for place, item in np.ndenumerate(numbers) if _is_unnamed(item)}


def as_fractions(numbers: Numbers) -> Numbers:
    """An array of objects: each finite number as a fraction."""

    def exactly(item: Any) -> Any:
        if not math.isfinite(item):
            return item
        return Fraction(item) if isinstance(item, Rational | Decimal) else as_typed(item)

    if numbers.dtype != object:
        distinct, which = np.unique(numbers, return_inverse=True)
        return np.array(list(map(exactly, distinct.tolist())), dtype=object)[which]
    return np.array(list(map(exactly, numbers.tolist())), dtype=object)


def worked_out(values: TrueValues, name: str) -> ByPlace:
    found = values.get(name, {})
    return found() if callable(found) else found


def rounded_down(number: Fraction) -> float:
    nearest = float(number)
    return nearest if nearest <= number else math.nextafter(nearest, -math.inf)


def rounded_up(number: Fraction) -> float:
    return 0.0 - rounded_down(-number)  # so that 0 gets no sign
