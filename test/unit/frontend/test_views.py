"""Each view method picks the elements that NumPy does, and prints back to the same view."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.frontend import instructions, nisa, nl, round_trip, spec, tile, traced

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects.nki.views import pattern_offsets

SHAPE = (8, 4, 6)
NUMBERED = np.arange(8 * 4 * 6).reshape(SHAPE)


def reading(expression, buffer):
    """A kernel that copies a view of `t`, for which it may use `rows`, `one` and `register`."""

    def kernel(x):
        names = {"t": tile(*SHAPE, buffer=buffer), "rows": tile(5, 1), "one": tile(1, 1)}
        view = eval(expression, {"nl": nl, "np": np, "register": nisa.register_alloc(0), **names})
        nisa.dma_copy(tile(view.size, dtype=view.dtype, buffer="hbm"), view)

    return kernel


def view_of(expression, buffer="hbm"):
    return instructions(traced(reading(expression, buffer), x=spec(1)))[0].view("src")


ANYWHERE = {
    "t": "t",
    "t[2:5]": "t[2:5]",
    "t[:, 1:, -4:-1]": "t[:, 1:, -4:-1]",
    "t[:, :, 2:100]": "t[:, :, 2:]",
    "t[..., 1::2]": "t[..., 1::2]",
    "t[:, -1]": "t[:, -1]",
    "t[1:3, ..., np.int64(2)]": "t[1:3, ..., 2]",
    "t[nl.ds(2, 3), nl.ds(1, 2)]": "t[2:5, 1:3]",
    "t.slice(2, 1, 6, 2)": "t[:, :, 1:6:2]",
    "t.select(1, 2)": "t[:, 2]",
    "t.permute((0, 2, 1))": "t.transpose(0, 2, 1)",
    "t[:, 1:2].broadcast(1, 3)": "t[:, 1:2].repeat(3, 1)",
    "t.expand_dim(2)": "t[:, :, None]",
    "t.expand_dim(3)": "t[..., None]",
    "t[:, 1:2].squeeze_dim(1)": "t[:, 1]",
    "t.reshape((8, 24))[:, 3:9]": "t.reshape(8, 24)[:, 3:9]",
    "t[:, :, 0:4].reshape((8, 2, 2, 2, 2))": "t[:, :, 0:4].reshape(8, 2, 2, 2, 2)",
    "t[:, :, ::2].reshape((8, 12))": "t[:, :, ::2].reshape(8, 12)",
    "t.reshape_dim(2, (2, -1))": "t.reshape(8, 4, 2, 3)",
    "t[:, 1:3].flatten_dims(1, 2)": "t[:, 1:3].reshape(8, 12)",
    "t.rearrange(('p', 'a', ('b', 'c')), ('p', 'c', ('a', 'b')), {'b': 2})": (
        "t.reshape(8, 4, 2, 3).transpose(0, 3, 1, 2).reshape(8, 3, 8)"
    ),
    "t.ap([[24, 8], [-1, 6]], offset=5)": "t[:, 0, ::-1]",
    "t[2:, 1:].ap([[24, 2], [1, 3]], offset=-1)": "t.reshape(8, 24)[2:4, 5:8]",
}
IN_HBM = {
    "t[3]": "t[3]",
    "t[3, 2, 1]": "t[3, 2, 1:2]",
    "t[::3]": "t[::3]",
    "t.reshape((192,))[5:9]": "t.ravel()[5:9]",
    "t.permute((2, 0, 1))": "t.transpose(2, 0, 1)",
    "t.ap([[0, 3], [1, 6]])": "t[0, 0:1].repeat(3, 0)",
}
ON_CHIP = {"t[3]": "t[3:4]", "t[3, 2, 1]": "t[3:4, 2, 1:2]", "t[:, 2, 1]": "t[:, 2, 1:2]"}


@pytest.mark.parametrize(
    ("buffer", "ours", "numpys"),
    [("hbm", *case) for case in (ANYWHERE | IN_HBM).items()]
    + [("sbuf", *case) for case in (ANYWHERE | ON_CHIP).items()],
)
def test_static_view(buffer, ours, numpys):
    view, expected = view_of(ours, buffer), eval(numpys, {"t": NUMBERED})
    assert view.shape == expected.shape
    assert pattern_offsets(view.pattern, view.offset).tolist() == expected.ravel().tolist()
    round_trip(reading(ours, buffer), x=spec(1))


@pytest.mark.parametrize("buffer", ["hbm", "sbuf"])
@pytest.mark.parametrize(
    ("expression", "offset", "pattern"),
    [
        ("t[1:3, 1].view(nl.uint8)", 120, ((96, 2), (1, 24))),
        ("t.view(nl.int16)[:, 0, 2:6].view(np.float32)", 1, ((24, 8), (1, 2))),
        ("t[1:].ap([[48, 2], [1, 3]], offset=1, dtype=nl.bfloat16)", 49, ((48, 2), (1, 3))),
    ],
)
def test_another_dtype_counts_its_own_elements(buffer, expression, offset, pattern):
    view = view_of(expression, buffer)
    assert (view.offset, view.pattern) == (offset, pattern)
    round_trip(reading(expression, buffer), x=spec(1))


@pytest.mark.parametrize(
    ("buffer", "expression", "shape", "stride", "extent"),
    [
        ("hbm", "t.ap([[1, 5], [1, 2]], vector_offset=rows)", (5, 2), 96, 8),
        ("hbm", "t.reshape((48, 4)).ap([[4, 5], [1, 4]], vector_offset=rows)", (5, 4), 16, 48),
        ("hbm", "t[2:7].ap([[1, 5], [1, 2]], 1, vector_offset=rows)", (5, 2), 96, 5),
        ("hbm", "t.ap([[1, 5], [1, 2]], vector_offset=rows, dtype=nl.int8)", (5, 2), 96, 8),
        ("hbm", "t.vector_select(0, rows)[:, 1]", (5, 6), 96, 8),
        ("hbm", "t.select(0, one)", (4, 6), 96, 8),
        ("hbm", "t[::5].select(0, register)", (4, 6), 480, 2),
        ("hbm", "t.view(nl.int8).select(2, one)", (8, 4), 1, 24),
        ("hbm", "t[nl.ds(register, 3)]", (3, 4, 6), 96, 6),
        ("sbuf", "t.select(1, one)", (8, 6), 24, 4),
        ("sbuf", "t.reshape((8, 24))[:, ::5].select(1, one)", (8, 1), 20, 5),
        ("sbuf", "t.ap([[24, 8], [1, 2]], scalar_offset=register, indirect_dim=2)", (8, 2), 4, 6),
    ],
)
def test_run_time_index_steps_by_the_receiver(buffer, expression, shape, stride, extent):
    view = view_of(expression, buffer)
    assert (view.shape, view.index.stride, view.index.extent) == (shape, stride, extent)
    assert view.index.per_row == ("rows" in expression)
    source = round_trip(reading(expression, buffer), x=spec(1))
    assert source.count(".ap(") == 1


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("t[8]", "expected an index from 0 to 7, found 8"),
        ("t[:, 5:9]", "within 0:4 of dimension 1, found 5:9"),
        ("t[:, nl.ds(3, 2)]", "within 0:4 of dimension 1, found 3:5"),
        ("t[:, ::-1]", "forward slice"),
        ("t[::2]", "found the partition dimension"),
        ("t[0, 0, 0, 0]", "expected at most 3 subscripts, found 4"),
        ("t[1.0]", "expected an integer as an index, found 1.0"),
        ("t.reshape((8, 25))", "expected a shape of 192 elements"),
        ("t.reshape((16, 12))", "expected the first dimension to stay 8"),
        ("t[:, :, :4].reshape((8, 16))", "expected a layout that can take the shape"),
        ("t.permute((1, 0, 2))", "found the partition dimension"),
        ("t.permute((0, 1, 1))", "expected each of 3 dimensions once"),
        ("t.broadcast(1, 9)", "expected a dimension of size 1"),
        ("t.select(3, 0)", "expected a dimension from 0 to 2, found 3"),
        ("t[:, :, ::2].view(nl.int8)", "expected a contiguous last dimension"),
        ("t.view(nl.int8)[:, :, 1:5].view(nl.int32)", "expected an offset of whole int32"),
        ("t.ap([[24, 8], [1, 25]])", "within columns 0 to 23 of its tensor, found 0 to 24"),
        ("t.ap([24, 8])", "expected [stride, count] pairs"),
        ("t.ap([[24, 5]], scalar_offset=one, vector_offset=rows)", "found both"),
        ("t.select(1, one).select(1, one)", "found one with a run-time index"),
        ("t.select(1, rows)", "index tile of shape [1, 1], found int32[5, 1]"),
        ("t.vector_select(0, rows)", "expected a tensor in HBM"),
        ("t.rearrange(('p', 'a', 'b'), ('p', 'a', 'c'))", "the same distinct names"),
    ],
)
def test_illegal_view(expression, message):
    with pytest.raises(InputError) as caught:
        view_of(expression, "sbuf")
    assert message in caught.value.message


def test_queries():
    def kernel(x):
        part = tile(*SHAPE)[2:4, 1:3]
        assert (part.offset, part.strides, part.ndim, part.size) == (54, (24, 6, 1), 3, 24)
        assert part.get_pattern() == [[24, 2], [6, 2], [1, 6]]
        assert part.is_contiguous() and not part[:, :, :2].is_contiguous()
        assert x[1:].is_contiguous() and not x[:, 1:].is_contiguous()
        assert x.select(0, tile(1, 1)).is_indirect() and not x.is_indirect()
        assert nl.is_hbm(x.buffer) and nl.is_sbuf(part.buffer) and x.dtype == "int32"

    traced(kernel, x=spec(*SHAPE))


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    buffer=st.sampled_from(["hbm", "sbuf"]),
    dtype=st.sampled_from(["int8", "int16", "uint32", "int32"]),
    rows=st.integers(1, 3),
    free=st.lists(st.tuples(st.sampled_from([-1, 0, 1, 1, 2, 6]), st.integers(1, 3)), max_size=3),
    offset=st.integers(0, 60),
)
def test_any_pattern_prints_back(buffer, dtype, rows, free, offset):
    pattern = [[96 // np.dtype(dtype).itemsize, rows], *map(list, free)]
    expression = f"t.ap({pattern}, {offset}, dtype=nl.{dtype})"
    try:
        view_of(expression, buffer)
    except InputError:
        assume(False)
    round_trip(reading(expression, buffer), x=spec(1))
