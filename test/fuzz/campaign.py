"""A long run. Its folder holds a line of counts for each batch of seeds, and each failure."""

import gc
import importlib
import json
import os
import signal
from collections import Counter, defaultdict
from functools import partial
from multiprocessing import Pool

from fuzz.checking import EVERY_LEVEL, STANDARD, available, check

SOURCES = ("kernels", "mutations", "lookups", "retrievals")
"""Modules with a function `program(seed)`."""
BATCH = 50
_THOROUGH_EVERY = 6
"""So many batches have one that also meets the levels beyond the standard ones."""
_LOG = "batches.jsonl"


def _records(folder):
    path = folder / _LOG
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def _start_worker():
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()


def _run_batch(source, folder, seeds):
    started, program = sum(os.times()[:4]), importlib.import_module(f"fuzz.{source}").program
    levels = EVERY_LEVEL if seeds[0] // BATCH % _THOROUGH_EVERY == 0 else STANDARD
    counts, failures = Counter(), {}
    for seed, outcome in zip(seeds, check(map(program, seeds), available(levels)), strict=True):
        counts += outcome.counts
        if (failure := outcome.failure) is not None:
            failures[name := f"{source}_{seed}.py"] = f"{failure.level}: {failure.kind}"
            remark = f"{failure.level}: {failure.message}"
            (folder / name).write_text(outcome.program.file_text(remark))
    counts["processor seconds"] = round(sum(os.times()[:4]) - started, 2)
    return {"source": source, "seeds": seeds, "counts": counts, "failures": failures}


def run(source, seeds, folder, jobs):
    """Yields the record of each batch. Seeds that the folder already has are not run again."""
    folder.mkdir(parents=True, exist_ok=True)
    done = {seed for each in _records(folder) if each["source"] == source for seed in each["seeds"]}
    left = [seed for seed in seeds if seed not in done]
    batches = [left[start : start + BATCH] for start in range(0, len(left), BATCH)]
    with Pool(jobs, _start_worker) as pool:
        for record in pool.imap_unordered(partial(_run_batch, source, folder), batches):
            with (folder / _LOG).open("a") as log:
                log.write(json.dumps(record) + "\n")
            yield record


def totals(folders):
    """The counts of each source, and the files of each kind of failure."""
    counts, failures = defaultdict(Counter), {}
    for folder in folders:
        for record in _records(folder):
            counts[record["source"]] += record["counts"]
            for name, kind in record["failures"].items():
                failures.setdefault(kind, []).append(folder / name)
    return counts, failures
