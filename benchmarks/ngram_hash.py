"""The n-gram hash: compile times, exactness and instructions. It needs the Xtensa tools."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import barrett
import numpy as np
from figures import EXAMPLES, Figure, figure_table, run_in_own_process
from numpy.typing import NDArray

import gpsimd_compiler

EXAMPLE = EXAMPLES / "ngram_hash.py"
SIZES = [(10, 6), (1, 200), (1, 1024), (1, 2048)]
MOST_SECONDS = {(10, 6): 5, (1, 2048): 30}
MOST_MEGABYTES = 1024
COUNTED_SIZE = (1, 1024)
MOST_PER_ID, MOST_BASELINE_PER_ID, MOST_RATIO = 20, 36, 0.55

Inputs = dict[str, Any]


def compile_in_own_process(sizes: dict[str, int], folder: Path) -> tuple[float, float]:
    """Seconds and peak megabytes of `gpsimd compile`, verification included."""
    settings = [f"--set={name}={value}" for name, value in sizes.items()]
    return run_in_own_process("compile", EXAMPLE, "-o", folder, *settings)


def multipliers_of(inputs: Inputs) -> NDArray[np.int64]:
    return inputs["products"].view("<i8")[1].reshape(2, 4)


def hard_windows(inputs: Inputs) -> list[list[int]]:
    """Windows of the largest ids, and for each prime p three whose hash leaves 0, 1 and p - 1."""
    products = inputs["products"].view("<i8").reshape(-1, 2, 4)
    reachable = np.unique(inputs["token_map"])
    rng, largest = np.random.default_rng(0), len(products) - 1
    windows = [
        [int(reachable[-1]), largest, largest, largest],
        [int(reachable[0]), largest, 0, largest],
    ]
    for column, prime in enumerate(inputs["primes"][0].tolist()):
        layer, lag = column // 24, column % 24 // 8 + 1
        last = np.ascontiguousarray(products[:, layer, lag])
        missing = {0, 1, prime - 1}
        while missing:
            window = [int(rng.choice(reachable)), *rng.integers(len(products), size=3).tolist()]
            head = np.bitwise_xor.reduce([products[window[n], layer, n] for n in range(lag)])
            shifted = ((head ^ last) + 1) % prime
            for index in np.flatnonzero(shifted < 3).tolist():
                if (rest := (int(shifted[index]) - 1) % prime) in missing:
                    missing.remove(rest)
                    windows.append([*window[:lag], index, *window[lag + 1 :]])
    return windows


def with_windows(inputs: Inputs, windows: list[list[int]]) -> Inputs:
    """Inputs whose rows each see one of the windows: the n-th token is at position 4n + 3."""
    rows = len(inputs["tokens"])
    chosen = np.array(windows)[np.arange(rows) % len(windows)]
    token_of = np.zeros(len(inputs["products"]), np.int32)
    token_of[inputs["token_map"][:, 0]] = np.arange(len(inputs["token_map"]))
    history = inputs["history"].copy()
    history[: 4 * rows, 0] = chosen[:, ::-1].ravel()
    return inputs | {
        "tokens": token_of[chosen[:, :1]],
        "positions": 4 * np.arange(rows, dtype=np.int32)[:, None] + 3,
        "table_starts": np.zeros((rows, 1), np.int32),
        "block_table": np.arange(len(inputs["block_table"]), dtype=np.int32)[:, None],
        "history": history,
    }


def mismatching_runs(folder: Path, inputs: Inputs, windows: list[list[int]]) -> int:
    rows = len(inputs["tokens"])
    cases = [inputs, *(with_windows(inputs, windows[n:]) for n in range(0, len(windows), rows))]
    runs = (
        gpsimd_compiler.simulate(folder, case, on=on) for case in cases for on in ("host", "xtensa")
    )
    return sum(not run.matches_reference for run in runs)


def without_gathers(folder: Path) -> Path:
    """Compiles so that the hash is the only call, as it is for the hand-tuned operator."""
    passes = gpsimd_compiler.pipeline_text().split(",")
    passes = [each for each in passes if not each.startswith("absorb-gathers")]
    gpsimd_compiler.compile(
        EXAMPLE, sizes=_sizes(COUNTED_SIZE), pipeline=",".join(passes), verify=False
    ).save(folder)
    return folder


def instruction_figures(default: Path, hash_only: Path, inputs: Inputs) -> Iterator[Figure]:
    """All hash the same windows, and must agree. Only the default compile also gathers them."""
    rows = len(inputs["tokens"])
    ids = np.random.default_rng(1).choice(np.unique(inputs["token_map"]), (rows, 4))
    case = with_windows(inputs, ids.tolist())
    ours = [gpsimd_compiler.simulate(folder, case, on="xtensa") for folder in (default, hash_only)]
    total, alone = ((run.instructions or 0) / run.outputs[0].size for run in ours)
    yield Figure("Generated, all calls, instructions per id", total, MOST_PER_ID)
    yield Figure("Generated, hash alone, per id", alone)
    constants = multipliers_of(inputs), inputs["primes"][0], inputs["offsets"][0]
    for name, corrections, is_target in (
        ("paper's Barrett", 3, True),
        ("one correction", 1, False),
    ):
        theirs, count = barrett.run(ids, *constants, "xtensa", corrections=corrections)
        if not all(np.array_equal(theirs, run.outputs[0]) for run in ours):
            sys.exit("the hand-tuned operator and the generated one disagree")
        baseline = (count or 0) / theirs.size
        yield Figure(
            f"Hand-tuned ({name}), per id", baseline, MOST_BASELINE_PER_ID if is_target else None
        )
        yield Figure(
            f"All calls / hand-tuned ({name})", total / baseline, MOST_RATIO if is_target else None
        )
        yield Figure(f"Hash alone / hand-tuned ({name})", alone / baseline)


def tables() -> dict[str, str]:
    compiling, checking = list[Figure](), list[Figure]()
    with tempfile.TemporaryDirectory() as workspace:
        # Compile first: a child's peak memory starts from that of its parent.
        folders = {size: Path(workspace, f"{size[0]} x {size[1]}") for size in SIZES}
        for size, folder in folders.items():
            seconds, megabytes = compile_in_own_process(_sizes(size), folder)
            if size in MOST_SECONDS:
                compiling += [
                    Figure(f"{folder.name}: seconds", seconds, MOST_SECONDS[size]),
                    Figure(f"{folder.name}: peak megabytes", megabytes, MOST_MEGABYTES),
                ]
        file = gpsimd_compiler.load(EXAMPLE)
        windows, wrong = hard_windows(file.inputs()), 0
        for size, folder in folders.items():
            wrong += mismatching_runs(folder, inputs := file.inputs(0, _sizes(size)), windows)
            if size == COUNTED_SIZE:
                hash_only = without_gathers(Path(workspace, "hash only"))
                checking += instruction_figures(folder, hash_only, inputs)
    checking.append(Figure("Runs that are not bit-exact", wrong, 0))
    return {"hash": figure_table(checking), "compile": figure_table(compiling)}


def _sizes(size: tuple[int, int]) -> dict[str, int]:
    return {"sequences": size[0], "rows": size[1]}
