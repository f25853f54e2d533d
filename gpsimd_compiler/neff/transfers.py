"""A subgraph's variables and DMA queues, and the transfers that its slots start."""

from __future__ import annotations

import struct
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from gpsimd_compiler.neff import regions
from gpsimd_compiler.neff.regions import Access, Dims, Effects, Region, Undecoded
from gpsimd_compiler.neff.slots import SEMAPHORES, Engine, Opcode, Slot

if TYPE_CHECKING:
    from gpsimd_compiler.neff.package import Subgraph

Json = dict[str, Any]

_BY_VARIABLE, _BY_TABLE, _BY_TABLE_AND_REGISTER = 0x10, 0x20, 0x28
_DIRECT, _INDIRECT = 0, 1
_GATHER, _SCATTER = 0, 1
_ANY_SIZE = 1 << 48
SHARED = "HBM "
"""Begins the name of a space that all subgraphs see."""
UNDEFINED = "an undefined variable"
"""Nothing is known of this space, except that it is not SBUF, which is variable 0."""


class Transfer(NamedTuple):
    queue: str
    semaphore: int | None
    """None if what it signals is not known."""
    amount: int
    effects: Effects


def _object(value: object) -> Json:
    return cast(Json, value) if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return cast(list[Any], value) if isinstance(value, list) else []


def _number(value: object) -> int:
    if not isinstance(value, int) or abs(value) > _ANY_SIZE:
        raise Undecoded("a variable or a DMA descriptor lacks a number")
    return value


class Memory:
    """The JSON of a subgraph comes from outside, so any part of it may be missing or malformed."""

    def __init__(self, subgraph: Subgraph) -> None:
        self.subgraph = subgraph
        self._variables = _object(subgraph.definition.get("var"))
        self._queues = _object(subgraph.definition.get("dma_queue"))
        self._entries: dict[Engine, dict[tuple[str, str], Json]] = {}

    @cached_property
    def _names(self) -> dict[int, str]:
        ids = ((_object(each).get("var_id"), name) for name, each in self._variables.items())
        return {0: "SB"} | {number: name for number, name in ids if isinstance(number, int)}

    @cached_property
    def _table(self) -> list[Any]:
        variables = map(_object, self._variables.values())
        tables = [each for each in variables if each.get("type") == "dge-table"]
        return _list(tables[0].get("list")) if len(tables) == 1 else []

    @cached_property
    def _queue_of_semaphore(self) -> dict[int, str]:
        return {
            semaphore: name
            for name, queue in self._queues.items()
            for semaphore in _list(_object(queue).get("semaphore_set"))
            if isinstance(semaphore, int)
        }

    def name(self, variable: object) -> str:
        if not isinstance(variable, int):
            raise Undecoded("an address names no entry of the DGE table")
        return self._names.get(variable, UNDEFINED)

    def region(self, name: str, offset: int | None, run: int, dims: Dims) -> Region:
        """With no offset, any part of the variable."""
        if name == UNDEFINED:
            return regions.somewhere(UNDEFINED, 0, _ANY_SIZE)
        variable = _object(self._variables.get(name))
        kind = variable.get("type", "state-buffer" if name == "SB" else None)
        if kind == "state-buffer" and "{" not in name:
            if offset is None:
                return regions.somewhere(regions.SBUF, 0, regions.PARTITION_STRIDE)
            return regions.flat_sbuf(offset, run, dims)
        if kind == "virtual":
            space, base = "scratch HBM", _number(variable.get("backing_variable_off"))
        elif kind in ("input", "output"):
            space, base = SHARED + name, 0
        elif kind in ("file", "tmp-buf"):
            space, base = f"local HBM {name}", 0
        else:
            raise Undecoded("a variable is remote, a pointer or of unknown type")
        if offset is None:
            size = _number(variable.get("size", _ANY_SIZE))
            return regions.somewhere(space, base, base + max(size, 1))
        region = regions.strided(space, 1, base + offset, run, dims)
        if region.start < 0 or region.end > _ANY_SIZE:
            raise Undecoded("an operand reaches outside its memory")
        return region

    def side(self, slot: Slot, *, writes: bool, is_indexed: bool = False) -> Region:
        """The source or the destination of a DMA slot."""
        at = 40 if writes else 16
        offset, low, high, form, *steps, first, second, run = struct.unpack_from(
            "<IHBB2i3H", slot, at
        )
        if form == _BY_VARIABLE:
            name = self.name(high << 16 | low)
        elif form in (_BY_TABLE, _BY_TABLE_AND_REGISTER):
            name = self.name(self._table[low] if low < len(self._table) else None)
        else:
            raise Undecoded("a DMA address is absolute or in a register")
        is_static = form != _BY_TABLE_AND_REGISTER and not is_indexed
        dims = zip(steps, (first, second), strict=True)
        return self.region(name, offset if is_static else None, run or 0x10000, dims)

    def transfer(self, engine: Engine, slot: Slot, following: Slot | None = None) -> Transfer:
        """What a DMA slot or a trigger starts. `following` may be its extension."""
        if slot.opcode == Opcode.DMA_TRIGGER:
            return self._triggered(engine, slot)
        queue = self._queue_of_semaphore.get(slot[13], "dynamic")
        return Transfer(queue, slot[13], slot[14], self._dma_effects(slot, following))

    def _dma_effects(self, slot: Slot, extension: Slot | None) -> Effects:
        accesses: list[Access] = []
        unknown = None
        if slot[15] == _DIRECT:
            indexed = (False, False)
        elif slot[15] == _INDIRECT and extension and extension.opcode == Opcode.EXTENSION:
            indexed = (extension[1] & 3 != _SCATTER, extension[1] & 3 != _GATHER)
        else:
            return Effects(unknown="a DMA transposes, or lacks its extension")
        for writes, is_indexed in zip((False, True), indexed, strict=True):
            try:
                region = self.side(slot, writes=writes, is_indexed=is_indexed)
                accesses.append(Access(region, writes))
                if extension and is_indexed:
                    indices = regions.on_chip(extension.field(4 + 4 * writes, "I"), extension[2], 4)
                    accesses.append(Access(indices, False))
            except Undecoded as cause:
                unknown = str(cause)
        return Effects(tuple(accesses), unknown)

    def _triggered(self, engine: Engine, slot: Slot) -> Transfer:
        if engine not in self._entries:
            listed = map(_object, _list(_object(self.subgraph.engines.get(engine)).get("dma")))
            self._entries[engine] = {
                (str(each.get("instance_name", each.get("queue"))), str(each.get("id"))): each
                for each in listed
            }
        name = queue_name(slot)
        entry = self._entries[engine].get((name, str(slot.field(48, "I"))))
        if entry is None or slot.field(44, "I"):
            return Transfer(name, None, 0, Effects(unknown="a trigger names no listed transfer"))
        queue = _object(self._queues.get(name, self._queues.get(str(entry.get("queue")))))
        semaphore = entry.get("semaphore", queue.get("semaphore", -1))
        amount = queue.get("num_queues", 1)
        effects = self._listed_effects(_list(entry.get("desc")))
        is_plain = "event" not in entry and not entry.get("remote_semaphores")
        if is_plain and semaphore in range(SEMAPHORES) and amount in range(1, 1 << 8):
            return Transfer(name, int(semaphore), int(amount), effects)
        return Transfer(name, None, 0, effects)

    def _listed_effects(self, descriptors: list[Any]) -> Effects:
        accesses: list[Access] = []
        unknown = None
        for descriptor in map(_object, descriptors):
            sources = _list(descriptor.get("from_arr")) or [descriptor]
            for owner, key in [*((_object(each), "from") for each in sources), (descriptor, "to")]:
                try:
                    accesses.append(Access(self._listed_side(owner, key), key == "to"))
                except Undecoded as cause:
                    unknown = str(cause)
        return Effects(tuple(accesses), unknown)

    def _listed_side(self, descriptor: Json, key: str) -> Region:
        sizes = [_number(size) for size in _list(descriptor.get(f"{key}_sizes"))]
        steps = [_number(step) for step in _list(descriptor.get(f"{key}_steps"))]
        if not sizes or len(sizes) != len(steps) or steps[0] != 1:
            raise Undecoded("a DMA descriptor has sizes and steps of unknown form")
        offset = _number(descriptor.get(f"{key}_off"))
        dims = zip(steps[1:], sizes[1:], strict=True)
        return self.region(str(descriptor.get(key)), offset, sizes[0], dims)


def queue_name(trigger: Slot) -> str:
    name = trigger[12:44].split(b"\0")[0].decode("ascii", "replace")
    return name if name.isprintable() else ascii(name)
