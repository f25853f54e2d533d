"""A source of programs: the examples with a few edits, which their patterns may wrongly accept.

An edit is made to the traced kernel, at one instruction or at all that one line of source made.
"""

from collections import defaultdict
from io import StringIO

import numpy as np
from support.regions import broken_rules
from xdsl.context import Context
from xdsl.utils.exceptions import VerifyException

from fuzz.mutations import arguments, dataflow
from fuzz.mutations.arguments import Unfit, pick
from fuzz.mutations.examples import SIZED
from fuzz.mutations.inputs import altered, hardened
from fuzz.mutations.spellings import IDIOMS, OTHERS
from fuzz.options import with_options
from fuzz.oracle import Oracle
from fuzz.program import Program
from gpsimd_compiler.assumptions import Unproven
from gpsimd_compiler.diagnostics import GpsimdError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.lowering.nki_source import NkiSourceTarget

SUBJECTS = (
    *((f"{example.name}.py", example.case) for example in SIZED),
    *((make.__name__, make) for make in (*OTHERS, *IDIOMS * 3)),
)
"""Seeds take them in turn."""

EDITS = {
    arguments.constant: 5,
    arguments.operator: 4,
    arguments.second_operator: 1,
    arguments.option: 4,
    arguments.operand_order: 2,
    arguments.offset: 3,
    arguments.stride: 3,
    arguments.shorter: 2,
    arguments.reinterpret: 2,
    arguments.name: 1,
    dataflow.drop: 2,
    dataflow.repeat: 3,
    dataflow.move: 3,
    dataflow.repeat_loop: 1,
    dataflow.loop_bounds: 1,
    dataflow.retype: 5,
    dataflow.rewire: 2,
    dataflow.reuse: 2,
    dataflow.place: 1,
    dataflow.observe: 4,
    dataflow.overwrite: 3,
    dataflow.detour: 3,
    dataflow.indirect: 1,
    dataflow.no_reorder: 1,
}
"""With how often each is drawn."""

_TRIES = 8


def _lines(module):
    """The positions of the instructions that each stack of source lines made."""
    found = defaultdict(list)
    for position, op in enumerate(module.walk()):
        if isinstance(op, nki.InstructionOp):
            found[op.location].append(position)
    return list(found.values())


def edited(module, edit, rng):
    """A legal kernel, or None. Each instruction of a line gets the same random choices."""
    lines = _lines(module)
    for line in rng.permutation(len(lines))[:_TRIES]:
        positions = lines[line] if rng.random() < 0.5 else [pick(rng, lines[line])]
        clone, seed = module.clone(), rng.integers(2**32)
        ops = list(clone.walk())
        try:
            for position in positions:
                edit(ops[position], np.random.default_rng(seed))
            clone.verify()
        except (Unfit, VerifyException):
            continue
        if broken_rules(clone) <= broken_rules(module):
            return clone
    return None


def _inputs(case, rng):
    inputs, notes = dict(case.inputs), []
    names = [name for name, value in inputs.items() if isinstance(value, np.ndarray)]
    for name in names:
        if name in case.frozen and rng.random() < 0.3 / len(case.frozen):
            inputs[name] = altered(inputs[name], rng)
            notes.append(f"altered {name}")
        elif name not in case.frozen and rng.random() < 0.7 / len(names):
            inputs[name] = hardened(inputs[name], case.ranges.get(name), rng)
    return inputs, notes


def _compared(module, inputs):
    """How many elements of its results are defined."""
    try:
        return Oracle(module, [inputs]).counts()["elements: defined"]
    except GpsimdError:
        return 0


def program(seed):
    """Its first line says what was done to which subject."""
    (name, make), rng = SUBJECTS[seed % len(SUBJECTS)], np.random.default_rng(seed)
    case = make(rng)
    module, (inputs, notes) = trace(case.function, case.inputs), _inputs(case, rng)
    drawn = [edit for edit, times in EDITS.items() for _ in range(times)]
    wanted = len(notes) + pick(rng, (0, 1) if notes else (0, 1, 1, 1, 1, 2, 2, 3))
    # Most edits that leave little to compare are drawn again.
    least = _compared(module, inputs) / 2 if rng.random() < 0.8 else 0
    for _ in range(_TRIES):
        found = len(notes) < wanted and edited(module, edit := pick(rng, drawn), rng)
        if found and (not least or _compared(found, inputs) >= least):
            module, notes = found, [*notes, edit.__name__]
    text = StringIO()
    text.write(f"# {name}: {', '.join(notes)}\n")
    NkiSourceTarget().emit(Context(), module, text)
    assume = (*case.assume, *[Unproven.PLACED_TILES.value] * ("place" in notes))
    made = Program(text.getvalue(), inputs, tuple(case.frozen), case.ranges, assume)
    return with_options(made, seed, priced=0.05)
