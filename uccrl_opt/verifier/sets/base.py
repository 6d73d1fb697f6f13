"""What each kind of set computes for the verifier, and the row blocks in which floats do it."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from ..._base.arrays import Bools, Floats, Ints
from ..bounds import Residuals

_BLOCK_ENTRIES = 2**15


class Maxima(Protocol):
    def in_floats(self, vector: Floats) -> Residuals:
        """max_p Σ p_j·(v_j − v_s) for each pair. Differences keep their digits if v is huge."""

    def best_rows(self, vector: Floats) -> sparse.csr_array:
        """A maximiser for each pair, to within rounding."""


def padded_blocks(rows: sparse.csr_array) -> Iterator[tuple[Ints, Ints, Bools]]:
    """Blocks (row numbers, entries, which of those are real) of bounded size.

    Rows of similar length are padded to one width with their first entry. Empty rows are in none.
    """
    for block, offsets in blocks(rows):
        yield block, *padded(rows, block, offsets)


def blocks(rows: sparse.csr_array) -> Iterator[tuple[Ints, Ints]]:
    lengths = np.diff(rows.indptr)
    shortest = 1
    while shortest <= lengths.max():
        longest = max(2 * shortest, 8)
        group = np.flatnonzero((lengths >= shortest) & (lengths <= longest))
        shortest = longest + 1
        if len(group):
            offsets = np.arange(lengths[group].max())
            size = max(_BLOCK_ENTRIES // len(offsets), 1)
            for begin in range(0, len(group), size):
                yield group[begin : begin + size], offsets


def padded(rows: sparse.csr_array, block: Ints, offsets: Ints) -> tuple[Ints, Bools]:
    begin = rows.indptr.take(block)[:, None]
    real = offsets < rows.indptr.take(block + 1)[:, None] - begin
    return begin + offsets * real, real


def ascending(keys: Any) -> Ints:
    """The flat positions that sort each row of a block."""
    order = np.argsort(keys, axis=1)
    order += np.arange(0, order.size, keys.shape[1])[:, None]
    return order


def before(entries: Floats) -> Floats:
    """The sum of what precedes each entry in its row."""
    ahead = np.zeros_like(entries)
    np.cumsum(entries[:, :-1], axis=1, out=ahead[:, 1:])
    return ahead


def best_listed(rows: sparse.csr_array, vector: Floats) -> Ints:
    """Each row's successor of highest value. No row may be empty."""
    order = np.argsort(vector, kind="stable")
    rank = np.empty(len(vector), np.int32)
    rank[order] = np.arange(len(vector))
    return order[np.maximum.reduceat(rank.take(rows.indices), rows.indptr[:-1])]


def as_rows(parts: list[tuple[Any, Any, Any]], shape: tuple[int, int]) -> sparse.csr_array:
    """From parts (row numbers, successors, mass); a block has one row number for each row."""
    numbers = [np.repeat(block, mass.size // max(len(block), 1)) for block, _, mass in parts]
    columns, mass = (np.concatenate([part[side].ravel() for part in parts]) for side in (1, 2))
    rows = sparse.csr_array((mass, (np.concatenate(numbers), columns)), shape=shape)
    rows.eliminate_zeros()
    return rows
