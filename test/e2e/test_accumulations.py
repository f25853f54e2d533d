"""Loops over posting lists become one call that reads HBM, or stay with a reason."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from xdsl.context import Context

import gpsimd_compiler
from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.frontend.kernel_file import load_kernel_file
from gpsimd_compiler.frontend.stand_in import nki_modules
from gpsimd_compiler.lowering.plan import calls
from gpsimd_compiler.passes.raise_accumulations import RaiseAccumulations
from gpsimd_compiler.passes.select_idioms import SelectIdioms
from gpsimd_compiler.sim import ir
from gpsimd_compiler.sim.interpreter import BoundsError, Interpreter

with nki_modules():
    from support.kernels.posting_lists import SPELLINGS

LISTS = Path(__file__).parents[1] / "support/kernels/posting_lists.py"
BM25 = Path(__file__).parents[2] / "examples" / "bm25.py"
SMALL = {"documents": 2048, "vocabulary": 64, "query_postings": 3000, "query_terms": 3}


def raised(frozen=None, **sizes):
    """The inputs, the original kernel, and the module with whatever could be raised."""
    job = replace(Job.of_file(load_kernel_file(LISTS)), sizes=sizes)
    job = job if frozen is None else replace(job, frozen=frozen)
    module = job.module()
    original = Interpreter(nki.only_kernel(module))
    for each in (RaiseAccumulations(), SelectIdioms("always")):
        each.apply(Context(), module)
    module.verify()
    return job.inputs, original, module


def assert_same(inputs, original, module, queries):
    rewritten = Interpreter(nki.only_kernel(module))
    for query in queries:
        given = inputs | {"query": np.array(query, np.int32)[:, None]}
        found = rewritten.run(given, ir.call_handler(module), strict_calls=True).outputs
        for got, expected in zip(found, original.run(given).outputs, strict=True):
            assert expected.defined.all() and got.defined.all()
            assert got.values.tobytes() == expected.values.tobytes()


def loops(module):
    return sum(isinstance(op, nki.LoopOp) for op in module.walk())


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_become_one_call(spelling):
    inputs, original, module = raised(spelling=spelling)
    assert [op.reason.data for op in irregular.declined(module)] == []
    assert (len(calls(nki.only_kernel(module))), loops(module)) == (1, 0)
    absent = [[-1, 2, 2**20]] if "absent" in spelling else []
    assert_same(inputs, original, module, [[0, 0, 0], [1, 1, 1], [5, 0, 3], *absent])


@pytest.mark.parametrize(
    ("sizes", "reason"),
    [
        ({"spelling": "unsorted"}, "must ascend"),
        ({"spelling": "repeated"}, "must ascend"),
        ({"spelling": "beyond"}, "names cell 700 of 700"),
        ({"spelling": "overrun"}, "block that is out of bounds"),
        ({"spelling": "half"}, "not known to start at 0"),
        ({"spelling": "negative-zero"}, "not known to start at 0"),
        ({"spelling": "gather maximum"}, "does more than add"),
        ({"spelling": "partly", "depth": 3}, "exactly once"),
        ({"spelling": "crossed"}, "exactly once"),
        ({"spelling": "escapes"}, "also used outside"),
        ({"spelling": "counter stuck"}, "not by its step"),
        ({"spelling": "counter ahead"}, "neither at 0 nor where its counter does"),
        ({"spelling": "counter reported"}, "also read after it"),
        ({"spelling": "convert", "heaviest": 300}, "exact only to 256"),
        ({"spelling": "scalar weight-first"}, "exact only to 16777216"),
        ({"dtype": "float16", "heaviest": 700}, "exact only to 2048"),
        ({"frozen": ("table",)}, "'postings' is not frozen"),
        ({"frozen": ("postings",)}, "'table' is not frozen"),
    ],
)
def test_near_misses_stay(sizes, reason):
    _, _, module = raised(**sizes)
    assert (calls(nki.only_kernel(module)), loops(module)) == ([], 3)
    [remark] = irregular.declined(module)
    assert reason in remark.reason.data


def test_a_reader_between_loops_sees_only_the_earlier_lists():
    inputs, original, module = raised(spelling="peek")
    assert (len(calls(nki.only_kernel(module))), loops(module)) == (1, 2)
    assert_same(inputs, original, module, [[2, 1, 3]])


def test_a_term_out_of_bounds_stays_an_error():
    inputs, _, module = raised()
    inputs["query"][1] = 6
    with pytest.raises(BoundsError, match="found 6"):
        Interpreter(nki.only_kernel(module)).run(inputs, ir.call_handler(module))


@pytest.mark.parametrize("seed", range(8))
def test_random_sizes_match_the_original(seed):
    rng = np.random.default_rng(seed)
    choices = [
        ["", "parallel", "pairs", "weight-first"],
        ["", "offsets", "counts", "counts base"],
        *(["", word] for word in ("gather", "columns", "skip", "loaded")),
    ]
    terms = int(rng.integers(1, 5))
    dtype, most = [("float32", 4095), ("int32", 4095), ("float16", 512), ("uint8", 63)][seed % 4]
    inputs, original, module = raised(
        spelling=" ".join(rng.choice(words) for words in choices),
        cells=int(rng.integers(400, 1500)),
        rows=int(rng.integers(20, 129)),
        depth=int(rng.integers(1, 4)),
        dtype=dtype,
        heaviest=int(rng.integers(1, most + 1)),
        terms=terms,
    )
    assert loops(module) == 0
    assert_same(inputs, original, module, [[1] * terms, rng.integers(6, size=terms)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    compilation = gpsimd_compiler.compile(BM25, sizes=SMALL)
    assert list(compilation.verified_on) == ["interpreter", "host"]
    compilation.save(path := tmp_path_factory.mktemp("bm25") / "out")
    return path


def test_the_folder_lists_what_the_runner_must_map(folder):
    plan, file = (
        json.loads((folder / "plan.json").read_text()),
        load_kernel_file(folder / "kernel.py"),
    )
    assert (plan["hbm"], plan["added_arguments"]) == (["postings"], ["gp_hbm"])
    assert plan["unused_arguments"] == []
    assert plan["sites"][0]["assumptions"] == ["frozen:postings", "frozen:term_table"]
    assert file.hbm == ("postings",)
    assert list(file.inputs(0, SMALL)) == [entry["name"] for entry in plan["arguments"]]
    assert "fori_loop" not in file.source.decode()


@pytest.mark.parametrize(
    "on", ["interpreter", "host", pytest.param("xtensa", marks=pytest.mark.xtensa)]
)
def test_the_folder_runs(folder, on):
    query = np.array([[0], [63], [0]], np.int32)
    assert gpsimd_compiler.simulate(folder, {"query": query}, on=on).matches_reference


def test_other_postings_are_refused(folder):
    postings = load_kernel_file(BM25).inputs(0, SMALL)["postings"][::-1]
    with pytest.raises(InputError, match="frozen argument 'postings'"):
        gpsimd_compiler.simulate(folder, {"postings": postings})


def test_a_plain_kernel_is_compiled_to_run_on_the_host():
    sizes = {"spelling": "parallel offsets"}
    expected = gpsimd_compiler.simulate(LISTS, sizes=sizes, on="interpreter").outputs[0]
    found = gpsimd_compiler.simulate(LISTS, sizes=sizes, on="host", offload="always").outputs[0]
    assert expected.any()
    np.testing.assert_array_equal(found, expected)


def test_a_tensor_that_the_kernel_writes_is_not_mapped(tmp_path):
    (path := tmp_path / "writes.py").write_text(
        """import gpsimd_nki as gp, nki, nki.isa as nisa, nki.language as nl, numpy as np
HBM = ["x"]
@nki.jit
def kernel(x, gp_hbm):
    tile = nl.ndarray(x.shape, x.dtype)
    gp.call("op", ins=[], outs=[tile])
    nisa.dma_copy(x, tile)
def make_inputs(rng):
    return {"x": np.zeros((1, 4), np.int32), "gp_hbm": np.zeros((1, 16), np.int32)}
"""
    )
    with pytest.raises(InputError, match="'x' is written by the kernel"):
        gpsimd_compiler.simulate(path)
