"""Makes a failing program small, while it keeps failing in the same way."""

import ast
import re
from dataclasses import replace

import numpy as np

from fuzz.checking import EVERY_LEVEL, check


def _statements(text):
    """The line numbers of each statement that could go, the last one first."""
    found = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt))
    kept = (node for node in found if not isinstance(node, ast.Return | ast.Import))
    return sorted((range(node.lineno, node.end_lineno + 1) for node in kept), key=lambda r: -r[0])


def _kernel(tree):
    return next(node for node in tree.body if getattr(node, "name", None) == "kernel")


def _is_complete(text):
    """Whether it parses, and defines every name that it uses. This is far quicker than tracing."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except SyntaxError:
        return False
    names = [node for node in nodes if isinstance(node, ast.Name)]
    defined = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    defined |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    defined |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    defined |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    return "kernel" in defined and all(n.id in defined or n.id in __builtins__ for n in names)


def _with_one_sample(program):
    for inputs in program.every_sample() if program.samples else ():
        yield replace(program, inputs=inputs, samples=())
    # The first sample sets the prices, so the failure may need it beside another.
    for changed in program.samples if len(program.samples) > 1 else ():
        yield replace(program, samples=(changed,))


def _without_statements(program):
    statements, lines = _statements(program.text), program.text.splitlines(keepends=True)
    size = max(len(statements) // 2, 1)
    while size:
        for start in range(0, len(statements), size):
            gone = {number for each in statements[start : start + size] for number in each}
            text = "".join(line for number, line in enumerate(lines, 1) if number not in gone)
            yield replace(program, text=text)
        size //= 2


def _without_results(program):
    tree = ast.parse(program.text)
    if isinstance(returned := getattr(_kernel(tree).body[-1], "value", None), ast.Tuple):
        results = returned.elts
        for result in results if len(results) > 1 else ():
            returned.elts = [other for other in results if other is not result]
            yield replace(program, text=ast.unparse(tree) + "\n")


def _bypassing_instructions(program):
    """Deletes an instruction, and has later ones read one of its operands instead."""
    lines = program.text.splitlines(keepends=True)
    for number, line in reversed(list(enumerate(lines))):
        if call := re.match(r"\s*nisa\.\w+\((\w+)(.*)", line):
            for operand in dict.fromkeys(re.findall(r", (\w+)\.ap\(", call[2])):
                later = re.sub(rf"\b{call[1]}\b", operand, "".join(lines[number + 1 :]))
                yield replace(program, text="".join(lines[:number]) + later)


def _without_arguments(program):
    tree = ast.parse(program.text)
    kernel = _kernel(tree)
    used = {node.id for node in ast.walk(kernel) if isinstance(node, ast.Name)}
    if not kernel.args.defaults and set(program.inputs) - used:
        kernel.args.args = [each for each in kernel.args.args if each.arg in used]

        def kept(named):
            return {name: value for name, value in named.items() if name in used}

        yield replace(
            program,
            text=ast.unparse(tree) + "\n",
            inputs=kept(program.inputs),
            samples=tuple(map(kept, program.samples)),
            frozen=tuple(name for name in program.frozen if name in used),
            ranges=kept(program.ranges),
        )


def _without_promises(program):
    if program.machine:
        yield replace(program, machine={})
    for name in program.assume:
        yield replace(program, assume=tuple(other for other in program.assume if other != name))
    for name in program.frozen:
        yield replace(program, frozen=tuple(other for other in program.frozen if other != name))
    for name in program.ranges:
        yield replace(program, ranges={k: v for k, v in program.ranges.items() if k != name})


def _with_plainer_inputs(program):
    """Repeats one half of an array's rows, which keeps its range."""
    for name, array in program.inputs.items():
        if not isinstance(array, np.ndarray) or name in program.frozen or array.size == 0:
            continue
        rows = array.reshape(len(array), -1)
        distinct = rows[np.unique(rows.view(np.uint8), axis=0, return_index=True)[1]]
        for half in np.array_split(distinct, 2) if len(distinct) > 1 else ():
            plainer = np.resize(half, array.shape)
            yield replace(program, inputs=program.inputs | {name: plainer})


_STEPS = (
    _with_one_sample,
    _without_results,
    _without_statements,
    _bypassing_instructions,
    _without_arguments,
    _without_promises,
    _with_plainer_inputs,
)


def shrink(program, failure):
    """The smallest program found, and its failure."""
    levels = tuple(level for level in EVERY_LEVEL if level == failure.level)

    def first_failing(candidates):
        for candidate in (each for each in candidates if _is_complete(each.text)):
            found = check([candidate], levels)[0].failure
            if found is not None and found[:2] == failure[:2]:
                return candidate, found
        return None

    is_smaller = True
    while is_smaller:
        is_smaller = False
        for step in _STEPS:
            while (smaller := first_failing(step(program))) is not None:
                (program, failure), is_smaller = smaller, True
    return program, failure
