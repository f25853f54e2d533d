"""In a long kernel, only the regions that could matter are priced."""

from pathlib import Path

import numpy as np
import pytest

import gpsimd_compiler
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.passes.analysis import effort
from gpsimd_compiler.passes.select_regions import Offload

KERNEL = """\
import nki, nki.isa as nisa, nki.language as nl, numpy as np
@nki.jit
def kernel(x, steps):
    tile = nl.ndarray(x.shape, x.dtype, nl.sbuf)
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    nisa.dma_copy(dst=tile, src=x)
    for step in range(steps):
        nisa.tensor_scalar(dst=tile, data=tile, op0=nl.bitwise_xor, operand0=step + 1)
    nisa.dma_copy(dst=out, src=tile)
    return out
def make_inputs(rng, steps):
    return {"x": rng.integers(0, 99, (128, 1), np.int32), "steps": steps}
"""


@pytest.mark.parametrize(
    ("long", "steps", "offload", "is_priced"),
    [
        (5, 15, "auto", False),
        (5, 16, "auto", True),
        (17, 15, "auto", True),
        (5, 15, "always", True),
    ],
)
def test_what_is_priced(
    long: int,
    steps: int,
    offload: Offload,
    is_priced: bool,
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
):
    monkeypatch.setattr(effort, "_LONG_KERNEL", long)
    (path := tmp_path / "k.py").write_text(KERNEL)
    result = gpsimd_compiler.compile(path, sizes={"steps": steps}, offload=offload, verify=False)
    (region,) = (*result.sites, *result.declined)
    assert (region.modelled_us is not None) == is_priced
    assert is_priced or "not priced" in result.declined[0].reason


@pytest.mark.parametrize(("columns", "is_skimmed"), [(2, True), (1, False)])
def test_only_a_write_of_a_whole_tile_ends_its_chain(
    columns: int, is_skimmed: bool, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
):
    monkeypatch.setattr(effort, "_LONG_KERNEL", 5)
    loop = "    for step in range(steps):\n"
    load = f"        nisa.dma_copy(dst=tile[:, :{columns}], src=x[:, :{columns}])\n"
    (path := tmp_path / "k.py").write_text(KERNEL.replace(loop, loop + load))
    inputs = {"x": np.zeros((128, 2), np.int32), "steps": 16}
    kernel = nki.only_kernel(trace(gpsimd_compiler.load(path).kernel, inputs))
    assert (effort.skimmed(list(kernel.body.ops)) is not None) == is_skimmed
