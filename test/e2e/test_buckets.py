"""One command compiles a list of sizes."""

import json

import numpy as np
import pytest
from support.cli import MIXER, MIXER_REFERENCE, assert_refused, contents, gpsimd
from support.frontend import write

import gpsimd_compiler as gc

INPUTS = """
    def make_inputs(rng, rows=128, columns=1, rounds=20):
        assert rows <= 128
        return {"x": rng.integers(0, 1000, (rows, columns), dtype=np.int32), "rounds": rounds}
"""


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "mixer.py", MIXER + INPUTS + MIXER_REFERENCE)


def quickly(source, out, *flags):
    return gpsimd("compile", source, "-o", out, "--no-verify", "--offload=never", *flags)


def test_each_bucket_is_an_ordinary_output_folder(tmp_path, source):
    out, alone = tmp_path / "out", tmp_path / "alone"
    found = gpsimd("compile", source, "-o", out, "--bucket", "rows=64,128", "--json").json
    entries = [{"sizes": {"rows": n}, "folder": f"rows_{n}"} for n in (64, 128)]
    index = json.loads((out / "buckets.json").read_text())
    assert index == {"format_version": 1, "generator": "gpsimd-compiler", "buckets": entries}

    single = gpsimd("compile", source, "-o", alone, "--set", "rows=64", "--json").json
    assert single["sites"] and found["buckets"][0] == entries[0] | single
    assert contents(out / "rows_64") == contents(alone)
    assert gpsimd("run", out / "rows_128", "--json").json["matches_reference"]
    for command in (["run"], ["run", "--on=device"], ["build"]):
        assert_refused(gpsimd(*command, out), "rows_64, rows_128", str(out / "rows_64"))


def test_sizes_combine_and_python_gives_the_same(tmp_path, source):
    flags = ["--bucket=rows=8", "--bucket=columns=1, 2", "--bucket=rows=4,8", "--set=rounds=1"]
    lines = quickly(source, tmp_path / "a", *flags).out.splitlines()
    assert [line.split()[2] for line in lines[1:5]] == [
        f"rows_{rows}-columns_{columns}" for rows in (8, 4) for columns in (1, 2)
    ]
    buckets = {"rows": np.array([8, 4]), "columns": range(1, 3)}
    result = gc.compile_buckets(source, buckets, sizes={"rounds": 1}, verify=False, offload="never")
    result.save(tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert result.buckets[-1].compilation.simulate().outputs[0].shape == (4, 2)


def test_recompiling_replaces_our_files_only(tmp_path, source):
    out = tmp_path / "out"
    assert quickly(source, out).status == 0
    (out / "notes").write_text("mine")
    for rows in ("1,2", "2,3"):
        assert quickly(source, out, f"--bucket=rows={rows}").status == 0
    assert {path.name for path in out.iterdir()} == {"buckets.json", "notes", "rows_2", "rows_3"}
    assert quickly(source, out).status == 0
    assert not [*out.glob("rows*"), *out.glob("buckets*")] and (out / "notes").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--bucket=rows=2,256"], ["mixer.py:14", "rows=256"]),
        (["--bucket=rows=2,"], ["'rows=2,'", "rows=64,128"]),
        (["--bucket=../rows=2"], ["name of a size"]),
        (["--bucket=row=2"], ["did you mean 'rows'"]),
        (["--bucket=rows=2", "--set=rows=4"], ["found both"]),
    ],
)
def test_all_or_nothing(tmp_path, source, flags, words):
    out = tmp_path / "out"
    assert quickly(source, out, "--bucket=rows=1").status == 0
    before = contents(out)
    assert_refused(quickly(source, out, *flags), *words)
    assert contents(out) == before


@pytest.mark.parametrize(
    ("old", "new", "word"), [('"rows_1"', '".."', "folder"), (": 1,", ": 2,", "upgrade")]
)
def test_an_edited_index(tmp_path, source, old, new, word):
    out = tmp_path / "out"
    assert quickly(source, out, "--bucket=rows=1").status == 0
    (index := out / "buckets.json").write_text(index.read_text().replace(old, new))
    assert_refused(quickly(source, out, "--bucket=rows=1"), "buckets.json", word)


@pytest.mark.parametrize("buckets", [{}, [64], {"rows": 64}, {"rows": []}, {"rows": [1.5]}])
def test_bad_buckets_from_python(source, buckets):
    with pytest.raises(gc.InputError, match="buckets"):
        gc.compile_buckets(source, buckets)
