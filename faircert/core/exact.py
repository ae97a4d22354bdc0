"""Arrays of exact rationals, at the speed of machine integers wherever those suffice."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[Any]
"""int64, or Python integers where int64 could overflow."""
Rows: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]

_MACHINE_LIMIT = 2**62
_SHARED_DENOMINATOR_BITS = 256
_FINEST_GRAIN = 2**48


def integers(values: Iterable[int]) -> Integers:
    values = [int(value) for value in values]
    return np.array(values, dtype=np.int64 if max(map(abs, values), default=0) < _MACHINE_LIMIT else object)


def _magnitude(array: Integers) -> float | int:
    return math.inf if array.dtype == object else max(int(array.max(initial=1)), -int(array.min(initial=0)))


def _times(a: Integers, b: Integers) -> Integers:
    if b.shape == (1,) and b[0] == 1:
        return a
    product: Integers = a * b if _magnitude(a) * _magnitude(b) < _MACHINE_LIMIT else a.astype(object) * b.astype(object)
    return product


def _plus(a: Integers, b: Integers) -> Integers:
    total: Integers = a + b if _magnitude(a) + _magnitude(b) < _MACHINE_LIMIT else a.astype(object) + b.astype(object)
    return total


class Exact:
    """Numerators over positive denominators. Either may have shape (1,), which stands for every row alike."""

    __slots__ = ("den", "num")
    __array_ufunc__ = None

    def __init__(self, num: Integers, den: Integers | int = 1) -> None:
        self.num: Integers = num
        self.den: Integers = integers([den]) if isinstance(den, int) else den
        if self.den.shape != (1,):
            # Without this, denominators that differ by row would double in length with every operation.
            common = np.gcd(self.num, self.den)
            self.num, self.den = self.num // common, self.den // common

    @staticmethod
    def of(value: Operand) -> Exact:
        return value if isinstance(value, Exact) else Exact(integers([int(value.numerator)]), int(value.denominator))

    @staticmethod
    def from_numbers(values: Sequence[mpq]) -> Exact:
        shared = 1
        for denominator in {int(value.denominator) for value in values}:
            shared = math.lcm(shared, denominator)
            if shared.bit_length() > _SHARED_DENOMINATOR_BITS and shared > denominator**2:
                return Exact(integers(int(v.numerator) for v in values), integers(int(v.denominator) for v in values))
        return Exact(integers(int(value.numerator * (shared // value.denominator)) for value in values), shared)

    @staticmethod
    def from_decimals(mantissas: Integers, places: Integers) -> Exact:
        """Each mantissa over 10 to the power of its places."""
        most = int(places.max(initial=0))
        powers, shifts = integers(10**shift for shift in range(most + 1)), most - places
        if mantissas.dtype != object and (
            _magnitude(mantissas) * 10**most < _MACHINE_LIMIT
            or (np.abs(mantissas) * powers.astype(float)[shifts]).max(initial=0) < 2.0**61
        ):
            # Only a zero can be shifted by more than 18 places and still fit.
            return Exact(mantissas * np.minimum(powers, 10**18).astype(np.int64).take(shifts), 10**most)
        return Exact(mantissas * powers.astype(object)[shifts], 10**most)

    @staticmethod
    def from_mask(mask: Mask) -> Exact:
        return Exact(mask.astype(np.int64))

    @staticmethod
    def joined(first: Exact, second: Exact) -> Exact:
        """The entries of one and then the other."""
        if first.den.shape == second.den.shape == (1,):
            a, b, den = first._aligned(second)
            return Exact(np.concatenate([a, b]), den)
        dens = [np.broadcast_to(each.den, len(each)) for each in (first, second)]
        return Exact(np.concatenate([first.num, second.num]), np.concatenate(dens))

    @staticmethod
    def where(mask: Mask, chosen: Operand, otherwise: Operand) -> Exact:
        a, b, den = Exact.of(chosen)._aligned(otherwise)
        return Exact(np.where(mask, a, b), den)

    def _aligned(self, other: Operand) -> tuple[Integers, Integers, Integers]:
        other = Exact.of(other)
        if self.den.shape == other.den.shape == (1,):
            mine, theirs = int(self.den[0]), int(other.den[0])
            den = math.lcm(mine, theirs)
            scale_mine, scale_theirs = integers([den // mine]), integers([den // theirs])
            return _times(self.num, scale_mine), _times(other.num, scale_theirs), integers([den])
        return _times(self.num, other.den), _times(other.num, self.den), _times(self.den, other.den)

    def __add__(self, other: Operand) -> Exact:
        a, b, den = self._aligned(other)
        return Exact(_plus(a, b), den)

    def __mul__(self, other: Operand) -> Exact:
        other = Exact.of(other)
        return Exact(_times(self.num, other.num), _times(self.den, other.den))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Exact:
        return Exact(-self.num, self.den)

    def __abs__(self) -> Exact:
        return Exact(np.abs(self.num), self.den)

    def __sub__(self, other: Operand) -> Exact:
        return self + -other

    def __rsub__(self, other: Operand) -> Exact:
        return -self + other

    def __truediv__(self, other: Operand) -> Exact:
        other = Exact.of(other)
        if (other.num == 0).any():
            raise ZeroDivisionError
        return self * Exact(np.where(other.num < 0, -other.den, other.den), np.abs(other.num))

    def __lt__(self, other: Operand) -> Mask:
        a, b, _ = self._aligned(other)
        return a < b

    def __gt__(self, other: Operand) -> Mask:
        return Exact.of(other) < self

    def __le__(self, other: Operand) -> Mask:
        return ~(self > other)

    def __ge__(self, other: Operand) -> Mask:
        return ~(self < other)

    def equals(self, other: Operand) -> Mask:
        a, b, _ = self._aligned(other)
        return np.equal(a, b)

    def minimum(self, other: Operand) -> Exact:
        return Exact.where(self < other, self, other)

    def maximum(self, other: Operand) -> Exact:
        return Exact.where(self > other, self, other)

    def __len__(self) -> int:
        return len(self.num)

    def __getitem__(self, rows: Rows | Mask | slice | tuple[Rows, Rows]) -> Exact:
        """These rows. A value that stands for every row stays one value."""
        if self.num.shape == (1,):
            return self
        return Exact(self.num[rows], self.den if self.den.shape == (1,) else self.den[rows])

    def spread(self, count: int) -> Exact:
        """One entry for each of `count` rows."""
        return Exact(np.broadcast_to(self.num, (count,)), self.den)

    def at(self, row: int) -> mpq:
        """One entry, by its position in the flattened array."""
        num, den = (int(part.flat[row if part.size > 1 else 0]) for part in (self.num, self.den))
        return mpq(num, den)

    def tolist(self) -> list[mpq]:
        num, den = np.broadcast_arrays(self.num, self.den)
        return list(map(mpq, num.ravel().tolist(), den.ravel().tolist()))

    def floats(self) -> Floats:
        """Each within a relative 2⁻⁵¹ of its entry, short of underflow; infinite past the range of floats."""
        try:
            return np.asarray(self.num / self.den, dtype=np.float64)
        except OverflowError:
            near = [float(x) if abs(x) < 2**1023 else math.inf if x > 0 else -math.inf for x in self.tolist()]
            return np.array(near).reshape(self.num.shape)

    def _ordered(self) -> Integers:
        """A flat array that sorts as the entries do."""
        return self.num.ravel() if self.den.shape == (1,) else np.array(self.tolist(), dtype=object)

    def argmax(self) -> int:
        return int(self._ordered().argmax())

    def max(self) -> mpq:
        return self.at(self.argmax())

    def argmin(self) -> int:
        return int(self._ordered().argmin())

    def min(self) -> mpq:
        return self.at(self.argmin())

    def constant(self) -> mpq | None:
        """The one value that every entry has, if there is one."""
        return self.at(0) if self.equals(self.at(0)).all() else None

    def sum(self) -> mpq:
        return self.spread(len(self)).sums(np.zeros(len(self), dtype=np.intp), 1)[0]

    def sums(self, groups: Rows, count: int) -> list[mpq]:
        """The total of the entries in each of `count` groups."""
        full = self.spread(len(groups))
        if full.den.shape != (1,):
            terms, den = full._ordered(), 1
        else:
            fits = _magnitude(full.num) * len(groups) < _MACHINE_LIMIT
            terms, den = full.num if fits else full.num.astype(object), int(full.den[0])
        totals = np.zeros(count, dtype=terms.dtype)
        np.add.at(totals, groups, terms)
        return [mpq(total) / den for total in totals.tolist()]

    def running_sums(self) -> Exact:
        if self.den.shape != (1,):
            return Exact.from_numbers(list(itertools.accumulate(self.tolist())))
        return Exact(np.cumsum(self.num.astype(object)), self.den)

    def grain(self) -> mpq | None:
        """The greatest number of which every entry is a whole multiple. None if it would be too fine to be of use."""
        if self.den.shape != (1,) or self.den[0] > _FINEST_GRAIN:
            return None
        # The first few entries often leave nothing in common, and a gcd of them all is slow.
        common = np.gcd.reduce(self.num.flat[:64], initial=0)
        return mpq(int(common if common == 1 else np.gcd.reduce(self.num, axis=None, initial=0)), int(self.den[0]))

    def ranks(self) -> Rows:
        """Each entry's place among the distinct values, so that equal entries get equal ranks."""
        if self.num.dtype == object and self.num.ndim == 1 and self.num.size > 1:
            # Division of Python integers rounds correctly, so it keeps order; only collisions need the slow sort.
            _, first, ranks = np.unique(self.floats(), return_index=True, return_inverse=True)
            if len(first) == len(ranks) or self.equals(self[first[ranks]]).all():
                return ranks
        return np.unique(self._ordered(), return_inverse=True)[1]


Operand: TypeAlias = Exact | mpq | int


def common_grain(grains: Iterable[mpq | None], scales: Iterable[mpq] | None = None) -> mpq | None:
    """The greatest number of which each grain, times its scale, is a whole multiple."""
    common = mpq(0)
    for grain, scale in zip(grains, scales or itertools.repeat(mpq(1)), strict=False):
        if grain is None:
            return None
        step = grain * scale
        common = mpq(math.gcd(common.numerator, step.numerator), math.lcm(common.denominator, step.denominator))
    return common


def combine(features: Iterable[Rows], count: int) -> Rows:
    """Number the distinct combinations of several non-negative codes from 0, in lexicographic order."""
    combined, size = np.zeros(count, dtype=np.intp), 1
    for codes in features:
        width = int(codes.max(initial=0)) + 1
        if size * width >= _MACHINE_LIMIT:
            combined, size = np.unique(combined, return_inverse=True)[1], count
        combined *= width
        combined += codes
        size *= width
    if size <= 4 * count:
        is_used = np.bincount(combined, minlength=size) > 0
        return combined if is_used.all() else (np.cumsum(is_used) - 1)[combined]
    return np.unique(combined, return_inverse=True)[1]
