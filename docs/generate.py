"""Writes the pages that come from op definitions and docstrings: `./dev docs`."""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path

from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation, OptionalDef, VariadicDef
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects.nki.instructions import InstructionOp
from gpsimd_compiler.dialects.nki.signatures import Effect, Signature
from gpsimd_compiler.passes.pipeline import deciding_passes, rewriting_passes
from gpsimd_compiler.universe import UNIVERSE

DOCS = Path(__file__).resolve().parent
_NOTICE = "<!-- Written by `./dev docs`. To change this page, edit the code and run that. -->"


class Undocumented(Exception):
    pass


def docstring(documented: type) -> str:
    """Its own: neither an inherited one, nor the signature that `dataclass` makes up."""
    text = documented.__doc__
    if not text or text.startswith(f"{documented.__name__}("):
        raise Undocumented(f"expected a docstring on {documented.__name__}, found none")
    # Markdown would take the stars of two powers for emphasis.
    return re.sub(r"(?<=\d)\*\*(?=\d)", "^", inspect.cleandoc(text))


def pass_docstring(a_pass: type[ModulePass]) -> str:
    text = docstring(a_pass)
    for label in ("Preconditions", "Limits"):
        text, count = re.subn(rf"(?m)^{label}:", f"**{label}:**", text)
        if count == 0:
            raise Undocumented(f"expected '{label}:' in the docstring of {a_pass.name}")
    return text


def _source(defined: type) -> str:
    path = Path(inspect.getfile(defined)).resolve().relative_to(DOCS.parent).as_posix()
    return f"[`{path}`](../{path})"


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _marked(name: str, definition: object) -> str:
    if isinstance(definition, OptionalDef):
        return f"{name}?"
    return f"{name}..." if isinstance(definition, VariadicDef) else name


def _op(op: type[Operation]) -> Iterator[str]:
    assert issubclass(op, IRDLOperation)
    yield f"### `{op.name}`"
    yield docstring(op)
    definition = op.get_irdl_definition()
    parts = {
        "Operands": definition.operands,
        "Results": definition.results,
        "Properties": definition.properties.items(),
        "Regions": definition.regions,
    }
    listed = [
        f"{title}: {_names(_marked(*each) for each in members)}."
        for title, members in parts.items()
        if members
    ]
    yield " ".join([*listed, f"In {_source(op)}."])


def _instruction(signature: Signature) -> str:
    def names(writes: bool) -> str:
        return _names(
            each.name + "?" * (each.name in signature.defaults)
            for each in signature.parameters
            if (Effect.WRITE in each.effect) == writes and each.name != "name"
        )

    return f"| `nki.{signature.name}` | {names(writes=True)} | {names(writes=False)} |"


def _instructions(ops: list[type[InstructionOp]]) -> Iterator[str]:
    yield "### Instructions"
    yield (
        "Each is the NKI function of the same name, with its parameters, and also takes `name?`.\n"
        "[Numerics](numerics.md) says what they compute."
    )
    rows = (_instruction(op.SIGNATURE) for op in ops)
    yield "\n".join(["| Op | Writes | Other parameters |", "|---|---|---|", *rows])


def _attributes(dialect: str, attributes: Iterable[type[Attribute]]) -> Iterator[str]:
    rows = (f"| `{each.name}` | {' '.join(docstring(each).split())} |" for each in attributes)
    yield f"### Types and attributes of `{dialect}`"
    yield "\n".join(["| Name | Meaning |", "|---|---|", *rows])


def _dialects() -> Iterator[str]:
    yield "# Dialects"
    yield (
        f"Every op of {', '.join(f'[`{name}`](#{name})' for name in UNIVERSE.all_dialects)}. "
        "[Architecture](architecture.md#the-ir) says how they fit together.\n"
        "`?` marks what is optional, and `...` a list."
    )
    for name, load in UNIVERSE.all_dialects.items():
        dialect = load()
        yield f"## `{name}`"
        yield inspect.getdoc(import_module(f"gpsimd_compiler.dialects.{name}")) or ""
        instructions: list[type[InstructionOp]] = []
        for op in dialect.operations:
            if issubclass(op, InstructionOp):
                instructions.append(op)
            else:
                yield from _op(op)
        if instructions:
            yield from _instructions(instructions)
        yield from _attributes(name, dialect.attributes)


def _pass(a_pass: type[ModulePass]) -> Iterator[str]:
    yield f"### `{a_pass.name}`"
    yield pass_docstring(a_pass)
    defaults = [f"{each.name}={str(each.default).lower()}" for each in dataclasses.fields(a_pass)]
    options = f"Options, with their defaults: {_names(defaults)}. " if defaults else ""
    yield f"{options}In {_source(a_pass)}."


def _passes() -> Iterator[str]:
    pipeline = [type(each) for each in (*deciding_passes("auto"), *rewriting_passes("auto"))]
    registered = [load() for load in UNIVERSE.all_passes.values()]
    yield "# Passes"
    yield (
        "`gpsimd-opt -p 'a,b{x=1}'` runs any of these, and so does "
        "[`--pipeline`](usage.md#experiments)."
    )
    yield "## The pipeline"
    yield "`gpsimd compile` runs them in this order."
    for each in dict.fromkeys(pipeline):
        yield from _pass(each)
    yield "## Other passes"
    for each in registered:
        if each not in pipeline:
            yield from _pass(each)
    yield "## Emitters"
    rows = (
        f"| `{name}` | {' '.join(docstring(load()).split())} |"
        for name, load in UNIVERSE.all_targets.items()
    )
    yield "\n".join(["| `gpsimd-opt -t` | Does |", "|---|---|", *rows])


def pages() -> dict[Path, str]:
    blocks = {"dialects.md": _dialects(), "passes.md": _passes()}
    return {DOCS / name: "\n\n".join([_NOTICE, *each]) + "\n" for name, each in blocks.items()}


if __name__ == "__main__":
    try:
        for page, text in pages().items():
            page.write_text(text)
    except Undocumented as error:
        raise SystemExit(f"error: {error}") from error
