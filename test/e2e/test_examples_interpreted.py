"""Every example equals its reference on the interpreter, also after being printed as Python."""

import numpy as np
import pytest
from support.frontend import EXAMPLES, SMALL_SIZES, printed_function

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.frontend.kernel_file import load_kernel_file
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.sim.interpreter import Interpreter


def assert_matches(file, found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if file.tolerance is not None:
        np.testing.assert_allclose(found.astype(float), expected.astype(float), rtol=file.tolerance)
    elif file.path.stem == "table_gather":  # a masked row may be -0.0
        np.testing.assert_array_equal(found.astype(float), expected.astype(float))
    else:
        bits = f"u{found.itemsize}"
        np.testing.assert_array_equal(found.view(bits), expected.view(bits))


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
@pytest.mark.parametrize("is_small", [False, True], ids=["default", "small"])
def test_example(name, is_small):
    file = load_kernel_file(EXAMPLES / f"{name}.py")
    inputs = file.inputs(1, SMALL_SIZES.get(name) if is_small else {})
    expected = file.expected(inputs)
    original = trace(file.kernel, inputs)
    for module in (original, trace(printed_function(original), inputs)):
        outputs = Interpreter(nki.only_kernel(module)).run(inputs).outputs
        for output, wanted in zip(outputs, expected, strict=True):
            assert_matches(file, output.values, wanted)
