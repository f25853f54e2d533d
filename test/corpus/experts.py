"""The mixture-of-experts kernels of nki-library."""

from functools import partial

import numpy as np

from corpus.case import BF16, case, find, member, ours, their, wide
from corpus.projections import silu
from gpsimd_compiler.dtypes import DType

close = partial(case, rtol=2e-2, atol=1e-5)


def _token_reference(arguments, cores):
    """The library's reference leaves the masking of affinities to its caller."""
    affinities = arguments["expert_affinities"]
    chosen = (arguments["expert_index"][..., None] == np.arange(affinities.shape[1])).any(1)
    reference = their("core.moe.moe_tkg.moe_tkg_torch:moe_tkg_torch_ref")
    return reference(arguments | dict(expert_affinities=affinities * chosen), cores)


token = partial(close, "core.moe.moe_tkg.moe_tkg:moe_tkg", _token_reference)


def _experts(draw, count):
    normal = partial(draw.normal, dtype=np.float16, scale=0.1)
    return dict(
        expert_gate_up_weights=normal(count, 512, 2, 128),
        expert_down_weights=normal(count, 128, 512),
        expert_gate_up_bias=normal(count, 2, 128),
        expert_down_bias=normal(count, 512),
        expert_affinities_scaling_mode=member("ExpertAffinityScaleMode", "POST_SCALE"),
        gate_clamp_upper_limit=7.0,
        up_clamp_upper_limit=8.0,
        up_clamp_lower_limit=-6.0,
    )


@token()
def moe_tkg_selective(draw):
    return _experts(draw, 4) | dict(
        hidden_input=draw.normal(4, 512, dtype=np.float16),
        expert_affinities=draw.uniform(4, 4, dtype=np.float32),
        expert_index=np.int32([draw.rng.permutation(4)[:2] for _ in range(4)]),
        is_all_expert=False,
        activation_fn=member("ActFnType", "Swish"),
    )


@token()
def moe_tkg_all_experts(draw):
    changes = dict(is_all_expert=True, rank_id=np.uint32([[0]]), mask_unselected_experts=True)
    return moe_tkg_selective(draw) | changes


block = partial(
    case,
    "core.moe_block.moe_block_tkg:moe_block_tkg",
    their("core.moe_block.moe_block_tkg_torch:moe_block_tkg_torch_ref"),
    cores=(2,),
    rtol=1e-2,
    atol=1e-5,
    dense=False,
)


@block()
def moe_block_tkg(draw):
    normal = partial(draw.normal, dtype=np.float16)
    return _experts(draw, 8) | dict(
        inp=normal(2, 1, 512),
        gamma=normal(1, 512),
        router_weights=normal(512, 8, scale=0.05),
        router_bias=normal(1, 8, scale=0.05),
        top_k=2,
        router_act_fn=member("RouterActFnType", "SOFTMAX"),
        router_pre_norm=False,
        hidden_act_fn=member("ActFnType", "Swish"),
        router_mm_dtype=DType.float16,
    )


@block()
def moe_block_tkg_all_experts(draw):
    return moe_block_tkg(draw) | dict(is_all_expert=True, rank_id=np.uint32([[0]]))


EXPERTS, TOKENS = 2, 256
"""Each token goes to every expert, so an expert has one block. Row `TOKENS` pads the blocks."""


def blocks(draw, hidden=512, inner=256, block_size=TOKENS):
    positions = np.arange(block_size, dtype=np.int32).clip(0, TOKENS)
    states, affinities = draw.normal(TOKENS + 1, hidden), draw.uniform(TOKENS + 1, EXPERTS)
    states[TOKENS] = affinities[TOKENS] = 0
    return dict(
        hidden_states=states,
        expert_affinities_masked=affinities.reshape(-1, 1),
        gate_up_proj_weight=draw.normal(EXPERTS, hidden, 2, inner, scale=0.05),
        down_proj_weight=draw.normal(EXPERTS, inner, hidden, scale=0.05),
        token_position_to_id=np.tile(positions, EXPERTS),
        block_to_expert=np.arange(EXPERTS, dtype=np.int32).reshape(-1, 1),
        block_size=block_size,
    )


def _scaled_blocks(draw, **sizes):
    mode = member("ExpertAffinityScaleMode", "POST_SCALE")
    return blocks(draw, **sizes) | dict(expert_affinities_scaling_mode=mode)


def _activations(hidden_states, gate_up_proj_weight, down_proj_weight):
    """By expert and token."""
    gate, up = (hidden_states @ gate_up_proj_weight[:, :, half] for half in (0, 1))
    return gate, up, (silu(gate) * up) @ down_proj_weight


@ours
def _mixture(hidden_states, expert_affinities_masked, gate_up_proj_weight, down_proj_weight):
    down = _activations(hidden_states, gate_up_proj_weight, down_proj_weight)[2]
    return np.einsum("te,eth->th", expert_affinities_masked.reshape(-1, EXPERTS), down)[:TOKENS]


def _real_tokens(output, *_checkpoints):
    return [output[:TOKENS] if output.ndim == 2 else output[:TOKENS, 0]]


blockwise = partial(close, reference=_mixture, compared=_real_tokens, cores=(2,))
_BY_INNER = "core.moe.moe_cte.bwmm_shard_on_I:blockwise_mm"
_BY_HIDDEN = "experimental.moe.forward.bwmm_shard_on_H:blockwise_mm"

for _name, _kernel in {
    "bwmm_shard_on_block": "core.moe.moe_cte.bwmm_shard_on_block:bwmm_shard_on_block",
    "bwmm_shard_on_i": f"{_BY_INNER}_baseline_shard_intermediate",
    "bwmm_shard_on_h": f"{_BY_HIDDEN}_baseline_shard_hidden",
}.items():
    blockwise(_kernel, name=_name)(_scaled_blocks)


@blockwise(f"{_BY_INNER}_shard_intermediate_dropping")
def bwmm_shard_on_i_dropping(draw):
    return _scaled_blocks(draw, block_size=1024)


@blockwise(f"{_BY_INNER}_baseline_shard_intermediate_hybrid")
def bwmm_shard_on_i_hybrid(draw):
    return _scaled_blocks(draw) | dict(conditions=np.int32([1, 1, 0]), num_static_block=1)


@blockwise(f"{_BY_INNER}_baseline_shard_intermediate")
def bwmm_shard_on_i_skipping(draw):
    """Padding is out of bounds, so that its DMAs are skipped."""
    padded = _scaled_blocks(draw, block_size=512)
    positions = padded["token_position_to_id"]
    return padded | dict(
        token_position_to_id=np.where(positions == TOKENS, -1, positions),
        skip_dma=find("core.moe.moe_cte.moe_cte_utils:SkipMode")(skip_token=True),
    )


@blockwise("core.moe.moe_cte.moe_cte:moe_cte")
def moe_cte(draw):
    implementation = find("core.moe.moe_cte.moe_cte:MoECTEImplementation").shard_on_i
    return blocks(draw) | dict(spec=find("core.moe.moe_cte.moe_cte:MoECTESpec")(implementation))


def _gradients(arguments, _cores):
    import torch

    given = wide(arguments)
    names = ("hidden_states", "expert_affinities_masked", "gate_up_proj_weight", "down_proj_weight")
    x, affinities, first, second = leaves = [
        torch.tensor(given[name], requires_grad=True) for name in names
    ]
    down = (torch.nn.functional.silu(x @ first[:, :, 0]) * (x @ first[:, :, 1])) @ second
    output = torch.einsum("te,eth->th", affinities.reshape(-1, EXPERTS), down)
    output.backward(torch.tensor(given["output_hidden_states_grad"]))
    return [leaf.grad.numpy() for leaf in leaves]


@close("experimental.moe.bwd.blockwise_mm_backward:blockwise_mm_bwd", _gradients, cores=(2,))
def blockwise_mm_bwd(draw):
    forward = blocks(draw)
    given = wide(forward)
    gate, up, down = _activations(
        given["hidden_states"][:TOKENS],
        given["gate_up_proj_weight"],
        given["down_proj_weight"],
    )
    gradient = draw.normal(*forward["hidden_states"].shape)
    gradient[TOKENS] = 0
    return forward | dict(
        gate_up_proj_act_checkpoint_T=np.stack([gate, up], 1).swapaxes(2, 3).astype(BF16, "C"),
        down_proj_act_checkpoint=down.astype(BF16),
        output_hidden_states_grad=gradient,
    )
