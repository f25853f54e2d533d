"""The stand-ins never outlast a trace, and kernels written against AWS's package still trace."""

import importlib
import sys

import pytest
from support.frontend import fake_sdk, instructions, nisa, spec, traced, write

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.frontend.kernel_file import load_kernel_file
from gpsimd_compiler.frontend.stand_in import nki_modules


def imported_nki():
    return {name: module for name, module in sys.modules.items() if name.startswith("nki")}


@pytest.fixture
def sdk(tmp_path):
    with fake_sdk(tmp_path) as package:
        yield package


def test_blocks_nest_and_restore_even_on_error(sdk):
    before = imported_nki()
    with pytest.raises(KeyError), nki_modules():
        with nki_modules():
            from neuronxcc.nki.typing import mutable_tensor  # noqa: F401
            from nki.isa.constants import oob_mode
        assert importlib.import_module("nki.isa") is nisa and nisa.oob_mode is oob_mode
        raise KeyError
    assert imported_nki() == before
    assert importlib.import_module("nki") is sdk


def test_library_imported_by_a_kernel_file_does_not_keep_the_stand_ins(sdk, tmp_path):
    write(tmp_path / "site-packages" / "library.py", "")
    sys.path.insert(0, str(tmp_path / "site-packages"))
    load_kernel_file(write(tmp_path / "work" / "k.py", "import library\ndef kernel(): pass"))
    assert importlib.import_module("library").nki is sdk


HELPERS = """
    from nki.isa import memset as fill
    def clear(t):
        fill(t, 1)
    class Filler:
        ENGINE = nisa.engine.gpsimd
        def __call__(self, t):
            assert self.ENGINE == nisa.engine.gpsimd
            self.run(t)
        @staticmethod
        def run(t):
            nisa.memset(t, 2)
"""

KERNEL = """
    import functools, helpers
    from nki.isa import dma_copy, newly_added
    from nki.isa.constants import engine
    from nki.language import add, int32, ndarray, sbuf
    FILLER, STEPS = helpers.Filler(), {"three": [functools.partial(nisa.memset, value=3)]}
    def closure(function):
        return lambda t: function(t, 4)
    FOUR = closure(nisa.memset)
    @nki.jit
    def inner(t, memset=nisa.memset):
        memset(t, 5)
    @nki.jit
    def kernel(x, chosen):
        t = ndarray(x.shape, int32, sbuf)
        assert t.buffer == sbuf and x.dtype == int32 and chosen == engine.vector
        helpers.clear(t), FILLER(t), STEPS["three"][0](t), FOUR(t), inner(t)
        nisa.tensor_scalar(t, t, add, 6, engine=chosen)
        dma_copy(x, add(t, 7))
    @nki.jit
    def unsupported(x):
        newly_added(x, x)
"""


@pytest.fixture
def user(sdk, tmp_path):
    write(tmp_path / "helpers.py", HELPERS)
    write(tmp_path / "user.py", KERNEL)
    return importlib.import_module("user")


def test_kernel_defined_against_the_real_package(sdk, user):
    modules = (user, user.helpers, user.nisa, user.nl)
    before = [dict(vars(module)) for module in modules]
    ops = instructions(traced(user.kernel, x=spec(2, 2), chosen=user.engine.vector))
    numbers = [op.arguments.get("value", op.arguments.get("operand0")) for op in ops]
    assert numbers == [1, 2, 3, 4, 5, 6, 7, None]
    assert ops[5].arguments["engine"] == "vector"
    assert [vars(module) for module in modules] == before

    sdk.traces.append([])
    user.FOUR(None), user.inner(None), user.STEPS["three"][0](None), user.FILLER(None)
    assert len(sdk.traces[-1]) == 4


def test_errors_against_the_real_package(user):
    real = user.newly_added
    with pytest.raises(InputError, match=r"user\.py:22: .*nki\.isa has, found .newly_added"):
        traced(user.unsupported, x=spec(2, 2))
    assert user.newly_added is real
    with pytest.raises(InputError, match="1 or 2 cores"):
        traced(user.unsupported[3], x=spec(2, 2))
