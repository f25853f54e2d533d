"""A NEFF as subgraphs of five instruction streams, and the two changes that injection makes."""

from __future__ import annotations

import hashlib
import json
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.json_files import Json
from gpsimd_compiler.neff import debug_info, shapes
from gpsimd_compiler.neff.container import Container, Dialect, read_file
from gpsimd_compiler.neff.shapes import Malformed, reading
from gpsimd_compiler.neff.sites import ResolvedSite
from gpsimd_compiler.neff.slots import ENGINES, SLOT_BYTES, Engine, Slot, split_stream

CHIPS = {"sunda": "trn1", "cayman": "trn2", "mariana": "trn3"}

_KERNELS_KEY = "gpsimd_kernels_def"
_LIBRARY, _KERNELS, _SITES = "ops.so", "gpsimd_kernels_def.json", "gpsimd_sites.json"


@dataclass(frozen=True)
class Subgraph:
    """The program of one core, which has its own SBUF and semaphores."""

    name: str
    streams: Mapping[Engine, tuple[Slot, ...]] = field(repr=False)
    definition: Json = field(default_factory=Json, repr=False)
    """`def.json`."""
    engines: Mapping[Engine, Json] = field(
        default_factory=lambda: {engine: {} for engine in ENGINES}, repr=False
    )
    kernels: tuple[str, ...] | None = None
    """The entries that a KERNEL_CALL chooses from; None if Pool's JSON names no such list."""
    sites: tuple[ResolvedSite, ...] = ()
    """The tiles of each call, if this package injected them."""


class Neff:
    """Immutable: a change gives a new one. `shapes.py` says what its JSON is known to hold."""

    def __init__(self, container: Container, name: str) -> None:
        self._container = container
        self.name = name
        self.members = container.members
        with reading(name):
            kelf = shapes.load(self.members, "kelf-0.json", shapes.KELF)
            self.target: str = kelf["target"]
            self.compiler_version = _compiler_version(self.members)
            graphs: list[Json] = kelf["graphs"]
            folders = [posixpath.dirname(graph["definition"]) for graph in graphs]
            _require_distinct("subgraph names", [graph["name"] for graph in graphs])
            _require_distinct("subgraph folders", folders)
            self._folders = {g["name"]: folder for g, folder in zip(graphs, folders, strict=True)}
            self.subgraphs = tuple(self._read_subgraph(graph) for graph in graphs)

    @staticmethod
    def read(path: Path | str) -> Neff:
        return Neff.from_bytes(read_file(path), str(path))

    @staticmethod
    def from_bytes(data: bytes, name: str) -> Neff:
        return Neff(Container.from_bytes(data, name), name)

    def to_bytes(self) -> bytes:
        return self._container.data

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()

    @property
    def chip(self) -> str | None:
        return CHIPS.get(self.target)

    @property
    def dialect(self) -> Dialect:
        return self._container.dialect

    def subgraph(self, name: str) -> Subgraph:
        for subgraph in self.subgraphs:
            if subgraph.name == name:
                return subgraph
        raise InputError(
            f"expected a subgraph {name!r}, found {', '.join(self._folders)}",
            where=SourceLine(self.name),
            fix="name one of those",
        )

    def source_lines(self, subgraph_name: str, engine: Engine) -> list[SourceLine | None]:
        """For each slot, as far as the debug info tells."""
        subgraph = self.subgraph(subgraph_name)
        asm = self._debug_files(subgraph, f"{engine}_asm_dbg")
        backend = self._debug_files(subgraph, f"{engine}_dbg")
        slots = len(subgraph.streams[engine])
        return debug_info.source_lines(list(asm.values()), list(backend.values()), slots)

    def with_streams(
        self,
        subgraph_name: str,
        streams: Mapping[Engine, Sequence[Slot]],
        origins: Mapping[Engine, Sequence[int]],
    ) -> Neff:
        """`origins[engine][n]` is the old slot that new slot n was made from.

        An engine that is left out of `streams`, or whose stream is unchanged, needs no origins.
        """
        subgraph = self.subgraph(subgraph_name)
        changes: dict[str, bytes] = {}
        for engine, stream in streams.items():
            old = subgraph.streams[engine]
            if tuple(stream) == old:
                continue
            made_from = origins[engine]
            if len(made_from) != len(stream) or not all(0 <= n < len(old) for n in made_from):
                raise ValueError(f"expected an old slot as the origin of each new {engine} slot")
            path = self._path(subgraph_name, subgraph.definition[f"{engine}_instr"])
            changes[path] = b"".join(stream)
            changes |= self._followed_debug_files(subgraph, engine, made_from)
        return Neff(self._container.updated(changes), self.name)

    def with_library(
        self, subgraph_name: str, sites: Sequence[ResolvedSite], library: bytes
    ) -> Neff:
        """A KERNEL_CALL with index n then runs the entry of `sites[n]`."""
        subgraph = self.subgraph(subgraph_name)
        library_path = self._path(subgraph_name, _LIBRARY)
        kernels = [{"name": site.entry, "lib": f"/{library_path}"} for site in sites]
        resolved = {"format_version": 1, "sites": [site.to_json() for site in sites]}
        added = {
            library_path: library,
            self._path(subgraph_name, _KERNELS): json.dumps(kernels).encode(),
            self._path(subgraph_name, _SITES): json.dumps(resolved).encode(),
        }
        pool_path = self._path(subgraph_name, subgraph.definition["pool"])
        present = [path for path in added if path in self.members]
        if subgraph.kernels is not None:
            present.append(f'the key "{_KERNELS_KEY}" in {pool_path}')
        if present:
            raise InputError(
                f"already injected: expected no GPSIMD library, found {', '.join(present)}",
                where=SourceLine(self.name),
                fix="inject into the NEFF that the compiler wrote",
            )
        # Spliced in as text, so that everything else keeps the compiler's spelling.
        before, brace, after = self.members[pool_path].rpartition(b"}")
        key = f'{"," if subgraph.engines["pool"] else ""}"{_KERNELS_KEY}":"{_KERNELS}"'
        changes = {pool_path: before + key.encode() + brace + after} | added
        return Neff(self._container.updated(changes), self.name)

    def _path(self, subgraph_name: str, file: str) -> str:
        return posixpath.join(self._folders[subgraph_name], file)

    def _debug_files(self, subgraph: Subgraph, key: str) -> dict[str, bytes]:
        """Those that exist; the runtime does without them, and so does this."""
        files = subgraph.definition.get(key)
        if not shapes.is_names(files):
            return {}
        paths = (self._path(subgraph.name, file) for file in files)
        return {path: self.members[path] for path in paths if path in self.members}

    def _followed_debug_files(
        self, subgraph: Subgraph, engine: Engine, origins: Sequence[int]
    ) -> dict[str, bytes]:
        """Those that must change with the engine's stream."""
        asm = self._debug_files(subgraph, f"{engine}_asm_dbg")
        slots = len(subgraph.streams[engine])
        followed = debug_info.follow_stream(list(asm.values()), slots, origins)
        changes = {path: new for path, new in zip(asm, followed, strict=True) if new != asm[path]}
        taken = {
            self._path(subgraph.name, subgraph.definition[f"{each}_instr"]) for each in ENGINES
        }
        for other in (each for each in ENGINES if each != engine):
            taken.update(self._debug_files(subgraph, f"{other}_asm_dbg"))
        if shared := sorted(taken & changes.keys()):
            raise InputError(
                f"expected {shared[0]} to hold the debug records of {engine} alone, "
                "found another use of it",
                where=SourceLine(self.name),
                fix="recompile the NEFF",
            )
        return changes

    def _read_subgraph(self, graph: Json) -> Subgraph:
        name, members = graph["name"], self.members
        definition = shapes.load(members, graph["definition"], shapes.DEFINITION)
        keys = [key for engine in ENGINES for key in (engine, f"{engine}_instr")]
        paths = {key: self._path(name, definition[key]) for key in keys}
        _require_distinct("files for the engines", list(paths.values()))
        engines: dict[Engine, Json] = {
            engine: shapes.load(members, paths[engine], shapes.ENGINE) for engine in ENGINES
        }
        streams: dict[Engine, tuple[Slot, ...]] = {
            engine: _stream(members, paths[f"{engine}_instr"]) for engine in ENGINES
        }
        kernels, sites = None, ()
        if (file := engines["pool"].get(_KERNELS_KEY)) is not None:
            entries = shapes.load(members, self._path(name, file), shapes.KERNELS)
            kernels = tuple(entry["name"] for entry in entries)
        if (path := self._path(name, _SITES)) in members:
            resolved = shapes.load(members, path, shapes.SITES)
            sites = tuple(map(ResolvedSite.from_json, resolved["sites"]))
        return Subgraph(name, streams, definition, engines, kernels, sites)


def _compiler_version(members: Mapping[str, bytes]) -> str | None:
    if "info.json" not in members:
        return None
    return shapes.load(members, "info.json", shapes.INFO).get("tool_version")


def _stream(members: Mapping[str, bytes], path: str) -> tuple[Slot, ...]:
    data = shapes.member(members, path)
    if len(data) % SLOT_BYTES:
        raise Malformed(f"{path}: expected a multiple of {SLOT_BYTES} bytes, found {len(data):,}")
    return tuple(split_stream(data))


def _require_distinct(what: str, names: Sequence[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise Malformed(f"expected distinct {what}, found {name!r} twice")
        seen.add(name)
