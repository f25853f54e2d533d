"""`nki.language`: allocation, loops, and the functions that stand for one instruction."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.symbols import ACTIVATIONS, ALU_OPERATORS, UNARY_OPERATORS
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.calls import checked
from gpsimd_compiler.frontend.errors import describe
from gpsimd_compiler.frontend.isa import as_arguments, record
from gpsimd_compiler.frontend.objects import NKIObject
from gpsimd_compiler.frontend.recorder import recorder
from gpsimd_compiler.frontend.tensor import DynamicSlice, NkiTensor, VirtualRegister, as_tensor
from gpsimd_compiler.frontend.values import as_buffer, as_dtype, as_integer, as_integers
from gpsimd_compiler.target import TRN3

_SBUF = nki.Buffer.sbuf


class _AnyTensor(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, NkiTensor)


class ndarray(NkiTensor, metaclass=_AnyTensor):
    """Allocates a tensor. It is a class because kernels also use it as an annotation."""

    @partial(checked, spelled="nl.ndarray")
    def __init__(
        self,
        shape: object,
        dtype: object,
        buffer: object = _SBUF,
        name: str = "",
        address: object = None,
    ) -> None:
        sizes = as_integers(shape, "a size")
        storage = nki.TensorType.of(as_dtype(dtype), sizes, as_buffer(buffer))
        place = None if address is None else as_integers(address, "an address")
        op = recorder().add(nki.AllocOp(storage, str(name or ""), place), "nl.ndarray")
        super().__init__(nki.View.whole(op.tensor), name)


def full(
    shape: object, fill_value: object, dtype: object, buffer: object = _SBUF, name: str = ""
) -> NkiTensor:
    tile = ndarray(shape, dtype, buffer, name)
    record("memset", tile, fill_value)
    return tile


def zeros(shape: object, dtype: object, buffer: object = _SBUF, name: str = "") -> NkiTensor:
    return full(shape, 0, dtype, buffer, name)


def ones(shape: object, dtype: object, buffer: object = _SBUF, name: str = "") -> NkiTensor:
    return full(shape, 1, dtype, buffer, name)


def empty_like(x: object, dtype: object = None, buffer: object = None, name: str = "") -> NkiTensor:
    model = as_tensor(x, "'x'")
    element = model.dtype if dtype is None else dtype
    return ndarray(model.shape, element, _SBUF if buffer is None else buffer, name)


def zeros_like(x: object, dtype: object = None, buffer: object = None, name: str = "") -> NkiTensor:
    tile = empty_like(x, dtype, buffer, name)
    record("memset", tile, 0)
    return tile


def shared_constant(constant: object) -> NkiTensor:
    is_file = isinstance(constant, str | os.PathLike)
    array = np.load(cast(str, constant)) if is_file else np.asarray(constant)
    dtype = as_dtype(array.dtype, "the type of a shared_constant")
    storage = nki.TensorType.of(dtype, array.shape, nki.Buffer.shared_hbm)
    op = nki.ConstantOp(storage, array.astype(dtype.numpy).tobytes())
    return NkiTensor(nki.View.whole(recorder().add(op, "nl.shared_constant").tensor))


def shared_identity_matrix(n: object, dtype: object = DType.uint8, dst: object = None) -> NkiTensor:
    size = as_integer(n, "'n' of nl.shared_identity_matrix")
    element = as_dtype(dtype) if dst is None else as_tensor(dst, "'dst'").dtype
    tile = ndarray((size, size), element) if dst is None else as_tensor(dst, "'dst'")
    record("dma_copy", tile, shared_constant(np.eye(size).astype(element.numpy)))
    return tile


def load(src: object, dtype: object = None) -> NkiTensor:
    tile = empty_like(as_tensor(src, "'src' of nl.load"), dtype)
    record("dma_copy", tile, src)
    return tile


def store(dst: object, value: object) -> None:
    record("dma_copy", dst, value)


def _binary(name: str) -> Callable[..., NkiTensor]:
    def function(x: object, y: object, dtype: object = None) -> NkiTensor:
        reverse = not isinstance(x, NkiTensor) or (
            isinstance(y, NkiTensor) and x.ir.lanes == 1 < y.ir.lanes
        )
        tile, other = (y, x) if reverse else (x, y)
        result = empty_like(as_tensor(tile, f"'x' or 'y' of nl.{name}"), dtype)
        if isinstance(other, NkiTensor) and other.ir.lanes > 1:
            record("tensor_tensor", result, tile, other, function)
        else:
            record("tensor_scalar", result, tile, function, other, reverse)
        return result

    return _named(function, name)


def _unary(name: str) -> Callable[..., NkiTensor]:
    def function(x: object, dtype: object = None) -> NkiTensor:
        tile = as_tensor(x, f"'x' of nl.{name}")
        result = empty_like(tile, dtype)
        if name == "invert":
            ones = tile.dtype.limits[1] if tile.dtype.is_unsigned else -1
            record("tensor_scalar", result, tile, _OPERATORS["bitwise_xor"], ones)
        elif name in ("copy", "reciprocal"):
            record("tensor_copy" if name == "copy" else name, result, tile)
        else:
            record("activation", result, function, tile)
        return result

    return _named(function, name)


def _named(function: Callable[..., NkiTensor], name: str) -> Callable[..., NkiTensor]:
    """As an instruction's argument, an operator is known by its name."""
    function.__name__ = function.__qualname__ = name
    return checked(function, f"nl.{name}")


_OPERATORS = {
    name: _unary(name) if name in UNARY_OPERATORS | ACTIVATIONS else _binary(name)
    for name in sorted(ALU_OPERATORS | ACTIVATIONS)
}


def _static_range(start: int, stop: int | None = None, step: int = 1) -> range:
    return range(0, start, step) if stop is None else range(start, stop, step)


def _open_loop(kind: type[nki.LoopOp], spelled: str, **given: object) -> nki.LoopOp:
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


def program_id(axis: int = 0) -> int:
    """Only launches on one core are traced."""
    return 0


def num_programs(axes: object = 0) -> int:
    return 1


def program_ndim() -> int:
    return 0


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
    full, zeros, ones, empty_like, zeros_like, shared_constant, shared_identity_matrix, load, store,
    dynamic_range, fori_loop, while_loop, program_id, num_programs, program_ndim,
]  # fmt: skip

EXPORTS: Mapping[str, object] = {
    **DType.__members__,
    **nki.Buffer.__members__,
    **_OPERATORS,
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
    "ndarray": ndarray,
    "tile_size": _TileSize(),
}

NOT_YET_TRACED = frozenset(
    {"all", "broadcast_to", "bypass", "ceil", "cos", "device_print", "divide"}
    | {"dropout", "expand_dims", "floor", "fmod", "gather_flattened", "load_transpose2d"}
    | {"logical_not", "matmul", "max", "mean", "min", "mod", "negative", "no_reorder", "prod"}
    | {"rand", "random_seed", "rms_norm", "softmax", "sum", "tan"}
    | {"transpose", "trunc", "var", "where", "tfloat32", "float8_e8m0fnu", "float8_e5m2_x4"}
    | {"float8_e4m3fn_x4", "float4_e2m1fn_x4"}
)

LEGACY = frozenset({"arange", "mgrid", "par_dim", "atomic_rmw"})
