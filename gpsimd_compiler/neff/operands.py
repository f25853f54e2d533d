"""The operands of each opcode: one table of layouts, read as text and as memory accesses."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from gpsimd_compiler.neff import regions
from gpsimd_compiler.neff.opcodes import opcode_name
from gpsimd_compiler.neff.regions import Access, Effects, Undecoded
from gpsimd_compiler.neff.slots import Engine, Opcode, Slot, Update, Wait
from gpsimd_compiler.neff.transfers import Memory

if TYPE_CHECKING:
    from gpsimd_compiler.neff.package import Subgraph
    from gpsimd_compiler.neff.sites import ResolvedSite, Tile


def _numbered(first: int, names: str) -> dict[int, str]:
    return dict(enumerate(names.split(), first))


_DTYPES = _numbered(
    1,
    "uint64 int8 uint8 int16 uint16 bfloat16 float16 int32 uint32 float32 fp32r int64 "
    "fp8e3 fp8e4 fp8e5 fp4",
)
_SIZES = dict(enumerate((8, 1, 1, 2, 2, 2, 2, 4, 4, 4, 4, 8, 1, 1, 1), 1))
_FLOAT32 = 10
_ALU = (
    _numbered(
        0,
        "bypass not ashl ashr add subtract mult divide max min and or xor logical_and logical_or "
        "logical_xor shl shr eq gt ge le lt absdiff ne abs pow mod crc32 rsqrt",
    )
    | _numbered(32, "absmax absmin relu square")
    | _numbered(
        196,
        "iadd imult isubtract idivide imod ieq ine iabsmax iabsmin iabsdiff iabs imax imin igt ige "
        "ile ilt umax umin ugt uge ule ult umult udivide umod iargmax iargmin uargmax uargmin",
    )
)
_COMPARES = _numbered(0, "always lt le eq ne ge gt") | _numbered(
    9, "lt_reg le_reg eq_reg ne_reg ge_reg gt_reg"
)
_VALUE, _POINTER, _REGISTER_POINTER, _REGISTER = range(4)
_WHOLE, _LOW, _HIGH = (0, 0xFF), (0, 0xF), (4, 0xF)


class _Number(NamedTuple):
    name: str
    at: int
    format: str = "B"
    names: Mapping[int, str] = {}

    def access(self, slot: Slot, memory: Memory) -> None:
        return None

    def text(self, slot: Slot, memory: Memory) -> str:
        value = slot.field(self.at, self.format)
        return self.names.get(value, str(value))


class _Tensor(NamedTuple):
    name: str
    at: int
    rank: int
    channels_at: int
    dtype_at: int | None
    """None for the result of a matmul."""
    bits: tuple[int, int] = _WHOLE

    def dtype(self, slot: Slot) -> int:
        if self.dtype_at is None:
            return slot[32] if slot[34] == 1 else _FLOAT32
        return slot[self.dtype_at] >> self.bits[0] & self.bits[1]

    def access(self, slot: Slot, memory: Memory) -> Access:
        address, *shape = struct.unpack_from(f"<I{self.rank}h{self.rank}H", slot, self.at)
        size = _size(self.dtype(slot))
        dims = [(shape[n] * size, shape[self.rank + n]) for n in range(self.rank)]
        region = regions.on_chip(address, slot[self.channels_at], size, dims)
        return Access(region, self.name == "dst")

    def text(self, slot: Slot, memory: Memory) -> str:
        return f"{_DTYPES.get(self.dtype(slot))} {self.access(slot, memory).region}"


class _Scalar(NamedTuple):
    """A value in the slot or in a register, or one for each partition behind a pointer."""

    name: str
    at: int
    source_at: int
    channels_at: int
    format: str = "f"

    def source(self, slot: Slot) -> int:
        source = slot[self.source_at]
        if self.name == "bias":
            return {0: _POINTER, 1: _VALUE}.get(source, source)
        # Real activations that have no use for this operand mark it as a null pointer.
        is_unused = slot.opcode == 0x21 and self.name == "imm" and not slot.field(self.at, "I")
        return _VALUE if is_unused and source == _POINTER else source

    def access(self, slot: Slot, memory: Memory) -> Access | None:
        source = self.source(slot)
        if source in (_VALUE, _REGISTER):
            return None
        if source != _POINTER:
            raise Undecoded("an operand's address or shape is in a register")
        size = _size(slot[32] >> 4) if self.name == "bias" else 4
        region = regions.on_chip(slot.field(self.at, "I"), slot[self.channels_at], size)
        return Access(region, False)

    def text(self, slot: Slot, memory: Memory) -> str:
        if (access := self.access(slot, memory)) is not None:
            return str(access.region)
        if self.source(slot) == _REGISTER:
            return f"r{slot[self.at]}"
        return f"{slot.field(self.at, self.format):.10g}"


class _Variable(NamedTuple):
    """What is loaded into registers, or stored from them."""

    name: str

    def access(self, slot: Slot, memory: Memory) -> Access:
        first, second, variable, offset, *steps = struct.unpack_from("<BBII2i", slot, 14)
        size = _size(slot[12])
        dims = [(steps[0] * size, first), (steps[1] * size, second)]
        return Access(memory.region(memory.name(variable), offset, size, dims), self.name == "dst")

    def text(self, slot: Slot, memory: Memory) -> str:
        return f"{_DTYPES.get(slot[12])} {self.access(slot, memory).region}"


def _size(dtype: int) -> int:
    if dtype not in _SIZES:
        raise Undecoded("an operand has a type of unknown size")
    return _SIZES[dtype]


_Layout = tuple[_Number | _Tensor | _Scalar | _Variable, ...]


def _op(name: str, at: int) -> _Number:
    return _Number(name, at, names=_ALU)


def _tensor_scalar(format: str) -> _Layout:
    return (
        _Tensor("dst", 48, 3, 34, 33),
        _Tensor("src", 16, 3, 34, 32),
        _op("op0", 36),
        _Scalar("imm0", 40, 35, 34, format),
        _op("op1", 37),
        _Scalar("imm1", 44, 39, 34, format),
    )


def _scalar_tensor_tensor(format: str) -> _Layout:
    return (
        _Tensor("dst", 48, 2, 42, 41),
        _Tensor("src0", 12, 2, 42, 40, _LOW),
        _op("op0", 36),
        _Scalar("imm", 60, 39, 42, format),
        _op("op1", 37),
        _Tensor("src1", 24, 2, 42, 40, _HIGH),
    )


_ROWS: dict[tuple[int, ...], _Layout] = {
    (0x43, 0x44, 0x9A, 0xE6): _tensor_scalar("f"),
    (0x53,): _tensor_scalar("I"),
    (0x9D, 0xE5, 0xEA): _scalar_tensor_tensor("f"),
    (0x9E,): _scalar_tensor_tensor("I"),
    (0x41, 0x51, 0x72): (
        _Tensor("dst", 48, 3, 15, 13),
        _Tensor("src0", 16, 3, 15, 12, _LOW),
        _op("op", 14),
        _Tensor("src1", 32, 3, 15, 12, _HIGH),
    ),
    (0x42, 0x46, 0x47, 0x48, 0x6A): (_Tensor("dst", 44, 4, 34, 33), _Tensor("src", 12, 4, 34, 32)),
    (0x49,): (_Tensor("dst", 44, 4, 34, 32), _Number("bits", 40, "I")),
    (0x21,): (
        _Tensor("dst", 48, 3, 34, 33),
        _Tensor("src", 16, 3, 34, 32, _LOW),
        _Number("function", 35),
        _Scalar("scale", 36, 13, 34),
        _Scalar("bias", 40, 15, 34),
        _Scalar("imm", 44, 12, 34),
    ),
    (0x01,): (_Tensor("src", 16, 3, 38, 32),),
    (0x02,): (_Tensor("dst", 48, 3, 39, None), _Tensor("src", 16, 3, 38, 32)),
    (0x92,): (_Tensor("dst", 48, 2, 12, 13, _HIGH), _Tensor("src", 36, 2, 12, 13, _LOW)),
    (0x7E,): (
        _Tensor("dst", 44, 4, 34, 33),
        _Number("base", 12, "i"),
        _Number("per_partition", 36, "i"),
    ),
    (0x24, 0x9B): (_Tensor("dst", 44, 1, 34, 32),),
    (0xCE,): (_Variable("src"), _Number("register", 32)),
    (0xCD,): (_Variable("dst"), _Number("register", 32)),
    (0xA7,): (_Number("count", 12), _Number("register", 24), _Number("bits", 32, "I")),
    (0xA8,): (
        _Number("register", 20),
        _op("op", 12),
        _Number("left", 16),
        _Number("with", 14, names={0: "right", 1: "imm"}),
        _Number("right", 18),
        _Number("imm", 24, "i"),
    ),
    (0xA9,): (
        _Number("label", 48, "i"),
        _Number("if", 12, names=_COMPARES),
        _Number("left", 32),
        _Number("right", 33),
        _Number("imm", 16, "i"),
    ),
    (0xCC,): (_Number("label", 12, "I"),),
    (0xDD,): (_Number("branch", 16, "Q"),),
    (0xD8,): (_Number("id", 12, "I"), _Number("semaphore", 16, "I")),
    # An extension's index tiles, like the operands of a DMA slot, are the transfer's accesses.
    (0xDA,): (
        _Number("flags", 1),
        _Number("channels", 2),
        _Number("src_indices", 4, "I"),
        _Number("dst_indices", 8, "I"),
    ),
    (0x23, 0xA0, 0xA1, 0xA2, 0xA4, 0xB0, 0xB1, 0xB5, 0xC1, 0xD4, 0xD5, 0xDB, 0xDC): (),
}
_LAYOUTS = {opcode: layout for opcodes, layout in _ROWS.items() for opcode in opcodes}


def called_site(call: Slot, subgraph: Subgraph) -> ResolvedSite | None:
    entries = (subgraph.kernels or ())[call[12] : call[12] + 1]
    return next((site for site in subgraph.sites if site.entry in entries), None)


def tile_region(tile: Tile) -> regions.Region:
    size = tile.dtype.size
    partitions = regions.partition_range(tile.first_partition, tile.partitions)
    dims = [(step * size, count) for step, count in tile.dims]
    return regions.strided(regions.SBUF, partitions, tile.offset, size, dims)


def _call_effects(site: ResolvedSite | None) -> Effects:
    if site is None:
        return Effects(unknown="the tiles of a call are not known")
    try:
        reads = [Access(tile_region(tile), False) for tile in site.ins]
        written = (*site.outs, site.scratch) if site.needs_scratch else site.outs
        writes = [Access(tile_region(tile), True) for tile in written]
    except Undecoded as cause:
        return Effects(unknown=str(cause))
    return Effects((*reads, *writes))


def effects(slot: Slot, memory: Memory) -> Effects:
    """What the slot itself reads and writes, apart from a transfer that it starts."""
    if slot.opcode == Opcode.KERNEL_CALL:
        return _call_effects(called_site(slot, memory.subgraph))
    if slot.opcode not in _LAYOUTS:
        return Effects(unknown=f"the operands of {opcode_name(slot.opcode)} are not decoded")
    accesses: list[Access] = []
    unknown = None
    for operand in _LAYOUTS[slot.opcode]:
        try:
            if (access := operand.access(slot, memory)) is not None:
                accesses.append(access)
        except Undecoded as cause:
            unknown = str(cause)
    return Effects(tuple(accesses), unknown)


def _effects_text(effects: Effects) -> list[str]:
    parts = [f"{'dst' if writes else 'src'}={region}" for region, writes in effects.accesses]
    return parts if effects.unknown is None else [*parts, f"({effects.unknown})"]


_last_memory: list[Memory] = []


def _memory_of(subgraph: Subgraph) -> Memory:
    # A dump asks about one subgraph for every slot, and indexing its JSON each time is quadratic.
    memory = next((each for each in _last_memory if each.subgraph is subgraph), None)
    _last_memory[:] = [memory := memory or Memory(subgraph)]
    return memory


def describe(slot: Slot, subgraph: Subgraph, engine: Engine) -> str:
    """The operands of a slot, without its opcode, waits and updates."""
    memory = _memory_of(subgraph)
    if slot.opcode == Opcode.DMA and slot[15] == 1:
        # Which side is indexed is in the next slot, so show both as they are written.
        direct = describe(slot.with_fields(15, "B", 0), subgraph, engine)
        return f"indirect, {direct}"
    if slot.opcode in (Opcode.DMA, Opcode.DMA_TRIGGER):
        queue, semaphore, amount, moved = memory.transfer(engine, slot)
        signal = [] if semaphore is None else [f"when done S[{semaphore}] += {amount}"]
        return ", ".join([*_effects_text(moved), f"queue={queue}", *signal])
    if slot.opcode == Opcode.KERNEL_CALL:
        entry = (subgraph.kernels or ())[slot[12] : slot[12] + 1] or ["(not in the kernel list)"]
        return ", ".join([f"kernel {slot[12]} {entry[0]}", *_effects_text(effects(slot, memory))])
    if slot.opcode == Opcode.CLEAR:
        return _cleared_text(slot)
    if slot.opcode not in _LAYOUTS:
        return slot[12:].rstrip(b"\0").hex(" ", -4)
    parts: list[str] = []
    for operand in _LAYOUTS[slot.opcode]:
        try:
            parts.append(f"{operand.name}={operand.text(slot, memory)}")
        except Undecoded as cause:
            parts.append(f"{operand.name}=({cause})")
    return ", ".join(parts)


def _cleared_text(slot: Slot) -> str:
    if slot.cleared is None:
        return f"mode={slot[12]}"
    if slot[12] == 1:
        return f"S[{slot[13]}..{slot[14]}] = 0"
    return f"S{sorted(slot.cleared)} = 0" if slot[12] else "events"


_RELATIONS = _numbered(1, "== < <= > >=")
_CHANGES = {3: "+= 1", 4: "-= 1", 5: "+= {}", 7: "-= {}", 9: "= {}"}
_REGISTER_FORM, _ON_COMPLETION = 0x80, 0x10


def wait_text(wait: Wait) -> str:
    mode, semaphore, value = wait
    if (relation := _RELATIONS.get(mode & ~_REGISTER_FORM)) is None:
        return f"mode {mode} on {semaphore} with {value}"
    return f"S[{semaphore}] {relation} {'r' if mode & _REGISTER_FORM else ''}{value}"


def _update_text(update: Update) -> str:
    mode, semaphore, value = update
    if (change := _CHANGES.get(mode & ~_REGISTER_FORM & ~_ON_COMPLETION)) is None:
        return f"then mode {mode} on {semaphore} with {value}"
    operand = f"r{value}" if mode & _REGISTER_FORM else value
    when = "then" if mode & _ON_COMPLETION else "once read"
    return f"{when} S[{semaphore}] {change.format(operand)}"


def events_text(slot: Slot) -> str:
    waits = [f"wait {wait_text(wait)}" for wait in slot.waits]
    return "; ".join([*waits, *map(_update_text, slot.updates)])
