"""The warnings as users meet them. test/lit/passes/*mark_hazards.mlir have each check's cases."""

from dataclasses import replace

import numpy as np
import pytest
from support.frontend import EXAMPLES, SMALL_SIZES, nisa, nl, spec, tile

import gpsimd_compiler
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.frontend.kernel_file import load_kernel_file
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.passes.hazards import device_warnings, hazards
from gpsimd_compiler.sim.interpreter import Interpreter


def kinds(kernel, cores=1, **inputs):
    return [hazard.kind for hazard in hazards(nki.kernels(trace(kernel, inputs, cores=cores)))]


def loaded(x):
    nisa.dma_copy(result := tile(*x.shape, dtype=x.dtype), x)
    return result


def stored(x):
    nisa.dma_copy(result := tile(*x.shape, dtype=x.dtype, buffer="shared_hbm"), x)
    return result


def scaled_words(x):
    words = loaded(x)
    for _ in range(3):
        nisa.tensor_scalar(words, words, nl.multiply, 5)
    return stored(words)


@pytest.mark.parametrize("name", SMALL_SIZES)
def test_the_examples_are_quiet(name):
    job = replace(Job.of_file(load_kernel_file(EXAMPLES / f"{name}.py")), sizes=SMALL_SIZES[name])
    assert device_warnings(nki.kernels(job.module())) == []


def test_compiling_gives_one_warning_for_a_line_in_a_loop():
    result = gpsimd_compiler.compile(scaled_words, {"x": spec(8, 4)}, offload="never", verify=False)
    (warning,) = result.warnings
    assert f"test_hazards.py:{scaled_words.__code__.co_firstlineno + 3}: tensor_scalar" in warning
    assert "[rounded-integer]\n  fix: " in warning


def test_a_new_line_after_a_long_loop_is_still_checked(monkeypatch):
    monkeypatch.setattr("gpsimd_compiler.passes.hazards.integer_flow._ALWAYS_CHECKED", 4)

    def kernel(x):
        for _ in range(8):
            loaded(x)
        return scaled_words(x)

    assert kinds(kernel, x=spec(8, 4)) == ["rounded-integer"]


def test_a_line_that_starts_at_many_wrong_partitions_is_named_once():
    def kernel(x):
        rows = loaded(x)
        for row in range(8):
            nisa.memset(rows[row : row + 1, :], 0)

    assert kinds(kernel, x=spec(8, 4)) == ["partition-start"]


@pytest.mark.parametrize(("clamps", "expected"), [(False, ["rounded-integer"]), (True, [])])
def test_a_clamped_result_is_taken_for_an_index(clamps, expected):
    def kernel(x):
        rows = loaded(x)
        nisa.tensor_scalar(rows, rows, nl.multiply, 48)
        if clamps:
            nisa.tensor_scalar(rows, rows, nl.minimum, 4095)
        return stored(rows)

    assert kinds(kernel, x=spec(8, 4)) == expected


@pytest.mark.parametrize(
    ("accumulate", "is_cleared", "expected"),
    [
        (lambda step: None, False, ["interleaved-accumulation"]),
        (lambda step: None, True, []),
        (lambda step: step > 0, False, ["interleaved-accumulation"]),
        (lambda step: True, False, ["undefined-read"]),
    ],
)
def test_slices_of_a_bank_taking_turns(accumulate, is_cleared, expected):
    def kernel(x):
        square, sums = loaded(x), tile(8, 2, 8, dtype="float32", buffer="psum")
        if is_cleared:
            nisa.memset(sums, 0.0)
        for step, half in np.ndindex(2, 2):
            nisa.nc_matmul(sums[:, half, :], square, square, accumulate=accumulate(step))
        nisa.tensor_copy(result := tile(8, 2, 8, dtype="float32"), sums)
        return stored(result)

    assert kinds(kernel, x=spec(8, 8, dtype="float32")) == expected


def test_cores_that_store_the_same_bytes_may_read_them():
    assert kinds(lambda x: stored(loaded(stored(loaded(x)))), cores=2, x=spec(8, 4)) == []


def random_float_kernel(rng):
    def part(whole, rows, columns):
        row, column = (int(rng.integers(4 - size + 1)) for size in (rows, columns))
        return whole[row : row + rows, column : column + columns]

    def kernel(x):
        tiles = [tile(4, 4, dtype="float32") for _ in range(6)]
        for each in tiles:
            rows, columns = rng.integers(3, 5, 2).tolist()
            nisa.dma_copy(part(each, rows, columns), x[:rows, :columns])
        for _ in range(6):
            dst, a, b = (tiles[i] for i in rng.permutation(6)[:3])
            rows, columns = rng.integers(1, 5, 2).tolist()
            left, right = part(a, rows, columns), part(b, rows, columns)
            match rng.integers(4):
                case 0:
                    nisa.tensor_tensor(part(dst, rows, columns), left, right, nl.add)
                case 1:
                    nisa.nc_transpose(part(dst, columns, rows), left)
                case 2:
                    nisa.tensor_reduce(part(dst, rows, 1), nl.add, left, axis=1)
                case _:
                    product = tile(columns, columns, dtype="float32", buffer="psum")
                    nisa.nc_matmul(product, left, right)
                    nisa.tensor_copy(part(dst, columns, columns), product)
        return stored(part(dst, 2, 3))

    return kernel


def test_undefined_reads_agree_with_the_interpreter():
    inputs, verdicts = {"x": np.ones((4, 4), np.float32)}, []
    for seed in range(60):
        (kernel,) = nki.kernels(trace(random_float_kernel(np.random.default_rng(seed)), inputs))
        (output,) = Interpreter(kernel).run(inputs).outputs
        verdicts.append(any(hazard.kind == "undefined-read" for hazard in hazards([kernel])))
        assert verdicts[-1] == (not output.defined.all()), seed
    assert 10 < sum(verdicts) < 50
