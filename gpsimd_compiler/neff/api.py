"""The functions of `gpsimd_compiler.neff`. Each imports what it needs, so that `info` is quick."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.neff import disassembly, summary
from gpsimd_compiler.neff.package import Neff
from gpsimd_compiler.neff.slots import ENGINES, Engine

if TYPE_CHECKING:
    from gpsimd_compiler.neff.checker import Report
    from gpsimd_compiler.neff.injection import Injection, Library
    from gpsimd_compiler.neff.planned import Document
    from gpsimd_compiler.neff.resolved import Resolved

Source = Neff | str | os.PathLike[str]


def read(neff: Source) -> Neff:
    """A NEFF in memory. The file is never changed."""
    return neff if isinstance(neff, Neff) else Neff.read(Path(neff))


def info(neff: Source) -> summary.Info:
    return summary.info(read(neff))


def dump(neff: Source, engines: Sequence[Engine] = ENGINES) -> str:
    """A disassembly of these engines in every subgraph."""
    for engine in engines:
        if engine not in ENGINES:
            raise InputError(f"expected one of {', '.join(ENGINES)} as an engine, found {engine!r}")
    return "\n".join(disassembly.dump(read(neff), engines))


def check(neff: Source, sites: Resolved | Document | None = None) -> Report:
    """Looks for hangs, races and markers.

    `sites` tells where the tiles of each call are, if another toolchain injected the NEFF.
    """
    from gpsimd_compiler.neff import checker

    subgraphs = read(neff).subgraphs
    if sites is not None:
        from gpsimd_compiler.neff.resolved import Resolved

        given = Resolved.read(sites).sites
        subgraphs = [
            replace(
                each, sites=each.sites or tuple(s for s in given if s.subgraph in (None, each.name))
            )
            for each in subgraphs
        ]
    return checker.check(subgraphs)


def analyze(neff: Source, plan: Document) -> Resolved:
    """Finds the markers of a `plan.json` or `sites.json`, and where each tile was placed."""
    from gpsimd_compiler.neff.analysis import find_sites
    from gpsimd_compiler.neff.planned import read_plan

    return find_sites(read(neff), read_plan(plan))


def inject(
    neff: Source,
    resolved: Resolved | Document,
    library: Library | Mapping[str, Library],
    *,
    unproven: Iterable[str] = (),
) -> Injection:
    """Replaces the markers by calls, if the result is proven no worse than the original.

    `library` may be given for each subgraph by name. Nothing is written until `Injection.save`.
    """
    from gpsimd_compiler.neff.injection import inject_sites
    from gpsimd_compiler.neff.resolved import Resolved

    allowed = [unproven] if isinstance(unproven, str) else list(unproven)
    return inject_sites(read(neff), Resolved.read(resolved), library, allowed)
