"""Strided views of tensors: the operands of every instruction."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.caching import cached
from gpsimd_compiler.dialects.nki.storage import Buffer, RegisterType, TensorType, tensor_type
from gpsimd_compiler.dtypes import DType

Pattern = tuple[tuple[int, int], ...]
"""(stride, count) for each dimension, outermost first, with strides in elements."""


def dense_pattern(shape: Sequence[int]) -> Pattern:
    return _dense_pattern(tuple(shape))


@lru_cache(maxsize=4096)
def _dense_pattern(shape: tuple[int, ...]) -> Pattern:
    return tuple((math.prod(shape[axis + 1 :]), count) for axis, count in enumerate(shape))


def pattern_offsets(pattern: Pattern, start: int = 0) -> NDArray[np.int64]:
    """The offset of each element, in row-major order."""
    offsets = np.array([start], np.int64)
    for stride, count in pattern:
        if count > 1:
            offsets = (offsets[:, None] + stride * np.arange(count, dtype=np.int64)).ravel()
    return offsets


def merged_pattern(pattern: Pattern) -> Pattern:
    """The same elements in the same order, in as few dimensions as possible (at least one)."""
    merged: list[tuple[int, int]] = []
    for stride, count in pattern:
        if merged and merged[-1][0] == stride * count:
            merged[-1] = (stride, merged[-1][1] * count)
        elif count > 1:
            merged.append((stride, count))
    return tuple(merged) or ((1, 1),)


@lru_cache(maxsize=4096)
def _shape(pattern: Pattern) -> tuple[int, ...]:
    return tuple(count for _, count in pattern)


@lru_cache(maxsize=4096)
def _extremes(pattern: Pattern, start: int) -> tuple[int, int]:
    reaches = [stride * (count - 1) for stride, count in pattern]
    return start + sum(r for r in reaches if r < 0), start + sum(r for r in reaches if r > 0)


@dataclass(frozen=True)
class DynamicIndex:
    """The run-time part of a view's address: `source` times `stride` bytes."""

    source: View | SSAValue
    """A tile or a register."""
    per_row: bool
    """NKI's `vector_offset`: one index for each row, which replaces the pattern's first stride.
    Otherwise `scalar_offset`: one index for the whole view."""
    stride: int
    extent: int
    """Indices from 0 up to this are in bounds."""
    per_lane: bool = False
    """NKI's `.indirect()`: one index for each element of a row, shared by a group of partitions."""

    @property
    def is_batched(self) -> bool:
        """Whether it is a `vector_offset` with several columns."""
        return self.per_row and isinstance(self.source, View) and self.source.lanes > 1

    @property
    def is_plain(self) -> bool:
        """Whether it is one number, or one column of them. No pass looks through another kind."""
        return not self.per_lane and not self.is_batched


@dataclass(frozen=True)
class View:
    """What `tensor.ap(pattern, offset, dtype=dtype)` is in NKI; any other view reduces to it."""

    tensor: SSAValue
    dtype: DType
    offset: int
    pattern: Pattern
    index: DynamicIndex | None = None

    @staticmethod
    def whole(tensor: SSAValue) -> View:
        storage = tensor_type(tensor)
        return View(tensor, storage.dtype, 0, dense_pattern(storage.shape))

    @cached
    def storage(self) -> TensorType:
        return tensor_type(self.tensor)

    @cached
    def buffer(self) -> Buffer:
        return self.storage.buffer

    @cached
    def shape(self) -> tuple[int, ...]:
        return _shape(self.pattern)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rows(self) -> int:
        """The size of the first dimension: on chip, the partitions."""
        return self.pattern[0][1]

    @cached
    def lanes(self) -> int:
        """Elements in each row."""
        return self.size // self.rows

    @cached
    def first_partition(self) -> int:
        return self.offset * self.dtype.size // self.storage.partition_bytes

    @cached
    def partition_offset(self) -> int:
        """Bytes from the start of its partition to the first element."""
        return self.offset * self.dtype.size % self.storage.partition_bytes

    @property
    def is_dense(self) -> bool:
        """Whether the elements of a row lie side by side, in order."""
        return merged_pattern(self.pattern[1:]) == ((1, self.lanes),)

    @property
    def reachable(self) -> View:
        """A view without an index, of everything that this one could touch."""
        if (index := self.index) is None:
            return self
        if not index.per_lane:
            return View.whole(self.tensor)
        pattern = (self.pattern[0], (index.stride // self.dtype.size, index.extent))
        return replace(self, pattern=pattern, index=None)

    def columns(self, start: int, count: int) -> View:
        """Part of each row of a dense view."""
        return replace(self, offset=self.offset + start, pattern=(self.pattern[0], (1, count)))

    def first_rows(self, count: int) -> View:
        return replace(self, pattern=((self.pattern[0][0], count), *self.pattern[1:]))

    def reinterpreted(self, dtype: DType) -> View:
        """The same bytes as another type. If that has another size, the view must be dense."""
        if dtype.size == self.dtype.size:
            return replace(self, dtype=dtype)
        stride, lanes, offset = (
            elements * self.dtype.size // dtype.size
            for elements in (self.pattern[0][0], self.lanes, self.offset)
        )
        return replace(self, dtype=dtype, offset=offset, pattern=((stride, self.rows), (1, lanes)))

    def slices(self) -> list[tuple[int, int]] | None:
        """(start, stop) in each dimension, if plain slicing of the tensor gives this view."""
        if self.dtype != self.storage.dtype or self.index is not None:
            return None
        dense = _dense_pattern(self.storage.shape)
        if self.pattern == dense and not self.offset:
            return [(0, size) for size in self.shape]
        if [stride for stride, _ in dense] != [stride for stride, _ in self.pattern]:
            return None
        slices: list[tuple[int, int]] = []
        rest = self.offset
        for (stride, size), count in zip(dense, self.shape, strict=True):
            start, rest = divmod(rest, stride)
            if not 0 <= start <= size - count:
                return None
            slices.append((start, start + count))
        return slices

    def verify_form(self) -> None:
        """All but that it stays inside its tensor, which matters only once it is used."""
        if not self.pattern or min(self.shape) < 1:
            raise VerifyException(f"expected a view of positive sizes, found {list(self.shape)}")
        if self.index is not None:
            self._verify_index(self.index)

    def verify(self) -> None:
        layout = self.storage.data
        is_whole = self.pattern is _dense_pattern(layout.shape) and self.dtype is layout.dtype
        if is_whole and not self.offset and self.index is None:
            return
        self.verify_form()
        if self.buffer.on_chip:
            self._verify_partitions()
        elif self.index is None:
            elements = self.storage.bytes // self.dtype.size
            _verify_inside("elements", _extremes(self.pattern, self.offset), elements)

    def _verify_partitions(self) -> None:
        width = self.storage.partition_bytes // self.dtype.size
        if self.rows > 1 and self.pattern[0][0] != width:
            raise VerifyException(
                f"expected the first stride of an on-chip view to be the {width} elements "
                f"of a partition, found {self.pattern[0][0]}"
            )
        first = self.first_partition
        _verify_inside("partitions", (first, first + self.rows - 1), self.storage.shape[0])
        _verify_inside("columns", _extremes(self.pattern[1:], self.offset - first * width), width)

    def _verify_index(self, index: DynamicIndex) -> None:
        if index.extent < 1:
            raise VerifyException(f"expected an index below a positive bound, found {index.extent}")
        if index.per_lane:
            self._verify_indirect(index)
            return
        if not isinstance(index.source, View):
            if index.per_row:
                raise VerifyException("expected a tile as vector_offset, found a register")
            if not isinstance(index.source.type, RegisterType):
                raise VerifyException(f"expected a register as index, found {index.source.type}")
            return
        index.source.verify()
        if index.is_batched and index.source.index is not None:
            raise VerifyException("expected an index tile of several columns at a fixed address")
        expected = (self.rows, 1) if index.per_row else (1, 1)
        found = (index.source.rows, index.source.lanes)
        if (found != expected and not index.is_batched) or not index.source.dtype.is_integer:
            raise VerifyException(
                f"expected an integer index tile of shape {list(expected)}, "
                f"found {index.source.dtype}{list(index.source.shape)}"
            )

    def _verify_indirect(self, index: DynamicIndex) -> None:
        is_row = len(self.pattern) == 2 and self.pattern[1][0] == 0 and not index.per_row
        if not self.buffer.on_chip or not is_row or index.stride != self.dtype.size:
            raise VerifyException("expected .indirect() of adjacent elements in sbuf or psum")
        self.reachable.verify()
        source = index.source
        if not isinstance(source, View) or source.index is not None:
            raise VerifyException("expected a tile at a fixed address as the index of .indirect()")
        source.verify()
        if (source.buffer, source.rows) != (Buffer.sbuf, self.rows) or not source.dtype.is_integer:
            raise VerifyException(
                f"expected an integer index tile of {self.rows} partitions in sbuf, "
                f"found {source.dtype}{list(source.shape)} in {source.buffer}"
            )


def _verify_inside(what: str, extremes: tuple[int, int], size: int) -> None:
    if extremes[0] < 0 or extremes[1] >= size:
        raise VerifyException(
            f"expected a view within {what} 0 to {size - 1} of its tensor, "
            f"found {extremes[0]} to {extremes[1]}"
        )
