"""Short decimals read as integers, from an array of cells that are padded with zeros to a multiple of 8 bytes."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from faircert.core.exact import Mask

_MOST_DIGITS = 18
_BATCH = 2**14


class Decimals(NamedTuple):
    found: Mask
    """Cells like -12.50, with no exponent, no zero to spare in front, at most 18 significant digits, and not -0."""
    mantissas: NDArray[np.int64]
    places: NDArray[np.uint8]
    spare: NDArray[np.uint8]
    """How many zeros, and then the point, could go from the end."""


def read_decimals(cells: NDArray[np.bytes_]) -> Decimals:
    batches = np.array_split(cells, 1 + len(cells) // _BATCH)
    return Decimals(*map(np.concatenate, zip(*map(_read_batch, batches), strict=True)))


def by_position(cells: NDArray[np.bytes_]) -> NDArray[np.uint8]:
    """Row i holds every cell's character i."""
    return np.ascontiguousarray(cells.view(np.uint8).reshape(len(cells), cells.itemsize).T)


def _running(marks: Mask) -> Mask:
    """Whether this or an earlier position is marked. NumPy's `accumulate` is slow across rows."""
    marks = marks.copy()
    for position in range(1, len(marks)):
        marks[position] |= marks[position - 1]
    return marks


def _count(marks: Mask) -> NDArray[np.uint8]:
    return np.asarray(reduce(np.add, marks.view(np.uint8)))


def _read_batch(cells: NDArray[np.bytes_]) -> Decimals:
    characters = by_position(cells)
    digits = characters - np.uint8(ord("0"))
    is_digit, is_point, is_negative = digits < 10, characters == ord("."), characters[0] == ord("-")
    is_significant, in_fraction = is_digit & (digits > 0), _running(is_point)
    found = _count(is_digit | is_point | (characters == 0)) + is_negative == len(characters)
    first, second = digits[:2] + is_negative * (digits[1:3] - digits[:2])
    found &= (first < 10) & ((first > 0) | (second >= 10)) & (_count(is_point) <= 1)
    significant = _count(_running(is_significant) & is_digit)
    found &= (significant <= _MOST_DIGITS) & ((significant > 0) | ~is_negative)
    spare = _count(in_fraction & ~_running(is_significant[::-1])[::-1] & (characters > 0))
    # Neighbours are joined two by two, each time in integers just wide enough. Other characters are passed over.
    values, scales = digits * is_digit, is_digit * np.uint8(9) + np.uint8(1)
    for kind in (np.uint8, np.uint16, np.uint32):
        scales = scales.astype(kind, copy=False)
        values, scales = values[::2] * scales[1::2] + values[1::2], scales[::2] * scales[1::2]
    mantissas = values[0].astype(np.int64)
    for value, scale in zip(values[1:], scales[1:], strict=True):
        mantissas = mantissas * scale + value
    mantissas *= found * (1 - 2 * is_negative.view(np.int8))
    return Decimals(found, mantissas, _count(in_fraction & is_digit) * found, spare * found)
