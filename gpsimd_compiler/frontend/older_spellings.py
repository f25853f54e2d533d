"""Calls as earlier releases of NKI spelled them, turned into today's."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum
from typing import NamedTuple

from gpsimd_compiler.frontend.calls import bind
from gpsimd_compiler.frontend.tensor import NkiTensor


class Call(NamedTuple):
    instruction: str
    positional: tuple[object, ...]
    keywords: Mapping[str, object]


def _with_priority_at(position: int, call: Call) -> Call:
    """NKI 0.4 put `priority` before the modes."""
    before, after = call.positional[:position], call.positional[position:]
    if after and isinstance(after[0], Enum):
        return call._replace(positional=(*before, None, *after))
    return call


def _dma_copy(call: Call) -> Call:
    """Before 0.3 it could add to its destination, as `dma_compute` does now."""
    names_operator = any(map(callable, call.positional[2:3]))
    if not names_operator and call.keywords.keys().isdisjoint(("dst_rmw_op", "unique_indices")):
        return _with_priority_at(2, call)
    names = ("dst", "src", "dst_rmw_op", "oob_mode", "dge_mode", "unique_indices", "name")
    given = bind("nisa.dma_copy", names, names[:2], call.positional, call.keywords)
    if (operator := given.pop("dst_rmw_op", None)) is None:
        given.pop("unique_indices", None)
        return Call("dma_copy", (), given)
    given.pop("dge_mode", None)
    sources = [given.pop("src"), given["dst"]]
    return Call("dma_compute", (), given | {"srcs": sources, "reduce_op": operator})


def _dma_compute(call: Call) -> Call:
    """Before 0.3, `scales` came before `reduce_op`."""
    match call.positional:
        case (dst, srcs, scales, operator) if callable(operator):
            return call._replace(positional=(dst, srcs, operator, scales))
        case (dst, srcs, scales) if "reduce_op" in call.keywords and not callable(scales):
            return Call(call.instruction, (dst, srcs), {"scales": scales, **call.keywords})
        case _:
            return call


def _affine_select(call: Call) -> Call:
    """Before 0.3, `offset` came third."""
    match call.positional:
        case (dst, pattern, offset, multiplier, NkiTensor() as tile, *rest):
            positional = (dst, pattern, multiplier, tile, *rest)
            return Call(call.instruction, positional, {"offset": offset, **call.keywords})
        case _:
            return call


def _register_move(call: Call) -> Call:
    if "src" in call.keywords:
        return call
    keywords = {"src" if key == "imm" else key: value for key, value in call.keywords.items()}
    return call._replace(keywords=keywords)


def _tensor_copy(call: Call) -> Call:
    return call._replace(instruction="tensor_copy")


OLDER_SPELLINGS: Mapping[str, Callable[[Call], Call]] = {
    "affine_select": _affine_select,
    "dma_compute": _dma_compute,
    "dma_copy": _dma_copy,
    "dma_transpose": lambda call: _with_priority_at(3, call),
    "register_move": _register_move,
    "tensor_copy_dynamic_dst": _tensor_copy,
    "tensor_copy_dynamic_src": _tensor_copy,
}
"""By the function called. Each leaves a call in today's spelling as it is."""
