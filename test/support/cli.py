"""Running `gpsimd` in the test's own process, which is much faster than starting it."""

import io
import json
import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

from gpsimd_compiler import cli
from support.frontend import EXAMPLES, SMALL_SIZES, write

HASH = EXAMPLES / "ngram_hash.py"
SMALL_HASH = [f"--set={name}={value}" for name, value in SMALL_SIZES["ngram_hash"].items()]

# Line 2 is the decorator. Forty dependent steps on one column are worth a call.
MIXER = """
    @nki.jit
    def kernel(x, rounds):
        out = nl.ndarray(x.shape, nl.int32, buffer=nl.shared_hbm)
        tile, shifted = nl.ndarray(x.shape, nl.int32), nl.ndarray(x.shape, nl.int32)
        nisa.dma_copy(tile, x)
        for _ in range(rounds):
            nisa.tensor_scalar(shifted, tile, nl.right_shift, 7)
            nisa.tensor_tensor(tile, tile, shifted, nl.add)
        nisa.dma_copy(out, tile)
        return out
"""
MIXER_INPUTS = """
    def make_inputs(rng, rows=128):
        return {"x": rng.integers(0, 1000, (rows, 1), dtype=np.int32), "rounds": 20}
"""
MIXER_REFERENCE = """
    def reference(x, rounds):
        words = x.view(np.uint32)
        for _ in range(rounds):
            words = words + (words >> 7)
        return [words.view(np.int32)]
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def gpsimd(*arguments):
    out, err = io.StringIO(), io.StringIO()
    argv = ["gpsimd", *map(str, arguments)]
    with mock.patch.object(sys, "argv", argv), redirect_stdout(out), redirect_stderr(err):
        try:
            cli.main()
        except SystemExit as exit:
            return Outcome(exit.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")


def mixer(folder, extra="", name="mixer.py"):
    return write(folder / name, MIXER + MIXER_INPUTS + MIXER_REFERENCE + extra)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def assert_refused(outcome, *words, status=2):
    assert (outcome.status, outcome.out) == (status, ""), outcome
    assert len(re.findall("(?m)^error:", outcome.err)) == 1 and "Traceback" not in outcome.err, (
        outcome.err
    )
    for word in words:
        assert word in outcome.err, outcome.err
