"""Hand-written operators: the examples, compiling around them, and their authors' mistakes."""

import json
import shutil

import pytest
from support.cli import assert_refused, gpsimd
from support.frontend import EXAMPLES

from gpsimd_compiler.sim.operators import OperatorLibrary
from gpsimd_compiler.target import TRN3

OPERATORS = EXAMPLES / "operators"
LEVELS = ["host", pytest.param("xtensa", marks=pytest.mark.xtensa)]


def copied(name, tmp_path):
    return shutil.copytree(OPERATORS / name, tmp_path / name)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.fixture
def without_xtensa(monkeypatch):
    monkeypatch.setattr("gpsimd_compiler.driver.hand_written.xtensa_available", lambda: False)


@pytest.mark.parametrize("on", LEVELS)
@pytest.mark.parametrize("name", ["vector_add", "prefix_scan", "histogram", "hbm_rows", "mixed"])
def test_example(name, on):
    result = gpsimd("run", OPERATORS / name, "--on", on, "--json").json
    assert (result["on"], result["matches_reference"]) == (on, True)


def test_the_manual_shows_a_real_example():
    page = (EXAMPLES.parent / "docs" / "operators.md").read_text()
    for language, name in (("python", "kernel.py"), ("cpp", "op.cpp")):
        excerpt = page.split(f"```{language}\n")[1].split("```")[0]
        assert excerpt in (OPERATORS / "vector_add" / name).read_text()


def test_the_interpreter_says_that_it_cannot():
    outcome = gpsimd("run", OPERATORS / "mixed", "--on", "interpreter")
    assert_refused(outcome, "kernel.py:22", "count_bits", "--on host")


@pytest.mark.xtensa
def test_both_kinds_in_a_folder_that_stands_alone(tmp_path):
    source, out = copied("mixed", tmp_path), tmp_path / "out"
    (shared := tmp_path / "shared").mkdir()
    (shared / "step.h").write_text('#include "../mixed/one.h"\n#define STEP (ONE * SCALE)\n')
    (source / "one.h").write_text("#define ONE 1\n")
    edit(source / "op.cpp", "++count", "count += STEP")
    # The name that the generated operator would get.
    edit(source / "op.cpp", "GPSIMD_OP(", "#include <step.h>\nGPSIMD_OP(kernel_0) {}\nGPSIMD_OP(")
    edit(source / "kernel.py", "def reference", 'CFLAGS = "-I ../shared -DSCALE=1"\ndef reference')
    result = gpsimd("compile", source / "kernel.py", "-o", out, "--json").json
    kinds = [(site["operator"], site["hand_written"]) for site in result["sites"]]
    assert kinds == [("kernel_0_1", False), ("count_bits", True)]
    assert result["verified_on"] == ["interpreter", "host"]
    plan = json.loads((out / "plan.json").read_text())
    assert [(site["kernel"], "hand_written" in site) for site in plan["sites"]] == kinds
    assert "Hand-written" in (out / "report.html").read_text()

    shutil.rmtree(source), shutil.rmtree(shared)
    assert gpsimd("run", out, "--on", "xtensa", "--json").json["matches_reference"]
    assert_refused(gpsimd("run", out, "--on", "interpreter"), "count_bits", "`host`")
    assert_refused(gpsimd("compile", out / "kernel.py", "-o", source), "the original kernel")


@pytest.mark.usefixtures("without_xtensa")
def test_only_hand_written_calls_with_hbm(tmp_path):
    kernel = OPERATORS / "hbm_rows" / "kernel.py"
    outcome = gpsimd("compile", kernel, "-o", tmp_path, "--set", "lookups=9")
    assert outcome.status == 0 and "hand-written call of hbm_rows" in outcome.out, outcome
    assert "Nothing is offloaded" in outcome.out and "were not checked" in outcome.err
    plan = json.loads((tmp_path / "plan.json").read_text())
    assert (plan["hbm"], plan["added_arguments"], len(plan["sites"])) == (["table"], [], 1)
    assert gpsimd("run", tmp_path, "--json").json["matches_reference"]


CROSSED = """\
    early, first, second = (nl.ndarray(seeds.shape, nl.int32) for _ in range(3))
    nisa.tensor_scalar(early, state, nl.left_shift, 3)
    gp.call("count_bits", ins=[early], outs=[first])
    gp.call("count_bits", ins=[state], outs=[second])
    nisa.tensor_tensor(bits, early, second, nl.bitwise_xor)
    nisa.dma_copy(seeds, first)
"""


@pytest.mark.parametrize("offload", ["always", "never"])
def test_calls_that_change_order_get_a_warning(tmp_path, offload):
    """The region gives the first call its input, and needs the output of the second."""
    kernel = copied("mixed", tmp_path) / "kernel.py"
    edit(kernel, '    gp.call("count_bits", ins=[state], outs=[bits])\n', CROSSED)
    flags = "--offload", offload, "--no-verify", "--set", "rounds=0"
    outcome = gpsimd("compile", kernel, "-o", tmp_path / "out", *flags)
    assert outcome.status == 0 and ("in another order" in outcome.err) == (offload == "always")


def test_an_edited_operator_is_not_its_own_reference(tmp_path):
    source, out = copied("mixed", tmp_path), tmp_path / "out"
    edit(source / "kernel.py", "def reference", "TOLERANCE = 1e-3\ndef reference")
    assert gpsimd("compile", source / "kernel.py", "-o", out, "--no-verify").status == 0
    edit(out / "operators" / "op.cpp", "count = 0", "count = 1")
    outcome = gpsimd("run", out)
    assert outcome.status == 1 and "DIFFER" in outcome.out, outcome


@pytest.mark.usefixtures("without_xtensa")
def test_a_wrong_operator_fails_verification(tmp_path):
    source, out = copied("mixed", tmp_path), tmp_path / "out"
    edit(source / "op.cpp", "count = 0", "count = 1")
    outcome = gpsimd("compile", source / "kernel.py", "-o", out)
    assert_refused(outcome, "does not match its reference", status=1)
    assert not out.exists()


@pytest.mark.usefixtures("without_xtensa")
def test_an_input_that_is_written_must_be_an_output_too(tmp_path):
    source, out = copied("mixed", tmp_path), tmp_path / "out"
    edit(source / "op.cpp", "i, count);", "i, count), words.store(p, i, 0);")
    outcome = gpsimd("compile", source / "kernel.py", "-o", out)
    assert_refused(outcome, "kernel.py:22", "input 0", "in outs as well")


@pytest.mark.xtensa
def test_both_kinds_count_towards_the_limit_on_code(tmp_path):
    source, out = copied("mixed", tmp_path), tmp_path / "out"
    edit(source / "op.cpp", "GPSIMD_OP(", 'GPSIMD_OP(filler) { asm(".space 4"); }\nGPSIMD_OP(')
    with OperatorLibrary.build([source / "op.cpp"], "xtensa") as alone:
        room = TRN3.limits.code_bytes - alone.code_bytes
    edit(source / "op.cpp", ".space 4", f".space {room // 4 * 4 - 64}")
    outcome = gpsimd("compile", source / "kernel.py", "-o", out)
    assert_refused(outcome, "with the generated operators added", "--offload never")


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ("c.dma_wait_all();", "", 1, ["op.cpp:20", "dma_wait"]),
        ("GPSIMD_OP(vadd_i32)", "GPSIMD_OP(vadd)", 2, ["kernel.py:17", "GPSIMD_OP(vadd_i32)"]),
        ("sum.elems()", "sum.length()", 2, ["op.cpp:10", "length"]),
    ],
)
def test_mistakes_name_their_line(tmp_path, old, new, status, words):
    edit((source := copied("vector_add", tmp_path)) / "op.cpp", old, new)
    assert_refused(gpsimd("run", source), *words, status=status)
