"""A short run of the fuzzer, and proof that it finds bugs."""

from collections import Counter

import pytest
from fuzz import campaign, checking, kernels
from fuzz.__main__ import main
from fuzz.checking import MARKERS, RACES, REPARSED, SANITIZED, XTENSA, check
from fuzz.planting import Bug
from support.regions import Offloaded, built, check_sizes

from gpsimd_compiler.lowering.cpp import print_operators
from gpsimd_compiler.passes import raise_remainders
from gpsimd_compiler.passes.analysis.kernel_ranges import KernelRanges
from gpsimd_compiler.passes.rules import bit_fields, floats, integers, limbs, quotients

BUGS = {
    "an odd constant rounds ties the other way": (
        Bug(floats.round_by_adding, "magic % 2 == 0", "True"),
        ("edges", "simplify-regions"),
    ),
    "the ranges of a minimum cross by one": (
        Bug(integers.decide_extreme, "<= y.bounds(unsigned)[0]", "<= y.bounds(unsigned)[0] + 1"),
        ("edges", "simplify-regions"),
    ),
    "a mask clears one bit that is not shifted out": (
        Bug(integers.drop_mask_of_lost_bits, "~mask << count", "~mask << count + 1"),
        ("bit fields", "simplify-regions"),
    ),
    "neighbouring fields were shifted differently": (
        Bug(bit_fields._joined, "field.source, field.shift)", "field.source, fields[-1].shift)"),
        ("bit fields", "simplify-regions"),
    ),
    "the rounding of a quotient's estimate is ignored": (
        Bug(quotients.Estimate.remainders, "self.error + _HALF", "_HALF"),
        ("division", "raise-remainders"),
    ),
    "two steps of a long division have different divisors": (
        Bug(raise_remainders._merge_horner_step, "values(inner.rhs)", "values(op.rhs)"),
        ("long division", "raise-remainders"),
    ),
    "a comparison with exactly 2**24 ignores rounding": (
        Bug(floats.compare_in_integers, ">= FLOAT32_EXACT", "> FLOAT32_EXACT"),
        ("thresholds", "simplify-regions"),
    ),
    "a long division takes 65 bits for 64": (
        Bug(raise_remainders._merge_horner_step, ">> 64", ">> 65"),
        ("widest division", "raise-remainders"),
    ),
    "a sum of limbs may reach 2**32": (
        Bug(limbs.Form.fits, "self.high < least", "self.high <= least"),
        ("carries", "raise-limbs"),
    ),
    "a mask of the low bits inverts a wider limb": (
        Bug(limbs.Limbs._with_constant, "left.high <= constant", "left.high <= 2 * constant + 1"),
        ("carries", "raise-limbs"),
    ),
    "a write at a run-time offset gives the whole tile its range": (
        Bug(KernelRanges._analyse, " and _may_leave_elements(op)", " and False"),
        ("offsets", "simplify-regions"),
    ),
}


def styled(style, seed):
    return kernels.program(seed, kernels.STYLES[style][1])


def first_failure(style, levels=()):
    outcomes = (check([styled(style, seed)], levels)[0] for seed in range(300))
    return next(outcome for outcome in outcomes if outcome.failure is not None)


def passing(programs, levels):
    """The counts."""
    outcomes = check(programs, levels)
    for outcome in outcomes:
        problem = outcome.failure or outcome.refusal
        assert problem is None, outcome.program.file_text(str(problem))
    counts = sum((outcome.counts for outcome in outcomes), Counter())
    assert all(counts[f"level: {level}"] == counts["offloaded"] for level in levels)
    return counts


@pytest.mark.parametrize(
    ("seeds", "levels"),
    [
        pytest.param(range(40), (SANITIZED, XTENSA), marks=pytest.mark.xtensa),
        pytest.param(range(40, 80), (SANITIZED, XTENSA), marks=pytest.mark.xtensa),
        (range(80, 110), (REPARSED, MARKERS, SANITIZED, RACES)),
    ],
)
def test_most_programs_offload_and_all_agree(seeds, levels):
    counts = passing(map(kernels.program, seeds), levels)
    assert counts["offloaded"] > 0.7 * len(seeds)
    assert counts["elements: defined"] > 0.7 * counts["elements"]


@pytest.mark.parametrize(
    ("style", "passes"),
    [
        ("long division", ["raise-remainders", "expand-wide-arithmetic"]),
        ("limbs", ["raise-limbs"]),
        ("products", ["raise-table-products"]),
        ("traffic", ["join-loads", "stack-gathers", "absorb-gathers"]),
    ],
)
def test_each_style_reaches_its_passes(style, passes):
    missing = set(passes)
    for seed in range(40):
        counts = passing([styled(style, seed)], ())
        if not (missing := {name for name in missing if not counts[f"pass: {name}"]}):
            break
    assert not missing


@pytest.mark.parametrize("name", BUGS)
def test_a_planted_bug_is_found_at_its_pass(name):
    bug, (style, level) = BUGS[name]
    with bug.planted():
        found = first_failure(style)
    assert found.failure[:2] == (level, "differs")
    passing([found.program], ())


@pytest.mark.parametrize(
    ("level", "right", "wrong", "message"),
    [
        (SANITIZED, "c.dma_wait_all();", "volatile int n = 2147483647; n = n + 1;", "overflow"),
        (SANITIZED, " >> ", " << ", "differ"),
        pytest.param(XTENSA, " >> ", " << ", "differ", marks=pytest.mark.xtensa),
    ],
)
def test_wrong_cpp_is_found(monkeypatch, level, right, wrong, message):
    monkeypatch.setattr(
        checking, "print_operators", lambda module: print_operators(module).replace(right, wrong)
    )
    failure = first_failure("bit fields", (level,)).failure
    assert failure.level == level
    assert message in failure.message


def test_a_failure_shrinks_to_a_file_that_passes_once_the_bug_is_gone(tmp_path):
    bug, (style, _) = BUGS["neighbouring fields were shifted differently"]
    large, small = tmp_path / "large.py", tmp_path / "small.py"
    with bug.planted():
        large.write_text(first_failure(style).program.file_text("found"))
        assert main(["shrink", str(large), "-o", str(small)]) == 0
        assert main(["check", str(small)]) == 1
    assert main(["check", str(small)]) == 0
    assert small.read_text().count("nisa.") < large.read_text().count("nisa.")


def test_a_run_leaves_out_the_seeds_that_are_done(tmp_path, capsys):
    for seeds in ("50:52", "51:54"):
        assert main(["run", "--seeds", seeds, "--out", str(tmp_path)]) == 0
    assert campaign.totals([tmp_path])[0]["kernels"]["programs"] == 4
    assert "4  programs" in capsys.readouterr().out


@pytest.mark.xtensa
def test_operators_keep_to_their_estimated_sizes():
    results = [Offloaded(kernels.RandomKernel(seed).case()) for seed in range(1000, 1005)]
    assert sum(bool(result.calls) for result in results) >= 3
    for result in (result for result in results if result.calls):
        with built([result], "xtensa") as library:
            check_sizes(result, library)
