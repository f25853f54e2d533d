"""Builds `ops.so`, the library of operators for a device. No device has yet loaded one."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from gpsimd_compiler.device.cadence import CadenceTools
from gpsimd_compiler.device.library_checks import (
    check_instructions,
    check_segments,
    check_undefined,
)
from gpsimd_compiler.device.linker_support import USE_READY_PACKAGE, derive_package, find_package
from gpsimd_compiler.device.notes import patch_notes
from gpsimd_compiler.device.site_table import site_table
from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.files import expect_not_an_input, write_file
from gpsimd_compiler.neff.library import check_library
from gpsimd_compiler.neff.resolved import Resolved
from gpsimd_compiler.neff.shapes import Malformed, reading
from gpsimd_compiler.sim.operators import elf
from gpsimd_compiler.sim.operators.compiling import RUNTIME, require_sources
from gpsimd_compiler.sim.operators.loadable import check_sections

# Sources that nothing else in the runtime needs, with the symbols that they define.
_OPTIONAL_PARTS = {
    "allreduce.cpp": r"gp_allreduce_\w+",
    "bakery.cpp": r"gp_(un)?lock",
    "log.cpp": r"gp_log|gp_print_words",
    "softfloat_extras.cpp": r"sf_(fma|sqrt|ldexp|round|trunc|floor|ceil|(from|to)_(i64|f16))",
}


def require_tools() -> None:
    """Raises `InputError`, with how to get it, if something that the build needs is missing."""
    find_package(CadenceTools.find().root)


def build_library(
    resolved: Resolved, sources: Sequence[Path], output: Path, *, cflags: Sequence[str] = ()
) -> None:
    """Compiles `sources` with `cflags`, links them for these sites, and checks the result.

    `output` is written only if every check passes.
    """
    tools = CadenceTools.find()
    expect_not_an_input(output, sources)
    require_sources(sources)
    with tempfile.TemporaryDirectory(prefix="gpsimd-") as temporary:
        folder = Path(temporary)
        package = derive_package(tools.root, folder / "lsp")
        (table := folder / "sites.cpp").write_text(site_table(resolved))
        objects = [
            tools.compile(source, folder / f"operator{index}.o", cflags)
            for index, source in enumerate(sources)
        ]
        _check_operators(resolved, sources, objects)
        used = {symbol.name for symbol in elf.global_symbols(objects) if not symbol.is_defined}
        (runtime := folder / "runtime.cpp").write_text(runtime_source(used))
        objects += [tools.compile(each, each.with_suffix(".o")) for each in (table, runtime)]
        tools.link(objects, package, linked := folder / "ops.so")
        entries = sorted({site.entry for site in resolved.sites})
        library = _finish(tools, linked, entries, str(output))
    write_file(output, library)


def runtime_source(used: Collection[str]) -> str:
    """One file that includes the portable runtime, the compiler's helpers and the device's port."""
    patterns = ("src/*.cpp", "src/xtensa/*.cpp", "device/*.cpp")
    sources = [source for pattern in patterns for source in sorted(RUNTIME.glob(pattern))]
    sources.remove(RUNTIME / "src/xtensa/port.cpp")  # the simulator's
    for name, symbols in _OPTIONAL_PARTS.items():
        if not any(re.fullmatch(symbols, symbol) for symbol in used):
            sources.remove(RUNTIME / "src" / name)
    return "".join(f'#include "{source}"\n' for source in sources)


def _check_operators(resolved: Resolved, sources: Sequence[Path], objects: Sequence[Path]) -> None:
    """Finds what the linked library would no longer trace back to a source."""
    for source, compiled in zip(sources, objects, strict=True):
        check_sections(source, compiled)
    defined = elf.operator_names(objects)
    for site in resolved.sites:
        if site.kernel not in defined:
            raise InputError(
                f"site {site.site} calls the operator {site.kernel!r}, "
                f"but the sources define {', '.join(defined) or 'none'}",
                fix=f"define it with GPSIMD_OP({site.kernel}), or correct the name in gp.call",
            )


def _finish(tools: CadenceTools, linked: Path, entries: Sequence[str], name: str) -> bytes:
    """The linked library with its notes patched, once it has passed every check."""
    with reading(name, fix=USE_READY_PACKAGE):
        library = linked.read_bytes()
        check_segments(library)
        symbols = {s.name: s.address for s in elf.global_symbols([linked]) if s.is_defined}
        if missing := [entry for entry in entries if entry not in symbols]:
            raise Malformed(f"expected a symbol for each entry, found none for {missing[0]}")
        library = patch_notes(library, {entry: symbols[entry] for entry in entries})
        check_undefined(tools.run("xt-nm", "-u", linked))
        check_instructions(tools.run("xt-objdump", "-d", linked))
    check_library(library, name, entries)
    return library
