"""Two meanings of a map's body that share nothing with the passes: in NumPy, and in z3."""

import operator
from pathlib import Path

import numpy as np
import z3
from xdsl.context import Context
from xdsl.dialects import arith, builtin
from xdsl.dialects.builtin import f32
from xdsl.parser import Parser

from gpsimd_compiler.dialects import gpsimd, irregular, nki

LIT = Path(__file__).parents[1] / "lit"

_RING = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shli": operator.lshift,
    "addf": operator.add,
    "subf": operator.sub,
    "mulf": operator.mul,
}


def parse(text):
    context = Context()
    for dialect in (builtin.Builtin, arith.Arith, nki.NKI, irregular.IRREGULAR, gpsimd.GPSIMD):
        context.load_dialect(dialect)
    module = Parser(context, text).parse_module()
    module.verify()
    return module


def map_of(inputs, body, outputs="int32[1]"):
    """The body is given without its yield, which is of `%r`."""
    type = "f32" if outputs.startswith("float") else "i32"
    text = f"irregular.map @f tiles [8] ({inputs}) -> ({outputs})"
    return irregular.maps(parse(f"{text} {{\n{body}\nirregular.yield %r : {type}\n}}"))[0]


def after(step, region):
    module = region.parent_op().clone()
    step.apply(Context(), module)
    module.verify()
    return irregular.maps(module)[0]


def names(region):
    return [op.name for op in region.block.ops]


def _relation(op):
    is_integer = isinstance(op, arith.CmpiOp)
    listed = arith.CMPI_COMPARISON_OPERATIONS if is_integer else arith.CMPF_COMPARISON_OPERATIONS
    name = listed[op.predicate.value.data]
    return name[0], getattr(operator, name[-2:])


def _walk(region, arguments, constant, apply):
    """The lanes of each output."""
    lanes = dict(zip(region.block.args, arguments, strict=True))

    def lane(value, position):
        return lanes[value][position if len(lanes[value]) > 1 else 0]

    for op in list(region.block.ops)[:-1]:
        result = op.results[0]
        if isinstance(op, irregular.TakeOp):
            lanes[result] = [lane(*pick) for pick in op.picks]
        elif not op.operands:
            listed = op.values if isinstance(op, irregular.ConstantOp) else [op.value.value.data]
            lanes[result] = [constant(value, result.type) for value in listed]
        else:
            count = max(len(lanes[v]) for v in op.operands)
            lanes[result] = [apply(op, *(lane(v, n) for v in op.operands)) for n in range(count)]
    outputs = zip(region.yielded, region.outputs, strict=True)
    return [lane(value, n) for value, port in outputs for n in range(port.lanes)]


def as_numpy(values, type):
    """Integers of any width are held as unsigned, in 64 bits."""
    if type == f32:
        return np.array(values, np.float32, ndmin=1)
    values = np.array(values % 2**64 if isinstance(values, int) else values, ndmin=1)
    return values.astype(np.uint64) & np.uint64(2**type.bitwidth - 1)


def numpy_op(op, *operands):
    with np.errstate(all="ignore"):
        return as_numpy(_numpy_op(op, *operands), op.results[0].type)


def _numpy_op(op, a, b=None, c=None):
    def signed(x):
        spare = 64 - op.operands[0].type.bitwidth
        return (x << np.uint64(spare)).view(np.int64) >> spare

    match name := op.name.split(".")[1]:
        case _ if name in _RING:
            return _RING[name](a, b)
        case "shrui":
            return a >> b
        case "shrsi":
            return signed(a) >> b.astype(np.int64)
        case "remui":
            return a % b
        case "mulhi":
            return a * b >> np.uint64(32)
        case "minsi" | "maxsi":
            return np.where((signed(a) < signed(b)) == (name == "minsi"), a, b)
        case "minui" | "maxui":
            return np.where((a < b) == (name == "minui"), a, b)
        case "minimumf" | "maximumf":
            is_less = (a < b) | ((a == b) & np.signbit(a))
            chosen = np.where(is_less == (name == "minimumf"), a, b)
            return np.where(np.isnan(a) | np.isnan(b), np.nan, chosen)
        case "cmpi" | "cmpf":
            sign, holds = _relation(op)
            return holds(signed(a), signed(b)) if sign == "s" else holds(a, b)
        case "select":
            return np.where(a != 0, b, c)
        case "extui" | "trunci" | "uitofp":
            return a
        case "sitofp":
            return signed(a)
        case "round":
            return np.clip(np.rint(a.astype(np.float64)), *op.dtype.limits).astype(np.int64)
        case "checked_index":
            return np.minimum(a, op.bound - 1)
        case "bitcast":
            return a.astype(np.uint32).view(np.float32) if a.dtype.kind == "u" else a.view("u4")
    raise NotImplementedError(op.name)


def evaluate(region, *inputs):
    """The bits of each output lane, for an array of values at each input of one lane."""
    arguments = [[as_numpy(v, arg.type)] for v, arg in zip(inputs, region.block.args, strict=True)]
    lanes = _walk(region, arguments, as_numpy, numpy_op)
    bits = (lane.view(np.uint32) if lane.dtype.kind == "f" else lane for lane in lanes)
    return np.array([np.broadcast_to(lane, len(inputs[0])) for lane in bits], np.uint64)


def _z3_constant(value, type):
    return z3.FPVal(value, z3.Float32()) if type == f32 else z3.BitVecVal(value, type.bitwidth)


def _z3_op(op, a, b=None, c=None):
    def widened(x):
        return z3.ZeroExt(1, x)

    match name := op.name.split(".")[1]:
        case _ if name in _RING:
            return _RING[name](a, b)
        case "shrui":
            return z3.LShR(a, b)
        case "shrsi":
            return a >> b
        case "minsi" | "maxsi":
            return z3.If((a < b) == (name == "minsi"), a, b)
        case "minui" | "maxui":
            return z3.If(z3.ULT(a, b) == (name == "minui"), a, b)
        case "minimumf" | "maximumf":
            is_less = z3.Or(a < b, z3.And(z3.fpEQ(a, b), z3.fpIsNegative(a)))
            return z3.If(is_less == (name == "minimumf"), a, b)
        case "cmpi" | "cmpf":
            sign, holds = _relation(op)
            if name == "cmpf":
                holds = {operator.eq: z3.fpEQ, operator.ne: z3.fpNEQ}.get(holds, holds)
            elif sign == "u":
                a, b = widened(a), widened(b)
            return z3.If(holds(a, b), z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))
        case "select":
            return z3.If(a == 1, b, c)
        case "extui":
            return z3.ZeroExt(op.result.type.bitwidth - a.size(), a)
        case "trunci":
            return z3.Extract(op.result.type.bitwidth - 1, 0, a)
        case "sitofp" | "uitofp":
            return z3.fpSignedToFP(z3.RNE(), a if name == "sitofp" else widened(a), z3.Float32())
        case "round":
            least, most = op.dtype.limits
            word = z3.Extract(31, 0, z3.fpToSBV(z3.RNE(), a, z3.BitVecSort(33)))
            return z3.If(a < float(least), least, z3.If(a >= float(most + 1), most, word))
        case "checked_index":
            return z3.If(z3.ULT(a, op.bound), a, op.bound - 1)
        case "bitcast":
            # z3 has only one NaN, so a value that is merely moved keeps its bits aside.
            if z3.is_bv(a):
                return z3.fpBVToFP(a, z3.Float32())
            is_moved = a.decl().kind() == z3.Z3_OP_FPA_TO_FP and a.num_args() == 1
            return a.arg(0) if is_moved else z3.fpToIEEEBV(a)
    raise NotImplementedError(op.name)


def counterexample(*claims, solver=None):
    """None only if the conjunction is proved impossible."""
    solver = solver or z3.Solver()
    solver.add(*claims)
    verdict = solver.check()
    assert verdict != z3.unknown
    return solver.model() if verdict == z3.sat else None


def difference(before, later):
    """Integer inputs within the ports' bounds on which two maps differ, if there are any."""
    arguments, known = [], []
    for number, port in enumerate(before.inputs):
        arguments.append([z3.BitVec(f"x{number}_{lane}", 32) for lane in range(port.lanes)])
        low, high = port.bounds or port.dtype.limits
        known += [z3.ULE(x - low, high - low) for x in arguments[-1]]
    sides = (_walk(region, arguments, _z3_constant, _z3_op) for region in (before, later))
    # Not `!=`, which for floats would take -0.0 for 0.0.
    return counterexample(*known, z3.Or([z3.Distinct(*pair) for pair in zip(*sides, strict=True)]))
