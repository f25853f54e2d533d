"""Decisions that only the whole kernel's time can give."""

import numpy as np
import pytest
from support.frontend import EXAMPLES, nisa, nl

import gpsimd_compiler

X = np.arange(128 * 512, dtype=np.int32).reshape(128, 512)


def loaded(view):
    nisa.dma_copy(tile := nl.ndarray(view.shape, view.dtype), view)
    return tile


def stored(tile):
    nisa.dma_copy(out := nl.ndarray(tile.shape, tile.dtype, buffer=nl.shared_hbm), tile)
    return out


def mixed(tile, rounds=40, by=3):
    """A chain of small instructions on the Vector Engine."""
    for _ in range(rounds):
        nisa.tensor_scalar(moved := nl.ndarray(tile.shape, nl.int32), tile, nl.right_shift, by)
        nisa.tensor_tensor(result := nl.ndarray(tile.shape, nl.int32), tile, moved, nl.bitwise_xor)
        tile = result
    return tile


def compiled(kernel, x=X, **options):
    return gpsimd_compiler.compile(kernel, {"x": x}, **options)


def test_a_chain_that_other_work_hides_is_left_alone():
    def kernel(copies):
        def run(x):
            chain = stored(mixed(loaded(x[:, :1])))
            return [chain, *(stored(loaded(x[:, : n + 2])) for n in range(copies))]

        return run

    assert len(compiled(kernel(0)).sites) == 1
    result = compiled(kernel(20))
    assert not result.sites
    assert "other work hides these instructions" in result.declined[0].reason
    assert result.declined[0].flag == "--offload always"
    forced = compiled(kernel(20), offload="always").modelled_us
    assert forced.after > forced.before


def test_a_gain_that_is_lost_in_the_whole_kernel_is_not_taken():
    def kernel(x):
        nisa.tensor_copy(start := nl.ndarray((128, 1), nl.float32), mixed(loaded(x[:, :1])))
        nisa.memset(wide := nl.ndarray((128, 16384), nl.float32), 0.5)
        for _ in range(100):
            nisa.activation(wide, nl.tanh, wide, bias=start)
        return stored(wide)

    result = compiled(kernel, verify=False)
    assert not result.sites
    assert any("less than 1%" in declined.reason for declined in result.declined)


def test_two_chains_side_by_side_pay_only_together():
    def kernel(x):
        first = stored(mixed(loaded(x[:32, :1]), rounds=100))
        second = stored(mixed(loaded(x[:16, 1:2]), rounds=100, by=5))
        return first, second

    result = compiled(kernel)
    assert len(result.sites) == 2
    assert result.modelled_us.after < 0.5 * result.modelled_us.before


def test_the_boundary_leaves_a_wide_tail_outside():
    def kernel(x):
        key, wide = mixed(loaded(x[:, :1])), loaded(x[:, :192])
        for _ in range(3):
            nisa.tensor_tensor(wide, wide, key.ap([[1, 128], [0, 192]]), nl.bitwise_xor)
            nisa.tensor_scalar(wide, wide, nl.right_shift, 1)
        return stored(wide)

    result = compiled(kernel)
    assert [site.instructions_replaced for site in result.sites] == [80]
    assert "built-in instructions do this part faster" in result.declined[0].reason
    whole = compiled(kernel, offload="always", verify=False)
    assert [site.instructions_replaced for site in whole.sites] == [86]
    assert result.modelled_us.after < result.modelled_us.before < whole.modelled_us.after


@pytest.mark.parametrize(("dense_steps", "is_split"), [(0, False), (16, True)])
def test_a_merge_is_halved_if_the_first_results_can_be_used_meanwhile(dense_steps, is_split):
    def kernel(x):
        results = []
        for column in range(4):
            tile = mixed(loaded(x[:, column : column + 1]), rounds=100)
            if dense_steps:
                nisa.memset(wide := nl.ndarray((128, 512), nl.float32), 0.5)
                for _ in range(dense_steps):
                    nisa.activation(wide, nl.tanh, wide, scale=tile.view(nl.float32))
                tile = wide
            results.append(stored(tile))
        return results

    result = compiled(kernel, verify=is_split)
    merged = compiled(kernel, offload="always", verify=False)
    assert len(merged.sites) == 1
    assert sum(site.instructions_replaced for site in result.sites) == 800
    assert (len(result.sites) > 1) == is_split
    assert (result.modelled_us.after < merged.modelled_us.after) == is_split


def test_wide_bitwise_work_is_left_alone():
    result = compiled(lambda x: stored(mixed(loaded(x))))
    assert not result.sites and "wide work" in result.declined[0].reason


@pytest.mark.parametrize("example", ["paged_lookup", "gla_chunk"])
def test_kernels_that_would_lose_keep_their_source(example):
    result = gpsimd_compiler.compile(path := EXAMPLES / f"{example}.py", verify=False)
    assert not result.sites and result.files["kernel.py"] == path.read_bytes()


def test_trip_counts_come_from_the_sample():
    def kernel(x):
        total = loaded(x[:, :64])
        nisa.register_load(end := nisa.register_alloc(), loaded(x[:1, :1]))
        nl.fori_loop(0, end, lambda _: nisa.tensor_tensor(total, total, total, nl.bitwise_or))
        return stored(total)

    one, many = (compiled(kernel, X + trips).modelled_us.before for trips in (1, 101))
    assert many - one == pytest.approx(100 * 2.12, rel=0.01)
    assert "modelled as one trip" in compiled(kernel, X + 2**30, verify=False).warnings[0]
