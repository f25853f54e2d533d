import functools

import ml_dtypes
import numpy as np
import pytest
from support.frontend import instructions, nisa, nl, round_trip, spec, tile, traced, write

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.locations import call_stacks
from gpsimd_compiler.frontend.kernel_file import load_kernel_file
from gpsimd_compiler.frontend.stand_in import jit


def summary(function, **inputs):
    """Each instruction with those of its arguments that are not tensors."""
    return [
        (op.instruction, {k: v for k, v in op.given_arguments.items() if type(v) is not nki.View})
        for op in instructions(traced(function, **inputs))
    ]


def test_parameters_keep_their_order_and_defaults():
    def kernel(size, x, /, config, y, mode="fast", *, scale=(1, 2.5)):
        assert type(size) is int

    inputs = {"y": np.zeros(3, ml_dtypes.bfloat16), "x": np.zeros((2, 2), bool)}
    kernel = traced(kernel, config=object(), size=np.int64(4), **inputs)
    assert kernel.parameter_names == ["size", "x", "config", "y", "mode", "scale"]
    assert kernel.constants == {"size": 4, "config": "<opaque>", "mode": "fast", "scale": (1, 2.5)}
    assert [str(argument.type) for argument in kernel.tensors.values()] == [
        "!nki.tensor<uint8[2, 2], hbm>",
        "!nki.tensor<bfloat16[3], hbm>",
    ]


def test_arguments_in_every_spelling():
    def kernel(x):
        t = nl.ndarray([np.int32(4), 2], np.int32)
        nisa.dma_copy(t, x, None, nisa.oob_mode.skip, 3)
        nisa.tensor_scalar(t, t, np.add, np.float32(0.5), engine=nisa.vector_engine)
        nisa.iota(t, [[np.int64(1), 2]], offset=0, name="ramp")

    assert summary(kernel, x=spec(4, 2)) == [
        ("dma_copy", {"oob_mode": "skip", "dge_mode": "none"}),
        ("tensor_scalar", {"op0": "add", "operand0": 0.5, "engine": "vector"}),
        ("iota", {"pattern": ((1, 2),), "name": "ramp"}),
    ]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("nl.add(a, a)", ("tensor_tensor", {"op": "add"})),
        ("nl.multiply(a, 3)", ("tensor_scalar", {"op0": "multiply", "operand0": 3})),
        ("nl.less(a, column)", ("tensor_scalar", {"op0": "less"})),
        ("nl.add(column, column)", ("tensor_scalar", {"op0": "add"})),
        ("nl.less(column, a)", ("tensor_scalar", {"op0": "less", "reverse0": True})),
        ("nl.less(1, a)", ("tensor_scalar", {"op0": "less", "operand0": 1, "reverse0": True})),
        ("nl.invert(a)", ("tensor_scalar", {"op0": "bitwise_xor", "operand0": -1})),
        ("nl.exp(a, dtype=nl.float32)", ("activation", {"op": "exp"})),
        ("nl.reciprocal(column)", ("reciprocal", {})),
        ("nl.copy(a)", ("tensor_copy", {})),
        ("nl.load(x)", ("dma_copy", {})),
        ("nl.store(x, a)", ("dma_copy", {})),
        ("nl.zeros((4, 2), nl.int8)", ("memset", {"value": 0})),
        ("nl.ones((4, 2), nl.float32, nl.psum)", ("memset", {"value": 1})),
        ("nl.full((4, 2), 7, nl.int8)", ("memset", {"value": 7})),
        ("nl.zeros_like(x)", ("memset", {"value": 0})),
        ("a[:, 0:1] = column", ("tensor_copy", {})),
        ("x[...] = a", ("dma_copy", {})),
        ("a[...] = 5", ("memset", {"value": 5})),
    ],
)
def test_language_function_is_one_instruction(statement, expected):
    def kernel(x):
        exec(statement, {"nl": nl, "x": x, "a": tile(4, 2), "column": tile(4, 1, dtype="float32")})

    assert summary(kernel, x=spec(4, 2)) == [expected]


def test_compile_time_helpers():
    def kernel():
        assert list(nl.affine_range(3)) == [0, 1, 2]
        assert (
            list(nl.sequential_range(1, 6, 2)) == list(nl.static_range(1, 6, step=2)) == [1, 3, 5]
        )
        assert (nl.program_id(0), nl.num_programs(), nl.program_ndim()) == (0, 1, 0)
        assert (nl.tile_size.pmax, nl.tile_size.psum_fmax) == (128, 512)
        assert nisa.get_nc_version() >= nisa.nc_version.gen3
        assert np.zeros(1).astype(nl.bfloat16).itemsize == 2
        assert isinstance(nl.empty_like(tile(1, 1)), nl.ndarray | nl.NkiTensor)

    traced(kernel)


def test_allocations(tmp_path):
    np.save(tmp_path / "table.npy", np.array([[1, 2]], ">i4"))

    def kernel():
        nl.ndarray((4, 2), nl.int8, name="placed", address=(32, 64))
        nl.shared_constant(tmp_path / "table.npy")

    placed, constant, _ = traced(kernel).body.ops
    assert (placed.label.data, placed.placement) == ("placed", (32, 64))
    assert constant.array.tolist() == [[1, 2]]


def test_loops():
    def kernel(x):
        count = nisa.register_alloc(3)
        nl.fori_loop(0, count, lambda i: nisa.register_store(x, i), step=2)
        for i in nl.dynamic_range(count):
            nisa.register_move(count, i)
        nl.fori_loop(1, 2, lambda _: None)

        def body(_):
            more = nisa.register_alloc()
            nisa.register_load(more, x)
            return more

        nl.while_loop(count, body)

    loops = [op for op in traced(kernel, x=spec(1, 1)).body.ops if isinstance(op, nki.LoopOp)]
    assert [[op.name[4:] for op in loop.walk()] for loop in loops] == [
        ["fori_loop", "register_store"],
        ["fori_loop", "register_move"],
        ["fori_loop"],
        ["while_loop", "register_alloc", "register_load", "yield"],
    ]
    assert [loop.arguments["step"] for loop in loops[:3]] == [2, 1, 1]
    round_trip(kernel, x=spec(1, 1))


def test_tile_used_after_its_loop_is_allocated_before_it():
    def kernel(x):
        for _ in nl.dynamic_range(3):
            last = nl.load(x)
        nl.store(x, last)

    names = [op.name for op in traced(kernel, x=spec(1, 1)).body.ops]
    assert names == ["nki.alloc", "nki.fori_loop", "nki.dma_copy", "nki.return"]
    round_trip(kernel, x=spec(1, 1))


def test_nested_jit_and_decorators_are_inlined():
    def logged(function):
        return functools.wraps(function)(lambda *args: function(*args))

    inner = jit(mode="trace")(lambda x: nl.load(x))

    @jit
    @logged
    def kernel(x):
        inner[1](x)

    (copy,) = instructions(traced(kernel, x=spec(1, 1)))
    assert len(call_stacks(copy.location)[0]) == 2


def test_locations_and_names(tmp_path, monkeypatch):
    write(
        tmp_path / "a" / "lib" / "tiles.py",
        """
        def fetch(x):
            out = nl.load(x)
            return out
        """,
    )
    path = write(
        tmp_path / "a" / "main.py",
        """
        from lib.tiles import fetch
        def kernel(x):
            ids = fetch(x)
            [fetch(x) for _ in range(1)]
        """,
    )
    monkeypatch.chdir(tmp_path)
    first, second = instructions(traced(load_kernel_file(path).kernel, x=spec(1, 1)))
    assert [str(line) for line in call_stacks(first.location)[0]] == ["lib/tiles.py:3", "main.py:4"]
    assert [str(line) for line in call_stacks(second.location)[0]] == [
        "lib/tiles.py:3",
        "main.py:5",
    ]
    assert first.view("dst").tensor.name_hint == "ids"
