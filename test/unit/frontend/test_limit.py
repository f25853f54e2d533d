"""A trace that does not end stops at the limit, whatever the kernel does about it."""

import sys
from pathlib import Path

import pytest

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.frontend.kernel_file import load_kernel_file
from gpsimd_compiler.frontend.limit import instruction_limit
from gpsimd_compiler.frontend.tracer import trace

HEAD = """\
import nki, nki.isa as nisa, nki.language as nl
@nki.jit
def kernel():
    tile = nl.ndarray((128, 4), nl.float32, nl.sbuf)
"""
FILL = "nisa.memset(dst=tile, value=0)  # here"
RUNAWAYS = {
    "instructions": f"while True:\n  {FILL}",
    "tensors": "while True:\n  nl.ndarray((128, 4), nl.float32, nl.sbuf)  # here",
    "except Exception": f"while True:\n  try: {FILL}\n  except Exception: pass",
    "bare except": f"while True:\n  try:\n    {FILL}\n  except:\n    pass",
    "ends quietly": f"try:\n  while True: {FILL}\nexcept: return",
    "raises another": f"try:\n  while True: {FILL}\nexcept: raise ValueError",
}


def trace_body(folder: Path, body: str, limit: int) -> None:
    (path := folder / "k.py").write_text(HEAD + "".join(f"    {s}\n" for s in body.splitlines()))
    with instruction_limit(limit):
        trace(load_kernel_file(path).kernel, {})


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_stops_at_its_line(name: str, tmp_path: Path):
    debugger = sys.gettrace()
    expected = "at most 40 tensors" if name == "tensors" else "at most 20 instructions"
    with pytest.raises(InputError, match=f"(?s){expected}.*--max-instructions") as caught:
        trace_body(tmp_path, RUNAWAYS[name], 20)
    assert (where := caught.value.where) is not None and where.line is not None
    assert Path(where.file).read_text().splitlines()[where.line - 1].endswith("# here")
    assert sys.gettrace() is debugger


def test_the_limit_itself_is_allowed(tmp_path: Path):
    trace_body(tmp_path, body := f"for _ in range(20): {FILL}", 20)
    with pytest.raises(InputError, match="at most 19 instructions"):
        trace_body(tmp_path, body, 19)


@pytest.mark.parametrize("limit", [0, -1, 2.5, True, None])
def test_a_bad_limit_is_refused(limit: object):
    with pytest.raises(InputError, match="positive integer"), instruction_limit(limit):
        pass
