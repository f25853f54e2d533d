"""Loops that multiply are reordered, and short shares overlap. Neither may change a result."""

import numpy as np
import pytest
from support.rules import parse
from xdsl.context import Context

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.lowering.cpp import print_operators
from gpsimd_compiler.passes.schedule_operators import ScheduleOperators
from gpsimd_compiler.sim.operators import OperatorLibrary, TileArgument

FACTORS = [(0x9E3779B1 * n | 1) % 2**31 for n in range(1, 10)]
CASES = {
    "a_short_last_share": (60, 11, DType.int32, 1),
    "idle_cores": (9, 3, DType.int32, 2),
    "signed_bytes": (63, 19, DType.int8, 1),
    "more_literals_than_registers": (125, 1, DType.uint16, 9),
}
"""Partitions, lanes, the input's type, and how many products are XORed."""


def _map(name, partitions, lanes, dtype, terms):
    """The XOR of x * f + mulhi(x, f) for the first factors, and of a constant for each lane."""
    body = [f"%sum0 = irregular.constant {list(range(5, 5 + lanes))} : i32"]
    if lanes == 1:
        body = ["%sum0 = arith.constant 5 : i32"]
    for n, factor in enumerate(FACTORS[:terms]):
        body += [
            f"%f{n} = arith.constant {factor} : i32",
            f"%low{n} = arith.muli %x, %f{n} : i32",
            f"%high{n} = gpsimd.mulhi %x, %f{n}",
            f"%both{n} = arith.addi %low{n}, %high{n} : i32",
            f"%sum{n + 1} = arith.xori %sum{n}, %both{n} : i32",
        ]
    header = f"irregular.map @{name} tiles [{partitions}] (%x: {dtype}[{lanes}])"
    return "\n".join(
        [f"{header} -> (int32[{lanes}]) {{", *body, f"irregular.yield %sum{terms} : i32", "}"]
    )


def _tile(array, dtype):
    partitions, elements = array.shape
    return TileArgument(array.view(np.uint8), dtype, 0, partitions, 0, ((1, elements),))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    module = parse("\n".join(_map(name, *case) for name, case in CASES.items()))
    ScheduleOperators().apply(Context(), module)
    path = tmp_path_factory.mktemp("interleaving") / "op.cpp"
    path.write_text(print_operators(module))
    return path


@pytest.mark.parametrize("on", ["host", pytest.param("xtensa", marks=pytest.mark.xtensa)])
def test_results(source, on):
    for spelling in ("awaited(k", "(copy + 1)", "share.lo - first", "int8_t("):
        assert spelling in source.read_text()
    with OperatorLibrary.build([source], on) as library:
        for name, (partitions, lanes, dtype, terms) in CASES.items():
            x = np.random.default_rng(0).integers(*dtype.limits, (partitions, lanes), dtype.numpy)
            found = np.zeros(x.shape, np.uint32)
            library.call(name, [_tile(x, dtype)], [_tile(found, DType.int32)])
            expected = np.arange(5, 5 + lanes, dtype=np.uint32)
            for factor in FACTORS[:terms]:
                product = x.astype(np.uint32).astype(np.uint64) * np.uint64(factor)
                expected = expected ^ (product + (product >> np.uint64(32))).astype(np.uint32)
            np.testing.assert_array_equal(found, expected, name)
