"""`gpsimd neff` on the largest real NEFF, matmul_large.neff, which is not in the repository."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from figures import Figure, figure_table, run_in_own_process

from gpsimd_compiler.neff.package import Neff, Subgraph
from gpsimd_compiler.neff.slots import Opcode, Slot

FILE = "matmul_large.neff"
MOST_SECONDS = {"info": 1, "check": 20}
MOST_MEGABYTES = 1024
COPIES = (1, 2, 4)
MOST_GROWTH = 1.5
"""Of the time per slot, from the shortest program to the longest."""


def find_neff() -> Path | None:
    beside = Path(__file__).resolve().parents[2] / "shared" / "neff"
    folders = filter(None, (os.environ.get("GPSIMD_TEST_NEFFS"), beside))
    return next((path for folder in folders if (path := Path(folder, FILE)).is_file()), None)


def repeated(subgraph: Subgraph, copies: int) -> Subgraph:
    """The program several times over. After each, all work ends and the semaphores start again."""
    drain, barrier = Slot.blank(Opcode.DRAIN), Slot.blank(Opcode.BARRIER)
    clear = Slot.blank(Opcode.CLEAR).with_fields(12, "3B", 1, 3, 255)
    streams = {
        engine: (*stream, drain, barrier, *[clear] * (engine == "sp"), barrier) * copies
        for engine, stream in subgraph.streams.items()
    }
    return replace(subgraph, streams=streams)


def growth_figures(path: Path) -> Iterator[Figure]:
    # NumPy comes with it, and would count towards the peak memory of the commands.
    from gpsimd_compiler.neff.checker import check

    first = Neff.read(path).subgraphs[0]
    per_slot: list[float] = []
    for copies in COPIES:
        subgraph = repeated(first, copies)
        slots = sum(map(len, subgraph.streams.values()))
        start = time.process_time()
        verdict = check([subgraph]).verdict
        per_slot.append((time.process_time() - start) / slots * 1e6)
        if verdict != "safe":
            sys.exit(f"{copies} copies of a safe program are {verdict}")
        yield Figure(f"`check` of {slots} slots: microseconds per slot", per_slot[-1])
    yield Figure("Time per slot, longest / shortest", per_slot[-1] / per_slot[0], MOST_GROWTH)


def figures(path: Path) -> Iterator[Figure]:
    for command, limit in MOST_SECONDS.items():
        seconds, megabytes = run_in_own_process("neff", command, path)
        yield Figure(f"`neff {command}`: seconds", seconds, limit)
        yield Figure(f"`neff {command}`: peak megabytes", megabytes, MOST_MEGABYTES)
    yield from growth_figures(path)


def tables() -> dict[str, str]:
    if (path := find_neff()) is None:
        print(f"skipped: no {FILE}; set GPSIMD_TEST_NEFFS to a folder that has it")
        return {}
    return {"neff": figure_table(figures(path))}
