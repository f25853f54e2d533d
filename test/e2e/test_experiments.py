"""Dumps, timings, custom pipelines and a user's own passes."""

import re
from dataclasses import dataclass
from unittest import mock

import pytest
from support.cli import HASH, SMALL_HASH, assert_refused, contents, gpsimd, mixer
from support.frontend import EXAMPLES
from xdsl.passes import ModulePass

import gpsimd_compiler as gc
from gpsimd_compiler import opt
from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.driver import user_passes
from gpsimd_compiler.driver.pipelines import Pipeline
from gpsimd_compiler.frontend.tracer import trace

TUTORIAL = EXAMPLES / "tutorial"
SMOOTH = [TUTORIAL / "smooth.py", "--set", "steps=12"]
HALVING = TUTORIAL / "raise_halving.py"
STANDARD = gc.pipeline_text().split(",")
NAMES = [spec.partition("{")[0] for spec in STANDARD]

# The body of `rule` is line 7, `apply` is line 12, and it calls the rule on line 13.
OWN_PASS = """\
from __future__ import annotations
from dataclasses import dataclass
from xdsl.dialects import arith, builtin
from xdsl.passes import ModulePass
from gpsimd_compiler.rules import irregular, rewrite_maps
def rule(op, builder):
    {rule}
@dataclass(frozen=True)
class Mine(ModulePass):
    name = {name!r}
    {option}
    def apply(self, ctx, op):
        {apply}
"""
FOR_SHIFTS = "if isinstance(op, arith.ShRUIOp): return builder.binary(arith.{}, *op.operands)"


def own_pass(folder, rule="pass", apply="rewrite_maps(op, [rule])", name="mine", option=""):
    path = folder / "mine.py"
    path.write_text(OWN_PASS.format(rule=rule, apply=apply, name=name, option=option))
    return path


def without(*names):
    return ",".join(spec for spec, name in zip(STANDARD, NAMES, strict=True) if name not in names)


def dumps(text):
    _, *parts = re.split(r"(?m)^// -----// IR Dump After \w+ \((.*)\)(.*) //----- //$", text)
    return list(zip(parts[::3], parts[1::3], parts[2::3], strict=True))


def test_each_dump_continues_to_the_same_operators(tmp_path, capsys):
    flags = ["--load-pass", HALVING, "--offload", "always"]
    outcome = gpsimd(
        "compile", *SMOOTH, *flags, "-o", tmp_path, "--no-verify", "--print-ir-after-all", "--json"
    )
    assert len(outcome.json["sites"]) == 1
    passes = gpsimd("compile", *flags, "--print-pipeline").out.strip().split(",")
    found = dumps(outcome.err)
    assert [name for name, _, _ in found] == [spec.partition("{")[0] for spec in passes]
    for done, (_, _, text) in enumerate(found, 1):
        (dump := tmp_path / "dump.mlir").write_text(text)
        rest = ["--load-pass", str(HALVING), "-p", ",".join(passes[done:]), "-t", "gpsimd-cpp"]
        with mock.patch("sys.argv", ["gpsimd-opt", str(dump), *rest]):
            opt.main()
        assert capsys.readouterr().out == (tmp_path / "op.cpp").read_text()


def test_dumps_after_named_passes(tmp_path):
    flag = ["--print-ir-after", "lift-regions,insert-calls"]
    found = dumps(gpsimd("explain", mixer(tmp_path), *flag).err)
    assert [name for name, trial, _ in found if not trial] == ["lift-regions", "insert-calls"]
    assert_refused(gpsimd("explain", mixer(tmp_path), flag[0], "lift-region"), "'lift-regions'?")


def test_dumps_of_trials_are_labelled(capsys):
    file, pipeline = gc.load(SMOOTH[0]), Pipeline.standard("auto").printing_after(["find-regions"])
    pipeline.run(pipeline.deciding, trace(file.kernel, file.inputs(0, {"steps": 2})), "a whim")
    assert [dump[:2] for dump in dumps(capsys.readouterr().err)] == [
        ("find-regions", " [trial: a whim]")
    ]


def test_timings_name_every_pass_and_add_up(tmp_path):
    outcome = gpsimd("compile", mixer(tmp_path), "-o", tmp_path / "o", "--time-passes", "--json")
    assert outcome.json["sites"]
    rows = re.findall(r"(?m)^ +([\d.]+) \( *[\d.]+%\)  (\S.*)$", outcome.err)
    seconds = {name.partition(" (")[0]: float(time) for time, name in rows}
    assert {*NAMES, "trace", "emit", "verify"} <= set(seconds)
    assert 2 * seconds["Total"] == pytest.approx(sum(seconds.values()), abs=0.005)


@pytest.mark.parametrize("offload", ["auto", "always"])
def test_the_printed_pipeline_gives_the_same_folder(tmp_path, offload):
    text = gpsimd("compile", "--print-pipeline", "--offload", offload, "--json").json["pipeline"]
    for name, flags in {"a": ["--offload", offload], "b": ["--pipeline", text]}.items():
        gpsimd("compile", mixer(tmp_path), "-o", tmp_path / name, "--no-verify", *flags)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != {}


@pytest.mark.parametrize(
    ("pipeline", "sites"),
    [
        ("", 0),
        ("find-regions,lift-regions,select-regions{offload=never}", 0),
        ("find-regions,lift-regions,cse,select-regions,insert-calls,schedule-operators", 1),
    ],
)
def test_a_short_pipeline_is_verified_and_runs(tmp_path, pipeline, sites):
    flags = ["-o", tmp_path / "o", "--pipeline", pipeline, "--json"]
    report = gpsimd("compile", mixer(tmp_path), *flags).json
    assert len(report["sites"]) == sites and report["verified_on"]
    assert gpsimd("run", tmp_path / "o", "--json").json["matches_reference"]


@pytest.mark.parametrize(
    ("pipeline", "words"),
    [
        (without("select-regions"), "select-regions before insert-calls"),
        (without("find-regions"), "find-regions before lift-regions"),
        (without("lift-regions"), "lift-regions between"),
        (without("insert-calls"), "insert-calls before schedule-operators"),
        (without("insert-calls", "schedule-operators"), "is left over"),
        (without("schedule-operators"), "schedule-operators after insert-calls"),
        (without() + ",merge-regions", "merge-regions before insert-calls"),
        ("find-regions", "lift-regions after find-regions"),
        ("find-regions,find-regions", "find-regions only once"),
        ("find-region", "did you mean 'find-regions'?"),
        ("find-regions, lift-regions", "no space after a comma"),
        ("find-regions{trim=3}", "cannot create the pass find-regions"),
        ("find-regions{depth=3}", "depth"),
    ],
)
def test_a_senseless_pipeline_is_refused(tmp_path, pipeline, words):
    flags = ["-o", tmp_path / "o", "--no-verify", "--pipeline", pipeline]
    assert_refused(gpsimd("compile", mixer(tmp_path), *flags), words)
    assert not (tmp_path / "o").exists()


def test_wide_values_must_be_expanded():
    outcome = gpsimd("explain", HASH, *SMALL_HASH, "--pipeline", without("expand-wide-arithmetic"))
    assert_refused(outcome, "64-bit", "put expand-wide-arithmetic before")


def test_flags_that_disagree_or_lack_a_file(tmp_path):
    flags = ["--offload", "never", "--pipeline", without()]
    assert_refused(gpsimd("explain", mixer(tmp_path), *flags), "select-regions{offload=never}")
    assert_refused(gpsimd("explain"), "FILE")


def test_where_a_loaded_pass_runs(tmp_path):
    file = own_pass(tmp_path, apply="print('count', self.count)", option="count: int = 1")
    twice = ["--load-pass", file, "--load-pass", file]
    assert ",mine{count=1},expand-wide" in gpsimd("explain", *twice, "--print-pipeline").out
    named = gpsimd("explain", mixer(tmp_path), *twice, "--pipeline", "mine{count=7}", "--json")
    assert named.err == "count 7\n" and named.json["warnings"] == []
    unnamed = gpsimd("explain", mixer(tmp_path), *twice, "--pipeline", "", "--json")
    assert "mine was loaded" in unnamed.json["warnings"][0]


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"rule": "return 1 // 0"}, ["mine.py:7: ZeroDivisionError while running the pass mine"]),
        ({"rule": "return ("}, ["mine.py:7: syntax error"]),
        ({"rule": "return op"}, ["mine.py:13", "the rule rule to return None or another value"]),
        ({"rule": "return op.results[0]"}, ["mine.py:13", "its own result"]),
        ({"rule": "return builder.constant(0, builtin.f32)"}, ["found a value of f32"]),
        ({"rule": "return builder.add(op.clone())"}, ["mine.py:13", "keep rewriting"]),
        ({"apply": "raise SystemExit"}, ["mine.py:13", "sys.exit"]),
        (
            {"apply": "irregular.maps(op)[0].block.last_op.operands = []"},
            ["mine.py:12: the pass mine left invalid IR: irregular.map"],
        ),
        ({"name": "cse"}, ["mine.py:12", "'cse' is taken"]),
        ({"name": "my pass"}, ["mine.py:12", "found 'my pass'"]),
        ({"option": "count: int"}, ["mine.py:12", 'requires argument "count"']),
    ],
)
def test_a_faulty_pass_is_reported_at_its_line(tmp_path, parts, words):
    outcome = gpsimd("explain", mixer(tmp_path), "--load-pass", own_pass(tmp_path, **parts))
    assert_refused(outcome, *words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "No such file"),
        ("from gpsimd_compiler.passes.find_regions import FindRegions", "found none"),
        ("import xdsl.passes\nclass P(xdsl.passes.ModulePass): name = 'p'", "an apply method"),
    ],
)
def test_a_file_with_no_pass(tmp_path, text, words):
    if text is not None:
        (tmp_path / "p.py").write_text(text)
    outcome = gpsimd("explain", mixer(tmp_path), "--load-pass", tmp_path / "p.py")
    assert_refused(outcome, "p.py", words)


def test_a_false_rule_is_caught_and_named(tmp_path):
    file = own_pass(tmp_path, FOR_SHIFTS.format("ShRSIOp"))
    outcome = gpsimd("compile", mixer(tmp_path), "--load-pass", file, "-o", tmp_path / "o")
    assert_refused(outcome, "custom pass mine (", "mine.py:12", "differs from the orig", status=1)
    assert "this is a bug" not in outcome.err and not (tmp_path / "o").exists()


def test_an_op_that_cannot_be_lowered_is_refused(tmp_path):
    file = own_pass(tmp_path, FOR_SHIFTS.format("CeilDivSIOp"))
    outcome = gpsimd("explain", mixer(tmp_path), "--load-pass", file, "--offload", "always")
    assert_refused(outcome, "arith.ceildivsi", "pass mine")


@dataclass(frozen=True)
class CountMaps(ModulePass):
    name = "count-maps"

    label: str = "maps"

    def apply(self, ctx, op):
        print(self.label, len(irregular.maps(op)))


def test_from_python(tmp_path, capsys):
    options = {"offload": "always", "verify": False}
    gc.compile(mixer(tmp_path), passes=[CountMaps], **options)
    gc.compile(mixer(tmp_path), passes=[CountMaps("again")], print_ir_after="count-maps", **options)
    printed = capsys.readouterr()
    assert printed.out == "maps 1\nagain 1\n" and len(dumps(printed.err)) == 1
    for wrong in ({"passes": [len]}, {"pipeline": [CountMaps()]}, {"target": 3}):
        with pytest.raises(gc.InputError, match="expected"):
            gc.compile(mixer(tmp_path), **wrong)


def test_passes_of_an_installed_universe(tmp_path, monkeypatch, request):
    own_pass(tmp_path, apply="print('installed')")
    (tmp_path / "my_universe.py").write_text(
        "from mine import Mine\nfrom xdsl.universe import Universe\n"
        "UNIVERSE = Universe(all_passes={'mine': lambda: Mine})"
    )
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[xdsl.universe]\nmine = my_universe:UNIVERSE\n")
    monkeypatch.syspath_prepend(tmp_path)
    user_passes.installed.cache_clear()
    request.addfinalizer(user_passes.installed.cache_clear)
    assert gpsimd("explain", mixer(tmp_path), "--pipeline", "mine").err == "installed\n"
