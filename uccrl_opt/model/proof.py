"""A proof about strict solutions: a list of integers, packed.

docs/reference/stored-files.md has the format.
"""

import math
import struct
from collections.abc import Sequence
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from isal import isal_zlib  # the same streams as zlib's, several times as fast

from .._base.arrays import Ints
from .._base.errors import InputError, TooLargeError
from .exact import as_text, from_text

VERSION = 3
HEADER = struct.Struct("<qqd")  # the version, the exponent and the origin
MAX_BYTES = 2**29  # packed or unpacked
GRID_BITS = 60  # the search counts its largest bound as about 2^60
SLOPE_BITS = 52  # slopes are multiples of 2^-52
MAX_CAPPED_WORK = 10**8  # pairs × states², where an unseen cap makes every state a successor
LAST_SUM = -1  # the number of the constraint that the latest sum derived
ORDER_TERM = -1  # in place of a constraint, for a term of a sum that is a known order
CORNERS = -2  # in place of a pivot, for a height that is found by trying every corner
MOST_CORNERED = 6  # successors of a row with that hint
_CUT_OFF = "the proof is cut off, or has stray bytes at its end"


class Line(IntEnum):
    """The first word of each line."""

    SPLIT = 0
    CHOOSE = 1
    STEP = 2
    LEAF = 3
    SUM = 4
    SQUEEZE = 5
    ORDER = 6
    EXACT = 7
    REWEIGH = 8


class Content(NamedTuple):
    words: Sequence[int] | Ints  # the lines, one after another
    exponent: int  # bounds are multiples of 2^exponent
    origin: float = 0.0  # and those on the gain are counted from here
    exact_sums: Sequence[Sequence[Fraction | int]] = ()  # the words of each exact line
    upper_witness: Sequence[Fraction] = ()  # if not empty, each stands in for the plan's own
    floor_witness: Sequence[Fraction] = ()
    version: int = VERSION  # version 1 speaks of the floats themselves, and has no exact parts


def pack(content: Content) -> bytes:
    """Always in the newest version."""
    words = np.ascontiguousarray(content.words, "<i8")
    head = HEADER.pack(VERSION, content.exponent, content.origin) + len(words).to_bytes(8, "little")
    lists = content.upper_witness, content.floor_witness, *content.exact_sums
    text = "\n".join(" ".join(as_text(Fraction(word)) for word in words) for words in lists)
    require_size(len(head) + words.nbytes + len(text))
    stream = isal_zlib.compressobj(1)
    return b"".join([*map(stream.compress, (head, words.data, text.encode())), stream.flush()])


def unpack(proof: bytes) -> Content:
    if not isinstance(proof, bytes):
        raise InputError(f"a proof is bytes, not {type(proof).__name__}")
    require_size(len(proof))
    stream = isal_zlib.decompressobj()
    try:
        data = stream.decompress(proof, MAX_BYTES + 1)
    except isal_zlib.error as error:  # type: ignore[misc]  # its stub calls it an instance
        raise InputError(f"the proof is damaged: {error}") from None
    require_size(len(data))
    if not stream.eof or stream.unused_data or len(data) < HEADER.size:
        raise InputError(_CUT_OFF)
    version, exponent, origin = HEADER.unpack_from(data)
    if not 1 <= version <= VERSION:
        raise InputError(f"the proof's version is {version}, and this uccrl-opt reads 1 to 3")
    if abs(exponent) > 1200 or not math.isfinite(origin):
        raise InputError(f"the proof's exponent {exponent} or origin {origin} is out of range")
    begin, end = HEADER.size, len(data)
    if version > 1:
        begin += 8
        end = begin + 8 * int.from_bytes(data[HEADER.size : begin], "little")
    if end > len(data) or end % 8:
        raise InputError(_CUT_OFF)
    words = np.frombuffer(data, "<i8", (end - begin) // 8, begin).astype(np.int64, copy=False)
    lines = data[end:].decode("ascii", "replace").split("\n")
    lines += [""] * (2 - len(lines))
    upper, floor, *sums = ([from_text(word) for word in line.split()] for line in lines)
    exact_sums = [[int(word) if word.denominator == 1 else word for word in each] for each in sums]
    return Content(words.data, exponent, origin, exact_sums, upper, floor, version)


def require_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"a proof may take up to {MAX_BYTES >> 20} MiB, packed or unpacked")


def require_short_rows(pairs: int, states: int) -> None:
    if pairs * states**2 > MAX_CAPPED_WORK:
        raise TooLargeError(
            f"with an unseen_cap, a proof takes up to {MAX_CAPPED_WORK:,} for pairs × states², "
            f"not {pairs:,} × {states:,}²"
        )
