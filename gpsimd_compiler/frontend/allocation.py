"""The functions of `nki.language` that make, load and store tensors."""

from __future__ import annotations

import os
from functools import partial
from typing import cast

import numpy as np

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.guesses import guess_label
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.calls import checked
from gpsimd_compiler.frontend.isa import record
from gpsimd_compiler.frontend.recorder import recorder
from gpsimd_compiler.frontend.scheduling import issued_count
from gpsimd_compiler.frontend.tensor import NkiTensor, as_tensor
from gpsimd_compiler.frontend.values import as_buffer, as_dtype, as_integer, as_integers

_SBUF = nki.Buffer.sbuf


def record_guess(function: str, instruction: str, *positional: object) -> None:
    """An instruction that AWS's `nl.<function>` may not use. Its name keeps it out of operators."""
    record(instruction, *positional, name=guess_label(function, issued_count()))


def as_matrix(value: object, what: str) -> NkiTensor:
    if (tensor := as_tensor(value, what)).ndim != 2:
        raise InputError(f"expected two dimensions in {what}, found {tensor!r}", fix="reshape it")
    return tensor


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
    if tile.buffer.on_chip:
        record("memset", tile, fill_value)
    else:
        width = tile.shape[-1]
        row = shared_constant(np.full(width, fill_value, tile.dtype.numpy)).view(tile.dtype)
        record("dma_copy", tile, row.ap([[0, tile.size // width], [1, width]]))
    return tile


def zeros(shape: object, dtype: object, buffer: object = _SBUF, name: str = "") -> NkiTensor:
    return full(shape, 0, dtype, buffer, name)


def ones(shape: object, dtype: object, buffer: object = _SBUF, name: str = "") -> NkiTensor:
    return full(shape, 1, dtype, buffer, name)


def empty_like(x: object, dtype: object = None, buffer: object = None, name: str = "") -> NkiTensor:
    model = as_tensor(x, "'x'")
    return ndarray(model.shape, _type(dtype, model), buffer or model.buffer, name)


def zeros_like(x: object, dtype: object = None, buffer: object = None, name: str = "") -> NkiTensor:
    model = as_tensor(x, "'x'")
    return zeros(model.shape, _type(dtype, model), buffer or _SBUF, name)


def _type(dtype: object, model: NkiTensor) -> object:
    return model.dtype if dtype is None else dtype


def tile_like(x: NkiTensor, dtype: object = None) -> NkiTensor:
    return empty_like(x, dtype, _SBUF)


def rand(shape: object, dtype: object, buffer: object = _SBUF, name: str = "") -> NkiTensor:
    tile = ndarray(shape, dtype, buffer, name)
    record_guess("rand", "rand2", tile, 0.0, 1.0)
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
    tile = tile_like(as_tensor(src, "'src' of nl.load"), dtype)
    record("dma_copy", tile, src)
    return tile


def load_transpose2d(src: object, dtype: object = None) -> NkiTensor:
    source = as_matrix(src, "'src' of nl.load_transpose2d")
    tile = ndarray(source.shape[::-1], _type(dtype, source))
    record("dma_copy", tile, source.permute((1, 0)))
    return tile


def store(dst: object, value: object) -> None:
    record("dma_copy", dst, value)
