"""`gpsimd build`: compile, analyze, build the library, inject and check."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from gpsimd_compiler import neff
from gpsimd_compiler.assumptions import UnprovenInjection
from gpsimd_compiler.device import library, manifest, neuron_sdk, reference_toolchain
from gpsimd_compiler.device.cadence import CadenceTools
from gpsimd_compiler.device.manifest import DEVICE, FINAL, LIBRARY, RESOLVED
from gpsimd_compiler.device.processes import require_all
from gpsimd_compiler.device.source_folder import SourceFolder, expect_folder
from gpsimd_compiler.diagnostics import CheckError, InputError, SourceLine
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE
from gpsimd_compiler.json_files import Json
from gpsimd_compiler.lowering.plan import calls
from gpsimd_compiler.neff.injection import Injection
from gpsimd_compiler.neff.package import Neff
from gpsimd_compiler.plan_file import OPERATORS, Plan
from gpsimd_compiler.steps import step
from gpsimd_nki.compiling import NEFF, SITES


@dataclass(frozen=True)
class Build:
    neff: Path
    """With the operators injected."""
    entries: tuple[str, ...]
    """One for each call site."""
    verdict: str
    """Of `gpsimd neff check`. Whatever it is, the result is no worse than AWS's own NEFF."""
    not_proven: tuple[str, ...]
    """What stands between that and `safe`."""
    warnings: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "neff": str(self.neff),
            "entries": list(self.entries),
            "verdict": self.verdict,
            "not_proven": list(self.not_proven),
        }


def require_tools(toolchain: Path | None) -> None:
    checks: list[Callable[[], object]] = [neuron_sdk.require_nki, neuron_sdk.require_compiler]
    if toolchain is None:
        checks.append(library.require_tools)
    else:
        checks.append(partial(reference_toolchain.program, toolchain, "gpsimd-cc"))
        checks.append(CadenceTools.find)
    require_all("building for a device", checks)


def build_folder(folder: Path, toolchain: Path | None, unproven: Collection[str]) -> Build:
    for name in set(unproven) - set(UnprovenInjection):
        raise InputError(f"expected one of {', '.join(UnprovenInjection)}, found '{name}'")
    expect_folder(folder)
    manifest.expect_replaceable(folder)
    require_tools(toolchain)
    with step("load"):
        source = SourceFolder.read(folder, 0, {})
        # Taken first, so that an edit during the build makes it stale.
        fingerprint = source.fingerprint()
    with tempfile.TemporaryDirectory(prefix="gpsimd-") as temporary:
        work = Path(temporary)
        with step("compile with nki"):
            sizes: Json = source.plan.data["sizes"] if source.plan is not None else {}
            table = HBM_TABLE if source.file.hbm else None
            neuron_sdk.run_nki("compile", source.file.path, sizes, work, table)
        plan = _plan_of(source, json.loads((work / SITES).read_bytes()))
        warnings = _cleared_after_edits(source, plan)
        final = neff.read(work / NEFF)
        entries: tuple[str, ...] = ()
        if plan["sites"]:
            injection = _injected(source, final, plan, work, toolchain, unproven)
            final, entries = injection.neff, tuple(site.entry for site in injection.sites)
            warnings += injection.warnings
        with step("check"):
            report = neff.check(final)
        files = {name: (work / name).read_bytes() for name in _present(work)}
    manifest.write_build(folder, files | {FINAL: final.to_bytes()}, fingerprint)
    doubts = tuple(str(each) for each in report.findings if each.kind != "warning")
    return Build(folder / FINAL, entries, report.verdict, doubts, warnings)


def _present(work: Path) -> list[str]:
    return [name for name in manifest.FILES if (work / name).is_file()]


def _plan_of(source: SourceFolder, traced: Json) -> Json:
    """Our plan also knows which tiles may overlap, but not what was done to kernel.py since."""
    ours, theirs = [op.callee for op in calls(source.kernel)], _signatures(traced)
    if ours != [name for name, *_ in theirs]:
        raise CheckError(
            f"expected AWS's nki to trace the calls {ours}, found {[name for name, *_ in theirs]}",
            where=SourceLine(str(source.file.path)),
            fix="make the same calls on every trace",
        )
    if source.plan is not None and _signatures(source.plan.data) == theirs:
        return source.plan.for_sources(source.operators).data
    return traced


def _cleared_after_edits(source: SourceFolder, plan: Json) -> tuple[str, ...]:
    if source.plan is None or not source.plan.uncleared or Plan(plan).uncleared:
        return ()
    return (
        f"{OPERATORS} or the calls have been edited since compiling, "
        "so every scratch tile is cleared",
    )


def _signatures(plan: Json) -> list[tuple[object, ...]]:
    def tiles(listed: list[Json]) -> list[object]:
        return [(tile["shape"], tile["dtype"], tile["chunks"]) for tile in listed]

    return [(site["kernel"], tiles(site["ins"]), tiles(site["outs"])) for site in plan["sites"]]


def _injected(
    source: SourceFolder,
    compiled: Neff,
    plan: Json,
    work: Path,
    toolchain: Path | None,
    unproven: Collection[str],
) -> Injection:
    with step("analyze"):
        resolved = neff.analyze(compiled, plan)
        resolved = replace(resolved, neff=str(source.file.path.parent / DEVICE / NEFF))
        resolved.save(work / RESOLVED)
    with step("build ops.so"):
        output, cflags = work / LIBRARY, source.file.cflags
        if toolchain is None:
            library.build_library(resolved, source.operators, output, cflags=cflags)
        else:
            reference_toolchain.build_library(
                toolchain, work / RESOLVED, source.operators, output, cflags
            )
    with step("inject"):
        return neff.inject(compiled, resolved, output, unproven=unproven)
