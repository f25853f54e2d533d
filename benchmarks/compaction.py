"""Hit compaction: the scan against a hand-written one, and the hit rate up to which it pays."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from figures import EXAMPLES, Figure, figure_table
from numpy.typing import NDArray

import gpsimd_compiler
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.operators import OperatorLibrary, TileArgument
from gpsimd_compiler.target import TRN3

EXAMPLE = EXAMPLES / "table_gather.py"
HAND_WRITTEN = Path(__file__).with_name("hit_scan.cpp")
MOST_RATIO, MOST_BASELINE_CYCLES = 0.7, 12
BISECTIONS = 6


def _tile(words: NDArray[Any]) -> TileArgument:
    partitions, elements = words.shape
    return TileArgument(words.view(np.uint8), DType.uint32, 0, partitions, 0, ((1, elements),))


def hand_written(inputs: dict[str, Any]) -> tuple[NDArray[Any], int, int]:
    """The embeddings that its lists give, its instructions, and its modelled cycles."""
    shard, local = inputs["shard"], inputs["row_ids"] - inputs["shard_start"]
    tokens, columns = local.shape
    tiles = tokens // TRN3.partitions
    ids = np.hstack(np.split(local, tiles))
    lists, total = np.zeros((2, local.size), np.uint32), np.zeros((1, 1), np.uint32)
    flags = [f"-DSHARD_ROWS={len(shard)}u", f"-DTILES={tiles}", f"-DCOLUMNS={columns}"]
    with OperatorLibrary.build([HAND_WRITTEN], "xtensa", cflags=flags) as library:
        partly_written = _tile(lists)
        ins, outs = [_tile(ids), partly_written], [partly_written, _tile(total)]
        instructions = library.call("hit_scan", ins, outs)
        cycles = library.last_cycles
    rows, places = lists[:, : total.item()]
    embeddings = np.zeros((local.size, shard.shape[1]), shard.dtype)
    embeddings[places] = shard[rows]
    return embeddings.reshape(tokens, -1), instructions or 0, cycles or 0


def scan_figures() -> Iterator[Figure]:
    """Whole calls, on the same ids."""
    inputs = gpsimd_compiler.load(EXAMPLE).inputs()
    ours = gpsimd_compiler.simulate(
        gpsimd_compiler.compile(EXAMPLE, verify=False), inputs, on="xtensa"
    )
    embeddings, instructions, cycles = hand_written(inputs)
    if ours.outputs[0].tobytes() != embeddings.tobytes():
        sys.exit("the hand-written scan and the generated one disagree")
    if not ours.instructions:
        sys.exit("the gather was not offloaded")
    ids = inputs["row_ids"].size
    yield Figure("Generated, instructions per id", ours.instructions / ids)
    yield Figure("Hand-written, instructions per id", instructions / ids)
    per_id = cycles * TRN3.cores / ids
    yield Figure("Hand-written, modelled cycles per id of a core", per_id, MOST_BASELINE_CYCLES)
    yield Figure("Generated / hand-written", ours.instructions / instructions, MOST_RATIO)


def break_even(tokens: int) -> float:
    """The highest hit rate found at which the compiler still offloads the gather."""

    def pays(rate: float) -> bool:
        sizes = {"tokens": tokens, "hit_rate": rate}
        return bool(gpsimd_compiler.compile(EXAMPLE, sizes=sizes, verify=False).sites)

    low, high = 0.0, 1.0
    if pays(high):
        return high
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if pays(middle) else (low, middle)
    return low


def tables() -> dict[str, str]:
    scan = list(scan_figures())
    rates = [
        Figure(f"{tokens} tokens: pays, modelled, up to this % of hits", 100 * break_even(tokens))
        for tokens in (60, 1024)
    ]
    return {"compaction": figure_table([*scan, *rates])}
