"""Shared by the tests of the tracer and of the printer."""

import importlib
import sys
import textwrap
from contextlib import contextmanager
from io import StringIO
from pathlib import Path

from xdsl.context import Context
from xdsl.printer import Printer

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.stand_in import nki_modules
from gpsimd_compiler.frontend.tracer import TensorSpec, trace
from gpsimd_compiler.lowering.nki_source import NkiSourceTarget

with nki_modules():
    nl = importlib.import_module("nki.language")
    nisa = importlib.import_module("nki.isa")

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL_SIZES = {
    "argsort": {"keys": 64},
    "bm25": {"documents": 2048, "query_postings": 3000, "query_terms": 3, "vocabulary": 512},
    "dispatch_counts": {"ranks": 8},
    "gla_chunk": {"tokens": 256},
    "ngram_hash": {"context": 256, "vocabulary": 1000, "compressed": 900},
    "paged_lookup": {"sequences": 3, "selected": 200},
    "philox": {"lanes": 5},
    "scatter_add": {"rows": 512, "width": 3, "indices": 300},
    "table_gather": {"tokens": 130, "shard_rows": 100, "width": 8, "columns": 3, "hit_rate": 0.3},
}
HEADER = "import nki, nki.isa as nisa, nki.language as nl, numpy as np, gpsimd_nki as gp\n"


def spec(*shape, dtype="int32"):
    return TensorSpec(DType(dtype), shape)


def tile(*shape, dtype="int32", buffer="sbuf"):
    return nl.ndarray(shape, dtype, buffer)


def traced(function, **inputs):
    return nki.only_kernel(trace(function, inputs))


def instructions(kernel):
    return [op for op in kernel.walk() if isinstance(op, nki.InstructionOp)]


def write(path, text):
    """Writes a kernel file whose line numbers are those of `text`, counted from 2."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(HEADER + textwrap.dedent(text).strip("\n") + "\n")
    return path


def source_of(module):
    output = StringIO()
    NkiSourceTarget().emit(Context(), module, output)
    return output.getvalue()


def printed_function(module):
    namespace = {}
    with nki_modules():
        exec(source_of(module), namespace)
    return namespace[nki.kernels(module)[0].function_name]


def nameless_text(module):
    """Text, unlike attribute equality, tells 1 from 1.0 and 0.0 from -0.0."""
    module = module.clone()
    for op in module.walk():
        blocks = [block for region in op.regions for block in region.blocks]
        for value in [*op.results, *(argument for block in blocks for argument in block.args)]:
            value.name_hint = None
    output = StringIO()
    Printer(output).print_op(module)
    return output.getvalue()


def round_trip(function, **inputs):
    """Asserts that printing and tracing again changes nothing, and returns the source."""
    module = trace(function, inputs)
    assert nameless_text(trace(printed_function(module), inputs)) == nameless_text(module)
    return source_of(module)


@contextmanager
def fake_sdk(*folders):
    """Makes `import nki` find test/fake_sdk, as it would AWS's package."""
    path, modules, bytecode = sys.path, dict(sys.modules), sys.dont_write_bytecode
    roots = [str(Path(__file__).parents[1] / "fake_sdk"), *map(str, folders)]
    for name in [name for name in modules if name.partition(".")[0] == "nki"]:
        del sys.modules[name]
    sys.path, sys.dont_write_bytecode = [*roots, *path], True
    try:
        yield importlib.import_module("nki")
    finally:
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(tuple(roots)):
                del sys.modules[name]
        sys.modules.update(modules)
        sys.path, sys.dont_write_bytecode = path, bytecode
