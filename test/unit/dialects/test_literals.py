"""Passes merge ops whose properties are equal, so equal literals must mean the same."""

import math

import pytest

from gpsimd_compiler.dialects.nki import LiteralAttr
from gpsimd_compiler.dtypes import DType


@pytest.mark.parametrize(
    ("left", "right"), [(0.0, -0.0), (1, 1.0), (1, True), ((1, 2), (1, 2, 3)), ("1", 1), ((), None)]
)
def test_literals_that_differ_in_meaning_are_unequal(left, right):
    assert LiteralAttr(left) != LiteralAttr(right)
    assert LiteralAttr((3, (right,))) != LiteralAttr((3, (left,)))


@pytest.mark.parametrize(
    ("left", "right"), [((-0.0, 2), (-0.0, 2)), (DType.int32, "int32"), (math.inf, float("inf"))]
)
def test_equal_literals_hash_alike(left, right):
    assert len({LiteralAttr(left), LiteralAttr(right)}) == 1
