"""The rules that only AWS's compiler or the hardware would enforce.

An op that breaks one still has a meaning, so verifiers accept it. The compiler checks them on what
it adds to a kernel, and warns about what the user wrote.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import cast

from xdsl.ir import Operation

from gpsimd_compiler.dialects.nki.allocations import AllocOp
from gpsimd_compiler.dialects.nki.instructions import ArgumentsOp, InstructionOp
from gpsimd_compiler.dialects.nki.kernel import KernelOp, ReturnOp
from gpsimd_compiler.dialects.nki.loops import LoopOp
from gpsimd_compiler.dialects.nki.storage import Buffer
from gpsimd_compiler.dialects.nki.symbols import BITVEC_OPERATORS, WORDS
from gpsimd_compiler.dialects.nki.views import View
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.target import TRN3

_Tiles = Mapping[str, View]
"""An instruction's tensor arguments by parameter, without their index tiles."""

MISALIGNED = "to start at partition"
"""In the message for an operand whose first partition no engine can start at."""

_DMAS = frozenset({"dma_copy", "dma_compute", "dma_transpose"})
_REGISTER_MOVES = frozenset({"register_load", "register_move", "register_store"})
_ON_GPSIMD = frozenset(
    {"affine_select", "iota", "local_gather", "nc_n_gather", "nonzero_with_count"}
    | {"sequence_bounds", "tensor_partition_reduce", "topk"}
)

_ENGINES = {
    "dma_copy": ("sync", "scalar"),
    "memset": ("vector", "gpsimd"),
    "nc_transpose": ("tensor", "vector"),
    "rng": ("vector", "gpsimd"),
    "tensor_copy": ("vector", "scalar", "gpsimd"),
    "tensor_scalar": ("vector", "scalar", "gpsimd"),
    "tensor_tensor": ("vector", "gpsimd"),
}

_NOT_BOTH_IN_PSUM = {
    "scalar_tensor_tensor": ("data", "operand1"),
    "select_reduce": ("predicate", "on_true"),
    "tensor_copy_predicated": ("src", "predicate"),
    "tensor_tensor": ("data1", "data2"),
    "tensor_tensor_scan": ("data0", "data1"),
}

_ARITHMETIC_ONLY = frozenset(
    {"scalar_tensor_tensor", "tensor_scalar_cumulative", "tensor_scalar_reduce"}
    | {"tensor_tensor_scan"}
)

_KEEPS_DTYPE = {
    "local_gather": "src_buffer",
    "nc_n_gather": "data",
    "nc_stream_shuffle": "src",
    "nc_transpose": "data",
    "tensor_copy_predicated": "src",
}
"""Instructions that move bits, and the input whose type `dst` must have."""

_FLOATS = tuple(dtype for dtype in DType if not dtype.is_integer)
_NOT_WORDS = tuple(dtype for dtype in DType if dtype not in WORDS)

_DTYPES: Mapping[str, Mapping[str, Collection[DType]]] = {
    "activation": {"scale": [DType.float32]},
    "activation_reduce": {"scale": [DType.float32]},
    "local_gather": {"index": [DType.uint16]},
    "nc_matmul": {"stationary": _FLOATS, "moving": _FLOATS},
    "nc_n_gather": {"indices": [DType.uint32]},
    "nonzero_with_count": {"src": [DType.int32, DType.float32], "dst": [DType.int32]},
    "select_reduce": {"predicate": _NOT_WORDS, "on_true": _NOT_WORDS},
    "sequence_bounds": dict.fromkeys(["dst", "segment_ids"], (DType.int32, DType.float32)),
    "tensor_copy_predicated": {"predicate": [DType.uint8, DType.uint16, DType.uint32]},
    "tensor_scalar_cumulative": {"src": _NOT_WORDS},
    "topk": {"src": [DType.bfloat16], "val_dst": [DType.bfloat16], "idx_dst": [DType.uint32]},
}

_MOST_DMA_SOURCES = 16
_MOST_PATTERN_PAIRS = 4
_TRANSPOSE_AXES = ((1, 0), (2, 1, 0), (3, 1, 2, 0))
_GATHERED_TRANSPOSE_ROWS = 16
_MATMUL_RESULTS = (DType.float32, DType.bfloat16)


def violations(op: Operation) -> list[str]:
    """One message for each rule that the op itself breaks. It must already verify."""
    match op:
        case InstructionOp():
            return [f"{op.instruction}: {message}" for message in _instruction(op)]
        case AllocOp():
            return list(_capacity(op))
        case LoopOp() if isinstance(op.parent_op(), LoopOp):
            return ["expected a run-time loop at the top of the kernel, found one inside another"]
        case ReturnOp():
            return list(_results(op))
        # By name, since the gpsimd dialect builds on this one.
        case ArgumentsOp() if op.name == "gpsimd.call":
            return list(_call_position(op))
        case _:
            return []


def _capacity(op: AllocOp) -> Iterator[str]:
    storage = op.tensor.type
    if not storage.buffer.on_chip:
        return
    limit = TRN3.limits.sbuf_bytes if storage.buffer is Buffer.sbuf else TRN3.limits.psum_bytes
    partition, offset = op.placement or (0, 0)
    if (end := offset + storage.partition_bytes) > limit:
        yield f"expected at most {limit} bytes in a partition of {storage.buffer}, found {end}"
    if (end := partition + storage.shape[0]) > TRN3.partitions:
        yield f"expected a tile within {TRN3.partitions} partitions, found one that needs {end}"


def _results(op: ReturnOp) -> Iterator[str]:
    for view in op.views:
        if view.buffer is not Buffer.shared_hbm and isinstance(view.tensor.owner, Operation):
            yield f"expected a result in shared_hbm or a parameter, found one in {view.buffer}"


def _call_position(op: Operation) -> Iterator[str]:
    expected = "expected a call before the first run-time loop"
    if not isinstance(op.parent_op(), KernelOp | None):
        yield f"{expected}, found one inside a loop"
        return
    earlier = op.prev_op
    while earlier is not None and not isinstance(earlier, LoopOp):
        earlier = earlier.prev_op
    if earlier is not None:
        yield f"{expected}, found one after it"


def _instruction(op: InstructionOp) -> Iterator[str]:
    name, arguments = op.instruction, op.arguments
    tiles = {key: value for key, value in op.given_arguments.items() if isinstance(value, View)}
    for number, source in enumerate(cast(list[View], arguments.get("srcs", []))):
        tiles[f"srcs[{number}]"] = source

    engine = arguments.get("engine", "unknown")
    if engine != "unknown" and engine not in _ENGINES.get(name, [engine]):
        yield f"expected the {' or '.join(_ENGINES[name])} engine, found {engine}"
    yield from _index_tiles(tiles)
    if name in _DMAS:
        yield from _dma(op, tiles)
    elif op.SIGNATURE.communicates:
        yield from _outside_psum(tiles, "a DMA reaches only sbuf and HBM")
    elif name in _REGISTER_MOVES:
        yield from _outside_psum(tiles, "a register cannot be moved to or from psum")
    else:
        yield from _placement(op, tiles)
        yield from _operators(op, tiles)
        yield from _dtypes(name, tiles)
        yield from _sizes(op, tiles)


def _index_tiles(tiles: _Tiles) -> Iterator[str]:
    for key, tile in tiles.items():
        if tile.index is None or not isinstance(source := tile.index.source, View):
            continue
        is_accepted = source.dtype in WORDS or tile.index.per_lane
        if source.buffer is not Buffer.sbuf or not is_accepted:
            yield (
                f"expected an int32 or uint32 tile in sbuf as the index of '{key}', "
                f"found {source.dtype} in {source.buffer}"
            )


def _outside_psum(tiles: _Tiles, why: str) -> Iterator[str]:
    for key, tile in tiles.items():
        if tile.buffer is Buffer.psum:
            yield f"expected '{key}' outside psum ({why}), found it in psum"


def _in_buffer(tiles: _Tiles, key: str, buffer: Buffer) -> Iterator[str]:
    if tiles[key].buffer is not buffer:
        yield f"expected '{key}' in {buffer} on the Tensor Engine, found it in {tiles[key].buffer}"


def _dma(op: InstructionOp, tiles: _Tiles) -> Iterator[str]:
    yield from _outside_psum(tiles, "a DMA reaches only sbuf and HBM")
    for key, tile in tiles.items():
        if tile.index is None or not tile.buffer.on_chip:
            continue
        if key != "dst":
            yield f"expected a fixed address for '{key}' in {tile.buffer}, found a run-time offset"
        elif tile.index.per_row:
            yield f"expected a tensor in HBM for a vector_offset, found '{key}' in {tile.buffer}"
    if op.instruction == "dma_compute":
        yield from _dma_compute(op, tiles["dst"])
        return
    dst, src = tiles["dst"], tiles["src"]
    if op.arguments["dge_mode"] == "hwdge" and dst.dtype != src.dtype:
        yield f"expected one type with hwdge, found {src.dtype} copied to {dst.dtype}"
    if op.instruction == "dma_transpose":
        yield from _dma_transpose(op, src)


def _dma_compute(op: InstructionOp, dst: View) -> Iterator[str]:
    arguments = op.arguments
    sources, scales = cast(list[View], arguments["srcs"]), arguments["scales"]
    if arguments["reduce_op"] != "add":
        yield f"expected add as 'reduce_op', found {arguments['reduce_op']}"
    if scales not in (None, (1,) * len(sources)):
        yield f"expected a scale of 1 for each source, found {scales}"
    if not 1 <= len(sources) <= _MOST_DMA_SOURCES:
        yield f"expected 1 to {_MOST_DMA_SOURCES} sources, found {len(sources)}"
    is_indirect = any(view.index is not None for view in (dst, *sources))
    if is_indirect and (len(sources) != 2 or dst not in sources):
        yield (
            "expected two sources, one of them 'dst', with a run-time offset, "
            f"found {len(sources)} of which {sources.count(dst)} are 'dst'"
        )


def _dma_transpose(op: InstructionOp, src: View) -> Iterator[str]:
    if (axes := op.arguments["axes"]) is not None and axes not in _TRANSPOSE_AXES:
        yield f"expected one of {', '.join(map(str, _TRANSPOSE_AXES))} as 'axes', found {axes}"
    if src.index is None or not src.index.per_row:
        return
    index = cast(View, src.index.source)
    if (src.dtype.size, index.dtype, src.rows % _GATHERED_TRANSPOSE_ROWS) != (2, DType.uint32, 0):
        yield (
            f"expected 2-byte data and a multiple of {_GATHERED_TRANSPOSE_ROWS} uint32 indices, "
            f"found {src.dtype} and {src.rows} of {index.dtype}"
        )


def _placement(op: InstructionOp, tiles: _Tiles) -> Iterator[str]:
    for key, tile in tiles.items():
        if not tile.buffer.on_chip:
            yield f"expected '{key}' in sbuf or psum, found it in {tile.buffer}"
        elif (start := _start_partition(tile)) and not TRN3.legal_start(start, tile.rows):
            legal = [str(p) for p in range(TRN3.partitions) if TRN3.legal_start(p, tile.rows)]
            yield (
                f"expected '{key}', of {tile.rows} partitions, {MISALIGNED} "
                f"{' or '.join(legal)}, found {start}"
            )
    arguments = op.arguments
    is_power = op.instruction == "tensor_tensor" and arguments["op"] == "power"
    if op.instruction in _ON_GPSIMD or arguments.get("engine") == "gpsimd" or is_power:
        yield from _outside_psum(tiles, "GPSIMD cannot reach it")
    pair = _NOT_BOTH_IN_PSUM.get(op.instruction)
    if pair is not None and all(key in tiles and tiles[key].buffer is Buffer.psum for key in pair):
        yield f"expected at most one input in psum, found '{pair[0]}' and '{pair[1]}'"


def _start_partition(tile: View) -> int:
    owner = tile.tensor.owner
    placement = owner.placement if isinstance(owner, AllocOp) else None
    return tile.first_partition + (placement[0] if placement is not None else 0)


def _operators(op: InstructionOp, tiles: _Tiles) -> Iterator[str]:
    arguments = op.arguments
    operators = [arguments.get(key) for key in ("op", "op0", "op1", "reduce_op")]
    bitvec = next((name for name in operators if name in BITVEC_OPERATORS), None)
    if bitvec is None and op.instruction == "tensor_scalar":
        for key in ("operand0", "operand1"):
            if key in tiles and tiles[key].dtype is not DType.float32:
                yield f"expected a float32 tile as '{key}' of arithmetic, found {tiles[key].dtype}"
    if bitvec is None:
        return
    if op.instruction in _ARITHMETIC_ONLY:
        yield f"expected an arithmetic operator, found {bitvec}"
    if (engine := arguments.get("engine")) not in (None, "unknown", "vector"):
        yield f"expected the vector engine for {bitvec}, found {engine}"


def _dtypes(name: str, tiles: _Tiles) -> Iterator[str]:
    for key, allowed in _DTYPES.get(name, {}).items():
        if key in tiles and tiles[key].dtype not in allowed:
            yield f"expected '{key}' to be {' or '.join(allowed)}, found {tiles[key].dtype}"
    if (key := _KEEPS_DTYPE.get(name, "")) in tiles and tiles[key].dtype != tiles["dst"].dtype:
        yield f"expected 'dst' to be {tiles[key].dtype} like '{key}', found {tiles['dst'].dtype}"


def _sizes(op: InstructionOp, tiles: _Tiles) -> Iterator[str]:
    pattern = op.arguments.get("pattern")
    if isinstance(pattern, tuple) and len(pattern) > _MOST_PATTERN_PAIRS:
        yield f"expected at most {_MOST_PATTERN_PAIRS} pairs in 'pattern', found {len(pattern)}"
    if op.instruction == "nc_transpose":
        yield from _transpose(op, tiles)
    if op.instruction == "nc_matmul":
        yield from _matmul(op, tiles)


def _transpose(op: InstructionOp, tiles: _Tiles) -> Iterator[str]:
    data, engine = tiles["data"], op.arguments["engine"]
    if engine == "tensor":
        yield from _in_buffer(tiles, "data", Buffer.sbuf)
        yield from _in_buffer(tiles, "dst", Buffer.psum)
        return
    buffers = (data.buffer, tiles["dst"].buffer)
    on_vector = engine == "vector" or buffers != (Buffer.sbuf, Buffer.psum)
    if on_vector and max(data.rows, data.lanes) > TRN3.quadrant:
        yield (
            f"expected at most {TRN3.quadrant} x {TRN3.quadrant} on the Vector Engine, found "
            f"{data.rows} x {data.lanes}; the Tensor Engine takes more, from sbuf to psum"
        )


def _matmul(op: InstructionOp, tiles: _Tiles) -> Iterator[str]:
    for key, buffer in (("stationary", Buffer.sbuf), ("moving", Buffer.sbuf), ("dst", Buffer.psum)):
        yield from _in_buffer(tiles, key, buffer)
    if not op.arguments["is_transpose"] and (dtype := tiles["dst"].dtype) not in _MATMUL_RESULTS:
        yield f"expected 'dst' to be {' or '.join(_MATMUL_RESULTS)}, found {dtype}"
