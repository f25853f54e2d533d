"""Every instruction has NKI's signature, prints back and has a cost. Older spellings still work."""

from pathlib import Path

import numpy as np
import pytest
from support.frontend import instructions, nameless_text, nisa, nl, round_trip, spec, tile, traced
from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.parser import Parser

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.signatures import Kind, Required
from gpsimd_compiler.dialects.nki.symbols import ACTIVATIONS, ALU_OPERATORS, BITVEC_OPERATORS
from gpsimd_compiler.dialects.nki.table import INSTRUCTIONS
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.stand_in import MODULES
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.passes.analysis.instruction_costs import cost_of
from gpsimd_compiler.target import Timing

ncc = MODULES["nki.collectives"]
ROWS = {name: row for name, row in INSTRUCTIONS.items() if row.module != "nki.language"}


def declaration(row):
    def spelled(parameter):
        default = parameter.default
        if default is Required.REQUIRED or parameter.name == "operand0":
            return parameter.name
        if parameter.enum is not None:
            default = f"{parameter.enum}.{default}"
        return f"{parameter.name}={[0] if default == (0,) else default}"

    parameters = [spelled(each) for each in row.parameters if each.name in row.names]
    return f"{row.module}.{row.name}({', '.join(parameters)})"


def test_names_order_and_defaults_are_those_of_nki():
    expected = Path(__file__).with_name("nki_signatures.txt").read_text().splitlines()[1:]
    assert sorted(map(declaration, ROWS.values())) == sorted(expected)


@pytest.mark.parametrize(
    ("enum", "members"),
    [
        ("engine", "unknown tensor scalar gpsimd dma vector sync"),
        ("dge_mode", "unknown swdge hwdge none"),
        ("oob_mode", "error skip"),
        ("reduce_cmd", "idle reset reduce reset_reduce load_reduce"),
        ("dma_engine", "- dma gpsimd_dma"),
        ("nc_version", "- - gen2 gen3 gen4"),
    ],
)
def test_enums_have_the_numbers_of_nki(enum, members):
    expected = {name: number for number, name in enumerate(members.split()) if name != "-"}
    assert {member.name: member.value for member in getattr(nisa, enum)} == expected


COLUMNS = {"operand0", "bias", "scale", "reduce_res", "bound0", "bound1", "imm0", "imm1", "initial"}
COLUMNS |= {"relu_param", "max_value", "reduce_init", "min", "max", "prob"}
LITERALS = {
    "pattern": [[1, 8]],
    "axis": (1,),
    "shuffle_mask": list(range(32)),
    "axes": (1, 0),
    "scales": [1.0, 1.0],
    "tile_position": (0, 0),
    "tile_size": (32, 32),
    "priority": 2,
    "name": 'a "name"\n',
    "cores": (0, 1),
    "channel_ids": [0, 1],
    "source_target_pairs": [(0, 1), (1, 0)],
    "replica_group": ncc.ReplicaGroup([[0, 1], [2, 3]]),
}
SHAPES = {
    ("tensor_scalar", "operand1"): (8, 1),
    ("tensor_reduce", "dst"): (8, 1),
    ("tensor_partition_reduce", "dst"): (1, 8),
    ("nonzero_with_count", "dst"): (8, 9),
    ("bn_stats", "dst"): (8, 6),
    ("bn_aggr", "data"): (8, 6),
    ("bn_aggr", "dst"): (8, 2),
    ("register_load", "src"): (1, 1),
    ("register_store", "dst"): (1, 1),
}


def some_argument(instruction, parameter):
    """A valid argument that is not the default."""
    if Kind.REGISTER in parameter.kind:
        return nisa.register_alloc()
    if Kind.TENSOR in parameter.kind:
        shape = (8, 1) if parameter.name in COLUMNS else (8, 8)
        return tile(*SHAPES.get((instruction, parameter.name), shape), dtype="float32")
    if Kind.TENSORS in parameter.kind:
        return [tile(8, 8), tile(8, 8)]
    if Kind.CHANNELS in parameter.kind:
        return [[tile(8, 8)], [tile(8, 8)]]
    if parameter.choices:
        choice = max(set(parameter.choices) - {parameter.default})
        return getattr(nl if parameter.enum is None else getattr(nisa, parameter.enum), choice)
    if Kind.NUMBER in parameter.kind:
        return 9
    return LITERALS.get(parameter.name, not parameter.default)


def parsed(text):
    context = Context()
    for dialect in (Builtin, nki.NKI):
        context.load_dialect(dialect)
    return Parser(context, text).parse_module()


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize("with_optional", [False, True])
def test_instruction_round_trips_and_takes_time(name, with_optional):
    row = ROWS[name]
    wanted = row.names if with_optional else (*row.required, "operand0")
    parameters = [each for each in row.parameters if each.name in wanted]

    def kernel():
        function = getattr(MODULES[row.module], name)
        function(*(some_argument(name, parameter) for parameter in parameters))

    source = round_trip(kernel)
    assert all(f"{parameter.name}=" in source for parameter in parameters)
    module = trace(kernel, {})
    assert nameless_text(parsed(nameless_text(module))) == nameless_text(module)
    assert cost_of(instructions(module)[-1], Timing()).latency > 0


def test_every_operator_round_trips():
    def kernel():
        x = tile(2, 2)
        for name in sorted(ALU_OPERATORS):
            nisa.tensor_scalar(x, x, getattr(nl, name), 1 if name in BITVEC_OPERATORS else 1.5)
        nisa.tensor_scalar(x, x, None, None)
        for name in sorted(ACTIVATIONS):
            nisa.activation(x, getattr(nl, name), x)

    source = round_trip(kernel)
    assert all(f"op0=nl.{name}," in source for name in ALU_OPERATORS)
    assert "op0=None, operand0=None" in source
    assert all(f"op=nl.{name}," in source for name in ACTIVATIONS)


SIZES = {
    1: "int8 uint8 float8_e4m3 float8_e4m3fn float8_e5m2 float8_e8m0fnu",
    2: "int16 uint16 float16 bfloat16 float4_e2m1fn_x4",
    4: "int32 uint32 float32 tfloat32 float8_e4m3fn_x4 float8_e5m2_x4",
}


@pytest.mark.parametrize(("name", "size"), [(n, s) for s in SIZES for n in SIZES[s].split()])
def test_dtype_round_trips_and_serves_numpy(name, size):
    dtype = getattr(nl, name)
    assert (str(dtype), dtype.size, np.dtype(dtype).itemsize) == (name, size, size)
    assert DType.of(np.ones(2).astype(dtype).dtype) is dtype

    def kernel(x):
        nisa.dma_copy(nl.ndarray((2, 4), dtype), x)

    assert f"dtype=nl.{name}" in round_trip(kernel, x=spec(2, 4, dtype=name))


def test_a_rank_serves_as_an_index():
    def kernel(x):
        nisa.dma_copy(tile(1, 4), x.ap([[4, 1], [1, 4]], scalar_offset=ncc.rank_id()))

    source = round_trip(kernel, x=spec(2, 4))
    assert "= ncc.rank_id()" in source and "register_alloc" not in source


SKIP, HWDGE, PAIRS = nisa.oob_mode.skip, nisa.dge_mode.hwdge, [[1, 8]]
SPELLINGS = {
    "number": (
        lambda a, b: nisa.dma_copy(a, b, dge_mode=2),
        lambda a, b: nisa.dma_copy(a, b, dge_mode=HWDGE),
    ),
    "engine": (
        lambda a, b: nisa.tensor_copy(a, b, nisa.vector_engine),
        lambda a, b: nisa.tensor_copy(a, b, nisa.engine.vector),
    ),
    "no priority": (
        lambda a, b: (nisa.dma_copy(a, b, SKIP, HWDGE), nisa.dma_transpose(a, b, None, HWDGE)),
        lambda a, b: (
            nisa.dma_copy(a, b, oob_mode=SKIP, dge_mode=HWDGE),
            nisa.dma_transpose(a, b, dge_mode=HWDGE),
        ),
    ),
    "dst_rmw_op": (
        lambda a, b: (nisa.dma_copy(a, b, dst_rmw_op=nl.add), nisa.dma_copy(a, b, nl.add)),
        lambda a, b: [nisa.dma_compute(a, [b, a], nl.add) for _ in range(2)],
    ),
    "no dst_rmw_op": (
        lambda a, b: nisa.dma_copy(a, b, dst_rmw_op=None, unique_indices=True),
        lambda a, b: nisa.dma_copy(a, b),
    ),
    "scales first": (
        lambda a, b: nisa.dma_compute(a, [b], [1.0], nl.add),
        lambda a, b: nisa.dma_compute(a, [b], reduce_op=nl.add, scales=[1.0]),
    ),
    "offset third": (
        lambda a, b: nisa.affine_select(a, PAIRS, 5, 2, b, 0.0, nl.less),
        lambda a, b: nisa.affine_select(a, PAIRS, 2, b, 0.0, nl.less, 5),
    ),
    "imm": (
        lambda a, b: nisa.register_move(nisa.register_alloc(), imm=3),
        lambda a, b: nisa.register_move(nisa.register_alloc(), src=3),
    ),
    "register from a tile": (
        lambda a, b: nisa.register_alloc(a[0, 0]),
        lambda a, b: nisa.register_load(nisa.register_alloc(), a[0, 0]),
    ),
    "dynamic copies": (
        lambda a, b: (nisa.tensor_copy_dynamic_src(a, b), nisa.tensor_copy_dynamic_dst(b, a)),
        lambda a, b: (nisa.tensor_copy(a, b), nisa.tensor_copy(b, a)),
    ),
    "operators": (
        lambda a, b: [nisa.tensor_tensor(a, a, b, op) for op in (np.max, np.min, np.add)],
        lambda a, b: [nisa.tensor_tensor(a, a, b, op) for op in (nl.maximum, nl.minimum, nl.add)],
    ),
}


def text_of(body):
    def kernel():
        body(tile(8, 8), tile(8, 8))

    return nameless_text(trace(kernel, {}))


@pytest.mark.parametrize("name", SPELLINGS)
def test_older_spellings_mean_what_the_new_ones_do(name):
    older, newer = SPELLINGS[name]
    assert text_of(older) == text_of(newer)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda x: ncc.ReplicaGroup([0, 1]), "expected lists of ranks"),
        (lambda x: ncc.all_reduce([x], [x], [[0]], nl.multiply), "one of add, maximum, minimum"),
        (lambda x: ncc.all_gather(x, [x], [[0]], 0), "expected a list of tensors for 'srcs'"),
        (lambda x: ncc.collective_permute_implicit([x], [[x]], [[0]]), "a list of one tensor"),
        (lambda x: nisa.bn_stats(x, x), r"'dst' to have shape \[8, 6\]"),
        (lambda x: nisa.bn_aggr(x[:, :2], x), "triples"),
        (lambda x: nisa.topk(x, x, x, 129), "expected 'n' from 8 to 128, found 129"),
        (lambda x: nisa.sendrecv(x, x[:4], 0, 0, 0), r"'dst' to have shape \[8, 8\]"),
    ],
)
def test_wrong_arguments_are_explained(body, message):
    with pytest.raises(InputError, match=message):
        traced(lambda: body(tile(8, 8)))
