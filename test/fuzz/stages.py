"""Compiles a program, and runs its IR after each pass that changes it."""

from support.regions import INHERITED_NOTES, broken_rules, check_calls
from xdsl.context import Context

from fuzz.oracle import Runnable, expect
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.driver.deciding import decide
from gpsimd_compiler.driver.pipelines import Pipeline
from gpsimd_compiler.lowering.plan import assumption_names, relied_on
from gpsimd_compiler.passes.analysis.liveness import peak_sbuf_bytes
from gpsimd_compiler.passes.analysis.outline import Outline
from gpsimd_compiler.passes.editing.call_sites import set_body
from gpsimd_compiler.passes.editing.remarks import EXPLAINED
from gpsimd_compiler.passes.map_hbm import MapHbm
from gpsimd_compiler.passes.select_idioms import SelectIdioms
from gpsimd_compiler.sim.ir import call_handler
from gpsimd_compiler.target import TRN3

_BLAMELESS_NOTES = (*INHERITED_NOTES, "leaves the accumulators unspecified")
"""The last is not about a result, and is noted whenever an operand is undefined."""


def _state(op):
    marks = (value for name, value in op.attributes.items() if name != EXPLAINED)
    return op, *op.operands, *op.properties.values(), *marks


def _whole_state(module):
    """A pass that only declines leaves it as it is."""
    return [_state(op) for op in module.walk() if not isinstance(op, irregular.DeclinedOp)]


def _outer_state(module):
    """Equal for two states of a module if only the bodies of its operators differ."""
    kernel = nki.only_kernel(module)
    return [*map(_state, kernel.walk()), *map(_state, irregular.maps(module))]


def _is_proposed(kernel):
    return any(irregular.added_by(op) for op in kernel.body.ops)


def _with_calls(module):
    """A copy in which every proposal is carried out, and every map that can be is called."""
    module = module.clone()
    kernel = nki.only_kernel(module)
    if _is_proposed(kernel):
        SelectIdioms("always").apply(Context(), module)
    MapHbm().apply(Context(), module)
    if regions := [each for each in irregular.maps(module) if each.inputs and each.outputs]:
        with Outline(kernel, regions) as outline:
            expect(outline.ops is not None, "the regions wait for each other")
            outline.apply()
        set_body(kernel, list(kernel.body.ops))
    return module


class Stages:
    """Stands for the driver's pipeline. `reach` is told the name of each level as it starts."""

    def __init__(self, program, case, oracle, reach):
        self._trace_again = lambda: program.module(case)
        self._oracle, self._reach = oracle, reach
        standard = Pipeline.standard(program.offload)
        self.deciding, self._rewriting = standard.deciding, standard.rewriting
        self.changing, self.idioms = set(), set()
        """The names of the passes that changed the IR, and of the idioms that were chosen."""
        self._outer = self._runnable = None

    def compile(self, module):
        self.broken_rules = broken_rules(module)
        peak = peak_sbuf_bytes(list(nki.only_kernel(module).body.ops))
        module = decide(module, self._trace_again, self)
        self.idioms = {op.name for op in irregular.idioms(module)}
        self._reach("what is lifted")
        self._check_nothing_undefined_is_lifted(kernel := nki.only_kernel(module))
        self.run(self._rewriting, module)
        self._reach("legality")
        module.verify()
        check_calls(kernel)
        expect(not (new := broken_rules(module) - self.broken_rules), f"not legal NKI: {new}")
        fits = peak_sbuf_bytes(list(kernel.body.ops)) <= max(TRN3.limits.sbuf_bytes, peak)
        expect(fits, "the tiles no longer fit SBUF")
        return module

    def run(self, passes, module, trial=None):
        before = _whole_state(module)
        for each in passes:
            self._reach(each.name)
            each.apply(Context(), module)
            if (after := _whole_state(module)) != before:
                self.changing.add(each.name)
                self._check(each, module)
            before = after

    def _check(self, last, module):
        kernel, maps = nki.only_kernel(module), irregular.maps(module)
        if irregular.members(kernel) and not maps:
            return  # Marks alone mean nothing yet.
        is_proposed, callees = _is_proposed(kernel), module
        if (outer := _outer_state(module)) != self._outer or is_proposed:
            called = _with_calls(module) if last in self.deciding else module
            self._outer, callees = outer, called
            self._runnable = Runnable(nki.only_kernel(called))
        premises = assumption_names(name for each in maps for name in each.premises)
        assumed = [*relied_on(nki.only_kernel(callees)), *premises]
        self._oracle.check(self._runnable, call_handler(callees), assumed)

    def _check_nothing_undefined_is_lifted(self, kernel):
        """The comparison skips undefined elements, so it would not show this."""
        if not self._oracle.notes:
            return
        ops = [op for op in kernel.walk() if isinstance(op, nki.InstructionOp)]
        staying = {source_line(op) for op in ops if irregular.member(op) is None}
        lines = tuple(f"{line}: " for line in map(source_line, ops) if line not in staying)
        for note in self._oracle.notes:
            expect(not note.startswith(lines) or note.endswith(_BLAMELESS_NOTES), f"lifted: {note}")
