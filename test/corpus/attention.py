"""The attention kernels of nki-library."""

from dataclasses import replace
from functools import partial

import numpy as np

from corpus.case import BF16, call_torch, case, find, member, ours, their

CACHED = 96
"""The tokens before the new one, in `attention_block_tkg`."""

context = partial(
    case,
    "core.attention.attention_cte:attention_cte",
    their("core.attention.attention_cte_torch:attention_cte_torch_ref"),
    rtol=2e-2,
    atol=1e-5,
)


@context()
def attention_cte(draw):
    q, k, v = (draw.normal(draw.cores, 128, 128, scale=0.5) for _ in range(3))
    return dict(q=q, k=k, v=v, sliding_window=0, tp_q=False, tp_out=True)


@context(cores=(1,))
def attention_cte_with_prior(draw):
    normal = partial(draw.normal, scale=0.5)
    return dict(
        q=normal(1, 256, 64),
        k=normal(1, 64, 256),
        v=normal(1, 256, 64),
        k_prior=normal(1, 64, 512),
        v_prior=normal(1, 512, 64),
        prior_used_len=np.int32([300]),
        sink=draw.uniform(1, 1, dtype=np.float32),
        sliding_window=128,
    )


@context(cores=(1,))
def attention_cte_context_parallel(draw):
    k, v = draw.normal(1, 128, 256, scale=0.5), draw.normal(1, 256, 128)
    return attention_cte(draw) | dict(k=k, v=v, cp_offset=np.int32([[128]]), global_cp_deg=2)


@case(
    "core.attention.attention_bwd:attention_bwd",
    their("core.attention.attention_bwd_torch:attention_bwd_torch_ref"),
    rtol=2e-2,
    atol=1e-5,
)
def attention_bwd(draw):
    q, k, v, dy = (draw.normal(1, draw.cores, 128, 512) for _ in range(4))
    forward = find("core.attention.attention_bwd_torch:compute_o_lse")
    o, lse = call_torch(forward, dict(q=q, k=k, v=v))[:2]
    return dict(
        q_ref=q,
        k_ref=k,
        v_ref=v,
        o_ref=o.astype(BF16),
        dy_ref=dy,
        lse_ref=lse.astype(np.float32),
        use_causal_mask=True,
        mixed_precision=True,
    )


def _token_reference(arguments, cores):
    reference = their("core.attention.attention_tkg_torch:attention_tkg_torch_ref")
    return reference(arguments | dict(out=np.zeros_like(arguments["q"]), sbm=None), cores)[:1]


token = partial(case, ":attention_tkg", _token_reference, rtol=1e-2, atol=1e-5)


@token()
def attention_tkg(draw):
    config = find("core.attention.attention_tkg:AttnTKGConfig")(
        bs=1,
        q_head=2,
        s_active=1,
        curr_sprior=256,
        full_sprior=256,
        d_head=64,
        block_len=0,
        tp_k_prior=True,
        strided_mm1=True,
        qk_in_sb=True,
        out_in_sb=True,
    )
    return dict(
        q=draw.uniform(64, 2),
        k_active=draw.uniform(64, 1),
        v_active=draw.uniform(1, 1, 1, 64),
        k_prior=draw.uniform(1, 1, 256, 64),
        v_prior=draw.uniform(1, 1, 256, 64),
        mask=draw.integers(256, 1, 2, 1, below=2, dtype=np.uint8),
        cfg=config,
    )


@token(dense=False)
def attention_tkg_paged(draw):
    """With a table of blocks, and a mask that the kernel makes from positions."""
    flat = attention_tkg(draw)
    sizes = dict(curr_sprior=2048, full_sprior=2048, block_len=16)
    return flat | dict(
        cfg=replace(flat["cfg"], use_pos_id=True, strided_mm1=False, **sizes),
        k_prior=draw.normal(160, 16, 64, scale=0.5),
        v_prior=draw.normal(160, 16, 64),
        mask=np.ones((1, 1, 2, 1), np.uint8),
        rope_pos_ids=np.float32([[1500]]),
        active_blocks_table=draw.rng.permutation(160)[None, :128].astype(np.uint32),
    )


@ours
def _block_reference(X, W_qkv, bias_qkv, cos, sin, K_cache, V_cache, W_out, bias_out):
    """The library's own imports its tests, which are not installed with it."""

    def rotated(vector):
        turned = (vector[:32] + 1j * vector[32:]) * (cos + 1j * sin).ravel()
        return np.concatenate([turned.real, turned.imag])

    q, k, v = (X[0] @ W_qkv + bias_qkv).reshape(3, 64)
    keys, values = K_cache[0, 0].T.copy(), V_cache[0, 0].copy()
    keys[CACHED], values[CACHED] = rotated(k), v
    weights = np.exp(keys[: CACHED + 1] @ rotated(q) / np.sqrt(64))
    return weights / weights.sum() @ values[: CACHED + 1] @ W_out + bias_out, keys.T, values


@case(
    "experimental.transformer.attention_block_tkg:attention_block_tkg",
    _block_reference,
    rtol=1.5e-2,
    atol=1e-5,
)
def attention_block_tkg(draw):
    signed = partial(draw.uniform, low=-1)
    unused = (
        "weight_dequant_scale_qkv input_dequant_scale_qkv weight_dequant_scale_out "
        "input_dequant_scale_out rmsnorm_QK_pre_rope_W_Q rmsnorm_QK_pre_rope_W_K "
        "rmsnorm_QK_post_rope_W_Q rmsnorm_QK_post_rope_W_K rmsnorm_X_gamma "
        "active_blocks_table sink softmax_scale k_scale v_scale"
    )
    off = (
        "rmsnorm_X_enabled rmsnorm_QK_pre_rope_enabled rmsnorm_QK_post_rope_enabled "
        "transposed_out out_in_sb skip_attention"
    )
    return dict(
        dict.fromkeys(unused.split()) | dict.fromkeys(off.split(), False),
        X=signed(1, 1, 512),
        X_hidden_dim_actual=512,
        rmsnorm_X_eps=1e-3,
        rmsnorm_QK_pre_rope_eps=1e-3,
        rmsnorm_QK_post_rope_eps=1e-3,
        W_qkv=draw.normal(512, 192, scale=0.04),
        bias_qkv=draw.normal(1, 192, scale=0.05),
        quantization_type_qkv=member("QuantizationType", "NONE"),
        quantization_type_out=member("QuantizationType", "NONE"),
        cos=signed(32, 1, 1),
        sin=signed(32, 1, 1),
        rope_contiguous_layout=True,
        K_cache_transposed=True,
        K_cache=signed(1, 1, 64, 128),
        V_cache=signed(1, 1, 128, 64),
        attention_mask=np.isin(np.arange(128), [*range(CACHED), 127])
        .view(np.uint8)
        .reshape(-1, 1, 1, 1),
        update_cache=True,
        kv_cache_update_idx=np.uint32([[CACHED]]),
        W_out=draw.normal(64, 512, scale=0.5),
        bias_out=draw.normal(1, 512, scale=0.05),
    )
