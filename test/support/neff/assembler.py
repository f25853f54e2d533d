"""Instruction slots and markers, built with `struct` alone so that they can judge the product."""

import math
import struct
from dataclasses import dataclass, field, replace
from functools import cached_property

ENGINES = ("pool", "act", "dve", "pe", "sp")
SIGNALS = {"pool": 3, "act": 4, "pe": 5, "dve": 6}
PARTITION_STRIDE = 0x40000
DTYPES = {
    "int8": (2, 1), "uint8": (3, 1), "int16": (4, 2), "uint16": (5, 2), "bfloat16": (6, 2),
    "float16": (7, 2), "int32": (8, 4), "uint32": (9, 4), "float32": (10, 4),
}  # fmt: skip
"""The code and the size of each."""
VARIABLES = {
    "SB": {"type": "state-buffer", "var_id": 0},
    "loaded": {"type": "input", "var_id": 1, "size": 1 << 24},
    "stored": {"type": "output", "var_id": 2, "size": 1 << 24},
}
"""For def.json."""
ROLES = ("start", "touch", "chain", "fill", "schain", "join", "order")


@dataclass(frozen=True)
class Region:
    """Part of SBUF."""

    offset: int
    dims: tuple = ((1, 16),)
    """(step, count) in elements, innermost first."""
    first: int = 0
    partitions: int = 128
    dtype: str = "int32"

    @property
    def address(self):
        return self.first * PARTITION_STRIDE + self.offset

    @property
    def elements(self):
        return math.prod(count for _, count in self.dims)

    @cached_property
    def masks(self):
        """One bit for each of its partitions, and one for each of its bytes in a partition."""
        size = DTYPES[self.dtype][1]
        columns = (1 << size) - 1 << self.offset
        for step, count in self.dims:
            row, columns = columns, 0
            for shift in (step * size * index for index in range(count)):
                columns |= row << shift if shift >= 0 else row >> -shift
        return (1 << self.partitions) - 1 << self.first, columns

    def overlaps(self, other):
        return bool(self.masks[0] & other.masks[0] and self.masks[1] & other.masks[1])

    def rows(self, start, count):
        return replace(self, first=self.first + start, partitions=count)

    @property
    def corner(self):
        return replace(self, partitions=1, dims=((1, 1),))

    @property
    def chunks(self):
        at, end, found = self.first // 32 * 32, self.first + self.partitions, []
        while at < end:
            fitting = [size for size in (128, 64) if at % size == 0 and at + size <= end]
            found.append((at - self.first, max(fitting, default=min(32, end - at))))
            at += found[-1][1]
        return found

    def operand(self, rank=3):
        steps, counts = zip(*self.dims, *[(1, 1)] * (rank - len(self.dims)), strict=True)
        return struct.pack(f"<I{rank}h{rank}H", self.address, *steps, *counts)

    @property
    def code(self):
        return DTYPES[self.dtype][0]


def patched(code, *fields):
    """Each field is an offset with bytes, or an offset with a format and its values."""
    changed = bytearray(code)
    for offset, first, *values in fields:
        data = struct.pack(f"<{first}", *values) if values else first
        changed[offset : offset + len(data)] = data
    return bytes(changed)


def slot(opcode, *fields):
    return patched(bytes([opcode, 16]).ljust(64, b"\0"), *fields)


def waiting(code, semaphore, value):
    return patched(code, (4, "BB", 5, semaphore), (8, "I", value))


def signalling(code, semaphore, amount=None):
    if amount is None:
        return patched(code, (6, "BB", 19, semaphore))
    return patched(code, (6, "BB", 21, semaphore), (8, "I", amount))


def event(first=None, second=None):
    """EVENT_SEMAPHORE, with up to two waits of (semaphore, value)."""
    code = waiting(slot(0xA0), *first) if first else slot(0xA0)
    return patched(code, (32, "BB", 5, second[0]), (36, "I", second[1])) if second else code


def clear(first, last):
    return slot(0xB0, (12, "3B", 1, first, last))


def clear_mask(semaphores):
    return slot(0xB0, (12, "B", 2), (32, sum(1 << n for n in semaphores).to_bytes(32, "little")))


def label(number):
    return slot(0xCC, (12, "I", number))


def branch_below(register, limit, number):
    return slot(0xA9, (12, "BB", 1, 8), (16, "i", limit), (32, "B", register), (48, "i", number))


def hint(index):
    return slot(0xDD, (12, "B", 1), (16, "Q", index))


def zero_register(register):
    return slot(0xA7, (12, "3B", 1, 8, 1), (24, "B", register))


def count_up(register):
    return slot(0xA8, (12, "3B", 4, 8, 1), (16, "B", register), (20, "B", register), (24, "i", 1))


DRAIN, BARRIER = slot(0xA2), slot(0xD5)


@dataclass(eq=False)
class Op:
    """An instruction that has no waits or updates yet."""

    name: str
    engine: str
    code: bytes
    reads: tuple = ()
    writes: tuple = ()
    site: int | None = None
    """Of a marker."""
    signals: str = "if needed"
    """Or "always", "rarely" (a later slot stands in if one can), or "immediate" (adds a value)."""
    extension: bytes | None = None

    @property
    def is_dma(self):
        return self.code[0] == 0xD4

    def conflicts(self, other):
        return any(
            written.overlaps(used)
            for one, another in ((self, other), (other, self))
            for written in one.writes
            for used in (*another.reads, *another.writes)
        )


def memset(name, engine, dst, value=bytes(4), **options):
    fields = (28, "I", dst.elements), (32, "B", dst.code), (34, "B", dst.partitions), (40, value)
    return Op(name, engine, slot(0x49, *fields, (44, dst.operand(4))), (), (dst,), **options)


def add(name, engine, dst, left, right=None, **options):
    right = right or left
    types = (12, "4B", left.code | right.code << 4, dst.code, 4, dst.partitions)
    code = slot(0x41, types, (16, left.operand()), (32, right.operand()), (48, dst.operand()))
    return Op(name, engine, code, (left, right), (dst,), **options)


def add_scalars(name, engine, dst, src, first, second, **options):
    """`first` is a number, or a region with one for each partition."""
    pointer = isinstance(first, Region)
    code = slot(
        0x43,
        (16, src.operand()),
        (32, "6B", src.code, dst.code, dst.partitions, pointer, 4, 4),
        (40, "I", first.address) if pointer else (40, "f", first),
        (44, "f", second),
        (48, dst.operand()),
    )
    return Op(name, engine, code, (src, first) if pointer else (src,), (dst,), **options)


def load_weights(name, src, **options):
    code = slot(0x01, (16, src.operand()), (32, "B", src.code), (38, "BB", src.partitions, 1))
    return Op(name, "pe", code, (src,), **options)


def _dma(tile, sbuf_at, hbm_at, hbm_offset):
    ((step, count),) = tile.dims
    assert step == 1, "a transfer here moves one run of each partition"
    run = count * DTYPES[tile.dtype][1]
    side = "I3xB2i3H"
    sbuf = sbuf_at, side, tile.address, 0x10, PARTITION_STRIDE, 1, tile.partitions, 1, run
    hbm = hbm_at, side, hbm_offset, 0x10, run, 1, tile.partitions, 1, run
    variable = hbm_at + 4, "B", VARIABLES["loaded" if hbm_at == 16 else "stored"]["var_id"]
    return slot(0xD4, (14, "B", 16), sbuf, hbm, variable, (62, "BB", tile.code, tile.code))


def load(name, engine, dst, **options):
    return Op(name, engine, _dma(dst, 40, 16, 0), (), (dst,), **options)


def store(name, engine, src, hbm_offset=0, **options):
    return Op(name, engine, _dma(src, 16, 40, hbm_offset), (src,), **options)


def extension_like_wait(value):
    """An extension slot whose index addresses read as `S[3] >= value`."""
    return patched(bytes([0xDA]).ljust(64, b"\0"), (4, "II", 0x305, value))


def tag(site, role, arg=0, chunk=0):
    return 2**20 + 4096 * site + 512 * ROLES.index(role) + 32 * arg + chunk


@dataclass(eq=False)
class Call:
    site: int
    ins: list
    outs: list
    scratch: Region | None = None
    token: Region | None = None
    previous: "Call | None" = None
    kernel: str = "op"
    quiet: set = field(default_factory=set)
    """Names of markers that the site's other markers do not wait for, so they need not signal."""
    needs_scratch: bool = True

    def __post_init__(self):
        own = 0x10000 + 0x420 * self.site
        self.scratch = self.scratch or Region(own, ((1, 256),), partitions=1)
        self.token = self.token or Region(own + 0x400, ((1, 1),), dtype="float32")

    @property
    def entry(self):
        return f"{self.kernel}__s{self.site}"

    def roles(self):
        """(role, argument, chunk, tile, start of the chunk in its view), as they are emitted."""

        def pieces(tiles):
            for arg, tile in enumerate(tiles):
                for chunk, (start, size) in enumerate(tile.chunks):
                    yield arg, chunk, tile.rows(start, size), start

        yield "start", 0, 0, self.token, 0
        for n, (*_, tile, start) in enumerate(pieces(self.previous.outs if self.previous else ())):
            yield "order", *divmod(n, 32), tile, start
        for piece in pieces(self.ins):
            yield "touch", *piece
            yield "chain", *piece
        yield "fill", 0, 0, self.scratch, 0
        yield "schain", 0, 0, self.scratch, 0
        for piece in pieces(self.outs):
            yield "join", *piece

    def markers(self):
        """Named like `s0.join1.2`: the site, then the role with its argument and chunk."""
        return [self._marker(*role) for role in self.roles()]

    def _marker(self, role, arg, chunk, tile, start):
        name, value = f"s{self.site}.{role}{arg}.{chunk}", tag(self.site, role, arg, chunk)
        options = {"site": self.site, "signals": "rarely" if name in self.quiet else "always"}
        if role == "start":
            return memset(name, "pool", tile, struct.pack("<f", value), **options)
        dst, data = tile, tile
        if role in ("order", "chain", "schain"):
            dst, data = self.token.corner, tile.corner
        elif role != "touch" and start >= 0:
            repeated = tuple((0, count) for _, count in tile.dims)
            data = replace(self.token, partitions=tile.partitions, dims=repeated)
        rows = self.token.rows(0, dst.partitions)
        return add_scalars(name, "pool", dst, data, rows, value, **options)
