"""The C++ that ties operators to their call sites: tile table, entry stubs and notes.

A core cannot read the operands of the instruction that calls it, so each site has an entry point of
its own, and the addresses of its tiles are compiled in.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpsimd_compiler.device.notes import entry_note
from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.neff.resolved import Resolved
from gpsimd_compiler.neff.sites import ResolvedSite, Tile
from gpsimd_compiler.sim.operators.compiling import RUNTIME
from gpsimd_compiler.sim.operators.tiles import GP_TILE, TileArgument, check, descriptor
from gpsimd_compiler.target import TRN3


def site_table(resolved: Resolved) -> str:
    sites = _distinct_sites(resolved)
    tiles: list[str] = []
    stubs: list[str] = []
    for site in sites:
        stubs.append(_stub(site, first_tile=len(tiles)))
        for label, tile in site.labelled_tiles:
            role = f"{label} of site {site.site}"
            tiles.append(f"    {_initializer(tile, role)},  // {role}\n")
    operators = "".join(f"GPSIMD_OP({name});\n" for name in sorted({s.kernel for s in sites}))
    parts = [
        f'// Generated for one compiled NEFF.\n#include "{RUNTIME / "device/dispatch.hpp"}"\n',
        operators,
        f"const gp_tile gp_tiles[] = {{\n{''.join(tiles)}}};\n",
        *stubs,
        _notes(sites),
    ]
    return "\n".join(parts)


def _distinct_sites(resolved: Resolved) -> list[ResolvedSite]:
    where, fix = SourceLine(resolved.name), "run `gpsimd neff analyze` on a NEFF with a gp.call"
    if not resolved.sites:
        raise InputError("expected at least one call site, found none", where=where, fix=fix)
    sites: dict[str, ResolvedSite] = {}
    for site in resolved.sites:
        if sites.setdefault(site.entry, site).labelled_tiles != site.labelled_tiles:
            raise InputError(
                f"expected one set of tiles for the entry {site.entry}, found two that differ",
                where=where,
                fix="compile the kernel for one core, with NEURON_LOGICAL_NC_CONFIG=1",
            )
    return list(sites.values())


def _initializer(tile: Tile, role: str) -> str:
    """The `gp_tile` that the simulators give an operator for the same tile."""
    sbuf = np.broadcast_to(np.uint8(0), (TRN3.partitions, TRN3.sbuf_partition_bytes))
    view = TileArgument(
        sbuf, tile.dtype, tile.first_partition, tile.partitions, tile.offset, tile.dims
    )
    check(view, role)
    fields = GP_TILE.unpack(descriptor(view))
    scalars, steps, counts = (
        ", ".join(map(str, part)) for part in (fields[:8], fields[8:11], fields[11:])
    )
    return f"{{{scalars}, {{{steps}}}, {{{counts}}}}}"


def _stub(site: ResolvedSite, first_tile: int) -> str:
    fields = f"{site.site}, {len(site.ins)}, {len(site.outs)}, {first_tile}"
    return f"""\
extern "C" void {site.entry}() {{
  static const gp_site gp_this_site = {{{fields}}};
  static uint32_t gp_runs;
  gp_dispatch(&gp_this_site, {site.kernel}, &gp_runs, reinterpret_cast<uintptr_t>({site.entry}));
}}
"""


def _notes(sites: Sequence[ResolvedSite]) -> str:
    notes = [".byte " + ",".join(map(str, entry_note(site.entry))) for site in sites]
    lines = [r".pushsection .note.neuron, \"a\", @note", ".balign 4", *notes, ".popsection"]
    return "__asm__(\n" + "".join(f'    "{line}\\n"\n' for line in lines) + ");\n"
