"""`--unproven uncleared-scratch`, from the flag to the runners."""

import json
import shutil

import pytest
from support.cli import contents, gpsimd, mixer
from support.frontend import write

from gpsimd_compiler.target import TRN3

FLAG = ("--unproven", "uncleared-scratch")
USES = {
    "barrier": "c.barrier();",
    "lock": "c.lock(); c.unlock();",
    "shared word": "if (c.core() == 0) c.shared()[3] = 1;",
}
# A DMA parts each chain from the next, so each is a call.
CHAINS = """
    @nki.jit
    def kernel(x, table, chains):
        out = nl.ndarray(x.shape, nl.int32, buffer=nl.shared_hbm)
        tile, shifted = nl.ndarray(x.shape, nl.int32), nl.ndarray(x.shape, nl.int32)
        nisa.dma_copy(tile, x)
        for _ in range(chains):
            for _ in range(20):
                nisa.tensor_scalar(shifted, tile, nl.right_shift, 7)
                nisa.tensor_tensor(tile, tile, shifted, nl.add)
            nisa.dma_copy(out, tile)
            nisa.dma_copy(tile[0:1], table)
        return out
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uncleared")
    return folder / "out", gpsimd("compile", mixer(folder), "-o", folder / "out", *FLAG, "--json")


def test_only_the_clearing_changes(compiled):
    folder, bolder = compiled[0], compiled[1].json
    flags = "-o", folder.parent / "usual", "--no-verify", "--json"
    usual = gpsimd("compile", folder.parent / "mixer.py", *flags).json
    gain = usual["modelled_us"]["after"] - bolder["modelled_us"]["after"]
    assert gain == pytest.approx(TRN3.timing.scratch_ns / 1000, abs=0.011)
    assert "host" in bolder["verified_on"]

    ours, theirs = contents(folder), contents(folder.parent / "usual")
    plan, usual_plan = json.loads(ours["plan.json"]), json.loads(theirs["plan.json"])
    assert ours["op.cpp"] == theirs["op.cpp"] and plan.pop("operators_sha256")
    assert plan["sites"][0].pop("needs_scratch") is False
    assert plan == usual_plan | {"unproven": [FLAG[1]]}


@pytest.mark.parametrize("on", ["host", pytest.param("xtensa", marks=pytest.mark.xtensa)])
@pytest.mark.parametrize("use", USES)
def test_the_runners_catch_an_edit_that_uses_scratch(compiled, tmp_path, on, use):
    source = shutil.copytree(compiled[0], tmp_path / "out") / "op.cpp"
    lines = source.read_text().splitlines()
    start = next(n for n, line in enumerate(lines) if line.startswith("GPSIMD_OP("))
    lines[start] += f" {{ gp::Call c(call); {USES[use]} }}"
    source.write_text("\n".join(lines))

    outcome = gpsimd("run", source.parent, "--on", on)
    assert outcome.status == 1 and "uses the scratch tile" in outcome.err
    assert f"op.cpp:{start + 1}:" in outcome.err and '"needs_scratch": false' in outcome.err
    if use == "barrier":
        plan = json.loads((path := source.with_name("plan.json")).read_text())
        del plan["sites"][0]["needs_scratch"]
        path.write_text(json.dumps(plan))
        assert gpsimd("run", source.parent, "--on", on, "--json").json["matches_reference"]


@pytest.mark.parametrize("chains", [3, 4])
def test_the_flag_is_named_only_if_it_saves_a_microsecond(tmp_path, chains):
    def report(*flags):
        shapes = "--arg=x=int32[128,1]", "--arg=table=int32[1,1]", f"--arg=chains={chains}"
        flags = *shapes, *flags, "-o", tmp_path / "out", "--no-verify", "--json"
        result = gpsimd("compile", write(tmp_path / "chains.py", CHAINS), *flags).json
        named = [each["reason"] for each in result["declined"] if FLAG[1] in each["reason"]]
        return len(result["sites"]), result["modelled_us"]["after"], named

    sites, usual_us, named = report()
    assert (sites, len(named)) == (chains, chains == 4)
    for reason in named:
        _, bolder_us, named_again = report(*FLAG)
        assert f"{usual_us - bolder_us:.1f} us" in reason and not named_again
