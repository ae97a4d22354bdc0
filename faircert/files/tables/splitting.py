"""Long CSV files in which no quoted cell holds a delimiter, a quote or a line end, so that reading is only splitting.

Any other file, and any irregular one, is left to `csv`, which alone decides what those mean.
"""

from __future__ import annotations

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from faircert.core import limits
from faircert.core.columns import Column
from faircert.files.tables.packed import WORD, Packed, packed_column
from faircert.pairs.threads import cores, keep_freed_memory

_CHUNK = 2**20
"""Enough bytes for threads to spend their time in NumPy, and few enough to stay in the cache."""
_WIDEST = 8 * WORD
"""Padding every cell to a greater width than this would waste memory."""
_MASKS = (np.tri(_WIDEST + 1, _WIDEST, -1, dtype=np.uint8) * np.uint8(255)).view(np.uint64)
"""Row n keeps the first n bytes."""


class _Irregular(Exception):
    pass


def count_lines(data: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    characters = np.frombuffer(data, dtype=np.uint8)
    chunks = (characters[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
    return sum(int(np.count_nonzero(chunk == ord("\n"))) for chunk in chunks)


def split(data: bytes, start: int, delimiter: str, width: int) -> tuple[list[Column], int] | None:
    """The columns and the number of the lines from byte `start` on, or None if this is not such a file."""
    keep_freed_memory()
    cuts, end = [start], len(data)
    while end > start and data[end - 1] == ord("\n"):
        end -= 1
    while (cut := data.find(b"\n", cuts[-1] + _CHUNK, end)) >= 0:
        cuts.append(cut + 1)
    chunks = [memoryview(data)[first : last - 1] for first, last in itertools.pairwise([*cuts, end + 1])]
    try:
        with ThreadPoolExecutor(cores()) as pool:
            parts = list(pool.map(lambda chunk: _cells(chunk, delimiter, width), chunks))
            columns = pool.map(lambda cells: packed_column(np.concatenate(cells)), zip(*parts, strict=True))
            return list(columns), sum(len(part[0]) for part in parts)
    except _Irregular:
        return None


def _cells(lines: memoryview, delimiter: str, width: int) -> list[Packed]:
    data = b"".join([lines, b"\n", bytes(_WIDEST)])
    characters = np.frombuffer(data, dtype=np.uint8)
    is_line_end = characters == ord("\n")
    ends = np.flatnonzero(is_line_end | (characters == ord(delimiter)))
    if len(ends) != width * np.count_nonzero(is_line_end) or not is_line_end[ends[width - 1 :: width]].all():
        raise _Irregular
    starts = np.concatenate([[0], ends[:-1] + 1])
    if b'"' in data:
        _unquote(characters, starts, ends)
    return [_packed(data, starts[index::width], ends[index::width]) for index in range(width)]


def _unquote(characters: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    """Move the cells' bounds inside their quotes. Every quote must open a cell, perhaps after spaces, or close it."""
    quotes = np.flatnonzero(characters == ord('"'))
    quoted = np.flatnonzero(characters[ends - 1] == ord('"'))
    if not np.array_equal(quotes[1::2], ends[quoted] - 1) or len(quotes) % 2:
        raise _Irregular
    while len(padded := quoted[characters[starts[quoted]] == ord(" ")]):
        starts[padded] += 1
    if not np.array_equal(quotes[::2], starts[quoted]):
        raise _Irregular
    starts[quoted] += 1
    ends[quoted] -= 1


def _packed(data: bytes, starts: np.ndarray, ends: np.ndarray) -> Packed:
    lengths = ends - starts
    if (longest := int(lengths.max())) > limits.CELL_CHARACTERS:
        raise _Irregular
    if longest > _WIDEST:
        return np.array([data[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)], object)
    size = max(-(-longest // WORD), 1) * WORD
    # A window of `size` bytes starts at every byte. What one holds past its cell's end is then cleared.
    cells: Packed = np.ndarray(len(data) - size + 1, f"V{size}", data, strides=1)[starts]
    cells.view(np.uint64)[:] &= _MASKS[:, : size // WORD].take(lengths, axis=0).ravel()
    return cells.view(f"S{size}")
