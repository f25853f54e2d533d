"""`gpsimd run` on a folder whose op.cpp has been edited into breaking a rule."""

import shutil

import pytest
from support.cli import gpsimd, mixer

MISTAKES = {
    "core 0 reads bytes that an unfinished copy writes": (
        "c.fetch(in, 0, 1, local); out.store(0, 0, local[0]); c.dma_wait_all();"
    ),
    "a barrier does not cover a pending copy: core 7": (
        "if (c.core() == 7) c.flush(out, 0, 1, local); c.barrier(); out.load(0, 0);"
    ),
    "core 0 has returned but core 2 waits in c.barrier": "if (c.core() == 2) c.barrier();",
    "core 1 writes partition 0, byte 0 of output 0": "out.store(0, 0, 1);",
    "core 0 reads outside the call's tiles": "in.load(0, in.elems());",
    "core 0 needs at least": "uint32_t big[20000]; c.dma_wait(c.fetch(in, 0, 1, big));",
    "output 0 is left unwritten": "if (c.core() == 3) return;",
}
PRELUDE = (
    "gp::Call c(call); [[maybe_unused]] auto in = c.in<uint32_t>(0), out = c.out<uint32_t>(0); "
    "[[maybe_unused]] uint32_t local[64] = {};"
)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    assert gpsimd("compile", mixer(folder), "-o", folder / "out").status == 0
    return folder / "out"


@pytest.mark.parametrize("words", MISTAKES)
def test_mistake_is_a_failed_check(compiled, tmp_path, on, words):
    source = shutil.copytree(compiled, tmp_path / "out") / "op.cpp"
    lines = source.read_text().splitlines()
    start = next(n for n, line in enumerate(lines) if line.startswith("GPSIMD_OP("))
    lines[start] += f" {{ {PRELUDE} {MISTAKES[words]} }}"
    source.write_text("\n".join(lines))

    outcome = gpsimd("run", source.parent, "--on", on)
    assert outcome.status == 1 and "Traceback" not in outcome.err
    assert words in outcome.err and "fix:" in outcome.err
    # No line of C++ is to blame for what none does, so the call is named.
    assert ("kernel.py:" if "unwritten" in words else f"op.cpp:{start + 1}:") in outcome.err
