"""`nki.language`: its loops and constants, and the list of all its names."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend import allocation, elementwise, launch, movement
from gpsimd_compiler.frontend.calls import checked
from gpsimd_compiler.frontend.errors import describe
from gpsimd_compiler.frontend.isa import as_arguments, record
from gpsimd_compiler.frontend.objects import NKIObject
from gpsimd_compiler.frontend.recorder import recorder
from gpsimd_compiler.frontend.reductions import REDUCTIONS
from gpsimd_compiler.frontend.scheduling import expect_free_order, no_reorder
from gpsimd_compiler.frontend.tensor import DynamicSlice, NkiTensor, VirtualRegister
from gpsimd_compiler.frontend.values import as_buffer, as_integer
from gpsimd_compiler.target import TRN3


def _static_range(start: int, stop: int | None = None, step: int = 1) -> range:
    return range(0, start, step) if stop is None else range(start, stop, step)


def _open_loop(kind: type[nki.LoopOp], spelled: str, **given: object) -> nki.LoopOp:
    expect_free_order(spelled)
    for name, value in given.items():
        if not isinstance(value, VirtualRegister | NkiTensor):
            given[name] = as_integer(value, f"'{name}' of {spelled}")
    return recorder().open_loop(kind, as_arguments(kind.SIGNATURE, given, spelled), spelled)


def _loop_register(loop: nki.LoopOp) -> VirtualRegister:
    return VirtualRegister(loop.body.block.args[0])


def dynamic_range(start: object, stop: object = None, step: int = 1) -> Iterator[VirtualRegister]:
    lower, upper = (0, start) if stop is None else (start, stop)
    loop = _open_loop(nki.ForiLoopOp, "nl.dynamic_range", lower=lower, upper=upper, step=step)
    yield _loop_register(loop)
    recorder().close_loop(loop)


def fori_loop(lower: object, upper: object, body_fun: Callable[[Any], Any], step: int = 1) -> None:
    loop = _open_loop(nki.ForiLoopOp, "nl.fori_loop", lower=lower, upper=upper, step=step)
    body_fun(_loop_register(loop))
    recorder().close_loop(loop)


def while_loop(init: object, body_fun: Callable[[Any], object]) -> None:
    loop = _open_loop(nki.WhileLoopOp, "nl.while_loop", init=init)
    condition = body_fun(_loop_register(loop))
    if not isinstance(condition, VirtualRegister):
        raise InputError(
            f"expected the body of nl.while_loop to return a register, found {describe(condition)}",
            fix="return the register that holds the next condition",
        )
    recorder().expect_directly_in(loop)
    recorder().add(nki.YieldOp.of({"value": condition.value}), "nl.while_loop")
    recorder().close_loop(loop)


def device_print(print_prefix: object, tensor: object) -> None:
    record("device_print", print_prefix, tensor)


def random_seed(seed: object) -> None:
    record("set_rng_seed", seed)


def _is_in(*buffers: nki.Buffer) -> Callable[[object], bool]:
    return lambda buffer: as_buffer(buffer) in buffers


@dataclass(frozen=True)
class _TileSize:
    pmax: int = TRN3.partitions
    psum_num_banks: int = 8
    psum_bank_fmax_bytes: int = TRN3.limits.psum_bytes // psum_num_banks
    psum_bank_fmax: int = psum_bank_fmax_bytes // DType.float32.size
    psum_fmax: int = psum_bank_fmax
    psum_min_align: int = 4
    gemm_stationary_fmax: int = TRN3.partitions
    gemm_moving_fmax: int = psum_bank_fmax
    bn_stats_fmax: int = 512
    sbuf_min_align: int = 1
    sbuf_fmax_bytes: int = TRN3.limits.sbuf_bytes
    sbuf_fmax: int = sbuf_fmax_bytes // DType.float32.size
    sbuf_size_bytes: int = TRN3.partitions * TRN3.sbuf_partition_bytes
    total_available_sbuf_size: int = sbuf_fmax_bytes


_FUNCTIONS: list[Callable[..., object]] = [
    allocation.full, allocation.zeros, allocation.ones, allocation.empty_like,
    allocation.zeros_like, allocation.rand, allocation.shared_constant,
    allocation.shared_identity_matrix, allocation.load, allocation.load_transpose2d,
    allocation.store, elementwise.broadcast_to, elementwise.where, elementwise.dropout,
    movement.expand_dims, movement.transpose, movement.matmul, movement.gather_flattened,
    launch.program_id, launch.num_programs, launch.program_ndim,
    dynamic_range, fori_loop, while_loop, no_reorder, device_print, random_seed,
]  # fmt: skip

EXPORTS: Mapping[str, object] = {
    **DType.__members__,
    **nki.Buffer.__members__,
    **elementwise.OPERATORS,
    **{name: checked(each, f"nl.{name}") for name, each in REDUCTIONS.items()},
    **{each.__name__: checked(each, f"nl.{each.__name__}") for each in _FUNCTIONS},
    **dict.fromkeys(("affine_range", "sequential_range", "static_range", "range"), _static_range),
    "MemoryRegion": nki.Buffer,
    "NKIObject": NKIObject,
    "NkiTensor": NkiTensor,
    "DType": DType,
    "bool": DType.uint8,
    "bool_": DType.uint8,
    "ds": DynamicSlice,
    "is_hbm": _is_in(*(buffer for buffer in nki.Buffer if not buffer.on_chip)),
    "is_on_chip": _is_in(nki.Buffer.sbuf, nki.Buffer.psum),
    "is_psum": _is_in(nki.Buffer.psum),
    "is_sbuf": _is_in(nki.Buffer.sbuf),
    "ndarray": allocation.ndarray,
    "tile_size": _TileSize(),
}

LEGACY = frozenset({"arange", "mgrid", "par_dim", "atomic_rmw"})
