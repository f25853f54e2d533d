"""Every mistake is one InputError, at the user's line, that says what to do."""

import numpy as np
import pytest
from support.frontend import nl, spec, traced, write

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.frontend.kernel_file import load_kernel_file
from gpsimd_compiler.frontend.stand_in import jit
from gpsimd_compiler.frontend.tracer import trace


def failure(tmp_path, statement, **inputs):
    """The error of a kernel whose `def` is decorated on line 2, with `statement` on line 5."""
    path = write(
        tmp_path / "broken.py",
        f"""
        @nki.jit
        def kernel(x):
            t, r = nl.load(x), nisa.register_alloc(1)
            {statement}
        """,
    )
    with pytest.raises(InputError) as caught:
        trace(load_kernel_file(path).kernel, inputs or {"x": spec(4, 2)})
    assert caught.value.where.file == str(path)
    assert caught.value.fix
    return caught.value


@pytest.mark.parametrize(
    ("statement", "text"),
    [
        ("1 // 0", "ZeroDivisionError while tracing the kernel"),
        ("np.zeros(3).reshape(2)", "cannot reshape"),
        ("assert x.shape[0] == 5, 'five rows'", "assertion failed while tracing the kernel: five"),
        ("assert x.shape[0] == 5", "assert x.shape[0] == 5"),
        ("np.random.default_rng().integers(1, size=-1)", "negative dimensions"),
        ("raise SystemExit(3)", "sys.exit(3)"),
        ("nisa.tensor_copy(t, t[:, 0:1])", "shape [4, 2] (that of 'dst'), found [4, 1]"),
        ("nisa.tensor_cpy(t, t)", "did you mean 'tensor_copy'?"),
        ("from nki.isa import memsat", "did you mean 'memset'?"),
        ("nl.zeroes((1, 1), nl.int32)", "did you mean 'zeros'?"),
        ("t.reshap((4, 2))", "did you mean 'reshape'?"),
        ("nisa.memset(t, valeu=0)", "did you mean 'value'?"),
        ("nl.ndarray((1, 1), nl.int32, bufer=nl.sbuf)", "did you mean 'buffer'?"),
        ("t.ap([[2, 4]], ofset=1)", "did you mean 'offset'?"),
        ("nl.ndarray((1, 1))", "nl.ndarray: expected an argument for 'dtype', found none"),
        ("nl.add(t, t, None, 1)", "nl.add: expected at most 3 arguments, found 4"),
        ("nisa.memset(t)", "expected an argument for 'value', found none"),
        ("nisa.memset(t, 0, dst=t)", "expected one argument for 'dst', found two"),
        ("nisa.max8(t, t, 'name', 4)", "expected at most 3 arguments, found 4"),
        ("nisa.memset(x, 0)", "expected 'dst' in sbuf or psum, found it in hbm"),
        ("nisa.memset(t, 0, nisa.oob_mode.skip)", "expected a member of nisa.engine"),
        ("nisa.tensor_tensor(t, t, t, 'add')", "expected an operator as 'op'"),
        ("nisa.tensor_tensor(t, t, t, nl.exp)", "found 'exp'"),
        ("nisa.dma_copy(t, np.zeros((4, 2)))", "expected a tensor as 'src' of nisa.dma_copy"),
        ("nl.ndarray((129, 1), nl.int32)", "expected at most 128 partitions in sbuf, found 129"),
        ("nl.ndarray((4 / 2, 1), nl.int32)", "expected an integer as a size, found 2.0"),
        ("nl.ndarray((1, 1), np.int64)", "found int64"),
        ("nl.ndarray((1, 1), nl.int32, 'ram')", "as buffer, found 'ram'"),
        ("if r: pass", "found a register"),
        ("while r > 0: pass", "found a register"),
        ("range(r)", "found a register"),
        ("if r: pass", "expected a compile-time condition"),
        ("for i in nl.dynamic_range(r): break", "found it left early"),
        ("nl.while_loop(r, lambda r: None)", "to return a register, found None"),
        ("nl.fori_loop(0, t, print)", "expected a register or a number for 'upper'"),
        ("nl.fori_loop(0, 2.5, print)", "expected an integer as 'upper'"),
        ("nisa.register_store(x[0, 0], [*nl.dynamic_range(2)][0])", "from a finished loop"),
        ("import neuronxcc.nki.language", "found the legacy neuronxcc.nki.language"),
        ("from neuronxcc.nki import baremetal", "migration guide"),
        ("nl.arange(4)", "migration guide"),
        ("nki.jit(lambda: None)[2]()", "expected a launch on one core, found kernel[2]"),
        ("gp.call('op', ins=[x], outs=[t])", "every tile of a call in sbuf, found one in hbm"),
        ("gp.call('op', ins=t, outs=[t])", "expected a list of tensors for 'ins'"),
        ("gp.call(None, ins=[], outs=[t])", "expected a C identifier as operator, found None"),
    ],
)
def test_mistake_in_the_body(tmp_path, statement, text):
    error = failure(tmp_path, statement)
    assert text in str(error)
    assert error.where.line == 5


@pytest.mark.parametrize(
    ("statement", "inputs", "text"),
    [
        ("pass", {"x": np.zeros((4, 2), np.int64)}, "as the type of 'x', found int64"),
        ("pass", {"x": np.zeros((0, 2), np.int32)}, "input 'x': expected a shape of positive"),
        ("pass", {"xx": spec(1)}, "did you mean 'x'?"),
        ("return t", {}, "return tensors in HBM, found a tensor int32[4, 2] in sbuf"),
        ("return x, 3", {}, "return tensors in HBM, found 3"),
    ],
)
def test_mistake_at_the_boundary(tmp_path, statement, inputs, text):
    error = failure(tmp_path, statement, **inputs)
    assert text in str(error)
    assert error.where.line == 2


def test_error_in_a_helper_names_both_lines_and_keeps_its_cause(tmp_path):
    helper = write(tmp_path / "helper.py", "def fail():\n    raise KeyError('k')")
    path = write(tmp_path / "k.py", "import helper\ndef kernel():\n    helper.fail()")
    with pytest.raises(InputError) as caught:
        trace(load_kernel_file(path).kernel, {})
    error = caught.value
    assert error.where == SourceLine(str(helper), 3)
    assert f"reached from {path}:4" in error.message
    assert isinstance(error.__cause__, KeyError)


def test_mistakes_in_calling_trace():
    kernel = jit(lambda x: None)
    with pytest.raises(InputError, match="expected an input for the parameter 'x'"):
        trace(kernel, {})
    with pytest.raises(InputError, match=r"1 or 2 cores, found kernel\[3\]"):
        trace(kernel[3], {"x": 1})
    with pytest.raises(InputError, match=r"expected a @nki\.jit function as the kernel, found 3"):
        trace(3, {})
    with pytest.raises(InputError, match="found a call outside"):
        kernel(1)


def test_tensor_from_an_earlier_trace():
    kept = []
    traced(lambda x: kept.append(x), x=spec(1, 1))
    with pytest.raises(InputError, match="from an earlier trace"):
        traced(lambda: nl.load(kept[0]))
