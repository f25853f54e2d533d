"""The latency model against every published time. It needs the Xtensa tools."""

from __future__ import annotations

from statistics import median
from typing import Any

from figures import EXAMPLES, missed, table
from operator_cycles import paper_hash_ns
from published import HASHING, ONLY_IN_REPOSITORY, RETRIEVAL, TABLE_5, Case

import gpsimd_compiler
import gpsimd_nki as gp
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.target import TRN3

MOST_ERROR, MOST_MEDIAN = 0.2, 0.1
IN_THE_FIT = {"ngram_hash": "10 x 6", "bm25": ""}
"""The runs, by the start of their label, that some per-instruction figure was derived from."""


def unchanged_us(case: Case) -> float:
    file = EXAMPLES / f"{case.example}.py"
    result = gpsimd_compiler.compile(file, sizes=case.sizes, offload="never", verify=False)
    return result.modelled_us.before


def hand_written_hash_us(case: Case) -> float:
    """The example's window collection, then one call of an operator like the paper's."""
    file = gpsimd_compiler.load(EXAMPLES / "ngram_hash.py")
    nl, nisa, load, window = (file.namespace[n] for n in ("nl", "nisa", "_load", "_window"))
    given = file.inputs(0, case.sizes)
    total, pad_id = len(given["tokens"]), given["pad_id"]
    rows, tiles = min(total, TRN3.partitions), -(-total // TRN3.partitions)

    def kernel(
        tokens: Any, positions: Any, table_starts: Any, block_table: Any, history: Any,
        token_map: Any, primes: Any, offsets: Any,
    ) -> Any:  # fmt: skip
        ids, hashed = (nl.ndarray((rows, tiles, width), nl.int32) for width in (4, 48))
        for tile in range(tiles):
            own = [load(t[nl.ds(tile * rows, rows), :]) for t in (tokens, positions, table_starts)]
            for lag, column in enumerate(window(*own, block_table, history, token_map, pad_id)):
                nisa.tensor_copy(ids[:, tile, nl.ds(lag, 1)], column)
        gp.call("ngram_hash", ins=[ids, load(primes), load(offsets)], outs=[hashed])
        result = nl.ndarray((tiles, rows, 48), nl.int32, buffer=nl.shared_hbm)
        for tile in range(tiles):
            nisa.dma_copy(result[tile], hashed[:, tile, :])
        return result

    unused = ("products", "reciprocals", "pad_id")
    traced = nki.only_kernel(trace(kernel, {k: v for k, v in given.items() if k not in unused}))
    for call in traced.body.ops:
        if isinstance(call, gpsimd.CallOp):
            call.annotate(0, (0, paper_hash_ns(total)), ())
    return timeline(list(traced.body.ops), TRN3.timing).ns / 1000


def tables() -> dict[str, str]:
    cases = [*HASHING, *RETRIEVAL, *TABLE_5, *ONLY_IN_REPOSITORY]
    runs = [(case, case.name, unchanged_us(case), case.original) for case in cases]
    runs += [
        (
            case,
            f"{case.name}, hand-written operator",
            hand_written_hash_us(case),
            case.hand_offloaded,
        )
        for case in HASHING
    ]
    rows, errors, held_out = list[list[str]](), list[float](), list[float]()
    for case, name, model, device in runs:
        error = model / device - 1
        is_fitted = case.example in IN_THE_FIT and case.label.startswith(IN_THE_FIT[case.example])
        errors.append(abs(error))
        held_out += [] if is_fitted else [abs(error)]
        note = ("used in the fit" * is_fitted + missed(abs(error) <= MOST_ERROR)).lstrip(", ")
        times = [f"{model:.1f}", f"{device}"]
        if case in HASHING + RETRIEVAL:  # Table 4 has all but the model of a hand-written operator.
            times = ["" if name == case.name else times[0], ""]
        rows.append([name, *times, f"{error:+.0%}", note])
    for name, listed in (("Median, of all", errors), ("Median, of those not in the fit", held_out)):
        middle = median(listed)
        rows.append([name, "", "", f"{middle:.0%}", missed(middle <= MOST_MEDIAN).lstrip(", ")])
    return {"calibration": table(("Kernel", "Modelled us", "Device us", "Error", ""), rows)}
