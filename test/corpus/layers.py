"""The small dense kernels of nki-library: scans, losses, rotations, norms and convolutions."""

from functools import partial

import numpy as np

from corpus.case import BF16, case, member, ours, their


@case(
    "experimental.dynamic_shapes.dynamic_elementwise_add:dynamic_elementwise_add",
    their(
        "experimental.dynamic_shapes.dynamic_elementwise_add_torch"
        ":dynamic_elementwise_add_torch_ref"
    ),
    cores=(1,),
    rtol=1e-2,
    atol=1e-3,
)
def dynamic_elementwise_add(draw):
    return dict(
        input_a=draw.normal(256, 512), input_b=draw.normal(256, 512), num_m_tiles=np.int32([[2]])
    )


@case(
    "core.cumsum.cumsum:cumsum",
    their("core.cumsum.cumsum_torch:cumsum_torch_ref"),
    rtol=1e-3,
    atol=1e-3,
)
def cumsum(draw):
    return dict(x=draw.normal(1, 256, dtype=np.float32))


def _loss(direction):
    reference = their(f"experimental.loss.cross_entropy_torch:cross_entropy_{direction}_torch_ref")

    def renamed(arguments, cores):
        targets = arguments["targets_hbm"].astype(np.int64)
        return reference(dict(logits=arguments["logits_hbm"], targets=targets), cores)

    kernel = f"experimental.loss.cross_entropy:cross_entropy_{direction}"
    return case(kernel, renamed, rtol=1e-2, atol=1e-2)


@_loss("forward")
def cross_entropy_forward(draw):
    return dict(
        logits_hbm=draw.normal(4, 1000),
        targets_hbm=draw.integers(4, below=1000),
        positions_per_batch=2,
        chunk_size=512,
    )


@_loss("backward")
def cross_entropy_backward(draw):
    forward = cross_entropy_forward(draw)
    sums = np.exp(forward["logits_hbm"].astype(np.float32)).sum(1)
    return forward | dict(lse_state_hbm=np.log(sums).astype(BF16))


rotation = partial(
    case,
    "core.embeddings.rope:RoPE",
    their("core.embeddings.rope_torch:rope_torch_ref"),
    rtol=2**-7,
    atol=1e-3,
)


@rotation()
def rope(draw):
    return dict(
        x_in=draw.normal(128, 2, 2, 64),
        cos=draw.uniform(64, 2, 64, low=-1),
        sin=draw.uniform(64, 2, 64, low=-1),
        lnc_shard=draw.cores > 1,
    )


@rotation(cores=(1,))
def rope_interleaved(draw):
    return rope(draw) | dict(contiguous_layout=False)


@case(
    "core.embeddings.rope_hf:rope_hf",
    their("core.embeddings.rope_hf_torch:rope_hf_torch_ref"),
    rtol=1e-6,
    atol=1e-6,
)
def rope_hf(draw):
    normal = partial(draw.normal, dtype=np.float32)
    q, k = normal(1, 2, 256, 128), normal(1, 1, 256, 128)
    angles = dict(cos=normal(1, 256, 128), sin=normal(1, 256, 128))
    return dict(q=q, k=k, q_out=np.zeros_like(q), k_out=np.zeros_like(k), **angles)


def _norm(name):
    def reference(arguments, cores):
        suffix = "_lnc1" if cores == 1 else ""
        return their(f"core.subkernels.{name}_torch:{name}_tkg_torch_ref{suffix}")(arguments, cores)

    return case(f"core.subkernels.{name}_tkg:{name}_tkg", reference, rtol=2e-2, atol=1e-5)


@_norm("rmsnorm")
def rmsnorm_tkg(draw):
    return dict(
        input=draw.normal(1, 1, 8192, dtype=np.float16),
        gamma=draw.normal(1, 8192, dtype=np.float16),
        output=np.zeros((128, 1, 64), np.float16),
    )


@_norm("layernorm")
def layernorm_tkg(draw):
    return rmsnorm_tkg(draw) | dict(beta=draw.normal(1, 8192, dtype=np.float16))


def _depthwise(img_ref, filter_ref):
    windows = np.lib.stride_tricks.sliding_window_view(img_ref, filter_ref.shape[-1], axis=-1)
    return np.einsum("nchwk,ck->nchw", windows, filter_ref[:, 0, 0])


@case(
    "experimental.conv.depthwise_conv1d:depthwise_conv1d_implicit_gemm",
    ours(_depthwise),
    rtol=1e-2,
    atol=1e-2,
)
def depthwise_conv1d(draw):
    return dict(
        img_ref=draw.normal(1, 16, 1, 512),
        filter_ref=draw.normal(16, 1, 1, 64),
        feature_group_count=16,
    )


@case(
    "experimental.conv.conv1d:conv1d",
    their("experimental.conv.conv1d_torch:conv1d_torch_ref"),
    rtol=1e-5,
    atol=1e-5,
)
def conv1d(draw):
    normal = partial(draw.normal, dtype=np.float32)
    return dict(
        x_in=normal(1, 16, 20),
        filters=normal(3, 16, 32),
        bias=normal(32),
        padding=(1, 1),
        activation_fn=member("ActFnType", "GELU"),
    )


@case(":fold_and_unfold", ours(lambda input_tensor: input_tensor), cores=(1,))
def fold_and_unfold(draw):
    return dict(input_tensor=draw.normal(4, 1001, dtype=np.float32), fold_factor=8)


@case(":tp_broadcast", ours(lambda source, column: np.tile(source[:, column], (32, 1))), cores=(1,))
def tp_broadcast(draw):
    return dict(source=draw.normal(64, 4, dtype=np.float32), column=2)


def _spliced(source, target, start):
    return np.concatenate([target[:start], source, target[start + len(source) :]])


@case(":cross_partition_copy", ours(_spliced), cores=(1,))
def cross_partition_copy(draw):
    return dict(source=draw.normal(40, 16), target=draw.normal(128, 16), start=20)
