"""Spells a view as the simplest NKI expression that gives exactly that view."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from xdsl.ir import SSAValue
from xdsl.utils.exceptions import DiagnosticException

from gpsimd_compiler.dialects.nki import DynamicIndex, View
from gpsimd_compiler.dialects.nki.views import dense_pattern
from gpsimd_compiler.dtypes import DType

_Shape = tuple[int, ...]


@dataclass(frozen=True)
class ViewSpeller:
    name_of: Callable[[SSAValue], str]
    language: str
    """The name under which `nki.language` is imported."""

    def spell(self, view: View | SSAValue) -> str:
        if not isinstance(view, View):
            return self.name_of(view)
        if view.buffer.on_chip and view.rows == 1:
            # The dialect ignores the stride of a single partition, but NKI wants the true one.
            width = view.storage.partition_bytes // view.dtype.size
            view = replace(view, pattern=((width, 1), *view.pattern[1:]))
        if view == View.whole(view.tensor):
            return self.name_of(view.tensor)
        if view.index is not None and view.index.per_lane:
            offsets = self.spell(view.index.source)
            return f"{self.spell(view.reachable)}.indirect({offsets}, num_elem={view.lanes})"
        if view.index is not None:
            return self._indexed(view, view.index)
        return self._sliced(view) or self._access_pattern(view, view.storage.dtype)

    def _typed(self, view: View, dtype: DType) -> tuple[str, _Shape] | None:
        """The view's whole tensor as `dtype`, and its shape then, if `.view` can give that."""
        text, storage = self.name_of(view.tensor), view.storage
        if dtype == storage.dtype:
            return text, storage.shape
        shape = storage.shape
        has_no_free_dim = storage.buffer.on_chip and len(shape) == 1
        if has_no_free_dim or shape[-1] * storage.dtype.size % dtype.size:
            fixed = shape[:1] if storage.buffer.on_chip else ()
            shape = (*fixed, math.prod(shape[len(fixed) :]))
            text += f".reshape({shape})"
        last, rest = divmod(shape[-1] * storage.dtype.size, dtype.size)
        return None if rest else (f"{text}.view({self.language}.{dtype})", (*shape[:-1], last))

    def _sliced(self, view: View) -> str | None:
        typed = self._typed(view, view.dtype)
        if typed is None or (view.buffer.on_chip and len(view.pattern) < 2):
            return None
        text, shape = typed
        if (subscript := _subscript(view, shape)) is not None:
            return text + subscript
        reshaped = _shape_with_strides([stride for stride, _ in view.pattern], math.prod(shape))
        if reshaped is None or (subscript := _subscript(view, reshaped)) is None:
            return None
        return f"{text}.reshape({reshaped}){subscript}"

    def _access_pattern(
        self, view: View, dtype: DType, receiver: str | None = None, index: Sequence[str] = ()
    ) -> str:
        """`.ap` on a receiver of type `dtype` that starts where the tensor does."""
        arguments = [str([list(dim) for dim in view.pattern])]
        arguments += [f"offset={view.offset}"] if view.offset else []
        arguments += index
        arguments += [f"dtype={self.language}.{view.dtype}"] if view.dtype != dtype else []
        return f"{receiver or self.name_of(view.tensor)}.ap({', '.join(arguments)})"

    def _indexed(self, view: View, index: DynamicIndex) -> str:
        """NKI takes the index's stride and bound from a dimension of the receiver, so find one."""
        for dtype in (view.storage.dtype, view.dtype, DType.uint8):
            typed = self._typed(view, dtype)
            if typed is None or index.stride % dtype.size:
                continue
            found = _dimension(typed[1], index.stride // dtype.size, index, view.buffer.on_chip)
            if found is None:
                continue
            methods, dim = found
            keyword = "vector_offset" if index.per_row else "scalar_offset"
            arguments = [f"{keyword}={self.spell(index.source)}"]
            arguments += [f"indirect_dim={dim}"] if dim else []
            return self._access_pattern(view, dtype, typed[0] + methods, arguments)
        raise DiagnosticException(
            f"expected a run-time index that stays inside {view.storage}, "
            f"found {index.extent} steps of {index.stride} bytes"
        )


def _subscript(view: View, shape: _Shape) -> str | None:
    """The slices that cut the view out of a dense tensor of this shape."""
    if len(shape) != len(view.pattern):
        return None
    slices: list[str] = []
    rest = view.offset
    for (unit, size), (stride, count) in zip(dense_pattern(shape), view.pattern, strict=True):
        start, rest = divmod(rest, unit)
        step, remainder = divmod(stride, unit)
        stop = start + (count - 1) * step + 1
        if remainder or step < 1 or (step > 1 and count == 1) or start < 0 or stop > size:
            return None
        slices.append(":" if count == size else f"{start}:{stop}" + (f":{step}" * (step > 1)))
    return f"[{', '.join(slices)}]" if view.shape != shape else ""


def _shape_with_strides(strides: Sequence[int], elements: int) -> _Shape | None:
    """The shape of the dense tensor that has these strides, if there is one."""
    spans = list(zip([elements, *strides], strides, strict=False))
    if strides[-1] != 1 or any(stride < 1 or span % stride for span, stride in spans):
        return None
    return tuple(span // stride for span, stride in spans)


def _dimension(
    shape: _Shape, stride: int, index: DynamicIndex, on_chip: bool
) -> tuple[str, int] | None:
    """Methods that give a dense tensor a dimension that fits the index, and its number."""
    for dim, (unit, size) in enumerate(dense_pattern(shape)):
        if unit == stride and size >= index.extent and not (index.per_row and dim):
            return ("" if size == index.extent else f"[{':, ' * dim}0:{index.extent}]"), dim
    fixed = shape[:1] if on_chip else ()
    elements, dim = math.prod(shape[len(fixed) :]), len(fixed)
    if stride < 1 or (index.extent - 1) * stride >= elements or (index.per_row and dim):
        return None
    if elements % stride == 0:
        rows = (*fixed, elements // stride, stride)
        cut = "" if rows[dim] == index.extent else f"[{':, ' * dim}0:{index.extent}]"
        return f".reshape({rows}){cut}", dim
    stop = (index.extent - 1) * stride + 1
    return f".reshape({(*fixed, elements)})[{':, ' * dim}0:{stop}:{stride}]", dim
