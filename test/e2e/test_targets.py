"""`--target` and `gpsimd target`."""

import json
import math
import re

import pytest
from support.cli import assert_refused, gpsimd, mixer

import gpsimd_compiler as gc
from gpsimd_compiler.target import TRN2, TRN3
from gpsimd_compiler.target.checks import checked_number
from gpsimd_compiler.target.file import load_target

SLOW = "# 2 µs a marker\n[timing]\nmarker_ns = 2000\n"


def saved(folder, text, name="chip.toml"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


@pytest.mark.parametrize("target", [TRN3, TRN2], ids=lambda target: target.name)
def test_a_description_is_complete_and_reads_back(tmp_path, target):
    text = gpsimd("target", target.name).out
    assert len(re.findall(r"(?m)^\w+ = \S+ +# .*\[\w+\]", text)) == len(target.numbers)
    assert ("AWS's docs only" in text) == (target == TRN2)
    assert load_target(saved(tmp_path, text)) == target


def test_a_file_holds_only_what_differs(tmp_path):
    file = saved(tmp_path, f'base = "trn2"\n{SLOW}', "my chip.toml")
    expected = TRN2.with_numbers("my-chip", {"timing.marker_ns": 2000})
    text = gpsimd("target", file).out
    assert load_target(file) == load_target(saved(tmp_path, text)) == expected
    assert text.count("[yours]") == 1


def test_an_edited_copy_is_not_called_trn3(tmp_path):
    text = re.sub(r"marker_ns = \S+", "marker_ns = 1", gpsimd("target").out)
    assert load_target(saved(tmp_path, text)).name == "trn3-modified"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_as_windows_saves_it(tmp_path, encoding):
    file = saved(tmp_path, SLOW.replace("\n", "\r\n").encode(encoding))
    assert load_target(file).timing.marker_ns == 2000


def test_a_target_changes_the_decision_and_warns(tmp_path):
    usual = gpsimd("explain", mixer(tmp_path), "--target", "trn3", "--json").json
    assert usual["sites"] and not usual["warnings"]
    slow = saved(tmp_path, "[timing]\nleast_operator_ns = 1e6\nmarker_ns = 1e6")
    report = gpsimd("explain", mixer(tmp_path), "--target", slow, "--json").json
    assert not report["sites"] and "chip, on which nothing was timed" in report["warnings"][0]


def test_a_folder_for_trn2_runs(tmp_path):
    outcome = gpsimd("compile", mixer(tmp_path), "--target", "trn2", "-o", tmp_path / "o", "--json")
    assert "AWS's docs only" in outcome.json["warnings"][0]
    assert 'name = "trn2"' in (tmp_path / "o" / "program.mlir").read_text()
    assert json.loads((tmp_path / "o" / "plan.json").read_text())["target"] == "trn2"
    assert gpsimd("run", tmp_path / "o", "--on", "interpreter", "--json").json["matches_reference"]


@pytest.mark.xtensa
def test_a_folder_runs_at_the_cycle_costs_of_its_target(tmp_path):
    slow = saved(tmp_path, f"[cycles]\ndispatch = {TRN3.cycles.dispatch + 5000}")
    usual, slower = (
        gc.compile(mixer(tmp_path), target=target, offload="always", verify=False).simulate(
            on="xtensa"
        )
        for target in ("trn3", slow)
    )
    assert slower.instructions == usual.instructions
    assert slower.modelled_cycles == usual.modelled_cycles + 5000


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("[timing]\n# marker_us\nmarker_us = 1", 3, "did you mean 'timing.marker_ns'?"),
        ("[limits]\nmarker_ns = 1", 2, "did you mean 'timing.marker_ns'?"),
        ("\nmarker_ns = 1", 2, "did you mean 'timing.marker_ns'?"),
        ("\n[timings]\nmarker_ns = 1", 2, "did you mean 'timing'?"),
        ("[timing]\nname = 'a'", 2, "found 'timing.name'"),
        ("timing = 3", 1, "expected a section"),
        ("[[timing]]", 1, "expected a section"),
        ("cores = 16", 1, "cores is always 8"),
        ("[limits]\ncores = 16", 2, "cores is always 8"),
        ("[timing]\nmarker_ns = '71'", 2, "expected a number"),
        ("[timing]\nmarker_ns = true", 2, "expected a number"),
        ("[timing]\nmarker_ns = [\n1]", 2, "expected a number"),
        ("[limits]\nstack_bytes = 1.5", 2, "a whole number"),
        ("[timing]\nmarker_ns = nan", 2, "found nan"),
        ("[timing]\nmarker_ns = inf", 2, "found inf"),
        ("timing.marker_ns = -1", 1, "found -1"),
        ("[timing]\nvector_ghz = 0", 2, "divided by"),
        ("[timing]\ndma_engines = 0", 2, "divided by"),
        ("[limits]\nstack_bytes = 1_000_000", 2, "can only be lowered"),
        ("base = 'trn1'", 1, "trn3, trn2"),
        ("name = 'a\"b'", 1, "a short name"),
        ("[timing]\nvector_ghz = 1,2\n", 2, "vector_ghz = 1,2"),
        ("[timing]\nmarker_ns = 1\nmarker_ns = 2", 3, "once"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, line, words):
    assert_refused(gpsimd("target", saved(tmp_path, text)), f"chip.toml:{line}: ", words)


def test_an_unknown_target(tmp_path):
    assert_refused(gpsimd("explain", mixer(tmp_path), "--target", "trn1"), "trn3, trn2 or a TOML")


def least(key):
    try:
        return checked_number(key, 0)
    except gc.InputError:
        return 1e-6


@pytest.mark.parametrize("section", TRN3.SECTIONS)
@pytest.mark.parametrize("extreme", ["least", "most"])
def test_the_extremes_that_are_allowed_can_be_modelled(tmp_path, section, extreme):
    most = TRN3.numbers if section == "limits" else dict.fromkeys(TRN3.numbers, 10**12)
    numbers = {key: least(key) for key in most} if extreme == "least" else most
    text = "\n".join(f"{key} = {n}" for key, n in numbers.items() if key.startswith(section))
    result = gc.compile(mixer(tmp_path), target=saved(tmp_path, text), verify=False)
    assert math.isfinite(result.modelled_us.after) and (result.sites or result.declined)
