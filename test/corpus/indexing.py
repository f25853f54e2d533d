"""The kernels of nki-library that search, select, route or mask."""

from functools import partial

import numpy as np

from corpus.case import BF16, case, find, member, ours, their

irregular = partial(case, dense=False)


def _topk(vocabulary, k, draw):
    module = "core.topk.rotational_topk"
    shape = (draw.cores, vocabulary)
    config = find(f"{module}:create_topk_config")(
        inp_shape=shape, inp_dtype=np.float32, k=k, sorted=True, num_programs=draw.cores
    )
    config = find(f"{module}:create_rotational_topk_config")(inp_shape=shape, topk_config=config)
    return dict(
        inp=draw.normal(*shape, dtype=np.float32),
        config=find(f"{module}:prepare_rotational_constants")(config),
    )


topk = partial(
    irregular,
    "core.topk.rotational_topk:rotational_topk",
    their("core.topk.torch_ref:topk_torch_ref"),
)
topk(name="rotational_topk")(partial(_topk, 2048, 256))
topk(name="rotational_topk_finite_keys", assume=("finite-keys",))(partial(_topk, 2048, 256))
topk(name="rotational_topk_k8")(partial(_topk, 2048, 8))


nonzero = partial(
    irregular,
    "core.subkernels.find_nonzero_indices:find_nonzero_indices",
    their("core.subkernels.find_nonzero_indices_torch:find_nonzero_indices_torch_ref"),
    cores=(2,),
)


@nonzero()
def find_nonzero_indices(draw):
    mask = draw.integers(256, 16, below=8) == 0
    return dict(input_tensor=mask.astype(np.int32), chunk_size=256)


@nonzero()
def find_nonzero_indices_from_column(draw):
    return find_nonzero_indices(draw) | dict(col_start_id=np.int32([4]), n_cols=4)


@irregular(
    "core.subkernels.indexed_flatten:indexed_flatten",
    their("core.subkernels.indexed_flatten_torch:indexed_flatten_torch_ref"),
    cores=(2,),
)
def indexed_flatten(draw):
    return dict(
        input_tensor=draw.integers(2, 4096, below=1 << 20),
        f_len=128,
        output_len=9216,
        row_offsets=np.int32([0, 36]),
    )


def _nonzero_then_count(input_tensor):
    found = np.flatnonzero(input_tensor)
    return np.concatenate([found, np.full(input_tensor.size - found.size, -1), [found.size]])


@irregular(
    "experimental.benchmark.find_nonzero_indices_with_count:find_nonzero_indices_with_count",
    ours(_nonzero_then_count),
    cores=(1,),
)
def find_nonzero_indices_with_count(draw):
    return dict(input_tensor=draw.integers(1, 128, below=3))


@irregular(
    "experimental.collectives.topk_reduce:topk_reduce",
    their("experimental.collectives.topk_reduce_torch:topk_reduce_torch_ref"),
    rtol=5e-2,
    atol=5e-2,
)
def topk_reduce(draw):
    """Each row ends in the bits of its token's number."""
    rows = np.full((32, 258), -1, BF16)
    used = draw.rng.permutation(32)[:16]
    rows[used, :-2] = draw.normal(16, 256)
    rows[used, -2:] = (np.arange(16, dtype=np.int32) % 4)[:, None].view(BF16)
    return dict(input=rows, T=4, K=4)


@irregular(
    "core.max.cascaded_max:cascaded_max",
    their("core.max.cascaded_max_torch:cascaded_max_torch_ref"),
    rtol=1e-5,
    atol=1e-5,
)
def cascaded_max(draw):
    return dict(input_tensor=draw.normal(draw.cores, 1, 3168, dtype=np.float32))


router = partial(
    irregular,
    ":router_topk",
    their("core.router_topk.router_topk_torch:router_topk_torch_ref"),
    rtol=2e-2,
    atol=1e-5,
)


@router(cores=(2,))
def router_topk(draw):
    return dict(
        x=draw.normal(512, 4, dtype=np.float32, scale=0.1),
        w=draw.normal(512, 128, dtype=np.float32, scale=0.1),
        w_bias=draw.normal(1, 128, dtype=np.float32, scale=0.1),
        router_logits=np.zeros((4, 128), np.float32),
        expert_affinities=np.zeros((4, 128), np.float32),
        expert_index=np.zeros((4, 4), np.uint32),
        act_fn=member("RouterActFnType", "SOFTMAX"),
        k=4,
        x_hbm_layout=0,
        x_sb_layout=0,
        router_pre_norm=False,
        use_indirect_dma_scatter=False,
    )


@router()
def router_topk_scattering(draw):
    return router_topk(draw) | dict(use_indirect_dma_scatter=True)


def _mask_in_sbuf(arguments, cores):
    reference = their("core.attention.gen_mask_tkg_torch:gen_mask_tkg_torch_ref")
    return reference(arguments | dict(is_s_prior_sharded=False), cores)


@irregular(":gen_mask_tkg", _mask_in_sbuf, cores=(1,))
def gen_mask_tkg(draw):
    return dict(
        pos_ids=np.tile(draw.integers(1, 4, below=255, dtype=np.float32), (128, 1)),
        mask_out=np.zeros((128, 2, 4, 1, 1), np.float32),
        bs=4,
        q_head=1,
        s_active=1,
        s_prior_per_shard=256,
    )


mask_in_hbm = partial(
    irregular,
    "core.attention.gen_mask_tkg:gen_mask_tkg_hbm",
    their("core.attention.gen_mask_tkg_torch:gen_mask_tkg_hbm_torch_ref"),
)


@mask_in_hbm()
def gen_mask_tkg_hbm(draw):
    positions = draw.integers(1, 4, below=255, dtype=np.float32)
    return dict(pos_ids_hbm=positions, bs=4, q_head=1, s_active=1, s_prior=256)


@mask_in_hbm(cores=(1,))
def gen_mask_tkg_hbm_blocks(draw):
    positions = (draw.integers(4, 1, below=250) + np.arange(5)).astype(np.float32).reshape(1, 20)
    return dict(pos_ids_hbm=positions, bs=4, q_head=1, s_active=5, s_prior=256, block_len=16)
