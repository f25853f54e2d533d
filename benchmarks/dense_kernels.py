"""Dense kernels of any length: `gpsimd compile FILE --set kind=matmul --set instructions=1000`."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

ROWS, WIDTH, WIDEST = 128, 64, 512


def tile(dtype=nl.float32, width=WIDTH):
    return nl.ndarray((ROWS, width), dtype=dtype, buffer=nl.sbuf)


def block(tensor, number, width=WIDTH):
    start = number % (tensor.shape[1] // width) * width
    return tensor[:, start : start + width]


def matmul(x, out, instructions):
    """Fresh tiles, accumulated in PSUM."""
    for column in range(instructions // 26):
        total = nl.ndarray((WIDTH, WIDTH), dtype=nl.float32, buffer=nl.psum)
        for depth in range(8):
            left, right = tile(), tile()
            nisa.dma_copy(dst=left, src=block(x, depth))
            nisa.dma_copy(dst=right, src=block(x, column + depth))
            nisa.nc_matmul(dst=total, stationary=left, moving=right)
        result = nl.ndarray((WIDTH, WIDTH), dtype=nl.float32, buffer=nl.sbuf)
        nisa.tensor_copy(dst=result, src=total)
        nisa.dma_copy(dst=block(out, column), src=result)


def projection(x, out, instructions):
    """Full-sized bfloat16 tiles, and an activation."""
    for column in range(instructions // 26):
        total = nl.ndarray((ROWS, WIDEST), dtype=nl.float32, buffer=nl.psum)
        for depth in range(8):
            left, right = tile(nl.bfloat16, ROWS), tile(nl.bfloat16, WIDEST)
            nisa.dma_copy(dst=left, src=block(x, depth, ROWS))
            nisa.dma_copy(dst=right, src=block(x, column + depth, WIDEST))
            nisa.nc_matmul(dst=total, stationary=left, moving=right)
        result = tile(width=WIDEST)
        nisa.activation(dst=result, op=nl.gelu, data=total)
        nisa.dma_copy(dst=block(out, column, WIDEST), src=result)


def elementwise(x, out, instructions):
    """Float chains with activations and a reduction."""
    for step in range(instructions // 8):
        a, b, c, d, e = tile(), tile(), tile(), tile(), tile()
        total, inverse = tile(width=1), tile(width=1)
        nisa.dma_copy(dst=a, src=block(x, step))
        nisa.tensor_scalar(dst=b, data=a, op0=nl.multiply, operand0=0.5, op1=nl.add, operand1=step)
        nisa.activation(dst=c, op=nl.sigmoid, data=b)
        nisa.tensor_tensor(dst=d, data1=c, data2=a, op=nl.maximum)
        nisa.tensor_reduce(dst=total, op=nl.add, data=d, axis=1)
        nisa.reciprocal(dst=inverse, data=total)
        nisa.tensor_scalar(dst=e, data=d, op0=nl.multiply, operand0=inverse)
        nisa.dma_copy(dst=block(out, step), src=e)


def in_place(x, out, instructions):
    """A few tiles, reused, and slices of one wide tile."""
    wide, total = tile(width=256 * WIDTH), tile()
    nisa.memset(dst=wide, value=0.0)
    nisa.memset(dst=total, value=0.0)
    for step in range(instructions // 5):
        here, there = block(wide, step), block(wide, 7 * step)
        nisa.dma_copy(dst=here, src=block(x, step))
        nisa.tensor_tensor(dst=here, data1=here, data2=there, op=nl.add)
        nisa.tensor_scalar(dst=total, data=total, op0=nl.multiply, operand0=0.5)
        nisa.tensor_tensor(dst=total, data1=total, data2=here, op=nl.add)
        nisa.dma_copy(dst=block(out, step), src=total)


def masked(x, out, instructions):
    """Index arithmetic between the float instructions."""
    for step in range(instructions // 10):
        index, low, keep = tile(nl.int32), tile(nl.int32), tile()
        a, b = tile(), tile()
        nisa.iota(dst=index, pattern=[[1, WIDTH]], offset=step, channel_multiplier=1)
        nisa.tensor_scalar(dst=low, data=index, op0=nl.bitwise_and, operand0=63)
        nisa.tensor_scalar(dst=keep, data=low, op0=nl.less, operand0=48)
        nisa.dma_copy(dst=a, src=block(x, step))
        nisa.tensor_tensor(dst=b, data1=a, data2=keep, op=nl.multiply)
        for function in (nl.exp, nl.tanh):
            nisa.activation(dst=b, op=function, data=b)
            nisa.tensor_tensor(dst=b, data1=b, data2=a, op=nl.add)
        nisa.dma_copy(dst=block(out, step), src=b)


def hand_placed(x, out, instructions):
    """Tiles at addresses that come round again."""
    for step in range(instructions // 4):
        a, b, c = [
            nl.ndarray((ROWS, WIDTH), nl.float32, nl.sbuf, address=(0, slot % 12 * WIDTH * 4))
            for slot in range(3 * step, 3 * step + 3)
        ]
        nisa.dma_copy(dst=a, src=block(x, step))
        nisa.activation(dst=b, op=nl.tanh, data=a)
        nisa.tensor_tensor(dst=c, data1=a, data2=b, op=nl.multiply)
        nisa.dma_copy(dst=block(out, step), src=c)


def gathered(x, out, instructions):
    """Rows gathered at computed indices, with the same tiles at every step."""
    index, mask, rows = tile(nl.int32, 1), tile(), tile()
    total = nl.ndarray((WIDTH, WIDTH), dtype=nl.float32, buffer=nl.psum)
    result = nl.ndarray((WIDTH, WIDTH), dtype=nl.float32, buffer=nl.sbuf)
    pattern = [[x.shape[1], ROWS], [1, WIDTH]]
    for step in range(instructions // 8):
        nisa.iota(dst=index, pattern=[[1, 1]], offset=step, channel_multiplier=3)
        nisa.tensor_scalar(dst=index, data=index, op0=nl.bitwise_and, operand0=ROWS - 1)
        nisa.dma_copy(dst=rows, src=x.ap(pattern, vector_offset=index, indirect_dim=0))
        nisa.tensor_scalar(dst=mask, data=rows, op0=nl.greater, operand0=0.0)
        nisa.tensor_tensor(dst=rows, data1=rows, data2=mask, op=nl.multiply)
        nisa.nc_matmul(dst=total, stationary=rows, moving=mask, accumulate=False)
        nisa.activation(dst=result, op=nl.tanh, data=total)
        nisa.dma_copy(dst=block(out, step), src=result)


KINDS = {
    each.__name__: each
    for each in (matmul, projection, elementwise, in_place, masked, hand_placed, gathered)
}


@nki.jit
def kernel(x, kind, instructions):
    rows = WIDTH if kind in ("matmul", "gathered") else ROWS
    out = nl.ndarray((rows, x.shape[1]), dtype=nl.float32, buffer=nl.shared_hbm)
    KINDS[kind](x, out, instructions)
    return out


def make_inputs(rng, kind="matmul", instructions=1000):
    x = rng.uniform(-1, 1, (ROWS, -(-instructions // 400) * WIDEST)).astype(np.float32)
    return {"x": x, "kind": kind, "instructions": instructions}
