"""The trace in progress: the block that each recorded op is appended to."""

from __future__ import annotations

from collections.abc import Generator, Hashable
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.frontend.call_stack import CallStack
from gpsimd_compiler.frontend.limit import Budget

_Op = TypeVar("_Op", bound=Operation)

_ACTIVE: ContextVar[Recorder | None] = ContextVar("recorder", default=None)
_IS_REHEARSAL = ContextVar("is_rehearsal", default=False)


@contextmanager
def rehearsing() -> Generator[None]:
    """For learning whether the Python of a kernel that was already traced runs in another place.

    The ops of a trace in here are neither checked nor kept, so its IR is of no use.
    """
    token = _IS_REHEARSAL.set(True)
    try:
        yield
    finally:
        _IS_REHEARSAL.reset(token)


def is_rehearsal() -> bool:
    return _IS_REHEARSAL.get()


class _OpenLoop(NamedTuple):
    op: nki.LoopOp
    where: SourceLine


class Recorder:
    def __init__(self, kernel: nki.KernelOp, call_stack: CallStack) -> None:
        self._call_stack = call_stack
        self._budget = Budget(call_stack)
        self._kernel = kernel
        self._blocks = [kernel.body.block]
        self._loops: list[_OpenLoop] = []
        self._valid_allocations: set[Hashable] = set()

    @contextmanager
    def active(self) -> Generator[None]:
        token = _ACTIVE.set(self)
        try:
            with self._budget.enforced():
                yield
        finally:
            _ACTIVE.reset(token)

    def add(self, op: _Op, spelled: str) -> _Op:
        """Checks an op and appends it. `spelled` is the function that the user called."""
        self._budget.spend(op)
        if is_rehearsal():
            return op
        for operand in op.operands:
            self._bring_into_scope(operand)
        self._verify(op, spelled)
        op.location, variable = self._call_stack.origin()
        for result in op.results:
            result.name_hint = variable
        self._blocks[-1].add_op(op)
        return op

    def spend_instruction(self) -> None:
        """Counts one that a rehearsal leaves out."""
        self._budget.spend(None)

    def open_loop(
        self, kind: type[nki.LoopOp], arguments: nki.Arguments, spelled: str
    ) -> nki.LoopOp:
        body = Block(arg_types=[nki.RegisterType()])
        loop = self.add(kind.of(arguments, [Region(body)]), spelled)
        self._loops.append(_OpenLoop(loop, self._call_stack.innermost()))
        self._blocks.append(body)
        return loop

    def close_loop(self, loop: nki.LoopOp) -> None:
        self.expect_directly_in(loop)
        self._loops.pop()
        self._blocks.pop()

    def expect_directly_in(self, parent: Operation) -> None:
        if self._loops and self._loops[-1].op is not parent:
            raise InputError(
                "expected the body of this run-time loop to run to its end, found it left early",
                where=self._loops[-1].where,
                fix="remove the break or return; nl.while_loop can stop on a run-time condition",
            )

    def _verify(self, op: Operation, spelled: str) -> None:
        if not isinstance(op, nki.AllocOp):
            verify(op, spelled)
        elif (key := (op.tensor.type.data, *op.properties.items())) not in self._valid_allocations:
            verify(op, spelled)
            self._valid_allocations.add(key)

    def _bring_into_scope(self, value: SSAValue) -> None:
        """NKI allocates a loop's tiles once, so one that is used afterwards moves above it."""
        owner = value.owner
        block = owner if isinstance(owner, Block) else owner.parent
        if block in self._blocks:
            return
        if not self._kernel.is_ancestor(owner):
            raise InputError(
                "expected a tensor or register of this kernel, found one from an earlier trace",
                fix="do not keep tensors in globals or caches between calls",
            )
        if not isinstance(owner, nki.AllocOp | nki.ConstantOp):
            raise InputError(
                "expected a register that is still in scope, found one from a finished loop",
                fix="allocate a register before the loop, and nisa.register_move the value to it",
            )
        while owner.parent not in self._blocks:
            loop = owner.parent_op()
            assert loop is not None and loop.parent is not None
            owner.detach()
            loop.parent.insert_op_before(owner, loop)


def verify(op: Operation, spelled: str) -> None:
    try:
        # How an instruction is built already ensures all that its IRDL definition says.
        nki.InstructionOp.verify_(op) if isinstance(op, nki.InstructionOp) else op.verify_()
    except VerifyException as error:
        raise InputError(f"{spelled}: {error}", fix="change the arguments to agree") from error


def recorder() -> Recorder:
    if (active := _ACTIVE.get()) is None:
        raise InputError(
            "expected NKI to be called from a kernel that is being traced, found a call outside",
            fix="move it into the kernel; run a kernel with `gpsimd run` instead of calling it",
        )
    return active
