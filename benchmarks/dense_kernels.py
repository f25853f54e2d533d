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


KINDS = {each.__name__: each for each in (matmul, projection, in_place, masked)}


@nki.jit
def kernel(x, kind, instructions):
    rows = WIDTH if kind == "matmul" else ROWS
    out = nl.ndarray((rows, x.shape[1]), dtype=nl.float32, buffer=nl.shared_hbm)
    KINDS[kind](x, out, instructions)
    return out


def make_inputs(rng, kind="matmul", instructions=1000):
    x = rng.uniform(-1, 1, (ROWS, -(-instructions // 400) * WIDEST)).astype(np.float32)
    return {"x": x, "kind": kind, "instructions": instructions}
