"""Hashing in whole-array steps: equal rows in linear time, where a sort would take longer, and samples."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from faircert.core.exact import Rows

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""2⁶⁴ over the golden ratio, for Knuth's multiplicative hashing."""


def first_equal(columns: Sequence[NDArray[np.uint64]], seed: int = 1) -> Rows:
    """For each row, the first that agrees with it in every column."""
    count = len(columns[0])
    hashes, bits = columns[0] + np.uint64(seed), count.bit_length() + 1
    for column in columns[1:]:
        hashes *= _GOLDEN
        hashes ^= hashes >> np.uint64(32)
        hashes ^= column
    hashes *= _GOLDEN + np.uint64(seed * 2**33)
    hashes >>= np.uint64(64 - bits)
    slots, table = hashes.view(np.int64), np.empty(1 << bits, dtype=np.min_scalar_type(count))
    # Of several values for one slot NumPy keeps the last. Rows that differ from their slot's first try again.
    table[slots[::-1]] = np.arange(count, dtype=table.dtype)[::-1]
    firsts = table.take(slots).astype(np.intp)
    if len(rest := np.flatnonzero(reduce(np.logical_or, (column != column[firsts] for column in columns)))):
        firsts[rest] = rest[first_equal([column[rest] for column in columns], seed + 1)]
    return firsts


def by_appearance(firsts: Rows) -> tuple[Rows, Rows]:
    """From `first_equal`: the distinct rows, and each row's place among them."""
    is_first = np.zeros(len(firsts), dtype=bool)
    is_first[firsts] = True
    distinct = np.flatnonzero(is_first)
    places = np.empty(len(firsts), dtype=np.intp)
    places[distinct] = np.arange(len(distinct))
    return distinct, places.take(firsts)


def scattered(limit: int, count: int) -> Rows:
    """Numbers below the limit that fall as if at random, without the time that it takes to import `numpy.random`."""
    hashes = np.arange(1, count + 1, dtype=np.uint64) * _GOLDEN
    mixed: Rows = ((hashes ^ hashes >> np.uint64(32)) * _GOLDEN >> np.uint64(24)).astype(np.intp)
    return mixed % limit
