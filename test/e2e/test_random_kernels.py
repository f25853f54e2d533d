"""Random kernels give the same bits once they are offloaded.

GPSIMD_RANDOM_SEEDS=START:STOP replaces the seeds that run on the interpreter, for a longer search.
"""

import os
from contextlib import contextmanager
from functools import cache

import pytest
from random_kernels import RandomKernel
from region_support import Offloaded, built, check_sizes

from gpsimd_compiler.driver.operator_calls import CompiledCalls
from gpsimd_compiler.passes.pipeline import deciding_passes

SEEDS = range(*map(int, os.environ.get("GPSIMD_RANDOM_SEEDS", "0:80").split(":")))
BATCH = 20
LIFTED = [each.name for each in deciding_passes("always")][1:]


@contextmanager
def showing(seed):
    try:
        yield
    except Exception as error:
        error.add_note(f"seed {seed}:\n{RandomKernel(seed).source()}")
        raise


def offloaded(seed, **options):
    return Offloaded(RandomKernel(seed).case(), **options)


@cache
def with_calls(count):
    results = {}
    for seed in range(1000, 1000 + 2 * count):
        if len(results) < count and (result := offloaded(seed)).calls:
            results[seed] = result
    assert len(results) == count
    return results


@pytest.mark.parametrize("first", SEEDS[::BATCH])
def test_on_the_interpreter(first):
    with_a_call = 0
    for seed in range(first, first + BATCH):
        with showing(seed):
            result = offloaded(seed).check()
            with_a_call += bool(result.calls)
            if seed % 5 == 0:
                result.check_printing()
            elif seed % 5 == 1:
                offloaded(seed, last=LIFTED[seed // 5 % len(LIFTED)]).check_results()
            elif seed % 5 == 2:
                offloaded(seed, offload="auto").check()
    assert with_a_call >= BATCH // 3


@pytest.mark.parametrize("sanitize", [False, True], ids=["plain", "sanitized"])
def test_on_the_host(sanitize):
    results = dict(list(with_calls(10).items())[sanitize::2])
    with built(results.values(), "host", sanitize=sanitize) as library:
        for seed, result in results.items():
            with showing(seed):
                result.check_results(CompiledCalls(library))


@pytest.mark.xtensa
def test_on_xtensa_within_the_estimated_sizes():
    """The simulator stops an operator that overruns its stack."""
    for seed, result in with_calls(10).items():
        with showing(seed), built([result], "xtensa") as library:
            result.check_results(CompiledCalls(library))
            check_sizes(result, library)
