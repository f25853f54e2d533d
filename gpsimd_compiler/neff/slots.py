"""The 64-byte instructions of an engine's stream, and the waits and updates that they all have."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import Literal, NamedTuple, Self

Engine = Literal["pool", "act", "dve", "pe", "sp"]
"""As `def.json` names them. Pool is the GPSIMD engine."""
ENGINES: tuple[Engine, ...] = ("pool", "act", "dve", "pe", "sp")

SLOT_BYTES = 64
SEMAPHORES = 256

AT_LEAST = 5
"""The only wait mode that compilers have been seen to use."""
INCREMENT, ADD = 19, 21
"""Update modes: add 1, or the value, on completion. Minus 16: once the inputs are read."""
_TAKES_VALUE = frozenset({5, 7, 9, 21, 23, 25, 133, 135, 137, 149, 151, 153})


class Opcode(IntEnum):
    """Those that injection and ordering depend on."""

    TENSOR_SCALAR = 0x43
    MEMSET = 0x49
    KERNEL_CALL = 0x85
    EVENT_SEMAPHORE = 0xA0
    DRAIN = 0xA2
    BRANCH = 0xA9
    CLEAR = 0xB0
    DMA_TRIGGER = 0xC1
    LABEL = 0xCC
    DMA = 0xD4
    BARRIER = 0xD5
    CORE_BARRIER = 0xD8
    EXTENSION = 0xDA
    PREFETCH_HINT = 0xDD


class Wait(NamedTuple):
    mode: int
    semaphore: int
    value: int


class Update(NamedTuple):
    mode: int
    semaphore: int
    value: int

    @property
    def amount(self) -> int | None:
        """What it adds to the semaphore; None if it does something else."""
        if self.mode in (INCREMENT, INCREMENT - 16):
            return 1
        return self.value if self.mode in (ADD, ADD - 16) else None


class Slot(bytes):
    __slots__ = ()

    @classmethod
    def blank(cls, opcode: int) -> Self:
        return cls(bytes([opcode, SLOT_BYTES // 4]).ljust(SLOT_BYTES, b"\0"))

    @property
    def opcode(self) -> int:
        return self[0]

    def field(self, offset: int, format: str) -> int:
        """The integer at a byte offset, in a format of the `struct` module."""
        return struct.unpack_from(f"<{format}", self, offset)[0]

    def with_fields(self, offset: int, format: str, *values: float) -> Self:
        changed = bytearray(self)
        struct.pack_into(f"<{format}", changed, offset, *values)
        return type(self)(changed)

    @property
    def wait(self) -> Wait | None:
        # An extension continues the slot before it, and has operands in these bytes.
        if not self[4] or self[0] == Opcode.EXTENSION:
            return None
        return Wait(self[4], self[5], self.field(8, "I"))

    @property
    def update(self) -> Update | None:
        if not self[6] or self[0] == Opcode.EXTENSION:
            return None
        return Update(self[6], self[7], self.field(8, "I"))

    @property
    def second_wait(self) -> Wait | None:
        if self[0] != Opcode.EVENT_SEMAPHORE or not self[32]:
            return None
        return Wait(self[32], self[33], self.field(36, "I"))

    @property
    def second_update(self) -> Update | None:
        if self[0] != Opcode.EVENT_SEMAPHORE or not self[34]:
            return None
        return Update(self[34], self[35], self.field(40, "I"))

    @property
    def waits(self) -> list[Wait]:
        return [wait for wait in (self.wait, self.second_wait) if wait is not None]

    @property
    def updates(self) -> list[Update]:
        return [update for update in (self.update, self.second_update) if update is not None]

    @property
    def update_takes_value(self) -> bool:
        """One field holds both the wait's threshold and such an update's amount."""
        return self.update is not None and self[6] in _TAKES_VALUE

    def with_wait(self, wait: Wait | None) -> Self:
        mode, semaphore, value = wait or (0, 0, 0)
        if self.update_takes_value:
            assert wait is None or value == self.field(8, "I"), "this would change the update too"
            return self.with_fields(4, "BB", mode, semaphore)
        return self.with_fields(4, "BB", mode, semaphore).with_fields(8, "I", value)

    def with_second_wait(self, wait: Wait | None) -> Self:
        mode, semaphore, value = wait or (0, 0, 0)
        return self.with_fields(32, "BB", mode, semaphore).with_fields(36, "I", value)

    @property
    def cleared(self) -> frozenset[int] | None:
        """The semaphores that it zeroes; None for a clear whose mode is not known.

        That a range includes its end, and the order of a mask's bits, are inferred.
        """
        if self[0] != Opcode.CLEAR or self[12] == 0:
            return frozenset()
        if self[12] == 1:
            return frozenset(range(self[13], self[14] + 1))
        mask = int.from_bytes(self[32:64], "little")
        return frozenset(n for n in range(SEMAPHORES) if mask >> n & 1) if self[12] == 2 else None


def split_stream(data: bytes) -> Iterator[Slot]:
    return (Slot(data[start : start + SLOT_BYTES]) for start in range(0, len(data), SLOT_BYTES))
