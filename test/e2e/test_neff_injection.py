"""`gpsimd neff analyze` and `inject` from the command line, and what they refuse."""

import json

import pytest
from support.cli import assert_refused, contents, gpsimd
from support.neff.assembler import Call, Region
from support.neff.cases import A, B, C, F, simple, simple_source, two_sites
from support.neff.judge import injected, library_of, neff_of, streams_of
from support.neff.library import make_library
from support.neff.plans import plan_json
from support.neff.scheduler import Program

from gpsimd_compiler.neff.package import Neff

ANALYZE = ("neff", "analyze", "kernel.neff", "plan.json", "-o")
INJECT = ("neff", "inject", "kernel.neff", "resolved.json", "ops.so", "-o")


def prepare(folder, program):
    (folder / "kernel.neff").write_bytes(neff_of(program).to_bytes())
    (folder / "plan.json").write_text(json.dumps(plan_json(program.calls)))
    (folder / "ops.so").write_bytes(library_of(program.calls))
    assert gpsimd(*ANALYZE, "resolved.json").status == 0


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prepare(tmp_path, two_sites())
    return tmp_path


def assert_nothing_written(folder, arguments, *words, status=2):
    before = contents(folder)
    assert_refused(gpsimd(*arguments), *words, status=status)
    assert contents(folder) == before


def alter(path, change):
    data = json.loads(path.read_text())
    change(data["sites"][0])
    path.write_text(json.dumps(data))


def test_analyze_inject_check(folder):
    before = contents(folder)
    assert gpsimd("neff", "check", "kernel.neff").status == 1
    assert gpsimd(*INJECT, "out.neff").status == 0
    assert contents(folder) == before | {"out.neff": (folder / "out.neff").read_bytes()}
    assert streams_of(Neff.read("out.neff")) == streams_of(injected(two_sites()).neff)
    assert gpsimd("neff", "check", "out.neff", "--json").json["findings"] == []


def swap_steps(steps):
    steps[0]["markers"], steps[1]["markers"] = steps[1]["markers"], steps[0]["markers"]


PLAN_CHANGES = {
    "a tag": lambda site: site["markers"][1].update(tag=site["markers"][1]["tag"] + 1),
    "a role": lambda site: site["markers"][1].update(role="join"),
    "a marker less": lambda site: site["markers"].pop(2),
    "an action": lambda site: site["injection"][0].update(action="keep_waits"),
    "a step less": lambda site: site["injection"].pop(),
    "swapped steps": lambda site: swap_steps(site["injection"]),
    "a step's tag": lambda site: site["injection"][2]["markers"].pop(),
    "a step's entry": lambda site: site["injection"][1].update(entry="other__s1"),
    "in place of nothing": lambda site: site.update(in_place=[[5, 0]]),
}


@pytest.mark.parametrize("change", PLAN_CHANGES)
def test_an_altered_plan(folder, change):
    alter(folder / "plan.json", PLAN_CHANGES[change])
    assert_nothing_written(folder, [*ANALYZE, "new.json"], "site 0")
    alter(folder / "resolved.json", lambda site: PLAN_CHANGES[change](site["plan"]))
    assert_nothing_written(folder, [*INJECT, "out.neff"], "site 0")


RESOLVED_CHANGES = {
    "an address": lambda site: site["outs"][0].update(offset=F.offset),
    "the scratch": lambda site: site["scratch"].update(part0=32),
    "a stride": lambda site: site["ins"][0].update(dims=[[2, 16]]),
    "a slot": lambda site: site["markers"].append(site["markers"].pop() + 1),
    "an effective slot": lambda site: site["effective"].pop(0),
    "a subgraph": lambda site: site.update(subgraph="sg01"),
    "a type": lambda site: site.update(markers="all"),
}


@pytest.mark.parametrize("change", RESOLVED_CHANGES)
def test_an_altered_resolved_file(folder, change):
    alter(folder / "resolved.json", RESOLVED_CHANGES[change])
    assert_nothing_written(folder, [*INJECT, "out.neff"], "resolved.json")


def test_a_stale_plan(folder):
    wider = Program(simple_source(Call(0, [A, B], [Region(C.offset, ((1, 32),))])))
    (folder / "kernel.neff").write_bytes(neff_of(wider).to_bytes())
    assert_nothing_written(folder, [*ANALYZE, "new.json"], "site 0")


def test_the_resolved_file_of_a_neff_with_the_same_markers(folder):
    (folder / "kernel.neff").write_bytes(neff_of(two_sites(), dialect="B").to_bytes())
    assert_nothing_written(folder, [*INJECT, "out.neff"], "H10")


@pytest.mark.parametrize(
    "library",
    [
        b"",
        make_library(["op__s0", "other__s1"])[:200],
        make_library(["op__s0"]),
        make_library(["op__s0", "other__s1"], machine=62),
        make_library(["op__s0", "other__s1"], code_bytes=65540),
    ],
    ids=["empty", "cut short", "an entry less", "x86", "too much code"],
)
def test_a_bad_library(folder, library):
    (folder / "ops.so").write_bytes(library)
    assert_nothing_written(folder, [*INJECT, "out.neff"], "ops.so")


def test_a_second_injection(folder):
    assert gpsimd(*INJECT, "out.neff").status == 0
    (folder / "out.neff").replace(folder / "kernel.neff")
    assert_nothing_written(folder, [*INJECT, "out.neff"], "already")
    assert_nothing_written(folder, [*ANALYZE, "new.json"], "already")


@pytest.mark.parametrize(
    "arguments",
    [
        *([*INJECT, name] for name in ("kernel.neff", "link", "resolved.json", "ops.so")),
        *([*ANALYZE, name] for name in ("kernel.neff", "link", "plan.json")),
    ],
    ids=lambda arguments: f"{arguments[1]} to {arguments[-1]}",
)
def test_the_output_may_not_be_an_input(folder, arguments):
    (folder / "link").symlink_to("kernel.neff")
    assert_nothing_written(folder, arguments)


def test_a_hazard_fails_with_status_1_and_keeps_an_earlier_output(folder):
    prepare(folder, Program([Call(0, [A], [A.rows(0, 64)])]))
    (folder / "out.neff").write_bytes(b"earlier")
    assert_nothing_written(folder, [*INJECT, "out.neff"], "H3", status=1)


def test_unproven_targets_need_their_flag(folder):
    prepare(folder, simple())
    (folder / "kernel.neff").write_bytes(neff_of(simple(), target="cayman").to_bytes())
    assert gpsimd(*ANALYZE, "resolved.json").status == 0
    assert_nothing_written(folder, [*INJECT, "out.neff"], "--unproven trn2")
    assert gpsimd(*INJECT, "out.neff", "--unproven", "trn2").status == 0


def test_resolved_sites_in_place_of_the_plan(folder):
    arguments = ("neff", "analyze", "kernel.neff", "resolved.json", "-o", "again.json")
    assert_nothing_written(folder, arguments, "order of the arguments")
