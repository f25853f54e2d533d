"""The file between `analyze` and `inject`. It is also the paper's `sites_resolved.json`."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.files import write_file
from gpsimd_compiler.json_files import Json, json_text
from gpsimd_compiler.neff.planned import RESOLVED_VERSION, Document, checked, load_document
from gpsimd_compiler.neff.sites import ResolvedSite, Tile


@dataclass(frozen=True)
class Resolved:
    sites: tuple[ResolvedSite, ...]
    neff: str
    """The absolute path of the NEFF, for information."""
    neff_sha256: str | None = None
    name: str = field(default="the resolved sites", compare=False)

    def to_json(self) -> Json:
        tied = {"neff_sha256": self.neff_sha256} if self.neff_sha256 is not None else {}
        sites = [site.to_json() for site in self.sites]
        return {"format_version": RESOLVED_VERSION, "neff": self.neff, **tied, "sites": sites}

    def save(self, path: str | os.PathLike[str]) -> None:
        write_file(Path(path), f"{json_text(self.to_json())}\n".encode(), never=[Path(self.neff)])

    @staticmethod
    def read(document: Resolved | Document) -> Resolved:
        if isinstance(document, Resolved):
            return document
        data, name = load_document(document, "resolved sites")
        data = checked(data, "resolved", name, "resolved sites")
        sites = tuple(map(ResolvedSite.from_json, data["sites"]))
        for listed, site in zip(data["sites"], sites, strict=True):
            _expect_consistent(listed, {"entry": site.entry}, name, site)
            for tile in (*listed["ins"], *listed["outs"], listed["scratch"]):
                _expect_consistent(tile, Tile.from_json(tile).to_json(), name, site)
        return Resolved(sites, data.get("neff", ""), data.get("neff_sha256"), name)

    def __str__(self) -> str:
        lines: list[str] = []
        for site in self.sites:
            slots = f"{len(site.markers)} markers in slots {site.markers[0]} to {site.markers[-1]}"
            lines.append(f"{site.subgraph or 'sg00'} site {site.site}: {site.entry}, {slots}")
            lines += [f"  {label}: {tile}" for label, tile in site.labelled_tiles]
            lines[-1] += "" if site.needs_scratch else ", not cleared"
        return "\n".join(lines)


def _expect_consistent(
    listed: Json, derived: dict[str, Any], name: str, site: ResolvedSite
) -> None:
    """The library is built from these fields too, so they must not say something else."""
    for key, value in derived.items():
        if listed.get(key, value) != value:
            raise InputError(
                f"site {site.site} was altered: expected {value!r} as '{key}', "
                f"found {listed[key]!r}",
                where=SourceLine(name),
                fix="run `gpsimd neff analyze` again",
            )
