"""The paper's Tables 4 and 5: what it measured on a trn3, beside what the model gives for us."""

from __future__ import annotations

import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from operator import attrgetter
from typing import NamedTuple

from engram_steps import Steps, compiled_steps
from figures import EXAMPLES, missed, table
from published import HASHING, ONE_LAYER, RETRIEVAL, TABLE_5, WHOLE_ENGRAM, Case

import gpsimd_compiler
from gpsimd_compiler.assumptions import Unproven

LEAST_GAIN = {
    ("`ngram_hash`", 60): 3,
    ("`ngram_hash`", 1024): 2,
    ("`table_gather`", 60): 1.5,
    ("`table_gather`", 1024): 5.5,
    ("`table_gather`", 2048): 4.89,
    ("retrieval", 1024): 7,
    ("kernel", 1024): 1.18,
}
LEAST_LIBRARY_GAIN = {
    "`argsort`, 1024 keys": 6.6,
    "`argsort`, 4096 keys": 40,
    "`scatter_add`, 16384 indices": 4.45,
    "`bm25`, 14.0K postings": 8,
    "`bm25`, 137.3K postings": 15,
}
TOKENS = (60, 1024, 2048)


class Modelled(NamedTuple):
    before: float
    after: float
    after_unproven: float

    def gains(self, least: float | None) -> list[str]:
        gain, bolder = self.before / self.after, self.before / self.after_unproven
        target = "" if least is None else f"{least}x{missed(gain >= least)}"
        return [f"{gain:.2f}x", "same" if bolder == gain else f"{bolder:.2f}x", target]


def modelled(case: Case) -> Modelled:
    file = EXAMPLES / f"{case.example}.py"
    plain, bolder = (
        gpsimd_compiler.compile(file, sizes=case.sizes, unproven=names, verify=False).modelled_us
        for names in ([], list(Unproven))
    )
    return Modelled(plain.before, plain.after, bolder.after)


def _measured(case: Case) -> list[str]:
    return [f"{case.original}", f"{case.hand_offloaded}", f"{case.gain:.2f}x"]


def _rows(
    step: str, cases: Sequence[Case], fields: dict[str, str], inside: Sequence[Sequence[Steps]]
) -> Iterator[list[str]]:
    """For each size, the step's own example if it has one, then these fields of `Steps`."""
    for tokens, case, steps in zip(TOKENS, cases, inside, strict=True):
        ours = [
            (field, name, Modelled(*map(attrgetter(field), steps)))
            for field, name in fields.items()
        ]
        if case.example != "engram":
            ours.insert(0, (f"`{case.example}`", f"`{case.example}`", modelled(case)))
        paper = [step, str(tokens), *_measured(case)]
        for key, name, us in ours:
            gains = us.gains(LEAST_GAIN.get((key, tokens)))
            yield [*paper, name, f"{us.before:.1f}", f"{us.after:.1f}", *gains]
            paper = [""] * len(paper)


def table_4(inside: Sequence[Sequence[Steps]]) -> str:
    retrieval = {"retrieval": "in `engram`", "retrieval_and_hash": "with the hash's operator"}
    whole = {"summed": "hash + 2 layers", "kernel": "`engram`, one kernel"}
    rows = [
        *_rows("Hashing", HASHING, {"hashing": "in `engram`"}, inside),
        *_rows("Retrieval", RETRIEVAL, retrieval, inside),
        *_rows("One layer", ONE_LAYER, {"layer": "in `engram`"}, inside),
        *_rows("Whole Engram", WHOLE_ENGRAM, whole, inside),
    ]
    columns = (
        "Step", "Tokens", "Measured: NKI, us", "by hand, us", "gain",
        "Modelled", "NKI, us", "compiled, us", "gain", "with `--unproven`", "Target",
    )  # fmt: skip
    return table(columns, rows)


def ceilings(inside: Sequence[Sequence[Steps]]) -> str:
    rows = [
        [str(tokens), f"{before.dense:.1f}", f"{before.kernel / before.dense:.2f}x"]
        for tokens, (before, *_) in zip(TOKENS, inside, strict=True)
    ]
    return table(("Tokens", "Projections and gates, modelled us", "Ceiling of one kernel"), rows)


def table_5() -> str:
    rows = [
        [case.name, f"{case.gain:.2f}x", *modelled(case).gains(LEAST_LIBRARY_GAIN.get(case.name))]
        for case in TABLE_5
    ]
    columns = ("Kernel", "Measured gain, by hand", "Modelled gain", "with `--unproven`", "Target")
    return table(columns, rows)


def tables() -> dict[str, str]:
    *shorter, longest = (case.sizes for case in WHOLE_ENGRAM)
    # The longest takes about as long as all the rest.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        last, library = process.submit(compiled_steps, longest), table_5()
        inside = [*map(compiled_steps, shorter), last.result()]
    return {"table-4": table_4(inside), "ceilings": ceilings(inside), "table-5": library}
