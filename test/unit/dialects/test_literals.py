"""Passes merge ops whose properties are equal, so equal literals must mean the same."""

import math

import pytest

from gpsimd_compiler.dialects.nki import LiteralAttr, instruction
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


@pytest.mark.parametrize(("slope", "given"), [(0.0, {}), (-0.0, {"relu_param": -0.0})])
def test_an_argument_is_left_out_only_if_it_means_the_same_as_its_default(slope, given):
    assert instruction("activate2", relu_param=slope).given_arguments == given
