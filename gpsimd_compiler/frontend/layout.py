"""What each of NKI's view methods does to a view's offset and pattern."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import SSAValue

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects.nki import DynamicIndex, View
from gpsimd_compiler.dialects.nki.views import Pattern, merged_pattern
from gpsimd_compiler.dtypes import DType

_USE_A_COPY = "copy the data into a new tensor first, or describe the layout with .ap()"


def axis(view: View, dim: int, *, extra: int = 0) -> int:
    """A dimension counted from the front. `extra` allows positions after the last."""
    rank = len(view.pattern) + extra
    if not -rank <= dim < rank:
        raise InputError(
            f"expected a dimension from 0 to {rank - 1}, found {dim}",
            fix=f"the tensor has shape {view.shape}",
        )
    return dim % rank


def _is_gathered(view: View) -> bool:
    return view.index is not None and view.index.per_row


def _has_fixed_rows(view: View) -> bool:
    return view.buffer.on_chip or _is_gathered(view)


def _expect_free(view: View, dim: int, action: str) -> None:
    if dim == 0 and _has_fixed_rows(view):
        kind = "partition" if view.buffer.on_chip else "gathered"
        raise InputError(
            f"expected a free dimension to {action}, found the {kind} dimension",
            fix="leave dimension 0 as it is; only a DMA or a transpose moves data across it",
        )


def _expect_static(view: View, action: str) -> None:
    if view.index is not None:
        raise InputError(
            f"expected a view at a fixed address to {action}, found one with a run-time index",
            fix="apply the run-time index last, and only once",
        )


def _spliced(view: View, dim: int, count: int, dims: Pattern, skip: int = 0) -> View:
    """The view with `count` dimensions from `dim` on replaced, starting `skip` elements later."""
    if view.index is not None and view.index.per_lane:
        _expect_static(view, "slice or reshape")
    pattern = view.pattern[:dim] + dims + view.pattern[dim + count :]
    return View(view.tensor, view.dtype, view.offset + skip, pattern, view.index)


def padded(view: View) -> View:
    """Dropping dimensions leaves at least two on chip and one in HBM."""
    missing = (2 if view.buffer.on_chip else 1) - len(view.pattern)
    return _spliced(view, len(view.pattern), 0, ((1, 1),) * missing) if missing > 0 else view


def sliced(view: View, dim: int, start: int, stop: int, step: int = 1) -> View:
    stride, size = view.pattern[dim]
    if (start, stop, step) == (0, size, 1):
        return view
    if step < 1 or not 0 <= start < stop <= size:
        found = f"{start}:{stop}" + (f":{step}" if step != 1 else "")
        raise InputError(
            f"expected a non-empty, forward slice within 0:{size} of dimension {dim}, "
            f"found {found}",
            fix=f"the tensor has shape {view.shape}",
        )
    if _is_gathered(view) or step > 1:
        _expect_free(view, dim, "slice in this way")
    count = len(range(start, stop, step))
    return _spliced(view, dim, 1, ((stride * step, count),), stride * start)


def selected(view: View, dim: int, index: int) -> View:
    """Drops the dimension, unless it counts partitions. The result may need to be `padded`."""
    stride, size = view.pattern[dim]
    if not -size <= index < size:
        raise InputError(
            f"expected an index from 0 to {size - 1}, found {index}",
            fix="keep the index within its dimension",
        )
    if dim == 0 and view.buffer.on_chip:
        return sliced(view, 0, index % size, index % size + 1)
    _expect_free(view, dim, "select from")
    return _spliced(view, dim, 1, (), stride * (index % size))


def dynamic_index(view: View, dim: int, source: View | SSAValue, *, per_row: bool) -> DynamicIndex:
    _expect_static(view, "index")
    stride, extent = view.pattern[dim]
    if stride < 1:
        raise InputError(
            f"expected a positive stride in the indexed dimension, found {stride}",
            fix="index the tensor itself, before broadcasting or reversing it",
        )
    if per_row and dim != 0:
        raise InputError(
            f"expected dimension 0 for a vector_offset, found {dim}",
            fix="reshape the tensor so that the indexed dimension comes first",
        )
    return DynamicIndex(source, per_row, stride * view.dtype.size, extent)


def dynamically_sliced(view: View, dim: int, start: View | SSAValue, size: int | None) -> View:
    """`size` elements from a run-time start. With None, one element and no dimension."""
    _expect_free(view, dim, "index at run time")
    index = dynamic_index(view, dim, start, per_row=False)
    if size is None:
        return replace(selected(view, dim, 0), index=index)
    return replace(sliced(view, dim, 0, size), index=replace(index, extent=index.extent - size + 1))


def gathered(view: View, dim: int, rows: View) -> View:
    if view.buffer.on_chip:
        raise InputError(
            f"expected a tensor in HBM for vector_select, found one in {view.buffer}",
            fix="gather on chip with nisa.nc_n_gather or nisa.local_gather",
        )
    return replace(view.first_rows(rows.rows), index=dynamic_index(view, dim, rows, per_row=True))


def indirect(view: View, index: View, count: int) -> View:
    """`count` elements of each row, at the offsets that `index` lists."""
    _expect_static(view, "index")
    if not view.buffer.on_chip or not view.is_dense:
        raise InputError(
            "expected a tile in sbuf or psum with contiguous rows for .indirect(), "
            f"found the pattern {[list(dim) for dim in view.pattern]} in {view.buffer}",
            fix="copy the data into a tile of its own; gather from HBM with vector_select",
        )
    offsets = DynamicIndex(index, False, view.dtype.size, view.lanes, per_lane=True)
    return replace(view, pattern=(view.pattern[0], (0, count)), index=offsets)


def permuted(view: View, dims: Sequence[int]) -> View:
    order = [axis(view, dim) for dim in dims]
    if sorted(order) != list(range(len(view.pattern))):
        raise InputError(
            f"expected each of {len(view.pattern)} dimensions once, found {tuple(dims)}",
            fix=f"the tensor has shape {view.shape}",
        )
    if order[0] != 0:
        _expect_free(view, 0, "move")
    return replace(view, pattern=tuple(view.pattern[dim] for dim in order))


def _expect_unit(view: View, dim: int, action: str) -> None:
    _expect_free(view, dim, action)
    if view.shape[dim] != 1:
        raise InputError(
            f"expected a dimension of size 1 to {action}, found {view.shape[dim]}",
            fix=f"the tensor has shape {view.shape}",
        )


def broadcast(view: View, dim: int, size: int) -> View:
    _expect_unit(view, dim, "broadcast")
    return _spliced(view, dim, 1, ((0, size),))


def squeezed(view: View, dim: int) -> View:
    _expect_unit(view, dim, "squeeze")
    return padded(_spliced(view, dim, 1, ()))


def expanded(view: View, dim: int) -> View:
    _expect_free(view, dim, "insert before")
    stride = math.prod(view.pattern[dim]) if dim < len(view.pattern) else 1
    return _spliced(view, dim, 0, ((stride, 1),))


def _inferred(shape: Sequence[int], size: int) -> tuple[int, ...]:
    known = math.prod(count for count in shape if count != -1)
    sizes = tuple(size // known if count == -1 and known else count for count in shape)
    if not sizes or shape.count(-1) > 1 or min(sizes) < 1 or math.prod(sizes) != size:
        raise InputError(
            f"expected a shape of {size} elements, found {tuple(shape)}",
            fix="keep the number of elements, or slice first",
        )
    return sizes


def _restrided(pattern: Pattern, shape: Sequence[int]) -> Pattern:
    """The same elements in the same order, under another shape."""
    runs = list(merged_pattern(pattern))
    stride, left = runs.pop()
    dims: list[tuple[int, int]] = []
    for count in reversed(shape):
        if left == 1 and count > 1:
            stride, left = runs.pop()
        if left % count:
            raise InputError(
                f"expected a layout that can take the shape {tuple(shape)}, "
                f"found the pattern {[list(dim) for dim in pattern]}",
                fix=_USE_A_COPY,
            )
        dims.append((stride, count))
        stride, left = stride * count, left // count
    return tuple(reversed(dims))


def regrouped(view: View, first: int, last: int, shape: Sequence[int]) -> View:
    """Gives dimensions `first` to `last`, both included, a new shape."""
    sizes = _inferred(shape, math.prod(view.shape[first : last + 1]))
    if first == 0 and _has_fixed_rows(view):
        if sizes[0] != view.rows:
            raise InputError(
                f"expected the first dimension to stay {view.rows}, found the shape {sizes}",
                fix="reshape only the free dimensions",
            )
        first, sizes = 1, sizes[1:]
    dims = _restrided(view.pattern[first : last + 1], sizes)
    return padded(_spliced(view, first, last + 1 - first, dims))


def rearranged(
    view: View,
    source: Sequence[Sequence[str]],
    target: Sequence[Sequence[str]],
    sizes: dict[str, int],
) -> View:
    """Splits dimensions into the named groups of `source`, and merges them as in `target`."""
    before = [name for group in source for name in group]
    after = [name for group in target for name in group]
    names_agree = sorted(set(before)) == sorted(before) == sorted(after)
    if len(source) != len(view.pattern) or not names_agree:
        raise InputError(
            f"expected {len(view.pattern)} source dimensions and the same distinct names on both "
            f"sides, found {before} in {len(source)} and {after}",
            fix=f"the tensor has shape {view.shape}",
        )
    for dim, group in reversed(list(enumerate(source))):
        view = regrouped(view, dim, dim, [sizes.get(name, -1) for name in group])
    view = permuted(view, [before.index(name) for name in after])
    for dim, group in enumerate(target):
        view = regrouped(view, dim, dim + len(group) - 1, [-1])
    return view


def _rescaled(elements: int, old: DType, new: DType, what: str) -> int:
    if elements * old.size % new.size:
        raise InputError(
            f"expected {what} of whole {new} elements, found {elements * old.size} bytes",
            fix=f"make it a multiple of {new.size} bytes",
        )
    return elements * old.size // new.size


def reinterpreted(view: View, dtype: DType) -> View:
    _expect_static(view, "reinterpret")
    if dtype.size == view.dtype.size:
        return replace(view, dtype=dtype)
    *outer, (stride, count) = padded(view).pattern
    if stride != 1 and count > 1:
        raise InputError(
            f"expected a contiguous last dimension to view as {dtype}, found stride {stride}",
            fix=_USE_A_COPY,
        )
    last = (1, _rescaled(count, view.dtype, dtype, "a last dimension"))
    dims = [(_rescaled(step, view.dtype, dtype, "a stride"), size) for step, size in outer]
    offset = _rescaled(view.offset, view.dtype, dtype, "an offset")
    return View(view.tensor, dtype, offset, (*dims, last))


def access_pattern(
    view: View, pattern: Pattern, offset: int, dtype: DType, index: DynamicIndex | None
) -> View:
    _expect_static(view, "take an access pattern of")
    offset += _rescaled(view.offset, view.dtype, dtype, "an offset")
    if view.buffer.on_chip:
        width = _rescaled(view.storage.partition_bytes, DType.uint8, dtype, "a partition")
        # One partition has no use for its stride, but `offset // strides[0]` must still hold.
        if pattern[0][1] == 1:
            pattern = ((width, 1), *pattern[1:])
    return View(view.tensor, dtype, offset, pattern, index and _trimmed(index, pattern[0][1]))


def _trimmed(index: DynamicIndex, rows: int) -> DynamicIndex:
    """Without the indices that no row needs."""
    tile = index.source
    if index.per_row and isinstance(tile, View) and tile.lanes == 1 and tile.rows > rows > 0:
        return replace(index, source=tile.first_rows(rows))
    return index
