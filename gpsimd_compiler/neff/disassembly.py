"""A disassembly of a NEFF's instruction streams, as text or as JSON."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from gpsimd_compiler.diagnostics import SourceLine
from gpsimd_compiler.json_files import Json
from gpsimd_compiler.neff.markers import Found, find_markers
from gpsimd_compiler.neff.opcodes import opcode_name
from gpsimd_compiler.neff.operands import describe, events_text
from gpsimd_compiler.neff.package import Neff, Subgraph
from gpsimd_compiler.neff.slots import ENGINES, Engine, Opcode, Slot
from gpsimd_nki.protocol import Role

_PER_CHUNK = (Role.TOUCH, Role.CHAIN, Role.JOIN, Role.ORDER)


class _Row(NamedTuple):
    slot: Slot
    operands: str
    marker: Found | None
    entry: str | None
    source: SourceLine | None


def dump(neff: Neff, engines: Sequence[Engine] = ENGINES) -> Iterator[str]:
    """Lines without their ends: a heading for each stream, then one line for each slot."""
    for position, (subgraph, engine) in enumerate(product(neff.subgraphs, engines)):
        if position:
            yield ""
        yield from _stream_text(f"{subgraph.name} {engine}", list(_rows(neff, subgraph, engine)))


def dump_json(neff: Neff, engines: Sequence[Engine] = ENGINES) -> Json:
    def stream(subgraph: Subgraph, engine: Engine) -> list[Json]:
        return [_row_json(index, row) for index, row in enumerate(_rows(neff, subgraph, engine))]

    subgraphs = [
        {"name": subgraph.name, "engines": {engine: stream(subgraph, engine) for engine in engines}}
        for subgraph in neff.subgraphs
    ]
    return {"target": neff.target, "subgraphs": subgraphs}


def _rows(neff: Neff, subgraph: Subgraph, engine: Engine) -> Iterator[_Row]:
    stream = subgraph.streams[engine]
    markers = find_markers(stream) if engine == "pool" else {}
    sources = neff.source_lines(subgraph.name, engine)
    kernels = dict(enumerate(subgraph.kernels or ()))
    for index, slot in enumerate(stream):
        entry = kernels.get(slot[12]) if slot.opcode == Opcode.KERNEL_CALL else None
        yield _Row(
            slot, describe(slot, subgraph, engine), markers.get(index), entry, sources[index]
        )


def _stream_text(title: str, rows: Sequence[_Row]) -> Iterator[str]:
    yield f"{title}: {len(rows)} slot{'' if len(rows) == 1 else 's'}"
    names = [opcode_name(row.slot.opcode) for row in rows]
    events = [events_text(row.slot) for row in rows]
    name_width, events_width = (max(map(len, column), default=0) for column in (names, events))
    files = _short_names({row.source.file for row in rows if row.source is not None})
    for index, row in enumerate(rows):
        notes = [] if row.marker is None else [_marker_text(row.marker)]
        if row.source is not None:
            notes.append(f"{files[row.source.file]}:{row.source.line}")
        columns = names[index].ljust(name_width), events[index].ljust(events_width), row.operands
        line = "  ".join([f"{index:>6}", *columns])
        yield "  # ".join([line.rstrip(), *notes])


def _short_names(paths: set[str]) -> dict[str, str]:
    """File names alone, if they tell the paths apart."""
    short = {path: posixpath.basename(path) for path in paths}
    return short if len(set(short.values())) == len(paths) else {path: path for path in paths}


def _marker_text(found: Found) -> str:
    role, arg, chunk, _ = found.marker
    place = f" arg {arg} chunk {chunk}" if role in _PER_CHUNK else ""
    return f"marker: site {found.site} {role.name.lower()}{place}"


def _row_json(index: int, row: _Row) -> Json:
    return {
        "index": index,
        "opcode": row.slot.opcode,
        "name": opcode_name(row.slot.opcode),
        "waits": [wait._asdict() for wait in row.slot.waits],
        "updates": [update._asdict() | {"amount": update.amount} for update in row.slot.updates],
        "operands": row.operands,
        "marker": None if row.marker is None else _marker_json(row.marker),
        "entry": row.entry,
        "source": None
        if row.source is None
        else {"file": row.source.file, "line": row.source.line},
        "bytes": row.slot.hex(),
    }


def _marker_json(found: Found) -> Json:
    return {"site": found.site, **found.marker._asdict(), "role": found.marker.role.name.lower()}
