"""Offloads a kernel's regions, and checks the result against the original."""

import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path

import numpy as np
from elftools.elf.elffile import ELFFile
from xdsl.context import Context
from xdsl.dialects import arith, builtin, memref, scf
from xdsl.parser import Parser
from xdsl.printer import Printer

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.gpsimd.call import mapped_tensors
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.dialects.nki.rules import violations
from gpsimd_compiler.driver.deciding import decide
from gpsimd_compiler.driver.operator_calls import with_hbm_table
from gpsimd_compiler.driver.pipelines import Pipeline
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.lowering.cpp import print_operators
from gpsimd_compiler.passes.analysis.liveness import peak_sbuf_bytes
from gpsimd_compiler.passes.analysis.offers import offers
from gpsimd_compiler.passes.pipeline import deciding_passes, rewriting_passes
from gpsimd_compiler.sim.interpreter import BoundsError, Interpreter
from gpsimd_compiler.sim.ir import call_handler
from gpsimd_compiler.sim.operators import OperatorLibrary
from gpsimd_compiler.sim.operators.xtensa import compile_object
from gpsimd_compiler.target import TRN3
from support.frontend import nisa, nl, printed_function

INHERITED_NOTES = ("never written", "an index is undefined")
"""Notes that blame an instruction's operands and not the instruction."""


@dataclass
class Case:
    """A kernel, its inputs, and what its user says about them."""

    function: object
    inputs: dict
    frozen: tuple = ()
    ranges: dict = field(default_factory=dict)
    assume: tuple = ()

    def module(self):
        module = trace(self.function, self.inputs)
        kernel = nki.only_kernel(module)
        promises = [nki.AssumeOp(name) for name in self.assume]
        promises += [nki.RangeOp(kernel.tensors[n], bounds) for n, bounds in self.ranges.items()]
        for name in self.frozen:
            array = self.inputs[name]
            tensor = kernel.tensors[name]
            promises.append(nki.FrozenOp(tensor, nki.content_hash(array), array.tobytes()))
        kernel.body.block.insert_ops_before(promises, kernel.body.block.first_op)
        return module


def run(module, inputs, handler=None):
    """Every result of the kernel, or the bounds error that stops it."""
    interpreter = Interpreter(nki.only_kernel(module))
    try:
        execution = interpreter.run(inputs, handler or call_handler(module), strict_calls=True)
    except BoundsError as error:
        return error
    return dict(enumerate(execution.outputs)) | execution.written


def broken_rules(module):
    return {message for op in module.walk() for message in violations(op)}


def check_calls(kernel):
    """Their tiles are distinct, whole, and not placed by hand."""
    for call in (op for op in kernel.walk() if isinstance(op, gpsimd.CallOp)):
        tiles = [*call.ins, *call.outs]
        assert len({tile.tensor for tile in tiles}) == len(tiles)
        assert all(tile == nki.View.whole(tile.tensor) for tile in tiles)
        assert all(tile.tensor.owner.placement is None for tile in tiles)


def reparsed(module):
    context, text = Context(), StringIO()
    upstream = (builtin.Builtin, arith.Arith, memref.MemRef, scf.Scf)
    for dialect in (*upstream, nki.NKI, irregular.IRREGULAR, gpsimd.GPSIMD):
        context.load_dialect(dialect)
    Printer(text).print_op(module)
    return Parser(context, text.getvalue()).parse_module()


class Offloaded:
    """The pipeline's result for a case. With `last`, calls are inserted right after that pass."""

    def __init__(self, case, offload="always", last=None):
        self.case, self.module = case, case.module()
        self.expected = run(self.module, case.inputs)
        self._broken_before = broken_rules(self.module)
        self._peak_before = peak_sbuf_bytes(list(nki.only_kernel(self.module).body.ops))
        if last is None:
            self.module = decide(self.module, case.module, Pipeline.standard(offload))
        else:
            for each in deciding_passes(offload):
                each.apply(Context(), self.module)
                if each.name == last:
                    break
        self.kernel = nki.only_kernel(self.module)
        self.offers = offers(self.kernel)
        self.member_lines = {source_line(op) for offer in self.offers for op in offer.members}
        self.tiles = [offer.region.tiles for offer in self.offers]
        for each in rewriting_passes(offload):
            each.apply(Context(), self.module)
            if last and each.name == "insert-calls":
                break
        self.module.verify()
        self.calls = [op for op in self.kernel.walk() if isinstance(op, gpsimd.CallOp)]
        self.declined = irregular.declined(self.module)
        self.reasons = [remark.reason.data for remark in self.declined]

    @property
    def _notes(self):
        if isinstance(self.expected, BoundsError):
            return ()
        return next(iter(self.expected.values())).why

    def check_results(self, handler=None, module=None):
        """Every byte that the original defines is the same, and so is a bounds error."""
        inputs = with_hbm_table(self.case.inputs, list(mapped_tensors(self.kernel)))
        found = run(module or self.module, inputs, handler)
        if isinstance(self.expected, BoundsError):
            assert isinstance(found, BoundsError), f"lost the error: {self.expected}"
        elif isinstance(found, BoundsError):
            assert any("an index is undefined" in note for note in self._notes), found
        else:
            for name, expected in self.expected.items():
                bits = f"u{expected.values.itemsize}"
                same = expected.values.view(bits) == found[name].values.view(bits)
                if any("--assume masked-is-zero" in call.premises for call in self.calls):
                    same |= (expected.values == 0) & (found[name].values == 0)
                wrong = expected.defined & ~(same & found[name].defined)
                assert not wrong.any(), f"result {name} differs at {np.argwhere(wrong)[0]}"
        return self

    def check_nothing_undefined_is_lifted(self):
        for note in self._notes:
            is_lifted = any(note.startswith(f"{line}: ") for line in self.member_lines)
            assert not is_lifted or note.endswith(INHERITED_NOTES), f"lifted: {note}"

    def check_legality(self):
        check_calls(self.kernel)
        assert broken_rules(self.module) <= self._broken_before
        peak = peak_sbuf_bytes(list(self.kernel.body.ops))
        assert peak <= max(TRN3.limits.sbuf_bytes, self._peak_before)

    def check_printing(self):
        """Both texts, the IR and the NKI source, mean the same as the module."""
        parsed = reparsed(self.module)
        parsed.verify()
        self.check_results(module=parsed)
        function = printed_function(self.module)
        retraced = Case(function, self.case.inputs, assume=self.case.assume).module()
        self.check_results(call_handler(self.module), retraced)
        expanded = trace(function, self.case.inputs, expand_markers=True)
        assert broken_rules(expanded) <= self._broken_before

    def check(self):
        self.check_results()
        self.check_nothing_undefined_is_lifted()
        self.check_legality()
        return self


@contextmanager
def built(results, on, **options):
    """One library with the C++ of several results, whose operators must differ in name."""
    with tempfile.TemporaryDirectory() as folder:
        source = _source(results, Path(folder))
        with OperatorLibrary.build([source], on, **options) as library:
            yield library


def _source(results, folder):
    operators = [op.clone() for each in results for op in gpsimd.operators(each.module)]
    (folder / "op.cpp").write_text(print_operators(builtin.ModuleOp(operators)))
    return folder / "op.cpp"


def check_sizes(result, library):
    """On xtensa, the operators keep to their estimates and the runtime to what is set aside."""
    with tempfile.TemporaryDirectory() as folder:
        compiled = compile_object(_source([result], Path(folder)), Path(folder) / "op.o", ())
        with compiled.open("rb") as file:
            sizes = {each.name: each.data_size for each in ELFFile(file).iter_sections()}
    code = sum(n for name, n in sizes.items() if name.startswith((".text", ".literal")))
    data = sum(n for name, n in sizes.items() if name.startswith((".rodata", ".data", ".bss")))
    assert 0 < code <= sum(offer.operator.code_bytes for offer in result.offers)
    assert data <= sum(offer.operator.data_bytes for offer in result.offers)
    assert library.code_bytes - code <= TRN3.runtime_code_bytes
    assert library.data_bytes - data <= TRN3.runtime_data_bytes


def integers(*shape, most=None):
    low, high = (-(2**31), 2**31 - 1) if most is None else (0, most)
    return np.random.default_rng(shape).integers(low, high, shape, np.int32, endpoint=True)


def scalar(data, operator, operand, dtype=None):
    result = nl.ndarray(data.shape, dtype or data.dtype, nl.sbuf)
    nisa.tensor_scalar(result, data, operator, operand)
    return result


def stored(data):
    result = nl.ndarray(data.shape, data.dtype, nl.shared_hbm)
    nisa.dma_copy(result, data)
    return result


def tiled(body, x, height=128, **promises):
    """A case that returns `body(tile, first_row)` for each tile of `x`."""

    def kernel(x):
        rows = x.shape[0]
        tiles = ((x[top : min(top + height, rows)], top) for top in range(0, rows, height))
        return tuple(stored(body(nl.load(part), top)) for part, top in tiles)

    return Case(kernel, {"x": x}, **promises)
