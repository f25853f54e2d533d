"""What must fit: tiles in SBUF, and blocks in a core's stack and in one copy."""

from itertools import product

from support.frontend import nisa, nl, tile, traced
from xdsl.dialects.builtin import i32
from xdsl.ir import Block, Region

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.blocking import blockings
from gpsimd_compiler.passes.analysis.liveness import BufferUse, peak_sbuf_bytes
from gpsimd_compiler.passes.analysis.stages import Stages
from gpsimd_compiler.target import TRN3


def chain():
    first = tile(4, 1000)
    nisa.memset(first, 0)
    second = tile(4, 1000, dtype="int8")
    nisa.tensor_copy(second, first)
    third = tile(4, 2000)
    nisa.tensor_copy(third[:, :1000], second)
    nisa.memset(tile(4, 4000, buffer="psum"), 0)


def test_the_peak_counts_live_sbuf_tiles_rounded_up():
    assert peak_sbuf_bytes(list(traced(chain).body.ops)) == 1024 + 8000


def test_a_tile_that_a_loop_uses_lives_through_it():
    def kernel():
        kept = tile(4, 8)
        nisa.memset(kept, 0)
        nisa.memset(tile(4, 800), 0)
        nl.fori_loop(0, 2, lambda _: nisa.memset(kept, 1))

    assert peak_sbuf_bytes(list(traced(kernel).body.ops)) == 32 + 3200


def test_folding_lengthens_the_life_of_the_tile_that_stays():
    ops = list(traced(chain).body.ops)
    use, second, third = BufferUse(ops), ops[2].tensor, ops[4].tensor
    assert not use.try_folding(second, third, limit=11999)
    assert use.peak == 9024
    assert use.try_folding(second, third, limit=12000)
    assert use.peak == 12000


def identity(tiles, lanes, dtype):
    block, port = Block(arg_types=[i32]), irregular.Port(dtype, lanes)
    block.add_op(irregular.YieldOp(*block.args))
    return irregular.MapOp("f", tiles, [port], [port], Region(block))


def test_blocks_cover_all_rows_within_the_stack_and_one_copy():
    shapes = product((1, 7, 8, 100, 128), (1, 2, 7, 64), (1, 24, 256, 3000), ("int8", "int32"))
    for height, slots, lanes, dtype in shapes:
        region = identity([height] * slots, lanes, DType(dtype))
        candidates, row_bytes = blockings(region, Stages(region), TRN3), lanes * DType(dtype).size
        assert candidates
        for blocks in candidates:
            assert blocks.units * blocks.rows_per_unit == height * slots
            assert slots % blocks.rows_per_unit == 0
            assert blocks.rows_per_unit == slots or blocks.units_per_block == 1
            assert blocks.rows_per_unit * row_bytes <= TRN3.copy_row_bytes
            stack = 2 * blocks.buffers * blocks.rows_per_block * row_bytes
            assert 0 < stack <= TRN3.limits.stack_bytes - TRN3.frame_bytes
            assert blocks.buffers == (2 if blocks.blocks_per_core > 1 else 1)


def test_a_row_that_does_not_fit_has_no_blocking():
    region = identity([8], 4097, DType.int32)
    assert blockings(region, Stages(region), TRN3) == []
