"""Values on their way through an instruction, and which of them are undefined."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Mask: TypeAlias = "NDArray[np.bool_] | None"
"""Marks elements, and broadcasts against them. None marks none, and costs nothing."""

_UNSIGNED: dict[int, np.dtype[Any]] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def unsigned(size: int) -> np.dtype[Any]:
    return _UNSIGNED[size]


def bits(values: Array) -> Array:
    return values.view(_UNSIGNED[values.itemsize])


@cache
def in_each_byte(byte: int, size: int) -> Array:
    return np.array(byte * (0x01010101 >> 8 * (4 - size)), _UNSIGNED[size])


def marked(mask: Array) -> Mask:
    return mask if mask.any() else None


def union(*masks: Mask) -> Mask:
    result = None
    for mask in masks:
        if mask is not None:
            result = mask if result is None else result | mask
    return result


def whole_rows(mask: Mask) -> Mask:
    """The rows in which anything is marked, as a column."""
    return None if mask is None else np.asarray(np.atleast_2d(mask).any(axis=-1, keepdims=True))


class Tile(NamedTuple):
    """Elements as they lie in memory, in rows."""

    values: Array
    flags: Array | None = None
    """Shaped like `values`, and as wide, with 1 in the place of each undefined byte."""

    @property
    def undefined(self) -> Mask:
        return None if self.flags is None else self.flags != 0

    def spoiled(self, *masks: Mask) -> Tile:
        """The same values, with the marked elements undefined too."""
        mask = union(*masks)
        if mask is None or not mask.any():
            return self
        flags = np.broadcast_to(mask, self.values.shape) * in_each_byte(1, self.values.itemsize)
        return Tile(self.values, flags if self.flags is None else flags | self.flags)

    def moved(self, move: Callable[[Array], Array]) -> Tile:
        """Rearranges elements bit for bit. Each byte's definedness goes with it."""
        values = move(bits(self.values)).view(self.values.dtype)
        return Tile(values, None if self.flags is None else move(self.flags))

    def reshaped(self, shape: tuple[int, ...]) -> Tile:
        if shape == self.values.shape:
            return self
        return self.moved(lambda array: array.reshape(shape))


def select(condition: Array, chosen: Tile, other: Tile) -> Tile:
    """Element by element, bit for bit. The tiles have one dtype."""
    values = np.where(condition, bits(chosen.values), bits(other.values)).view(other.values.dtype)
    if chosen.flags is None and other.flags is None:
        return Tile(values)
    flags = [0 if tile.flags is None else tile.flags for tile in (chosen, other)]
    return Tile(values, np.broadcast_to(np.where(condition, *flags), values.shape))
