"""PyTorch tensors and 64-bit arrays, wherever arguments come from."""

import importlib.util

import numpy as np
import pytest
from support.cli import MIXER, assert_refused, gpsimd, mixer
from support.frontend import write

import gpsimd_compiler as gc
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.conversion import as_argument

# Its reference is only right in 64 bits.
WIDE = """
    def make_inputs(rng, high=1000):
        return {"x": rng.integers(0, high, (128, 1)), "rounds": 20}
    def reference(x, rounds):
        for _ in range(rounds):
            x = x + ((x << 32) >> 39)
        return [x]
"""
COPY = """
    def kernel(x):
        out = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm)
        nisa.dma_copy(out, x)
        return out
"""
LOOKALIKE = """
    import ml_dtypes
    class Tensor:
        def __init__(self, array): self.array, self.dtype = array, f"torch.{array.dtype}"
        def detach(self): return self
        def cpu(self): return self
        def clone(self): return self
        def float(self): return Tensor(self.array.astype("float32"))
        def new_empty(self, size): return self.new_tensor(np.empty(size))
        def new_tensor(self, data): return Tensor(data.astype(self.array.dtype))
        def numpy(self):
            if not hasattr(np, self.array.dtype.name): raise TypeError("unsupported")
            return self.array
    def tensor(array, dtype): return Tensor(array.astype(dtype))
"""
TORCH = """
    import torch
    def tensor(array, dtype):
        value = torch.tensor(array).to(getattr(torch, dtype))
        return value.requires_grad_(value.is_floating_point())
"""
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")


def test_int64_from_make_inputs(tmp_path):
    source, out = write(tmp_path / "k.py", MIXER + WIDE), tmp_path / "out"
    assert gpsimd("compile", source, "-o", out, "--json").json["sites"]
    runs = [gc.simulate(out, seed=seed, on="interpreter") for seed in (0, 1)]
    assert all(run.matches_reference for run in runs)
    assert not np.array_equal(runs[0].outputs, runs[1].outputs)
    # Other tools call the folder's make_inputs without us.
    assert gc.load(out / "kernel.py").make_inputs(np.random.default_rng())["x"].dtype == np.int32
    refused = gpsimd("explain", source, "--set=high=4294967296")
    assert_refused(refused, "k.py:13", "int64 argument 'x'", "astype('uint32')")


def test_a_kept_source_gets_its_reference_64_bits(tmp_path):
    gc.compile(write(tmp_path / "k.py", MIXER + WIDE), offload="never").save(tmp_path / "out")
    given = {"x": np.full((128, 1), 999, np.int32), "rounds": 20}
    assert gc.simulate(tmp_path / "out", given).matches_reference


def test_a_later_seed_that_does_not_fit_is_refused(tmp_path):
    text = """
    values = iter([1, 2**31, 2**31])
    def make_inputs(rng): return {"x": np.array([[next(values)]])}
    """
    with pytest.raises(gc.InputError, match="found 2147483648"):
        gc.compile(write(tmp_path / "k.py", COPY + text))


def test_int64_from_files_and_python(tmp_path):
    source, out, x = mixer(tmp_path), tmp_path / "out", np.arange(128).reshape(128, 1)
    np.save(tmp_path / "x.npy", x.astype(">i8"))
    np.savez(tmp_path / "in.npz", x=x.astype(float), rounds=20)
    flag = f"--arg=x=@{tmp_path / 'x.npy'}"
    assert gpsimd("compile", source, "-o", out, flag, "--no-verify").status == 0
    for target in (source, out):
        flags = ["--inputs", tmp_path / "in.npz", "--on=interpreter", "--json"]
        assert gpsimd("run", target, *flags).json["matches_reference"]
    result = gc.simulate(gc.load(source).kernel, {"x": x, "rounds": 0}).outputs[0]
    assert result.dtype == np.int32 and np.array_equal(result, x)


@pytest.mark.parametrize("dtype", ["int64", "float32", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize(
    "library",
    [pytest.param(LOOKALIKE, id="own"), pytest.param(TORCH, marks=needs_torch, id="torch")],
)
def test_tensors(tmp_path, library, dtype):
    text = f"""
    def make_inputs(rng): return {{"x": tensor(rng.integers(-4, 4, (3, 2)), {dtype!r})}}
    def reference(x): return x.clone()
    """
    file = gc.load(write(tmp_path / "k.py", COPY + library + text))
    values = np.arange(6).reshape(3, 2)
    given = {"x": file.namespace["tensor"](values, dtype)}
    for result in (gc.compile(file), gc.compile(file, given), gc.compile(file.kernel, given)):
        run = result.simulate(given)
        assert run.matches_reference and run.outputs[0].dtype.name == dtype.replace("64", "32")
        assert run.outputs[0].tolist() == values.tolist()
        assert result.simulate(seed=4).matches_reference


def test_tensors_inside_an_argument(tmp_path):
    text = """
    RANGES = {"xs[1]": (0, 2**31)}
    def outer(xs): return kernel(xs[1])
    def make_inputs(rng): return {"xs": (1, np.array([[2**31 - 1]]))}
    def reference(xs): return [(xs[1] << 1) // 2]
    """
    source = write(tmp_path / "k.py", COPY + text)
    result = gc.compile(f"{source}:outer")
    assert result.plan["ranges"] == {"xs[1]": [0, 2**31]} and result.simulate().matches_reference


@pytest.mark.parametrize(
    ("values", "dtype", "like", "result"),
    [
        ([-(2**31), 2**31 - 1], "int64", None, "int32"),
        ([2**32 - 1], "uint64", None, "uint32"),
        ([2**32 - 1], "int64", DType.uint32, "uint32"),
        ([np.nan, -np.inf, -0.0, 2.0**-149], "float64", None, "float32"),
        ([0.5], "float64", DType.bfloat16, "bfloat16"),
        ([0, 2**31], "int64", None, None),
        ([0, -1], "int64", DType.uint32, None),
        ([0, 2**64 - 1], "uint64", DType.int32, None),
        ([0, 2**24 + 1], "int64", DType.float32, None),
        ([0, 0.1], "float64", None, None),
        ([0, 1e300], "float64", None, None),
        ([0, np.nan], "float64", DType.int32, None),
    ],
)
def test_only_exact_conversions(values, dtype, like, result):
    array = np.array(values, dtype)
    if result is None:
        with pytest.raises(gc.InputError, match=r"'x' to convert exactly .* at \[1\]"):
            as_argument("x", array, like)
        return
    narrow = as_argument("x", array, like)
    assert narrow.dtype.name == result and narrow.astype(dtype).tobytes() == array.tobytes()


def test_the_folder_converts_arrays_inside_other_arguments(tmp_path):
    text = """
    import collections, types
    Pair = collections.namedtuple("Pair", "rows scale")
    def kernel(held):
        x = held["a"][1].pair.rows
        nisa.dma_copy(out := nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm), x)
        return out
    def make_inputs(rng):
        pair = Pair(rng.integers(0, 99, (2, 4)), 2)
        return {"held": {"a": (0, types.SimpleNamespace(pair=pair))}}
    """
    gc.compile(write(tmp_path / "k.py", text)).save(out := tmp_path / "out")
    make_inputs = gc.load(out / "kernel.py").make_inputs
    first, second = (make_inputs(np.random.default_rng(n))["held"]["a"][1].pair for n in (0, 1))
    assert first.rows.dtype == np.int32 and not np.array_equal(first.rows, second.rows)
