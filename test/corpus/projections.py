"""The projections and MLPs of nki-library."""

from functools import partial

import numpy as np

from corpus.case import FP8, case, find, member, ours, their

close = partial(case, rtol=2e-2, atol=1e-5)
UNPARSABLE = "`mlp.py` has a syntax error"


def rms_norm(x):
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-6)


def silu(x):
    return x / (1 + np.exp(-x))


def _qkv(tokens, draw):
    return dict(
        input=draw.normal(1, tokens, 512),
        fused_qkv_weights=draw.normal(512, 512),
        fused_norm_type=member("NormType", "RMS_NORM"),
        gamma_norm_weights=draw.normal(1, 512),
        d_head=128,
        num_q_heads=2,
        num_kv_heads=1,
    )


@ours
def _qkv_reference(input, fused_qkv_weights, gamma_norm_weights):
    return (rms_norm(input) * gamma_norm_weights) @ fused_qkv_weights


close("core.qkv.qkv:qkv", _qkv_reference, name="qkv_tkg")(partial(_qkv, 4))
close("core.qkv.qkv:qkv", _qkv_reference, name="qkv_cte")(partial(_qkv, 256))

_CTE = "core.output_projection.output_projection_cte.output_projection_cte"
projection = partial(
    case, f"{_CTE}:output_projection_cte", their(f"{_CTE}_torch:output_projection_cte_torch_ref")
)


@projection(rtol=2e-2, atol=1e-5)
def output_projection_cte(draw):
    return dict(attention=draw.uniform(1, 1, 128, 192), weight=draw.uniform(128, 1024))


@projection(cores=(1,), rtol=3.6e-2, atol=1e-5)
def output_projection_cte_fp8(draw):
    return dict(
        attention=draw.uniform(1, 2, 128, 192),
        weight=draw.uniform(256, 1024, dtype=FP8, low=-240, high=240),
        quantization_type=member("QuantizationType", "STATIC"),
        input_scales=np.full((128, 1), 0.003, np.float32),
        weight_scales=np.full((128, 1), 0.0017, np.float32),
    )


@close(
    "core.output_projection.output_projection_tkg:output_projection_tkg",
    their("core.output_projection.output_projection_tkg_torch:output_projection_tkg_torch_ref"),
)
def output_projection_tkg(draw):
    return dict(
        attention=draw.normal(32, 4, 8, 4),
        weight=draw.normal(256, 512),
        bias=draw.normal(1, 512),
        TRANSPOSE_OUT=draw.cores == 2,  # the reference transposes for two cores
    )


def _dequantized(rows):
    """The last four bytes of a row are its scale."""
    return [rows[..., :-4].astype(np.float32) * rows[..., -4:].copy().view(np.float32)]


@case(
    "core.rmsnorm.rmsnorm_quant:rmsnorm_quant_kernel",
    ours(lambda hidden, ln_w: rms_norm(hidden) * ln_w),
    compared=_dequantized,
    rtol=2**-4,  # half a step of float8, since the reference is not rounded to it
)
def rmsnorm_quant(draw):
    options = find("core.rmsnorm.rmsnorm_quant:RmsNormQuantKernelArgs")()
    return dict(hidden=draw.normal(1, 8, 1024), ln_w=draw.normal(1, 1024), kargs=options)


def _mlp(tokens, draw):
    return dict(
        hidden_tensor=draw.normal(1, tokens, 1024),
        gate_proj_weights_tensor=draw.normal(1024, 256, scale=0.03),
        up_proj_weights_tensor=draw.normal(1024, 256, scale=0.03),
        down_proj_weights_tensor=draw.normal(256, 1024, scale=0.03),
        normalization_weights_tensor=draw.normal(1, 1024),
        normalization_type=member("NormType", "RMS_NORM"),
    )


@ours
def _mlp_reference(
    hidden_tensor,
    gate_proj_weights_tensor,
    up_proj_weights_tensor,
    down_proj_weights_tensor,
    normalization_weights_tensor,
):
    x = rms_norm(hidden_tensor) * normalization_weights_tensor
    inner = silu(x @ gate_proj_weights_tensor) * (x @ up_proj_weights_tensor)
    return inner @ down_proj_weights_tensor


close(":mlp_tkg", _mlp_reference, name="mlp_tkg")(partial(_mlp, 4))
close(":mlp_cte", _mlp_reference, name="mlp_cte")(partial(_mlp, 256))
close("core.mlp.mlp:mlp", _mlp_reference, name="mlp", cores=(1,), broken=UNPARSABLE)(
    partial(_mlp, 4)
)


@case(
    "experimental.transformer.transformer_tkg:transformer_tkg",
    None,
    cores=(2,),
    broken=UNPARSABLE,
)
def transformer_tkg(draw):
    def by_layer(*shape):
        return [draw.normal(*shape, scale=0.03)]

    return dict(
        X=draw.normal(1, 1, 1024),
        W_qkvs=by_layer(1024, 512),
        W_outs=by_layer(256, 1024),
        W_gates=by_layer(1024, 256),
        W_ups=by_layer(1024, 256),
        W_downs=by_layer(256, 1024),
        W_gamma_qkvs=by_layer(1, 1024),
        W_gamma_mlps=by_layer(1, 1024),
        K_caches=by_layer(1, 1, 128, 256),
        V_caches=by_layer(1, 1, 256, 128),
        RoPE_cos=draw.uniform(64, 1, 1),
        RoPE_sin=draw.uniform(64, 1, 1),
        mask_cache=np.ones((256, 1, 2, 1), np.uint8),
        mask_active=np.ones((1, 1, 2, 1), np.uint8),
        position_ids=np.uint32([[255]]),
        num_layers=1,
        replica_groups=[[0, 1]],
    )
