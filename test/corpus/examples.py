"""The tutorial kernels of the Neuron SDK."""

from functools import partial

import numpy as np

from corpus.case import case, ours

example = partial(case, cores=(1,))


def _matmul(rows, depth, columns, draw, **blocks):
    return dict(lhsT=draw.uniform(depth, rows), rhs=draw.uniform(depth, columns), **blocks)


for _name, _arguments in {
    "basic": partial(_matmul, 64, 128, 512),
    "tiled": partial(_matmul, 256, 256, 1024),
    "hoist_load": partial(_matmul, 256, 256, 1024),
    "block_free_dimension": partial(_matmul, 256, 256, 1024),
    "fully_optimized": partial(
        _matmul, 256, 512, 1024, TILES_IN_BLOCK_M=2, TILES_IN_BLOCK_N=1, TILES_IN_BLOCK_K=2
    ),
}.items():
    example(
        f"matrix_multiplication/matrix_multiplication_nki_kernels.py:nki_matmul_{_name}_",
        ours(lambda lhsT, rhs: lhsT.T @ rhs),
        name=f"matmul_{_name}",
        rtol=1e-2,
        atol=1e-4,
    )(_arguments)


@example(
    "average_pool2d/average_pool2d_nki_kernels.py:tensor_avgpool_kernel",
    ours(lambda in_tensor: in_tensor.reshape(2, 3, 2, 3, 2).mean((2, 4))),
    rtol=1e-2,
)
def average_pool(draw):
    return dict(in_tensor=draw.uniform(2, 6, 6), pool_size=2)


@example(
    "transpose2d/transpose2d_nki_kernels.py:tensor_transpose2D_kernel_",
    ours(lambda in_tensor, shape2D: in_tensor.reshape(-1, *shape2D).swapaxes(1, 2)),
)
def transpose2d(draw):
    return dict(in_tensor=draw.integers(5, 12, below=128, dtype=np.int8), shape2D=(3, 4))


@example(
    "tensor_addition/tensor_addition_nki_kernels.py:nki_tensor_add",
    ours(lambda a_input, b_input: a_input + b_input),
    rtol=1e-2,
    atol=1e-4,
)
def tensor_add(draw):
    return dict(a_input=draw.uniform(128, 512), b_input=draw.uniform(128, 512))


def _selective_scan(delta, u, A, B, C):
    state, result = np.zeros_like(A), np.empty_like(u)
    for t in range(u.shape[-1]):
        step = delta[0, :, t, None]
        state = np.exp(step * A) * state + step * u[0, :, t, None] * B[0, :, t]
        result[0, :, t] = state @ C[0, :, t]
    return result


def _mamba(draw):
    uniform = partial(draw.uniform, dtype=np.float32)
    return dict(
        delta=uniform(1, 256, 512),
        u=uniform(1, 256, 512),
        A=-uniform(256, 16),
        B=uniform(1, 16, 512),
        C=uniform(1, 16, 512),
    )


for _name in ("mamba_v1", "mamba_v2", "mamba_v3"):
    example(
        f"fused_mamba/mamba_nki_kernels.py:{_name}",
        ours(_selective_scan),
        name=_name,
        rtol=1e-2,
        atol=1e-2,
    )(_mamba)
