"""Kernels around those subroutines of nkilib that work on tiles in SBUF, or return nothing."""

import nki.isa as nisa
import nki.language as nl

from corpus.case import find


def loaded(tensor):
    tile = nl.ndarray(tensor.shape, tensor.dtype, nl.sbuf)
    nisa.dma_copy(dst=tile, src=tensor)
    return tile


def stored(tile):
    result = nl.ndarray(tile.shape, tile.dtype, nl.shared_hbm)
    nisa.dma_copy(dst=result, src=tile)
    return result


def router_topk(router_logits, expert_affinities, expert_index, **others):
    find("core.router_topk.router_topk:router_topk")(
        router_logits=router_logits,
        expert_affinities=expert_affinities,
        expert_index=expert_index,
        **others,
    )
    return router_logits, expert_index, expert_affinities


def gen_mask_tkg(pos_ids, mask_out, **sizes):
    mask = nl.ndarray(mask_out.shape, mask_out.dtype, nl.sbuf)
    generate = find("core.attention.gen_mask_tkg:gen_mask_tkg")
    generate(loaded(pos_ids), mask, is_s_prior_sharded=False, **sizes)
    return stored(mask)


def _allocator():
    return find("core.utils.allocator:SbufManager")(0, 200 * 1024)


def attention_tkg(q, k_active, **others):
    (allocator := _allocator()).open_scope()
    tiles = [allocator.alloc_stack(each.shape, each.dtype, nl.sbuf) for each in (q, k_active, q)]
    nisa.dma_copy(dst=tiles[0], src=q)
    nisa.dma_copy(dst=tiles[1], src=k_active)
    attend = find("core.attention.attention_tkg:attention_tkg")
    return stored(attend(q=tiles[0], k_active=tiles[1], out=tiles[2], sbm=allocator, **others)[0])


def _mlp(path, *allocator, hidden_tensor, **others):
    parameters = find("core.mlp.mlp_parameters:MLPParameters")(hidden_tensor, **others)
    result = nl.ndarray(hidden_tensor.shape, hidden_tensor.dtype, nl.shared_hbm)
    find(path)(parameters, result, None, *allocator)
    return result


def mlp_tkg(**arguments):
    tiling = dict(use_tkg_gate_up_proj_column_tiling=True, use_tkg_down_proj_column_tiling=True)
    return _mlp("core.mlp.mlp_tkg.mlp_tkg:mlp_tkg", _allocator(), **arguments, **tiling)


def mlp_cte(**arguments):
    return _mlp("core.mlp.mlp_cte.mlp_cte:mlp_cte", **arguments)


def rmsnorm_mx_quantize_tkg(input, gamma):
    tokens, columns = input.shape[0] * input.shape[1], input.shape[2] // 128
    tiles = [
        nl.ndarray((128, tokens, columns), input.dtype, nl.sbuf),
        nl.ndarray((128, columns // 4, tokens), nl.float8_e4m3fn_x4, nl.sbuf),
        nl.ndarray((128, columns // 4, tokens), nl.uint8, nl.sbuf),
    ]
    find("core.subkernels.rmsnorm_mx_quantize_tkg:rmsnorm_mx_quantize_tkg")(input, gamma, *tiles)
    return stored(tiles[1])


def moe_tkg_on_views(expert_gate_up_weights, expert_down_weights, **others):
    view = find("core.utils.tensor_view:TensorView")
    return find("core.moe.moe_tkg.moe_tkg:moe_tkg")(
        expert_gate_up_weights=view(expert_gate_up_weights),
        expert_down_weights=view(expert_down_weights),
        **others,
    )


def _projection(module, hidden, inner, tokens):
    return find(f"{module}:ProjConfig")(hidden, inner, tokens, nl.num_programs(0), nl.program_id(0))


def gate_up_projection_mx(hidden, hidden_scale, weight, weight_scale, bias):
    module = "core.mlp.mlp_tkg.gate_up_projection_mx_shard_H"
    operands = (loaded(hidden), loaded(hidden_scale), weight, weight_scale, loaded(bias))
    views = map(find("core.utils.tensor_view:TensorView"), operands)
    config = _projection(module, weight.shape[1] * 512, weight.shape[2], hidden.shape[2])
    return stored(find(f"{module}:gate_up_projection_mx_tp_shard_H")(*views, config))


def down_projection_mx(inner, weight, weight_scale, bias):
    module = "core.mlp.mlp_tkg.down_projection_mx_shard_H"
    config = _projection(module, weight.shape[2], weight.shape[1] * 512, inner.shape[2])
    project = find(f"{module}:down_projection_mx_shard_H")
    tile = project(loaded(inner), weight, weight_scale, loaded(bias), config)
    return stored(tile[: inner.shape[2]])


def fold_and_unfold(input_tensor, fold_factor):
    module = "core.max.cascaded_max_utils"
    folded = find(f"{module}:predicated_folded_load")(input_tensor, fold_factor)
    result = nl.ndarray(input_tensor.shape, input_tensor.dtype, nl.shared_hbm)
    find(f"{module}:unfolded_store")(folded, result, fold_factor)
    return result


def tp_broadcast(source, column):
    result = nl.ndarray((32, source.shape[0]), source.dtype, nl.sbuf)
    find("core.utils.tp_broadcast:tp_broadcast")(loaded(source), result, column)
    return stored(result)


def cross_partition_copy(source, target, start):
    copy = find("core.utils.cross_partition_copy:cross_partition_copy")
    copy(loaded(source), tile := loaded(target), 0, start, *source.shape)
    return stored(tile)
