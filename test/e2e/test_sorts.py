"""Rounds of max8 and nc_match_replace8, against the kernel that they were written in."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support.frontend import nisa, nl
from support.kernels.sorts import Spelling, ids, sort_case
from support.regions import Case, Offloaded, stored

import gpsimd_compiler
from gpsimd_compiler.dialects import nki

EXAMPLE = Path(__file__).parents[2] / "examples" / "argsort.py"


def offloaded(case):
    """The call runs by its definition; the operator has tests of its own."""
    return Offloaded(case, last="select-idioms").check()


def sorts(result):
    return [call.found for call in result.calls if call.found and "keys" in call.found]


def count(result, *names):
    return sum(nki.is_instruction(op, *names) for op in result.kernel.walk())


@pytest.mark.parametrize(
    "spelling",
    [
        Spelling(backwards=True),
        Spelling(positions="places", values=True, tiles="ping-pong", strikes_last=False),
        Spelling(positions="both", route="copy", tiles="fresh", position_type="uint16"),
        Spelling(positions=None, values=True, negated=True, route="dma", backwards=True),
        Spelling(rounds=3, returns_keys=True, replacement=-1.0, tiles="copied-back"),
        Spelling(first_partition=32, returns_keys=True, rounds=5),
    ],
)
def test_every_round_goes_and_few_copies_come(spelling):
    result = offloaded(sort_case(ids(3, 96), spelling))
    assert len(sorts(result)) == 1
    assert count(result, "max8", "nc_match_replace8", "nc_find_index8") == 0
    assert count(result, "tensor_copy", "dma_copy") <= 7


def random_case(seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    shape = (pick(1, 1, 2, 9), pick(16, 24, 43, 64, 90))
    dtype = pick(np.float32, np.float32, np.float16, ml_dtypes.bfloat16, np.int16, np.uint8)
    is_float = np.dtype(dtype).kind not in "iu"
    keys = rng.integers(1, pick(2, 5, 200), shape) - (pick(0, 3) if dtype != np.uint8 else 0)
    if is_float and pick(True, False):
        keys = keys * rng.choice([0.37, -11.0, 1e-3], shape)

    def meddle(number, left, positions):
        choices = [*["nothing"] * 5, "keys", "positions", "overwrite", "raise"]
        match np.random.default_rng([seed, number]).choice(choices):
            case "keys":
                return stored(left)
            case "positions" if positions.buffer == nl.sbuf:
                return stored(positions)
            case "overwrite" if positions.buffer == nl.sbuf:
                nisa.memset(positions[:, 3:5], 7)
            case "raise":
                nisa.memset(left[:, 1:2], 100)

    spelling = Spelling(
        rounds=pick(None, None, 2),
        positions=(positions := pick("claims", "places", "both", None)),
        values=positions is None or pick(True, False),
        backwards=pick(True, False),
        route=pick("direct", "copy", "reversed-copy", "dma"),
        tiles=pick("in-place", "ping-pong", "fresh", "copied-back"),
        replacement=pick(-np.inf, -3e38, -5000.0),
        strikes_last=pick(True, False),
        returns_keys=pick(True, False),
        position_type=pick("uint32", "uint16"),
        first_partition=pick(0, 0, 64),
        between=pick(None, meddle),
    )
    return sort_case((keys + 0).astype(dtype), spelling), spelling


@pytest.mark.parametrize("seed", range(10))
def test_random_spellings(seed):
    case, spelling = random_case(seed)
    result = offloaded(case)
    assert spelling.between is not None or len(sorts(result)) == 1


def test_keys_that_are_read_between_rounds_make_two_sorts():
    def peek(number, left, _):
        return stored(left) if number == 2 else None

    result = offloaded(sort_case(ids(1, 64), Spelling(between=peek)))
    assert sorts(result) == ["the top 24 of 64 keys", "the top 40 of 64 keys"]


def test_positions_that_are_read_between_rounds_arrive_in_time():
    def peek(number, _, positions):
        return stored(positions[:, :16]) if number == 1 else None

    assert sorts(offloaded(sort_case(ids(1, 64), Spelling(between=peek)))) == ["a sort of 64 keys"]


def test_rounds_after_the_last_eight_keys_stay():
    result = offloaded(sort_case(ids(1, 20), Spelling(rounds=4)))
    assert (sorts(result), count(result, "max8")) == (["the top 16 of 20 keys"], 2)


def test_two_interleaved_sorts_share_their_input_and_an_operator():
    def kernel(x):
        left = [keys := nl.load(x), keys]
        outs = [nl.ndarray((1, 32), nl.uint32) for _ in left]
        largest = nl.ndarray((1, 8), nl.float32)
        for first in range(0, 32, 8):
            for side, out in enumerate(outs):
                nisa.max8(largest, left[side])
                before, left[side] = left[side], nl.ndarray(x.shape, x.dtype)
                eight = out[:, nl.ds(first, 8)]
                nisa.nc_match_replace8(left[side], before, largest, -1.0 - side, dst_idx=eight)
        return tuple(map(stored, outs))

    result = offloaded(Case(kernel, {"x": ids(1, 32)}, assume=("finite-keys",)))
    assert len(sorts(result)) == 2 and len({call.callee for call in result.calls}) == 1


@pytest.mark.parametrize("miss", ["other keys", "half the keys", "narrow values", "stale values"])
def test_near_misses(miss):
    def kernel(x, y):
        left, other, order = nl.load(x), nl.load(y), nl.ndarray((1, 32), nl.uint32)
        largest = nl.ndarray((1, 8), nl.bfloat16 if miss == "narrow values" else nl.float32)
        searched = {"other keys": other, "half the keys": left[:, :16]}.get(miss, left)
        for first in range(0, 32, 8):
            if first == 0 or miss != "stale values":
                nisa.max8(largest, searched)
            nisa.nc_match_replace8(left, left, largest, -1.0, dst_idx=order[:, nl.ds(first, 8)])
        return stored(order), stored(left)

    inputs = {"x": ids(1, 32, 3), "y": ids(1, 32, 2)}
    assert not sorts(offloaded(Case(kernel, inputs, assume=("finite-keys",))))


@pytest.mark.parametrize(
    ("dtype", "replacement", "promises", "reason"),
    [
        (np.float32, -np.inf, {"assume": ()}, "finite-keys"),
        (np.float32, 0.0, {"assume": (), "ranges": {"x": (0, 11)}}, "finite-keys"),
        (np.uint8, -np.inf, {"assume": ()}, "finite-keys"),
        (np.float32, np.inf, {}, "no key can be above"),
        (np.float32, 11.0, {"ranges": {"x": (0, 11)}}, "no key is above"),
        (np.int32, -1.0, {}, "may pass 2^24"),
    ],
)
def test_a_sort_that_may_differ_is_declined(dtype, replacement, promises, reason):
    case = sort_case(ids(1, 32).astype(dtype), Spelling(replacement=replacement), **promises)
    result = offloaded(case)
    assert not sorts(result) and any(reason in each for each in result.reasons)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_a_range_stands_in_for_the_assumption(dtype):
    keys, spelling = ids(1, 32).astype(dtype), Spelling(replacement=-1.0, returns_keys=True)
    [call] = offloaded(sort_case(keys, spelling, assume=(), ranges={"x": (0, 11)})).calls
    assert [premise.partition("=")[0] for premise in call.premises] == ["--range x"]


def test_samples_that_break_the_assumption_stop_the_rewrite():
    case = sort_case(ids(1, 32), Spelling(replacement=5.0))
    compiled = gpsimd_compiler.compile(
        case.function, case.inputs, assume=["finite-keys"], offload="always"
    )
    assert not compiled.sites and "sample inputs" in compiled.declined[0].reason


def test_the_example_is_offloaded_only_where_that_pays():
    example = gpsimd_compiler.load(EXAMPLE)
    small = gpsimd_compiler.compile(example, sizes={"keys": 128}, verify=False)
    assert not small.sites and "with a call the whole kernel" in small.declined[0].reason
    large = gpsimd_compiler.compile(example, sizes={"keys": 520})
    assert [site.instructions_replaced for site in large.sites] == [130]
    assert large.assumptions == ("finite-keys",) and "host" in large.verified_on


def test_rows_at_another_pitch_are_other_keys():
    def kernel(x):
        searched, struck = nl.load(x[0:2, :]), nl.load(x[0:4:2, :])
        largest = nl.ndarray((2, 8), nl.float32, nl.sbuf)
        for keys in (searched, struck):
            nisa.max8(largest, keys)
            nisa.nc_match_replace8(struck, struck, largest, imm=-1.0)
        return stored(largest), stored(struck)

    assert not sorts(offloaded(Case(kernel, {"x": ids(4, 32)}, assume=("finite-keys",))))


def test_keys_and_results_may_share_a_tile():
    def kernel(x):
        shared = nl.ndarray((2, 80), nl.float32, nl.sbuf)
        nisa.dma_copy(keys := shared[:, 0:32], x)
        for at in range(32, 56, 8):
            nisa.max8(largest := shared[:, at : at + 8], keys)
            places = shared.view(nl.uint32)[:, at + 24 : at + 32]
            nisa.nc_match_replace8(keys, keys, largest, imm=-1.0, dst_idx=places)
        return stored(shared.view(nl.uint32))

    result = offloaded(Case(kernel, {"x": ids(2, 32)}, assume=("finite-keys",)))
    assert sorts(result) == ["the top 24 of 32 keys in each of 2 rows"]
