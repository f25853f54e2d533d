"""What the commands say of repeated calls, of unproven flags, and of gains that need a flag."""

import re

import pytest
from support.cli import MIXER, MIXER_INPUTS, assert_refused, gpsimd, mixer
from support.frontend import write

# Each hop of all tiles becomes a call, and the hops share one operator.
WALK = """
    def kernel(start, parent, hops):
        out = nl.ndarray(start.shape, nl.int32, buffer=nl.shared_hbm)
        for top in range(0, start.shape[0], 128):
            node = nl.load(start[top : top + 128, :])
            for _ in range(hops):
                index, node = node, nl.ndarray((128, 1), nl.int32)
                nisa.dma_copy(node, parent.ap([[1, 128], [1, 1]], vector_offset=index))
            nl.store(out[top : top + 128, :], node)
        return out
    def make_inputs(rng):
        start, parent = (rng.integers(0, 3000, (rows, 1)) for rows in (1024, 3000))
        return {"start": start, "parent": parent, "hops": 6}
"""
SORT = """
    def kernel(keys):
        tile, top = nl.load(keys), nl.ndarray(keys.shape, nl.float32)
        for first in range(0, keys.shape[1], 8):
            nisa.max8(dst=top[:, first : first + 8], src=tile)
            nisa.nc_match_replace8(tile, tile, top[:, first : first + 8], imm=float("-inf"))
        out = nl.ndarray(keys.shape, nl.float32, buffer=nl.shared_hbm)
        nl.store(out, top)
        return out
    def make_inputs(rng):
        return {"keys": rng.standard_normal((1, 1024), dtype=np.float32)}
"""


@pytest.fixture
def walk(tmp_path):
    return write(tmp_path / "walk.py", WALK)


def test_repeated_calls_are_one_entry_with_their_totals(walk, tmp_path):
    sites = gpsimd("explain", walk, "--json").json["sites"]
    assert len(sites) == 6
    count = sum(site["instructions_replaced"] for site in sites)
    before = sum(site["modelled_us"]["before"] for site in sites)
    table = gpsimd("compile", walk, "-o", tmp_path / "out", "--no-verify").out
    for text in (table, gpsimd("explain", walk).out):
        assert text.count("offloaded as") == 1 and "3000 x 1, 6 times" in text
        assert re.search(rf"\b{count}\b", text) and f"{before:.1f}" in text
        assert "--unproven uncleared-scratch" in text and "0 instructions" not in text


def test_two_cores_are_told_the_time_that_one_would_get(walk):
    alone = gpsimd("explain", walk, "--json").json["modelled_us"]
    assert alone["after"] < alone["before"]
    told = gpsimd("explain", walk, "--lnc", "2").err
    assert f"from {alone['before']:.1f} to {alone['after']:.1f} us" in told


def test_a_remark_and_the_gain_of_its_flag_are_one_entry(tmp_path):
    source = write(tmp_path / "sort.py", SORT)
    (remark,) = gpsimd("explain", source, "--json").json["declined"]
    time = gpsimd("explain", source, "--assume", "finite-keys", "--json").json["modelled_us"]
    assert remark["flag"] == "--assume finite-keys" and "1024 keys" in remark["found"]
    assert "NaN" in remark["reason"] and remark["reason"].count("finite-keys") == 1
    assert f"{time['before'] - time['after']:.1f} us" in remark["reason"]


@pytest.mark.parametrize("is_placed", [False, True])
def test_the_report_names_what_is_unproven_only_if_it_is_used(tmp_path, is_placed):
    tile = "nl.ndarray(x.shape, nl.int32)"
    text = MIXER.replace(f"{tile},", f"{tile[:-1]}, address=(0, 4096)),") if is_placed else MIXER
    source = write(tmp_path / "mixer.py", text + MIXER_INPUTS)
    placed = ["unproven:placed-tiles"] * is_placed
    flags = "--unproven", "placed-tiles", "--json"
    assert gpsimd("explain", source, *flags).json["assumptions"] == placed
    bolder = gpsimd("explain", source, "--unproven", "uncleared-scratch", *flags).json
    assert bolder["assumptions"] == [*placed, "unproven:uncleared-scratch"]


@pytest.mark.parametrize(
    ("flag", "name", "fix"),
    [
        ("--assume", "uncleared-scratch", "as --unproven uncleared-scratch"),
        ("--unproven", "finite-keys", "as --assume finite-keys"),
        ("--unproven", "trn2", "`gpsimd build`"),
    ],
)
def test_a_name_under_the_wrong_flag_is_sent_to_its_own(tmp_path, flag, name, fix):
    assert_refused(gpsimd("explain", mixer(tmp_path), flag, name), fix)
