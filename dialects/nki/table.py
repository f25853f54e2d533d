"""Every instruction. Op definitions, tracing and printing all follow from these rows."""

from __future__ import annotations

from collections.abc import Callable, Collection

from gpsimd_compiler.dialects.nki import shapes
from gpsimd_compiler.dialects.nki.arguments import Argument
from gpsimd_compiler.dialects.nki.signatures import (
    Arguments,
    Effect,
    Kind,
    Parameter,
    Required,
    Signature,
)
from gpsimd_compiler.dialects.nki.symbols import ACTIVATIONS, ALU_OPERATORS, ENUMS

_REQUIRED = Required.REQUIRED


def _read(name: str) -> Parameter:
    return Parameter(name, Kind.TENSOR)


def _write(name: str, default: Required | None = _REQUIRED) -> Parameter:
    return Parameter(name, Kind.TENSOR, Effect.WRITE, default)


def _update(name: str) -> Parameter:
    return Parameter(name, Kind.TENSOR, Effect.UPDATE)


def _scalar(name: str, default: Argument | Required = _REQUIRED) -> Parameter:
    """A number, or a tile with one for each partition."""
    return Parameter(name, Kind.TENSOR | Kind.NUMBER, default=default)


def _number(name: str, default: Argument | Required = _REQUIRED) -> Parameter:
    return Parameter(name, Kind.NUMBER, default=default)


def _literal(name: str, default: Argument | Required = _REQUIRED) -> Parameter:
    return Parameter(name, Kind.LITERAL, default=default)


def _numbers(name: str, default: Argument | Required = _REQUIRED) -> Parameter:
    return Parameter(name, Kind.NUMBERS, default=default)


def _flag(name: str, default: bool | None = False) -> Parameter:
    return Parameter(name, Kind.FLAG, default=default)


def _operator(
    name: str, default: Argument | Required = _REQUIRED, choices: Collection[str] = ALU_OPERATORS
) -> Parameter:
    return Parameter(name, Kind.OPERATOR, default=default, choices=choices)


def _enum(enum: str, default: str, name: str | None = None) -> Parameter:
    return Parameter(name or enum, Kind.ENUM, default=default, choices=ENUMS[enum], enum=enum)


def _row(
    name: str,
    check: Callable[[Arguments], None] | None,
    *parameters: Parameter,
    stateful: bool = False,
    communicates: bool = False,
) -> Signature:
    return Signature(name, (*parameters, _NAME), check, stateful, communicates=communicates)


def _collective(name: str, *parameters: Parameter) -> Signature:
    return Signature(name, (*parameters, _PRIORITY, _NAME), module=_COLLECTIVES, communicates=True)


def _rank_query(name: str, *parameters: Parameter) -> Signature:
    result = Parameter("result", Kind.REGISTER, Effect.WRITE)
    return Signature(name, (result, *parameters, _NAME), module=_COLLECTIVES, returns="result")


_COLLECTIVES = "nki.collectives"
_NAME = _literal("name", None)
_DST = _write("dst")
_ENGINE = _enum("engine", "unknown")
_OOB_MODE = _enum("oob_mode", "error")
_DGE_MODE = _enum("dge_mode", "unknown")
_PRIORITY = _numbers("priority", None)
_REVERSE0, _REVERSE1 = _flag("reverse0"), _flag("reverse1")
_ACTIVATION = _operator("op", choices=ACTIVATIONS)
_REDUCE_RES = _write("reduce_res", None)
_SRCS, _DSTS = Parameter("srcs", Kind.TENSORS), Parameter("dsts", Kind.TENSORS, Effect.WRITE)
_GROUP = Parameter("replica_group", Kind.REPLICA_GROUP)
_DIM = _number("collective_dim")
_COMBINER = _operator("op", choices=("add", "minimum", "maximum"))
_CHANNEL_DSTS = Parameter("dsts_by_channel", Kind.CHANNELS, Effect.WRITE)
_CHANNEL_IDS = _numbers("channel_ids", (0,))
_VARIABLE_LENGTH = (
    _SRCS,
    Parameter("dsts", Kind.TENSORS, Effect.UPDATE),
    _GROUP,
    _update("metadata_tensor"),
    _flag("recv_counts_known"),
    _flag("has_rdispls"),
)

# fmt: off
_ROWS = [
    # DMA
    _row("dma_copy", shapes.dma_copy, _DST, _read("src"), _PRIORITY, _OOB_MODE, _DGE_MODE, _ENGINE),
    _row("dma_transpose", shapes.dma_transpose, _DST, _read("src"), _numbers("axes", None),
         _PRIORITY, _DGE_MODE, _OOB_MODE),
    _row("dma_compute", shapes.dma_compute, _DST, _SRCS, _operator("reduce_op"),
         _numbers("scales", None), _flag("unique_indices", True), _OOB_MODE),
    # Element-wise
    _row("memset", shapes.memset, _DST, _number("value"), _ENGINE),
    _row("iota", shapes.iota, _DST, _numbers("pattern"), _number("offset", 0),
         _number("channel_multiplier", 0)),
    _row("tensor_copy", shapes.alike("dst", "src"), _DST, _read("src"), _ENGINE),
    _row("tensor_copy_predicated", shapes.alike("dst", "src", "predicate"), _update("dst"),
         _scalar("src"), _read("predicate"), _flag("reverse_pred")),
    _row("tensor_tensor", shapes.tensor_tensor, _DST, _read("data1"), _read("data2"),
         _operator("op"), _ENGINE),
    _row("tensor_scalar", shapes.tensor_scalar, _DST, _read("data"),
         Parameter("op0", Kind.OPERATOR, choices=ALU_OPERATORS, may_be_none=True),
         _scalar("operand0", None), _REVERSE0, _operator("op1", None), _scalar("operand1", None),
         _REVERSE1, _ENGINE),
    _row("scalar_tensor_tensor", shapes.alike("dst", "data", "operand1", per_row=["operand0"]),
         _DST, _read("data"), _operator("op0"), _scalar("operand0"), _operator("op1"),
         _read("operand1"), _REVERSE0, _REVERSE1),
    _row("activation", shapes.alike("dst", "data", per_row=["bias", "scale", "reduce_res"]), _DST,
         _ACTIVATION, _read("data"), _scalar("bias", None), _scalar("scale", 1.0),
         _operator("reduce_op", None), _REDUCE_RES, _enum("reduce_cmd", "idle")),
    _row("activate2",
         shapes.alike("dst", "data", per_row=["imm0", "imm1", "relu_param", "reduce_res"]), _DST,
         _ACTIVATION, _read("data"), _scalar("imm0"), _scalar("imm1"), _operator("op0"),
         _operator("op1"), _scalar("relu_param", 0.0), _REVERSE0, _REVERSE1,
         _operator("reduce_op", None), _REDUCE_RES, _enum("reduce_cmd", "idle")),
    _row("exponential",
         shapes.alike("dst", "src", per_row=["max_value", "reduce_res", "reduce_init"]), _DST,
         _read("src"), _scalar("max_value", 0.0), _REDUCE_RES, _enum("reduce_cmd", "idle"),
         _scalar("reduce_init", 0.0), stateful=True),
    _row("reciprocal", shapes.alike("dst", "data"), _DST, _read("data")),
    _row("affine_select", shapes.affine_select, _DST, _numbers("pattern"),
         _number("channel_multiplier"), _read("on_true_tile"), _number("on_false_value"),
         _operator("cmp_op", "equal"), _number("offset", 0)),
    # Reductions and scans
    _row("tensor_reduce", shapes.tensor_reduce, _DST, _operator("op"), _read("data"),
         _numbers("axis"), _flag("negate"), _flag("keepdims")),
    _row("tensor_partition_reduce", shapes.tensor_partition_reduce, _DST, _operator("op"),
         _read("data")),
    _row("activation_reduce", shapes.alike("dst", "data", per_row=["bias", "scale", "reduce_res"]),
         _DST, _ACTIVATION, _read("data"), _operator("reduce_op"), _write("reduce_res"),
         _scalar("bias", None), _scalar("scale", 1.0), stateful=True),
    _row("tensor_scalar_reduce", shapes.alike("dst", "data", per_row=["operand0", "reduce_res"]),
         _DST, _read("data"), _operator("op0"), _scalar("operand0"), _operator("reduce_op"),
         _REDUCE_RES, _REVERSE0, _enum("reduce_cmd", "reset_reduce"), _scalar("reduce_init", None),
         _flag("reduce_res_negate"), stateful=True),
    _row("range_select",
         shapes.alike("dst", "on_true_tile", per_row=["bound0", "bound1", "reduce_res"]), _DST,
         _read("on_true_tile"), _operator("comp_op0"), _operator("comp_op1"), _read("bound0"),
         _read("bound1"), _enum("reduce_cmd", "reset_reduce"), _REDUCE_RES,
         _operator("reduce_op", "maximum"), _number("range_start", 0),
         _number("on_false_value", -3.4028234663852886e38), stateful=True),
    _row("select_reduce", shapes.alike("dst", "predicate", "on_true", per_row=["reduce_res"]), _DST,
         _read("predicate"), _read("on_true"), _scalar("on_false"), _REDUCE_RES,
         _enum("reduce_cmd", "idle"), _operator("reduce_op", "maximum"),
         _flag("reverse_pred"), stateful=True),
    _row("tensor_scalar_cumulative", shapes.alike("dst", "src", per_row=["imm0", "imm1"]), _DST,
         _read("src"), _operator("op0"), _operator("op1"), _scalar("imm0"), _scalar("imm1", None),
         _enum("reduce_cmd", "reset_reduce"), stateful=True),
    _row("tensor_tensor_scan", shapes.alike("dst", "data0", "data1", per_row=["initial"]), _DST,
         _read("data0"), _read("data1"), _scalar("initial"), _operator("op0"), _operator("op1"),
         _REVERSE0, _REVERSE1),
    _row("bn_stats", shapes.bn_stats, _DST, _read("data")),
    _row("bn_aggr", shapes.bn_aggr, _DST, _read("data")),
    # Tensor Engine
    _row("nc_matmul", shapes.nc_matmul, _update("dst"), _read("stationary"), _read("moving"),
         _flag("is_stationary_onezero"), _flag("is_moving_onezero"),
         _flag("is_transpose"), _flag("accumulate", None),
         _numbers("tile_position", ()), _numbers("tile_size", ()),
         _enum("matmul_perf_mode", "none", name="perf_mode")),
    _row("nc_transpose", shapes.nc_transpose, _DST, _read("data"), _ENGINE),
    # Microscaling (MX). The scales fill only some partitions of their tile.
    _row("quantize_mx", None, _DST, _read("src"), _update("dst_scale")),
    _row("nc_matmul_mx", None, _update("dst"), _read("stationary"), _read("moving"),
         _read("stationary_scale"), _read("moving_scale"), _numbers("tile_position", None),
         _numbers("tile_size", None), _flag("accumulate", None)),
    # Search, sort and gather
    _row("max8", shapes.max8, _DST, _read("src")),
    _row("nc_find_index8", shapes.nc_find_index8, _DST, _read("data"), _read("vals")),
    _row("nc_match_replace8", shapes.nc_match_replace8, _DST, _read("data"), _read("vals"),
         _number("imm"), _write("dst_idx", None)),
    _row("nonzero_with_count", shapes.nonzero_with_count, _update("dst"), _read("src"),
         _number("index_offset", 0), _number("padding_val", -1)),
    _row("nc_n_gather", shapes.nc_n_gather, _DST, _read("data"), _read("indices")),
    _row("local_gather", None, _update("dst"), _read("src_buffer"), _read("index"),
         _number("num_elem_per_idx", 1), _number("num_valid_indices", None)),
    _row("topk", shapes.topk, _update("val_dst"), _update("idx_dst"), _read("src"), _number("n")),
    _row("nc_stream_shuffle", shapes.nc_stream_shuffle, _update("dst"), _read("src"),
         _numbers("shuffle_mask")),
    _row("sequence_bounds", None, _DST, _read("segment_ids")),
    # Random numbers
    _row("rng", None, _DST, _enum("engine", "vector"), stateful=True),
    _row("set_rng_seed", None, _read("src_seeds"), stateful=True),
    _row("rand2", shapes.alike("dst", per_row=["min", "max"]), _DST, _scalar("min"), _scalar("max"),
         stateful=True),
    _row("rand_set_state", None, _read("src_seeds"), _enum("engine", "gpsimd"), stateful=True),
    _row("rand_get_state", None, _DST, _enum("engine", "gpsimd"), stateful=True),
    _row("dropout", shapes.alike("dst", "data", per_row=["prob"]), _DST, _read("data"),
         _scalar("prob"), stateful=True),
    # Between the two cores of a launch
    _row("core_barrier", None, _update("data"), _numbers("cores"), _enum("engine", "gpsimd"),
         communicates=True),
    _row("sendrecv", shapes.alike("src", "dst"), _read("src"), _DST, _number("send_to_rank"),
         _number("recv_from_rank"), _number("pipe_id"), _enum("dma_engine", "dma"),
         communicates=True),
    # Between ranks
    _collective("all_reduce", _SRCS, _DSTS, _GROUP, _COMBINER),
    _collective("all_gather", _SRCS, _DSTS, _GROUP, _DIM),
    _collective("all_gather_v", *_VARIABLE_LENGTH),
    _collective("reduce_scatter", _SRCS, _DSTS, _GROUP, _DIM, _COMBINER),
    _collective("all_to_all", _SRCS, _DSTS, _GROUP, _DIM),
    _collective("all_to_all_v", *_VARIABLE_LENGTH),
    _collective("collective_permute", _SRCS, Parameter("dsts", Kind.TENSORS, Effect.UPDATE),
                _numbers("source_target_pairs")),
    _collective("collective_permute_implicit", Parameter("srcs_by_channel", Kind.CHANNELS),
                _CHANNEL_DSTS, _GROUP, _CHANNEL_IDS),
    _collective("collective_permute_implicit_reduce", Parameter("srcs0_by_channel", Kind.CHANNELS),
                Parameter("srcs1_by_channel", Kind.CHANNELS), _CHANNEL_DSTS, _GROUP, _COMBINER,
                _CHANNEL_IDS),
    _rank_query("collective_permute_implicit_current_processing_rank_id", _number("iteration_id"),
                _GROUP, _number("channel_id", 0)),
    _rank_query("rank_id"),
    # Debugging
    Signature("device_print", (_literal("print_prefix"), _read("tensor"), _NAME), stateful=True,
              module="nki.language"),
    # Registers
    Signature("register_move", (Parameter("dst", Kind.REGISTER, Effect.WRITE),
                                Parameter("src", Kind.REGISTER | Kind.NUMBER))),
    Signature("register_load", (Parameter("dst", Kind.REGISTER, Effect.WRITE), _read("src")),
              shapes.one_element("src")),
    Signature("register_store", (_DST, Parameter("src", Kind.REGISTER)), shapes.one_element("dst")),
]
# fmt: on

INSTRUCTIONS: dict[str, Signature] = {row.name: row for row in _ROWS}
