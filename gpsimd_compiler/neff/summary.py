"""A NEFF at a glance."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gpsimd_compiler.json_files import Json
from gpsimd_compiler.neff.container import Dialect
from gpsimd_compiler.neff.markers import marker_groups
from gpsimd_compiler.neff.package import Neff, Subgraph
from gpsimd_compiler.neff.slots import ENGINES, Engine


@dataclass(frozen=True)
class SubgraphInfo:
    name: str
    slots: Mapping[Engine, int]
    kernels: tuple[str, ...] | None
    """The entries of its library; None if it has none."""
    marker_sites: tuple[int, ...]
    """The sites whose markers are still in the Pool stream."""
    inputs: Mapping[str, int | None]
    """Bytes by name, in the order of their variable ids."""
    outputs: Mapping[str, int | None]

    def to_json(self) -> Json:
        return {
            "name": self.name,
            "slots": dict(self.slots),
            "kernels": None if self.kernels is None else list(self.kernels),
            "marker_sites": list(self.marker_sites),
            "inputs": [{"name": name, "bytes": size} for name, size in self.inputs.items()],
            "outputs": [{"name": name, "bytes": size} for name, size in self.outputs.items()],
        }


@dataclass(frozen=True)
class Info:
    name: str
    sha256: str
    target: str
    chip: str | None
    dialect: Dialect
    compiler_version: str | None
    subgraphs: tuple[SubgraphInfo, ...]

    def to_json(self) -> Json:
        return {
            "name": self.name,
            "sha256": self.sha256,
            "target": self.target,
            "chip": self.chip,
            "dialect": self.dialect.name,
            "hash": self.dialect.hash.value,
            "gzip": self.dialect.gzip_header is not None,
            "compiler_version": self.compiler_version,
            "subgraphs": [subgraph.to_json() for subgraph in self.subgraphs],
        }

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        packing = "plain tar" if self.dialect.gzip_header is None else "gzip"
        yield self.name
        yield _row("target", f"{self.target} ({self.chip or 'unknown chip'})")
        yield _row("compiler", self.compiler_version or "unknown")
        yield _row("dialect", f"{self.dialect.name} ({self.dialect.hash}, {packing})")
        yield _row("sha256", self.sha256)
        for subgraph in self.subgraphs:
            yield f"subgraph {subgraph.name}"
            yield _row("slots", ", ".join(f"{key} {n}" for key, n in subgraph.slots.items()))
            yield _row("marker sites", ", ".join(map(str, subgraph.marker_sites)))
            yield _row("kernels", ", ".join(subgraph.kernels or ()))
            for label, tensors in (("inputs", subgraph.inputs), ("outputs", subgraph.outputs)):
                texts = [
                    name if n is None else f"{name} ({n:,} bytes)" for name, n in tensors.items()
                ]
                yield _row(label, texts[0] if texts else "")
                yield from (_row("", text) for text in texts[1:])


def info(neff: Neff) -> Info:
    subgraphs = tuple(map(_subgraph_info, neff.subgraphs))
    return Info(
        neff.name,
        neff.sha256,
        neff.target,
        neff.chip,
        neff.dialect,
        neff.compiler_version,
        subgraphs,
    )


def _subgraph_info(subgraph: Subgraph) -> SubgraphInfo:
    variables = sorted(
        subgraph.definition.get("var", {}).items(), key=lambda item: item[1]["var_id"]
    )
    return SubgraphInfo(
        name=subgraph.name,
        slots={engine: len(subgraph.streams[engine]) for engine in ENGINES},
        kernels=subgraph.kernels,
        marker_sites=tuple(
            sorted({group[0].site for group in marker_groups(subgraph.streams["pool"])})
        ),
        inputs={name: each.get("size") for name, each in variables if each["type"] == "input"},
        outputs={name: each.get("size") for name, each in variables if each["type"] == "output"},
    )


def _row(label: str, text: str) -> str:
    return f"  {label:<14}{text or 'none'}"
