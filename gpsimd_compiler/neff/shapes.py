"""What the JSON files of a NEFF must look like, wherever this package reads them.

The checks are plain functions, as jsonschema takes too long to load and to run. Unknown keys pass.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from typing import Any, TypeGuard

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.neff.slots import ENGINES, SEMAPHORES
from gpsimd_compiler.target import DTYPE_CODES, TRN3

Shape = Callable[[Any], None]


class Malformed(Exception):
    """A flaw in a file whose name is known only further up; see `reading`."""

    def __init__(self, message: str, fix: str | None = None) -> None:
        super().__init__(message)
        self.fix = fix


@contextmanager
def reading(name: str, fix: str = "copy the NEFF again, or recompile it") -> Generator[None]:
    try:
        yield
    except Malformed as flaw:
        raise InputError(str(flaw), where=SourceLine(name), fix=flaw.fix or fix) from None


class _Mismatch(Exception):
    def __init__(self, expected: str, found: str) -> None:
        self.expected, self.found, self.path = expected, found, ""


def _show(value: Any) -> str:
    if _is(value, list):
        return f"a list of {len(value)}"
    if _is(value, dict):
        return "an object"
    text = json.dumps(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def load(members: Mapping[str, bytes], path: str, shape: Shape) -> Any:
    try:
        value = json.loads(member(members, path).decode())
    except (ValueError, RecursionError) as error:
        raise Malformed(f"{path}: expected JSON, found an error: {error}") from None
    try:
        shape(value)
    except _Mismatch as flaw:
        place = f" at {flaw.path.lstrip('.')}" if flaw.path else ""
        raise Malformed(f"{path}: expected {flaw.expected}{place}, found {flaw.found}") from None
    return value


def member(members: Mapping[str, bytes], path: str) -> bytes:
    if path not in members:
        raise Malformed(f"expected a member {path!r}, found none")
    return members[path]


def is_names(value: Any) -> TypeGuard[list[str]]:
    return _is(value, list) and all(_is(each, str) for each in value)


def _text(value: Any) -> None:
    if type(value) is not str or not value.isprintable():
        raise _Mismatch("a printable string", _show(value))


def _integer(least: int, most: int) -> Shape:
    def check(value: Any) -> None:
        if type(value) is not int or not least <= value <= most:
            raise _Mismatch(f"an integer from {least} to {most}", _show(value))

    return check


def _one_of(*choices: object) -> Shape:
    def check(value: Any) -> None:
        if isinstance(value, bool) or value not in choices:
            raise _Mismatch(" or ".join(map(_show, choices)), _show(value))

    return check


def _inside(key: str | int, shape: Shape, value: Any) -> None:
    try:
        shape(value)
    except _Mismatch as flaw:
        flaw.path = (f"[{key}]" if isinstance(key, int) else f".{key}") + flaw.path
        raise


def _list(item: Shape, least: int = 0, most: int | None = None) -> Shape:
    count = f" of {least} to {most}" if most else f" of at least {least}" if least else ""

    def check(value: Any) -> None:
        length = len(value) if _is(value, list) else -1
        if length < least or (most is not None and length > most):
            raise _Mismatch(f"a list{count}", _show(value))
        for index, each in enumerate(value):
            _inside(index, item, each)

    return check


def _is(value: object, kind: type) -> bool:
    """Unlike `isinstance`, leaves a type checker's `Any` as it is."""
    return type(value) is kind


def _object(required: Mapping[str, Shape], **optional: Shape) -> Shape:
    shapes = {**required, **optional}

    def check(value: Any) -> None:
        if not _is(value, dict):
            raise _Mismatch("an object", _show(value))
        for key in required:
            if key not in value:
                raise _Mismatch(f'a key "{key}"', "none")
        for key, each in value.items():
            if key in shapes:
                _inside(key, shapes[key], each)

    return check


_ANY_OBJECT = _object({})


def _by_name(item: Shape) -> Shape:
    def check(value: Any) -> None:
        _ANY_OBJECT(value)
        for key, each in value.items():
            _text(key)
            _inside(key, item, each)

    return check


_NATURAL = _integer(0, (1 << 63) - 1)
_SIGNED = _integer(-(1 << 63), (1 << 63) - 1)
_SEMAPHORE = _integer(0, SEMAPHORES - 1)


def _side(side: str) -> Shape:
    """The source or the destination of a DMA descriptor, which need not have both."""
    sizes, steps = f"{side}_sizes", f"{side}_steps"
    required = {side: _text, f"{side}_off": _NATURAL, sizes: _list(_NATURAL, 1, 16)}
    keys = _object(required | {steps: _list(_SIGNED)}, **{f"{side}_dtype": _text})

    def check(value: Any) -> None:
        _ANY_OBJECT(value)
        if side not in value:
            return
        keys(value)
        if len(value[steps]) != len(value[sizes]):
            raise _Mismatch(f"{len(value[sizes])} {steps}", str(len(value[steps])))

    return check


_DESCRIPTOR_PARTS = (
    _object({}, op=_text, from_arr=_list(_side("from"))),
    _side("from"),
    _side("to"),
)


def _descriptor(value: Any) -> None:
    for part in _DESCRIPTOR_PARTS:
        part(value)


def _tile(value: Any) -> None:
    _TILE_KEYS(value)
    elements = 1
    for _, count in value["dims"]:
        _inside("dims", _integer(1, 0xFFFF), count)
        elements *= count
    if elements > TRN3.sbuf_partition_bytes:
        raise _Mismatch("a tile that fits a partition", f"{elements:,} elements")


_TILE_KEYS = _object(
    {
        "part0": _integer(0, TRN3.partitions - 1),
        "nparts": _integer(1, TRN3.partitions),
        "offset": _integer(0, TRN3.sbuf_partition_bytes - 1),
        "dtype": _one_of(*(dtype.value for dtype in DTYPE_CODES)),
        "dims": _list(_list(_integer(-0x8000, 0xFFFF), 2, 2), 1, TRN3.call_free_dims),
    }
)
_SITE = _object(
    {
        "site": _integer(0, TRN3.call_sites - 1),
        "kernel": _text,
        "ins": _list(_tile),
        "outs": _list(_tile),
        "scratch": _tile,
        "markers": _list(_NATURAL),
        "effective": _list(_NATURAL),
    },
    subgraph=_text,
    plan=_ANY_OBJECT,
)
_VARIABLE = _object(
    {"type": _text, "var_id": _NATURAL},
    size=_NATURAL,
    backing_variable_off=_NATURAL,
    list=_list(_NATURAL),
)
_QUEUE = _object(
    {},
    type=_text,
    owner=_text,
    num_queues=_NATURAL,
    semaphore=_SEMAPHORE,
    semaphore_set=_list(_SEMAPHORE),
    dynamic_dma=_ANY_OBJECT,
)
_TRANSFER = _object(
    {"id": _NATURAL},
    queue=_text,
    instance_name=_text,
    semaphore=_SEMAPHORE,
    desc=_list(_descriptor),
)

KELF = _object({"target": _text, "graphs": _list(_object({"name": _text, "definition": _text}), 1)})
INFO = _object({}, tool_version=_text)
DEFINITION = _object(
    {key: _text for engine in ENGINES for key in (engine, f"{engine}_instr")},
    var=_by_name(_VARIABLE),
    dma_queue=_by_name(_QUEUE),
    runtime_semaphore_count=_integer(0, SEMAPHORES),
)
ENGINE = _object({}, dma=_list(_TRANSFER), gpsimd_kernels_def=_text)
KERNELS = _list(_object({"name": _text}, lib=_text))
SITES = _object({"format_version": _one_of(1), "sites": _list(_SITE)})
