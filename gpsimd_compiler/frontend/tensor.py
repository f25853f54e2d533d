"""The tensors and registers that a kernel handles while it is traced."""

from __future__ import annotations

import builtins
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, cast

from xdsl.ir import BlockArgument, SSAValue

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.views import Pattern, merged_pattern
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend import layout
from gpsimd_compiler.frontend.calls import checked
from gpsimd_compiler.frontend.errors import MissingName, describe, suggestion
from gpsimd_compiler.frontend.scheduling import issue
from gpsimd_compiler.frontend.values import as_dtype, as_integer, as_integers, items_of, plain


class VirtualRegister:
    """A value that exists only when the kernel runs."""

    def __init__(self, value: SSAValue) -> None:
        self.value = value

    def __repr__(self) -> str:
        return "a register"

    def _refuse(self, *_: object) -> NoReturn:
        raise InputError(
            "expected a compile-time value, found a register, which has none until the kernel runs",
            fix="loop on it with nl.fori_loop or nl.while_loop, or index with it as scalar_offset",
        )

    def __bool__(self) -> NoReturn:
        raise InputError(
            "expected a compile-time condition, found a register: "
            "`while reg:` and `if reg:` cannot be traced",
            fix="move the body into a function that returns the next condition register, "
            "and write nl.while_loop(reg, body), as NKI 0.6 does",
        )

    __index__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse
    __hash__ = object.__hash__


@dataclass(frozen=True)
class DynamicSlice:
    """`nl.ds`."""

    start: object
    size: object


class NkiTensor:
    """A view of a tensor. No method moves data, except assignment to a subscript."""

    def __init__(self, view: nki.View, name: str = "") -> None:
        self.ir = view
        self.name = name

    def _with(self, view: nki.View) -> NkiTensor:
        return NkiTensor(view, self.name)

    def _verified(self, view: nki.View) -> NkiTensor:
        view.verify_form()
        return self._with(view)

    def _axis(self, dim: object, extra: int = 0) -> int:
        return layout.axis(self.ir, as_integer(dim, "a dimension"), extra=extra)

    def __repr__(self) -> str:
        return f"a tensor {self.dtype}{list(self.shape)} in {self.ir.buffer}"

    def __bool__(self) -> bool:
        """Kernels write `if bias:` for `if bias is not None:`."""
        return True

    def __iter__(self) -> NoReturn:
        raise InputError(
            f"expected a list or tuple, found {self!r}", fix="index the tensor, or list it: [tile]"
        )

    def __getattr__(self, name: str) -> NoReturn:
        public = [known for known in dir(NkiTensor) if not known.startswith("_")]
        raise MissingName(
            f"expected a tensor attribute, found '{name}'",
            suggestion(name, public) or f"use one of {', '.join(public)}",
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.ir.shape

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(stride for stride, _ in self.ir.pattern)

    @property
    def offset(self) -> int:
        return self.ir.offset

    @property
    def dtype(self) -> DType:
        return self.ir.dtype

    @property
    def buffer(self) -> nki.Buffer:
        """NKI has a kernel's arguments in `shared_hbm`."""
        is_argument = isinstance(self.ir.tensor, BlockArgument)
        return nki.Buffer.shared_hbm if is_argument else self.ir.buffer

    @property
    def ndim(self) -> int:
        return len(self.ir.pattern)

    @property
    def size(self) -> int:
        return self.ir.size

    def get_pattern(self) -> list[list[int]]:
        return [list(dim) for dim in self.ir.pattern]

    def is_contiguous(self) -> bool:
        if self.buffer.on_chip:
            return self.ir.is_dense
        return merged_pattern(self.ir.pattern) == ((1, self.size),)

    def is_indirect(self) -> bool:
        return self.ir.index is not None

    def __getitem__(self, key: object) -> NkiTensor:
        view = self.ir
        # Last dimension first, so that dropping one does not renumber those still to come.
        for dim, item in reversed(list(enumerate(self._subscripts(key)))):
            view = _subscripted(view, dim, item)
        return self._with(layout.padded(view))

    def _subscripts(self, key: object) -> list[object]:
        items = list(cast(tuple[object, ...], key)) if isinstance(key, tuple) else [key]
        dots = [position for position, item in enumerate(items) if item is ...]
        if len(dots) > 1 or len(items) - len(dots) > self.ndim:
            raise InputError(
                f"expected at most {self.ndim} subscripts, found {len(items)}",
                fix=f"the tensor has shape {self.shape}",
            )
        if dots:
            items[dots[0] : dots[0] + 1] = [builtins.slice(None)] * (self.ndim + 1 - len(items))
        return items

    def __setitem__(self, key: object, value: object) -> None:
        dst, value = self[key].ir, plain(value)
        if isinstance(value, int | float):
            op = nki.instruction("memset", dst=dst, value=value)
        else:
            src = as_tensor(value, "the assigned value").ir
            on_chip = dst.buffer.on_chip and src.buffer.on_chip
            op = nki.instruction("tensor_copy" if on_chip else "dma_copy", dst=dst, src=src)
        issue(op, "assignment to a tensor")

    @checked
    def slice(self, dim: int, start: int, end: int, step: int = 1) -> NkiTensor:
        bounds = as_integers((start, end, step), "a bound of a slice")
        return self._with(layout.sliced(self.ir, self._axis(dim), *bounds))

    @checked
    def select(self, dim: int, index: object) -> NkiTensor:
        return self._verified(layout.padded(_selected(self.ir, self._axis(dim), index)))

    @checked
    def vector_select(self, dim: int, vector_offset: object) -> NkiTensor:
        rows = as_tensor(vector_offset, "vector_offset").ir
        return self._verified(layout.gathered(self.ir, self._axis(dim), rows))

    @checked
    def indirect(self, index: object, num_elem: int | None = None) -> NkiTensor:
        offsets = as_tensor(index, "the index of .indirect()").ir
        count = offsets.size if num_elem is None else as_integer(num_elem, "num_elem")
        return self._verified(layout.indirect(self.ir, offsets, count))

    @checked
    def permute(self, dims: Sequence[int]) -> NkiTensor:
        return self._with(layout.permuted(self.ir, as_integers(dims, "a dimension")))

    @checked
    def broadcast(self, dim: int, size: int) -> NkiTensor:
        count = as_integer(size, "a size")
        return self._verified(layout.broadcast(self.ir, self._axis(dim), count))

    @checked
    def expand_dim(self, dim: int) -> NkiTensor:
        return self._with(layout.expanded(self.ir, self._axis(dim, extra=1)))

    @checked
    def squeeze_dim(self, dim: int) -> NkiTensor:
        return self._with(layout.squeezed(self.ir, self._axis(dim)))

    @checked
    def reshape(self, shape: Sequence[int]) -> NkiTensor:
        return self._with(layout.regrouped(self.ir, 0, self.ndim - 1, as_integers(shape, "a size")))

    @checked
    def reshape_dim(self, dim: int, shape: Sequence[int]) -> NkiTensor:
        dim = self._axis(dim)
        return self._with(layout.regrouped(self.ir, dim, dim, as_integers(shape, "a size")))

    @checked
    def flatten_dims(self, start_dim: int, end_dim: int) -> NkiTensor:
        first, last = self._axis(start_dim), self._axis(end_dim)
        if first > last:
            raise InputError(
                f"expected start_dim <= end_dim, found {first} and {last}", fix="swap them"
            )
        return self._with(layout.regrouped(self.ir, first, last, [-1]))

    @checked
    def rearrange(
        self,
        src_pattern: Sequence[str | Sequence[str]],
        dst_pattern: Sequence[str | Sequence[str]],
        fixed_sizes: Mapping[str, int] | None = None,
    ) -> NkiTensor:
        source, target = (
            [[group] if isinstance(group, str) else group for group in pattern]
            for pattern in (src_pattern, dst_pattern)
        )
        sizes = {name: as_integer(size, "a size") for name, size in (fixed_sizes or {}).items()}
        return self._with(layout.rearranged(self.ir, source, target, sizes))

    @checked
    def view(self, dtype: object) -> NkiTensor:
        return self._with(layout.reinterpreted(self.ir, as_dtype(dtype)))

    reinterpret_cast = view

    @checked
    def ap(
        self,
        pattern: Sequence[Sequence[int]],
        offset: int | None = None,
        scalar_offset: object = None,
        vector_offset: object = None,
        indirect_dim: int = 0,
        dtype: object = None,
    ) -> NkiTensor:
        if scalar_offset is not None and vector_offset is not None:
            raise InputError(
                "expected scalar_offset or vector_offset, found both",
                fix="add the scalar to the vector of indices first",
            )
        index = None
        if (given := vector_offset if scalar_offset is None else scalar_offset) is not None:
            dim, source = self._axis(indirect_dim), _index_source(given)
            index = layout.dynamic_index(self.ir, dim, source, per_row=scalar_offset is None)
        start = 0 if offset is None else as_integer(offset, "offset")
        element = self.dtype if dtype is None else as_dtype(dtype)
        dims = _as_pattern(pattern)
        return self._verified(layout.access_pattern(self.ir, dims, start, element, index))


def as_tensor(value: object, what: str) -> NkiTensor:
    if not isinstance(value, NkiTensor):
        raise InputError(
            f"expected a tensor as {what}, found {describe(value)}",
            fix="pass an argument of the kernel, or a tensor from nl.ndarray or nl.shared_constant",
        )
    return value


def _index_source(value: object) -> nki.View | SSAValue:
    if isinstance(value, VirtualRegister):
        return value.value
    return as_tensor(value, "a run-time index").ir


def _as_pattern(value: object) -> Pattern:
    dims = [as_integers(dim, "a stride or count") for dim in items_of(value) or ()]
    if not dims or any(len(dim) != 2 for dim in dims):
        raise InputError(
            f"expected [stride, count] pairs as pattern, found {describe(value)}",
            fix="write one pair for each dimension, as in [[64, 128], [1, 64]]",
        )
    return tuple((dim[0], dim[1]) for dim in dims)


def _selected(view: nki.View, dim: int, index: object) -> nki.View:
    if isinstance(index, NkiTensor | VirtualRegister):
        return layout.dynamically_sliced(view, dim, _index_source(index), None)
    return layout.selected(view, dim, as_integer(index, "an index"))


def _bounds(item: Any, size: int) -> tuple[int, int, int]:
    """Clipped as in NumPy. An empty slice stays as it was written, for the error that follows."""
    start, stop, step = item.indices(size)
    if start >= stop and item.start is not None and item.stop is not None:
        return item.start, item.stop, step
    return start, stop, step


def _subscripted(view: nki.View, dim: int, item: object) -> nki.View:
    if isinstance(item, slice):
        return layout.sliced(view, dim, *_bounds(item, view.pattern[dim][1]))
    if not isinstance(item, DynamicSlice):
        return _selected(view, dim, item)
    size = as_integer(item.size, "the size of nl.ds")
    if isinstance(item.start, NkiTensor | VirtualRegister):
        return layout.dynamically_sliced(view, dim, _index_source(item.start), size)
    start = as_integer(item.start, "the start of nl.ds")
    return layout.sliced(view, dim, start, start + size)
