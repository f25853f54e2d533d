"""The example of the README, from the command line to the ids."""

import ast
import json
import re
import runpy
import sys

import jsonschema
import numpy as np
import pytest
from support.cli import HASH, SMALL_HASH, assert_refused, contents, gpsimd
from support.frontend import fake_sdk

import gpsimd_compiler
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.plan_file import SCHEMA
from gpsimd_nki.protocol import MARK

LEVELS = ["interpreter", "host", pytest.param("xtensa", marks=pytest.mark.xtensa)]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hash") / "out"
    return folder, gpsimd("compile", HASH, "-o", folder, "--json").json


@pytest.fixture(scope="module")
def original():
    return gpsimd_compiler.load(HASH)


def test_report(compiled):
    report = compiled[1]
    (site,) = report["sites"]
    assert site["operator"] == "ngram_hash_0" and site["source"].startswith("ngram_hash.py:12")
    assert site["instructions_replaced"] > 230
    assert report["verified_on"] == ["interpreter", "host"]
    assert {"frozen:primes", "frozen:products"} <= set(report["assumptions"])
    assert report["modelled_us"]["after"] < report["modelled_us"]["before"]
    assert all(entry["source"] and entry["reason"] for entry in report["declined"])


@pytest.mark.parametrize("on", LEVELS)
def test_ids_are_the_references(compiled, original, tmp_path, on):
    saved = tmp_path / "out.npz"
    run = gpsimd("run", compiled[0], "--on", on, "--seed", 7, "--save", saved, "--json").json
    assert (run["on"], run["matches_reference"]) == (on, True)
    assert ("instructions" in run) == (on == "xtensa")
    ids, history = original.expected(original.inputs(7))
    with np.load(saved) as results:
        assert sorted(results) == ["history", "output_0", "output_1"]
        assert results["output_0"].tobytes() == ids.tobytes()
        assert results["history"].tobytes() == history.tobytes()


@pytest.mark.parametrize("on", LEVELS[1:])
@pytest.mark.parametrize("rows", [200, 640])
def test_all_tiles_share_their_calls(tmp_path, rows, on):
    sizes = [*SMALL_HASH, "--set=sequences=1", f"--set=rows={rows}", "--set=context=1024"]
    report = gpsimd("compile", HASH, "-o", tmp_path, *sizes, "--no-verify", "--json").json
    *window, last = (site["found"] for site in report["sites"])
    assert last.endswith(f"remainders on {rows} x 48") and report["verified_on"] == []
    assert window[0] == "gathers in a table of 32 x 1"
    assert window[-1] == "gathers and scatters in a table of 1024 x 1"
    assert gpsimd("run", tmp_path, "--on", on, "--json").json["matches_reference"]


def test_operator_is_plain_integer_code(compiled):
    code = re.sub(r"//.*", "", text := (compiled[0] / "op.cpp").read_text())
    assert not re.search(r"\b(float|double|f32)\b|%(?!\d)", code)
    assert re.findall(r"#include.*", code) == ["#include <gpsimd/gpsimd.hpp>"]
    assert '"muluh' in code and "// ngram_hash.py:128 > " in text
    assert len(text[text.index("GPSIMD_OP") :].splitlines()) < 260


@pytest.mark.parametrize("on", LEVELS)
def test_an_id_beyond_the_table_is_still_an_error(compiled, original, tmp_path, on):
    inputs = original.inputs()
    np.savez(tmp_path / "in.npz", history=np.full_like(inputs["history"], len(inputs["products"])))
    for target, level in ((HASH, "interpreter"), (compiled[0], on)):
        outcome = gpsimd("run", target, "--on", level, "--inputs", tmp_path / "in.npz")
        assert_refused(outcome, "index", status=1)


def test_other_frozen_values_are_refused(compiled, original, tmp_path):
    primes = original.inputs()["primes"]
    primes[0, 47] += 2
    np.savez(tmp_path / "in.npz", primes=primes)
    for target in (compiled[0], compiled[0] / "kernel.py"):
        assert_refused(gpsimd("run", target, "--inputs", tmp_path / "in.npz"), "frozen", "primes")


def test_the_same_bytes_from_anywhere(compiled, tmp_path, monkeypatch):
    (tmp_path / HASH.name).write_bytes(HASH.read_bytes())
    monkeypatch.chdir(tmp_path)
    assert gpsimd("compile", HASH.name).status == 0
    assert contents(tmp_path / "build" / "ngram_hash") == contents(compiled[0])


def test_plan_follows_its_schema_and_holds_sites_json(compiled):
    plan = json.loads((compiled[0] / "plan.json").read_text())
    jsonschema.validate(plan, json.loads(SCHEMA.read_text()))
    (site,) = plan["sites"]
    assert (plan["mark"], plan["scratch_words"], site["site"]) == (1048576, 256, 0)
    chunks = [[0, 32], [32, 28]]
    assert site["outs"] == [
        {"shape": [60, 48], "dtype": "int32", "partition_start": 0, "chunks": chunks}
    ]
    assert site["scratch"]["shape"] == [1, 256]
    assert sorted(plan["files"]) == sorted(contents(compiled[0]))
    assert {"products", "primes", "offsets", "reciprocals"} == set(plan["unused_arguments"])
    handled = [tag for step in site["injection"] for tag in step["markers"]]
    assert sorted(handled) == sorted(marker["tag"] for marker in site["markers"])


def test_plan_lists_the_markers_that_are_emitted(compiled):
    emitted = gpsimd_compiler.load(compiled[0] / "kernel.py")
    expanded = trace(emitted.kernel, emitted.inputs(), expand_markers=True)
    arguments = [op.arguments for op in expanded.walk() if isinstance(op, nki.InstructionOp)]
    tags = [a.get("operand1", a.get("value")) for a in arguments if a.get("engine") == "gpsimd"]
    plan = json.loads((compiled[0] / "plan.json").read_text())
    assert tags == [marker["tag"] for marker in plan["sites"][0]["markers"]]
    assert tags[0] == MARK


def test_kernel_says_that_it_needs_injecting_and_checks_its_arguments(compiled):
    emitted = gpsimd_compiler.load(compiled[0] / "kernel.py")
    assert b"WRONG UNTIL INJECTED" in emitted.source[:300]
    inputs = emitted.inputs()
    for wrong in ({"tokens": inputs["tokens"][:59]}, {"pad_id": 1}):
        with pytest.raises(gpsimd_compiler.InputError, match=next(iter(wrong))):
            trace(emitted.kernel, inputs | wrong)


def test_folder_loads_as_the_papers_toolchain_would(compiled, original, monkeypatch):
    """That has a real `nki` and its own `gpsimd_nki`, and calls `make_inputs` with `rng` alone."""
    folder = compiled[0]
    top_level = ast.parse((folder / "kernel.py").read_text())
    imported = {a.name for n in ast.walk(top_level) if isinstance(n, ast.Import) for a in n.names}
    assert not any(name.startswith("gpsimd_compiler") for name in imported)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    with fake_sdk():
        example = runpy.run_path(str(folder / "kernel.py"))
    inputs = example["make_inputs"](np.random.default_rng(1))
    code = example["kernel"].func.__code__
    assert list(inputs) == list(code.co_varnames[: code.co_argcount])
    assert all((folder / name).is_file() for name in example.get("OPS", ["op.cpp"]))
    results, expected = example["reference"](**inputs), original.expected(original.inputs(1))
    assert isinstance(results, list)
    assert [result.tobytes() for result in results] == [array.tobytes() for array in expected]


def test_without_the_freeze_the_remark_names_it(tmp_path):
    unfrozen = tmp_path / "hash.py"
    unfrozen.write_text(re.sub(r"(?m)^FROZEN = .*$", "", HASH.read_text()))
    report = gpsimd("explain", unfrozen, *SMALL_HASH, "--json").json
    remark = report["declined"][0]
    assert "--freeze primes" in remark["reason"] and re.search(r"\d us", remark["reason"])
    assert "block_table" not in remark["flag"]
    helped = gpsimd("explain", unfrozen, *SMALL_HASH, *remark["flag"].split(), "--json").json
    assert helped["modelled_us"]["after"] < report["modelled_us"]["after"] - 20
