"""The kernels of nki-library with MX types or collectives, which the interpreter cannot run."""

from functools import partial

import numpy as np

from corpus.case import BF16, case, member
from corpus.experts import EXPERTS, blocks
from gpsimd_compiler.dtypes import DType

compiled = partial(case, reference=None)


def _packed(draw, *shape, dtype="float4_e2m1fn_x4"):
    return draw.integers(*shape, below=1 << 6, dtype=DType(dtype).numpy).view(dtype)


def _scales(*shape):
    return np.full(shape, 120, np.uint8)


@compiled("experimental.mxfp_subkernels.mxfp_load_utils:mxfp_load_performance_wrapper")
def mxfp_load(draw):
    return dict(tensor=draw.normal(128, 1024))


@compiled(":rmsnorm_mx_quantize_tkg", cores=(2,))
def rmsnorm_mx_quantize_tkg(draw):
    normal = partial(draw.normal, dtype=np.float16)
    return dict(input=normal(32, 1, 512), gamma=normal(1, 512))


@compiled(":gate_up_projection_mx", cores=(2,))
def gate_up_projection_mx(draw):
    """The tiles are one core's half."""
    return dict(
        hidden=_packed(draw, 128, 1, 4, dtype="float8_e5m2_x4"),
        hidden_scale=_scales(128, 1, 4),
        weight=_packed(draw, 128, 2, 512),
        weight_scale=_scales(16, 2, 512),
        bias=draw.normal(128, 1, 4),
    )


@compiled(":down_projection_mx", cores=(2,))
def down_projection_mx(draw):
    return dict(
        inner=draw.normal(128, 1, 4, 4),
        weight=_packed(draw, 128, 1, 1024),
        weight_scale=_scales(16, 1, 1024),
        bias=draw.normal(1, 512),
    )


def _mx_experts(draw, count, tokens, affinity_type):
    return dict(
        hidden_input=draw.normal(tokens, 1024),
        expert_gate_up_weights=_packed(draw, count, 128, 2, 2, 1024),
        expert_gate_up_weights_scale=_scales(count, 16, 2, 2, 1024),
        expert_gate_up_bias=draw.normal(count, 128, 2, 2, 4),
        expert_down_weights=_packed(draw, count, 128, 2, 1024),
        expert_down_weights_scale=_scales(count, 16, 2, 1024),
        expert_down_bias=draw.normal(count, 1024),
        expert_affinities=draw.uniform(tokens, count, dtype=affinity_type),
        expert_index=np.tile(np.arange(count, dtype=np.int32), (tokens, 1)),
        expert_affinities_scaling_mode=member("ExpertAffinityScaleMode", "POST_SCALE"),
    )


@compiled(
    "core.moe.moe_tkg.moe_tkg:moe_tkg",
    name="moe_tkg_mx_plain_weights",
    cores=(2,),
    broken="takes a tensor for a `TensorView`",
)
@compiled(":moe_tkg_on_views", cores=(2,))
def moe_tkg_mx_selective(draw):
    return _mx_experts(draw, 2, 4, np.float32) | dict(is_all_expert=False)


@compiled(":moe_tkg_on_views", cores=(2,))
def moe_tkg_mx_all_experts(draw):
    return _mx_experts(draw, 1, 32, BF16) | dict(is_all_expert=True, rank_id=np.uint32([[0]]))


@compiled(":moe_tkg_on_views", cores=(2,), dense=False, broken="has `while` on a register")
def moe_tkg_mx_dynamic(draw):
    return moe_tkg_mx_all_experts(draw) | dict(is_all_expert_dynamic=True, block_size=16)


def _mx_blocks(draw):
    return blocks(draw, hidden=1024) | dict(
        gate_up_proj_weight=_packed(draw, EXPERTS, 128, 2, 2, 1024),
        gate_up_proj_scale=_scales(EXPERTS, 16, 2, 2, 1024),
        gate_and_up_proj_bias=draw.normal(EXPERTS, 128, 2, 2, 4),
        down_proj_weight=_packed(draw, EXPERTS, 128, 2, 1024),
        down_proj_scale=_scales(EXPERTS, 16, 2, 1024),
        down_proj_bias=draw.normal(EXPERTS, 1024),
        gate_clamp_upper_limit=7.0,
        up_clamp_upper_limit=8.0,
        up_clamp_lower_limit=-6.0,
        expert_affinities_scaling_mode=member("ExpertAffinityScaleMode", "POST_SCALE"),
    )


_BY_BLOCK = "core.moe.moe_cte.bwmm_shard_on_block_mx:bwmm_shard_on_block_mx"
_BY_INNER = "core.moe.moe_cte.bwmm_shard_on_I_mx:blockwise_mm_shard_intermediate_mx"
compiled(_BY_BLOCK, name="bwmm_shard_on_block_mx", cores=(2,))(_mx_blocks)
compiled(_BY_INNER, name="bwmm_shard_on_i_mx", cores=(2,))(_mx_blocks)


@compiled(f"{_BY_INNER}_hybrid", cores=(2,))
def bwmm_shard_on_i_mx_hybrid(draw):
    return _mx_blocks(draw) | dict(conditions=np.int32([1, 1, 0]), num_static_block=1)


@compiled("experimental.collectives.fg_allgather:fine_grained_allgather", cores=(2,))
def fine_grained_allgather(draw):
    return dict(lhs=draw.normal(512, 1024), tp_degree=4, num_groups=1)


@compiled("experimental.collectives.fgcc:allgather_compute_matmul", cores=(2,))
def allgather_compute_matmul(draw):
    return fine_grained_allgather(draw) | dict(rhs=draw.normal(1024, 512))


def _gathered(draw):
    from nki.collectives import ReplicaGroup

    return dict(inp=draw.normal(128, 512), replica_groups=ReplicaGroup([[0, 1, 2, 3]]), tp_degree=4)


for _name, _cores in (("allgather_sb2sb", (1,)), ("allgather_sb2sb_tiled", (1, 2))):
    _kernel = f"experimental.collectives.sb2sb_allgather:{_name}"
    compiled(_kernel, name=_name, cores=_cores)(_gathered)
