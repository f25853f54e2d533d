"""The hand-tuned baseline of the benchmarks."""

import runpy
from pathlib import Path

import numpy as np
import pytest

run = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/barrett/__init__.py"))["run"]

COMPRESSED = 99_092


def make_case(tokens):
    rng = np.random.default_rng(tokens)
    windows = rng.integers(0, COMPRESSED, (tokens, 4))
    multipliers = rng.integers(0, 2**63 // COMPRESSED - 1, (2, 4)) | 1
    multipliers[1, 0] = 1
    primes = 16_000_057 + 2 * np.arange(48)
    windows[0] = COMPRESSED - 1
    windows[1] = 0
    # In the second layer, these tokens hash exactly to a prime and its neighbours.
    windows[2:5] = [[primes[24] + step, 0, 0, 0] for step in (-1, 0, 1)]
    multipliers[0, 0] = 2**63 // int(windows.max())
    return windows, multipliers, primes, primes.cumsum() - 18_000_291


def hash_with_python_integers(windows, multipliers, primes, offsets):
    ids = []
    for window in windows.tolist():
        values = []
        for layer in multipliers.tolist():
            rolling = window[0] * layer[0]
            for lag in (1, 2, 3):
                rolling ^= window[lag] * layer[lag]
                values += [rolling] * 8
        ids.append([v % int(p) + int(o) for v, p, o in zip(values, primes, offsets, strict=True)])
    return ids


@pytest.mark.parametrize(("tokens", "corrections"), [(128, 3), (11 * 128, 3), (11 * 128, 1)])
def test_ids_equal_those_of_python_integers(on, tokens, corrections):
    case = make_case(tokens)
    ids, _ = run(*case, on, corrections=corrections)
    assert ids.tolist() == hash_with_python_integers(*case)


@pytest.mark.xtensa
def test_takes_at_most_36_instructions_per_id():
    ids, instructions = run(*make_case(1024), "xtensa")
    assert instructions <= 36 * ids.size


def test_refuses_a_partial_tile_and_wrong_shapes():
    windows, *constants = make_case(128)
    with pytest.raises(ValueError, match="multiple of 128 tokens, found 100"):
        run(windows[:100], *constants, "host")
    with pytest.raises(ValueError, match="shapes"):
        run(windows[:, :3], *constants, "host")
