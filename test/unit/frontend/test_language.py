"""The functions of `nki.language` give what NumPy gives, and print back."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from support.frontend import instructions, nisa, nl, round_trip, spec, tile, traced

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.frontend.stand_in import MODULES
from gpsimd_compiler.sim.interpreter import Interpreter

RNG = np.random.default_rng(0)
X, Y = (RNG.uniform(-3, 3, (40, 6)).astype(np.float32) for _ in range(2))
CUBE = RNG.uniform(-3, 3, (4, 3, 5)).astype(np.float32)
WORDS = RNG.integers(-(2**31), 2**31, (40, 35)).astype(np.int32)
PLACES = RNG.integers(0, 35, (40, 9)).astype(np.uint32)
jit = MODULES["nki"].jit


def stored(result):
    out = nl.ndarray(result.shape, result.dtype, nl.shared_hbm)
    nl.store(out, nl.copy(result) if result.buffer == nl.psum else result)
    return out


def evaluated(function, *arrays):
    def kernel(**tensors):
        return stored(function(*map(nl.load, tensors.values())))

    inputs = {f"x{number}": array for number, array in enumerate(arrays)}
    round_trip(kernel, **inputs)
    (result,) = Interpreter(traced(kernel, **inputs)).run(inputs).outputs
    assert result.defined.all(), result.why
    return result.values


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


CASES = {
    "sum": (lambda x: nl.sum(x, axis=[2]), [CUBE], CUBE.sum(2)),
    "sum of all": (lambda x: nl.sum(x, (1, 2)), [CUBE], CUBE.sum((1, 2))[:, None]),
    "max": (lambda x: nl.max(x, -1, keepdims=True), [CUBE], CUBE.max(2, keepdims=True)),
    "min": (lambda x: nl.min(x, 1), [X], X.min(1, keepdims=True)),
    "prod": (lambda x: nl.prod(x, 1), [X], X.prod(1, keepdims=True)),
    "mean": (lambda x: nl.mean(x, 2), [CUBE], CUBE.mean(2)),
    "var": (lambda x: nl.var(x, 2), [CUBE], CUBE.var(2, keepdims=True)),
    "all": (lambda x: nl.all(x, 1), [X * (X < 2.5)], (X < 2.5).all(1, keepdims=True)),
    "softmax": (nl.softmax, [CUBE], softmax(CUBE)),
    "rms_norm": (
        lambda x, w: nl.rms_norm(x, w, 1, 6, epsilon=0.5),
        [X, Y[:1]],
        X / np.sqrt((X * X).mean(1, keepdims=True) + 0.5) * Y[:1],
    ),
    "matmul": (nl.matmul, [X, Y[:6]], X @ Y[:6]),
    "matmul of a transpose": (lambda x, y: nl.matmul(x, y, True), [X, Y], X.T @ Y),
    "transpose": (nl.transpose, [X], X.T),
    "divide": (nl.divide, [X, Y], X / Y),
    "divide a number": (lambda x: nl.divide(2, x), [X], 2 / X),
    "mod": (lambda x: nl.mod(x, 2), [X], X % 2),
    "fmod": (nl.fmod, [X, Y[:, :1]], np.fmod(X, Y[:, :1])),
    "logical_not": (nl.logical_not, [X > 0], X <= 0),
    "add a row": (nl.add, [X[:1], Y], X[:1] + Y),
    "where with a number": (lambda c, x: nl.where(c, 7.0, x), [X > 0, Y], np.where(X > 0, 7, Y)),
    "expand_dims": (lambda x: nl.expand_dims(x, 1), [X], X[:, None]),
    **{
        name: (getattr(nl, name), [X * 3], getattr(np, name)(X * 3))
        for name in ("sin", "cos", "tan", "ceil", "floor", "trunc", "negative")
    },
}


@pytest.mark.parametrize("name", CASES)
def test_floats(name):
    function, arrays, expected = CASES[name]
    found = evaluated(function, *arrays)
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("function", "arrays", "expected"),
    [
        (nl.transpose, [WORDS], WORDS.T),
        (lambda x: nl.broadcast_to(x, (40, 35)), [WORDS[:1]], WORDS[[0] * 40]),
        (lambda x: nl.broadcast_to(x, (40, 3)), [WORDS[:1, :1]], np.full((40, 3), WORDS[0, 0])),
        (nl.gather_flattened, [WORDS, PLACES], np.take_along_axis(WORDS, PLACES, 1)),
        (
            nl.where,
            [(X > 0).astype(np.float32), WORDS[:, :6], WORDS[:, 6:12]],
            np.where(X > 0, WORDS[:, :6], WORDS[:, 6:12]),
        ),
        (lambda: nl.load_transpose2d(nl.shared_constant(WORDS)), [], WORDS.T),
        (lambda: nl.shared_identity_matrix(3), [], np.eye(3)),
        (lambda: nl.load(nl.full((2, 3, 4), 9, nl.int16, nl.hbm)), [], np.full((2, 3, 4), 9)),
    ],
)
def test_movement_keeps_every_bit(function, arrays, expected):
    np.testing.assert_array_equal(evaluated(function, *arrays), expected)


def test_what_cannot_be_evaluated_prints_back():
    def kernel():
        nl.random_seed(tile(1, 1, dtype="uint32"))
        nl.device_print('a "b"\n', nl.dropout(nl.rand((4, 4), nl.float32), 0.5))

    assert 'nl.device_print(print_prefix="a \\"b\\"\\n"' in round_trip(kernel)


def test_a_guess_is_printed_as_the_function_or_under_a_name():
    def kernel(x):
        return stored(nl.softmax(nl.floor(nl.load(x))))

    source = round_trip(kernel, x=X)
    assert "= nl.floor(" in source and "op=nl.floor" not in source
    assert source.count('name="stands_for_nl_softmax_') == 6


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: nl.sum(tile(4, 4), 0), "expected the last free dimensions"),
        (lambda: nl.sum(tile(4, 4, 4), 1), "expected the last free dimensions"),
        (lambda: nl.broadcast_to(tile(2, 4), (4, 4)), r"broadcasts to \(4, 4\), found \(2, 4\)"),
        (lambda: nl.add(tile(4, 2), tile(4, 3)), "expected shapes that broadcast"),
        (lambda: nl.transpose(tile(4, 4, 4)), "expected two dimensions"),
        (lambda: nl.gather_flattened(tile(4, 4), tile(4, 4), 1), "expected axis=0"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(InputError, match=message):
        traced(mistake)


def test_objects_need_no_decorator():
    class Base(nl.NKIObject):
        rows: int
        seen: list = field(default_factory=list)

    class Tiling(Base):
        columns: int = 4

        def __post_init__(self):
            self.seen.append(self.rows)

    assert vars(Tiling(2)) == {"rows": 2, "seen": [2], "columns": 4}
    assert Tiling(columns=5).rows is None
    assert Tiling(2) == Tiling(rows=2) != Tiling(3)


def test_a_dataclass_may_omit_fields_and_annotations():
    @dataclass(frozen=True)
    class Config(nl.NKIObject):
        rows: int
        columns: int
        bare = None

    config = Config(1, bare=3)
    assert (config.rows, config.columns, config.bare) == (1, None, 3)
    with pytest.raises(TypeError, match="other"):
        Config(1, other=3)


def test_an_argument_is_true_and_shared():
    def kernel(x):
        assert x and x.buffer == nl.shared_hbm and isinstance(x, nl.ndarray)
        return nl.empty_like(x)

    assert traced(kernel, x=spec(2, 2)).returned[0].buffer == nl.shared_hbm


def test_a_nested_kernel_writes_an_argument_in_place():
    @jit(mode="trace")
    def double(row):
        nl.store(row, nl.multiply(nl.load(row), 2))

    def kernel(x):
        jit(double)(x[1:2])
        double(x[0:2])

    inputs = {"x": np.ones((3, 2), np.float32)}
    written = Interpreter(traced(kernel, **inputs)).run(inputs).written
    assert written["x"].values.tolist() == [[2, 2], [4, 4], [1, 1]]


@pytest.mark.parametrize("buffer", ["sbuf", "psum"])
def test_tiles_at_one_address_alias(buffer):
    def overlaid(x):
        whole = nl.ndarray((40, 6), nl.float32, buffer, address=(0, 2048))
        part = nl.ndarray((8, 2), nl.float32, buffer, address=(32, 2052))
        nisa.tensor_copy(whole, x)
        nisa.memset(part, 0)
        return whole

    expected = X.copy()
    expected[32:, 1:3] = 0
    np.testing.assert_array_equal(evaluated(overlaid, X), expected)


def test_the_three_loops_agree():
    def counts():
        total, left = nl.zeros((1, 3), nl.int32), nl.full((1, 1), 3, nl.int32)

        def bump(column):
            nisa.tensor_scalar(total[:, column], total[:, column], nl.add, 1)

        def count_down(_):
            bump(2)
            nisa.tensor_scalar(left, left, nl.subtract, 1)
            nisa.register_load(register, left)
            return register

        nisa.register_load(register := nisa.register_alloc(), left)
        for _ in nl.dynamic_range(register):
            bump(0)
        nl.fori_loop(0, register, lambda _: bump(1))
        nl.while_loop(register, count_down)
        return total

    assert evaluated(counts).tolist() == [[3, 3, 3]]


def test_names_stay_text():
    label = 'é "a" \'b\' \\ {c}\n"""'

    def kernel(größe, nl):
        lambda_ = MODULES["nki.language"].ndarray((1, 1), "int32", name=label)
        nisa.memset(lambda_, 0, name=label)

    inputs = {"größe": spec(1, 1), "nl": label}
    round_trip(kernel, **inputs)
    assert instructions(traced(kernel, **inputs))[0].arguments["name"] == label
