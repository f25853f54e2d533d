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
