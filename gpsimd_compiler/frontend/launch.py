"""How many cores a kernel is launched on, and whose program is being traced."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.frontend.values import as_integer, items_of, plain

_CORE: ContextVar[int] = ContextVar("core", default=0)
_CORES: ContextVar[int] = ContextVar("cores", default=1)


@contextmanager
def tracing_core(core: int, cores: int) -> Generator[None]:
    tokens = _CORE.set(core), _CORES.set(cores)
    try:
        yield
    finally:
        _CORE.reset(tokens[0])
        _CORES.reset(tokens[1])


def program_id(axis: int = 0) -> int:
    return _CORE.get() if as_integer(axis, "the axis") == 0 else 0


def num_programs(axes: object = 0) -> int:
    """A launch has one axis, so any other has one program."""
    listed = items_of(axes)
    return _CORES.get() if axes is None or 0 in ([axes] if listed is None else listed) else 1


def program_ndim() -> int:
    return 0 if _CORES.get() == 1 else 1


def cores_of(kernel: object, asked: object = None) -> int:
    """What was `asked` for, or else the subscript in `kernel[2]`, or else 1."""
    grid = getattr(kernel, "lnc", None) if asked is None else asked
    match [plain(size) for size in items_of(grid) or [grid]]:
        case [None]:
            return 1
        case [int(cores)] if cores in (1, 2):
            return int(cores)
        case _:
            found = f"kernel[{grid}]" if asked is None else repr(asked)
            raise InputError(
                f"expected a launch on 1 or 2 cores, found {found}",
                fix="launch it as kernel or kernel[2]; a logical NeuronCore has at most two cores",
            )


def expect_same_launch(kernel: object) -> None:
    """A kernel that another one calls is inlined, so it cannot have more cores than its caller."""
    if (cores := cores_of(kernel)) > _CORES.get():
        raise InputError(
            f"expected a launch on one core, found kernel[{cores}] called inside it",
            fix=f"drop the subscript, and launch the outer kernel as kernel[{cores}]",
        )
